//! A panic anywhere in the agent must leave the program unharmed.
//!
//! The agent's machine code is searched for the branches that lead to a panic. For each one, a copy of the agent is made in
//! which that branch is always taken, and programs that use every kind of hook are run with it.

use crate::rig::{self, Run, text};
use std::collections::HashMap;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

/// What the checks in Rust code call when they fail.
const PANICS: [&str; 6] =
    ["_index_fail", "::panic_bounds_check", "::unwrap_failed", "::expect_failed", "::panic>", "::panic_fmt"];
/// The code that carries a panic out. A failure in there is the standard library's own.
const MACHINERY: [&str; 7] = ["panic", "backtrace", "personality", "fmt::", "rustc_demangle", "addr2line", "miniz"];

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

struct Instruction<'a> {
    function: &'a str,
    address: usize,
    /// Its place in the file.
    offset: usize,
    length: usize,
    words: &'a str,
}

/// A conditional jump, and whether it leads to the panic by being taken.
struct Branch<'a> {
    jump: &'a Instruction<'a>,
    is_taken: bool,
}

fn instructions(listing: &str) -> Vec<Instruction<'_>> {
    let hex = |digits: &str| usize::from_str_radix(digits.trim(), 16).unwrap();
    let (mut all, mut function, mut distance) = (Vec::new(), "", 0);
    for line in listing.lines() {
        if let [address, bytes, words] = line.split('\t').collect::<Vec<_>>()[..] {
            let (address, length) = (hex(address.trim_end_matches(':')), bytes.split_whitespace().count());
            all.push(Instruction { function, address, offset: address - distance, length, words });
        } else if let Some((head, offset)) =
            line.strip_suffix("):").and_then(|line| line.split_once(" (File Offset: 0x"))
        {
            let (address, name) = head.split_once(' ').unwrap();
            (function, distance) = (name, hex(address) - hex(offset));
        }
    }
    all
}

fn branches_to_panics<'a>(all: &'a [Instruction<'a>]) -> Vec<Branch<'a>> {
    let is_conditional = |one: &Instruction| one.words.starts_with('j') && !one.words.starts_with("jmp");
    let mut jumps_to = HashMap::<usize, Vec<&Instruction>>::new();
    for jump in all.iter().filter(|one| is_conditional(one)) {
        let target = usize::from_str_radix(jump.words.split_whitespace().nth(1).unwrap(), 16).unwrap();
        jumps_to.entry(target).or_default().push(jump);
    }
    let mut branches = Vec::new();
    for (index, call) in all.iter().enumerate() {
        let is_panic = call.words.starts_with("call") && PANICS.iter().any(|name| call.words.contains(name));
        if !is_panic || MACHINERY.iter().any(|name| call.function.contains(name)) {
            continue;
        }
        // The call's block reaches back to the last instruction that could leave.
        let leaves =
            |one: &Instruction| ["j", "ret", "call", "ud2", "int3"].iter().any(|start| one.words.starts_with(start));
        let before = all[..index].iter().rposition(leaves).unwrap();
        branches.extend(is_conditional(&all[before]).then(|| Branch { jump: &all[before], is_taken: false }));
        let jumps = all[before + 1..=index].iter().filter_map(|one| jumps_to.get(&one.address)).flatten();
        branches.extend(jumps.map(|jump| Branch { jump, is_taken: true }));
    }
    branches
}

fn forced(agent: &[u8], Branch { jump, is_taken }: &Branch) -> Vec<u8> {
    const NOP: u8 = 0x90;
    let mut copy = agent.to_vec();
    match (is_taken, &mut copy[jump.offset..][..jump.length]) {
        (false, bytes) => bytes.fill(NOP),
        (true, [short, _]) => *short = 0xeb,
        (true, long) => long[..2].copy_from_slice(&[NOP, 0xe9]),
    }
    copy
}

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
