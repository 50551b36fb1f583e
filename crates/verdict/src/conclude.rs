//! From the findings of each process to one verdict, with what stands in the way of *clean*.

use crate::causes::{Causes, Undecided};
use crate::loops::Survey;
use crate::processes::uses_device;
use crate::{
    Class, Doubt, Failure, Finding, Judgement, MIN_MARKED_PASSES, MIN_PASSES, Verdict, devices, identity, notes,
    resident,
};
use leakline_recording::{Exit, Gap, HeapMode, Recording, sampling};
use rustc_hash::FxHashMap;

/// With this many samples, a steady leak is all but never taken for a cache or for chance.
const SURE_SAMPLES: f64 = 64.0;

/// What was found in one process.
pub struct Judged {
    pub index: usize,
    pub survey: Survey,
    pub causes: Causes,
    pub failure: Option<Failure>,
}

pub fn conclude(recording: &Recording, mut judged: Vec<Judged>, plumbing: Vec<bool>) -> Judgement {
    // The process whose silence would mean the most comes first.
    judged.sort_by_key(|one| {
        let process = &recording.processes[one.index];
        std::cmp::Reverse((uses_device(process), !one.survey.loops.is_empty(), process.events))
    });
    let mut doubts = blind_spots(recording, &judged);
    doubts.extend(
        judged.iter().flat_map(|one| {
            one.causes.undecided.iter().map(|&(index, why)| undecided(why, &one.causes.findings[index]))
        }),
    );
    match judged.first() {
        Some(main) => doubts.extend(without_loop(recording, &main.survey)),
        None if recording.processes.is_empty() => {}
        None => doubts.extend(without_loop(recording, &Survey::default())),
    }
    let mut notes = notes::about_run(recording);
    for one in &judged {
        let process = &recording.processes[one.index];
        let leaked: f64 =
            one.causes.findings.iter().filter(|found| found.class == Class::Leak).map(Finding::cost).sum();
        doubts.extend(resident::unexplained_growth(process, &one.survey.loops, leaked));
        doubts.extend(devices::blind_spots(recording, process, one.survey.loops.first().map_or(0, |main| main.passes)));
        let Some(python) = &process.python else { continue };
        if !python.arenas && recording.run.heap != HeapMode::Off {
            doubts.push(doubt(
                format!("the small objects of Python {} can't be seen", python.version),
                "Use CPython 3.9 to 3.14, with the GIL.",
            ));
        }
        let note = format!(
            "The frames of this Python {} can't be read, so stacks are native only. CPython 3.9 to 3.14 with the GIL have lines.",
            python.version
        );
        notes.extend((!python.frames && !notes.contains(&note)).then_some(note));
    }
    let memory = judged.first().and_then(|main| resident::at_end(&recording.processes[main.index]));
    let crashed = matches!(recording.run.exit, Exit::Signal(_));
    let shared_stream =
        judged.iter().find_map(|one| devices::shared_stream(&recording.processes[one.index], &plumbing, crashed));
    let main_passes =
        judged.first().and_then(|main| main.survey.loops.first().map(|found| found.passes).or(main.survey.too_few));
    let main_loop =
        judged.first().and_then(|main| main.survey.loops.first()).filter(|_| recording.run.heap == HeapMode::Sampled);
    let smallest_leak = main_loop.map(|main| SURE_SAMPLES * sampling::MEAN_BYTES / main.passes as f64);
    if let Some(main) = main_loop.filter(|main| main.error > 0.0) {
        notes.push(format!("The passes were counted from the sample, to within {:.0}%.", (main.error * 100.0).ceil()));
    }
    let failure = judged.iter_mut().find_map(|one| one.failure.take());

    let mut findings = Vec::new();
    for mut one in judged {
        // The events that were lost may have been the frees, or the loop that the program went on to.
        if recording.run.damaged || recording.processes[one.index].gaps.contains(&Gap::Damaged) {
            for leak in one.causes.findings.iter_mut().filter(|found| found.class == Class::Leak) {
                (leak.class, leak.undecided) = (Class::Plateau, true);
            }
        }
        identity::assign(recording, &plumbing, &mut one.causes.findings);
        findings.append(&mut one.causes.findings);
    }
    let findings = rank(findings, crashed);
    notes.extend(notes::about_holders(recording, &findings));
    doubts.dedup();
    let verdict = Verdict::Inconclusive;
    let mut judgement = Judgement {
        verdict,
        passes: main_passes,
        findings,
        doubts,
        notes,
        smallest_leak,
        failure,
        memory,
        shared_stream,
        plumbing,
        suspects: vec![Vec::new(); recording.processes.len()],
        job: None,
    };
    judgement.settle();
    judgement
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
                let holders = first.held_by.take().into_iter().chain(finding.held_by);
                first.held_by = holders.min_by_key(|held_by| held_by.kind);
            }
            None => {
                places.insert(finding.id.clone(), ranked.len());
                ranked.push(finding);
            }
        }
    }
    ranked
}

