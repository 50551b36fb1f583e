//! The `.pdata` of Windows, which describes the instructions at the start of each function that set its frame up.

use crate::arch::unwind::FRAME_POINTER;
use crate::os::Module;
use crate::stack::rule::{Saves, Step};

const WORD: i64 = size_of::<usize>() as i64;

// The kinds of instruction.
const PUSH: u8 = 0;
const ALLOCATE_LARGE: u8 = 1;
const ALLOCATE_SMALL: u8 = 2;
const SET_FRAME_REGISTER: u8 = 3;
const SAVE: u8 = 4;
const SAVE_FAR: u8 = 5;
const EPILOGUE: u8 = 6;
const SAVE_VECTOR: u8 = 8;
const SAVE_VECTOR_FAR: u8 = 9;

/// What undoing those instructions has found. Distances count from the stack pointer, or once the instruction that
/// sets the frame pointer has been undone, from that.
#[derive(Default)]
struct Undone {
    counts_from_fp: bool,
    height: i64,
    saved_fp: Option<i64>,
}

pub struct Reader;

impl Reader {
    pub fn new() -> Option<Reader> {
        Some(Reader)
    }

    /// Returns how to find the top of the frame, and what is saved in it. A call is never among those instructions,
    /// so all of them have run.
    pub fn read(&mut self, module: &Module, pc: usize) -> Option<(Step, Saves)> {
        let (exports, mut undone) = (module.exports(), Undone::default());
        for part in exports.descriptions(exports.function_at((pc - module.bias) as u32)?) {
            if ![0, FRAME_POINTER].contains(&part.frame_register)
                || undone.undo(part.codes(), part.frame_offset).is_none()
            {
                return Some((Step::End, Saves::USUAL));
            }
        }
        let top = undone.height + WORD;
        let saves = Saves { return_address: -WORD, frame_pointer: undone.saved_fp.map_or(0, |place| place - top) };
        Some((if undone.counts_from_fp { Step::FromFp(top) } else { Step::FromSp(top) }, saves))
    }
}

impl Undone {
    /// Nothing for a frame that the system has made, or one that is not understood.
    fn undo(&mut self, mut codes: impl Iterator<Item = [u8; 2]>, frame_offset: i64) -> Option<()> {
        while let Some([_, code]) = codes.next() {
            let (kind, detail) = (code & 15, code >> 4);
            // An operand takes the room of one instruction if it counts words, and of two if it counts bytes.
            let mut operand = |is_far: bool| {
                let mut half = || codes.next().map(|half| i64::from(u16::from_le_bytes(half)));
                Some(if is_far { half()? | half()? << 16 } else { half()? * WORD })
            };
            match kind {
                PUSH => {
                    self.saved_fp = (detail == FRAME_POINTER).then_some(self.height).or(self.saved_fp);
                    self.height += WORD;
                }
                ALLOCATE_LARGE => self.height += operand(detail != 0)?,
                ALLOCATE_SMALL => self.height += (i64::from(detail) + 1) * WORD,
                SET_FRAME_REGISTER => (self.counts_from_fp, self.height) = (true, -frame_offset),
                SAVE | SAVE_FAR => {
                    let place = operand(kind == SAVE_FAR)? - frame_offset;
                    self.saved_fp = (detail == FRAME_POINTER).then_some(place).or(self.saved_fp);
                }
                SAVE_VECTOR | SAVE_VECTOR_FAR => _ = operand(kind == SAVE_VECTOR_FAR)?,
                EPILOGUE => {}
                _ => return None,
            }
        }
        Some(())
    }
}
