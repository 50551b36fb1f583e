//! Finds the branches in machine code that lead to a panic, from objdump's listing, and forces them.

use std::collections::HashMap;

/// What the checks in Rust code call when they fail.
const PANICS: [&str; 6] =
    ["_index_fail", "::panic_bounds_check", "::unwrap_failed", "::expect_failed", "::panic>", "::panic_fmt"];
/// The code that carries a panic out. A failure in there is the standard library's own.
const MACHINERY: [&str; 7] = ["panic", "backtrace", "personality", "fmt::", "rustc_demangle", "addr2line", "miniz"];

pub struct Instruction<'a> {
    pub function: &'a str,
    pub address: usize,
    /// Its place in the file.
    offset: usize,
    length: usize,
    words: &'a str,
}

#[derive(PartialEq)]
enum Flow {
    On,
    Branch,
    Call,
    Away,
}

impl Instruction<'_> {
    /// It knows the instructions of both x86-64 and aarch64.
    fn flow(&self) -> Flow {
        match self.words.split_whitespace().next().unwrap_or_default() {
            "jmp" | "ret" | "ud2" | "int3" | "b" | "br" | "brk" => Flow::Away,
            "call" | "bl" | "blr" => Flow::Call,
            "cbz" | "cbnz" | "tbz" | "tbnz" => Flow::Branch,
            name if name.starts_with('j') || name.starts_with("b.") => Flow::Branch,
            _ => Flow::On,
        }
    }

    fn target(&self) -> usize {
        let (before_name, _) = self.words.split_once('<').unwrap();
        usize::from_str_radix(before_name.split_whitespace().last().unwrap(), 16).unwrap()
    }
}

/// A conditional jump, and whether it leads to the panic by being taken.
pub struct Branch<'a> {
    pub jump: &'a Instruction<'a>,
    is_taken: bool,
}

pub fn instructions(listing: &str) -> Vec<Instruction<'_>> {
    let hex = |digits: &str| usize::from_str_radix(digits.trim(), 16).unwrap();
    let (mut all, mut function, mut distance) = (Vec::new(), "", 0);
    for line in listing.lines() {
        if let [address, bytes, words] = line.splitn(3, '\t').collect::<Vec<_>>()[..] {
            let (address, length) = (hex(address.trim_end_matches(':')), bytes.replace(' ', "").len() / 2);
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

pub fn branches_to_panics<'a>(all: &'a [Instruction<'a>]) -> Vec<Branch<'a>> {
    let is_conditional = |one: &Instruction| one.flow() == Flow::Branch;
    let mut jumps_to = HashMap::<usize, Vec<&Instruction>>::new();
    for jump in all.iter().filter(|one| is_conditional(one)) {
        jumps_to.entry(jump.target()).or_default().push(jump);
    }
    let mut branches = Vec::new();
    for (index, call) in all.iter().enumerate() {
        let is_panic = call.flow() == Flow::Call && PANICS.iter().any(|name| call.words.contains(name));
        if !is_panic || MACHINERY.iter().any(|name| call.function.contains(name)) {
            continue;
        }
        // The call's block reaches back to the last instruction that could leave.
        let before = all[..index].iter().rposition(|one| one.flow() != Flow::On).unwrap();
        branches.extend(is_conditional(&all[before]).then(|| Branch { jump: &all[before], is_taken: false }));
        let jumps = all[before + 1..=index].iter().filter_map(|one| jumps_to.get(&one.address)).flatten();
        branches.extend(jumps.map(|jump| Branch { jump, is_taken: true }));
    }
    branches
}

/// A copy of the agent in which the branch always leads to its panic.
#[cfg(target_arch = "x86_64")]
pub fn forced(agent: &[u8], Branch { jump, is_taken }: &Branch) -> Vec<u8> {
    const NOP: u8 = 0x90;
    let mut copy = agent.to_vec();
    match (is_taken, &mut copy[jump.offset..][..jump.length]) {
        (false, bytes) => bytes.fill(NOP),
        (true, [short, _]) => *short = 0xeb,
        (true, long) => long[..2].copy_from_slice(&[NOP, 0xe9]),
    }
    copy
}

#[cfg(target_arch = "aarch64")]
pub fn forced(agent: &[u8], Branch { jump, is_taken }: &Branch) -> Vec<u8> {
    const NOP: u32 = 0xd503_201f;
    const JUMP: u32 = 0x1400_0000;
    let distance_in_words = (jump.target().wrapping_sub(jump.address) / jump.length) as u32 % (1 << 26);
    let instruction = if *is_taken { JUMP | distance_in_words } else { NOP };
    let mut copy = agent.to_vec();
    copy[jump.offset..][..jump.length].copy_from_slice(&instruction.to_le_bytes());
    copy
}
