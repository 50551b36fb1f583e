//! Finds the [`Rule`] for a return address, and tells the collector of each module that turns up.

use super::cache::{Cache, Value};
use super::interpreter::Interpreter;
use super::rule::{Rule, Saves, Step};
use super::tables;
use crate::arch;
use crate::os::{self, Module, lasting};
use crate::record::Channel;
use leakline_wire::frame::{Code, hash};
use leakline_wire::{Event, Frame, pack_text};

/// What all threads have worked out. Keys have the number of unloads in them, so an unload makes every entry stale.
#[derive(Clone, Copy)]
struct Known {
    /// The rule for each return address. A compiler passes through some tens of thousands.
    rules: Cache<15>,
    /// The modules that the collector has been told of: their ids, and whether they are the interpreter.
    modules: Cache<9>,
}

pub struct Rules {
    known: Known,
    tables: tables::Reader,
    /// Room for a module's path, and for the text of the event that announces it.
    path: &'static mut [u8],
    text: &'static mut [u64],
}

#[inline(always)]
fn key(address: usize, unloads: u32) -> u64 {
    address as u64 ^ u64::from(unloads).wrapping_mul(0xbf58_476d_1ce4_e5b9)
}

impl Rules {
    pub fn new() -> Option<Rules> {
        static KNOWN: lasting::Lazy<Known> = lasting::Lazy::new();
        Some(Rules {
            known: *KNOWN.get(|| Some(Known { rules: Cache::new()?, modules: Cache::new()? }))?,
            tables: tables::Reader::new()?,
            path: lasting::bytes(2 * os::MAX_PATH_BYTES)?,
            text: lasting::words(1024)?,
        })
    }

    #[inline(always)]
    pub fn at<I: Interpreter>(&mut self, pc: usize, unloads: u32, channel: &mut Channel) -> Rule {
        match self.known.rules.get(key(pc, unloads)) {
            Some(packed) => Rule::unpack(packed),
            None => self.work_out::<I>(pc, unloads, channel),
        }
    }

    #[cold]
    fn work_out<I: Interpreter>(&mut self, pc: usize, unloads: u32, channel: &mut Channel) -> Rule {
        let without_tables = || {
            // SAFETY: the bytes have just been found readable.
            let read_code = || (os::readable_bytes(pc, 8) == 8).then(|| unsafe { (pc as *const [u8; 8]).read() });
            (if arch::unwind::is_return_from_signal(read_code) { Step::Signal } else { Step::Guess }, Saves::USUAL)
        };
        // This one is not cached, since a module may be loaded there later.
        let Some(module) = Module::at(pc - 1) else {
            let (step, saves) = without_tables();
            return Rule::new(Frame::Unknown, step, saves);
        };
        let frame = if arch::is_in_entry_code(pc) {
            Frame::OUTER_API
        } else if module.exports().is_agent() {
            Frame::Agent
        } else {
            self.frame::<I>(&module, pc.wrapping_sub(module.bias) as u64, unloads, channel)
        };
        let (step, saves) = self.tables.read(&module, pc - 1).unwrap_or_else(without_tables);
        let rule = Rule::new(frame, step, saves);
        self.known.rules.put(key(pc, unloads), rule.pack());
        rule
    }

    /// The frame for an address of a module's file. A frame has room for 32 bits of it, and the module's id for the
    /// rest.
    fn frame<I: Interpreter>(&mut self, module: &Module, address: u64, unloads: u32, channel: &mut Channel) -> Frame {
        let base = address >> 32 << 32;
        let key = key(module.key() ^ (base << 16) as usize, unloads);
        let [id, is_interpreter] = self.known.modules.get(key).unwrap_or_else(|| {
            let announced = self.announce::<I>(module, base, channel);
            self.known.modules.put(key, announced);
            announced
        });
        let code = match I::evaluator_in(module) {
            Some(evaluator) if evaluator.contains(&module.main_part_of(address)) => Code::Evaluator,
            _ if is_interpreter != 0 => Code::Interpreter,
            _ => Code::Plain,
        };
        Frame::Native { code, module: id as u32, offset: address as u32 }
    }

    /// Tells the collector of a module. Its id is a hash, and so is the same wherever and whenever it is loaded.
    fn announce<I: Interpreter>(&mut self, module: &Module, base: u64, channel: &mut Channel) -> Value {
        I::notice(module, channel);
        let mut hex = [0; 128];
        let build_id = module.build_id().unwrap_or_default();
        let digits = build_id.iter().flat_map(|byte| [byte >> 4, byte & 15]);
        let length = hex.iter_mut().zip(digits).map(|(out, digit)| *out = b"0123456789abcdef"[digit as usize]).count();
        let path = module.path(self.path);
        let name = path.rsplit(|&byte| byte == b'/').next().unwrap_or_default();
        let is_interpreter = I::evaluator_in(module).is_some() && I::is_its_own_file(name);
        let text = pack_text(&[path, &hex[..length]], self.text);
        let id = hash(base, text) & u64::from(Frame::MODULE_MASK);
        channel.write(0, Event::Module { id, base, is_interpreter, text });
        [id, is_interpreter.into()]
    }
}
