//! Frames, as they travel: one word each, which means the same in every thread and process of a run.
//!
//! A thread sends only how its stack has changed, and the collector keeps a copy. So neither side needs a table of
//! all the stacks that there have been. Those that keep coming get a number.

/// No stack has more frames than this. A deeper one is sent without its outermost.
pub const MAX_DEPTH: usize = 1025;
/// The numbers of one ring's stacks are below this.
pub const MAX_NUMBERS: usize = 1 << 16;

/// Which of its thread's two stacks an event happened at.
pub mod at {
    /// Neither: the event has no stack.
    pub const NOWHERE: u32 = 0;
    /// The native stack, with the Python stack woven in.
    pub const BOTH_STACKS: u32 = 1;
    /// The Python stack alone. The thread is importing, and its native stack has not been looked at.
    pub const PYTHON_STACK: u32 = 2;
    /// Not looked at, in a storm. It is taken to be near the native stack that was looked at last.
    pub const SKIPPED_STACK: u32 = 3;
    /// Not looked at: an interpreter made the block only because the agent has a callback in it.
    pub const CALLBACK: u32 = 4;
    /// This plus a number stands for the stacks that were [given it](crate::Event::Numbered).
    pub const FIRST_NUMBER: u32 = 5;
}

/// One frame of a native stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Frame {
    /// A return address in the module with this id, counted from the module's base.
    #[allow(missing_docs)]
    Native { code: Code, module: u32, offset: u32 },
    /// Code in no module, such as a JIT's.
    Unknown,
    /// A call of the device API function with this number. The frames inside it are the driver's.
    Api(u16),
    /// One of the agent's own, which is never shown.
    Agent,
    /// The phase with this number. Only the collector makes these.
    Phase(u32),
}

/// What native code is to a Python program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Code {
    /// Code that is no part of the interpreter.
    Plain,
    /// The interpreter's own code.
    Interpreter,
    /// The interpreter's function that runs Python frames.
    Evaluator,
}

impl Frame {
    /// A module's id has only these bits.
    pub const MODULE_MASK: u32 = (1 << 30) - 1;
    /// A device call that has led to another, inner one. Only the innermost has a name.
    pub const OUTER_API: Frame = Frame::Api(0);
    /// The two highest bits are a [`Code`], or both are set and the next 30 say which other frame it is.
    const NOT_NATIVE: u64 = 3 << 62;

    /// The frame as one word.
    pub const fn encode(self) -> u64 {
        match self {
            Frame::Native { code, module, offset } => {
                (code as u64) << 62 | ((module & Self::MODULE_MASK) as u64) << 32 | offset as u64
            }
            Frame::Unknown => Self::NOT_NATIVE,
            Frame::Api(function) => Self::NOT_NATIVE | 1 << 32 | function as u64,
            Frame::Agent => Self::NOT_NATIVE | 2 << 32,
            Frame::Phase(number) => Self::NOT_NATIVE | 3 << 32 | number as u64,
        }
    }

    /// Reads back [`Frame::encode`].
    #[inline(always)]
    pub const fn decode(word: u64) -> Frame {
        let (module, offset) = ((word >> 32) as u32 & Self::MODULE_MASK, word as u32);
        match (word >> 62, module) {
            (0, _) => Frame::Native { code: Code::Plain, module, offset },
            (1, _) => Frame::Native { code: Code::Interpreter, module, offset },
            (2, _) => Frame::Native { code: Code::Evaluator, module, offset },
            (_, 1) => Frame::Api(word as u16),
            (_, 2) => Frame::Agent,
            (_, 3) => Frame::Phase(offset),
            _ => Frame::Unknown,
        }
    }
}

/// One frame of a Python stack: the id of its code, its line, and whether a call of the evaluator began with it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PythonFrame(pub u64);

impl PythonFrame {
    /// A frame that the interpreter keeps for itself, and that has no code to show.
    pub const NONE: PythonFrame = PythonFrame(0);
    const LINE_BITS: u32 = 19;
    const CODE_SHIFT: u32 = Self::LINE_BITS + 1;

    /// The id for code whose file and name have this hash.
    pub const fn code_id(hash: u64) -> u64 {
        hash >> Self::CODE_SHIFT
    }

    /// The frame at a line of the code with this id. A line past half a million counts as unknown, which is 0.
    pub const fn new(code: u64, line: u32) -> PythonFrame {
        let line = if line >> Self::LINE_BITS == 0 { line } else { 0 };
        PythonFrame(code << Self::CODE_SHIFT | (line as u64) << 1)
    }

    /// The same line, with or without a call of the evaluator beginning there.
    pub const fn with_entry(self, is_entry: bool) -> PythonFrame {
        PythonFrame(self.0 & !1 | is_entry as u64)
    }

    /// The id of its code.
    pub const fn code(self) -> u64 {
        self.0 >> Self::CODE_SHIFT
    }

    /// Its line, or 0.
    pub const fn line(self) -> u32 {
        (self.0 >> 1) as u32 & ((1 << Self::LINE_BITS) - 1)
    }

    /// Whether a call of the evaluator began with it.
    pub const fn is_entry(self) -> bool {
        self.0 & 1 == 1
    }
}

/// A hash of two words that is never zero.
#[inline(always)]
pub fn mix(a: u64, b: u64) -> u64 {
    let product = u128::from(a ^ 0x243f_6a88_85a3_08d3) * u128::from(b ^ 0x9e37_79b9_7f4a_7c15);
    (product as u64 ^ (product >> 64) as u64) | 1 << 63
}

/// A hash of a list of words that is never zero.
pub fn hash(seed: u64, words: &[u64]) -> u64 {
    words.iter().fold(mix(seed, 0), |hash, &word| mix(hash, word))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn frames_survive_their_encoding() {
        let native = |code| Frame::Native { code, module: Frame::MODULE_MASK, offset: u32::MAX };
        let others = [Frame::Unknown, Frame::Agent, Frame::OUTER_API, Frame::Api(1023), Frame::Phase(70_000)];
        for frame in [Code::Plain, Code::Interpreter, Code::Evaluator].map(native).into_iter().chain(others) {
            assert_eq!(Frame::decode(frame.encode()), frame);
        }
        let code = PythonFrame::code_id(u64::MAX);
        let frame = PythonFrame::new(code, 500_000).with_entry(true);
        assert_eq!((frame.code(), frame.line(), frame.is_entry()), (code, 500_000, true));
        assert_eq!(PythonFrame::new(code, 600_000), PythonFrame::new(code, 0));
    }
}
