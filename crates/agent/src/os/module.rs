//! Finds the loaded module that an address lies in.

use super::elf::{Exports, LinkMap, next};
use super::{is_readable, loaded, maps, read_link};
use libc::{Elf64_Ehdr, Elf64_Phdr, c_char, c_int, c_void};
use std::ffi::CStr;
use std::ops::ControlFlow;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicUsize};

/// A loaded module. It must stay loaded while this is used, as one with a frame on our own stack does.
#[derive(Clone, Copy)]
pub struct Module {
    pub bias: usize,
    name: *const c_char,
    headers: &'static [Elf64_Phdr],
}

/// glibc's `struct dl_find_object`.
#[repr(C)]
struct Found {
    flags: u64,
    start: *const Elf64_Ehdr,
    end: usize,
    map: *const LinkMap,
    rest: [u64; 8],
}

/// `_dl_find_object` takes no lock, but came only with glibc 2.35. Zero: not looked up yet. One: missing.
static FIND_OBJECT: AtomicUsize = AtomicUsize::new(0);
static UNLOADS: AtomicU32 = AtomicU32::new(0);

/// Changes whenever a module has been unloaded, and what was known about addresses may be wrong.
#[inline(always)]
pub fn unloads() -> u32 {
    UNLOADS.load(Acquire)
}

/// Runs `close`, and notes whether it unloaded anything.
pub fn noting_unloads<T>(close: impl FnOnce() -> T) -> T {
    let count = || walk(|info| ControlFlow::Break(info.dlpi_subs));
    let before = count();
    let result = close();
    if count() != before {
        note_loads();
        UNLOADS.fetch_add(1, Release);
    }
    result
}

/// The address of `_dl_find_object`, if this glibc has it.
fn find_object() -> Option<usize> {
    if FIND_OBJECT.load(Relaxed) == 0 {
        FIND_OBJECT.store(next!(_dl_find_object).max(1), Relaxed);
    }
    Some(FIND_OBJECT.load(Relaxed)).filter(|&address| address != 1)
}

/// Lets [`Module::at`] know of the modules that have come and gone. It may take the loader's lock.
pub fn note_loads() {
    if find_object().is_none() {
        loaded::update();
    }
}

/// As [`note_loads`], if the module with this handle from `dlopen` is not known yet. One that was linked without the
/// compiler's start files gives no earlier chance.
///
/// # Safety
/// The handle must be one of a loaded module, `RTLD_DEFAULT` or `RTLD_NEXT`.
pub unsafe fn note_load_of(handle: *mut c_void) {
    if find_object().is_none() && ![libc::RTLD_DEFAULT, libc::RTLD_NEXT].contains(&handle) {
        // SAFETY: a handle is the address of its module's link map.
        let dynamic = unsafe { (*handle.cast::<LinkMap>()).dynamic };
        if loaded::find(dynamic as usize).is_none() {
            loaded::update();
        }
    }
}

/// The path of the program. `scratch` must be longer than a line of `/proc/self/maps`.
pub fn program_path(scratch: &mut [u8]) -> &[u8] {
    // SAFETY: it only reads what the kernel gave the process, which always has this entry.
    let was_given_to_the_loader = unsafe { libc::getauxval(libc::AT_BASE) } == 0;
    match Exports::before_agent().next().filter(|_| was_given_to_the_loader) {
        // The kernel then takes the loader for the program.
        Some(program) => maps::path_at(program.dynamic as usize, scratch),
        None => read_link(c"/proc/self/exe", scratch),
    }
    .unwrap_or_default()
}

/// How many modules have ever been loaded. It takes the loader's lock.
pub fn loads() -> u64 {
    walk(|info| ControlFlow::Break(info.dlpi_adds)).unwrap_or(0)
}

