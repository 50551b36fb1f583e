//! What the verdict says. Reports are views of this, and compute nothing of their own.

use crate::{Cause, Doubt, Habit, Job, Names, Note, Spread, Ties, causes};
pub use leakline_recording::SharedStream;
use leakline_recording::{Amount, HeldBy, MisuseKind, Resource, SiteId, Stack};
use serde::Serialize;

/// All that is known about a run.
#[derive(Clone, Debug)]
pub struct Judgement {
    /// The answer.
    pub verdict: Verdict,
    /// That of the worst leak that counts.
    pub severity: Option<Severity>,
    /// The passes of the loop with the worst leak, or else of the main loop. None if nothing repeated.
    pub passes: Option<u64>,
    /// The line that was counted as one of those passes, and its callers. None if too little repeated to be a loop.
    pub pass_stack: Option<Stack>,
    /// The processes that were judged, the main one first.
    pub processes: Vec<JudgedProcess>,
    /// Worst first.
    pub findings: Vec<Finding>,
    /// The things to fix, worst first. Every leak that counts belongs to one.
    pub causes: Vec<Cause>,
    /// Why *clean* can't be said. With a leak, these say what else may have been missed.
    pub doubts: Vec<Doubt>,
    /// Facts that bear on the verdict and do not change it.
    pub notes: Vec<Note>,
    /// With a sampled heap, the bytes a pass below which a leak of small blocks could have gone unseen.
    pub smallest_leak: Option<f64>,
    /// The first device call that ran out of memory.
    pub failure: Option<Failure>,
    /// Where the main process's resident memory was, when that was last looked at before it began to end.
    pub memory: Option<leakline_recording::Memory>,
    /// On Windows, the same for its commit size.
    pub commit: Option<leakline_recording::Memory>,
    /// Two threads that took turns on one stream or queue. That is allowed, but not with every library.
    pub shared_stream: Option<SharedStream>,
    /// The names that it was judged by.
    pub names: Names,
    /// For each frame of the recording, whether it is plumbing: libc, an allocator, a loader or a wrapper.
    pub plumbing: Vec<bool>,
    /// By process: the sites that are no leaks, but would be if nothing pointed to their objects.
    pub suspects: Vec<Vec<SiteId>>,
    /// The ranks, if several recordings were merged.
    pub job: Option<Job>,
}

impl Judgement {
    /// The leaks that count, worst first.
    pub fn leaks(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.class == Class::Leak && finding.is_fault())
    }

    /// The leaks of a cause, worst first.
    pub fn findings_of(&self, cause: &Cause) -> &[Finding] {
        &self.findings[cause.findings.clone()]
    }

    /// The cause that the finding with this index belongs to.
    pub fn cause_of(&self, finding: usize) -> Option<&Cause> {
        let later = self.causes.partition_point(|cause| cause.findings.end <= finding);
        self.causes.get(later).filter(|cause| cause.findings.contains(&finding))
    }

    /// The loop that a finding was judged in.
    pub fn loop_of(&self, finding: &Finding) -> Option<&CountedLoop> {
        let passes = finding.passes?;
        let loops = self.loops_of(finding.process);
        loops.iter().min_by_key(|found| (found.phase != finding.phase, found.passes.abs_diff(passes)))
    }

    /// The loops of a process, the main one first.
    pub fn loops_of(&self, process: usize) -> &[CountedLoop] {
        self.processes.iter().find(|judged| judged.index == process).map_or(&[], |judged| &judged.loops)
    }

    /// Works the causes, the severities and the verdict out from the findings and doubts, and puts the leaks in the
    /// order of their causes. Call it again after excusing a finding.
    pub fn settle(&mut self) {
        self.causes = causes::settle(&mut self.findings);
        let worst = self.leaks().next().cloned();
        // A drip in a worker does not make that worker's loop the program's, if the program has a long one itself.
        let main =
            self.processes.first().filter(|main| main.loops.first().is_some_and(|found| found.seconds.is_some()));
        let is_aside = |leak: &Finding| leak.is_minor() && main.is_some_and(|main| main.index != leak.process);
        if let Some(leak) = worst.as_ref().filter(|leak| leak.passes.is_some() && !is_aside(leak)) {
            self.passes = leak.passes;
            self.pass_stack = self.loop_of(leak).map(|found| found.stack.clone());
        }
        self.severity = worst.as_ref().and_then(|leak| leak.severity);
        self.verdict = match worst {
            Some(_) => Verdict::Leak,
            None if self.doubts.is_empty() => Verdict::Clean,
            None => Verdict::Inconclusive,
        };
    }

    /// Whether there is a leak or a misuse.
    pub fn has_faults(&self) -> bool {
        self.findings.iter().any(Finding::is_fault)
    }

    /// Whether there is a misuse, or a leak that is not minor.
    pub fn has_serious_faults(&self) -> bool {
        self.findings.iter().any(|finding| finding.is_fault() && !finding.is_minor())
    }

    /// Whether it can't be told if there is a serious leak. A minor one settles the verdict, but not that.
    pub fn is_unsure(&self) -> bool {
        !self.doubts.is_empty() && self.severity != Some(Severity::Serious)
    }
}

