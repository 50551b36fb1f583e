//! A tree of processes. Each is judged or named as a doubt, but for those that only start or build others.

use crate::conclude::Judged;
use crate::constants::{GENERATIONS, MIN_PASSES, SLIGHT, WALL_CLOCK_BLUR_MS};
use crate::loops::{Loop, Place, Standing, Survey, wall};
use crate::{Book, Class, Doubt, Finding, Names, Note, View};
use leakline_recording::{Exit, FrameId, Process, Recording, Resource, file_name};
use rustc_hash::{FxHashMap, FxHashSet};
use std::cmp::Reverse;

fn uses_device(process: &Process) -> bool {
    process.sites.iter().any(|site| site.resource.is_device_object())
}

/// Whether a program only starts or builds others, and so is not judged unless it uses a device.
pub fn is_helper(executable: &str, is_root: bool) -> bool {
    is_named_helper(Names::built_in(), executable, is_root)
}

fn is_named_helper(names: &Names, executable: &str, is_root: bool) -> bool {
    // A compiler's name may have its target and its version, as in `x86_64-linux-gnu-gcc-12`.
    let name = file_name(executable);
    let name = name.rsplit_once("linux-gnu-").map_or(name, |(_, rest)| rest);
    let is_version = |text: &str| text.chars().all(|letter| letter.is_ascii_digit() || letter == '.');
    let tool = name.rsplit_once('-').filter(|(_, version)| is_version(version)).map_or(name, |(tool, _)| tool);
    names.launchers.has(name) || !is_root && names.toolchain.has(tool)
}

/// The indices of the processes that are judged.
pub fn judged(recording: &Recording, names: &Names) -> Vec<usize> {
    // Whatever it is called, a program that turns into another is a launcher.
    let last: FxHashMap<u32, &str> =
        recording.processes.iter().map(|process| (process.pid, &process.executable[..])).collect();
    let is_judged = |process: &Process| {
        let is_replaced = process.is_root && last[&process.pid] != process.executable;
        uses_device(process) || !(is_replaced || is_named_helper(names, &process.executable, process.is_root))
    };
    recording.processes.iter().enumerate().filter(|(_, process)| is_judged(process)).map(|(index, _)| index).collect()
}

/// Puts first the process whose silence would mean the most: one that uses a device, and then the user's own loop in
/// the process that was started, unless that is slight beside another's.
pub fn main_first(recording: &Recording, mut judged: Vec<Judged>) -> Vec<Judged> {
    let work = |one: &Judged| one.survey.loops.first().filter(|main| main.standing <= Standing::Unsure).cloned();
    let longest_ms = judged.iter().filter_map(work).map(|main| main.duration_ms).fold(0.0, f64::max);
    judged.sort_by_cached_key(|one| {
        let (process, work) = (&recording.processes[one.index], work(one));
        let is_users = |main: &Loop| main.place == Place::Program && main.duration_ms * SLIGHT >= longest_ms;
        let leads = process.is_root && work.as_ref().is_some_and(is_users);
        Reverse((uses_device(process), leads, work.map(|main| main.duration_ms as u64), process.events))
    });
    judged
}

/// One of the system's tools that a script or a library calls in passing may keep all its input, as `sort` does. So
/// its loops are not taken for the work, unless it is the busiest program of the run. One that is slight beside the
/// work is a part of the set-up, as the listing of fonts is for a first plot.
pub fn with_tools_aside(views: &[View], surveys: Vec<Survey>) -> Vec<Survey> {
    let busiest = views.iter().map(|view| view.process).max_by_key(|process| process.events);
    let has_device = views.iter().any(|view| uses_device(view.process));
    let is_tool = |view: &View, survey: &Survey| {
        let process = view.process;
        let is_main = |main: &Process| main.executable == process.executable && (main.is_root || !has_device);
        let is_users = process.is_root || process.python.is_some() || survey.is_marked || uses_device(process);
        view.names.system_tools.has(&process.executable) && !is_users && !busiest.is_some_and(is_main)
    };
    let longest_ms = surveys.iter().flat_map(|survey| &survey.loops).map(|found| found.duration_ms).fold(0.0, f64::max);
    let aside = |(view, mut survey): (&View, Survey)| {
        if is_tool(view, &survey) {
            for found in &mut survey.loops {
                let is_slight = found.duration_ms * SLIGHT < longest_ms;
                found.standing = found.standing.max(if is_slight { Standing::SetUp } else { Standing::Unsure });
            }
        }
        survey
    };
    views.iter().zip(surveys).map(aside).collect()
}

/// What grows in a process: a resource at a line, one of the books, or its copies of its parent's pages.
#[derive(PartialEq, Eq, Hash)]
enum Growing {
    Line(Resource, Option<FrameId>),
    Book(Book),
    CopiedPages,
}

