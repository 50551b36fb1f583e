//! A process's sites, and the logical clock that they share.

use crate::series::Series;
use crate::stacks::StackId;
use leakline_recording::{Amount, Keeper, Resource, SiteId};
use leakline_wire::Sweep;
use rustc_hash::FxHashMap;

/// Where something happened.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Place {
    pub stack: StackId,
    pub on_driver_thread: bool,
    pub ignored: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Key {
    pub place: Place,
    pub resource: Resource,
    pub keeper: Keeper,
}

/// Net references by stack, in the order in which the stacks first came.
#[derive(Clone, Default)]
pub struct Ledger(pub Vec<(StackId, i64)>);

impl Ledger {
    /// A long-lived object can be retained from any number of places. Those past this many are not told apart.
    const MAX_STACKS: usize = 256;

    pub fn add(&mut self, stack: StackId, count: i64) {
        let stack = match self.0.iter().position(|&(known, _)| known == stack) {
            Some(index) => return self.0[index].1 += count,
            None if self.0.len() < Self::MAX_STACKS || stack == StackId::default() => stack,
            None => return self.add(StackId::default(), count),
        };
        self.0.push((stack, count));
    }
}

#[derive(Clone)]
pub struct SiteState {
    pub series: Series,
    pub key: Key,
    pub origin: Option<SiteId>,
    pub launches: bool,
    pub is_capacity: bool,
    pub device: Option<u32>,
    pub queue_depth: u64,
    pub ledger: Ledger,
    pub swept: Swept,
    /// About how many hits were left out of the sample.
    pub unseen_hits: f64,
}

/// What an interpreter freed of its own accord.
#[derive(Clone, Default)]
pub struct Swept {
    /// Garbage, since the site was hit for the `hits`th time.
    pub garbage: Amount,
    pub hits: u64,
    pub cached: Amount,
}

#[derive(Default)]
pub struct Sites {
    states: Vec<SiteState>,
    ids: FxHashMap<Key, SiteId>,
    time: u64,
    /// What kind the frees are that are being applied.
    pub sweep: Sweep,
}

impl Sites {
    pub fn time(&self) -> u64 {
        self.time
    }

    pub fn find(&mut self, place: Place, resource: Resource) -> SiteId {
        self.with_key(Key { place, resource, keeper: Keeper::Program }, None)
    }

    /// The site for objects from `origin` that `keeper` keeps alive.
    pub fn kept(&mut self, origin: SiteId, keeper: Keeper) -> SiteId {
        self.with_key(Key { keeper, ..self[origin].key }, Some(origin))
    }

    fn with_key(&mut self, key: Key, origin: Option<SiteId>) -> SiteId {
        *self.ids.entry(key).or_insert_with(|| {
            let (series, ledger, swept) = Default::default();
            self.states.push(SiteState {
                series,
                key,
                origin,
                launches: false,
                is_capacity: false,
                device: None,
                queue_depth: 0,
                ledger,
                swept,
                unseen_hits: 0.0,
            });
            self.states.len() as SiteId - 1
        })
    }

    /// Moves the clock on, and returns the site's series with the new time.
    #[inline(always)]
    fn change(&mut self, site: SiteId) -> (&mut Series, u64) {
        self.time += 1;
        (&mut self.states[site as usize].series, self.time)
    }

    #[inline(always)]
    pub fn add(&mut self, site: SiteId, amount: Amount) {
        let (series, time) = self.change(site);
        series.add(time, amount);
    }

    #[inline(always)]
    pub fn remove(&mut self, site: SiteId, amount: Amount) {
        let (series, time) = self.change(site);
        series.remove(time, amount);
        if self.sweep != Sweep::None {
            self.note_swept(site, amount);
        }
    }

    #[cold]
    fn note_swept(&mut self, site: SiteId, amount: Amount) {
        let SiteState { series, swept, .. } = &mut self.states[site as usize];
        match self.sweep {
            Sweep::Caches => swept.cached = swept.cached + amount,
            _ if swept.hits == series.hits() => swept.garbage = swept.garbage + amount,
            _ => (swept.garbage, swept.hits) = (amount, series.hits()),
        }
    }

    /// Turns one amount into another, which may belong to another site.
    pub fn replace(&mut self, (from, old): (SiteId, Amount), site: SiteId, new: Amount) {
        if from == site {
            let (series, time) = self.change(site);
            series.replace(time, old, new);
        } else {
            self.remove(from, old);
            self.add(site, new);
        }
    }

    /// Counts a device call or a mark.
    pub fn tick(&mut self, place: Place, resource: Resource) -> SiteId {
        let site = self.find(place, resource);
        self.add(site, Amount::default());
        site
    }

    pub fn iter(&self) -> impl Iterator<Item = (SiteId, &SiteState)> {
        (0..).zip(&self.states)
    }

    pub fn take_states(&mut self) -> Vec<SiteState> {
        std::mem::take(&mut self.states)
    }
}

impl std::ops::Index<SiteId> for Sites {
    type Output = SiteState;
    fn index(&self, site: SiteId) -> &SiteState {
        &self.states[site as usize]
    }
}

impl std::ops::IndexMut<SiteId> for Sites {
    fn index_mut(&mut self, site: SiteId) -> &mut SiteState {
        &mut self.states[site as usize]
    }
}
