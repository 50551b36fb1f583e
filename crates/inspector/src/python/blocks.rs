//! Which words of a block hold nothing if the block is a Python object. The [`graph`](crate::graph) takes every other
//! word for a pointer.

use super::Python;
use super::classes::{Class, Shape};
use super::header::Header;
use crate::graph::Graph;
use std::ops::Range;

/// The types that the cycle collector knows and that have free lists. Those of tuples hold 2,000 of each length.
const REUSED: &[&str] = &["tuple", "list", "dict"];
/// No type is smaller.
const TYPE_BYTES: u32 = 400;
/// So many words of a block are enough to tell whether it is an object.
pub const HEADER_WORDS: usize = 6;

/// What the search needs to know of a block that is an object.
#[derive(Default)]
pub struct Object {
    /// The index of the word at which the object starts.
    pub start: usize,
    /// Whether the two words before that are its links in a list of the cycle collector's.
    pub is_listed: bool,
    /// Which words hold nothing: those that tie it to its neighbours in the cycle collector's lists, or all of a leaf,
    /// a weak reference or an object in a free list.
    pub idle: Range<usize>,
    /// The unused parts of a list's array or of a deque's outer blocks. Old pointers lie there.
    pub spare_room: [Option<Range<u64>>; 2],
}

impl Python<'_> {
    /// The object in a block with these words, if there is one. An object that the cycle collector knows has two words
    /// in front, and an instance two more. A free-threaded build has only those of an instance.
    pub fn object(&self, words: &[u64], graph: &Graph) -> Option<Object> {
        // Asking the process is slow, and most pointers lead to blocks that are too small.
        let has_room =
            |class: u64| graph.holding(class).is_none_or(|node| graph.nodes[node as usize].bytes >= TYPE_BYTES);
        let starts: &[usize] = if self.layout.is_free_threaded() { &[0, 2] } else { &[0, 2, 4] };
        for &start in starts {
            let Some(Header { has_references, class }) = self.header(words.get(start..)?) else { continue };
            let is_address = class > u64::from(u16::MAX);
            let may_be_class = is_address && (self.classes.borrow().contains_key(&class) || has_room(class));
            if may_be_class && let Some(class) = self.class(class) {
                return Some(self.describe(words, start, &class, has_references));
            }
        }
        None
    }

    /// The address of the object in the block with this start and size.
    pub fn object_in(&self, (start, bytes): (u64, u32), graph: &Graph) -> Option<u64> {
        let header = self.memory.words(start, HEADER_WORDS.min(bytes as usize / 8));
        Some(start + 8 * self.object(&header, graph)?.start as u64)
    }

    /// Whether the block with these words is an object that was freed, and that the interpreter keeps for reuse.
    pub fn is_in_free_list(&self, words: &[u64]) -> bool {
        let is_reused = |class: u64| self.class(class).is_some_and(|class| REUSED.contains(&&class.name[..]));
        if self.layout.is_free_threaded() {
            return self.header(words).is_some_and(|header| !header.has_references && is_reused(header.class));
        }
        let &[0, _, count, class, ..] = words else { return false };
        // Since 3.14 the link to the next one takes the place of the count, which never has these bits.
        let is_link = self.minor >= 14 && count >> 32 & 0xffff != 0;
        (count == 0 || is_link) && is_reused(class)
    }

    /// Describes an object of this type, which starts at the word with this index.
    fn describe(&self, words: &[u64], start: usize, class: &Class, has_references: bool) -> Object {
        let is_listed = start >= 2 && !self.layout.is_free_threaded();
        // Before 3.11 a code object keeps its last frame, with all the old pointers in that.
        let holds_nothing = matches!(class.shape, Shape::Leaf | Shape::Code | Shape::Weak) && !class.is_heap_type;
        if !has_references || holds_nothing {
            return Object { start, is_listed, idle: 0..words.len(), ..Object::default() };
        }
        let idle = if is_listed { start - 2..start } else { 0..0 };
        Object { start, is_listed, idle, spare_room: spare_room(class.shape, &words[start + self.header_words()..]) }
    }
}

/// Finds the [`Object::spare_room`]. `fields` are the words after the object's type. A part may reach past its block's
/// end.
fn spare_room(shape: Shape, fields: &[u64]) -> [Option<Range<u64>>; 2] {
    let slot = |array: u64, index: u64| array.wrapping_add(index.wrapping_mul(8));
    match (shape, fields) {
        (Shape::List, &[length, items, room, ..]) if length < room => [Some(slot(items, length)..u64::MAX), None],
        (Shape::Deque, &[_, left_block, right_block, first, last, ..]) => {
            // A block's items follow its link to the left. The outer blocks' outer links are unused too.
            let (left_items, right_items) = (slot(left_block, 1), slot(right_block, 1));
            [Some(left_block..slot(left_items, first)), Some(slot(right_items, last.wrapping_add(1))..u64::MAX)]
        }
        _ => [None, None],
    }
}
