//! Follows a thread's Python stack and tells the collector of it, as [`crate::stack`] does for the native one.
//! A thread's frames change only while it runs Python code itself, so it can read its own without the GIL.
//!
//! Importing a large package passes through a hundred thousand stacks that say nothing about a loop. All that
//! happens inside an import is put down to the line that asked for it.

use super::attach;
use super::c_api::{Object, read};
use super::interpreter::{self, Interpreter};
use super::lines::Lines;
use crate::os::{Module, lasting};
use crate::record::Channel;
use crate::stack::shadow::{MAX_LEVELS, MAX_WALKED, Shadow};
use crate::stack::{self, Interpreter as _, Reach};
use crate::{hash, intercept};
use leakline_wire::frame::mix;
use leakline_wire::python::{CodeCopies, Entry, Layout, Position, has_split_references};
use leakline_wire::{Event, PythonFrame};
use std::ops::Range;
use std::sync::atomic::Ordering::Acquire;
use std::sync::atomic::{AtomicUsize, fence};

/// The size of the table that finds a level by its frame's address.
const PLACES: usize = 512;
/// As a [`Reach`], inside an import. Every import ends in code that allocates.
const REACH_IN_IMPORTS: usize = 2;

/// A frame whose owner has this number or a higher one is the interpreter's own.
const FIRST_INTERNAL_OWNER: u8 = 3;

/// A frame, and the words of it that say where it is.
#[derive(Clone, Copy, PartialEq)]
struct Level {
    address: usize,
    code: usize,
    position: usize,
}

pub struct Frames {
    shadow: Shadow<Level>,
    /// For each level up to that of an import: the hash of it and those outside it, and the frame that the collector gets.
    hashes: &'static mut [u64],
    names: &'static mut [u64],
    /// How many levels have their frames. That is put off until the collector is told.
    named: usize,
    /// The hash of the stack.
    hash: u64,
    /// What the last walk met that was new, innermost first.
    walked: &'static mut [Level],
    /// Room for the frames of one event.
    frames: &'static mut [u64],
    /// The level that each frame last had, by a hash of its address.
    places: [u16; PLACES],
    /// The outermost level that is the import system's. The collector has none of those inside it.
    import: Option<usize>,
    /// The innermost frame's code and that code's name.
    innermost: Option<(Object, Object)>,
    lines: Lines,
    /// How many blocks have been counted since the stack last changed.
    blocks_here: u32,
}

impl Level {
    /// # Safety
    /// A live frame must lie at the address.
    #[inline(always)]
    unsafe fn of(address: usize, layout: &Layout) -> Level {
        // SAFETY: the caller vouches for it.
        unsafe {
            // An index is a half of the word that is read. A mask spares each frame a branch.
            let (at, mask) = match layout.position {
                Position::Index(at, _) => (at, u32::MAX as usize),
                Position::Pointer(at, _) => (at, usize::MAX),
            };
            Level { address, code: read(address, layout.frame_code), position: read::<usize>(address, at) & mask }
        }
    }

    #[inline(always)]
    fn is_at_same_instruction(&self, other: &Level) -> bool {
        (self.code ^ other.code) | (self.position ^ other.position) == 0
    }

    /// The frame's code, the offset of its instruction, and whether a call of the evaluator began with it. Nothing
    /// for a frame that the interpreter keeps for itself.
    ///
    /// # Safety
    /// The frame must be live.
    #[inline(always)]
    unsafe fn instruction(&self, python: &Interpreter, layout: &Layout) -> Option<(Object, isize, bool)> {
        // SAFETY: the frame and its caller are live. Its code is looked into only if it is a code object that is not
        // being freed.
        unsafe {
            let is_entry = match layout.entry {
                Entry::Every => true,
                Entry::Flag(flag) => read::<u8>(self.address, flag) != 0,
                Entry::Marker(owner) if read::<u8>(self.address, owner) >= FIRST_INTERNAL_OWNER => return None,
                Entry::Marker(owner) => {
                    let back = read(self.address, layout.frame_back);
                    back == 0 || read::<u8>(back, owner) >= FIRST_INTERNAL_OWNER
                }
            };
            // Since 3.14 the low bits are a tag.
            let code = self.code & !3;
            if code == 0 || !has_references(code, layout) || python.type_of(code) != python.code_type {
                return None;
            }
            let offset = match layout.position {
                Position::Index(_, unit) => self.position as i32 as isize * unit,
                Position::Pointer(_, own) => {
                    let copy = layout.code_copies.and_then(|copies| self.copy_of_instructions(code, copies));
                    self.position.wrapping_sub(copy.unwrap_or(code + own)) as isize
                }
            };
            Some((code, offset, is_entry))
        }
    }