/// Visits the loaded modules under the loader's lock.
pub(super) fn walk<T>(mut visit: impl FnMut(&libc::dl_phdr_info) -> ControlFlow<T>) -> Option<T> {
    type Visitor<'a> = &'a mut dyn FnMut(&libc::dl_phdr_info) -> bool;
    unsafe extern "C" fn step(info: *mut libc::dl_phdr_info, _: usize, visitor: *mut c_void) -> c_int {
        // SAFETY: `visitor` is the one passed below, and `info` is valid during the callback.
        crate::shield::own(|| unsafe { (*visitor.cast::<Visitor>())(&*info) }).unwrap_or(true).into()
    }
    let mut result = None;
    let mut visitor: Visitor = &mut |info| {
        result = visit(info).break_value();
        result.is_some()
    };
    // SAFETY: the real function. The visitor outlives the call.
    unsafe {
        next!(dl_iterate_phdr: fn(usize, *mut c_void) -> c_int)(step as *const () as usize, (&raw mut visitor).cast())
    };
    result
}

impl Module {
    /// The first answer that `visit` gives for a loaded module. It takes the loader's lock: not for use in malloc.
    pub fn find_map<T>(mut visit: impl FnMut(Module) -> Option<T>) -> Option<T> {
        // SAFETY: the description is the loader's.
        walk(|info| visit(unsafe { Module::listed(info) }).map_or(ControlFlow::Continue(()), ControlFlow::Break))
    }

    /// The module at this place in the load order. It takes the loader's lock.
    pub fn nth(index: usize) -> Option<Module> {
        let mut places = 0..;
        Module::find_map(|module| (places.next() == Some(index)).then_some(module))
    }

    /// The module for which `dlopen` has returned this handle. It takes the loader's lock.
    pub fn with_handle(handle: *mut c_void) -> Option<Module> {
        Module::find_map(|module| (module.exports().handle() == Some(handle)).then_some(module))
    }

