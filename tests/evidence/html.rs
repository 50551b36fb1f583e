use crate::browser::Page;
use crate::made::*;
use crate::rig::*;
use leakline_recording::{HeldBy, HolderKind, Resource, Step};
use serde_json::json;

fn two_leaks() -> Made {
    let mut made = Made::new(50).with(Resource::Heap, "libone.so:large app:first app:main", 30_000);
    let path = vec![
        Step { stack: made.stack("app:parent"), ..Step::default() },
        Step { stack: made.stack("app:child"), ..Step::default() },
    ];
    made.leak(Resource::Heap, "libtwo.so:small app:second app:main", 10_000).held_by =
        Some(HeldBy { kind: HolderKind::Cycle, path, ..HeldBy::default() });
    let stack = made.stack("libtidy.so:scratch app:main");
    made.site(Resource::Heap, stack, 5000, |_| 0);
    made
}

#[test]
fn a_real_leak_gets_its_verdict_charts_source_and_facts_from_one_file() {
    let saved = Saved::from(opencl("retain_once_more 50"));
    let mut page = Page::open(&saved.file("html", &[]));
    assert_eq!(page.texts("main > :first-child h1"), ["LEAK 2 KiB of device memory each pass"]);
    assert!(page.texts(".basis")[0].starts_with("50 passes of the loop at opencl.c:"));
    let panels = page.texts(".legend h4");
    assert!(
        panels.len() == 3
            && panels.iter().zip(["DEVICE MEM", "HOST MEM", "QUEUE"]).all(|(one, name)| one.starts_with(name))
    );
    assert_eq!(page.texts(".marks .loop"), ["the loop: 50 passes"]);
    assert_eq!(page.texts(".finding .columns h4"), ["CREATED", "RETAINED", "GROWTH"]);
    let marked = page.texts(".finding mark");
    assert!(marked[0].contains("clCreateBuffer") && marked[1].contains("clRetainMemObject"), "{marked:?}");
    assert!(
        page.texts(".owners tr").iter().any(|row| row.starts_with("libpocl") && row.contains("driver no leak seen"))
    );

    let (json, shown) = (saved.json(&[]), page.texts("main").concat());
    for fact in [
        &json["findings"][0]["stack"][1]["build_id"],
        &json["devices"][0]["name"],
        &json!("./opencl retain_once_more 50"),
    ] {
        assert!(shown.contains(fact.as_str().unwrap()), "{fact}");
    }
    page.assert_quiet();
}

#[test]
fn a_backlog_shows_in_the_queue_depth_and_no_loop_is_said_to_be_none() {
    let saved = Saved::from(opencl("wait_behind_gate 300"));
    let mut page = Page::open(&saved.file("html", &[]));
    let deepest = page.eval("Math.max(...document.querySelector('.low b').dataset.values.split('|'))");
    assert_near(&deepest, saved.json(&[])["findings"][0]["peak_depth"].as_f64().unwrap(), 0.1);

    let saved = Saved::from(opencl("balanced 0"));
    page.go_to(&saved.file("html", &[]));
    assert!(page.texts("h1")[0].starts_with("INCONCLUSIVE"));
    assert_eq!(page.texts(".marks"), ["no loop was found"]);
    assert!(page.texts(".owners .good").is_empty());
    page.assert_quiet();
}

#[test]
fn the_figures_of_chart_owners_and_holder_are_those_of_the_run() {
    let saved = two_leaks().save();
    let mut page = Page::open(&saved.file("html", &[]));
    assert_eq!(page.texts(".legend :is(.c1, .c2)"), ["2. libtwo.so, heap 488 KiB", "1. libone.so, heap 1.4 MiB"]);
    let owners = page.texts(".owners tbody tr");
    assert!(owners[0].starts_with("libone.so library leaks 29 KiB on the host"), "{owners:?}");
    assert!(owners.iter().any(|row| row.starts_with("libtidy.so library no leak seen – 50")), "{owners:?}");
    assert_eq!(page.texts(".path .group .step"), ["block from parent.c:7", "block from child.c:7"]);
    assert_eq!(page.texts(".path .arrow"), ["⇄", "→"]);
}

