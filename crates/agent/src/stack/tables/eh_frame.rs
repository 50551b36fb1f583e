//! The `.eh_frame` of ELF.

use crate::arch::unwind::{self, FRAME_POINTER, RETURN_ADDRESS, STACK_POINTER};
use crate::os::{Module, lasting};
use crate::stack::rule::{Saves, Step};
use gimli::{CfaRule, NativeEndian, RegisterRule, UnwindContext, UnwindSection};
use std::mem::MaybeUninit;

/// Room for gimli's rows without a heap, and small, since gimli also copies rows onto the stack.
struct Storage;

impl gimli::UnwindContextStorage<usize> for Storage {
    type Rules = [(gimli::Register, RegisterRule<usize>); 32];
    type Stack = [gimli::UnwindTableRow<usize, Self>; 4];
}

type Context = UnwindContext<usize, Storage>;

/// Making a context takes most of the smallest stack that a thread can have. So one is made, and each thread gets a copy.
fn blank_context() -> Option<&'static Context> {
    #[inline(never)]
    fn make() -> Option<&'static Context> {
        Some(lasting::keep(Context::new_in())?)
    }
    static BLANK: lasting::Lazy<&Context> = lasting::Lazy::new();
    BLANK.get(make).copied()
}

/// Does what needs a large stack. It is for the thread that loads the agent.
pub fn prepare() {
    blank_context();
}

pub struct Reader(&'static mut Context);

impl Reader {
    pub fn new() -> Option<Reader> {
        let blank = blank_context()?;
        // SAFETY: any bytes are a valid `MaybeUninit`. With this storage a context owns nothing and points nowhere.
        unsafe {
            let place = lasting::zeroed::<MaybeUninit<Context>>(1)?.first_mut()?;
            place.as_mut_ptr().copy_from_nonoverlapping(blank, 1);
            Some(Reader(place.assume_init_mut()))
        }
    }

    /// Returns how to find the top of the frame, and what is saved in it.
    pub fn read(&mut self, module: &Module, pc: usize) -> Option<(Step, Saves)> {
        let header = module.eh_frame_header()?;
        let bases = gimli::BaseAddresses::default().set_eh_frame_hdr(header.as_ptr() as u64);
        let header = gimli::EhFrameHdr::new(header, NativeEndian).parse(&bases, size_of::<usize>() as u8).ok()?;
        let start = header.eh_frame_ptr().direct().ok()?;
        let (bytes, bases) = (module.bytes_from(start as usize)?, bases.set_eh_frame(start));
        let mut section = gimli::EhFrame::new(bytes, NativeEndian);
        section.set_vendor(unwind::VENDOR);
        let entry =
            header.table()?.fde_for_address(&section, &bases, pc as u64, gimli::EhFrame::cie_from_offset).ok()?;
        if entry.is_signal_trampoline() {
            return Some((Step::Signal, Saves::USUAL));
        }
        let row = entry.unwind_info_for_address(&section, &bases, self.0, pc as u64).ok()?;
        let step = match *row.cfa() {
            CfaRule::RegisterAndOffset { register: STACK_POINTER, offset } => Step::FromSp(offset),
            CfaRule::RegisterAndOffset { register: FRAME_POINTER, offset } => Step::FromFp(offset),
            CfaRule::RegisterAndOffset { .. } => Step::End,
            CfaRule::Expression(place) => {
                let expression = bytes.get(place.offset..place.offset + place.length)?;
                unwind::offset_of_saved_top(expression).map_or(Step::End, Step::Realigned)
            }
        };
        let offset_of = |register| if let RegisterRule::Offset(offset) = row.register(register) { offset } else { 0 };
        Some((step, Saves { return_address: offset_of(RETURN_ADDRESS), frame_pointer: offset_of(FRAME_POINTER) }))
    }
}
