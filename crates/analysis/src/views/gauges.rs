//! A run by the wall clock: what it holds now, how that came about, and when there will be no more room.

use super::Measure;
use super::history::{level, peaks};
use leakline_recording::{Api, Device, Process, Recording, Sample, Site};
use leakline_verdict::{Finding, Judgement, Severity};
use std::collections::BTreeMap;

/// How many values a history has.
const STEPS: usize = 120;

/// How much memory something has, and how much of that can still be taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Room {
    /// All of it.
    pub size_bytes: u64,
    /// What nobody holds.
    pub free_bytes: u64,
}

/// The memory of the host, or of one device.
#[derive(Clone, Debug, Default)]
pub struct Gauge {
    /// The name of the device. Empty for the host.
    pub name: String,
    /// The API through which the device is used. Nothing for the host.
    pub api: Option<Api>,
    /// The number that people know the device by. No two gauges of one API have the same.
    pub gpu: Option<u32>,
    /// What all processes hold. On the host, their resident memory.
    pub used_bytes: u64,
    /// At even steps from the start to now: the resident memory, or what the objects on a device take.
    pub history: Vec<f64>,
    /// The room, if that is known.
    pub room: Option<Room>,
    /// What the serious leaks take each second, the excused ones too.
    pub bytes_per_second: f64,
}

impl Gauge {
    /// How long the leaks take to use up the room that is left.
    pub fn seconds_until_full(&self) -> Option<f64> {
        self.room.filter(|_| self.bytes_per_second > 0.0).map(|room| room.free_bytes as f64 / self.bytes_per_second)
    }
}

/// The commands of all queues.
#[derive(Clone, Debug, Default)]
pub struct Queues {
    /// How many have not ended.
    pub in_flight: u64,
    /// The most that one queue ever had.
    pub deepest: u64,
    /// The most in flight in each step from the start to now.
    pub history: Vec<f64>,
}

/// The latest state of a run.
#[derive(Clone, Debug, Default)]
pub struct Gauges {
    /// One for each device. An API whose objects belong to no single device has one for all.
    pub devices: Vec<Gauge>,
    /// The host.
    pub host: Gauge,
    /// Nothing if no command was seen.
    pub queues: Option<Queues>,
}

/// A process, with the latest sample at each step at which it was there.
struct Life<'a> {
    process: &'a Process,
    samples: Vec<Option<usize>>,
}

/// Whether a process was still being sampled at the end. Each has its own pace, which slows as it gets older.
fn is_current(process: &Process, end_ms: u64) -> bool {
    let recent = &process.timeline[process.timeline.len().saturating_sub(3)..];
    let Some((first, last)) = recent.first().zip(recent.last()) else { return false };
    let pace_ms = last.wall_ms.saturating_sub(first.wall_ms);
    process.outlived || end_ms - last.wall_ms <= pace_ms.saturating_mul(2)
}

