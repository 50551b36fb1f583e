//! For a return address: which module it lies in, and how to get to the calling frame. From `.eh_frame`, cached.

use super::cache::{Cache, Value};
use crate::channel::Channel;
use crate::os::lasting;
use crate::os::module::Module;
use gimli::{CfaRule, RegisterRule, UnwindContext, UnwindSection, X86_64};
use leakline_wire::frame::{Code, hash};
use leakline_wire::{Event, Frame, pack_text};
use std::sync::OnceLock;

/// How to find the top of a frame, just below which its return address lies.
#[derive(Clone, Copy)]
pub enum Step {
    /// The outermost frame, or one that can't be left.
    End,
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
    /// The encoded [`Frame`].
    pub frame: u64,
    /// Which [`Step`] it is, and its distance.
    step: (u8, i32),
    /// Where the caller's frame pointer is saved, from the frame's top. Zero: it is still in its register.
    bp_offset: i16,
}

impl Rule {
    fn new(frame: Frame, step: Step, bp_offset: i16) -> Rule {
        let step = match step {
            Step::FromSp(size) => (0, size),
            Step::FromBp(size) => (1, size),
            Step::Realigned(offset) => (2, offset),
            Step::Signal => (3, 0),
            Step::Guess => (4, 0),
            Step::End => (5, 0),
        };
        Rule { frame: frame.encode(), step, bp_offset }
    }

    #[inline(always)]
    pub fn step(&self) -> Step {
        match self.step {
            (0, size) => Step::FromSp(size),
            (1, size) => Step::FromBp(size),
            (2, offset) => Step::Realigned(offset),
            (3, _) => Step::Signal,
            (4, _) => Step::Guess,
            _ => Step::End,
        }
    }

    #[inline(always)]
    pub fn saved_bp(&self, top: usize, bp: usize) -> Option<usize> {
        match self.step() {
            Step::Realigned(_) | Step::Guess => Some(bp),
            _ => (self.bp_offset != 0).then(|| top.wrapping_add_signed(self.bp_offset.into())),
        }
    }

    fn pack(&self) -> Value {
        [
            self.frame,
            u64::from(self.step.1 as u32) << 32 | u64::from(self.bp_offset as u16) << 16 | u64::from(self.step.0),
        ]
    }

    #[inline(always)]
    fn unpack([frame, rest]: Value) -> Rule {
        Rule { frame, step: (rest as u8, (rest >> 32) as i32), bp_offset: (rest >> 16) as i16 }
    }
}

/// Room for gimli's rows without a heap, and small, since gimli also copies rows onto the stack.
struct Storage;

impl gimli::UnwindContextStorage<usize> for Storage {
    type Rules = [(gimli::Register, RegisterRule<usize>); 32];
    type Stack = [gimli::UnwindTableRow<usize, Self>; 4];
}

/// What all threads have worked out. Keys have the number of unloads in them, so an unload makes every entry stale.
#[derive(Clone, Copy)]
struct Known {
    /// By return address. A compiler passes through some tens of thousands.
    rules: Cache<15>,
    /// The modules that the collector has been told of: their ids, and whether they are the interpreter.
    modules: Cache<9>,
}

pub struct Rules {
    known: Known,
    context: &'static mut UnwindContext<usize, Storage>,
    path: &'static mut [u8],
    text: &'static mut [u64],
}

#[inline(always)]
fn key(address: usize, unloads: u32) -> u64 {
    address as u64 ^ u64::from(unloads).wrapping_mul(0xbf58_476d_1ce4_e5b9)
}

impl Rules {
    pub fn new() -> Option<Rules> {
        /// It is set as the process starts.
        static KNOWN: OnceLock<Option<Known>> = OnceLock::new();
        Some(Rules {
            known: (*KNOWN.get_or_init(|| Some(Known { rules: Cache::new()?, modules: Cache::new()? })))?,
            context: lasting::keep(UnwindContext::new_in())?,
            path: lasting::bytes(2 * libc::PATH_MAX as usize)?,
            text: lasting::words(1024)?,
        })
    }

    #[inline(always)]
    pub fn at(&mut self, pc: usize, unloads: u32, channel: &mut Channel) -> Rule {
        match self.known.rules.get(key(pc, unloads)) {
            Some(packed) => Rule::unpack(packed),
            None => self.work_out(pc, unloads, channel),
        }
    }

    #[cold]
    fn work_out(&mut self, pc: usize, unloads: u32, channel: &mut Channel) -> Rule {
        // This one is not cached, since a module may be loaded there later.
        let Some(module) = Module::at(pc - 1) else { return Rule::new(Frame::Unknown, Step::Guess, 0) };
        let frame = if crate::hook::is_in_entry_code(pc) {
            Frame::OUTER_API
        } else if module.exports().is_agent() {
            Frame::Agent
        } else {
            self.frame(&module, pc.wrapping_sub(module.bias) as u64, unloads, channel)
        };
        let (step, bp_offset) = self.read_tables(&module, pc - 1).unwrap_or((Step::Guess, 0));
        let rule = Rule::new(frame, step, bp_offset);
        self.known.rules.put(key(pc, unloads), rule.pack());
        rule
    }

    /// The frame for an address of a module's file. A frame has room for 32 bits of it, and the module's id for the rest.
    fn frame(&mut self, module: &Module, address: u64, unloads: u32, channel: &mut Channel) -> Frame {
        let base = address >> 32 << 32;
        let key = key(module.key() ^ (base << 16) as usize, unloads);
        let [id, is_interpreter] = self.known.modules.get(key).unwrap_or_else(|| {
            let announced = self.announce(module, base, channel);
            self.known.modules.put(key, announced);
            announced
        });
        let code = match crate::python::evaluator_in(module) {
            Some(evaluator) if evaluator.contains(&address) => Code::Evaluator,
            _ if is_interpreter != 0 => Code::Interpreter,
            _ => Code::Plain,
        };
        Frame::Native { code, module: id as u32, offset: address as u32 }
    }

    /// Tells the collector of a module. Its id is a hash, and so is the same wherever and whenever it is loaded.
    fn announce(&mut self, module: &Module, base: u64, channel: &mut Channel) -> Value {
        crate::python::notice(module, channel);
        let mut hex = [0; 128];
        let digits = module.build_id().unwrap_or_default().iter().flat_map(|byte| [byte >> 4, byte & 15]);
        let length = hex.iter_mut().zip(digits).map(|(out, digit)| *out = b"0123456789abcdef"[digit as usize]).count();
        let path = module.path(self.path);
        // A program that has the interpreter linked in is still the user's code.
        let name = path.rsplit(|&byte| byte == b'/').next().unwrap_or_default();
        let is_interpreter =
            crate::python::evaluator_in(module).is_some() && name.windows(6).any(|part| part == b"python");
        let text = pack_text(&[path, &hex[..length]], self.text);
        let id = hash(base, text) & u64::from(Frame::MODULE_MASK);
        channel.write(0, Event::Module { id, base, is_interpreter, text });
        [id, is_interpreter.into()]
    }

    fn read_tables(&mut self, module: &Module, pc: usize) -> Option<(Step, i16)> {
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
