//! One site: what makes it one, and what is known of it.

use super::ages::Ages;
use crate::series::Series;
use crate::stacks::{Stack, StackId, Trunk};
use leakline_recording::{Amount, Keeper, Resource, SiteId};
use leakline_wire::frame::mix;
use leakline_wire::nursery;

/// A site whose history was folded keeps a new one only if that has this many times as many hits.
const HITS_TO_RETURN: u64 = 4;

/// A hash that tells a site from the others of its process, for the whole run. Its id may go to another.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Identity(pub(crate) u64);

/// What makes a site one of its own, besides its stack.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Traits {
    pub resource: Resource,
    pub keeper: Keeper,
    pub on_driver_thread: bool,
    pub ignored: bool,
}

impl Traits {
    /// The identity of the site with these traits and a stack with this hash.
    #[inline(always)]
    pub fn identity(self, stack_hash: u64) -> Identity {
        let keeper = match self.keeper {
            Keeper::Program => 0,
            Keeper::Command => 1,
            Keeper::Object(site) => 2 + u64::from(site),
        };
        let flags = u64::from(self.on_driver_thread) << 8 | u64::from(self.ignored) << 9;
        Identity(mix(stack_hash, keeper << 10 | flags | self.resource as u64))
    }
}

/// Retains less releases, by stack, in the order in which the stacks first came.
#[derive(Clone, Default)]
pub struct Ledger(pub Vec<(StackId, i64)>);

impl Ledger {
    /// A long-lived object can be retained from any number of places. Those past this many are not told apart.
    const MAX_STACKS: usize = 256;

    pub fn add(&mut self, stack: StackId, count: i64) {
        match self.0.iter().position(|&(known, _)| known == stack) {
            Some(index) => self.0[index].1 += count,
            None if self.0.len() < Self::MAX_STACKS || stack == StackId::default() => self.0.push((stack, count)),
            None => self.add(StackId::default(), count),
        }
    }
}

/// What an interpreter freed of its own accord.
#[derive(Clone, Default)]
pub struct Swept {
    /// What its cycle collector freed since the site was hit for the `hits`th time.
    pub garbage: Amount,
    pub hits: u64,
    /// The most bytes that `garbage` has had.
    pub most_garbage_bytes: u64,
    /// How many objects all its full collections have freed.
    pub in_full_collections: u64,
    /// What it freed when it emptied its caches.
    pub cached: Amount,
}

/// What is known of a site that makes memory for other objects to be bound to, or that makes such objects.
#[derive(Clone, Default)]
pub struct Binding {
    /// The memory lies on the host.
    pub on_host: bool,
    /// For memory: what has nothing bound to it now, and what had not when the site last made more.
    pub empty: Amount,
    pub empty_at_last_hit: Amount,
    /// For objects: the site of their memory, or of the pool or context that they end with.
    pub memory: Option<SiteId>,
    /// For objects: the room of their pool, if that has given out more.
    pub overrun_room: Option<u64>,
}

/// All the hits of a site whose blocks were sampled. Nothing if none went unseen.
pub fn estimated_hits(seen: u64, unseen: f64) -> Option<u64> {
    (unseen > 0.0).then(|| seen.saturating_add(unseen.round() as u64))
}

/// What a place in the table of sites is used for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Use {
    Site,
    /// The site was folded, and its live blocks now count for the fold with this index.
    Folded(u16),
    Vacant,
}

/// All that is known of a site. The fields that every event needs come first, so that they lie together.
#[derive(Clone)]
#[repr(C)]
pub struct SiteState {
    /// Whether this place in the table still holds a site.
    pub used_as: Use,
    /// For the heap, one bit for each thread that has hit it.
    pub threads: u64,
    pub ages: Ages,
    pub series: Series,
    pub identity: Identity,
    pub traits: Traits,
    pub stack: Stack,
    /// The outer part of its stack, which says what fold it would go to.
    pub trunk: Trunk,
    /// How often its stack had been hit when it was last folded.
    pub earlier_hits: u32,
    /// How many new stacks it counts as.
    pub novelty: u32,
    /// For a site of objects that something else keeps alive, the site that they were made at.
    pub origin: Option<SiteId>,
    /// It runs kernels.
    pub launches: bool,
    /// A framework's pool hands out blocks from what it makes.
    pub is_capacity: bool,
    /// The number of the device of its latest object.
    pub device: Option<u32>,
    pub binding: Option<Box<Binding>>,
    /// The names that its latest objects were given.
    pub names: Vec<String>,
    /// For commands, the most that were in flight on a queue when one of them was added.
    pub queue_depth: u64,
    /// Where its objects were retained and released.
    pub ledger: Ledger,
    /// What an interpreter freed of its objects.
    pub swept: Swept,
    /// About how many hits were left out of the sample.
    pub unseen_hits: f64,
    /// How many of its hits came while their thread was skipping the stacks of blocks like them.
    pub hits_while_skipping: u64,
}

impl SiteState {
    pub fn new(identity: Identity, traits: Traits, stack: Stack) -> SiteState {
        SiteState {
            used_as: Use::Site,
            threads: 0,
            ages: Ages::default(),
            series: Series::default(),
            identity,
            traits,
            stack,
            trunk: Trunk::default(),
            earlier_hits: 0,
            novelty: 0,
            origin: None,
            launches: false,
            is_capacity: false,
            device: None,
            binding: None,
            names: Vec::new(),
            queue_depth: 0,
            ledger: Ledger::default(),
            swept: Swept::default(),
            unseen_hits: 0.0,
            hits_while_skipping: 0,
        }
    }

    /// What Python's cycle collector freed after its last hit.
    pub fn garbage(&self) -> Amount {
        if self.swept.hits == self.series.hits() { self.swept.garbage } else { Amount::default() }
    }

    /// Whether it may be folded. With `exact_stacks`, only one that has kept nothing may.
    pub fn may_be_folded(&self, exact_stacks: bool) -> bool {
        self.traits.resource == Resource::Heap && !(exact_stacks && self.series.has_kept())
    }

    /// Whether skipping has cost it more hits than it has.
    pub fn is_undercounted(&self) -> bool {
        self.hits_while_skipping * u64::from(nursery::ROUND - 1) > self.series.hits()
    }

    /// Whether much of its history is in a fold. The rest belongs there too, or a leak would seem to stop in the one
    /// and to begin in the other.
    pub fn is_fragment(&self) -> bool {
        u64::from(self.earlier_hits) * HITS_TO_RETURN > self.series.hits()
    }
}
