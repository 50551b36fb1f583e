//! The frames of Python's functions, and their variables.

use super::Python;
use super::references::{Link, Reference};
use crate::memory::Memory;
use std::ops::Range;

/// A thread's state starts with the link to that of the next younger thread.
const YOUNGER_THREAD: u64 = 0;
/// No more threads, frames of a thread and slots of a frame are read, since a wrong pointer may lead to an endless
/// list.
const MAX_THREADS: usize = 4096;
const MAX_DEPTH: usize = 4096;
const MAX_SLOTS: usize = 1 << 16;
/// A thread's frames are read up to this often, until two readings agree.
const MAX_READINGS: usize = 8;
/// Since 3.14 the low bits of a frame's pointers are a tag.
const TAG: u64 = 3;

impl Python<'_> {
    /// The frames of the functions that have not returned: the main thread's first, and the outermost first.
    pub fn running_frames(&self) -> Vec<u64> {
        let younger = |&thread: &u64| self.memory.pointer(thread, YOUNGER_THREAD);
        let mut all = Vec::new();
        for thread in std::iter::successors(Some(self.roots.main_thread), younger).take(MAX_THREADS) {
            all.extend(self.frames_of(thread));
        }
        all
    }

    /// A running thread's inner frames come and go as they are read, and then lead nowhere. So it takes two readings
    /// that end at the same outermost frame.
    fn frames_of(&self, thread: u64) -> Vec<u64> {
        let mut outermost = Vec::new();
        for _ in 0..MAX_READINGS {
            let mut frames = self.memory.now(|memory| self.read_frames(memory, thread));
            frames.retain(|&frame| self.code_of(frame).is_some());
            match frames.first() {
                Some(first) if outermost.contains(first) => return frames,
                first => outermost.extend(first),
            }
        }
        Vec::new()
    }

    /// One reading of a thread's frames, the outermost first.
    fn read_frames(&self, memory: &Memory, thread: u64) -> Vec<u64> {
        let pointer = |at: u64, offset: usize| memory.field(at, offset as u64).filter(|&pointer| pointer != 0);
        let innermost = self.layout.to_frame.iter().try_fold(thread, |at, &step| pointer(at, step));
        let caller = |&frame: &u64| pointer(frame, self.layout.frame_back);
        let mut frames: Vec<u64> = std::iter::successors(innermost, caller).take(MAX_DEPTH).collect();
        frames.reverse();
        frames
    }

    /// The code that a frame runs. Nothing for a frame that the interpreter keeps for itself.
    pub fn code_of(&self, frame: u64) -> Option<u64> {
        let code = self.memory.field(frame, self.layout.frame_code as u64)? & !TAG;
        self.is_a(code, "code").then_some(code)
    }

    pub fn file_of(&self, code: u64) -> Option<String> {
        self.text(self.memory.field(code, self.layout.code_file as u64)?)
    }

    /// The function's own name, without those of the classes and functions around it.
    pub fn function_name(&self, code: u64) -> Option<String> {
        let name = self.name(self.memory.field(code, self.layout.code_name as u64)?)?;
        name.rsplit('.').next().map(str::to_owned)
    }

    /// The strings that name a frame's variables, in their order. Those of its closure come last.
    pub fn variable_names(&self, code: u64) -> Vec<u64> {
        // Since 3.11 one tuple has them all. Before, the locals, the cells and the free variables each have their own.
        let tuples: &[u64] = if self.minor >= 11 { &[96] } else { &[72, 88, 80] };
        tuples.iter().filter_map(|&at| self.pointer(code, at)).flat_map(|names| self.tuple_items(names)).collect()
    }

    /// How many temporary values a frame has room for.
    fn stack_size(&self, code: u64) -> usize {
        // The 32 bits of `co_stacksize` are one half of the word at this offset.
        let (offset, shift) = match self.minor {
            ..=10 => (32, 0),
            11 => (64, 32),
            _ => (64, 0),
        };
        (self.field(code, offset).unwrap_or(0) >> shift) as u32 as usize
    }

    /// Where a frame has its variables, and after them its temporary values.
    pub fn slots_of(&self, frame: u64) -> Option<Range<u64>> {
        let (code, first) = (self.code_of(frame)?, frame + self.layout.frame_variables as u64);
        Some(first..first + 8 * (self.variable_names(code).len() + self.stack_size(code)).min(MAX_SLOTS) as u64)
    }

    /// Gives `found` what a frame holds.
    pub fn frame_references(&self, frame: u64, found: &mut dyn FnMut(Reference)) {
        let Some((code, slots)) = self.code_of(frame).zip(self.slots_of(frame)) else { return };
        let variables = self.variable_names(code).len();
        let words = self.memory.words(slots.start, (slots.end - slots.start) as usize / 8);
        for (index, word) in words.into_iter().enumerate() {
            if index < variables {
                self.variable(word & !TAG, Link::Variable { code, index: index as u32 }, found);
            } else {
                found(Reference::Temporary(word & !TAG, code));
            }
        }
    }

    /// Gives `found` the value of a variable. One that a closure shares has its value in a cell.
    pub(super) fn variable(&self, value: u64, link: Link, found: &mut dyn FnMut(Reference)) {
        const CELL_CONTENTS: u64 = 16;
        if self.is_a(value, "cell") {
            found(Reference::Part(value));
            found(Reference::Object(self.field(value, CELL_CONTENTS).unwrap_or(0), link));
        } else {
            found(Reference::Object(value, link));
        }
    }

    /// The frame of a frame object.
    pub fn frame_in(&self, object: u64) -> Option<u64> {
        const FRAME: u64 = 24;
        if self.minor >= 11 { self.pointer(object, FRAME) } else { Some(object) }
    }

    /// The frame inside a generator that has not ended. Before 3.11 a generator has a frame object instead.
    pub(super) fn frame_of_generator(&self, generator: u64) -> Option<u64> {
        /// From this state on, the generator is running or has ended.
        const NOT_WAITING: i8 = 4;
        let (state_offset, frame_offset) = if self.minor == 11 { (75, 80) } else { (67, 72) };
        let generator = generator + self.extra_bytes();
        let state = *self.memory.bytes(generator + state_offset, 1).first()? as i8;
        (self.minor >= 11 && state < NOT_WAITING).then_some(generator + frame_offset)
    }
}
