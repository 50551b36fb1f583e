//! The collector's copy, or *shadow*, of one thread's stacks. The agent sends only how a stack differs from the last.

use super::{Path, Stack};
use leakline_wire::frame::{Code, MAX_DEPTH, at, mix};
use leakline_wire::{Frame, PythonFrame};

/// How many of the interpreter's innermost frames tell sites apart: enough to tell a list from a string.
const TELLING_FRAMES: usize = 2;
/// A trunk ends this many frames inside its last landmark, so that it says what was called there.
const PAST_LANDMARK: u16 = 3;
/// Only the outermost landmarks count, or a user's own recursion would have a trunk for each of its stacks.
const MAX_LANDMARKS: u16 = 6;
/// A trunk without landmarks has this many frames. A native one then reaches the function that `main` has called.
const PLAIN_TRUNK: u16 = 6;

/// The outer part of a stack, under which it is folded if there is no room for it.
///
/// It goes by the stack alone, so a stack is folded into the same site in every pass. Its landmarks are the user's own
/// lines of Python, and device calls: whose memory it is depends on those.
#[derive(Clone, Copy, Default)]
pub struct Trunk {
    pub hash: u64,
    /// How many frames of each stack it has.
    pub(super) native: u16,
    pub(super) python: u16,
}

/// One frame of a shadow, with what is known of the stack up to it.
#[derive(Clone, Copy, Default)]
struct Level {
    frame: u64,
    /// The hash of this frame and those outside it, or zero if none counts.
    hash: u64,
    /// The same without the interpreter's frames. It reaches one line in many ways, and changes them as it warms up.
    plain_hash: u64,
    /// Once it has been surveyed: how many landmarks there are up to here, and the depth of the last.
    landmarks: (u16, u16),
}

/// How a frame goes into the two hashes of a [`Level`].
struct Hashing {
    /// The frame without the bits that tell no stacks apart.
    essence: u64,
    in_hash: bool,
    in_plain_hash: bool,
}

impl Hashing {
    #[inline(always)]
    fn native(word: u64) -> Hashing {
        match Frame::decode(word) {
            Frame::Native { code, .. } => Hashing { essence: word, in_hash: true, in_plain_hash: code == Code::Plain },
            Frame::Agent => Hashing { essence: word, in_hash: false, in_plain_hash: false },
            _ => Hashing { essence: word, in_hash: true, in_plain_hash: true },
        }
    }

    #[inline(always)]
    fn python(word: u64) -> Hashing {
        let frame = PythonFrame(word);
        Hashing { essence: frame.with_entry(false).0, in_hash: frame != PythonFrame::NONE, in_plain_hash: false }
    }
}

/// The native stack of a thread, or its Python stack.
#[derive(Default)]
struct Shadow {
    /// Its frames, outermost first.
    levels: Vec<Level>,
    /// The stack that was saved last, and how many levels it still has in common with this one.
    saved: Path,
    unchanged: usize,
    /// How many levels have their landmarks counted.
    surveyed: usize,
}

impl Shadow {
    /// Keeps the outermost `kept` frames, and puts `frames` inside them, which come innermost first. `hashing` says how
    /// each goes into the hashes. Returns nothing if no agent would have sent such a change.
    #[inline(always)]
    fn change(&mut self, kept: u64, frames: &[u64], hashing: impl Fn(u64) -> Hashing) -> Option<()> {
        if kept > self.levels.len() as u64 || kept as usize + frames.len() > MAX_DEPTH {
            return None;
        }
        self.levels.truncate(kept as usize);
        self.unchanged = self.unchanged.min(self.levels.len());
        self.surveyed = self.surveyed.min(self.levels.len());
        let mut level = self.top();
        self.levels.extend(frames.iter().rev().map(|&frame| {
            let Hashing { essence, in_hash, in_plain_hash } = hashing(frame);
            level.frame = frame;
            level.hash = if in_hash { mix(level.hash, essence) } else { level.hash };
            level.plain_hash = if in_plain_hash { mix(level.plain_hash, essence) } else { level.plain_hash };
            level
        }));
        Some(())
    }

    #[inline(always)]
    fn top(&self) -> Level {
        self.levels.last().copied().unwrap_or_default()
    }

    /// The depth of its last landmark.
    fn last_landmark(&mut self, mut is_landmark: impl FnMut(u64) -> bool) -> Option<u16> {
        let (old, new) = self.levels.split_at_mut(self.surveyed);
        let (mut count, mut depth) = old.last().map_or((0, 0), |level| level.landmarks);
        for (level, its_depth) in new.iter_mut().zip(old.len() as u16 + 1..) {
            if count < MAX_LANDMARKS && is_landmark(level.frame) {
                (count, depth) = (count + 1, its_depth);
            }
            level.landmarks = (count, depth);
        }
        self.surveyed = self.levels.len();
        (count > 0).then_some(depth)
    }

    /// The stack as it is now. It shares its unchanged frames with the one that was saved before.
    fn save(&mut self) -> Path {
        let new = self.levels[self.unchanged..].iter().map(|level| level.frame).collect();
        self.saved = self.saved.outermost(self.unchanged).extended(new);
        self.unchanged = self.levels.len();
        self.saved.clone()
    }

    /// Makes it a stack that was saved.
    fn restore(&mut self, path: &Path, hashing: impl Fn(u64) -> Hashing) {
        self.change(0, &path.frames().collect::<Vec<_>>(), hashing);
        (self.saved, self.unchanged) = (path.clone(), self.levels.len());
    }

