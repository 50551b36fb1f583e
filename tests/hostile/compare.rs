//! Runs a script bare and under leakline, and compares all that can be seen of it.

use crate::rig::{self, Run, text};
use std::path::Path;
use std::process::{Command, Output};
use tempfile::TempDir;

/// The status of a program that lacks a right or a tool, which it names in its last line.
const LACKING: i32 = 77;
/// Only a hang takes this many seconds.
const PATIENCE: &str = "120";

/// Runs a build command in the folder of the hostile programs. `$HERE` holds their sources.
pub fn build(command: &str) {
    rig::build(&format!("mkdir -p hostile; cd hostile; HERE=$ROOT/tests/hostile/programs; {command}"));
}

/// Builds one of the files of scenes, and the plugins that scenes load.
pub fn build_scenes(file: &str) {
    let (name, compiler) = file.strip_suffix(".cpp").map_or((file.trim_end_matches(".c"), "cc"), |name| (name, "c++"));
    build("cc $FLAGS -shared -fPIC $HERE/plugin.c -o libone.so; cp libone.so libtwo.so");
    build(&format!("{compiler} $FLAGS -rdynamic $HERE/{file} -o {name}"));
}

fn execute(script: &str, front: &str, scratch: &TempDir) -> Output {
    let mut shell = Command::new("timeout");
    shell.args(["--kill-after=5", PATIENCE, "bash", "-c", &format!("ulimit -c 0; {script}; exit $?")]);
    let (binaries, path) = (Path::new(rig::LEAKLINE).parent().unwrap(), std::env::var("PATH").unwrap());
    shell.env("PATH", format!("{}:{path}", binaries.display())).env("XDG_CACHE_HOME", rig::folder().join("cache"));
    shell.envs([rig::SEED]).env("RUN", front).env("SCRATCH", scratch.path()).env("NO_COLOR", "1").env("LC_ALL", "C");
    shell.current_dir(rig::folder().join("hostile")).output().unwrap()
}

/// What the programs wrote to stderr: without leakline's remarks and its report, and without the shell's about signals.
fn programs_errors(output: &Output) -> String {
    let all = text(&output.stderr);
    let report = ["\nLEAK ", "\nMINOR ", "\nCLEAN ", "\nINCONCLUSIVE "].iter().find_map(|start| all.rfind(start));
    let lines = all[..report.unwrap_or(all.len())].split_inclusive('\n');
    lines.filter(|line| !line.starts_with("leakline: ") && !line.starts_with("bash: line 1: ")).collect()
}

/// Checks that the script ends with `status`, and that nothing changes when `$RUN` in it stands for leakline.
/// Returns the run with the default heap, unless it had to be skipped.
#[track_caller]
pub fn unharmed(script: &str, status: i32) -> Option<Run> {
    build("true");
    let bare = execute(script, "", &TempDir::new().unwrap());
    if bare.status.code() == Some(LACKING) {
        rig::skipped(text(&bare.stdout).lines().last().unwrap());
        return None;
    }
    assert_eq!(bare.status.code(), Some(status), "bare, {script}: {}", text(&bare.stderr));
    let seen = |output: &Output| (output.status.code(), text(&output.stdout), programs_errors(output));
    let mut last = None;
    for heap in ["off", "sampled", "auto"] {
        let scratch = TempDir::new().unwrap();
        let front = format!("leakline run --heap {heap} -o {}/run.leakline --", scratch.path().display());
        let watched = execute(script, &front, &scratch);
        assert_eq!(seen(&watched), seen(&bare), "--heap {heap}, {script}: {}", text(&watched.stderr));
        last = Some((watched, scratch));
    }
    last.map(|(output, scratch)| Run::after(output, scratch))
}

/// As [`unharmed`], for a scene of a file in `programs`.
#[track_caller]
pub fn scene(file: &str, words: &str, status: i32) -> Option<Run> {
    build_scenes(file);
    unharmed(&format!("$RUN ./{} {words}", file.split('.').next().unwrap()), status)
}

/// As [`unharmed`], for a scene of the end-to-end tests.
#[track_caller]
pub fn host_scene(words: &str) -> Run {
    rig::build_host();
    unharmed(&format!("$RUN ../host {words}"), 0).unwrap()
}

/// A script in which leakline, and not the program, has only so much memory.
pub fn with_capped_leakline(mebibytes: u64, program: &str) -> String {
    format!("prlimit --data={}: $RUN prlimit --data=unlimited: {program}", mebibytes << 20)
}
