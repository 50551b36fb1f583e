//! Each way to write a `leakline.toml` that is accepted, and each mistake with its message.

use leakline_gate::Gate;

/// The rules of a file, without the lines that they stand on.
fn rules(text: &str) -> Vec<String> {
    let gate = Gate::parse("f", text.as_bytes()).unwrap_or_else(|error| panic!("{text}: {error}"));
    format!("{gate:#?}").lines().filter(|line| !line.trim().starts_with("line: ")).map(String::from).collect()
}

#[test]
fn all_spellings_of_a_rule_mean_the_same() {
    let groups: &[&[&str]] = &[
        &["", "# nothing", "[threshold]\n[names]", "suppress = []\nhabit = []", "names.launchers = []"],
        &[
            "[threshold.heap]\nbytes = 2048",
            "[Threshold.HEAP]\nBytes = 2_048",
            "threshold.heap.bytes = 2048.0",
            "threshold = { heap = { bytes = '2K' } }",
            "[threshold]\nheap.bytes = \" 2 kib \"",
        ],
        &["threshold.cl_event.objects = 0.5", "threshold.cl_event.objects = '.5'", "threshold.cl_event.objects = 5e-1"],
        &[
            "threshold.thread.objects = 1000",
            "threshold.thread.objects = ' 1_000 '",
            "threshold.thread.objects = +1_000",
        ],
        &[
            "threshold.heap = { bytes = 1, objects = 2 }\nthreshold.cl_mem.bytes = 0",
            "threshold.cl_mem.bytes = 0\nthreshold.heap = { objects = 2, bytes = 1 }",
        ],
        &[
            "[[suppress]]\nowner = 'a*'\nfunction = 'f'\nid = 'b'\nreason = 'why'",
            "[suppress]\nowner = ' a* '\nfunction = 'f'\nid = 'b'\nreason = 'why '",
            "SUPPRESS = [{ Reason = 'why', ID = 'b', Function = 'f', Owner = 'a*' }]",
            "suppress = { owner = 'a*', function = 'f', id = 'b', reason = 'why' }",
        ],
        &["[names]\nlaunchers = ['*go*']", "names.launchers = '*go*'", "Names.LAUNCHERS = [' *go* ']"],
        &[
            "[[habit]]\nclasses = ['Scene']\nfunctions = ['f*']\nkeeps = 'scenes'\nfix = 'Close it.'",
            "[habit]\nClasses = 'Scene'\nfunctions = 'f*'\nkeeps = ' scenes'\nFIX = 'Close it. '",
        ],
        &["habit = { classes = [], fix = 'x' }", "habit = { functions = [], fix = 'x' }"],
    ];
    let mut meanings = Vec::new();
    for group in groups {
        let meaning = rules(group[0]);
        for text in &group[1..] {
            assert!(rules(text) == meaning, "{text}");
        }
        assert!(!meanings.contains(&meaning), "{}", group[0]);
        meanings.push(meaning);
    }
}

#[test]
fn each_mistake_has_its_line_and_its_cause() {
    for (text, line, cause) in [
        ("\n[[supress]]", 2, "unknown key `supress`; did you mean `suppress`? Valid here: threshold, suppress,"),
        ("[threshold]\nCLMem.bytes = 1", 2, "unknown resource `CLMem`; did you mean `cl_mem`?"),
        ("\nthreshold.call.bytes = 1", 2, "unknown resource `call`"),
        ("[names]\nlauncher = 'a'", 2, "unknown list `launcher`; did you mean `launchers`?"),
        ("[[suppress]]\nid = 'a'\nreson = 'b'", 3, "unknown key `reson`; did you mean `reason`?"),
        ("[[habit]]\nviews = true", 2, "unknown key `views`"),
        ("zebra = 1\napple = 2", 1, "unknown key `zebra`"),
        ("[threshold]\nheap.bytes = 1\nHeap.bytes = 2", 3, "`heap` is spelled in two ways"),
        ("\nthreshold = 5", 2, "a table"),
        ("\n[[threshold]]", 2, "as in `[threshold.heap]`"),
        ("[threshold]\nheap = '2K'", 2, "heap = { bytes = \"2K\" }"),
        ("[threshold]\nheap = [1, 2]", 2, "a table"),
        ("\nnames = ['a']", 2, "as in `[names]`"),
        ("\nsuppress = 'a'", 2, "as in `[[suppress]]`"),
        ("\nsuppress = 5", 2, "as in `[[suppress]]`"),
        ("habit = [\n5]", 2, "as in `[[habit]]`"),
        ("\n[threshold.heap]", 2, "this threshold is empty"),
        ("[threshold.heap]\nbytes = -1", 2, "`-1` is not a size"),
        ("[threshold.heap]\nbytes = '1,5M'", 2, "a comma"),
        ("[threshold.heap]\nbytes = true", 2, "a number"),
        ("[threshold.heap]\nbytes = [1]", 2, "a number"),
        ("[threshold.heap]\nobjects = -1", 2, "`-1` is not a count"),
        ("[threshold.heap]\nobjects = nan", 2, "`nan` is not a count"),
        ("[threshold.heap]\nobjects = inf", 2, "`inf` is not a count"),
        ("[threshold.heap]\nobjects = '2K'", 2, "`2K` is not a count"),
        ("\n[[suppress]]\nid = 'a'", 2, "this suppression has no `reason`"),
        ("\n[suppress]\nreason = 'a'", 2, "this suppression names no finding"),
        ("[[suppress]]\nid = 'a'\nreason = 'b'\n[[suppress]]\nreason = 'c'", 4, "this suppression names no finding"),
        ("[[suppress]]\nid = ''\nreason = 'b'", 2, "`id` takes text in quotes"),
        ("[[suppress]]\nid = 12345678\nreason = 'b'", 2, "in quotes"),
        ("[[suppress]]\nowner = ['a']\nreason = 'b'", 2, "in quotes"),
        ("\n[[habit]]\nclasses = 'Scene'", 2, "this habit has no `fix`"),
        ("\n[[habit]]\nfix = 'x'", 2, "this habit matches no leak"),
        ("[[habit]]\nfix = 'x'\nclasses = 'a'\nkeeps = ' '", 4, "`keeps` takes text in quotes"),
        ("[names]\nlaunchers = [\n'a',\n'a*b']", 4, "`launchers` takes names in quotes"),
        ("[names]\nlaunchers = '**'", 2, "`launchers` takes names in quotes"),
        ("[names]\nlaunchers = [\n5]", 3, "in quotes"),
        ("[names]\nlaunchers = 5", 2, "in quotes"),
        ("[threshold.heap]\nbytes = 2K", 2, "this is not valid TOML"),
        ("[threshold.heap]\nbytes = 1\nbytes = 2", 3, "this is not valid TOML: duplicate key"),
        ("[threshold.heap]\nbytes = “2K”", 2, "the line has curly quotes"),
        ("```toml\n", 1, "the line is a Markdown fence"),
    ] {
        let message = Gate::parse("f", text.as_bytes()).map(drop).expect_err(text).to_string();
        let is_clear = message.starts_with(&format!("f:{line}: ")) && message.contains(cause);
        assert!(is_clear && message.lines().count() == 1, "{text}\n{message}");
    }
}
