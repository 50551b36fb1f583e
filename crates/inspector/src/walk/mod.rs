//! Walks from Python's variables to the leaked objects, by real references wherever there are any.
//!
//! Each step has a cost. Python's own references and the known ones of native classes cost nothing, and a word that
//! merely looks like a pointer is a guess. The cheapest ways are taken first, so a stale pointer never gets ahead of a
//! real reference. The walk reads only what it comes to, and needs no list of all blocks.

mod holder;
mod native;
mod notebook;
mod spelling;
mod starts;
mod views;
mod words;

use crate::graph::Node;
use crate::leaks::{Leaks, Samples};
use crate::python::{Link, Python, Reference, Shape};
use crate::{Failure, Libraries, Reach, Request};
use native::{Native, Rule};
use rustc_hash::{FxHashMap, FxHashSet};
use starts::{Scope, Sources, Start};
use std::collections::VecDeque;
use words::Owner;

/// How doubtful a way is.
pub type Cost = usize;
/// The cost of a word that points to the start of a block. One that points into its middle costs twice as much.
const GUESS: Cost = 2;
/// A longer chain of guesses leads everywhere.
const MAX_COST: Cost = 24 * GUESS;
/// A block that is in no list may have been freed, so a way may guess at only a few.
const MAX_UNLISTED: u8 = 5;
/// Each step that is taken or waits takes about 60 bytes.
const MAX_STEPS: usize = 4_000_000;
/// So many words of native memory are looked at, in about two seconds. The guesses after that would be poor ones.
const MAX_WORDS: usize = 16_000_000;
/// After so many steps, the walk looks whether it can stop.
const CHECK_EVERY: usize = 4096;
/// One part in this many of a sample may stay unreached, since a few objects may be those of the pass under way.
const UNREACHED_PART: usize = 4;

/// What a step has come to.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// The start with this index.
    Start(u32),
    /// A Python object.
    Object,
    /// The frame of a generator, or of a frame object.
    Frame,
    /// Native memory of this size, with the rule of its class, or of the class that it is an array of.
    Block { bytes: u32, rule: Option<Rule>, is_array: bool },
    /// A device object, or memory that is not looked into.
    End,
}

/// One thing that the walk has come to. The steps form a tree.
#[derive(Clone, Copy)]
struct Step {
    address: u64,
    kind: Kind,
    /// The index of the step before. A start has its own.
    from: u32,
    /// How it is reached from the step before.
    link: Link,
    /// The block that it is in, if that is listed.
    node: Option<Node>,
    /// Whether it was reached by a word that only looks like a pointer.
    is_guess: bool,
    /// Whether the way to it has come to an entry of a container.
    is_in_entry: bool,
    /// How many blocks that are in no list were guessed at on the way to it.
    unlisted: u8,
}

/// The ways that a walk takes.
#[derive(Clone, Copy, PartialEq)]
pub enum Ways {
    /// Any way.
    All,
    /// None through a container that has a bound or through a framework's tables, and no guess but at a leaked object.
    Unbounded,
    /// None from a library's variables, none that guesses before it has come to an entry of a container, and none that
    /// costs more than this.
    ThroughEntries(Cost),
    /// Only those from a notebook's cache of results, with one guess at most.
    FromResults,
}

pub struct Walk<'a> {
    ways: Ways,
    python: &'a Python<'a>,
    leaks: &'a Leaks<'a>,
    libraries: Libraries<'a>,
    native: Native<'a>,
    sources: Sources<'a>,
    starts: Vec<Start>,
    /// The steps that have been taken.
    steps: Vec<Step>,
    /// For each cost, the steps that have not been taken yet.
    waiting: Vec<VecDeque<Step>>,
    /// The least cost at which each step has been lined up, by its key.
    costs: FxHashMap<u64, u8>,
    words_left: usize,
    /// The cost of the last steps that were taken.
    pub cost_reached: Cost,
    /// The sampled objects that have not been reached, and the step at which each of the others was.
    missing: FxHashSet<Node>,
    reached: FxHashMap<Node, u32>,
}

