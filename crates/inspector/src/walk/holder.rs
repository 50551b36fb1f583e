//! From the ways to a site's sample to the container that they have in common. A *way* is the indices of
//! the steps from a start to an object.

use super::starts::LIBRARY;
use super::{Kind, Step, Walk};
use crate::graph::Node;
use crate::python::Link;
use leakline_recording::{self as recording, HeldBy, HolderKind, Stack, StepKind};
use std::collections::BTreeMap;

/// A holder has at least one part in this many of the sample.
const LEAST_PART: usize = 4;
/// A link that comes more often than this on one way is a chain's.
const DEEPEST_NESTING: usize = 8;
/// A tensor is this many native blocks: itself, and what it knows of autograd. More known ones in a row are its graph.
const TENSOR_BLOCKS: usize = 2;
/// The classes are taken from so many steps of a way, at most.
const CLASSED_STEPS: usize = 48;

/// Where the ways to a sample part.
struct Fork {
    /// The steps up to there.
    trunk: Vec<u32>,
    /// The ways that begin with those steps.
    ways: Vec<Vec<u32>>,
    /// The next step, if that is one of the leaked objects and most ways take it: the head of a chain, or a container's
    /// own array.
    entry: Option<u32>,
}

/// Where the search for a fork stops.
#[derive(Clone, Copy, PartialEq)]
enum Stop {
    WhereWaysPart,
    /// There, or sooner if the next step is one of the leaked objects.
    AlsoAtLeak,
}

