//! The state of the thread that writes to one ring, and the way from its stacks to the site of each of its events.
//!
//! An event does not carry its stack. Its `stacks` is one of the constants in [`at`], which says which of the thread's
//! [`Shadows`] it happened at, or one of its [`Numbers`].

use super::blocks::Block;
use super::site::Traits;
use super::sites::{Place, Sites};
use super::workers;
use crate::catalog::Catalog;
use crate::folding::{Newcomer, StormGauge};
use crate::stacks::{Numbers, Shadows, StackId};
use leakline_recording::{Keeper, Origin, Resource, SiteId};
use leakline_wire::frame::at;
use leakline_wire::{Sweep, nursery};
use rustc_hash::FxHashMap;

/// Tells the user's own Python code from that of libraries, without taking the catalog's lock each time.
pub struct UsersCode {
    pub catalog: Catalog,
    known: FxHashMap<u64, bool>,
}

impl UsersCode {
    pub fn new(catalog: Catalog) -> UsersCode {
        UsersCode { catalog, known: FxHashMap::default() }
    }

    /// Whether the code with this id is the user's.
    fn has(&mut self, id: u64) -> bool {
        if let Some(&known) = self.known.get(&id) {
            return known;
        }
        let Some(code) = self.catalog.code(id) else { return false };
        // Code that other code wrote has a name in brackets for its file.
        *self.known.entry(id).or_insert(code.file.origin == Origin::Other && !code.file.path.starts_with('<'))
    }
}

/// What the collector knows of the thread that is writing to a ring.
#[derive(Default)]
pub struct Source {
    /// The collector's copies of its native and Python stacks.
    pub shadows: Shadows,
    pub numbers: Numbers,
    /// A numbered stack is put back into these when it needs a new site.
    restored: Shadows,
    /// Its id in the system.
    pub thread: u64,
    /// A driver started it.
    of_driver: bool,
    /// The index of its tally among the process's workers.
    pub tally: usize,
    /// How many marks to ignore what it makes are open.
    ignore_depth: u32,
    /// What kind its frees are at the moment.
    pub sweep: Sweep,
    /// The block that is being resized, and where it lay.
    pub resizing: Option<(u64, Block)>,
    /// The index of the fold in which its last block without a stack was counted.
    pub fold_of_skipped: Option<usize>,
    /// Its last block had no stack.
    is_skipping: bool,
    pub gauge: StormGauge,
}

impl Source {
    pub fn begin_thread(&mut self, id: u64, of_driver: bool) {
        (self.thread, self.of_driver, self.ignore_depth) = (id, of_driver, 0);
        self.gauge = StormGauge::default();
        self.numbers.forget_sites();
    }

    pub fn ignore(&mut self, begins: bool) {
        self.ignore_depth = self.ignore_depth.saturating_add_signed(if begins { 1 } else { -1 });
        self.numbers.forget_sites();
    }

    #[inline(always)]
    fn hash(&self, stacks: u32) -> u64 {
        self.numbers.get(stacks).map_or_else(|| self.shadows.hash(stacks), |numbered| numbered.hash)
    }

    /// The place of an event at these of the thread's `stacks`.
    pub fn place(&mut self, stacks: u32, sites: &mut Sites) -> Place {
        let stack = match (self.hash(stacks), self.numbers.get(stacks)) {
            (0, _) => StackId::default(),
            (hash, Some(numbered)) => sites.stacks.id(hash, || numbered.stack.clone()),
            (hash, None) => sites.stacks.id(hash, || self.shadows.save(stacks)),
        };
        Place { stack, on_driver_thread: self.of_driver, ignored: self.ignore_depth > 0 }
    }

    /// The site of a block, by its size and the `stacks` that it is made at.
    #[inline(always)]
    pub fn heap_site(&mut self, block: (u64, u32), sites: &mut Sites, users_code: &mut UsersCode) -> SiteId {
        let Some(site) = self.numbers.site(block.1) else { return self.find_heap_site(block, sites, users_code) };
        self.is_skipping = false;
        self.gauge.count(false);
        site
    }

