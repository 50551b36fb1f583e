//! The agent's own list of the loaded modules.
//!
//! The system tells which module an address lies in only under the loader's lock, which an allocation must never wait for.
//! So the list is changed where the loader tells of a module, under that lock, and is read without it.

use super::file::MAX_PATH_BYTES;
use super::image::Exports;
use super::process::{now_ns, sleep_ns};
use crate::os::lasting;
use std::ptr::null_mut;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicPtr, AtomicU32, AtomicUsize};
use windows_sys::Win32::Foundation::HMODULE;
use windows_sys::Win32::System::LibraryLoader::{GetModuleFileNameW, GetModuleHandleA, GetProcAddress};
use windows_sys::Win32::System::ProcessStatus::K32EnumProcessModules;
use windows_sys::Win32::System::Threading::GetCurrentProcess;

/// The frames of any further ones have no names.
const MAX_MODULES: usize = 8192;
/// An unload waits no longer for those who are going through the list, since they may have been suspended.
const LONGEST_WAIT_NS: u64 = 1_000_000_000;

/// One module. Nothing in it changes while that is loaded.
struct Entry {
    start: AtomicUsize,
    /// Zero while the entry is unused or is being filled.
    end: AtomicUsize,
    /// Room for [`MAX_PATH_BYTES`], which each module that gets the entry uses again.
    path: AtomicPtr<u8>,
    path_bytes: AtomicUsize,
}

static ENTRIES: [Entry; MAX_MODULES] = [const {
    let [start, end, path_bytes] = [const { AtomicUsize::new(0) }; 3];
    Entry { start, end, path: AtomicPtr::new(null_mut()), path_bytes }
}; MAX_MODULES];
/// How many entries have ever been used.
static USED: AtomicUsize = AtomicUsize::new(0);
/// How many threads are going through the list.
static VISITORS: AtomicUsize = AtomicUsize::new(0);
static UNLOADS: AtomicU32 = AtomicU32::new(0);
/// It is told the start of each new module.
static ON_LOAD: OnceLock<fn(usize)> = OnceLock::new();

/// Changes whenever a module has been unloaded, and what was known about addresses may be wrong.
#[inline(always)]
pub fn unloads() -> u32 {
    UNLOADS.load(Acquire)
}

/// Makes all that is known about addresses stale, as an unload does.
pub fn forget_addresses() {
    UNLOADS.fetch_add(1, Release);
}

fn used() -> impl Iterator<Item = &'static Entry> {
    ENTRIES.iter().take(USED.load(Acquire))
}

impl Entry {
    fn has(&self, address: usize) -> bool {
        let end = self.end.load(SeqCst);
        (self.start.load(Relaxed)..end).contains(&address)
    }

    fn read(&self) -> (Exports, &'static [u8]) {
        // SAFETY: an entry that has been filled has its room for good.
        let path = unsafe { std::slice::from_raw_parts(self.path.load(Relaxed), self.path_bytes.load(Relaxed)) };
        (Exports { start: self.start.load(Relaxed) }, path)
    }
}

/// The module that an address lies in, and its path.
pub(super) fn at(address: usize) -> Option<(Exports, &'static [u8])> {
    used().find(|entry| entry.has(address)).map(Entry::read)
}