    /// # Safety
    /// The description must come from the loader.
    pub unsafe fn listed(info: &libc::dl_phdr_info) -> Module {
        // SAFETY: the loader gives the headers' place and number.
        let headers = unsafe { std::slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()) };
        Module { bias: info.dlpi_addr as usize, name: info.dlpi_name, headers }
    }

    /// For a list that is read without a lock.
    pub(super) fn to_words(self) -> [usize; 4] {
        [self.bias, self.name as usize, self.headers.as_ptr() as usize, self.headers.len()]
    }

    /// Nothing if the module's headers are not mapped any more.
    ///
    /// # Safety
    /// The words must come from `to_words`. Only `checksum` may be called until the module is known to be loaded.
    pub(super) unsafe fn from_words([bias, name, headers, count]: [usize; 4]) -> Option<Module> {
        let last_word = headers + count * size_of::<Elf64_Phdr>() - size_of::<usize>();
        let is_on_one_page = headers / super::PAGE_BYTES == last_word / super::PAGE_BYTES;
        (is_readable(headers) && (is_on_one_page || is_readable(last_word))).then(|| {
            // SAFETY: the headers can be read, and any bytes are valid ones.
            Module { bias, name: name as _, headers: unsafe { std::slice::from_raw_parts(headers as _, count) } }
        })
    }

    pub(super) fn checksum(&self) -> u64 {
        self.headers.iter().fold(0, |sum, header| leakline_wire::frame::hash(sum, &[header.p_vaddr, header.p_memsz]))
    }

    /// The addresses from its first segment to its last.
    pub(super) fn extent(&self) -> Option<std::ops::Range<usize>> {
        self.segments(libc::PT_LOAD).reduce(|all, next| all.start.min(next.start)..all.end.max(next.end))
    }

    /// The module that an address lies in. It takes no lock.
    pub fn at(address: usize) -> Option<Module> {
        let Some(find) = find_object() else { return loaded::find(address) };
        // SAFETY: the signature and `Found` are glibc's. A library's mapping starts with its ELF header; the
        // program's may not, but the kernel says where its headers are.
        unsafe {
            let mut found: Found = std::mem::zeroed();
            if std::mem::transmute::<usize, extern "C" fn(usize, *mut Found) -> c_int>(find)(address, &mut found) != 0 {
                return None;
            }
            let (map, header) = (&*found.map, &*found.start);
            let (headers, count) = if header.e_ident.starts_with(b"\x7fELF") {
                (found.start as usize + header.e_phoff as usize, header.e_phnum.into())
            } else if *map.name == 0 {
                (libc::getauxval(libc::AT_PHDR) as usize, libc::getauxval(libc::AT_PHNUM) as usize)
            } else {
                return None;
            };
            Some(Module { bias: map.bias, name: map.name, headers: std::slice::from_raw_parts(headers as _, count) })
        }
    }

    /// The name by which it was loaded. The program's is empty.
    pub fn name(&self) -> &CStr {
        // SAFETY: the loader keeps the name while the module is loaded.
        unsafe { CStr::from_ptr(self.name) }
    }

    /// Differs between any two modules that are loaded at one time.
    pub fn key(&self) -> usize {
        self.headers.as_ptr() as usize
    }

    fn segments(&self, kind: u32) -> impl Iterator<Item = std::ops::Range<usize>> {
        self.headers.iter().filter(move |header| header.p_type == kind).map(|header| {
            let start = self.bias.wrapping_add(header.p_vaddr as usize);
            start..start + header.p_memsz as usize
        })
    }

    /// The module's memory from `address` to the end of its segment.
    pub fn bytes_from(&self, address: usize) -> Option<&'static [u8]> {
        let segment = self.segments(libc::PT_LOAD).find(|segment| segment.contains(&address))?;
        // SAFETY: a loaded segment is mapped; those that are looked at hold constants.
        Some(unsafe { std::slice::from_raw_parts(address as *const u8, segment.end - address) })
    }

    /// The segments that are loaded as writable.
    fn variables(&self) -> impl Iterator<Item = std::ops::Range<usize>> {
        let loaded = self.headers.iter().filter(|header| header.p_type == libc::PT_LOAD);
        let segments = loaded.zip(self.segments(libc::PT_LOAD));
        segments.filter(|(header, _)| header.p_flags & libc::PF_W != 0).map(|(_, segment)| segment)
    }

    pub fn is_variable(&self, address: usize) -> bool {
        self.variables().any(|segment| segment.contains(&address))
    }

    /// Whether the loader makes the page of this variable read-only once it has relocated the module.
    pub fn is_protected_after_relocation(&self, address: usize) -> bool {
        let page = |address: usize| address / super::PAGE_BYTES;
        self.segments(libc::PT_GNU_RELRO).any(|part| (page(part.start)..page(part.end)).contains(&page(address)))
    }

    /// The first place among the module's variables at which these two words lie.
    pub fn find_in_variables(&self, [first, second]: [usize; 2]) -> Option<usize> {
        const WORD: usize = size_of::<usize>();
        // SAFETY: it is given only aligned words of a loaded segment. Any value will do, should one be changing.
        let read = |address: usize| unsafe { (address as *const usize).read_volatile() };
        self.variables().find_map(|segment| {
            let mut places = (segment.start.next_multiple_of(WORD)..=segment.end - 2 * WORD).step_by(WORD);
            places.find(|&place| read(place) == first && read(place + WORD) == second)
        })
    }

    pub fn eh_frame_header(&self) -> Option<&'static [u8]> {
        self.bytes_from(self.segments(libc::PT_GNU_EH_FRAME).next()?.start)
    }

    pub fn exports(&self) -> Exports {
        let dynamic = self.segments(libc::PT_DYNAMIC).next().map_or(0, |segment| segment.start);
        Exports { bias: self.bias, dynamic: dynamic as _ }
    }

    pub fn build_id(&self) -> Option<&'static [u8]> {
        const NT_GNU_BUILD_ID: usize = 3;
        self.segments(libc::PT_NOTE).find_map(|segment| {
            let mut notes = self.bytes_from(segment.start)?.get(..segment.len())?;
            loop {
                let field = |at: usize| Some(u32::from_le_bytes(notes.get(at..at + 4)?.try_into().ok()?) as usize);
                let (start, length) = (12 + field(0)?.next_multiple_of(4), field(4)?);
                if field(8)? == NT_GNU_BUILD_ID && notes.get(12..start)? == b"GNU\0" {
                    return notes.get(start..start + length);
                }
                notes = notes.get(start + length.next_multiple_of(4)..)?;
            }
        })
    }

    /// The module's absolute path. `scratch` must be longer than any path.
    pub fn path<'a>(&'a self, scratch: &'a mut [u8]) -> &'a [u8] {
        match self.name().to_bytes() {
            name @ [b'/', ..] => name,
            [] => program_path(scratch),
            // The program may have changed directory since it loaded this.
            name => maps::path_at(self.key(), scratch).unwrap_or(name),
        }
    }
}
