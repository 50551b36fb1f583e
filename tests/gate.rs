//! `leakline.toml` and the marks, tried through the binary.

use std::process::Command;
use tempfile::TempDir;

const LEAKLINE: &str = env!("CARGO_BIN_EXE_leakline");
const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// Leaks 1,000 and 3,000 bytes in each pass, from two callers.
const LEAKS: &str = r#"
#include <cstdlib>
void *volatile sink;
namespace cache { void fill(int size) { sink = malloc(size); } }
void decode() { sink = malloc(3000); }
int main() { for (int i = 0; i < 100; i++) { free(sink = malloc(9)); cache::fill(1000); decode(); } }
"#;

/// Valid as C and as C++. With an argument it returns a block to its pool twice.
const MARKS: &str = r#"
#include <leakline.h>
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
void *volatile sink;
int main(int argc, char **argv) {
    char *pool = (char *)malloc(4096);
    int had_error = dlerror() != NULL;
    sink = dlsym(NULL, "no_such_symbol");
    errno = 7;
    leakline_phase(argv[0]);
    for (int i = 0; i < 8; i++) {
        leakline_pool_alloc(pool, pool, 64);
        leakline_pool_free(pool, pool);
        if (argc > 1) leakline_pool_free(pool, pool);
        leakline_ignore_begin();
        sink = malloc(5000);
        leakline_ignore_end();
#ifdef __cplusplus
        { leakline::Ignore ignored; sink = malloc(5000); }
#endif
        leakline_pass();
    }
    int error = errno;
    printf("watched %d, errno %d, dlerror %d then %d\n", leakline_is_watching(), error, had_error, dlerror() != NULL);
    return 0;
}
"#;

const STRICT: &str = "-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Werror -I$ROOT/include";

struct Project(TempDir);

impl Project {
    fn new() -> Project {
        Project(TempDir::new().unwrap())
    }

    fn built(source: &str, command: &str) -> Project {
        let project = Project::new();
        project.write("app.c", source);
        project.expect(&format!("{command} -g app.c -o app"), 0, "");
        project
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::write(self.0.path().join(name), content).unwrap();
    }

    /// Runs a shell command, checks its status and a part of what it says, and returns all that it says.
    #[track_caller]
    fn expect(&self, script: &str, status: i32, part: &str) -> String {
        let mut shell = Command::new("sh");
        shell
            .args(["-c", &format!("exec 2>&1; leakline() {{ \"$LEAKLINE\" \"$@\"; }}; {script}")])
            .current_dir(&self.0);
        shell.env("LEAKLINE", LEAKLINE).env("ROOT", ROOT).env("NO_COLOR", "1");
        let output = shell.env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR")).output().unwrap();
        let said = String::from_utf8_lossy(&output.stdout).into_owned();
        assert!(output.status.code() == Some(status) && said.contains(part), "{script}: {}\n{said}", output.status);
        said
    }

    #[track_caller]
    fn check(&self, config: impl AsRef<[u8]>, status: i32, part: &str) -> String {
        self.write("leakline.toml", config);
        self.expect("leakline run --check -o app.leakline ./app", status, part)
    }
}

#[test]
fn a_threshold_applies_to_the_sum_of_what_is_not_suppressed() {
    let project = Project::built(LEAKS, "c++");
    project.check("threshold.heap.bytes = 4000", 0, "under a threshold");
    project.check("threshold.heap.bytes = '3.5 kb'", 23, "bytes leak each pass, and it allows 3584");
    project.check("threshold.heap = { bytes = '1M', objects = 1 }", 23, "2.00 objects");
    project.check("threshold.cl_mem.bytes = '1M'", 23, "LEAK");
    project.check("threshold.heap.bytes = '1K'\n[[suppress]]\nfunction = 'decode'\nreason = 'known'", 0, "CLEAN");
}

#[test]
fn a_suppression_needs_all_its_keys_to_match_and_is_noted_if_unused() {
    let project = Project::built(LEAKS, "c++");
    let entry = |keys: &str| format!("[[suppress]]\nreason = 'known'\n{keys}\n");
    let both = entry("owner = 'a*'\nfunction = 'main'") + &entry("function = 'cache::fill(int)'");
    assert!(!project.check(both, 0, "CLEAN").contains("unused"));
    project.expect("leakline report app.leakline --all", 0, "Excused: known (leakline.toml:1)");
    project.check(entry("owner = 'libother.so'\nfunction = 'main'"), 23, "leakline.toml:1 is unused");

    let json = project.expect("leakline report app.leakline --format json", 0, "");
    let json: serde_json::Value = serde_json::from_str(&json).unwrap();
    let worst = entry(&format!("id = {}", json["findings"][0]["id"]));
    project.check(worst + &entry("function = 'cache::fill'"), 0, "2 findings are suppressed");
}

#[test]
fn the_nearest_file_is_used_unless_the_command_says_otherwise() {
    let project = Project::built(LEAKS, "c++");
    project.check("threshold.heap.bytes = '1M'", 0, "CLEAN");
    project.expect("mkdir -p a/b; cd a/b; leakline report ../../app.leakline", 0, "CLEAN");
    project.expect("cd a/b; touch ../leakline.toml; leakline report ../../app.leakline", 0, "LEAK");
    project.expect("leakline report app.leakline --config a/leakline.toml", 0, "LEAK");
    project.expect("leakline run --check --no-config ./app", 23, "LEAK");
    project.expect("leakline run --config missing.toml ./app", 125, "can't read the configuration missing.toml");
    project.expect("leakline run --config /dev/zero ./app", 125, "larger than 1 MiB");
}

