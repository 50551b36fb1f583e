//! Reads the agents' events and keeps the tables. It runs in leakline's own process, so the program's death loses
//! nothing.
//!
//! [`shared`] makes the shared memory, [`rings`] merges the rings into one history, each [`process`] applies its
//! events to its sites. At any time a [`Draft`] can be taken, from which the [`Assembler`] resolves [`symbols`] and
//! makes a recording.

mod assemble;
mod census;
mod nvml;
mod packages;
mod process;
mod rings;
mod series;
mod shared;
mod stacks;
mod symbols;

pub use assemble::{Assembler, Draft, Origin, Snapshot};
pub use census::{Census, Live, Thread};
use leakline_recording::{Gap, HeapMode, Run};
use leakline_wire::session::Image;
use process::{Process, ProcessDraft};
use rings::Rings;
pub use series::Series;
use shared::Shared;
use stacks::Stacks;
use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::PathBuf;
use std::sync::atomic::Ordering::Acquire;
use std::time::{Duration, Instant};
pub use symbols::resolve_later;

/// How long events wait to be read, at the start of a run and later. Agents ring sooner when a ring is half full.
const SHORTEST_NAP: Duration = Duration::from_millis(5);
const LONGEST_NAP: Duration = Duration::from_millis(20);
const BURY_EVERY: Duration = Duration::from_millis(50);
/// Beyond this many ended processes, the least busy are left out.
const MAX_ENDED: usize = 512;

/// Collects one run.
pub struct Collector {
    shared: Shared,
    rings: Rings,
    stacks: Stacks,
    /// By image number.
    running: BTreeMap<u32, Process>,
    ended: Vec<ProcessDraft>,
    left_out: u64,
    programs: BTreeSet<PathBuf>,
    started: Instant,
    buried: Instant,
    /// There is a limit to watch.
    is_pressed: bool,
}

impl Collector {
    /// Makes the shared memory.
    pub fn new(run: &Run) -> io::Result<Collector> {
        Ok(Collector {
            shared: Shared::new(run.heap, run.limits)?,
            rings: Rings::default(),
            stacks: Stacks::default(),
            running: BTreeMap::new(),
            ended: Vec::new(),
            left_out: 0,
            programs: BTreeSet::new(),
            started: Instant::now(),
            buried: Instant::now(),
            is_pressed: run.limits.host_limit.is_some(),
        })
    }

    /// The environment variable that leads an agent here.
    pub fn variable(&self) -> (&'static str, String) {
        (leakline_wire::session::VARIABLE, self.shared.address())
    }

    /// Sleeps until there is reason to [`Collector::read`], or a signal arrives.
    pub fn nap(&self) {
        let nap =
            if self.is_pressed { SHORTEST_NAP } else { (self.started.elapsed() / 4).clamp(SHORTEST_NAP, LONGEST_NAP) };
        self.shared.header().await_doorbell(nap.subsec_nanos());
    }

    /// Reads all that the agents have written.
    pub fn read(&mut self) {
        let due = self.buried.elapsed() >= BURY_EVERY;
        // Found before the rings are read, so that all their events are in by the time that they are buried.
        let dead = if due { self.dead() } else { Vec::new() };
        self.read_rings();
        let wall = self.started.elapsed();
        self.running.values_mut().for_each(|process| process.sample(wall));
        if due {
            dead.into_iter().for_each(|image| self.bury(image));
            self.buried = Instant::now();
        }
    }

    fn read_rings(&mut self) {
        self.rings.read(&self.shared, &mut self.running, &mut self.stacks);
    }

    /// The images whose process has ended or has run another program.
    fn dead(&self) -> Vec<Image> {
        let mut newer = BTreeSet::new();
        // SAFETY: signal 0 only asks.
        let exists = |pid: u32| unsafe { libc::kill(pid as i32, 0) } == 0 || io::Error::last_os_error().raw_os_error() != Some(libc::ESRCH);
        let images = self.running.values().rev().map(|process| process.image);
        images.filter(|image| !newer.insert(image.pid) || !exists(image.pid)).collect()
    }

    fn bury(&mut self, image: Image) {
        let Some(process) = self.running.remove(&image.number) else { return };
        self.rings.give_back(&self.shared, image);
        self.end(process, false);
        if self.ended.len() > MAX_ENDED {
            self.ended.sort_by_key(|process| std::cmp::Reverse(process.importance()));
            self.left_out += self.ended.drain(MAX_ENDED * 3 / 4..).len() as u64;
        }
    }