    /// Where the instructions start that the frame runs, if they are a copy of those in its code object.
    ///
    /// # Safety
    /// The frame must be live, and this must be its code.
    unsafe fn copy_of_instructions(&self, code: Object, copies: CodeCopies) -> Option<usize> {
        // SAFETY: the frame is live, and so is its code, whose pointer to the array is an aligned word.
        let (index, pointer) = unsafe {
            (read::<u32>(self.address, copies.frame_index), AtomicUsize::from_ptr((code + copies.array) as _))
        };
        if index == 0 {
            return None;
        }
        // Another thread may put a longer array in its place, and the old one is freed a while later.
        loop {
            let array = pointer.load(Acquire);
            // SAFETY: the array has an entry for each frame's index. One that has just been freed is still mapped, as
            // mimalloc keeps the addresses of its arenas, and what is read from it is dropped.
            let start = unsafe { ((array + 8 * (1 + index as usize)) as *const usize).read_volatile() };
            fence(Acquire);
            if pointer.load(Acquire) == array {
                return Some(start);
            }
        }
    }
}

/// # Safety
/// An object must lie at the address, though it may be in the middle of being freed.
#[inline(always)]
unsafe fn has_references(object: Object, layout: &Layout) -> bool {
    // SAFETY: the caller vouches for it, and these are words of the header.
    unsafe {
        match layout.is_free_threaded() {
            true => has_split_references(read(object, 8), read(object, 16)),
            false => read::<u32>(object, 0) != 0,
        }
    }
}

impl stack::Interpreter for Frames {
    fn new() -> Option<Frames> {
        // SAFETY: a level is three integers.
        let (shadow, walked) = unsafe { (Shadow::new()?, lasting::zeroed(MAX_WALKED)?) };
        let lines = Lines::new()?;
        Some(Frames {
            shadow,
            hashes: lasting::words(MAX_LEVELS)?,
            names: lasting::words(MAX_LEVELS)?,
            named: 0,
            hash: 0,
            walked,
            frames: lasting::words(MAX_LEVELS)?,
            places: [0; PLACES],
            import: None,
            innermost: None,
            lines,
            blocks_here: 0,
        })
    }

    fn move_to_this_thread(&mut self) {
        self.empty();
    }

    fn move_to_new_session(&mut self) {
        self.lines.forget_announced();
    }

    /// Whether the thread was running Python code at the last update.
    #[inline(always)]
    fn is_active(&self) -> bool {
        !self.shadow.levels().is_empty()
    }

    /// Counts a block. Returns whether the thread runs no Python, or has made so many in one call of native code that
    /// this is no pass of the user's loop. A loop of that one call would by then have been seen to repeat.
    #[inline(always)]
    fn is_long_in_native_code(&mut self) -> bool {
        const LONG_CALL_BLOCKS: u32 = 65_536;
        self.blocks_here = self.blocks_here.saturating_add(1);
        !self.is_active() || self.blocks_here > LONG_CALL_BLOCKS
    }

    #[inline(always)]
    fn update(&mut self, reach: Reach, channel: &mut Channel) -> bool {
        match interpreter::running() {
            Some((python, layout)) => {
                let top = python.innermost_frame(layout);
                if !self.is_still_at(top, reach, layout) {
                    let was_importing = self.import.is_some();
                    self.look((top, reach), (python, layout));
                    if was_importing && self.import.is_none() {
                        self.leave_import(channel);
                    }
                }
            }
            None if self.shadow.levels().is_empty() => {}
            None => self.empty(),
        }
        self.import.is_some()
    }

