//! Reads the agents' events and keeps the tables. It runs in leakline's own process, so the program's death loses
//! nothing.
//!
//! [`shared`] makes the shared memory, [`rings`] merges the rings into one history, and each [`process`] applies its
//! events to its sites, whose number [`folding`] keeps bounded. At any time a [`Draft`] can be taken, from which the
//! [`Assembler`] resolves [`symbols`] and makes a recording.

mod assemble;
mod catalog;
mod census;
mod children;
mod drafts;
mod endings;
mod folding;
mod packages;
mod process;
mod rings;
mod series;
mod shared;
mod stacks;
mod storms;
pub mod switch;
mod symbols;
mod taps;

pub use assemble::{Assembler, Origin, Snapshot};
use catalog::Catalog;
pub use census::{Census, Live, PythonRoots, SiteName, Thread};
use children::Children;
pub use children::Launch;
pub use drafts::Draft;
use drafts::Ended;
use endings::Endings;
pub use endings::{Copy, Ending, Remains};
use leakline_platform::process::{exists, is_running};
use leakline_platform::shared_memory::SharedMemory;
use leakline_recording::{Gap, Run, Triage};
use leakline_wire::session::Image;
pub use packages::Packages;
pub use process::Identity;
pub use process::ages::{Ages, Birth};
use process::{FULL_ROOM, Process};
use rings::Rings;
pub use series::Series;
use shared::Shared;
use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::time::{Duration, Instant};
pub use symbols::resolve_later;

/// How long events wait to be read, at the start of a run and later. Agents ring sooner when a ring is half full.
const SHORTEST_NAP: Duration = Duration::from_millis(5);
const LONGEST_NAP: Duration = Duration::from_millis(20);
const BURY_EVERY: Duration = Duration::from_millis(50);

/// Collects one run.
pub struct Collector {
    shared: Shared,
    rings: Rings,
    catalog: Catalog,
    /// The id of the process that was started.
    root: u32,
    /// By image number.
    running: BTreeMap<u32, Process>,
    ended: Ended,
    endings: Endings,
    triage: &'static dyn Triage,
    children: Children,
    started: Instant,
    buried: Instant,
    /// There is a limit to watch.
    is_pressed: bool,
}

impl Collector {
    /// Makes the shared memory. The `triage` says which processes are worth a closer look as they end.
    pub fn new(run: &Run, triage: &'static dyn Triage) -> io::Result<Collector> {
        Ok(Collector {
            shared: Shared::new(run)?,
            rings: Rings::default(),
            catalog: Catalog::default(),
            root: 0,
            running: BTreeMap::new(),
            ended: Ended::default(),
            endings: Endings::default(),
            triage,
            children: Children::default(),
            started: Instant::now(),
            buried: Instant::now(),
            is_pressed: run.limits.host_limit.is_some(),
        })
    }

    /// The memory that agents write to.
    pub fn memory(&self) -> &SharedMemory {
        &self.shared.memory
    }

    /// Whether the agent in a process has put all its hooks in.
    pub fn is_ready(&self, pid: u32) -> bool {
        self.running.values().any(|process| process.image.pid == pid && process.is_ready())
    }

    /// Says which process was started.
    pub fn set_root(&mut self, pid: u32) {
        self.root = pid;
    }

    /// Sleeps until there is reason to [`Collector::read`], or a signal arrives.
    pub fn nap(&self) {
        let nap =
            if self.is_pressed { SHORTEST_NAP } else { (self.started.elapsed() / 4).clamp(SHORTEST_NAP, LONGEST_NAP) };
        self.shared.header().doorbell.listen(nap.subsec_nanos());
    }

    /// Ends a [`Collector::nap`], from any thread.
    pub fn waker(&self) -> impl Fn() + Send + Sync + use<> {
        let header = self.shared.header().clone();
        move || header.doorbell.ring()
    }

    /// Reads all that the agents have written.
    pub fn read(&mut self) {
        let due = self.buried.elapsed() >= BURY_EVERY;
        // Found before the rings are read, so that all their events are in by the time that they are buried.
        let dead = if due { self.dead() } else { Vec::new() };
        self.read_rings();
        self.sample();
        if due {
            dead.into_iter().for_each(|image| self.bury(image));
            self.forget_known_children();
            self.buried = Instant::now();
        }
    }

    fn sample(&mut self) {
        let (wall, count) = (self.started.elapsed(), self.running.len() as u32);
        let new = self.running.values().filter(|process| process.timeline.samples.is_empty());
        let parents_cost = |process: &Process| Some(self.running.get(&process.forked_from?.number)?.timeline.last_cost);
        let forks: BTreeMap<u32, Duration> =
            new.filter_map(|one| Some((one.image.number, parents_cost(one)?))).collect();
        let mut pids = BTreeSet::new();
        // What the kernel says of a process that has run another program is about the newest image.
        for (image, process) in self.running.iter_mut().rev().filter(|(_, process)| pids.insert(process.image.pid)) {
            forks.get(image).into_iter().for_each(|&cost| process.timeline.follow(cost, wall));
            process.sample((self.started, wall), count);
        }
    }

