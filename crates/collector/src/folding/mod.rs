//! Keeps the number of heap sites bounded, however many stacks a program has.
//!
//! Every new stack gets a site, so a loop is followed from its first pass. When there are too many, those that
//! [`choice`] finds least telling are folded: each is added, with its whole history, to the [`Fold`] for its
//! [`Trunk`]. No block is lost from the sums, and a leak that is spread over many stacks shows at their common caller.
//!
//! A trunk that has had most of the folding is in a *storm*. Its new stacks go straight to its fold, which costs far
//! less, unless [`SecondVisits`] sees them come again soon, as those of a loop do. A thread whose [`StormGauge`] shows
//! it to be a compiler's may leave out the stacks of most small blocks. Those go to the fold of the last stack it took.

pub mod choice;
mod earlier_hits;
mod history;
mod novelty;
mod second_visits;
mod storm_gauge;

pub use earlier_hits::EarlierHits;
pub use novelty::Novelty;
pub use second_visits::SecondVisits;
pub use storm_gauge::StormGauge;

use crate::process::{Identity, SiteState, Traits, estimated_hits};
use crate::stacks::{Shadows, Stack, Trunk};
use history::History;
use leakline_recording::{Amount, Site};
use leakline_wire::Sweep;
use leakline_wire::frame::mix;
use rustc_hash::FxHashMap;

/// How many trunks of a process get a fold of their own. The rest share one with an empty trunk.
pub const MAX_FOLDS: usize = 512;

/// A stack that has no site, and that a thread is at.
pub struct Newcomer<'a> {
    pub identity: Identity,
    pub traits: Traits,
    pub trunk: Trunk,
    pub shadows: &'a mut Shadows,
    /// Which of the thread's stacks it is at: a value of [`leakline_wire::frame::at`].
    pub stacks: u32,
}

/// The stacks of one trunk that have no site of their own.
#[derive(Clone)]
pub struct Fold {
    pub identity: Identity,
    pub traits: Traits,
    trunk: Trunk,
    /// The common caller of those that may have kept something. Until there is one, the trunk.
    pub stack: Stack,
    /// Whether any of its stacks may have kept something.
    has_kept: bool,
    /// The hash of `stack`, if it is known.
    stack_hash: Option<u64>,
    history: History,
    /// About how many hits its stacks had besides those that sampling let through.
    unseen_hits: f64,
}

impl Fold {
    fn new(traits: Traits, trunk: Trunk, stack: &Stack) -> Fold {
        let (identity, stack) = (Fold::identity(traits, trunk), stack.trunk(trunk));
        Fold {
            identity,
            traits,
            trunk,
            stack,
            has_kept: false,
            stack_hash: None,
            history: History::default(),
            unseen_hits: 0.0,
        }
    }

    /// The identity of the fold for a trunk.
    pub fn identity(traits: Traits, trunk: Trunk) -> Identity {
        Identity(mix(traits.identity(trunk.hash).0, 0))
    }

    /// Notes that this stack may have kept something, which narrows or widens the common caller.
    fn keeps_at(&mut self, stack: &Stack) {
        self.stack_hash = None;
        if !self.has_kept {
            (self.stack, self.has_kept) = (stack.clone(), true);
        } else if !self.stack.is_within(self.trunk) {
            self.stack = self.stack.common(stack, self.trunk);
        }
    }

    /// Takes in a stack that gets no site, and counts it as `novelty` new ones. Whether it keeps anything is never
    /// known.
    pub fn meet(&mut self, Newcomer { shadows, stacks, .. }: Newcomer, time: u64, novelty: u32) {
        // If the thread's stack starts with the common caller, then that stays as it is, and nothing need be saved.
        let hash_under = |caller: &Stack, shadows: &Shadows| {
            let (native, python) = caller.depths();
            Some(shadows.outermost(stacks, native, python).hash)
        };
        if self.stack_hash != hash_under(&self.stack, shadows) {
            self.keeps_at(&shadows.save(stacks));
            self.stack_hash = hash_under(&self.stack, shadows);
        }
        if novelty > 0 {
            self.history.arrive(time, novelty);
        }
    }

    /// Counts a block from a stack that it has met.
    pub fn add(&mut self, time: u64, amount: Amount) {
        self.history.gain(time, amount);
    }

    /// Counts the end of a block from one of its stacks.
    pub fn remove(&mut self, time: u64, amount: Amount, sweep: Sweep) {
        self.history.lose(time, amount, sweep);
    }

    pub fn live(&self) -> Amount {
        self.history.live()
    }

    /// Fills in a site's history.
    pub fn fill(&self, site: Site) -> Site {
        let site = self.history.fill(site);
        Site { estimated_hits: estimated_hits(site.hits(), self.unseen_hits), ..site }
    }
}

/// A process's folds.
#[derive(Clone, Default)]
pub struct Folds {
    pub all: Vec<Fold>,
    indices: FxHashMap<Identity, usize>,
}

impl Folds {
    /// The index of the fold for a trunk, or if there are `most` folds already, for the empty one.
    fn index(&mut self, traits: Traits, trunk: Trunk, stack: impl FnOnce() -> Stack, most: usize) -> usize {
        if let Some(&index) = self.indices.get(&Fold::identity(traits, trunk)) {
            return index;
        }
        let trunk = if self.all.len() < most { trunk } else { Trunk::default() };
        *self.indices.entry(Fold::identity(traits, trunk)).or_insert_with(|| {
            self.all.push(Fold::new(traits, trunk, &stack()));
            self.all.len() - 1
        })
    }

    /// The index of the fold that a stack with this trunk goes into.
    pub fn index_for(&mut self, traits: Traits, trunk: Trunk, stack: impl FnOnce() -> Stack) -> usize {
        self.index(traits, trunk, stack, MAX_FOLDS)
    }

    /// Adds a site to its fold, and returns that fold's index.
    pub fn absorb(&mut self, site: &SiteState) -> usize {
        let index = self.index_for(site.traits, site.trunk, || site.stack.clone());
        let fold = &mut self.all[index];
        if fold.history.absorb(site) {
            fold.keeps_at(&site.stack);
        }
        fold.unseen_hits += site.unseen_hits;
        index
    }

    /// Leaves about so many folds: those that have held the most, and one for the rest.
    pub fn shrink_to(&mut self, most: usize) {
        if self.all.len() <= most + 1 {
            return;
        }
        let mut old = std::mem::take(self).all;
        old.sort_by_cached_key(|fold| std::cmp::Reverse(fold.history.gained_bytes()));
        for fold in old {
            let index = self.index(fold.traits, fold.trunk, || fold.stack.clone(), most);
            let new = &mut self.all[index];
            if fold.has_kept {
                new.keeps_at(&fold.stack);
            }
            new.history.join(&fold.history);
            new.unseen_hits += fold.unseen_hits;
        }
    }
}