/// A worker that is replaced regularly can't grow without bound, so what grows in one generation after another is a
/// plateau. Some process of the program's own must have been there to replace them: a shell's commands are no workers.
pub fn with_replaced_workers_aside(recording: &Recording, plumbing: &[bool], mut judged: Vec<Judged>) -> Vec<Judged> {
    let life = |one: &Judged| {
        let process = &recording.processes[one.index];
        (wall::ms_at(process, 0), wall::ms_at(process, u64::MAX))
    };
    let of_finding = |found: &Finding| {
        let line = found.stack.iter().copied().find(|&frame| !plumbing[frame as usize]);
        (found.class == Class::Leak || found.undecided).then_some(Growing::Line(found.resource, line))
    };
    let of_doubt = |doubt: &Doubt| match doubt {
        Doubt::BookGrows { book, .. } => Some(Growing::Book(*book)),
        _ => None,
    };
    let mut lives = FxHashMap::<Growing, Vec<(f64, f64)>>::default();
    for one in &judged {
        // A process has one life, however many of its findings share a line.
        let findings = one.gathered.findings.iter().filter_map(of_finding);
        for growing in findings.chain(one.books.iter().filter_map(of_doubt)).collect::<FxHashSet<_>>() {
            lives.entry(growing).or_default().push(life(one));
        }
    }
    // How much a worker has copied depends on its parent too, so any fork that worked is a generation.
    let forks =
        judged.iter().filter(|one| recording.processes[one.index].forked_from.is_some() && !one.loops.is_empty());
    lives.insert(Growing::CopiedPages, forks.map(life).collect());
    let all_lives: Vec<(f64, f64)> = judged.iter().map(life).collect();
    lives.retain(|_, lives| {
        // Children that live for moments can't be timed, but so many of them are no pool that works side by side.
        let are_brief = lives.iter().all(|life| life.1 - life.0 < WALL_CLOCK_BLUR_MS);
        let are_many_and_brief = are_brief && lives.len() as u64 >= MIN_PASSES;
        let chain = one_after_another(lives);
        let has_parent = |parent: &(f64, f64)| parent.0 <= chain[0].0 && chain[chain.len() - 1].0 <= parent.1;
        are_many_and_brief || chain.len() >= GENERATIONS && all_lives.iter().any(has_parent)
    });

    for one in judged.iter_mut().filter(|one| !recording.processes[one.index].is_root) {
        let is_bounded = |growing: Option<Growing>| growing.is_some_and(|growing| lives.contains_key(&growing));
        one.copied_bytes.take_if(|_| is_bounded(Some(Growing::CopiedPages)));
        one.books.retain(|doubt| !is_bounded(of_doubt(doubt)));
        for found in one.gathered.findings.iter_mut().filter(|found| is_bounded(of_finding(found))) {
            (found.class, found.undecided, found.consequence) = (Class::Plateau, false, None);
        }
        one.gathered.undecided.retain(|&(index, _)| one.gathered.findings[index].undecided);
    }
    judged
}

/// The most of these lives of which each began when the one before it had ended. Those that began at
/// about the same time were side by side, however short they were.
fn one_after_another(lives: &mut [(f64, f64)]) -> Vec<(f64, f64)> {
    lives.sort_by(|a, b| a.1.total_cmp(&b.1));
    let mut chain = lives.to_vec();
    chain.dedup_by(|next, kept| next.0 <= f64::max(kept.1, kept.0 + WALL_CLOCK_BLUR_MS));
    chain
}

/// The processes that were not seen, or not to their end. The system's tools and the launchers get only a note.
pub fn unseen(recording: &Recording, names: &Names) -> (Vec<Doubt>, Vec<Note>) {
    let run = &recording.run;
    let is_known = |path: &str| names.system_tools.has(path) || is_named_helper(names, path, false);
    let (mut doubts, mut notes) = (Vec::new(), Vec::new());
    for program in run.unwatched.iter().cloned() {
        match is_known(program.split([' ', ',']).next().unwrap_or_default()) {
            true => notes.push(Note::Unwatched(program)),
            false => doubts.push(Doubt::Unwatched { program }),
        }
    }
    let has_ended = run.exit != Exit::Running && run.stop.is_none();
    for process in recording.processes.iter().filter(|process| process.outlived && has_ended) {
        let (executable, pid) = (process.executable.clone(), process.pid);
        match is_known(&executable) && process.python.is_none() && !uses_device(process) {
            true => notes.push(Note::Outlived { executable, pid }),
            false => doubts.push(Doubt::Outlived { executable, pid }),
        }
    }
    doubts.extend((run.growing_left_out > 0).then_some(Doubt::GrowingProcessesLeftOut { count: run.growing_left_out }));
    (doubts, notes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn helpers_are_known_by_their_whole_names() {
        let helpers = [
            "/usr/bin/time",
            "/usr/bin/x86_64-linux-gnu-gcc-12",
            "/usr/bin/x86_64-linux-gnu-ld.bfd",
            "/opt/clang-14.0",
        ];
        assert!(helpers.iter().all(|path| is_helper(path, false)));
        assert!(
            !["./time-series", "./env.py", "./make-video", "./as-2-json"].iter().any(|path| is_helper(path, false))
        );
        assert!(!is_helper("/usr/bin/gcc", true));
    }

    #[test]
    fn workers_side_by_side_are_one_generation() {
        let mut lives = [(0.0, 100.0), (10.0, 110.0), (120.0, 200.0), (130.0, 210.0), (50.0, 300.0)];
        assert_eq!(one_after_another(&mut lives), [(0.0, 100.0), (120.0, 200.0)]);
        assert_eq!(one_after_another(&mut [(5.0, 5.0), (9.0, 9.0), (13.0, 13.0)]).len(), 1);
    }
}
