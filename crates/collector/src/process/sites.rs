//! A process's sites, and the logical clock that they share. The clock counts each hit and each free.
//!
//! A [`SiteId`] is a place in one table. When a heap site is [folded](crate::folding), its place stands for the fold
//! for as long as live blocks refer to it, and is then used again.

use super::ages::Birth;
use super::blocks::MAX_SITES;
use super::site::{Identity, SiteState, Traits, Use};
use crate::census::SiteName;
use crate::folding::{EarlierHits, Fold, Folds, Newcomer, Novelty, SecondVisits, choice};
use crate::series::Series;
use crate::stacks::{Stack, StackId, Stacks};
use leakline_recording::{Amount, Keeper, Resource, SiteId};
use leakline_wire::Sweep;
use rustc_hash::FxHashMap;

/// The most room that a process has: after this many new heap sites, all but so many are folded. A training step has
/// fewer stacks than that.
pub const FULL_ROOM: usize = 24_576;
/// A trunk is in a storm if its sites that were folded at one time took one in this many parts of the room.
const STORM_PART: usize = 16;
/// A storm is over when nothing has been folded for this many events, which take a compiler about a second.
const STORM_EVENTS: u64 = 8_000_000;
/// Once the sites take one in this many parts of the room, new ones have brief histories.
const FULL_HISTORY_PART: usize = 8;

/// Where something happened.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Place {
    pub stack: StackId,
    pub on_driver_thread: bool,
    pub ignored: bool,
}

/// Where an object is counted: at which site, and in which of its cohorts.
#[derive(Clone, Copy)]
pub struct Booking {
    pub site: SiteId,
    pub birth: Birth,
}

/// The blocks that Python makes to call the agent at each of its collections.
#[derive(Default)]
pub struct Callback {
    site: Option<SiteId>,
    pub collections: u64,
}

/// The table of the sites of one process.
#[derive(Default)]
pub struct Sites {
    pub callback: Callback,
    pub peak: super::Peak,
    /// The places, by [`SiteId`].
    states: Vec<SiteState>,
    /// The place of each site that has not been folded.
    ids: FxHashMap<Identity, SiteId>,
    time: u64,
    /// What kind the frees are that are being applied.
    pub sweep: Sweep,
    /// The stacks that [`Place`]s refer to.
    pub stacks: Stacks,
    pub folds: Folds,
    earlier_hits: EarlierHits,
    novelty: Novelty,
    second_visits: SecondVisits,
    /// By the identity of its fold: for each trunk that is in a storm, the place that its blocks are counted under.
    storms: FxHashMap<Identity, SiteId>,
    /// How many sites there are that were not there after the last folding.
    new_sites: usize,
    /// The latest time at which there was a storm.
    stormed_at: Option<u64>,
    /// Its room for heap sites, if that is less than [`FULL_ROOM`].
    pub smaller_room: Option<usize>,
    /// The places that may be used again.
    vacant: Vec<SiteId>,
    /// The places of folded sites that blocks may still refer to.
    folded: Vec<SiteId>,
}

impl Sites {
    pub fn time(&self) -> u64 {
        self.time
    }

    /// Counts events that were not sent.
    pub fn pass_time(&mut self, events: u64) {
        self.time += events;
    }

    /// The site of a resource at a place. It is made if it is new.
    pub fn find(&mut self, Place { stack, on_driver_thread, ignored }: Place, resource: Resource) -> SiteId {
        let traits = Traits { resource, keeper: Keeper::Program, on_driver_thread, ignored };
        let identity = traits.identity(self.stacks.hash(stack));
        self.id(identity).unwrap_or_else(|| self.insert(SiteState::new(identity, traits, self.stacks.get(stack))))
    }

    /// The site for the blocks of the [`Callback`].
    #[cold]
    pub fn of_callback(&mut self) -> SiteId {
        const NO_STACKS_HASH: u64 = 1;
        let traits =
            Traits { resource: Resource::Heap, keeper: Keeper::Program, on_driver_thread: false, ignored: false };
        let identity = traits.identity(NO_STACKS_HASH);
        let site = self.id(identity).unwrap_or_else(|| self.insert(SiteState::new(identity, traits, Stack::default())));
        *self.callback.site.insert(site)
    }

    /// The site for objects from `origin` that `keeper` keeps alive.
    pub fn kept(&mut self, origin: SiteId, keeper: Keeper) -> SiteId {
        let traits = Traits { keeper, ..self[origin].traits };
        let identity = traits.identity(self[origin].identity.0);
        let new = |stack: &Stack| SiteState { origin: Some(origin), ..SiteState::new(identity, traits, stack.clone()) };
        self.id(identity).unwrap_or_else(|| self.insert(new(&self[origin].stack)))
    }

    #[inline(always)]
    pub fn id(&self, identity: Identity) -> Option<SiteId> {
        self.ids.get(&identity).copied()
    }