#[test]
fn a_file_is_read_however_it_was_saved() {
    let project = Project::built(LEAKS, "c++");
    let text = "\u{feff}# Größe\r\n\r\n[Threshold.HEAP]\r\nbytes = \"4 kib\"\r\n";
    project.check(text, 0, "CLEAN");
    for order in [u16::to_le_bytes, u16::to_be_bytes] {
        project.check(text.encode_utf16().flat_map(order).collect::<Vec<_>>(), 0, "CLEAN");
    }
}

#[test]
fn an_encoding_is_never_guessed() {
    let project = Project::new();
    for order in [u16::to_le_bytes, u16::to_be_bytes] {
        let without_a_mark: Vec<u8> = "# Rules\nthreshold.heap.bytes = 1\n".encode_utf16().flat_map(order).collect();
        project.check(without_a_mark, 125, "leakline.toml:1: this is not valid TOML: the line has zero bytes");
    }
    project.check(b"\n# Gr\xf6\xdfe\n", 125, "leakline.toml:2: this is not UTF-8 text; save the file as UTF-8");
    project.check(b"\xff\xfe#\0\n\0#", 125, "leakline.toml:2: this is not UTF-16LE text; save the file as UTF-8");
}

#[test]
fn a_mistake_gets_one_line_before_the_program_starts() {
    let project = Project::new();
    for (config, message) in [
        ("\n[[supress]]", "2: unknown key `supress`; did you mean `suppress`?"),
        ("[threshold.clmem]", "1: unknown resource `clmem`; did you mean `cl_mem`?"),
        ("[threshold.heap]\nbyte = 1", "2: unknown key `byte`; did you mean `bytes`?"),
        ("[threshold.heap]\nbytes = -1", "2: `-1` is not a size"),
        ("[threshold.heap]\nbytes = 2K", "2: this is not valid TOML"),
        ("[threshold.heap]\nbytes =\u{a0}1", "2: this is not valid TOML: the line has a no-break space"),
        ("[threshold.heap]\nobjects = nan", "2: `nan` is not a count"),
        ("[threshold.heap]", "1: this threshold is empty"),
        ("[threshold]\nheap = 5", "2: invalid type: integer `5`, expected a table, as in `heap = {"),
        ("[threshold]\nheap.bytes = 1\nHeap.bytes = 2", "3: `heap` is spelled in two ways"),
        ("\n\n[[suppress]]\nid = 'a'", "3: this suppression has no `reason`"),
        ("\n[[habit]]\nclasses = 'Scene'", "2: this habit has no `fix`"),
        ("[[habit]]\nfix = 'Close it.'", "1: this habit matches no leak"),
        ("[[habit]]\nfix = 'Close it.'\nclasses = ['a*b']", "3: `classes` takes names in quotes"),
        ("[[suppress]]\nid = 'a'\nreason = ' '", "3: `reason` takes text"),
        ("[[suppress]]\nreason = 'why'", "1: this suppression names no finding"),
    ] {
        project.write("leakline.toml", config);
        let said = project.expect("leakline run echo started", 125, &format!("leakline: leakline.toml:{message}"));
        assert_eq!(said.lines().count(), 1, "{said}");
    }
}

#[test]
fn outside_leakline_the_header_changes_nothing() {
    for compiler in ["cc -std=c99", "cc -std=c99 -O2 -static", "c++ -std=c++11 -O2"] {
        let project = Project::built(MARKS, &format!("{compiler} {STRICT}"));
        project.expect("./app", 0, "watched 0, errno 7, dlerror 0 then 1");
    }
}

#[test]
fn the_headers_marks_reach_the_agent() {
    for compiler in ["cc -std=c99 -fno-pie -no-pie", "c++ -std=c++11 -O2"] {
        let project = Project::built(MARKS, &format!("{compiler} {STRICT}"));
        assert!(project.check("", 0, "no leak in 8 passes").contains("watched 1"));
    }
}

#[test]
fn misuse_can_be_suppressed_but_is_under_no_threshold() {
    let project = Project::built(MARKS, &format!("cc {STRICT}"));
    project.write("leakline.toml", "threshold.pool = { bytes = '1G', objects = 1000 }");
    project.expect("leakline run --check ./app twice", 23, "MISUSE");
    project.write("leakline.toml", "[[suppress]]\nowner = 'app'\nreason = 'known'");
    project.expect("leakline run --check ./app twice", 0, "CLEAN");
}

#[test]
fn names_in_the_configuration_are_added_to_the_built_in_ones() {
    let project = Project::built(LEAKS, "c++");
    project.check("", 23, "created  decode");
    let said = project.check("[names]\nplumbing_functions = ['decode*']", 23, "created  main");
    assert!(!said.contains("decode"), "{said}");
    project.expect("leakline report app.leakline", 0, "created  main");
    project.check("names.plumbing_functions = ['deco']", 23, "created  decode");
    project.check("names.plumbing_function = ['decode']", 125, "did you mean `plumbing_functions`");
    project.check("names.launchers = ['*']", 125, "leakline.toml:1: `launchers` takes names in quotes");
}
