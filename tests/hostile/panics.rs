//! A panic anywhere in the agent must leave the program unharmed.
//!
//! The agent's machine code is searched for the branches that lead to a panic. For each one, a copy of the agent is made in
//! which that branch is always taken, and programs that use every kind of hook are run with it.

use crate::branches::{Instruction, branches_to_panics, forced, instructions};
use crate::rig::{self, Run, text};
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

/// Each program, after the words in the names of the functions that it is run for.
const PROGRAMS: [(&str, &str); 9] = [
    ("", "./every_hook"),
    ("cuda intercept limits hashbrown alloc::", "./stand-in/rarer texture 20"),
    ("cuda", "./stand-in/rarer moved_child 2"),
    ("cuda", "./stand-in/scenes tensors 20"),
    ("cuda", "./stand-in/frameworks arrays 2"),
    ("cuda", "./stand-in/frameworks pinned 2"),
    ("opencl", "./opencl balanced 20"),
    ("opencl", "./opencl link_with_callback 1"),
    ("python cupy", "/usr/bin/python3 -Sc x=[[str(i)]for(i)in(range(999))];__import__('gc').collect();print(len(x))"),
];

#[test]
fn no_panic_that_the_agent_has_changes_what_a_program_does() {
    rig::build_stand_ins();
    rig::build_opencl();
    rig::build("cc $FLAGS -I$ROOT/include $ROOT/tests/hostile/programs/every_hook.c -o every_hook");
    // The programs join this run from outside, since a child of it would get the real agent back.
    let (mut command, scratch) = rig::prepare_run("--max-in-flight 8 --device-budget 1G sh -c");
    command.arg("echo $LD_PRELOAD; echo $LEAKLINE_SESSION; read done; true");
    let mut leakline = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut said = BufReader::new(leakline.stdout.take().unwrap()).lines().map(Result::unwrap);
    let (agent, session) = (said.next().unwrap(), said.next().unwrap());

    let listing = text(&Command::new("objdump").args(["-dCF", "--insn-width=16", &agent]).output().unwrap().stdout);
    let (all, agent, copy) = (instructions(&listing), std::fs::read(agent).unwrap(), scratch.path().join("agent.so"));
    let execute = |words: &str, preload: &std::path::Path| {
        let mut command = Command::new("timeout");
        command.args(["-sKILL", "120", "env"]).arg(format!("LD_PRELOAD={}", preload.display())).args(words.split(' '));
        command.env("LEAKLINE_SESSION", &session).env("OCL_ICD_VENDORS", "pocl.icd").current_dir(rig::folder());
        let output = command.env("XDG_CACHE_HOME", rig::folder().join("cache")).output().unwrap();
        (output.status.code(), text(&output.stdout), text(&output.stderr))
    };
    let bare = PROGRAMS.map(|(_, words)| execute(words, "".as_ref()));
    assert!(bare.iter().all(|(status, ..)| *status == Some(0)), "{bare:#?}");

    let (branches, mut harmed) = (branches_to_panics(&all), Vec::new());
    for branch in &branches {
        let Instruction { function, address, .. } = branch.jump;
        std::fs::write(&copy, forced(&agent, branch)).unwrap();
        let reaches = |parts: &str| parts.split(' ').any(|part| function.contains(part));
        for ((_, words), bare) in PROGRAMS.iter().zip(&bare).filter(|((parts, _), _)| reaches(parts)) {
            let watched = execute(words, &copy);
            harmed.extend((watched != *bare).then(|| format!("{function} at {address:x}, `{words}`: {watched:?}")));
        }
    }
    let run = Run::after(leakline.wait_with_output().unwrap(), scratch);
    assert!(harmed.is_empty(), "of {} branches: {harmed:#?}", branches.len());

    let has_panicked = |process: &&leakline_recording::Process| process.gaps.contains(&leakline_recording::Gap::Panic);
    let panics = run.recording().processes.iter().filter(has_panicked).count();
    eprintln!("{} branches, {panics} panics", branches.len());
    assert!(panics >= 50, "only {panics} runs came to their panic");
    assert!(run.json["verdict"] != "clean" && run.text.contains("the agent failed"));
}
