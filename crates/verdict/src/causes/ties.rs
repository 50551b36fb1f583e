//! What ties leaks into one cause: one holder, one cycle, one line at which they were lost, or one call of the user's
//! under which libraries keep them.

use super::keeper;
use crate::identity::hash;
use crate::{Class, Finding, Role, View};
use leakline_recording::{FrameId, HeldBy, HolderKind, Step, StepKind};
use rustc_hash::{FxHashMap, FxHashSet};

/// What a leak may have in common with others. Each tie is a hash of names and lines, so that those of several
/// processes and ranks can be compared.
#[derive(Clone, Copy, Debug, Default)]
pub struct Ties {
    /// What holds it, or where it was lost. Nothing if that is not known.
    pub holder: Option<u64>,
    /// The user's line of Python, if libraries keep it for that call. One call may fill a dozen of their caches.
    pub call: Option<u64>,
    /// The line that made it. If its holder is not known, it goes with the other leaks of that line.
    pub line: u64,
    /// For device objects, the stack that made the leaking memory, pool or context that they lie in, or else themselves.
    pub memory: Option<u64>,
    /// The holder without any line, for an id that outlives an edit.
    pub name: u64,
}

/// The innermost frame that is not plumbing.
fn own_frame(view: &View, stack: &[FrameId]) -> Option<FrameId> {
    stack.get(view.stacks.blame(stack, false).own).or(stack.first()).copied()
}

/// A frame's owner and function, as a text to be hashed.
fn function(view: &View, frame: Option<FrameId>) -> String {
    let module = frame.and_then(|id| view.stacks.owner_name(id)).unwrap_or_default();
    format!("{module} {}", frame.and_then(|id| view.stacks.frame(id).function.as_deref()).unwrap_or_default())
}

/// A frame's line, as a text to be hashed. The frame itself would not do: compilers copy a line, and each copy has its
/// own.
fn line(view: &View, frame: Option<FrameId>) -> String {
    match frame.map(|id| view.stacks.frame(id)) {
        Some(leakline_recording::Frame { file: Some(file), line: Some(line), .. }) => format!("{file}:{line}"),
        other => format!("{}+{}", function(view, frame), other.map_or(0, |frame| frame.offset)),
    }
}

/// The lines that make the leaked objects of a process.
pub struct GrowingLines(FxHashSet<String>);

pub fn growing_lines(view: &View, findings: &[Finding]) -> GrowingLines {
    let sites = findings.iter().filter(|finding| finding.class == Class::Leak).flat_map(|leak| &leak.sites);
    GrowingLines(sites.map(|&id| line(view, own_frame(view, &view.site(id).stack))).collect())
}

impl GrowingLines {
    /// Splits a path into the steps that were there all along, and those from the first that grows.
    pub fn split<'a>(&self, view: &View, path: &'a [Step]) -> (&'a [Step], &'a [Step]) {
        let grows =
            |step: &Step| step.kind == StepKind::Block && self.0.contains(&line(view, own_frame(view, &step.stack)));
        path.split_at(path.iter().position(grows).unwrap_or(path.len()))
    }
}

/// The ties of a leak, whose owner has been settled.
pub fn of(view: &View, growing: &GrowingLines, leak: &Finding) -> Ties {
    let users_line =
        |stack: &[FrameId]| stack.iter().copied().find(|&id| view.stacks.is_python(id) && view.stacks.is_program(id));
    let made_at = users_line(&leak.stack).or_else(|| own_frame(view, &leak.stack));
    // A fault of the driver's is never the same as one of its caller's.
    let is_drivers = leak.owner.role == Role::Driver;
    let line_tie = hash([if is_drivers { "driver" } else { "" }, &line(view, made_at)].into_iter());
    let memory = memory_tie(view, leak);
    let Some(held_by) = &leak.held_by else {
        return Ties {
            memory,
            line: line_tie,
            name: hash([&function(view, made_at)[..]].into_iter()),
            ..Ties::default()
        };
    };
    // What a library loses is for its makers to fix, whatever its caller loses at that line.
    let is_lost_by_library = held_by.kind == HolderKind::Nothing && leak.owner.role == Role::Library;
    let party = if is_drivers { Some("driver") } else { is_lost_by_library.then_some(&leak.owner.module[..]) };
    let tie = |spell: fn(&View, Option<FrameId>) -> String, party: Option<&str>| {
        let words = holder_in_words(view, growing, leak, held_by, spell);
        hash(words.iter().map(String::as_str).chain(party))
    };
    let is_librarys = held_by.kind <= HolderKind::Stack && !keeper::is_filled_by_user(view, held_by);
    let call = users_line(&leak.stack).filter(|_| is_librarys).map(|_| line_tie);
    let is_librarys_name = is_librarys && held_by.kind == HolderKind::Python;
    Ties {
        holder: Some(tie(line, party)),
        call: call.or(is_librarys_name.then(|| tie(line, party))),
        memory,
        line: line_tie,
        name: tie(function, party.filter(|_| is_drivers)),
    }
}

