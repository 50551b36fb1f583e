//! From the findings of each process to one verdict, with what stands in the way of *clean*.

use crate::findings::Gathered;
use crate::loops::{Standing, Survey};
use crate::processes;
use crate::{
    Answer, Class, CountedLoop, Doubt, Failure, Finding, JudgedProcess, Judgement, MIN_MARKED_PASSES, MIN_PASSES,
    Names, Note, Undecided, Verdict, View, answers, books, causes, devices, identity, notes,
};
use leakline_recording::{Exit, Gap, HeapMode, Recording, Run, sampling};
use rustc_hash::FxHashMap;

/// With this many samples, a steady leak is all but never taken for a cache or for chance.
const SURE_SAMPLES: f64 = 64.0;

/// What was found in one process.
pub struct Judged {
    pub index: usize,
    pub survey: Survey,
    pub loops: Vec<CountedLoop>,
    pub gathered: Gathered,
    /// The figures of the system's that grew unexplained.
    pub books: Vec<Doubt>,
    /// What it copied of its parent's pages, if that is much.
    pub copied_bytes: Option<u64>,
    pub answers: Vec<Answer>,
    pub failure: Option<Failure>,
}

/// The main process is the first of `judged`.
pub fn conclude(
    recording: &Recording,
    names: &Names,
    views: &[View],
    mut judged: Vec<Judged>,
    plumbing: &[bool],
) -> Judgement {
    let mut doubts = blind_spots(recording, &judged);
    doubts.extend(judged.iter().flat_map(|one| {
        let process = &recording.processes[one.index];
        devices::blind_spots(recording, names, process, one.loops.first(), &one.gathered.findings)
    }));
    doubts.extend(judged.iter().flat_map(|one| {
        one.gathered.undecided.iter().map(|&(index, why)| undecided(why, &one.gathered.findings[index]))
    }));
    match judged.first() {
        Some(main) => doubts.extend(without_loop(recording, &main.survey)),
        None if recording.processes.is_empty() => {}
        None => doubts.extend(without_loop(recording, &Survey::default())),
    }
    let (unseen, mut notes) = processes::unseen(recording, names);
    doubts.extend(unseen);
    doubts.extend(has_failed(&recording.run).then_some(Doubt::ProgramFailed { exit: recording.run.exit }));
    notes.splice(..0, not_leaks(views, &judged).into_iter().map(Note::Answer));
    notes.extend(notes::about_run(recording, views));
    for one in &judged {
        doubts.extend(one.books.iter().cloned());
        let Some(python) = &recording.processes[one.index].python else { continue };
        if !python.arenas && recording.run.heap != HeapMode::Off {
            doubts.push(Doubt::PythonObjectsUnseen { version: python.version.clone() });
        }
        let note = Note::PythonFramesUnread(python.version.clone());
        notes.extend((!python.frames && !notes.contains(&note)).then_some(note));
    }
    let last_look = judged.first().and_then(|main| books::at_end(&recording.processes[main.index]));
    let (memory, commit) = last_look.map_or((None, None), |sample| (sample.memory, sample.commit));
    let crashed = matches!(recording.run.exit, Exit::Signal(_));
    let shared_stream =
        judged.iter().find_map(|one| devices::shared_stream(&recording.processes[one.index], plumbing, crashed));
    // What repeats in a piece that has no loop of its own is not worth telling.
    let with_passes = judged.first().filter(|_| !doubts.iter().any(|doubt| matches!(doubt, Doubt::RanOnce(_))));
    let main_passes =
        with_passes.and_then(|main| main.survey.loops.first().map(|found| found.passes).or(main.survey.too_few));
    let pass_stack = with_passes.and_then(|main| main.loops.first()).map(|main| main.stack.clone());
    let main_loop =
        judged.first().and_then(|main| main.survey.loops.first()).filter(|_| recording.run.heap == HeapMode::Sampled);
    let smallest_leak = main_loop.map(|main| SURE_SAMPLES * sampling::MEAN_BYTES / main.passes as f64);
    if let Some(main) = main_loop.filter(|main| main.error > 0.0) {
        notes.push(Note::PassesEstimated(main.error));
    }
    let failure = judged.iter_mut().find_map(|one| one.failure.take());

    let (mut findings, mut processes) = (Vec::new(), Vec::new());
    let mut suspects = vec![Vec::new(); recording.processes.len()];
    for mut one in judged {
        suspects[one.index] = one.gathered.suspects;
        processes.push(JudgedProcess { index: one.index, loops: one.loops });
        // The events that were lost may have been the frees, or the loop that the program went on to.
        if recording.run.damaged || recording.processes[one.index].gaps.contains(&Gap::Damaged) {
            for leak in one.gathered.findings.iter_mut().filter(|found| found.class == Class::Leak) {
                (leak.class, leak.undecided) = (Class::Plateau, true);
            }
        }
        identity::assign(recording, plumbing, &mut one.gathered.findings);
        views
            .iter()
            .filter(|view| view.index == one.index)
            .for_each(|view| causes::prepare(view, &mut one.gathered.findings));
        findings.append(&mut one.gathered.findings);
    }
    let findings = rank(findings, crashed);
    doubts.dedup();
    let verdict = Verdict::Inconclusive;
    let mut judgement = Judgement {
        verdict,
        severity: None,
        passes: main_passes,
        pass_stack,
        processes,
        names: names.clone(),
        findings,
        causes: Vec::new(),
        doubts,
        notes,
        smallest_leak,
        failure,
        memory,
        commit,
        shared_stream,
        plumbing: plumbing.to_vec(),
        suspects,
        job: None,
    };
    judgement.settle();
    judgement.notes.extend(notes::about_holders(recording, &judgement));
    judgement
}