    /// Where to count a block from a stack that [`Sites::id`] does not know: at a new site, or in a storm, in a fold.
    pub fn admit(&mut self, newcomer: Newcomer) -> SiteId {
        let Newcomer { identity, traits, trunk, .. } = newcomer;
        let novelty = self.novelty.count(identity);
        let storm = self.storms.get(&Fold::identity(traits, trunk)).copied().filter(|_| self.has_stormed_lately());
        if let Some(place) = storm
            && let Use::Folded(fold) = self[place].used_as
            && !self.second_visits.is_second_visit(identity)
        {
            self.folds.all[usize::from(fold)].meet(newcomer, self.time + 1, novelty);
            return place;
        }
        let series = if self.ids.len() > self.room() / FULL_HISTORY_PART { Series::brief() } else { Series::default() };
        let (earlier_hits, stack) = (self.earlier_hits.of(identity), newcomer.shadows.save(newcomer.stacks));
        self.new_sites += 1;
        self.insert(SiteState { series, trunk, earlier_hits, novelty, ..SiteState::new(identity, traits, stack) })
    }

    /// The index of the fold for blocks that have no stack, and came soon after this one.
    pub fn fold_near(&mut self, near: Newcomer) -> usize {
        // The storm goes on, although too few of its stacks may be sent to crowd the sites.
        self.stormed_at = Some(self.time);
        let fold = self.folds.index_for(near.traits, near.trunk, || near.shadows.save(near.stacks));
        self.folds.all[fold].meet(near, self.time + 1, 0);
        fold
    }

    /// The id under which to count a block of the fold with this index.
    pub fn place_in_fold(&mut self, fold: usize) -> SiteId {
        let Fold { identity, traits, .. } = self.folds.all[fold];
        if let Some(&place) = self.storms.get(&identity) {
            return place;
        }
        let used_as = Use::Folded(fold as u16);
        let place = self.occupy(SiteState { used_as, ..SiteState::new(identity, traits, Stack::default()) });
        self.storms.insert(identity, place);
        self.folded.push(place);
        place
    }

    /// Adds a site that can be found by its identity.
    #[inline(always)]
    fn insert(&mut self, state: SiteState) -> SiteId {
        let identity = state.identity;
        let id = self.occupy(state);
        self.ids.insert(identity, id);
        id
    }

    /// Puts a state in a vacant place, or in a new one.
    #[inline(always)]
    fn occupy(&mut self, state: SiteState) -> SiteId {
        let id = self.vacant.pop().unwrap_or(self.states.len() as SiteId);
        match self.states.get_mut(id as usize) {
            Some(place) => *place = state,
            None => self.states.push(state),
        }
        id
    }

    /// Whether the ids are about to run out, which takes millions of sites that may not be folded.
    pub fn is_full(&self) -> bool {
        self.states.len() - self.vacant.len() > MAX_SITES / 2
    }

    /// Counts a hit that makes an object.
    #[inline(always)]
    pub fn add(&mut self, site: SiteId, amount: Amount) -> Booking {
        self.time += 1;
        let SiteState { used_as, series, ages, .. } = &mut self.states[site as usize];
        if let Use::Folded(fold) = *used_as {
            self.folds.all[usize::from(fold)].add(self.time, amount);
            return Booking { site, birth: Birth::default() };
        }
        let birth = ages.add(series.hits(), series.live());
        series.add(self.time, amount);
        Booking { site, birth }
    }

    /// Counts the end of an object, or of a part of one.
    #[inline(always)]
    pub fn remove(&mut self, Booking { site, birth }: Booking, amount: Amount) {
        self.time += 1;
        let state = &mut self.states[site as usize];
        if let Use::Folded(fold) = state.used_as {
            return self.folds.all[usize::from(fold)].remove(self.time, amount, self.sweep);
        }
        state.ages.remove(birth, amount, state.series.hits());
        state.series.remove(self.time, amount);
        if self.sweep != Sweep::None {
            self.note_swept(site, amount);
        }
    }

    /// Counts a free that an interpreter made of its own accord.
    #[cold]
    fn note_swept(&mut self, site: SiteId, amount: Amount) {
        let SiteState { series, swept, .. } = &mut self.states[site as usize];
        match self.sweep {
            Sweep::Caches => swept.cached = swept.cached + amount,
            _ if swept.hits == series.hits() => swept.garbage = swept.garbage + amount,
            _ => (swept.garbage, swept.hits) = (amount, series.hits()),
        }
        swept.most_garbage_bytes = swept.most_garbage_bytes.max(swept.garbage.bytes);
        if self.sweep == Sweep::AllGarbage {
            swept.in_full_collections += amount.objects;
        }
    }

    /// Turns one amount into another, which may belong to another site.
    pub fn replace(&mut self, (from, old): (Booking, Amount), site: SiteId, new: Amount) -> Booking {
        if from.site != site || self[site].used_as != Use::Site {
            self.remove(from, old);
            return self.add(site, new);
        }
        self.time += 1;
        let SiteState { series, ages, .. } = &mut self.states[site as usize];
        ages.remove(from.birth, old, series.hits());
        let birth = ages.add(series.hits(), series.live() - old);
        series.replace(self.time, old, new);
        Booking { site, birth }
    }