fn memory_tie(view: &View, leak: &Finding) -> Option<u64> {
    let memory = leak.lies_in.or(leak.sites.first().copied()).filter(|_| leak.resource.is_device_object())?;
    let lines: Vec<String> = view.own_stack(memory).iter().map(|&frame| line(view, Some(frame))).collect();
    Some(hash(lines.iter().map(String::as_str)))
}

/// What tells one holder from another, with each frame as `spell` has it.
fn holder_in_words(
    view: &View,
    growing: &GrowingLines,
    leak: &Finding,
    held_by: &HeldBy,
    spell: fn(&View, Option<FrameId>) -> String,
) -> Vec<String> {
    let place = |stack: &[FrameId]| spell(view, own_frame(view, stack));
    let step = |step: &Step| match step.kind {
        StepKind::Block => place(&step.stack),
        // Threads are numbered anew in each run.
        StepKind::Stack => String::new(),
        _ => step.name.clone().unwrap_or_default(),
    };
    let (lasting, grown) = growing.split(view, &held_by.path);
    match held_by.kind {
        HolderKind::Python => held_by.container_name().map(str::to_owned).into_iter().collect(),
        HolderKind::Global => lasting.iter().map(step).collect(),
        // A stack has many variables, and their names are not known.
        HolderKind::Stack => {
            let container = place(grown.first().map_or(&leak.stack, |first| &first.stack));
            lasting.iter().map(step).chain([container]).collect()
        }
        HolderKind::Cycle => {
            let mut members: Vec<String> = held_by.path.iter().map(step).collect();
            members.sort();
            members
        }
        // An object whose last reference is never given back is lost where that was taken.
        HolderKind::Nothing | HolderKind::Command => {
            let outermost = held_by.path.first().map(|first| &first.stack).filter(|stack| !stack.is_empty());
            vec![place(outermost.or(leak.retains.first()).unwrap_or(&leak.stack))]
        }
    }
}

/// Groups the leaks that share a tie. They are given worst first, and so are the leaks of each group.
pub fn group(leaks: Vec<Finding>) -> Vec<Vec<Finding>> {
    let mut causes = Causes { worse: (0..leaks.len()).collect() };
    // Each of these has the first leak that was met with a tie.
    let mut by_holder = FxHashMap::default();
    let mut by_call = FxHashMap::default();
    let mut by_line = FxHashMap::default();
    // A leak whose holder is not known joins one of its line whose holder is, so those come first.
    let (held, unheld): (Vec<_>, Vec<_>) = leaks.iter().enumerate().partition(|(_, leak)| leak.ties.holder.is_some());
    for (index, leak) in held.into_iter().chain(unheld) {
        let Ties { holder, call, memory, line, .. } = leak.ties;
        let first_of_line = *by_line.entry(line).or_insert(index);
        if holder.is_none() {
            causes.join(index, first_of_line);
        }
        if let Some(call) = call {
            causes.join(index, *by_call.entry(call).or_insert(index));
        }
        let other_containers = leak.other_containers.iter().map(|name| hash([&name[..]].into_iter()));
        for tie in holder.into_iter().chain(memory).chain(other_containers) {
            causes.join(index, *by_holder.entry(tie).or_insert(index));
        }
    }
    let mut groups: Vec<Vec<Finding>> = leaks.iter().map(|_| Vec::new()).collect();
    for (index, leak) in leaks.into_iter().enumerate() {
        groups[causes.worst(index)].push(leak);
    }
    groups.retain(|group| !group.is_empty());
    groups
}

/// Sets of leaks, which are known by their indices. A smaller index is a worse leak.
struct Causes {
    /// Each leak points to a worse one of its set, or to itself if it is the worst.
    worse: Vec<usize>,
}

impl Causes {
    /// The worst leak of a leak's set.
    fn worst(&self, mut leak: usize) -> usize {
        while self.worse[leak] != leak {
            leak = self.worse[leak];
        }
        leak
    }

    /// Makes one set of those of two leaks.
    fn join(&mut self, a: usize, b: usize) {
        let (worst_of_a, worst_of_b) = (self.worst(a), self.worst(b));
        for leak in [worst_of_a, worst_of_b, a, b] {
            self.worse[leak] = worst_of_a.min(worst_of_b);
        }
    }
}