impl Walk<'_> {
    /// What holds a site's sample, if the walk came to most of it. `is_globals` says whether a global variable has
    /// a block.
    pub fn holder(&self, sample: &[Node], is_globals: &dyn Fn(u64) -> bool) -> Option<HeldBy> {
        let ways = self.ways_to(sample);
        if ways.len() * 2 <= sample.len() {
            return None;
        }
        // Many objects know a library's one table, and it is the global that keeps it.
        let shared = self.steps_at(&self.fork(ways.clone(), sample.len() / 2 + 1, Stop::WhereWaysPart).trunk);
        let is_guessed_block = |step: &&Step| step.is_guess && matches!(step.kind, Kind::Block { .. });
        if shared.iter().filter(is_guessed_block).any(|step| is_globals(step.address)) {
            return None;
        }
        let least = sample.len().div_ceil(LEAST_PART);
        let fork =
            self.lasting_container(&ways, least).unwrap_or_else(|| self.fork(ways.clone(), least, Stop::AlsoAtLeak));
        let fork = self.before_chain(fork, ways);
        let trunk = self.steps_at(&fork.trunk);
        let (container, entry) = (*trunk.last()?, fork.entry.map(|index| self.steps[index as usize]));

        let counts = HeldBy { sampled: sample.len() as u32, agreeing: fork.ways.len() as u32, ..HeldBy::default() };
        // A stale pointer into the middle of a chain leads to a part of it. And a library has so many names that one of
        // them leads to any of its tables in a few guesses.
        let guesses = trunk.iter().filter(|step| step.is_guess).count();
        let is_users = matches!(trunk[0].kind, Kind::Start(start) if self.starts[start as usize].cost < LIBRARY);
        let has_guess = guesses > 0 || entry.is_some_and(|entry| entry.is_guess);
        if has_guess && !counts.is_of_most() || guesses > 1 && !is_users {
            return None;
        }
        // Not every way need be like the others, and the same one must be named in each run.
        let typical = self.steps_at(self.commonest(&fork.ways)?);
        let (name, mut path) = self.spell(&trunk, entry, &typical[trunk.len()..])?;
        // The shell fills its cache of results, but the notebook's code is what gives it more.
        let is_notebook = matches!(trunk[0].kind, Kind::Start(start) if self.starts[start as usize].is_notebook());
        let is_shells = is_notebook && matches!(&trunk[1..], [variable] if self.is_to_results(variable));
        path[0].stack = self.keeping_line(container, entry).filter(|_| !is_shells).unwrap_or_default();
        if container.is_guess && matches!(container.kind, Kind::Block { .. }) {
            let name = self.native.class_at(container.address).map(|class| class.name.clone());
            let stack = self.leaks.stack(container.node).to_vec();
            let step = recording::Step { kind: StepKind::Block, name, stack, ..Default::default() };
            if step.name.is_some() || !step.stack.is_empty() {
                path.push(step);
            }
        }
        let owner = trunk.len().checked_sub(2).map_or(0, |before| trunk[before].address);
        Some(HeldBy {
            kind: HolderKind::Python,
            path,
            bound: self.python.bound(container.address, owner).filter(|_| counts.is_of_most()),
            container: Some(name),
            classes: self.classes(&typical),
            is_view: self.ends_in_view(&typical),
            ..counts
        })
    }

    /// Whether the way to any of a sample goes through a container that has a bound.
    pub fn went_through_bounded(&self, sample: &[Node]) -> bool {
        let mut steps = self.ways_to(sample).into_iter().flat_map(|way| way.into_iter().take(CLASSED_STEPS));
        steps.any(|step| self.is_bounded(&self.steps[step as usize]))
    }

    /// Whether most of a sample was reached by guesses from one new object that a variable names, and that is no
    /// container. A loop's variable is such a one: its object knows its device, which knows all the others.
    pub fn went_through_lone_object(&self, sample: &[Node]) -> bool {
        let fork = self.fork(self.ways_to(sample), sample.len() / 2 + 1, Stop::WhereWaysPart);
        let Some(named) = fork.trunk.get(1).map(|&index| self.steps[index as usize]) else { return false };
        // In a program that runs, the newest object may lie where the census has another.
        let is_one_of_many = self.leaks.site(named.node).is_some_and(|site| site.peak.objects >= sample.len() as u64);
        let is_new = self.leaks.is_moving || is_one_of_many;
        let is_container = self.python.class_of(named.address).is_some_and(|class| class.shape.is_container());
        // A known reference, such as a tensor's to its graph, shows that the object does own what lies behind it.
        let begins_with_guess = |way: &Vec<u32>| {
            let mut steps = way.iter().map(|&index| self.steps[index as usize]);
            steps
                .find(|step| step.is_guess || matches!(step.kind, Kind::Block { .. }))
                .is_some_and(|step| step.is_guess)
        };
        is_new && named.kind == Kind::Object && !is_container && fork.ways.iter().all(begins_with_guess)
    }

    /// The way to each object of a sample that the walk came to.
    fn ways_to(&self, sample: &[Node]) -> Vec<Vec<u32>> {
        sample.iter().filter_map(|node| Some(self.way_to(*self.reached.get(node)?))).collect()
    }

    /// One of the ways whose length is the commonest.
    fn commonest<'w>(&self, ways: &'w [Vec<u32>]) -> Option<&'w [u32]> {
        let alike = |way: &Vec<u32>| ways.iter().filter(|other| other.len() == way.len()).count();
        ways.iter().max_by_key(|way| (alike(way), std::cmp::Reverse(way.len()))).map(Vec::as_slice)
    }

    fn steps_at(&self, indices: &[u32]) -> Vec<Step> {
        indices.iter().map(|&index| self.steps[index as usize]).collect()
    }

    /// The indices of the steps from a start to this one.
    fn way_to(&self, last: u32) -> Vec<u32> {
        let before = |&index: &u32| Some(self.steps[index as usize].from).filter(|&from| from != index);
        let mut way: Vec<u32> = std::iter::successors(Some(last), before).collect();
        way.reverse();
        way
    }

    /// The container that was there all along and in which nearly all ways part, though they may come to it through
    /// the newest of its entries, as through a child that knows its parent.
    fn lasting_container(&self, ways: &[Vec<u32>], least: usize) -> Option<Fork> {
        let fork = self.fork(ways.to_vec(), least, Stop::WhereWaysPart);
        let last = self.steps[*fork.trunk.last()? as usize];
        let is_container = last.kind == Kind::Object && self.python.class_of(last.address)?.shape.is_container();
        let has_nearly_all = ways.len() - fork.ways.len() <= ways.len() / LEAST_PART;
        (is_container && has_nearly_all && least > 1 && !self.leaks.is_leaked(last.node)).then_some(fork)
    }

    /// Goes along with most of the ways, for as long as at `least` so many of them agree.
    fn fork(&self, mut ways: Vec<Vec<u32>>, least: usize, stop: Stop) -> Fork {
        let mut trunk = Vec::new();
        loop {
            let mut counts = BTreeMap::<u32, usize>::new();
            for &next in ways.iter().filter_map(|way| way.get(trunk.len())) {
                *counts.entry(next).or_default() += 1;
            }
            let most = counts.values().copied().max().unwrap_or(0);
            // Two holders may share a site evenly. The order of the walk is the same in every run, and the sample is not.
            let next = counts.into_iter().find(|&(_, count)| count >= least && count * 2 > most).map(|(next, _)| next);
            let may_stop = stop == Stop::AlsoAtLeak && trunk.len() > 1;
            match next {
                Some(next) if !may_stop || !self.leaks.is_leaked(self.steps[next as usize].node) => {
                    ways.retain(|way| way.get(trunk.len()) == Some(&next));
                    trunk.push(next);
                }
                entry => return Fork { trunk, ways, entry },
            }
        }
    }

    /// Cuts a trunk back to where a chain begins. A trunk can run into one, since the links that are in no list, as
    /// those made since the census, are not known to be leaked.
    fn before_chain(&self, mut fork: Fork, mut all_ways: Vec<Vec<u32>>) -> Fork {
        let trunk = self.steps_at(&fork.trunk);
        // The ways may part after only a few links, so an attribute counts all along the longest.
        let longest = self.steps_at(fork.ways.iter().max_by_key(|way| way.len()).map_or(&[], Vec::as_slice));
        let is_repeated = |link: Link| {
            let steps = if link == Link::Item { &trunk } else { &longest };
            steps.iter().filter(|step| step.link == link).count() > DEEPEST_NESTING
        };
        let entry = fork.entry.map(|index| self.steps[index as usize]);
        let mut links = trunk.iter().chain(&entry).take(CLASSED_STEPS).map(|step| step.link);
        let in_python = links.position(|link| link != Link::Unnamed && is_repeated(link));
        // A tensor's graph begins a few known references from the tensor.
        let is_known_block = |step: &&Step| matches!(step.kind, Kind::Block { .. }) && !step.is_guess;
        let in_graph = trunk.iter().position(|step| is_known_block(&step));
        let in_graph =
            in_graph.filter(|&first| trunk[first..].iter().take_while(is_known_block).count() > TENSOR_BLOCKS);
        if let Some(first) = in_python.or(in_graph).filter(|&first| first > 1) {
            fork.trunk.truncate(first);
            all_ways.retain(|way| way.starts_with(&fork.trunk));
            (fork.ways, fork.entry) = (all_ways, None);
        }
        fork
    }

    /// Where the holder was last given more: the line that enlarged a container, or that made the head of a chain.
    fn keeping_line(&self, container: Step, entry: Option<Step>) -> Option<Stack> {
        let class = self.python.class_of(container.address).filter(|_| container.kind == Kind::Object);
        let node = match class.and_then(|class| self.python.storage(container.address, &class)) {
            Some(storage) => self.leaks.graph.holding(storage),
            None if self.leaks.is_leaked(container.node) => container.node,
            None => entry.filter(|entry| entry.link != Link::Item)?.node,
        };
        let site = self.leaks.site(node).filter(|site| site.hits() > 1 && site.folded.is_none())?;
        Some(site.stack.clone())
    }

    /// The names of the classes along a way, and of their bases, each once.
    fn classes(&self, way: &[Step]) -> Vec<String> {
        let mut names = Vec::new();
        for step in way.iter().take(CLASSED_STEPS) {
            let of_step: Vec<String> = match (step.kind, self.python.class_of(step.address)) {
                (Kind::Object, Some(class)) => class.lineage().map(|class| self.python.full_name(class)).collect(),
                (Kind::Block { .. }, _) if !step.is_guess => {
                    self.native.class_at(step.address).iter().map(|class| class.name.clone()).collect()
                }
                _ => Vec::new(),
            };
            for name in of_step {
                if !names.contains(&name) {
                    names.push(name);
                }
            }
        }
        names
    }
}