/// The answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// Something grows with every pass.
    Leak,
    /// Enough passes were watched, and nothing does.
    Clean,
    /// It can't be said.
    Inconclusive,
}

/// How much a leak matters, from the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    /// Any leak that is not minor.
    Serious,
    /// It is host memory only, under [`MINOR_BYTES_PER_PASS`] and under [`MINOR_BYTES_GAINED`].
    Minor,
}

/// A list of losses or timings grows by less than this each pass.
pub const MINOR_BYTES_PER_PASS: f64 = 1024.0;
/// However small each pass's part is, a run that has gained this much has shown that its passes are many.
pub const MINOR_BYTES_GAINED: u64 = 1 << 20;

/// A process that was judged.
#[derive(Clone, Debug)]
pub struct JudgedProcess {
    /// An index into the recording's processes.
    pub index: usize,
    /// The loops that it was judged in, the main one first.
    pub loops: Vec<CountedLoop>,
}

/// One stretch of repeating work.
#[derive(Clone, Debug)]
pub struct CountedLoop {
    /// How often it repeated.
    pub passes: u64,
    /// The times of its first and its last pass, by the logical clock.
    pub span: (u64, u64),
    /// How long it took, if that was long enough to tell.
    pub seconds: Option<f64>,
    /// The sites whose hits tell which pass it is.
    pub clocks: Vec<SiteId>,
    /// The phase that the program had named.
    pub phase: Option<String>,
    /// The line that was counted as a pass, and its callers.
    pub stack: Stack,
    /// The logical clock at even steps from the first pass to the last.
    pub times: Vec<u64>,
}

impl CountedLoop {
    /// A loop with more passes than this has its times at this many steps, which is finer than any chart.
    const MAX_STEPS: u64 = 576;

    /// Makes [`CountedLoop::times`], given the time of any pass, counted from 0.
    pub fn sample_times(passes: u64, time_of: impl Fn(f64) -> u64) -> Vec<u64> {
        let last = passes.saturating_sub(1);
        let steps = last.clamp(1, CountedLoop::MAX_STEPS);
        (0..=steps).map(|step| time_of(last as f64 * step as f64 / steps as f64)).collect()
    }

    /// The logical clock at a pass, counted from 0.
    pub fn time_of(&self, pass: f64) -> u64 {
        let steps = self.times.len().saturating_sub(1);
        let step = pass * steps as f64 / self.passes.saturating_sub(1).max(1) as f64;
        match self.times.get(step as usize..) {
            Some(&[before, after, ..]) => {
                before.saturating_add((step.fract() * after.saturating_sub(before) as f64).round() as u64)
            }
            _ => self.times.last().copied().unwrap_or(self.span.1),
        }
    }
}

/// What kind of finding it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Class {
    /// Still rising, about as fast late as early.
    Leak,
    /// Released twice, used after release, or raced on.
    Misuse,
    /// Held by commands that had not run yet.
    Backlog,
    /// Rose and stopped, or is slowing toward a bound.
    Plateau,
    /// Made once and never released.
    Unreleased,
}

/// Whose code it is.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
pub struct Owner {
    /// The name of its file.
    pub module: String,
    /// What that is to the user.
    pub role: Role,
}

/// What an owner is to the user.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// The program that was run.
    Program,
    /// A library that it uses.
    Library,
    /// A device's driver.
    Driver,
}

/// Growth in each pass.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Rate {
    /// The bytes that were asked for.
    pub bytes: f64,
    /// Blocks, mappings or objects.
    pub objects: f64,
}

impl std::ops::AddAssign for Rate {
    fn add_assign(&mut self, other: Rate) {
        self.bytes += other.bytes;
        self.objects += other.objects;
    }
}

