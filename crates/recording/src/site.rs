//! A call site and its history.

use crate::{Amount, HeldBy, Resource, SiteId, Stack, Unnamed, is_default};
use serde::{Deserialize, Serialize};

/// A checkpoint in a site's history.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "[u64; 6]", into = "[u64; 6]")]
pub struct Point {
    /// The process's logical clock, which counts its events.
    pub time: u64,
    /// How often the site had been hit by then.
    pub hits: u64,
    /// What it held then.
    pub live: Amount,
    /// The least that it held since the checkpoint before, both included.
    pub low: Amount,
}

impl From<[u64; 6]> for Point {
    fn from([time, hits, a, b, c, d]: [u64; 6]) -> Point {
        Point { time, hits, live: [a, b].into(), low: [c, d].into() }
    }
}

impl From<Point> for [u64; 6] {
    fn from(Point { time, hits, live, low }: Point) -> [u64; 6] {
        [time, hits, live.objects, live.bytes, low.objects, low.bytes]
    }
}

/// Why a site's objects are still alive.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Keeper {
    /// The program has not given them back.
    #[default]
    Program,
    /// The program has, but commands that have not ended use them.
    Command,
    /// The program has, but objects made at that site depend on them.
    Object(SiteId),
}

/// References that one stack took (positive) or gave up (negative).
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reference {
    /// Where.
    pub stack: Stack,
    /// How many, net.
    pub count: i64,
}

/// How old a site's objects were at its last hit. Its hits are cut into cohorts of equal length, oldest first.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Ages {
    /// How many hits make a cohort. The last one may have fewer.
    pub cohort_hits: u64,
    /// The cohorts of which something was still alive: the index of each, and how much.
    pub survivors: Vec<(u64, Amount)>,
    /// The same at the end of the recording, if something was freed after the last hit. Formats 1 and 2 do not have it.
    #[serde(skip_serializing_if = "is_default")]
    pub left: Option<Vec<(u64, Amount)>>,
}

/// The stacks that were folded into one site.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Folded {
    /// When they were new, oldest first.
    pub arrivals: Vec<Arrival>,
}

impl Folded {
    /// About how many there were.
    pub fn stacks(&self) -> u64 {
        self.arrivals.iter().fold(0, |sum, arrival| sum.saturating_add(arrival.stacks))
    }
}

/// Stacks that had their first hit at about one time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "[u64; 3]", into = "[u64; 3]")]
pub struct Arrival {
    /// The process's logical clock.
    pub time: u64,
    /// About how many stacks.
    pub stacks: u64,
    /// Their hits, up to when they were folded.
    pub hits: u64,
}

impl From<[u64; 3]> for Arrival {
    fn from([time, stacks, hits]: [u64; 3]) -> Arrival {
        Arrival { time, stacks, hits }
    }
}

impl From<Arrival> for [u64; 3] {
    fn from(Arrival { time, stacks, hits }: Arrival) -> [u64; 3] {
        [time, stacks, hits]
    }
}

/// Whether so many bytes of garbage are worth the search for their cycle, and a word in the report.
pub fn is_much_garbage(resource: Resource, bytes: u64) -> bool {
    bytes >= if resource.is_device_memory() { 16 << 20 } else { 64 << 20 }
}