    fn end(&mut self, mut process: Process, outlived: bool) {
        self.programs.append(&mut process.programs);
        self.ended.push(process.into_draft(outlived));
    }

    /// The ids of the processes that are being watched. Some may have just ended.
    pub fn process_ids(&self) -> BTreeSet<u32> {
        self.running.values().map(|process| process.image.pid).collect()
    }

    /// The images that have begun to end and may be leaking. Each waits for [`Collector::resume`].
    pub fn take_ending(&mut self) -> Vec<u32> {
        let waiting = self.running.values_mut().filter_map(|process| {
            // The event that says so may have been written over.
            let may_wait = std::mem::take(&mut process.is_waiting) || process.is_damaged();
            may_wait.then(|| (process.image.number, !process.is_damaged() && process.may_leak()))
        });
        let (suspect, innocent): (Vec<_>, Vec<_>) =
            waiting.partition(|&(_, may_leak)| may_leak && self.shared.heap == HeapMode::Exact);
        innocent.into_iter().for_each(|(image, _)| self.resume(image));
        suspect.into_iter().map(|(image, _)| image).collect()
    }

    /// Lets an image go on that waits to be looked at.
    pub fn resume(&self, image: u32) {
        let slots = self.shared.header().slots().iter();
        slots.filter(|slot| slot.owner().is_some_and(|owner| owner.number == image)).for_each(|slot| slot.resume());
    }

    /// What is alive in an image. Nothing if it has ended, and an error if it has more than `most` objects.
    pub fn census(&self, image: u32, most: u64) -> Option<Result<Census, TooMany>> {
        let mut process = self.running.get(&image)?;
        let Some(mut census) = process.census(most) else { return Some(Err(TooMany)) };
        while (1..process.image.number).contains(&process.forked_from) && !census.is_partial {
            let room = most.saturating_sub(census.blocks.len() as u64);
            match self.running.get(&process.forked_from).and_then(|parent| Some((parent, parent.census(room)?))) {
                Some((parent, theirs)) => {
                    census.inherit(theirs);
                    process = parent;
                }
                None => census.is_partial = true,
            }
        }
        Some(Ok(census))
    }

    /// The run so far, or only one running image of it. `root` is the process that was started.
    pub fn draft(&self, run: Run, root: u32, only: Option<u32>) -> Draft {
        let running = self.running.values().filter(|process| only.is_none_or(|image| image == process.image.number));
        let ended = self.ended.iter().filter(|_| only.is_none()).cloned();
        self.draft_of(running.map(Process::draft).chain(ended).collect(), run, root)
    }

    fn draft_of(&self, mut processes: Vec<ProcessDraft>, run: Run, root: u32) -> Draft {
        processes.sort_by_key(|process| process.image);
        let turned_away = self.shared.header().turned_away.load(Acquire) != 0;
        let run = Run { turned_away, damaged: self.rings.is_damaged, processes_left_out: self.left_out, ..run };
        Draft { run, root, processes, stacks: self.stacks.copy(), is_last: false }
    }

    /// Reads the last events, and tells agents that are still running to stop. Returns the programs that the watched
    /// processes tried to run.
    pub fn close(&mut self) -> BTreeSet<PathBuf> {
        self.read_rings();
        self.shared.close();
        let dead = self.dead();
        self.read_rings();
        for (_, process) in std::mem::take(&mut self.running) {
            let outlived = !dead.contains(&process.image);
            self.end(process, outlived);
        }
        std::mem::take(&mut self.programs)
    }

    /// The whole run, after [`Collector::close`].
    pub fn finish(&mut self, run: Run, root: u32) -> Draft {
        let ended = std::mem::take(&mut self.ended);
        Draft { is_last: true, ..self.draft_of(ended, run, root) }
    }
}

/// A process has more live objects than were asked for.
#[derive(Debug)]
pub struct TooMany;

/// The gaps that an agent's bits stand for.
fn gaps_of(bits: u32) -> impl Iterator<Item = Gap> {
    use leakline_wire::Gap as Bit;
    let all = [
        (Bit::LostEvents, Gap::LostEvents),
        (Bit::Panic, Gap::Panic),
        (Bit::OwnAllocator, Gap::OwnAllocator),
        (Bit::UnseenLoader, Gap::UnseenLoader),
        (Bit::Sanitizer, Gap::Sanitizer),
    ];
    all.into_iter().filter(move |&(bit, _)| bits & bit as u32 != 0).map(|(_, gap)| gap)
}
