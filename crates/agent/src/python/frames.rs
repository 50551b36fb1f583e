//! A thread's Python stack. A thread's frames change only while it runs Python code itself, so it can read its own
//! without the GIL.
//!
//! Stacks and code objects are known by hashes. The collector hears of a stack when the thread comes to it, and of
//! what a hash stands for the first time.
//!
//! Importing a large package passes through a hundred thousand stacks that say nothing about a loop. All that
//! happens inside an import is put down to the line that asked for it.

use super::layout::{Entry, Layout, Position};
use super::{Interpreter, Object};
use crate::channel::Channel;
use crate::os::Pages;
use crate::stack::{Slot, mix};
use leakline_wire::{Event, pack_text};

const MAX_FRAMES: usize = 256;
const REMEMBERED: usize = 1 << 15;
const MAX_TEXT_BYTES: usize = 2048;

pub struct Frames {
    /// The stack that the collector takes this thread to be at. Zero: none.
    current: u64,
    importing: bool,
    /// While importing: the outermost frame of the import system, and where the slots from it outward start and end.
    import: (usize, usize, usize),
    /// The thread state that was last walked, and the first so many `slots`: if those are unchanged, so is the stack.
    walked: (usize, usize),
    slots: Pages<Slot>,
    /// Hashes that have been explained. One that is pushed out is explained again.
    sent: Pages<u64>,
    list: Pages<u64>,
    text: Pages<u8>,
    packed: Pages<u64>,
}

#[derive(Clone, Copy)]
struct Frame {
    address: usize,
    code: Object,
    /// Tells the code object from others that have had its address.
    key: u64,
    offset: isize,
    is_entry: bool,
    /// It is one of the import system's.
    imports: bool,
}

/// # Safety
/// The address must hold a `T`.
#[inline(always)]
unsafe fn read<T>(base: usize, offset: usize) -> T {
    // SAFETY: the caller vouches for it.
    unsafe { ((base + offset) as *const T).read() }
}

/// Visits this thread's frames, innermost first, and gives `note` the address of each word that led to them.
#[inline(always)]
fn walk(python: &Interpreter, layout: &Layout, mut note: impl FnMut(usize), mut visit: impl FnMut(Frame)) {
    // SAFETY: these are the thread's own state and frames, read as this version lays them out. A frame's code is
    // looked into only if it is a code object that is not being freed.
    unsafe {
        let mut follow = |base: usize, offset: usize| {
            note(base + offset);
            read::<usize>(base, offset)
        };
        let mut frame = layout
            .to_frame
            .iter()
            .fold((python.this_thread)(), |at, &offset| if at == 0 { 0 } else { follow(at, offset) });
        let mut is_innermost = true;
        for _ in 0..MAX_FRAMES {
            if frame == 0 {
                return;
            }
            let back = follow(frame, layout.frame_back);
            let (is_marker, is_entry) = match layout.entry {
                Entry::Every => (false, true),
                Entry::Flag(flag) => (false, read::<u8>(frame, flag) != 0),
                Entry::Marker(owner) => (read::<u8>(frame, owner) >= 3, back == 0 || read::<u8>(back, owner) >= 3),
            };
            // Since 3.14 the low bits are a tag.
            let code = Some(follow(frame, layout.frame_code) & !3).filter(|_| !is_marker).unwrap_or(0);
            if code != 0 && read::<u32>(code, 0) != 0 && read::<Object>(code, 8) == python.code_type {
                let offset = match layout.position {
                    Position::Index(at, unit) => follow(frame, at) as i32 as isize * unit,
                    Position::Pointer(at, start) => follow(frame, at).wrapping_sub(code + start) as isize,
                };
                // A code object's address can go to another while the frames look the same, but hardly a caller's alone.
                let name = if is_innermost { follow(code, layout.code_name) } else { read(code, layout.code_name) };
                is_innermost = false;
                let names = name as u64 ^ read::<u64>(code, layout.code_file).rotate_left(24);
                let key = mix(code as u64 ^ u64::from(read::<u32>(code, layout.code_first_line)) << 47, names);
                let file = read::<Object>(code, layout.code_file);
                let imports = read::<usize>(file, 16) >= 24
                    && read::<[u8; 16]>(file, layout.string_data[0]) == *b"<frozen importli";
                visit(Frame { address: frame, code, key, offset, is_entry, imports });
            }
            frame = back;
        }
    }
}

