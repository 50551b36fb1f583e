//! All that a walk needs to know about one return address, packed into two words.

use super::cache::Value;
use leakline_wire::Frame;

/// How to find the top of a frame, just below which its return address lies.
#[derive(Clone, Copy)]
pub enum Step {
    /// The outermost frame, or one that can't be left.
    End,
    /// The top lies this far from the stack pointer.
    FromSp(i32),
    /// The top lies this far from the frame pointer.
    FromFp(i32),
    /// The function realigned its stack, and saved the top at this distance from the frame pointer.
    Realigned(i32),
    /// The kernel's frame under a signal handler.
    Signal,
    /// The code has no tables, so the frame pointer is tried. JITs usually keep one.
    Guess,
}

#[derive(Clone, Copy)]
pub struct Rule {
    /// The encoded [`Frame`].
    pub frame: u64,
    /// Which [`Step`] it is, and its distance.
    step: (u8, i32),
    /// Where the caller's frame pointer is saved, from the frame's top, or zero if it is still in its register.
    fp_offset: i16,
}

impl Rule {
    pub fn new(frame: Frame, step: Step, fp_offset: i16) -> Rule {
        let step = match step {
            Step::FromSp(size) => (0, size),
            Step::FromFp(size) => (1, size),
            Step::Realigned(offset) => (2, offset),
            Step::Signal => (3, 0),
            Step::Guess => (4, 0),
            Step::End => (5, 0),
        };
        Rule { frame: frame.encode(), step, fp_offset }
    }

    #[inline(always)]
    pub fn step(&self) -> Step {
        match self.step {
            (0, size) => Step::FromSp(size),
            (1, size) => Step::FromFp(size),
            (2, offset) => Step::Realigned(offset),
            (3, _) => Step::Signal,
            (4, _) => Step::Guess,
            _ => Step::End,
        }
    }

    #[inline(always)]
    pub fn place_of_saved_fp(&self, top: usize, fp: usize) -> Option<usize> {
        match self.step() {
            Step::Realigned(_) | Step::Guess => Some(fp),
            _ => (self.fp_offset != 0).then(|| top.wrapping_add_signed(self.fp_offset.into())),
        }
    }

    pub fn pack(&self) -> Value {
        [
            self.frame,
            u64::from(self.step.1 as u32) << 32 | u64::from(self.fp_offset as u16) << 16 | u64::from(self.step.0),
        ]
    }

    #[inline(always)]
    pub fn unpack([frame, rest]: Value) -> Rule {
        Rule { frame, step: (rest as u8, (rest >> 32) as i32), fp_offset: (rest >> 16) as i16 }
    }
}
