//! The steps that a walk takes from native memory, where any word may be a pointer.

use super::native::Rule;
use super::{Cost, GUESS, Kind, Step, Walk, starts};
use crate::graph::Node;
use crate::python::Link;
use leakline_model::{KnownReferences, PlainBlocks};
use leakline_recording::Resource;

/// A binding library has a table of all its Python objects, and owns none of them.
const INTO_PYTHON: Cost = 2 * starts::LIBRARY;
/// A block whose first so many words point nowhere is taken for an array of numbers.
const DATA_WORDS: usize = 1 << 13;

impl Walk<'_> {
    /// Follows the words of the block that a step has come to.
    pub(super) fn scan(&mut self, index: u32, cost: Cost) {
        let step = self.steps[index as usize];
        let Step { address: start, kind: Kind::Block { bytes, rule, is_array }, .. } = step else { return };
        // An array that was only guessed at may be anybody's, so it leads to no more than its owner has further in.
        let within_bytes = match is_array {
            true => step.is_guess.then_some(0),
            false => rule.and_then(|rule| self.native.rules[rule as usize].within_bytes),
        };
        let (python, known_bytes, mut has_pointers) = (self.python, within_bytes.unwrap_or(usize::MAX), false);
        let count = self.words_left.min(bytes as usize / 8);
        for first in (0..count).step_by(DATA_WORDS) {
            let words = python.memory.words(start + first as u64 * 8, DATA_WORDS.min(count - first));
            for (place, word) in (first..).zip(words) {
                self.words_left -= 1;
                has_pointers |= self.follow_word(word, index, rule.map(|rule| (rule, place * 8 < known_bytes)), cost);
            }
            if !has_pointers {
                break;
            }
        }
    }

    /// Returns whether the word refers to anything. With the rule of its owner comes whether it lies within the rule's
    /// bytes.
    pub(super) fn follow_word(&mut self, word: u64, from: u32, rule: Option<(Rule, bool)>, cost: Cost) -> bool {
        const LEAST_ADDRESS: u64 = 1 << 16;
        if word < LEAST_ADDRESS {
            return false;
        }
        let (graph, source) = (self.leaks.graph, self.steps[from as usize]);
        let is_within = rule.is_some_and(|(_, is_within)| is_within);
        let rule = rule.map(|(index, _)| (index, &self.native.rules[index as usize]));
        let is_in_array = matches!(source.kind, Kind::Block { is_array: true, .. });
        let plain_blocks = rule.and_then(|(_, rule)| rule.plain_blocks).filter(|_| !is_in_array);
        let is_data = is_within && plain_blocks == Some(PlainBlocks::Data);
        for &node in graph.handles_at(word) {
            let step = Step {
                address: word,
                kind: Kind::End,
                from,
                link: Link::Unnamed,
                node: Some(node),
                is_guess: !is_data,
                unlisted: 0,
            };
            self.line_up(step, if is_data { cost } else { cost + GUESS });
        }
        if self.follow_object(word, (from, Link::Unnamed), cost + INTO_PYTHON, true) {
            return true;
        }

        let node = graph.holding(word).filter(|&node| rule.is_none() || !self.was_replaced(node, word));
        let Some((address, bytes)) = self.extent(word, node) else { return !graph.handles_at(word).is_empty() };
        if rule.is_none() && !self.is_cheaper(address, cost) {
            return true;
        }
        let class = self.native.class_at(word);
        let owns = |rule: &KnownReferences, class: &str| is_within && rule.to.has(class) || rule.further_in.has(class);
        let (is_known, kind) = match (&class, rule) {
            (Some(class), Some((_, rule))) if owns(rule, &class.name) => {
                (true, Kind::Block { bytes, rule: class.rule, is_array: false })
            }
            (Some(class), None) => (false, Kind::Block { bytes, rule: class.rule, is_array: false }),
            (None, _) if is_data || self.leaks.is_opaque(node) => (is_data, Kind::End),
            (None, Some((index, _))) if plain_blocks == Some(PlainBlocks::Arrays) && address == word => {
                (is_within, Kind::Block { bytes, rule: Some(index), is_array: true })
            }
            // The rule says all that leads further. Any other word may be left over from the block's last use, and
            // would lead through a whole cache that is somebody else's.
            (_, Some(_)) => (false, Kind::End),
            (None, None) => (false, Kind::Block { bytes, rule: None, is_array: false }),
        };
        // Blocks that grew together are parts of one thing, unless it is known who may own one.
        let has_rule = |at: u64| self.native.class_at(at).is_some_and(|class| class.rule.is_some());
        let is_part =
            || self.leaks.grows(source.node) && self.leaks.grows(node) && !has_rule(word) && !has_rule(address);
        let added = match is_known || is_part() {
            true => 0,
            false if address == word || class.is_some() => GUESS,
            false => 2 * GUESS,
        };
        self.line_up(
            Step { address, kind, from, link: Link::Unnamed, node, is_guess: !is_known, unlisted: 0 },
            cost + added,
        );
        true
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