fn doubt(why: impl Into<String>, advice: impl Into<String>) -> Doubt {
    Doubt { why: why.into(), advice: advice.into() }
}

fn blind_spots(recording: &Recording, judged: &[Judged]) -> Vec<Doubt> {
    let mut doubts = Vec::new();
    if recording.cut_short {
        doubts.push(doubt(
            "the recording is cut short, so some call sites are missing",
            "Copy the file again, or record again.",
        ));
    } else if recording.processes.is_empty() && !recording.run.damaged {
        doubts.push(doubt("the agent never loaded into the program", "Run `leakline doctor`."));
    }
    let lost =
        if recording.run.damaged { Some(&Gap::Damaged) } else { recording.run.turned_away.then_some(&Gap::LostEvents) };
    for gap in judged.iter().flat_map(|one| &recording.processes[one.index].gaps).chain(lost) {
        let new = match gap {
            Gap::LostEvents => doubt(
                "some threads could not be watched",
                "The agent needs address space and a free descriptor when a thread starts: raise `ulimit -v` and `ulimit -n`. It can't follow a change of user, a chroot or a container: run leakline inside.",
            ),
            Gap::Panic => {
                doubt("the agent failed and stopped watching", "This is a bug in leakline: please report it.")
            }
            Gap::OwnAllocator => doubt(
                "the program has its own malloc linked in, so its heap can't be seen",
                "Link the allocator as a shared library, or judge device objects alone with `--heap off`.",
            ),
            Gap::Sanitizer => doubt(
                "the program was built with a sanitizer, so its heap was not watched",
                "Build it without `-fsanitize`, or judge device objects alone with `--heap off`.",
            ),
            Gap::UnseenLoader => doubt(
                "OpenCL calls went through a loader that could not be watched",
                "Link the program against libOpenCL.so.",
            ),
            Gap::Damaged => doubt(
                "the program wrote over the agent's memory, and events were lost",
                "Look for a stray pointer with AddressSanitizer or valgrind.",
            ),
        };
        if !doubts.contains(&new) {
            doubts.push(new);
        }
    }
    doubts
}

fn without_loop(recording: &Recording, survey: &Survey) -> Option<Doubt> {
    let needed = if survey.is_marked { MIN_MARKED_PASSES } else { MIN_PASSES };
    let repeat = format!("Have the program repeat its work at least {needed} times; 100 is better.");
    Some(match (survey.set_up_only, survey.too_few) {
        (Some(passes), _) => doubt(
            format!("a loop of {passes} passes only filled memory, as loading data does, and little repeated after it"),
            "If that loop is the program's work, see --all for what it kept. Otherwise run the main work for longer.",
        ),
        _ if !survey.loops.is_empty() => return None,
        (_, Some(passes)) => doubt(format!("the work was repeated only {passes} times"), repeat),
        _ if recording.run.heap == HeapMode::Off => doubt(
            "no repeating device calls were seen, and host memory was not watched",
            format!("{repeat} Or leave out `--heap off`."),
        ),
        _ if recording.run.heap == HeapMode::Sampled => {
            doubt("no repeating work was seen in the sample", "Run for longer, or leave out `--heap sampled`.")
        }
        _ => doubt("no repeating work was seen", repeat),
    })
}

fn undecided(why: Undecided, finding: &Finding) -> Doubt {
    let what = format!("the {} of {}", finding.resource.name(), finding.owner.module);
    match why {
        Undecided::StillFilling => doubt(
            format!("{what} is still growing, though more and more slowly"),
            "A cache that is still filling looks like this. Run at least three times as long to tell.",
        ),
        Undecided::TooFewSteps => doubt(
            format!("{what} grew steadily, but too few times to call it a leak"),
            "Run at least three times as long.",
        ),
        Undecided::NeverDrained => doubt(
            "commands piled up on a queue and were still waiting at the end",
            "Wait for the queue now and then, and check that every user event is set.",
        ),
        Undecided::PoolGrows => doubt(
            "a pool of device memory keeps growing, though no more of it is seen to be in use",
            "That is fragmentation, or a thread whose arrays can't be seen. In PyTorch, try PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True.",
        ),
        Undecided::BuiltAndFreed => doubt(
            format!("the only loop built up {what}, which was freed afterwards"),
            "Have the program repeat the whole of its work, or run for longer.",
        ),
    }
}