/// The first answer that `visit` gives for a module and its path. The program comes first.
pub(super) fn find_map<T>(mut visit: impl FnMut(Exports, &'static [u8]) -> Option<T>) -> Option<T> {
    VISITORS.fetch_add(1, SeqCst);
    let answer =
        used().filter(|entry| entry.end.load(SeqCst) != 0).map(Entry::read).find_map(|(one, path)| visit(one, path));
    VISITORS.fetch_sub(1, SeqCst);
    answer
}

/// The loader's lock must be held.
fn add(start: usize, wide_path: &[u16]) -> Option<()> {
    at(start).is_none().then_some(())?;
    let (index, entry) = ENTRIES.iter().enumerate().find(|(_, entry)| entry.end.load(Relaxed) == 0)?;
    if entry.path.load(Relaxed).is_null() {
        entry.path.store(lasting::bytes(MAX_PATH_BYTES)?.as_mut_ptr(), Relaxed);
    }
    // SAFETY: the room has this size, and nobody reads that of an unused entry.
    let room = unsafe { std::slice::from_raw_parts_mut(entry.path.load(Relaxed), MAX_PATH_BYTES) };
    entry.path_bytes.store(recorded_path(wide_path, room).len(), Relaxed);
    entry.start.store(start, Relaxed);
    entry.end.store(start + Exports { start }.bytes(), SeqCst);
    USED.fetch_max(index + 1, Release);
    Some(())
}

/// As much of a path as fits, in UTF-8 and with forward slashes.
pub(super) fn recorded_path<'a>(wide_path: &[u16], room: &'a mut [u8]) -> &'a [u8] {
    let verbatim = br"\\?\".map(u16::from);
    let mut used = 0;
    for letter in char::decode_utf16(wide_path.strip_prefix(&verbatim).unwrap_or(wide_path).iter().copied()) {
        let letter = letter.map_or(char::REPLACEMENT_CHARACTER, |letter| if letter == '\\' { '/' } else { letter });
        let Some(place) = room.get_mut(used..used + letter.len_utf8()) else { break };
        used += letter.encode_utf8(place).len();
    }
    &room[..used]
}

fn remove(start: usize) {
    used().filter(|entry| entry.has(start)).for_each(|entry| entry.end.store(0, SeqCst));
    forget_addresses();
    let started = now_ns();
    while VISITORS.load(SeqCst) != 0 && now_ns() - started < LONGEST_WAIT_NS {
        sleep_ns(50_000);
    }
}

/// Lists the program and the libraries that it imports. It is for the agent's entry point.
pub(super) fn list_first_modules() {
    let (mut modules, mut path, mut bytes): (Vec<HMODULE>, _, _) =
        (vec![null_mut(); MAX_MODULES], vec![0; MAX_PATH_BYTES], 0);
    // SAFETY: each call is given the size of its room.
    unsafe {
        K32EnumProcessModules(GetCurrentProcess(), modules.as_mut_ptr(), size_of_val(&modules[..]) as u32, &mut bytes);
        for &module in modules.iter().take(bytes as usize / size_of::<HMODULE>()) {
            let length = GetModuleFileNameW(module, path.as_mut_ptr(), path.len() as u32);
            add(module as usize, &path[..length as usize]);
        }
    }
}

/// A `UNICODE_STRING`.
#[repr(C)]
struct Text {
    bytes: u16,
    _room: u16,
    letters: *const u16,
}

/// What the loader says of a module that comes or goes.
#[repr(C)]
struct Notice {
    _flags: u32,
    path: &'static Text,
    _name: usize,
    start: usize,
}

/// Keeps the list up to date from here on. `on_load` gets the start of each module that has been linked, before its
/// entry point is called.
pub fn follow(on_load: fn(usize)) -> Option<()> {
    type Register = extern "system" fn(u32, extern "system" fn(u32, &Notice, usize), usize, &mut usize) -> i32;
    extern "system" fn notify(reason: u32, notice: &Notice, _: usize) {
        const LOADED: u32 = 1;
        if reason != LOADED {
            return remove(notice.start);
        }
        // SAFETY: the loader gives the letters with their length.
        add(notice.start, unsafe {
            std::slice::from_raw_parts(notice.path.letters, usize::from(notice.path.bytes) / 2)
        });
        ON_LOAD.get().inspect(|on_load| on_load(notice.start));
    }
    ON_LOAD.set(on_load).ok()?;
    // SAFETY: both names are C strings, and this is the function's documented signature. No library offers it for linking.
    let register = unsafe {
        let address = GetProcAddress(
            GetModuleHandleA(c"ntdll.dll".as_ptr().cast()),
            c"LdrRegisterDllNotification".as_ptr().cast(),
        )?;
        std::mem::transmute::<unsafe extern "system" fn() -> isize, Register>(address)
    };
    (register(0, notify, 0, &mut 0) == 0).then_some(())
}