    /// Counts a device call or a mark.
    pub fn tick(&mut self, place: Place, resource: Resource) -> SiteId {
        let site = self.find(place, resource);
        self.add(site, Amount::default());
        site
    }

    pub fn count(&self) -> usize {
        self.ids.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = (SiteId, &SiteState)> + Clone {
        (0..).zip(&self.states).filter(|(_, state)| state.used_as == Use::Site)
    }

    /// All sites but that of the [`Callback`], which would pass for a loop. It is left in if it holds more than the
    /// callback can account for: the interpreter's free lists hand a few blocks of each collection on to the program.
    pub fn of_the_program(&self) -> impl Iterator<Item = (SiteId, &SiteState)> + Clone {
        const BLOCKS_OF_A_COLLECTION: u64 = 8;
        let most = (self.callback.collections + 1) * BLOCKS_OF_A_COLLECTION;
        let hidden = self.callback.site.filter(|&site| self[site].series.live().objects <= most);
        self.iter().filter(move |&(id, _)| Some(id) != hidden)
    }

    /// The bytes of all live heap blocks.
    pub fn heap_bytes(&self) -> u64 {
        let heap = self.iter().filter(|(_, site)| site.traits.resource == Resource::Heap);
        heap.map(|(_, site)| site.series.live()).chain(self.folds.all.iter().map(Fold::live)).sum::<Amount>().bytes
    }

    /// What an id stands for now.
    pub fn name(&self, id: SiteId) -> SiteName {
        let state = &self[id];
        let own = match state.used_as {
            Use::Folded(fold) => self.folds.all[usize::from(fold)].identity,
            _ => state.identity,
        };
        SiteName::new(own, state.traits, state.trunk)
    }

    /// What each id stands for now.
    pub fn names(&self) -> Vec<SiteName> {
        (0..self.states.len() as SiteId).map(|id| self.name(id)).collect()
    }

    /// Whether it is time to [`Sites::fold`]. That takes time for each site, so it waits longer if many must stay.
    #[inline(always)]
    pub fn is_crowded(&self) -> bool {
        self.new_sites >= self.room() && self.new_sites >= self.ids.len() / 2 && self.ids.len() >= 2 * self.room()
    }

    #[inline(always)]
    fn room(&self) -> usize {
        self.smaller_room.unwrap_or(FULL_ROOM)
    }

    pub fn has_stormed_lately(&self) -> bool {
        self.stormed_at.is_some_and(|time| self.time - time < STORM_EVENTS)
    }

    /// Folds the heap sites that there is no room for. Their ids are no longer those of sites. With `with_storms`, new
    /// stacks may go straight to a fold from now on.
    pub fn fold(&mut self, exact_stacks: bool, with_storms: bool) {
        let mut counts = FxHashMap::<usize, usize>::default();
        self.storms.clear();
        let room = self.room();
        self.earlier_hits.begin(room);
        let may_go =
            |&(id, site): &(SiteId, &SiteState)| site.may_be_folded(exact_stacks) && Some(id) != self.callback.site;
        for id in choice::surplus(self.iter().filter(may_go), room) {
            let state = &mut self.states[id as usize];
            let fold = self.folds.absorb(state);
            self.earlier_hits.note(state.identity, state.series.hits() + u64::from(state.earlier_hits));
            self.ids.remove(&state.identity);
            let count = counts.entry(fold).and_modify(|count| *count += 1).or_insert(1);
            let begins_storm = with_storms && *count == room / STORM_PART;
            if begins_storm {
                self.storms.insert(self.folds.all[fold].identity, id);
            }
            if begins_storm || state.series.live().objects > 0 {
                state.used_as = Use::Folded(fold as u16);
                self.folded.push(id);
            } else {
                state.used_as = Use::Vacant;
                self.vacant.push(id);
            }
            (state.series, state.ages, state.stack) = Default::default();
        }
        (self.new_sites, self.stormed_at) = (0, Some(self.time));
    }

    /// Frees the places of folded sites, if there are enough to pay for a pass over so many `blocks`. One place stays
    /// for each fold. Returns, for each id, the one that its blocks must now be counted under.
    pub fn free_folded(&mut self, blocks: usize) -> Option<Vec<SiteId>> {
        // Making a site takes longer than going over this many blocks does.
        const BLOCKS_FOR_A_PLACE: usize = 128;
        if self.folded.len() < self.room().max(blocks / BLOCKS_FOR_A_PLACE) {
            return None;
        }
        let mut moves: Vec<SiteId> = (0..self.states.len() as SiteId).collect();
        let mut staying = vec![None; self.folds.all.len()];
        for id in std::mem::take(&mut self.folded) {
            let state = &mut self.states[id as usize];
            let Use::Folded(fold) = state.used_as else { continue };
            moves[id as usize] = *staying[usize::from(fold)].get_or_insert(id);
            if moves[id as usize] != id {
                state.used_as = Use::Vacant;
                self.vacant.push(id);
            }
        }
        self.storms.values_mut().for_each(|place| *place = moves[*place as usize]);
        self.folded.extend(staying.into_iter().flatten());
        Some(moves)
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
