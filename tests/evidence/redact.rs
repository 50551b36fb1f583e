use crate::made::*;
use crate::rig::*;

#[test]
fn no_format_keeps_a_user_a_folder_or_a_line_of_source() {
    build_host();
    build(
        "rm -rf home; mkdir -p 'home/zelda/Secret Plans'; cd home/zelda/Secret*; cp $SRC/plugin.c zelda.c; cp $SRC/common.h .
         cc $FLAGS -shared -fPIC zelda.c -o libtidy.so; cc $FLAGS -DLEAKY -shared -fPIC zelda.c -o libleaky.so",
    );
    let place = folder().join("home/zelda/Secret Plans");
    let saved = Saved::from(run_with("../../../host load_plugins 50 1", |command| {
        command.current_dir(&place).arg(place.join("input.png")).arg("call(malloc(9000))");
    }));
    // The reason and the place of a suppression are in reports too.
    let config = place.join("leakline.toml");
    std::fs::write(&config, "[[suppress]]\nowner = \"libother*\"\nreason = \"ask zelda\"\n").unwrap();
    let flags = ["--all", "--config", config.to_str().unwrap()];
    let redacting = [&flags[..], &["--redact"]].concat();

    let (home, scratch) = (folder(), saved.folder.path());
    let private =
        ["zelda", "Secret", "Plans", "malloc(9000)", "/lib/", home.to_str().unwrap(), scratch.to_str().unwrap()];
    let whole = saved.report("html", &flags);
    assert!(private.iter().all(|word| whole.contains(word)));
    for format in FORMATS {
        let compared = text(&saved.diff(&saved, &[&redacting[..], &["--format", format]].concat()).stdout);
        let report = saved.report(format, &redacting);
        assert!(
            report.contains("make_table") && report.contains("USER.c") && report.contains("libleaky.so"),
            "{report}"
        );
        for word in private {
            assert!(!report.contains(word) && !compared.contains(word), "`{word}` is in {format}");
        }
    }
    let [plain, redacted] = [&flags[..], &redacting].map(|flags| saved.json(flags)["findings"][0].take());
    for field in ["id", "owner", "bytes_per_pass"] {
        assert_eq!(plain[field], redacted[field]);
    }
}
