//! Turns a code object and a place in it into a [`PythonFrame`], and tells the collector the names of the code.
//!
//! The interpreter finds a line by reading the code's table from its start, so the answers are kept.

use super::c_api::{Object, read};
use super::interpreter::Interpreter;
use super::line_table;
use crate::os::{lasting, loader};
use crate::record::Channel;
use crate::stack::cache::Cache;
use leakline_wire::frame::{hash, mix};
use leakline_wire::python::Layout;
use leakline_wire::{Event, PythonFrame, pack_text};

const MAX_TEXT_BYTES: usize = 2048;
/// How many ids of code are remembered as announced. One that is pushed out is announced again.
const ANNOUNCED: usize = 1 << 13;

/// A line of Python code.
#[derive(Clone, Copy)]
pub struct Line {
    pub frame: PythonFrame,
    /// It is a part of the import system.
    pub imports: bool,
}

pub struct Lines {
    known: Cache<15>,
    announced: &'static mut [u64],
    text: &'static mut [u8],
    packed: &'static mut [u64],
}

impl Lines {
    pub fn new() -> Option<Lines> {
        /// All threads share it.
        static KNOWN: lasting::Lazy<Cache<15>> = lasting::Lazy::new();
        Some(Lines {
            known: *KNOWN.get(Cache::new)?,
            announced: lasting::words(ANNOUNCED)?,
            text: lasting::bytes(2 * MAX_TEXT_BYTES)?,
            packed: lasting::words(MAX_TEXT_BYTES / 4 + 1)?,
        })
    }

    pub fn forget_announced(&mut self) {
        // Pages that were never used stay untouched.
        self.announced.iter_mut().filter(|id| **id != 0).for_each(|id| *id = 0);
    }

    /// A hash of the instruction at an offset.
    ///
    /// # Safety
    /// `code` must be a live code object of this interpreter.
    #[inline(always)]
    pub unsafe fn key((code, offset): (Object, isize), layout: &Layout) -> u64 {
        // SAFETY: the caller vouches for it.
        let (name, file, first_line) = unsafe {
            (
                read::<u64>(code, layout.code_name),
                read::<u64>(code, layout.code_file),
                read::<u32>(code, layout.code_first_line),
            )
        };
        // The address of a code object goes to another once it has been freed, so its names are a part of the key.
        // So is a count that changes with the session, whose collector has to be told of all code anew.
        mix(
            code as u64 ^ u64::from(first_line) << 47,
            (name ^ file.rotate_left(24) ^ u64::from(loader::unloads())).wrapping_add((offset as u64) << 44),
        )
    }

    /// The line of the instruction at an offset.
    ///
    /// # Safety
    /// As for [`Lines::key`].
    #[inline(always)]
    pub unsafe fn at(
        &mut self,
        (code, offset): (Object, isize),
        (python, layout): (&Interpreter, &Layout),
        channel: &mut Channel,
    ) -> Line {
        // SAFETY: the caller vouches for it.
        let key = unsafe { Lines::key((code, offset), layout) };
        if let Some([frame, imports]) = self.known.get(key) {
            return Line { frame: PythonFrame(frame), imports: imports != 0 };
        }
        // SAFETY: the caller vouches for the code.
        unsafe { self.work_out(key, (code, offset), (python, layout), channel) }
    }

    /// # Safety
    /// As for [`Lines::at`].
    #[cold]
    unsafe fn work_out(
        &mut self,
        key: u64,
        (code, offset): (Object, isize),
        (python, layout): (&Interpreter, &Layout),
        channel: &mut Channel,
    ) -> Line {
        let (file, name) = self.text.split_at_mut(MAX_TEXT_BYTES);
        // SAFETY: a code object's file and name are strings.
        let [file_length, name_length] = unsafe {
            [utf8(read(code, layout.code_file), layout, file), utf8(read(code, layout.code_name), layout, name)]
        };
        let text = pack_text(&[&file[..file_length], &name[..name_length]], self.packed);
        let id = PythonFrame::code_id(hash(0, text));
        if std::mem::replace(&mut self.announced[id as usize % ANNOUNCED], id) != id {
            channel.write(0, Event::PythonCode { id, text });
        }
        // SAFETY: the caller vouches for the code.
        let number = unsafe { line_number(code, offset, python, layout) };
        let imports = file[..file_length].starts_with(b"<frozen importlib");
        let line = Line { frame: PythonFrame::new(id, number), imports };
        self.known.put(key, [line.frame.0, imports.into()]);
        line
    }
}

/// Zero for an instruction that has no line.
///
/// # Safety
/// `code` must be a live code object of this interpreter.
unsafe fn line_number(code: Object, offset: isize, python: &Interpreter, layout: &Layout) -> u32 {
    /// From the end of the header of a `bytes` to its contents, past its length and its hash.
    const CONTENTS: usize = 16;
    let Some(code_lines) = layout.code_lines else {
        return (python.line_of)(code, offset.clamp(-1, i32::MAX as isize) as i32).max(0) as u32;
    };
    // SAFETY: the table is a `bytes` that never changes, and that lives as long as its code.
    let (table, first_line) = unsafe {
        let fields = read::<Object>(code, code_lines) + layout.header_bytes;
        (std::slice::from_raw_parts((fields + CONTENTS) as _, read(fields, 0)), read(code, layout.code_first_line))
    };
    usize::try_from(offset).map_or(first_line, |offset| line_table::line_at(table, first_line, offset).unwrap_or(0))
}

/// Writes a compact `str` as UTF-8, as far as it fits, and returns the length.
///
/// # Safety
/// `string` must be a `str`.
unsafe fn utf8(string: Object, layout: &Layout, out: &mut [u8]) -> usize {
    // SAFETY: a compact string's characters follow its header, in units of its width.
    unsafe {
        let fields = string + layout.header_bytes;
        let (length, state) = (read::<usize>(fields, 0), layout.string_state(read(fields, 16)));
        let Some(data) = state.data.map(|offset| string + offset) else { return 0 };
        let mut used = 0;
        for index in 0..length {
            let point = match state.width {
                1 => read::<u8>(data, index).into(),
                2 => read::<u16>(data, index * 2).into(),
                _ => read::<u32>(data, index * 4),
            };
            let Some(room) = out.get_mut(used..used + 4) else { break };
            used += char::from_u32(point).unwrap_or(char::REPLACEMENT_CHARACTER).encode_utf8(room).len();
        }
        used
    }
}
