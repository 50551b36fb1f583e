//! A loaded module: the program or one of its libraries.

use super::elf::Exports;
use super::file::read_link;
use super::memory::{is_readable, page_of};
use super::next::next;
use super::{forks, maps};
use crate::arch::MIN_PAGE_BYTES;
use libc::{Elf64_Phdr, c_char, c_int, c_void};
use std::ffi::CStr;
use std::ops::{ControlFlow, Range};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

/// A loaded module. It must stay loaded while this is used, as one with a frame on our own stack does.
#[derive(Clone, Copy)]
pub struct Module {
    pub bias: usize,
    pub(super) name: *const c_char,
    pub(super) headers: &'static [Elf64_Phdr],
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

/// The last of the program's own writable segments, which has its variables. It takes the loader's lock.
pub(super) fn program_variables() -> Option<Range<usize>> {
    Module::nth(0)?.variables().last()
}

/// Visits the loaded modules under the loader's lock. A panic in `visit` goes on once the lock has been given back.
pub(super) fn walk<T>(mut visit: impl FnMut(&libc::dl_phdr_info) -> ControlFlow<T>) -> Option<T> {
    type Visitor<'a> = &'a mut dyn FnMut(&libc::dl_phdr_info) -> bool;
    unsafe extern "C" fn step(info: *mut libc::dl_phdr_info, _: usize, visitor: *mut c_void) -> c_int {
        // SAFETY: `visitor` is the one passed below, and `info` is valid during the callback.
        unsafe { (*visitor.cast::<Visitor>())(&*info) }.into()
    }
    let _no_forks = forks::Lock::take_if_needed();
    let mut outcome = Ok(None);
    let mut visitor: Visitor = &mut |info| {
        outcome = catch_unwind(AssertUnwindSafe(|| visit(info).break_value()));
        !matches!(outcome, Ok(None))
    };
    // SAFETY: this is the function's signature, and the visitor outlives the call.
    unsafe {
        next!(dl_iterate_phdr: fn(usize, *mut c_void) -> c_int)(step as *const () as usize, (&raw mut visitor).cast())
    };
    outcome.unwrap_or_else(|panic| resume_unwind(panic))
}

impl Module {
    /// The first answer that `visit` gives for a loaded module. It takes the loader's lock: not for use in malloc.
    pub fn find_map<T>(mut visit: impl FnMut(Module) -> Option<T>) -> Option<T> {
        // SAFETY: the description is the loader's.
        walk(|info| visit(unsafe { Module::listed(info) }).map_or(ControlFlow::Continue(()), ControlFlow::Break))
    }

    /// The address of the first definition of a name outside the agent. It takes the loader's lock.
    pub fn first_definition(name: &CStr) -> Option<usize> {
        Module::find_map(|module| Some(module.exports()).filter(|exports| !exports.is_agent())?.find(name))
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
        let is_on_one_page = headers / MIN_PAGE_BYTES == last_word / MIN_PAGE_BYTES;
        (is_readable(headers) && (is_on_one_page || is_readable(last_word))).then(|| {
            // SAFETY: the headers can be read, and any bytes are valid ones.
            Module { bias, name: name as _, headers: unsafe { std::slice::from_raw_parts(headers as _, count) } }
        })
    }

    pub(super) fn checksum(&self) -> u64 {
        self.headers.iter().fold(0, |sum, header| leakline_wire::frame::hash(sum, &[header.p_vaddr, header.p_memsz]))
    }

    /// The addresses from its first segment to its last.
    pub(super) fn extent(&self) -> Option<Range<usize>> {
        self.segments(libc::PT_LOAD).reduce(|all, next| all.start.min(next.start)..all.end.max(next.end))
    }

    /// The name by which it was loaded. The program's is empty.
    pub fn name(&self) -> &CStr {
        // SAFETY: the loader keeps the name while the module is loaded.
        unsafe { CStr::from_ptr(self.name) }
    }

    /// The same, as bytes.
    pub fn loaded_as(&self) -> &[u8] {
        self.name().to_bytes()
    }

    pub fn is_program(&self) -> bool {
        self.name().is_empty()
    }

    /// Differs between any two modules that are loaded at one time.
    pub fn key(&self) -> usize {
        self.headers.as_ptr() as usize
    }

    fn segments(&self, kind: u32) -> impl Iterator<Item = Range<usize>> {
        self.headers.iter().filter(move |header| header.p_type == kind).map(|header| {
            let start = self.bias.wrapping_add(header.p_vaddr as usize);
            start..start + header.p_memsz as usize
        })
    }

    /// The module's memory from `address` to the end of its segment.
    pub fn bytes_from(&self, address: usize) -> Option<&'static [u8]> {
        let segment = self.segments(libc::PT_LOAD).find(|segment| segment.contains(&address))?;
        // SAFETY: a loaded segment is mapped while its module is loaded. Callers read only tables and notes, which do
        // not change.
        Some(unsafe { std::slice::from_raw_parts(address as *const u8, segment.end - address) })
    }

    /// The protection with which the loader has mapped an address.
    pub(super) fn access_at(&self, address: usize) -> Option<c_int> {
        let loaded = self.headers.iter().filter(|header| header.p_type == libc::PT_LOAD);
        let (header, _) = loaded.zip(self.segments(libc::PT_LOAD)).find(|(_, segment)| segment.contains(&address))?;
        let rights = [(libc::PF_R, libc::PROT_READ), (libc::PF_W, libc::PROT_WRITE), (libc::PF_X, libc::PROT_EXEC)];
        Some(rights.iter().filter(|(flag, _)| header.p_flags & flag != 0).map(|(_, right)| right).sum())
    }

    /// The segments that are loaded as writable.
    pub fn variables(&self) -> impl Iterator<Item = Range<usize>> {
        let loaded = self.headers.iter().filter(|header| header.p_type == libc::PT_LOAD);
        let segments = loaded.zip(self.segments(libc::PT_LOAD));
        segments.filter(|(header, _)| header.p_flags & libc::PF_W != 0).map(|(_, segment)| segment)
    }

    pub fn is_variable(&self, address: usize) -> bool {
        self.variables().any(|segment| segment.contains(&address))
    }

    /// Whether the loader makes the page of this variable read-only once it has relocated the module.
    pub fn is_protected_after_relocation(&self, address: usize) -> bool {
        let whole_pages = |part: Range<usize>| page_of(part.start)..page_of(part.end);
        self.segments(libc::PT_GNU_RELRO).any(|part| whole_pages(part).contains(&address))
    }

    /// An address of the module's file in the function that another is a part of. Each part has a symbol of its own here.
    pub fn main_part_of(&self, address: u64) -> u64 {
        address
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