/// One resource from one place.
#[derive(Clone, Debug)]
pub struct Finding {
    /// The same in another run, and after a rebuild.
    pub id: String,
    /// What kind it is.
    pub class: Class,
    /// For a leak, how much its cause matters. [`Judgement::settle`] sets it.
    pub severity: Option<Severity>,
    /// What is held.
    pub resource: Resource,
    /// Whose code keeps it, as far as that is known.
    pub owner: Owner,
    /// Who the owner is by the stacks alone. Ids are made from this, so they don't depend on a search for holders.
    pub maker: Owner,
    /// Where the objects are made. For a misuse, the faulty call.
    pub stack: Stack,
    /// The process, as an index into the recording. If several have this finding, the one where it is worst.
    pub process: usize,
    /// How many processes have it.
    pub processes: usize,
    /// The sites that make it up, largest first.
    pub sites: Vec<SiteId>,
    /// About how many stacks were folded into those sites, which then stand at their common caller.
    pub folded_stacks: u64,
    /// The passes of the loop that it was judged in.
    pub passes: Option<u64>,
    /// When that loop began and ended, by its process's logical clock.
    pub span: Option<(u64, u64)>,
    /// How fast it grows. For a plateau, how fast it still grew in the second half of the loop.
    pub rate: Rate,
    /// If the rate is estimated from a sample, the part of it by which it is off at most, 19 times in 20.
    pub error: Option<f64>,
    /// How long a pass took on average, if the loop was long enough to time.
    pub seconds_per_pass: Option<f64>,
    /// What it held at the end of the loop; for a backlog, at the peak; if unreleased, at the end of the run.
    pub held: Amount,
    /// The bytes that it gained during the work.
    pub gained: u64,
    /// Its bytes are the resident pages of a mapping or a block, and not those that were asked for.
    pub resident: bool,
    /// Nothing points to its objects.
    pub lost: bool,
    /// Its floor through the loop, at even steps: in bytes, or in objects if they have no size.
    pub floor: Vec<f64>,
    /// Its growth is slowing, so it may be a cache that is still filling.
    pub slowing: bool,
    /// It was only waiting for Python's cycle collector, or lay in the interpreter's caches.
    pub is_garbage: bool,
    /// It is all that a library made for handles that were never destroyed. The stack starts at that library's entry.
    pub is_handle: bool,
    /// The number that its API has for the device that it is on.
    pub device: Option<u32>,
    /// Its objects lie in a heap of the device's that is really the host's memory.
    pub on_host: bool,
    /// Its objects' bytes are those of memory that is judged on its own, and cost nothing more.
    pub is_counted_elsewhere: bool,
    /// The site of the memory, pool or context that its objects lie in, if that leaks too.
    pub lies_in: Option<SiteId>,
    /// If it is what a driver spends on objects past the room of their pool: their kind, and that room.
    pub overrun: Option<(Resource, u64)>,
    /// A few of the names that the program gave its objects.
    pub names: Vec<String>,
    /// The phase that the program had named.
    pub phase: Option<String>,
    /// It is not a leak yet, but it stands in the way of *clean*.
    pub undecided: bool,
    /// It is no leak, but much memory that a watched cell or block made and that outlived it.
    pub is_kept: bool,
    /// What the driver spends on the host for these objects, in bytes a pass.
    pub driver_host_rate: f64,
    /// Released objects that these keep alive, or the other parts of a handle.
    pub keeps: Vec<(Resource, Rate)>,
    /// The retains that no release balances.
    pub retains: Vec<Stack>,
    /// What keeps the objects alive, if that is known. If not, [`Judgement::notes`] says why.
    pub held_by: Option<HeldBy>,
    /// The other containers in Python that hold a good part of it, if its sites have several.
    pub other_containers: Vec<String>,
    /// The largest site of its function, if that has another holder and so another finding.
    pub split_from: Option<SiteId>,
    /// What it has in common with the other leaks of its cause.
    pub ties: Ties,
    /// The well-known way to leak that it shows.
    pub habit: Option<Habit>,
    /// For Python objects that live with no referrer: the extensions that can have kept a reference.
    pub handed_to: Option<Vec<String>>,
    /// The free space inside the heap that its blocks keep from being used again, in bytes a pass.
    pub pinned_rate: f64,
    /// Where a leak leads. On a device, that is with all the other leaks there.
    pub consequence: Option<Consequence>,
    /// If it is a pool's segments: the most bytes that were ever in use.
    pub pool_in_use: Option<u64>,
    /// For a backlog, the most commands that were in flight on one queue.
    pub peak_depth: Option<u64>,
    /// Why it does not count: the user suppressed it, or it is under a threshold.
    pub excused: Option<String>,
    /// For a misuse, the details.
    pub misuse: Option<MisuseDetails>,
    /// The ranks that have it, if several recordings were merged.
    pub spread: Option<Spread>,
}

impl Finding {
    /// Its id, or if it was split off for its holder, that of the finding which it would otherwise be a part of.
    pub fn id_of_whole(&self) -> &str {
        self.id.split('.').next().unwrap_or_default()
    }

    /// Whether it is a leak or a misuse, and is not excused.
    pub fn is_fault(&self) -> bool {
        matches!(self.class, Class::Leak | Class::Misuse) && self.excused.is_none()
    }