impl<'a> Life<'a> {
    fn new(process: &'a Process, end_ms: u64) -> Life<'a> {
        let timeline = &process.timeline;
        let last_ms = timeline.last().map_or(0, |sample| sample.wall_ms);
        let last_ms = if is_current(process, end_ms) { end_ms } else { last_ms };
        let sample = |step: usize| {
            let wall_ms = (end_ms as f64 * (step + 1) as f64 / STEPS as f64) as u64;
            timeline.partition_point(|sample| sample.wall_ms <= wall_ms).checked_sub(1).filter(|_| wall_ms <= last_ms)
        };
        Life { process, samples: (0..STEPS).map(sample).collect() }
    }

    fn is_there(&self) -> bool {
        self.samples[STEPS - 1].is_some()
    }

    /// The logical clock at each step. Before and after the process it is 0, when nothing is held.
    fn times(&self) -> Vec<u64> {
        self.samples.iter().map(|at| at.map_or(0, |at| self.process.timeline[at].time)).collect()
    }

    fn resident(&self) -> impl Iterator<Item = f64> {
        let latest = |samples: &[Sample]| samples.iter().rev().find_map(|sample| sample.memory);
        let memory = self.samples.iter().map(move |&at| latest(&self.process.timeline[..=at?]));
        memory.map(|memory| memory.map_or(0.0, |memory| memory.total() as f64))
    }
}

fn add(sum: &mut Vec<f64>, values: impl Iterator<Item = f64>) {
    sum.resize(STEPS, 0.0);
    super::history::add(sum, values);
}

/// Reads the gauges. `host` is the room on the machine, if the program is running on this one.
pub fn gauges(recording: &Recording, judgement: &Judgement, host: Option<Room>) -> Gauges {
    let samples = recording.processes.iter().filter_map(|process| process.timeline.last());
    let end_ms = samples.map(|sample| sample.wall_ms).max().unwrap_or(0);
    let (mut gauges, mut devices) = (Gauges::default(), BTreeMap::new());
    for life in recording.processes.iter().map(|process| Life::new(process, end_ms)) {
        add(&mut gauges.host.history, life.resident());
        add_devices(&life, &mut devices);
        let times = life.times();
        let windows: Vec<_> = (0..STEPS).map(|at| (times[at.saturating_sub(1)].min(times[at]), times[at])).collect();
        for site in life.process.sites.iter().filter(|site| site.resource.is_command()) {
            let queues = gauges.queues.get_or_insert_default();
            queues.in_flight = queues.in_flight.saturating_add(if life.is_there() { site.left().objects } else { 0 });
            queues.deepest = queues.deepest.max(site.queue_depth);
            add(&mut queues.history, peaks(site, &windows, Measure::Objects));
        }
    }
    // The sites of one queue peak at different moments.
    if let Some(Queues { history, deepest, .. }) = &mut gauges.queues {
        history.iter_mut().for_each(|depth| *depth = depth.min(*deepest as f64));
    }
    let used = gauges.host.history.last().map_or(0, |&bytes| bytes as u64);
    let limit =
        recording.run.limits.host_limit.map(|size| Room { size_bytes: size, free_bytes: size.saturating_sub(used) });
    (gauges.host.used_bytes, gauges.host.room) =
        (used, host.into_iter().chain(limit).min_by_key(|room| room.free_bytes));

    let is_growing = |leak: &&Finding| leak.processes > 1 || is_current(&recording.processes[leak.process], end_ms);
    for leak in
        judgement.findings.iter().filter(|finding| finding.severity == Some(Severity::Serious)).filter(is_growing)
    {
        let Some(pace) = leak.seconds_per_pass.map(|seconds| leak.processes as f64 / seconds) else { continue };
        gauges.host.bytes_per_second += (leak.cost() - leak.device_rate()).max(0.0) * pace;
        let device =
            recording.processes[leak.process].devices.iter().find(|device| device.has(leak.resource, leak.device));
        device
            .and_then(|device| devices.get_mut(&key_of(device)))
            .into_iter()
            .for_each(|device| device.bytes_per_second += leak.device_rate() * pace);
    }
    let mut devices: Vec<Gauge> = devices.into_values().collect();
    devices.sort_by_key(|device| (device.gpu.is_some(), device.api, device.gpu));
    // The parts of a divided GPU have one number, and without NVML, so may the first devices of two processes.
    let mut least_free = BTreeMap::<Option<Api>, u32>::new();
    for device in &mut devices {
        let (Some(number), least) = (&mut device.gpu, least_free.entry(device.api).or_default()) else { continue };
        *number = (*least).max(*number);
        *least = number.saturating_add(1);
    }
    Gauges { devices, ..gauges }
}

/// The same for one GPU in all processes. A recording before format 4 has only its number in each.
fn key_of(device: &Device) -> Key {
    (device.api, device.heap.map(|heap| heap.index), device.id.clone(), device.number.filter(|_| device.id.is_none()))
}

type Key = (Api, Option<u32>, Option<String>, Option<u32>);

fn add_devices(life: &Life, gauges: &mut BTreeMap<Key, Gauge>) {
    // Of several devices without a number, the smallest is full first.
    let mut devices: Vec<&Device> = life.process.devices.iter().collect();
    devices.sort_by_key(|device| (device.api, device.number, device.bytes == 0, device.bytes));
    devices.dedup_by_key(|device| (device.api, device.number));
    let times = life.times();
    for device in devices {
        let gauge = gauges.entry(key_of(device)).or_insert_with(|| Gauge {
            name: device.title(),
            api: Some(device.api),
            gpu: device.shown_number(),
            room: (device.bytes > 0).then_some(Room { size_bytes: device.bytes, free_bytes: device.bytes }),
            history: vec![0.0; STEPS],
            ..Gauge::default()
        });
        let is_on_it = |site: &&Site| {
            site.resource.is_device_memory()
                && !life.process.is_counted_elsewhere(site)
                && device.has(site.resource, site.device)
        };
        let sites = || life.process.sites.iter().filter(is_on_it);
        sites().for_each(|site| add(&mut gauge.history, times.iter().map(|&at| level(site, at, Measure::Device))));
        let (used, spare) = match device.memory {
            _ if !life.is_there() => continue,
            Some(memory) => (
                memory.used.unwrap_or(memory.tracked.saturating_add(memory.pool_reserved)),
                memory.pool_reserved.saturating_sub(memory.pool_in_use),
            ),
            None => (sites().map(|site| site.left().bytes).fold(0, u64::saturating_add), 0),
        };
        gauge.used_bytes = gauge.used_bytes.saturating_add(used);
        // A leak fills the spare part of a pool before it takes more from the device.
        gauge
            .room
            .iter_mut()
            .for_each(|room| room.free_bytes = room.free_bytes.saturating_sub(used.saturating_sub(spare)));
    }
}
