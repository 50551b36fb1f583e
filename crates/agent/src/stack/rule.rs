//! All that a walk needs to know about one return address, packed into two words.

use super::cache::Value;
use leakline_wire::Frame;

const WORD: i64 = size_of::<usize>() as i64;

/// How to find the top of a frame, below which its return address lies.
#[derive(Clone, Copy)]
pub enum Step {
    /// The outermost frame, or one that can't be left.
    End,
    /// The top lies this far from the stack pointer.
    FromSp(i64),
    /// The top lies this far from the frame pointer.
    FromFp(i64),
    /// The function realigned its stack, and saved the top at this distance from the frame pointer.
    Realigned(i64),
    /// The kernel's frame under a signal handler.
    Signal,
    /// The code has no tables, so the frame pointer is tried. JITs usually keep one.
    Guess,
}

/// Where a function has saved two of its caller's registers, from the top of its frame. Zero means that it has not.
#[derive(Clone, Copy)]
pub struct Saves {
    pub return_address: i64,
    pub frame_pointer: i64,
}

impl Saves {
    /// Those of a function that begins by saving both, as code from a JIT usually does.
    pub const USUAL: Saves = Saves { return_address: -WORD, frame_pointer: -2 * WORD };
}

/// Some bits of a packed rule, which hold a signed number of words.
#[derive(Clone, Copy)]
struct Field {
    shift: u32,
    bits: u32,
}

const KIND_MASK: u64 = 0b111;
/// The saved frame pointer is measured from the return address, since the two lie close together.
const FRAME_POINTER: Field = Field { shift: 3, bits: 12 };
const RETURN_ADDRESS: Field = Field { shift: 15, bits: 22 };
const DISTANCE: Field = Field { shift: 37, bits: 27 };

impl Field {
    /// Nothing if the bytes are too many, or are no whole words.
    fn pack(self, bytes: i64) -> Option<u64> {
        let packed = ((bytes / WORD) as u64 & ((1 << self.bits) - 1)) << self.shift;
        (self.unpack(packed) == bytes).then_some(packed)
    }

    #[inline(always)]
    fn unpack(self, packed: u64) -> i64 {
        ((packed << (u64::BITS - self.bits - self.shift)) as i64 >> (u64::BITS - self.bits)) * WORD
    }
}

#[derive(Clone, Copy)]
pub struct Rule {
    /// The encoded [`Frame`].
    pub frame: u64,
    /// Its [`Step`] and its [`Saves`].
    packed: u64,
}

impl Rule {
    /// A frame that is too large for a rule ends the stack.
    pub fn new(frame: Frame, step: Step, saves: Saves) -> Rule {
        let (kind, distance) = match step {
            Step::End => (0, 0),
            Step::FromSp(size) => (1, size),
            Step::FromFp(size) => (2, size),
            Step::Realigned(offset) => (3, offset),
            Step::Signal => (4, 0),
            Step::Guess => (5, 0),
        };
        let between = if saves.frame_pointer == 0 { 0 } else { saves.frame_pointer.wrapping_sub(saves.return_address) };
        let fields = [(DISTANCE, distance), (RETURN_ADDRESS, saves.return_address), (FRAME_POINTER, between)];
        let packed = fields.into_iter().try_fold(kind, |packed, (field, bytes)| Some(packed | field.pack(bytes)?));
        Rule { frame: frame.encode(), packed: packed.unwrap_or(0) }
    }

    #[inline(always)]
    pub fn step(&self) -> Step {
        let distance = DISTANCE.unpack(self.packed);
        match self.packed & KIND_MASK {
            1 => Step::FromSp(distance),
            2 => Step::FromFp(distance),
            3 => Step::Realigned(distance),
            4 => Step::Signal,
            5 => Step::Guess,
            _ => Step::End,
        }
    }

    /// Nothing if the return address is still in its register.
    #[inline(always)]
    pub fn place_of_return_address(&self, top: usize) -> Option<usize> {
        let offset = RETURN_ADDRESS.unpack(self.packed) as isize;
        (offset != 0).then(|| top.wrapping_add_signed(offset))
    }

    #[inline(always)]
    pub fn place_of_saved_fp(&self, top: usize, fp: usize) -> Option<usize> {
        let [to_return_address, between] = [RETURN_ADDRESS, FRAME_POINTER].map(|field| field.unpack(self.packed));
        match self.step() {
            Step::Realigned(_) => Some(fp),
            _ => (between != 0).then(|| top.wrapping_add_signed((to_return_address + between) as isize)),
        }
    }

    pub fn pack(&self) -> Value {
        [self.frame, self.packed]
    }

    #[inline(always)]
    pub fn unpack([frame, packed]: Value) -> Rule {
        Rule { frame, packed }
    }
}