/// Writes a compact `str` as UTF-8, as far as it fits, and returns the length.
///
/// # Safety
/// `string` must be a `str`.
unsafe fn utf8(string: Object, layout: &Layout, out: &mut [u8]) -> usize {
    // SAFETY: a compact string's characters follow its header, in units of its kind.
    unsafe {
        let (length, state) = (read::<usize>(string, 16), read::<u32>(string, 32));
        let (kind, is_compact, is_ascii) = (state >> 2 & 7, state >> 5 & 1 == 1, state >> 6 & 1 == 1);
        let (data, mut used) = (string + layout.string_data[usize::from(!is_ascii)], 0);
        for index in 0..if is_compact { length } else { 0 } {
            let point = match kind {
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

impl Frames {
    pub fn new() -> Option<Frames> {
        Some(Frames {
            current: 0,
            importing: false,
            import: (0, 0, 0),
            walked: (0, 0),
            // SAFETY: a slot is two integers.
            slots: unsafe { Pages::zeroed(4 * MAX_FRAMES + 2)? },
            sent: Pages::words(REMEMBERED)?,
            list: Pages::words(2 * MAX_FRAMES)?,
            text: Pages::bytes(2 * MAX_TEXT_BYTES)?,
            packed: Pages::words(MAX_TEXT_BYTES / 4 + 1)?,
        })
    }

    /// Tells the collector where this thread's Python code is, if it has moved. Returns whether it is importing.
    #[inline(always)]
    pub fn update(&mut self, channel: &mut Channel) -> bool {
        match super::running() {
            Some((python, _)) if self.is_unchanged(python) => {}
            Some((python, layout)) => {
                let importing = self.look(python, layout, channel);
                if std::mem::replace(&mut self.importing, importing) && !importing {
                    super::look_for_cupy();
                }
            }
            None if self.current != 0 => {
                (self.importing, self.walked) = (false, (0, 0));
                self.arrive(0, channel);
            }
            None => {}
        }
        self.importing
    }

    #[inline(always)]
    fn is_unchanged(&self, python: &Interpreter) -> bool {
        // SAFETY: each address came from the words before it, which have just been found unchanged.
        let same = |slot: &Slot| unsafe { (slot.address as *const usize).read_volatile() } == slot.value;
        (python.this_thread)() == self.walked.0 && self.slots[..self.walked.1].iter().all(same)
    }

    #[inline(never)]
    fn look(&mut self, python: &Interpreter, layout: &Layout, channel: &mut Channel) -> bool {
        if self.importing && self.is_still_importing(python, layout) {
            return true;
        }
        let (mut key, mut depth, mut outermost_import, mut import) = (0, 0, None, 0);
        self.walked = ((python.this_thread)(), 0);
        let note = |address: usize| {
            // SAFETY: the walk is about to read the same word.
            self.slots[self.walked.1] = Slot { address, value: unsafe { read(address, 0) } };
            self.walked.1 += 1;
        };
        walk(python, layout, note, |frame| {
            if frame.imports {
                (key, outermost_import, import) = (0, Some(depth), frame.address);
            }
            key = mix(key ^ u64::from(frame.is_entry), frame.key.wrapping_add(frame.offset as u64));
            depth += 1;
        });
        if outermost_import.is_some() {
            let is_its = |slot: &Slot| slot.address == import + layout.frame_back;
            self.import = (import, self.slots[..self.walked.1].iter().rposition(is_its).unwrap_or(0), self.walked.1);
            // From now on only the way to the innermost frame, and its code, are compared.
            self.walked.1 = self.walked.1.min(layout.to_frame.len() + 2);
        }
        if key != self.current {
            if key != 0 && self.is_new(key) {
                self.explain(key, outermost_import.unwrap_or(0), python, layout, channel);
            }
            self.arrive(key, channel);
        }
        outermost_import.is_some()
    }

    /// Whether the frames still lead to the same outermost import. Those inside it matter to nobody, and are many.
    fn is_still_importing(&mut self, python: &Interpreter, layout: &Layout) -> bool {
        let (import, first, end) = self.import;
        let mut inner = [Slot { address: 0, value: 0 }; 4];
        let (mut at, offsets) = ((python.this_thread)(), layout.to_frame.iter().copied().chain([layout.frame_back]));
        // SAFETY: as in `walk`. The outer words are read only once the frame that they came from has been met.
        unsafe {
            for (slot, offset) in inner.iter_mut().zip(offsets) {
                if at == 0 {
                    return false;
                }
                *slot = Slot { address: at + offset, value: read(at, offset) };
                at = slot.value;
            }
            let (depth, innermost) = (layout.to_frame.len(), inner[layout.to_frame.len() - 1].value);
            inner[depth + 1] =
                Slot { address: innermost + layout.frame_code, value: read(innermost, layout.frame_code) };
            let mut frames =
                std::iter::successors(Some(at), |&frame| (frame != 0).then(|| read(frame, layout.frame_back)));
            let same = |slot: &Slot| read::<usize>(slot.address, 0) == slot.value;
            let is_still = first >= depth + 2
                && frames.by_ref().take(4 * MAX_FRAMES).any(|frame| frame == import)
                && self.slots[first..end].iter().all(same);
            if is_still {
                self.slots[..depth + 2].copy_from_slice(&inner[..depth + 2]);
                self.walked = ((python.this_thread)(), depth + 2);
            }
            is_still
        }
    }

    fn arrive(&mut self, key: u64, channel: &mut Channel) {
        self.current = key;
        channel.write(0, Event::PythonAt { key });
    }

    fn is_new(&mut self, key: u64) -> bool {
        std::mem::replace(&mut self.sent[key as usize % REMEMBERED], key) != key
    }

    #[cold]
    fn explain(&mut self, key: u64, mut skipped: usize, python: &Interpreter, layout: &Layout, channel: &mut Channel) {
        let mut used = 0;
        walk(
            python,
            layout,
            |_| {},
            |frame| {
                if skipped > 0 {
                    return skipped -= 1;
                }
                if self.is_new(frame.key) {
                    let (file, name) = self.text.split_at_mut(MAX_TEXT_BYTES);
                    // SAFETY: a code object's file and name are strings.
                    let [file_length, name_length] = unsafe {
                        [
                            utf8(read(frame.code, layout.code_file), layout, file),
                            utf8(read(frame.code, layout.code_name), layout, name),
                        ]
                    };
                    let text = pack_text(&[&file[..file_length], &name[..name_length]], &mut self.packed);
                    channel.write(0, Event::PythonCode { key: frame.key, text });
                }
                let line = (python.line_of)(frame.code, frame.offset.clamp(-1, i32::MAX as isize) as i32).max(0);
                self.list[used..used + 2].copy_from_slice(&[frame.key, (line as u64) << 1 | u64::from(frame.is_entry)]);
                used += 2;
            },
        );
        channel.write(0, Event::PythonStack { key, frames: &self.list[..used] });
    }
}