    fn read_rings(&mut self) {
        let new = |image| Process::new(image, self.shared.heap, self.shared.exact_stacks, self.catalog.clone());
        self.rings.read(&self.shared, &mut self.running, new);
        self.running.values_mut().for_each(|process| self.children.take_from(&mut process.children));
        self.share_room_among_workers();
    }

    /// A pool of compilers has many processes with a storm each. Those that have no device, and are not the one that
    /// was started, have between them the room of one.
    fn share_room_among_workers(&mut self) {
        const LEAST_ROOM: usize = FULL_ROOM / 16;
        /// A process with fewer than this takes no room to speak of.
        const MANY_SITES: usize = 512;
        let is_worker = |process: &Process| process.image.pid != self.root && !process.uses_device();
        let large = self.running.values().filter(|one| is_worker(one) && one.sites.count() >= MANY_SITES).count();
        let room = (FULL_ROOM / large.max(1)).max(LEAST_ROOM);
        for process in self.running.values_mut() {
            process.sites.smaller_room = is_worker(process).then_some(room);
        }
    }

    /// The images whose process has ended or has run another program.
    fn dead(&self) -> Vec<Image> {
        let mut newer = BTreeSet::new();
        let images = self.running.values().rev().map(|process| process.image);
        images.filter(|image| !newer.insert(image.pid) || !exists(image.pid)).collect()
    }

    fn bury(&mut self, image: Image) {
        let Some(mut process) = self.running.remove(&image.number) else { return };
        self.rings.give_back(&self.shared, image);
        // The process that has done the most is the likeliest to have the loop that the ended one worked for.
        if let Some(heir) = self.running.values_mut().max_by_key(|other| other.sites.time()) {
            heir.segments.adopt(&process.segments);
        }
        self.end(&mut process, false);
    }

    /// The ids of the processes that are being watched. Some may have just ended.
    pub fn process_ids(&self) -> BTreeSet<u32> {
        self.running.values().map(|process| process.image.pid).collect()
    }

    /// What is alive in an image. Nothing if it has ended, and an error if it has too many objects.
    pub fn census(&self, image: u32) -> Option<Result<Census, TooMany>> {
        let process = self.running.get(&image)?;
        let has_census = process.has_python() || process.live_objects() <= Census::MAX_OBJECTS;
        Some(has_census.then(|| self.with_inherited(process.census())).ok_or(TooMany))
    }

    /// Adds to a forked process's census what it had from its ancestors.
    pub fn with_inherited(&self, mut census: Census) -> Census {
        // Images are numbered in order, so a chain that does not go down has been written over.
        let mut last = u32::MAX;
        while let Some(parent) = census.forked_from.filter(|&parent| parent < last) {
            let room = Census::MAX_OBJECTS.saturating_sub(census.blocks.len());
            let running =
                || self.running.get(&parent).filter(|process| process.live_objects() <= room).map(Process::census);
            let Some(theirs) = self.endings.parents.get(&parent).cloned().or_else(running) else {
                return Census { is_partial: true, ..census };
            };
            census.inherit(theirs);
            last = parent;
        }
        census
    }

    /// Reads the last events, and tells agents that are still running to stop.
    pub fn close(&mut self) {
        self.read_rings();
        self.shared.close();
        let dead = self.dead();
        self.read_rings();
        let silent = self.silent_children();
        for mut process in std::mem::take(&mut self.running).into_values().chain(silent) {
            let outlived = !dead.contains(&process.image) && is_running(process.image.pid);
            self.end(&mut process, outlived);
        }
    }
}

/// A process has more live objects than [`Census::MAX_OBJECTS`].
#[derive(Debug)]
pub struct TooMany;

/// The gaps that an agent's bits stand for.
fn gaps_of(bits: u32) -> impl Iterator<Item = Gap> {
    use leakline_wire::Gap as Reported;
    Reported::all_in(bits).map(|gap| match gap {
        Reported::LostEvents => Gap::LostEvents,
        Reported::Panic => Gap::Panic,
        Reported::OwnAllocator => Gap::OwnAllocator,
        Reported::Sanitizer => Gap::Sanitizer,
        Reported::DeepBinding => Gap::DeepBinding,
        Reported::PythonAllocatorSet => Gap::PythonAllocatorSet,
        Reported::UnseenLoader(api) => Gap::UnseenLoader(api),
        Reported::Unwatched(api) => Gap::Unwatched(api),
        Reported::OlderPointers(api) => Gap::OlderPointers(api),
    })
}