    /// The level at a depth, or the innermost.
    fn level(&self, depth: u16) -> Level {
        self.levels[..self.levels.len().min(depth.into())].last().copied().unwrap_or_default()
    }
}

/// Both stacks of one thread. Its methods take a value of [`at`], which says which of them an event was made at.
#[derive(Default)]
pub struct Shadows {
    native: Shadow,
    python: Shadow,
}

impl Shadows {
    /// Applies a change of the native stack. Returns nothing if no agent would have sent it.
    #[inline(always)]
    pub fn change_native(&mut self, kept: u64, frames: &[u64]) -> Option<()> {
        self.native.change(kept, frames, Hashing::native)
    }

    /// The same for the Python stack.
    #[inline(always)]
    pub fn change_python(&mut self, kept: u64, frames: &[u64]) -> Option<()> {
        self.python.change(kept, frames, Hashing::python)
    }

    /// The hash that tells the site of an event from others, by the stack that it is [`at`]. Zero for the empty stack.
    #[inline(always)]
    pub fn hash(&self, stacks: u32) -> u64 {
        let (native, python) = (self.native.top(), self.python.top().hash);
        match stacks {
            at::BOTH_STACKS if python == 0 => native.hash,
            at::BOTH_STACKS => {
                let is_interpreters = |level: &&Level| {
                    matches!(Frame::decode(level.frame), Frame::Native { code: Code::Interpreter, .. })
                };
                let telling = self.native.levels.iter().rev().take(TELLING_FRAMES).take_while(is_interpreters);
                telling.fold(mix(native.plain_hash, python), |hash, level| mix(hash, level.frame))
            }
            at::PYTHON_STACK => python,
            _ => 0,
        }
    }

    pub fn is_in_python(&self) -> bool {
        !self.python.levels.is_empty()
    }

    /// The stack that an event is [`at`].
    pub fn save(&mut self, stacks: u32) -> Stack {
        let native = if stacks == at::BOTH_STACKS { self.native.save() } else { Path::default() };
        let python = if has_python(stacks) { self.python.save() } else { Path::default() };
        Stack { native, python }
    }

    /// Makes them the stacks that were saved.
    pub fn restore(&mut self, stack: &Stack) {
        self.native.restore(&stack.native, Hashing::native);
        self.python.restore(&stack.python, Hashing::python);
    }

    /// The trunk of the stack that an event is [`at`]. `is_users` tells the user's Python code by its id.
    pub fn trunk(&mut self, stacks: u32, mut is_users: impl FnMut(u64) -> bool) -> Trunk {
        let past = |landmark: u16| landmark + PAST_LANDMARK;
        let users_line = self.python.last_landmark(|word| is_users(PythonFrame(word).code()));
        let call = self.native.last_landmark(|word| matches!(Frame::decode(word), Frame::Api(_)));
        let without_call = if self.python.levels.is_empty() { PLAIN_TRUNK } else { 0 };
        self.outermost(stacks, call.map_or(without_call, past), users_line.map_or(PLAIN_TRUNK, past))
    }

    /// At most so many outer frames of each part of the stack that an event is [`at`].
    pub fn outermost(&self, stacks: u32, native: u16, python: u16) -> Trunk {
        let native = if stacks == at::BOTH_STACKS { native.min(self.native.levels.len() as u16) } else { 0 };
        let python = if has_python(stacks) { python.min(self.python.levels.len() as u16) } else { 0 };
        Trunk { hash: mix(self.native.level(native).plain_hash, self.python.level(python).hash), native, python }
    }
}

fn has_python(stacks: u32) -> bool {
    [at::BOTH_STACKS, at::PYTHON_STACK].contains(&stacks)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn native(code: Code, offset: u32) -> u64 {
        Frame::Native { code, module: 1, offset }.encode()
    }

    fn hash_of(frames: &[u64], line: u32) -> u64 {
        let mut shadows = Shadows::default();
        shadows.change_native(0, frames).unwrap();
        shadows.change_python(0, &[PythonFrame::new(7, line).0]).unwrap();
        shadows.hash(at::BOTH_STACKS)
    }

    #[test]
    fn only_the_interpreters_innermost_frames_tell_sites_apart() {
        let [a, b, c, d] = [1, 2, 3, 4].map(|offset| native(Code::Interpreter, offset));
        let (evaluator, extension) = (native(Code::Evaluator, 5), native(Code::Plain, 6));
        assert_eq!(hash_of(&[a, b, c, evaluator], 1), hash_of(&[a, b, d, d, evaluator, c], 1));
        for other in [hash_of(&[a, c, evaluator], 1), hash_of(&[a, b, extension], 1), hash_of(&[a, b, evaluator], 2)] {
            assert_ne!(hash_of(&[a, b, evaluator], 1), other);
        }
    }

    #[test]
    fn a_stack_is_the_same_however_it_was_reached() {
        let [a, b, c, d] = [1, 2, 3, 4].map(|offset| native(Code::Plain, offset));
        let (mut whole, mut stepwise) = (Shadows::default(), Shadows::default());
        whole.change_native(0, &[c, b, a]).unwrap();
        stepwise.change_native(0, &[d, d, a]).unwrap();
        stepwise.save(at::BOTH_STACKS);
        stepwise.change_native(1, &[c, b]).unwrap();
        assert_eq!(whole.hash(at::BOTH_STACKS), stepwise.hash(at::BOTH_STACKS));
        assert_eq!(stepwise.save(at::BOTH_STACKS).native.frames().collect::<Vec<_>>(), [c, b, a]);
        assert_eq!(stepwise.change_native(4, &[]), None);
    }
}