    /// Whether it is so little host memory that, as a leak on its own, it is minor.
    pub fn is_small(&self) -> bool {
        self.is_host_only() && self.cost() < MINOR_BYTES_PER_PASS && self.gained < MINOR_BYTES_GAINED
    }

    pub(crate) fn is_host_only(&self) -> bool {
        self.resource.is_host_memory() && self.keeps.iter().all(|(kept, _)| kept.is_host_memory())
    }

    /// How many of its passes there were for each pass of another's loop. None come in a loop that ran before or after.
    pub(crate) fn passes_in_one_of(&self, other: &Finding) -> f64 {
        let is_apart = self.span.zip(other.span).is_some_and(|(own, theirs)| own.1 < theirs.0 || theirs.1 < own.0);
        if is_apart && self.process == other.process {
            return 0.0;
        }
        self.passes.zip(other.passes).map_or(1.0, |(own, theirs)| own as f64 / theirs.max(1) as f64)
    }

    /// The name of the container in Python that holds it.
    pub fn container_name(&self) -> Option<&str> {
        self.held_by.as_ref()?.container_name()
    }

    /// Whether it is a minor leak.
    pub fn is_minor(&self) -> bool {
        self.severity == Some(Severity::Minor)
    }

    pub(crate) fn keep(&mut self, resource: Resource, rate: Rate) {
        match self.keeps.iter_mut().find(|(kept, _)| *kept == resource) {
            Some((_, sum)) => *sum += rate,
            None => self.keeps.push((resource, rate)),
        }
    }

    /// The bytes of device memory that each pass costs, with what these objects keep alive.
    pub fn device_rate(&self) -> f64 {
        let kept = self.keeps.iter().filter(|(resource, _)| *resource != self.resource).copied();
        kept.chain([(self.resource, Rate { bytes: self.own_bytes(), ..self.rate })])
            .filter(|(resource, _)| resource.is_device_memory() && !self.on_host)
            .map(|(_, rate)| rate.bytes)
            .sum()
    }

    /// The bytes that its own objects cost in each pass.
    pub fn own_bytes(&self) -> f64 {
        if self.is_counted_elsewhere { 0.0 } else { self.rate.bytes }
    }

    /// What is the same for all the findings on one device.
    pub fn device_key(&self) -> (Option<leakline_model::Api>, Option<u32>) {
        (self.resource.api(), self.device)
    }

    /// How fast it fills a memory, in bytes a pass. A driver's copy of an object on the host is in another memory than
    /// the object, or on a software driver is the object, so it does not add to it.
    pub fn pace(&self) -> f64 {
        self.cost() + self.pinned_rate - self.driver_host_rate.min(self.device_rate())
    }

    /// All the bytes that each pass costs.
    pub fn cost(&self) -> f64 {
        let kept = self.keeps.iter().filter(|(resource, _)| *resource != self.resource).map(|(_, rate)| rate.bytes);
        self.own_bytes() + self.driver_host_rate + kept.sum::<f64>()
    }
}

/// How long a leak takes to matter.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Consequence {
    /// This much...
    pub bytes: u64,
    /// ...is lost after this many passes.
    pub passes: f64,
    /// Whether that is all the room that is left on the device.
    pub fills_device: bool,
    /// What sets that room, if it is less than the device's.
    pub limit: Option<RoomLimit>,
}

/// What keeps a program from using all of a device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum RoomLimit {
    /// The run's budget.
    Budget,
    /// A framework has taken its whole pool at the start, and will take no more.
    Pool,
}

/// The details of a misuse.
#[derive(Clone, Debug)]
pub struct MisuseDetails {
    /// The rule that was broken.
    pub kind: MisuseKind,
    /// How often.
    pub count: u64,
    /// Where the object was made.
    pub created: Stack,
    /// Where it was released, or where the other thread was.
    pub other: Stack,
}

/// A device call that ran out of memory.
#[derive(Clone, Debug)]
pub struct Failure {
    /// The error's name in its API.
    pub error: String,
    /// What the call asked for, or 0.
    pub bytes: u64,
    /// The call.
    pub stack: Stack,
    /// How many calls failed in all.
    pub count: u64,
    /// The device memory that the process held at that moment.
    pub device_bytes: u64,
    /// Who held the most, largest first.
    pub holders: Vec<Holder>,
}

/// Somebody who held memory when a call failed.
#[derive(Clone, Debug)]
pub struct Holder {
    /// What.
    pub resource: Resource,
    /// How much.
    pub amount: Amount,
    /// Whose code made it.
    pub owner: Owner,
    /// Where.
    pub stack: Stack,
    /// It had been released, and commands that had not run kept it.
    pub by_commands: bool,
}
