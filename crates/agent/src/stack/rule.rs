//! For a return address: which module it lies in, and how to get to the calling frame. From `.eh_frame`, cached.

use crate::channel::Channel;
use crate::os::module::Module;
use crate::os::{Pages, PagesBox};
use gimli::{CfaRule, RegisterRule, UnwindContext, UnwindSection, X86_64};
use leakline_wire::{Event, Frame, pack_text};

/// How to find the top of a frame, just below which its return address lies.
#[derive(Clone, Copy)]
#[repr(u32)]
pub enum Step {
    /// The outermost frame, or one that can't be left.
    End = 0,
    FromSp(i32),
    FromBp(i32),
    /// The function realigned its stack, and saved the top at this distance from the frame pointer.
    Realigned(i32),
    /// The kernel's frame under a signal handler.
    Signal,
    /// No tables. JITs usually keep frame pointers.
    Guess,
}

#[derive(Clone, Copy)]
pub struct Rule {
    pc: usize,
    frame: u64,
    step: Step,
    /// Where the caller's frame pointer is saved, from the frame's top. Zero: it is still in its register.
    bp_offset: i32,
    in_agent: bool,
}

impl Rule {
    /// The frame to show. The agent's own have none.
    pub fn frame(&self) -> Option<Frame> {
        (!self.in_agent).then_some(Frame::decode(self.frame))
    }

    pub fn step(&self) -> Step {
        self.step
    }

    pub fn saved_bp(&self, top: usize, bp: usize) -> Option<usize> {
        match self.step {
            Step::Realigned(_) | Step::Guess => Some(bp),
            _ => (self.bp_offset != 0).then(|| top.wrapping_add_signed(self.bp_offset as isize)),
        }
    }
}

/// Room for gimli's rows without a heap, and small, since gimli also copies rows onto the stack.
struct Storage;

impl gimli::UnwindContextStorage<usize> for Storage {
    type Rules = [(gimli::Register, RegisterRule<usize>); 32];
    type Stack = [gimli::UnwindTableRow<usize, Self>; 4];
}

pub struct Rules {
    cache: Pages<Rule>,
    context: &'static mut UnwindContext<usize, Storage>,
    /// The keys of the modules that this ring has numbered.
    modules: Pages<u64>,
    modules_used: usize,
    path: Pages<u8>,
    text: Pages<u64>,
}

impl Rules {
    const CACHED: usize = 1 << 13;

    pub fn new() -> Option<Rules> {
        Some(Rules {
            // SAFETY: zero is a rule for address 0, with the step `End`.
            cache: unsafe { Pages::zeroed(Self::CACHED)? },
            context: UnwindContext::new_in().leak_in_pages()?,
            modules: Pages::words(Frame::MAX_MODULES.into())?,
            modules_used: 0,
            path: Pages::bytes(2 * libc::PATH_MAX as usize)?,
            text: Pages::words(1024)?,
        })
    }

    pub fn forget(&mut self) {
        self.cache.iter_mut().filter(|rule| rule.pc != 0).for_each(|rule| rule.pc = 0);
        self.modules_used = 0;
    }

    pub fn at(&mut self, pc: usize, channel: &mut Channel) -> Rule {
        let index = pc.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (usize::BITS - Self::CACHED.ilog2());
        if self.cache[index].pc == pc {
            return self.cache[index];
        }
        let unknown = Rule { pc, frame: Frame::Unknown.encode(), step: Step::Guess, bp_offset: 0, in_agent: false };
        // Not cached, since a module may be loaded there later.
        let Some(module) = Module::at(pc - 1) else { return unknown };
        let Some(number) = self.number(&module, channel) else { return unknown };
        let (step, bp_offset) = self.read_tables(&module, pc - 1).unwrap_or((Step::Guess, 0));
        let (frame, in_agent) = match crate::hook::is_in_entry_code(pc) {
            true => (Frame::OUTER_API, false),
            false => (
                Frame::Native { module: number, address: pc.wrapping_sub(module.bias) as u64 },
                module.exports().is_agent(),
            ),
        };
        self.cache[index] = Rule { pc, frame: frame.encode(), step, bp_offset, in_agent };
        self.cache[index]
    }

    fn number(&mut self, module: &Module, channel: &mut Channel) -> Option<u16> {
        if let Some(known) = self.modules[..self.modules_used].iter().position(|&key| key == module.key() as u64) {
            return Some(known as u16);
        }
        let number = self.modules_used;
        *self.modules.get_mut(number)? = module.key() as u64;
        self.modules_used += 1;
        let mut hex = [0; 128];
        let digits = module.build_id().unwrap_or_default().iter().flat_map(|byte| [byte >> 4, byte & 15]);
        let length = hex.iter_mut().zip(digits).map(|(out, digit)| *out = b"0123456789abcdef"[digit as usize]).count();
        let text = pack_text(&[module.path(&mut self.path), &hex[..length]], &mut self.text);
        channel.write(0, Event::Module { number: number as u64, text });
        crate::python::notice(module, number as u16, channel);
        Some(number as u16)
    }

    fn read_tables(&mut self, module: &Module, pc: usize) -> Option<(Step, i32)> {
        let header = module.eh_frame_header()?;
        let bases = gimli::BaseAddresses::default().set_eh_frame_hdr(header.as_ptr() as u64);
        let header = gimli::EhFrameHdr::new(header, gimli::LittleEndian).parse(&bases, 8).ok()?;
        let start = header.eh_frame_ptr().direct().ok()?;
        let (bytes, bases) = (module.bytes_from(start as usize)?, bases.set_eh_frame(start));
        let section = gimli::EhFrame::new(bytes, gimli::LittleEndian);
        let entry =
            header.table()?.fde_for_address(&section, &bases, pc as u64, gimli::EhFrame::cie_from_offset).ok()?;
        if entry.is_signal_trampoline() {
            return Some((Step::Signal, 0));
        }
        let row = entry.unwind_info_for_address(&section, &bases, self.context, pc as u64).ok()?;
        let step = match *row.cfa() {
            _ if row.register(X86_64::RA) != RegisterRule::Offset(-8) => Step::End,
            CfaRule::RegisterAndOffset { register: X86_64::RSP, offset } => Step::FromSp(offset.try_into().ok()?),
            CfaRule::RegisterAndOffset { register: X86_64::RBP, offset } => Step::FromBp(offset.try_into().ok()?),
            CfaRule::RegisterAndOffset { .. } => Step::End,
            // DW_OP_breg6 with a one-byte negative offset, then DW_OP_deref.
            CfaRule::Expression(code) => match *bytes.get(code.offset..code.offset + code.length)? {
                [0x76, offset @ 0x40..0x80, 0x06] => Step::Realigned(i32::from(offset) - 0x80),
                _ => Step::End,
            },
        };
        match row.register(X86_64::RBP) {
            RegisterRule::Offset(offset) => Some((step, offset.try_into().ok()?)),
            _ => Some((step, 0)),
        }
    }
}