    #[inline(never)]
    fn find_heap_site(&mut self, (bytes, stacks): (u64, u32), sites: &mut Sites, users_code: &mut UsersCode) -> SiteId {
        let (on_driver_thread, ignored) = (self.of_driver, self.ignore_depth > 0);
        let traits = Traits { resource: Resource::Heap, keeper: Keeper::Program, on_driver_thread, ignored };
        if stacks == at::SKIPPED_STACK {
            return self.place_of_skipped(traits, sites, users_code);
        }
        if stacks == at::CALLBACK {
            return sites.of_callback();
        }
        let was_skipping = std::mem::take(&mut self.is_skipping);
        let known = sites.id(traits.identity(self.hash(stacks)));
        self.gauge.count(known.is_none());
        known.into_iter().for_each(|site| self.numbers.note_site(stacks, site));
        let site = known.unwrap_or_else(|| self.new_heap_site(stacks, traits, sites, users_code));
        sites[site].threads |= workers::bit(self.tally);
        if was_skipping && bytes < nursery::MAX_BYTES {
            sites[site].hits_while_skipping += 1;
        }
        site
    }

    #[inline(never)]
    fn new_heap_site(&mut self, stacks: u32, traits: Traits, sites: &mut Sites, users_code: &mut UsersCode) -> SiteId {
        sites.admit(self.newcomer(stacks, traits, users_code))
    }

    /// Where to count a block whose stack the thread did not take.
    #[inline(never)]
    fn place_of_skipped(&mut self, traits: Traits, sites: &mut Sites, users_code: &mut UsersCode) -> SiteId {
        // The rest of the round is made and freed unseen. Without its time, a loop would seem to change its pace.
        if !std::mem::replace(&mut self.is_skipping, true) {
            sites.pass_time(2 * u64::from(nursery::ROUND - 2));
        }
        let fold = sites.fold_near(self.newcomer(at::BOTH_STACKS, traits, users_code));
        self.fold_of_skipped = Some(fold);
        sites.place_in_fold(fold)
    }

    fn newcomer(&mut self, stacks: u32, traits: Traits, users_code: &mut UsersCode) -> Newcomer<'_> {
        let identity = traits.identity(self.hash(stacks));
        let (shadows, stacks) = match self.numbers.get(stacks) {
            Some(numbered) => {
                self.restored.restore(&numbered.stack);
                (&mut self.restored, numbered.stacks)
            }
            None => (&mut self.shadows, stacks),
        };
        let trunk = shadows.trunk(stacks, |code| users_code.has(code));
        Newcomer { identity, traits, trunk, shadows, stacks }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use leakline_recording::Amount;

    #[test]
    fn a_site_is_undercounted_if_its_small_blocks_came_between_skipped_ones() {
        let (mut source, mut sites) = (Source::default(), Sites::default());
        let mut users_code = UsersCode::new(Catalog::default());
        let mut is_undercounted = |frame: u64, bytes: u64, skipping_passes: u32| {
            source.shadows.change_native(0, &[frame]).unwrap();
            let mut site = 0;
            for pass in 0..100 {
                if pass < skipping_passes {
                    source.heap_site((8, at::SKIPPED_STACK), &mut sites, &mut users_code);
                }
                site = source.heap_site((bytes, at::BOTH_STACKS), &mut sites, &mut users_code);
                sites.add(site, Amount::one(bytes));
            }
            sites[site].is_undercounted()
        };
        assert!(is_undercounted(1, 48, 100) && is_undercounted(2, 48, 10));
        assert!(!is_undercounted(3, 48, 1), "a loop that began as a storm ended");
        assert!(!is_undercounted(4, nursery::MAX_BYTES, 100), "large blocks are never skipped");
    }
}