#[test]
fn all_of_it_works_by_keyboard_in_light_and_dark() {
    let saved = two_leaks().save();
    let mut page = Page::open(&saved.file("html", &[]));
    let mut is_dark = |scheme: &str, switch: bool| {
        page.call(
            "Emulation.setEmulatedMedia",
            json!({ "features": [{ "name": "prefers-color-scheme", "value": scheme }] }),
        );
        if switch {
            page.tab_to("#theme");
            page.press("Enter");
        }
        page.eval(r"getComputedStyle(document.body).backgroundColor.match(/\d+/)[0] < 100") == true
    };
    assert_eq!([is_dark("light", false), is_dark("dark", false), is_dark("dark", true)], [false, true, false]);

    page.tab_to(".chart");
    (0..72).for_each(|_| page.press("ArrowLeft"));
    assert_eq!([page.texts("output"), page.texts(".legend .c1 b")].concat(), ["pass 25", "732 KiB"]);

    page.tab_to(".flame button");
    let part = "Math.round(100 * document.activeElement.offsetWidth / document.activeElement.parentNode.offsetWidth)";
    ["ArrowDown", "ArrowRight"].into_iter().for_each(|key| page.press(key));
    assert_eq!((page.texts(":focus").concat(), page.eval(part)), ("second".into(), json!(25)));
    page.press("Enter");
    assert_eq!((page.texts(".flame button").join(" "), page.eval(part)), ("main second small".into(), json!(100)));
    page.press("Escape");
    assert_eq!(page.texts(".flame button").len(), 5);
    page.assert_quiet();

    page.call(
        "Emulation.setDeviceMetricsOverride",
        json!({ "width": 380, "height": 700, "deviceScaleFactor": 1, "mobile": false }),
    );
    assert_eq!(page.eval("document.documentElement.scrollWidth <= innerWidth"), true);
}

#[test]
fn markup_stays_text_in_the_report_and_in_the_comparison() {
    let (saved, clean) = (full_of_markup(), Made::new(50).save());
    let compared = saved.folder.path().join("diff.html");
    clean.diff(&saved, &["--format", "html", "-o", compared.to_str().unwrap()]);
    let mut page = Page::open(&saved.file("html", &[]));
    for file in [saved.file("html", &["--all"]), compared] {
        page.go_to(&file);
        assert_eq!(page.eval("[window.ran, document.images.length, document.scripts.length]"), json!([null, 0, 1]));
        assert!(page.texts("mark")[0].starts_with(MARKUP.split('\x1b').next().unwrap()));
        page.assert_quiet();
    }
    assert_eq!(page.texts("h1"), ["WORSE 1 leak new"]);
}

#[test]
fn fifty_thousand_sites_make_a_small_page() {
    let mut made = Made::new(20);
    let callers: Vec<_> = (0..250).map(|n| made.stack(&format!("lib{}.so:caller{n} app:main", n % 40))).collect();
    for n in 0..50_000 {
        let stack =
            [&[made.frame(&format!("lib{}.so", n % 250 % 40), &format!("site{n}"))], &callers[n % 250][..]].concat();
        made.site(Resource::Heap, stack, 500 + n as u64, |passes| if n % 7 == 0 { passes } else { 0 });
    }
    let saved = made.save();
    let file = saved.file("html", &[]);
    let mut page = Page::open(&file);
    assert!(page.texts("h1")[0].starts_with("LEAK") && page.texts(".flame button").len() > 100);
    let elements = page.eval("document.querySelectorAll('*').length").as_u64().unwrap();
    assert!(elements < 10_000 && file.metadata().unwrap().len() < 1 << 20, "{elements} elements");
    page.assert_quiet();
}