    #[inline(always)]
    fn name(&mut self, channel: &mut Channel) -> bool {
        if self.import.is_none()
            && self.named < self.shadow.levels().len()
            && let Some(running) = interpreter::running()
        {
            self.name_levels(running, channel);
        }
        self.import.is_some()
    }

    #[inline(always)]
    fn hash(&self) -> u64 {
        self.hash
    }

    #[inline(always)]
    fn tell(&mut self, channel: &mut Channel) {
        let Some(kept) = self.shadow.begin_telling(self.named) else { return };
        let frames = &mut self.frames[..self.named - kept];
        frames.iter_mut().zip(self.names[..self.named].iter().rev()).for_each(|(frame, name)| *frame = *name);
        channel.write(0, Event::PythonStack { kept: kept as u64, frames });
    }

    fn notice(module: &Module, channel: &mut Channel) {
        interpreter::notice(module, channel);
    }

    fn evaluator_in(module: &Module) -> Option<Range<u64>> {
        interpreter::evaluator_in(module)
    }

    fn is_its_own_file(name: &[u8]) -> bool {
        name.windows(b"python".len()).any(|part| part == b"python")
    }

    #[inline(always)]
    fn poll(channel: &mut Channel) {
        attach::poll(channel);
    }

    fn announce(channel: &mut Channel) {
        interpreter::announce(channel);
    }

    fn is_running() -> bool {
        interpreter::running().is_some()
    }
}

impl Frames {
    fn empty(&mut self) {
        self.shadow.change(0, 0);
        (self.import, self.named, self.hash) = (None, 0, 0);
    }

    /// Whether nothing has changed since the last update. `top` is the innermost frame.
    #[inline(always)]
    fn is_still_at(&self, top: usize, reach: Reach, layout: &Layout) -> bool {
        let [outer @ .., last] = self.shadow.levels() else { return top == 0 };
        if last.address != top {
            return false;
        }
        // SAFETY: the thread's state leads to a live frame.
        let (level, back) = unsafe { (Level::of(top, layout), read(top, layout.frame_back)) };
        last.is_at_same_instruction(&level)
            && self.changed_caller((outer.len(), reach), back, layout).is_none()
            && !self.has_new_code(layout)
    }

    #[inline(never)]
    fn look(&mut self, (top, reach): (usize, Reach), (python, layout): (&Interpreter, &Layout)) {
        let depth = self.shadow.levels().len();
        let mut comparable = depth;
        loop {
            let (kept, count) = self.walk(top, (comparable, reach), layout);
            if (kept, count) == (depth, 0) && !self.has_new_code(layout) {
                return;
            }
            if (kept, count) == (depth, 0) {
                comparable = depth - 1;
            } else if let Some(levels) = self.shadow.change(kept, count) {
                levels.iter_mut().zip(self.walked[..count].iter().rev()).for_each(|(level, new)| *level = *new);
                return self.take_change(kept, (python, layout));
            } else {
                comparable = 0;
            }
        }
    }

    /// Whether the innermost frame's code has been freed and its address given to other code, which leaves the frames
    /// looking the same. That can hardly happen to a caller's code alone.
    #[inline(always)]
    fn has_new_code(&self, layout: &Layout) -> bool {
        // SAFETY: the innermost frame has just been found to have this code still.
        self.is_active() && self.innermost.is_some_and(|(code, name)| name != unsafe { read(code, layout.code_name) })
    }