/// One stack that makes one resource.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Site {
    /// What it makes.
    pub resource: Resource,
    /// Where.
    pub stack: Stack,
    /// Its history, oldest first. The first hit, the last hit and the final state are always in it.
    pub points: Vec<Point>,
    /// The most that it ever held.
    pub peak: Amount,
    /// How many bursts its hits came in: a hit after a free starts a new one.
    pub bursts: u64,
    /// A released object that lives on is moved to a site with the same stack and another keeper.
    #[serde(default, skip_serializing_if = "is_default")]
    pub keeper: Keeper,
    /// For a site with another keeper, the site that its objects were made at.
    #[serde(default, skip_serializing_if = "is_default")]
    pub origin: Option<SiteId>,
    /// It was hit on a thread that a driver started.
    #[serde(default, skip_serializing_if = "is_default")]
    pub on_driver_thread: bool,
    /// The program marked it to be ignored.
    #[serde(default, skip_serializing_if = "is_default")]
    pub ignored: bool,
    /// What Python's cycle collector freed after its last hit, or would have taken out of the free lists.
    #[serde(default, skip_serializing_if = "is_default")]
    pub garbage: Amount,
    /// The most bytes that it freed at one time.
    #[serde(default, skip_serializing_if = "is_default")]
    pub most_garbage: u64,
    /// How many of its objects that collector freed in full collections, which also empty the free lists.
    #[serde(default, skip_serializing_if = "is_default")]
    pub freed_in_full_collections: u64,
    /// What only the interpreter's caches held at the end.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cached: Amount,
    /// A pool or an allocator hands out blocks from what it makes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_capacity: bool,
    /// The number that its API has for the device of its latest object.
    #[serde(default, skip_serializing_if = "is_default")]
    pub device: Option<u32>,
    /// Its objects lie in a heap of a device's that is really the host's memory.
    #[serde(default, skip_serializing_if = "is_default")]
    pub on_host: bool,
    /// The site of the memory that its objects were bound to, or of the pool or context that they end with.
    #[serde(default, skip_serializing_if = "is_default")]
    pub bound_to: Option<SiteId>,
    /// For such memory, how much of it had nothing bound to it when the site last made more.
    #[serde(default, skip_serializing_if = "is_default")]
    pub empty: Amount,
    /// If a pool gave it an object while it had all that it was made for, how many that is.
    #[serde(default, skip_serializing_if = "is_default")]
    pub overrun_room: Option<u64>,
    /// A few of the names that the program gave its objects.
    #[serde(default, skip_serializing_if = "is_default")]
    pub names: Vec<String>,
    /// It runs kernels.
    #[serde(default, skip_serializing_if = "is_default")]
    pub launches: bool,
    /// For commands, the most that were in flight on a queue when one of them was added.
    #[serde(default, skip_serializing_if = "is_default")]
    pub queue_depth: u64,
    /// The retains and releases of the objects that were never released, or if there are none, of all its objects,
    /// in the order in which they first came. Empty if nothing was ever retained. Creation is not in it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub references: Vec<Reference>,
    /// If its blocks were sampled, about how many it made. Its hits and objects then count samples, and its bytes
    /// are estimates of the whole.
    #[serde(default, skip_serializing_if = "is_default")]
    pub estimated_hits: Option<u64>,
    /// Its thread skipped most stacks while it was hit, so it has only a few of its hits. The rest are in a folded site.
    #[serde(default, skip_serializing_if = "is_default")]
    pub undercounted: bool,
    /// For the heap, the [bits](crate::Worker::bit) of the threads that hit it. It is 0 if they are not known.
    #[serde(default, skip_serializing_if = "is_default")]
    pub threads: u64,
    /// How old its objects were. Format 1 does not have it, nor does a site that is folded or has never made an object.
    #[serde(default, skip_serializing_if = "is_default")]
    pub ages: Option<Ages>,
    /// It stands for many stacks that there was no room for. Its stack is their common caller, its counts are their
    /// sums, and its checkpoints are coarser.
    #[serde(default, skip_serializing_if = "is_default")]
    pub folded: Option<Folded>,
    /// The folded site that has the other stacks under the same caller.
    #[serde(default, skip_serializing_if = "is_default")]
    pub beside: Option<SiteId>,
    /// The logical clock, and how many of the site's live bytes were resident then. It begins at the first look that
    /// found 1 MiB in its mappings or in its blocks of 128 KiB and more; smaller blocks count as resident. From there on
    /// it has one entry for each sample of the timeline that has a `memory`, so the two can be matched from their ends.
    /// A mapping in which an allocator makes its blocks counts as nothing, since those blocks have their own sites.
    #[serde(default, skip_serializing_if = "is_default")]
    pub resident: Vec<(u64, u64)>,
    /// Its objects to which no word of the process's private memory pointed as it began to exit, if that was looked for
    /// and no other thread was making or freeing anything meanwhile.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unreferenced: Option<Amount>,
    /// What held its objects, if they were leaking and that could be searched for.
    #[serde(default, skip_serializing_if = "is_default")]
    pub held_by: Option<HeldBy>,
    /// Why the search for that named nothing.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unnamed: Option<Unnamed>,
}

impl Site {
    /// A site that has not been hit.
    pub fn new(resource: Resource, stack: Stack) -> Site {
        Site {
            resource,
            stack,
            points: Vec::new(),
            peak: Amount::default(),
            bursts: 0,
            keeper: Keeper::Program,
            origin: None,
            on_driver_thread: false,
            ignored: false,
            garbage: Amount::default(),
            most_garbage: 0,
            freed_in_full_collections: 0,
            cached: Amount::default(),
            is_capacity: false,
            device: None,
            on_host: false,
            bound_to: None,
            overrun_room: None,
            empty: Amount::default(),
            names: Vec::new(),
            launches: false,
            queue_depth: 0,
            references: Vec::new(),
            estimated_hits: None,
            undercounted: false,
            threads: 0,
            ages: None,
            folded: None,
            beside: None,
            resident: Vec::new(),
            unreferenced: None,
            held_by: None,
            unnamed: None,
        }
    }

    /// How often it was hit.
    pub fn hits(&self) -> u64 {
        self.points.last().map_or(0, |point| point.hits)
    }

    /// Whether its hits say how often one stack came.
    pub fn counts_one_stack(&self) -> bool {
        self.folded.is_none() && !self.undercounted
    }

    /// How many objects each of those that were recorded stands for.
    pub fn weight(&self) -> f64 {
        self.estimated_hits.map_or(1.0, |all| (all as f64 / self.hits().max(1) as f64).max(1.0))
    }

    /// One of its amounts, with its samples counted as the objects that they stand for.
    pub fn estimate(&self, amount: Amount) -> Amount {
        let objects =
            self.estimated_hits.map_or(amount.objects, |_| (amount.objects as f64 * self.weight()).round() as u64);
        Amount { objects, ..amount }
    }

    /// What it held in the end.
    pub fn left(&self) -> Amount {
        self.points.last().map(|point| point.live).unwrap_or_default()
    }

    /// All that it made, if it freed nothing before its last hit. That is exact, wherever its checkpoints fell.
    pub fn all_kept(&self) -> Option<Amount> {
        (self.peak.objects == self.hits()).then_some(self.peak)
    }

    /// Its last checkpoint at or before a time.
    pub fn point_at(&self, time: u64) -> Option<&Point> {
        self.points[..self.points.partition_point(|point| point.time <= time)].last()
    }

    /// The times of its first and last hits.
    pub fn span(&self) -> (u64, u64) {
        let hits = self.hits();
        let time = |point: Option<&Point>| point.map_or(0, |point| point.time);
        (time(self.points.first()), time(self.points.get(self.points.partition_point(|point| point.hits < hits))))
    }
}
