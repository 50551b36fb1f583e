//! The steps that a walk takes from native memory, where any word may be a pointer.

use super::native::Rule;
use super::{Cost, GUESS, Kind, Step, Walk, starts};
use crate::abi::pointers::{LEAST_ADDRESS, WORD_BYTES};
use crate::graph::Node;
use crate::python::Link;
use leakline_model::{KnownReferences, PlainBlocks};
use leakline_recording::Resource;

/// The cost of a pointer from native memory to a Python object. It is high, since a binding library has a table of all
/// its Python objects, and owns none of them.
const INTO_PYTHON: Cost = 2 * starts::LIBRARY;
/// A block whose first so many words point nowhere is taken for an array of numbers.
const DATA_WORDS: usize = 1 << 13;

/// What is known of the object that has a word, if its class has a rule.
#[derive(Clone, Copy)]
pub struct Owner {
    pub rule: Rule,
    /// Whether the word lies within the bytes that the rule trusts.
    pub is_within: bool,
}

/// The same, with what the rule says of this word.
#[derive(Clone, Copy)]
struct Ownership<'a> {
    owner: Owner,
    known: &'a KnownReferences,
    /// What a block without a class is, if the word points to one.
    plain_blocks: Option<PlainBlocks>,
}

impl Ownership<'_> {
    fn owns_class(&self, class: &str) -> bool {
        self.owner.is_within && self.known.to.has(class) || self.known.further_in.has(class)
    }

    fn owns_data(&self) -> bool {
        self.owner.is_within && self.plain_blocks == Some(PlainBlocks::Data)
    }
}

impl Walk<'_> {
    /// Follows the words of the block that the step with this index has come to.
    pub(super) fn scan(&mut self, index: u32, cost: Cost) {
        let step = self.steps[index as usize];
        let Step { address: start, kind: Kind::Block { bytes, rule, is_array }, .. } = step else { return };
        let trusted_bytes = match (is_array, step.is_guess) {
            // An array that was only guessed at may be anybody's, so it leads to no more than its owner has further in.
            (true, true) => 0,
            (true, false) => usize::MAX,
            (false, _) => rule.and_then(|rule| self.native.rules[rule as usize].within_bytes).unwrap_or(usize::MAX),
        };
        let count = self.words_left.min(bytes as usize / WORD_BYTES as usize);
        let mut has_pointers = false;
        for first in (0..count).step_by(DATA_WORDS) {
            let words = self.python.memory.words(start + first as u64 * WORD_BYTES, DATA_WORDS.min(count - first));
            for (place, word) in (first..).zip(words) {
                self.words_left -= 1;
                let is_within = place * (WORD_BYTES as usize) < trusted_bytes;
                has_pointers |= self.follow_word(word, index, rule.map(|rule| Owner { rule, is_within }), cost);
            }
            if !has_pointers {
                break;
            }
        }
    }

    /// Lines up what a word of the step `from` may refer to. Returns whether there is any such thing.
    pub(super) fn follow_word(&mut self, word: u64, from: u32, owner: Option<Owner>, cost: Cost) -> bool {
        if word < LEAST_ADDRESS {
            return false;
        }
        let (graph, source, rules) = (self.leaks.graph, self.steps[from as usize], self.native.rules);
        let is_in_array = matches!(source.kind, Kind::Block { is_array: true, .. });
        let ownership = owner.map(|owner| {
            let known = &rules[owner.rule as usize];
            Ownership { owner, known, plain_blocks: known.plain_blocks.filter(|_| !is_in_array) }
        });

        let handles = graph.handles_at(word);
        for &node in handles {
            let is_guess = !ownership.is_some_and(|ownership| ownership.owns_data());
            let step = Step { is_guess, ..Step::new(word, Kind::End, from, Some(node)) };
            self.line_up(step, if is_guess { cost + GUESS } else { cost });
        }
        if self.follow_object(word, from, Link::Unnamed, cost + INTO_PYTHON, true) {
            return true;
        }

        let node = graph.holding(word).filter(|&node| owner.is_none() || !self.was_replaced(node, word));
        let Some((address, bytes)) = self.extent(word, node) else { return !handles.is_empty() };
        if owner.is_none() && !self.is_cheaper(address, cost) {
            return true;
        }
        let class = self.native.class_at(word);
        let block = |rule, is_array| Kind::Block { bytes, rule, is_array };
        let (is_known, kind) = match (&class, ownership) {
            (Some(class), Some(ownership)) if ownership.owns_class(&class.name) => (true, block(class.rule, false)),
            (Some(class), None) => (false, block(class.rule, false)),
            (None, Some(ownership)) if ownership.owns_data() => (true, Kind::End),
            (None, _) if self.leaks.is_opaque(node) => (false, Kind::End),
            (None, Some(Ownership { owner, plain_blocks: Some(PlainBlocks::Arrays), .. })) if address == word => {
                (owner.is_within, block(Some(owner.rule), true))
            }
            // The rule says all that leads further. Any other word may be left over from the block's last use, and
            // would lead through a whole cache that is somebody else's.
            (_, Some(_)) => (false, Kind::End),
            (None, None) => (false, block(None, false)),
        };
        // Blocks that grew together are parts of one thing, unless it is known who may own one.
        let grew_together = || self.leaks.grows(source.node) && self.leaks.grows(node);
        let added = if is_known || grew_together() && !self.has_rule(word) && !self.has_rule(address) {
            0
        } else if address == word || class.is_some() {
            GUESS
        } else {
            2 * GUESS
        };
        self.line_up(Step { is_guess: !is_known, ..Step::new(address, kind, from, node) }, cost + added);
        true
    }

    /// Whether the C++ object at an address is of a class whose references are known.
    fn has_rule(&self, address: u64) -> bool {
        self.native.class_at(address).is_some_and(|class| class.rule.is_some())
    }

    /// Whether a block of the census has been freed since, and the word points to another that was made in its place.
    fn was_replaced(&self, node: Node, word: u64) -> bool {
        let is_of_heap = self.leaks.site(Some(node)).is_none_or(|site| site.resource == Resource::Heap);
        let may_be = self.leaks.is_moving && is_of_heap;
        may_be && self.native.is_other_block(word, self.leaks.graph.nodes[node as usize])
    }

    /// The start and the size of the native block that a word points into.
    fn extent(&self, word: u64, node: Option<Node>) -> Option<(u64, u32)> {
        let block = match node.map(|node| self.leaks.graph.nodes[node as usize]) {
            Some(live) => (live.address, live.bytes),
            None if self.leaks.lists_all_blocks => return None,
            None => self.native.unlisted_block(word)?,
        };
        // Only the address of a Python object refers to it. The cycle collector's lists point in front of that.
        (self.leaks.is_opaque(node) || self.python.object_in(block, self.leaks.graph).is_none()).then_some(block)
    }
}