    /// Walks outward until it meets one of the first so many levels, unchanged with all its callers. Returns how many
    /// levels stay, and how many are new.
    #[inline(always)]
    fn walk(&mut self, mut frame: usize, (mut comparable, reach): (usize, Reach), layout: &Layout) -> (usize, usize) {
        let mut count = 0;
        while frame != 0 && count < MAX_WALKED {
            // SAFETY: the thread's state leads to a live frame, and each of those to the next.
            let (level, back) = unsafe { (Level::of(frame, layout), read(frame, layout.frame_back)) };
            let index = usize::from(self.places[hash::place(frame, PLACES)]);
            if self.shadow.levels()[..comparable].get(index) == Some(&level) {
                match self.changed_caller((index, reach), back, layout) {
                    None => return (index + 1, count),
                    Some(changed) => comparable = changed,
                }
            }
            self.walked[count] = level;
            (frame, count) = (back, count + 1);
        }
        (0, count)
    }

    /// The innermost level outside the one at `index` that has changed. `back` is that one's caller now.
    #[inline(always)]
    fn changed_caller(&self, (index, reach): (usize, Reach), mut back: usize, layout: &Layout) -> Option<usize> {
        let start = match self.import {
            Some(import) if import + REACH_IN_IMPORTS < index => index - REACH_IN_IMPORTS,
            _ if reach == Reach::Glance => reach.start(index),
            // A level that has no name yet is never taken on trust, since naming it reads its code.
            _ => reach.start(index).min(self.named),
        };
        for (at, level) in self.shadow.levels()[start..index].iter().enumerate().rev() {
            // SAFETY: a frame that has returned may have been unmapped, but this one has been found to be the caller
            // of a live one.
            unsafe {
                // The compiler can't know that these two are the same, and so does not read through `back`. That lets
                // the processor fetch many frames at once.
                let [expected, address] = [(); 2].map(|_| (&raw const level.address).read_volatile());
                if back != expected || !level.is_at_same_instruction(&Level::of(address, layout)) {
                    return Some(start + at);
                }
                back = read(address, layout.frame_back);
            }
        }
        (start == 0 && back != 0 && !self.shadow.is_cut()).then_some(0)
    }

    /// Hashes the levels from `kept` on, which are new.
    #[inline(always)]
    fn take_change(&mut self, kept: usize, (python, layout): (&Interpreter, &Layout)) {
        (self.blocks_here, self.named) = (0, self.named.min(kept));
        (self.import, self.innermost) = (self.import.filter(|&import| import < kept), None);
        self.hash = self.import.or(kept.checked_sub(1)).map_or(0, |last| self.hashes[last]);
        for (index, level) in self.shadow.levels().iter().enumerate().skip(kept) {
            self.places[hash::place(level.address, PLACES)] = index as u16;
            if self.import.is_some() {
                continue;
            }
            // SAFETY: the walk has just met this frame, and so its code is live too.
            let key = unsafe {
                let instruction = level.instruction(python, layout);
                self.innermost = instruction.map(|(code, ..)| (code, read(code, layout.code_name)));
                instruction.map(|(code, offset, is_entry)| Lines::key((code, offset), layout) ^ u64::from(is_entry))
            };
            self.hash = mix(self.hash, key.unwrap_or(0));
            self.hashes[index] = self.hash;
        }
    }

    /// The level of an import has changed. Only the names of the new levels, which have just been walked, say whether
    /// the import goes on.
    #[cold]
    fn leave_import(&mut self, channel: &mut Channel) {
        if !self.name(channel) {
            intercept::apis().for_each(|api| api.python_has_imported());
        }
    }

    /// Names the levels that have no name yet, up to that of an import.
    #[inline(never)]
    fn name_levels(&mut self, (python, layout): (&Interpreter, &Layout), channel: &mut Channel) {
        for (index, level) in self.shadow.levels().iter().enumerate().skip(self.named) {
            (self.names[index], self.named) = (PythonFrame::NONE.0, index + 1);
            // SAFETY: the last update has found this frame live, and so its code is live too.
            let Some((code, offset, is_entry)) = (unsafe { level.instruction(python, layout) }) else { continue };
            // SAFETY: as above.
            let line = unsafe { self.lines.at((code, offset), (python, layout), channel) };
            self.names[index] = line.frame.with_entry(is_entry).0;
            if line.imports {
                (self.import, self.innermost, self.hash) = (Some(index), None, self.hashes[index]);
                return;
            }
        }
    }
}