/// The largest answer of each kind, whichever process it is about.
fn not_leaks(views: &[View], judged: &[Judged]) -> Vec<Answer> {
    let copier = judged.iter().filter_map(|one| Some((one.copied_bytes?, one.index))).max();
    let copied = copier.map(|(bytes, index)| {
        let forked_from = views.iter().find(|view| view.index == index).and_then(|view| view.process.forked_from);
        answers::copied_pages(views.iter().find(|view| Some(view.process.pid) == forked_from), bytes)
    });
    let mut all: Vec<Answer> = judged.iter().flat_map(|one| one.answers.clone()).chain(copied).collect();
    all.sort_by_key(|answer| std::cmp::Reverse((answer.is_on_device, answer.bytes)));
    let mut seen = std::collections::BTreeSet::new();
    all.retain(|answer| seen.insert(answer.reason.clone()));
    all
}

/// Sorts worst first, and makes one finding of those that several processes have. A misuse may explain a crash.
fn rank(mut findings: Vec<Finding>, crashed: bool) -> Vec<Finding> {
    findings.sort_by(|a, b| {
        let class = |finding: &Finding| (!(crashed && finding.class == Class::Misuse), finding.class);
        let cost =
            |finding: &Finding| if finding.class == Class::Leak { finding.cost() } else { finding.held.bytes as f64 };
        class(a).cmp(&class(b)).then(cost(b).total_cmp(&cost(a))).then(b.rate.objects.total_cmp(&a.rate.objects))
    });
    let (mut ranked, mut places) = (Vec::<Finding>::new(), FxHashMap::<String, usize>::default());
    for finding in findings {
        match places.get(&finding.id) {
            Some(&place) => {
                let first = &mut ranked[place];
                first.processes += 1;
                // Of many workers with one leak, only some are searched, and a search of a running one can miss the
                // pointer that holds it. So the most telling holder counts, whichever process has shown it.
                let kind = |finding: &Finding| finding.held_by.as_ref().map(|held_by| held_by.kind).ok_or(());
                if kind(&finding) < kind(first) {
                    let Finding { held_by, owner, ties, habit, other_containers, .. } = finding;
                    first.other_containers = other_containers;
                    (first.held_by, first.owner, first.ties, first.habit) = (held_by, owner, ties, habit);
                }
            }
            None => {
                places.insert(finding.id.clone(), ranked.len());
                ranked.push(finding);
            }
        }
    }
    ranked
}

fn blind_spots(recording: &Recording, judged: &[Judged]) -> Vec<Doubt> {
    let mut doubts = Vec::new();
    if recording.cut_short {
        doubts.push(Doubt::CutShort);
    } else if recording.processes.is_empty() && !recording.run.damaged {
        doubts.push(if recording.run.attached.is_some() { Doubt::AgentNeverAnswered } else { Doubt::AgentNeverLoaded });
    }
    let lost =
        if recording.run.damaged { Some(&Gap::Damaged) } else { recording.run.turned_away.then_some(&Gap::LostEvents) };
    for &gap in judged.iter().flat_map(|one| &recording.processes[one.index].gaps).chain(lost) {
        if !doubts.contains(&Doubt::Gap(gap)) {
            doubts.push(Doubt::Gap(gap));
        }
    }
    doubts
}

/// Whether the program crashed or failed. One that was asked to stop has done neither.
fn has_failed(run: &Run) -> bool {
    /// SIGHUP, SIGINT and SIGTERM.
    const REQUESTS_TO_STOP: [i32; 3] = [1, 2, 15];
    run.stop.is_none()
        && match run.exit {
            Exit::Running | Exit::Unknown | Exit::Status(0) => false,
            // A shell passes a signal on as a status above 128.
            Exit::Status(status) => !REQUESTS_TO_STOP.contains(&status.saturating_sub(128)),
            Exit::Signal(signal) => !REQUESTS_TO_STOP.contains(&signal),
        }
}

fn without_loop(recording: &Recording, survey: &Survey) -> Option<Doubt> {
    let needed = if survey.is_marked { MIN_MARKED_PASSES } else { MIN_PASSES };
    if survey.loops.first().is_some_and(|main| matches!(main.standing, Standing::Work | Standing::Unsure)) {
        return None;
    }
    if let Some(piece) = recording.run.piece.filter(|_| !survey.is_marked) {
        return Some(Doubt::RanOnce(piece));
    }
    Some(match (survey.loops.first(), survey.too_few) {
        (Some(main), _) => Doubt::SetUpOnly { passes: main.passes },
        (_, Some(passes)) => Doubt::TooFewPasses { passes, needed },
        _ if recording.run.heap == HeapMode::Off => Doubt::NoDeviceLoop,
        _ if recording.run.heap == HeapMode::Sampled => Doubt::NoLoopInSample,
        _ => Doubt::NoLoop,
    })
}

fn undecided(why: Undecided, finding: &Finding) -> Doubt {
    Doubt::Undecided { why, resource: finding.resource, owner: finding.owner.module.clone() }
}
