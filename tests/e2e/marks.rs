use crate::rig::*;

fn marked(words: &str) -> Run {
    build("cc $FLAGS -I$ROOT/include $SRC/marked.c -o marked");
    run(&format!("./marked {words}"))
}

#[test]
fn five_marked_passes_are_enough() {
    marked("drip 5").leak("heap", 24.0, 1.0);
    marked("idle 5").assert_clean(5);
    marked("drip 4").assert_inconclusive("at least 5 times");
}

#[test]
fn what_is_ignored_is_no_finding() {
    let run = marked("ignored 50");
    run.assert_clean(50);
    assert!(!run.json["findings"].to_string().contains("drip"));
}

#[test]
fn each_phase_is_judged_by_itself() {
    let run = marked("phases 500");
    assert_eq!((&run.leak("heap", 24.0, 1.0)["phase"], &run.json["passes"]), (&"score".into(), &6.into()));
}

#[test]
fn a_pools_blocks_are_seen_one_by_one() {
    assert_eq!(functions(&marked("pool_leak 40").leak("pool", 64.0, 1.0)["stack"])[..2], ["pool_take", "pool_leak"]);
    for (number, kind) in [(0, "overlap"), (1, "released_twice")] {
        let run = marked(&format!("pool_misuse 1 {number}"));
        let misuse = run.only("misuse");
        assert_eq!(misuse["misuse"]["kind"], kind);
        assert_eq!(
            (functions(&misuse["stack"])[1], functions(&misuse["misuse"]["other"])[1]),
            ("in_other_thread", "pool_misuse")
        );
    }
}