impl<'a> Walk<'a> {
    /// Walks until most of each site's sample has been reached, or there is nowhere left to go.
    pub fn new(
        python: &'a Python<'a>,
        leaks: &'a Leaks<'a>,
        request: &Request<'a>,
        samples: &Samples,
        ways: Ways,
        reach: Reach,
    ) -> Result<Walk<'a>, Failure> {
        let libraries = request.libraries;
        let mut sources = Sources::new(python);
        let mut walk = Walk {
            ways,
            python,
            leaks,
            libraries,
            native: Native::new(python, libraries.references),
            starts: sources.starts(libraries),
            sources,
            steps: Vec::new(),
            waiting: vec![VecDeque::new(); MAX_COST + 1],
            costs: FxHashMap::default(),
            words_left: MAX_WORDS,
            cost_reached: 0,
            missing: samples.values().flatten().copied().collect(),
            reached: FxHashMap::default(),
        };
        walk.line_up_starts();
        let most_cost = match (reach, ways) {
            (_, Ways::ThroughEntries(most)) => most,
            (_, Ways::FromResults) => notebook::RESULT_CACHE + GUESS,
            (Reach::RealReferences, _) => GUESS - 1,
            (Reach::UsersVariables, _) => starts::LIBRARY - 1,
            (_, Ways::Unbounded) => starts::FRAMEWORK - 1,
            (_, Ways::All) => MAX_COST,
        };
        for cost in 0..=most_cost {
            walk.cost_reached = cost;
            // A variable may point to what was made a moment ago, which no page that was read before has.
            if leaks.is_moving && cost < GUESS {
                python.memory.renew();
            }
            while let Some(step) = walk.waiting[cost].pop_front() {
                if walk.steps.len().is_multiple_of(CHECK_EVERY) && (request.is_too_late)() {
                    return Err(Failure::Passing);
                }
                walk.take(step, cost);
                if walk.missing.is_empty() {
                    break;
                }
            }
            let has_reached_most = samples.values().all(|sample| walk.has_reached_most_of(sample));
            if has_reached_most || walk.words_left == 0 && cost >= starts::FRAMEWORK {
                break;
            }
        }
        Ok(walk)
    }

    /// Lines up the starts. A module or a running frame is only ever a start, however else it can be reached.
    fn line_up_starts(&mut self) {
        for (index, start) in (0..).zip(&self.starts) {
            let (object, variables) = match &start.scope {
                Scope::Module(module) => (module.object, module.namespace),
                Scope::Frame(frame) => (*frame, *frame),
            };
            let is_new = self.costs.insert(object, 0).is_none();
            self.costs.insert(variables, 0);
            let is_left_out = match self.ways {
                Ways::ThroughEntries(_) => start.cost >= starts::LIBRARY,
                Ways::FromResults => !start.is_notebook(),
                Ways::All | Ways::Unbounded => false,
            };
            if is_new && !is_left_out {
                self.waiting[start.cost].push_back(Step::new(variables, Kind::Start(index), 0, None));
            }
        }
    }

    /// Whether the walk has come to enough of a sample to stop.
    pub fn has_reached_most_of(&self, sample: &[Node]) -> bool {
        sample.iter().filter(|node| self.missing.contains(node)).count() <= sample.len() / UNREACHED_PART
    }

    pub fn steps_taken(&self) -> usize {
        self.steps.len()
    }

    /// Takes a step, unless a cheaper way to it has been found, and lines up those that lead on from it.
    fn take(&mut self, mut step: Step, cost: Cost) {
        let is_start = matches!(step.kind, Kind::Start(_));
        if !is_start && self.costs.get(&step.key()).is_some_and(|&least| usize::from(least) < cost) {
            return;
        }
        let index = self.steps.len() as u32;
        step.from = if is_start { index } else { step.from };
        self.steps.push(step);
        if let Some(node) = step.node
            && self.missing.remove(&node)
        {
            self.reached.insert(node, index);
        }

        let python = self.python;
        match step.kind {
            Kind::Start(start) if self.starts[start as usize].is_notebook() => {
                self.follow_notebook(step.address, index, cost);
            }
            Kind::Start(start) if matches!(self.starts[start as usize].scope, Scope::Module(_)) => {
                python.namespace(step.address, &mut |reference| self.follow(reference, index, None, cost));
            }
            Kind::Start(_) | Kind::Frame => {
                python.frame_references(step.address, &mut |reference| self.follow(reference, index, None, cost));
            }
            Kind::Object => {
                let Some(class) = python.class_of(step.address) else { return };
                let rule = self.native.rule_of_type(&class);
                let is_stateless = self.libraries.stateless_classes.has(&class.name);
                python.references(step.address, &class, &mut |reference| match reference {
                    Reference::Word(_) if is_stateless => {}
                    _ => self.follow(reference, index, rule, cost),
                });
            }
            Kind::Block { .. } => self.scan(index, cost),
            Kind::End => {}
        }
    }

    /// Lines up a step, unless there is a way to its address that costs no more.
    fn line_up(&mut self, mut step: Step, cost: Cost) {
        let is_unlisted = step.is_guess && step.node.is_none() && matches!(step.kind, Kind::Block { .. });
        step.unlisted = self.steps[step.from as usize].unlisted + u8::from(is_unlisted);
        step.is_in_entry = self.steps[step.from as usize].is_in_entry || step.link == Link::Item;
        if step.unlisted > MAX_UNLISTED || !self.may_take(&step) {
            return;
        }
        let is_wanted = step.node.is_some_and(|node| self.missing.contains(&node));
        let has_room = step.kind != Kind::End && self.costs.len() < MAX_STEPS;
        if cost <= MAX_COST && (is_wanted || has_room) && self.is_cheaper(step.key(), cost) {
            self.costs.insert(step.key(), cost as u8);
            self.waiting[cost].push_back(step);
        }
    }

    fn may_take(&self, step: &Step) -> bool {
        match self.ways {
            Ways::All | Ways::FromResults => true,
            Ways::Unbounded => !self.is_bounded(step) && (!step.is_guess || self.leaks.grows(step.node)),
            Ways::ThroughEntries(_) => !step.is_guess || step.is_in_entry,
        }
    }

    fn is_bounded(&self, step: &Step) -> bool {
        step.kind == Kind::Object && self.python.bound(step.address, 0).is_some()
    }

    fn is_cheaper(&self, key: u64, cost: Cost) -> bool {
        self.costs.get(&key).is_none_or(|&least| cost < least.into())
    }

    /// Lines up what a reference from the step `from` leads to. `rule` is that of the object which has the reference.
    fn follow(&mut self, reference: Reference, from: u32, rule: Option<Rule>, cost: Cost) {
        match reference {
            Reference::Object(object, link) => _ = self.follow_object(object, from, link, cost, false),
            Reference::Temporary(word, code) => {
                self.follow_object(word, from, Link::Temporary { code }, cost + GUESS, true);
            }
            Reference::Part(address) => {
                self.line_up(Step::new(address, Kind::End, from, self.leaks.graph.holding(address)), cost)
            }
            // Before 3.11 a frame is its own object, and has been come to just now.
            Reference::Frame(frame) if frame == self.steps[from as usize].address => {
                self.python.frame_references(frame, &mut |reference| self.follow(reference, from, None, cost));
            }
            Reference::Frame(frame) => self.line_up(Step::new(frame, Kind::Frame, from, None), cost),
            Reference::Word(word) => {
                _ = self.follow_word(word, from, rule.map(|rule| Owner { rule, is_within: true }), cost)
            }
        }
    }

    /// Lines up the Python object at an address. Returns whether one is there.
    fn follow_object(&mut self, address: u64, from: u32, link: Link, cost: Cost, is_guess: bool) -> bool {
        let Some(class) = self.python.class_of(address) else { return false };
        let node = self.leaks.graph.holding(address);
        // The constants of code that was there all along hold nothing that grows.
        let is_idle_code = class.shape == Shape::Code && !self.leaks.grows(node);
        let is_end = class.shape == Shape::Leaf && !class.is_heap_type || is_idle_code;
        let kind = if is_end { Kind::End } else { Kind::Object };
        self.line_up(
            Step { link, is_guess, ..Step::new(address, kind, from, node) },
            cost + self.cost_of_class(&class),
        );
        true
    }
}

impl Step {
    /// A step that is no guess, by a link that has no name.
    fn new(address: u64, kind: Kind, from: u32, node: Option<Node>) -> Step {
        Step { address, kind, from, link: Link::Unnamed, node, is_guess: false, is_in_entry: false, unlisted: 0 }
    }

    /// What tells it from other steps. An end may be at the address of a block, as a handle often is. And a stale
    /// pointer into a block must not keep it from being read by its rule, nor an array from being read in full.
    fn key(&self) -> u64 {
        match (self.kind, self.node) {
            (Kind::End, Some(node)) => u64::MAX - u64::from(node),
            (Kind::Block { is_array: true, .. }, _) if self.is_guess => self.address | 2,
            (Kind::Block { rule: Some(_), .. }, _) => self.address | 1,
            _ => self.address,
        }
    }
}
