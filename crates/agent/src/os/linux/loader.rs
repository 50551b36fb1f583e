//! Follows the loader as modules come and go, and finds the module that an address lies in.

use super::elf::LinkMap;
use super::loaded;
use super::module::{Module, walk};
use super::next::next;
use libc::{Elf64_Ehdr, c_int, c_void};
use std::ops::ControlFlow;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicUsize};

/// glibc's `struct dl_find_object`.
#[repr(C)]
struct Found {
    flags: u64,
    start: *const Elf64_Ehdr,
    end: usize,
    map: *const LinkMap,
    rest: [u64; 8],
}

/// The address of `_dl_find_object`, which takes no lock but came only with glibc 2.35. It is zero until it has been
/// looked up, and [`MISSING`] if there is none.
static FIND_OBJECT: AtomicUsize = AtomicUsize::new(0);
const MISSING: usize = 1;
static UNLOADS: AtomicU32 = AtomicU32::new(0);

/// Changes whenever a module has been unloaded, and what was known about addresses may be wrong.
#[inline(always)]
pub fn unloads() -> u32 {
    UNLOADS.load(Acquire)
}

/// The loader's own count of unloads, to give to [`note_unloads_since`]. It takes the loader's lock.
pub fn count_unloads() -> u64 {
    walk(|info| ControlFlow::Break(info.dlpi_subs)).unwrap_or(0)
}

/// Notes whether anything has been unloaded since [`count_unloads`] returned `count`.
pub fn note_unloads_since(count: u64) {
    if count_unloads() != count {
        note_loads();
        forget_addresses();
    }
}

/// Makes all that is known about addresses stale, as an unload does.
pub fn forget_addresses() {
    UNLOADS.fetch_add(1, Release);
}

/// The address of `_dl_find_object`, if this glibc has it.
fn find_object() -> Option<usize> {
    if FIND_OBJECT.load(Relaxed) == 0 {
        FIND_OBJECT.store(next!(_dl_find_object).max(MISSING), Relaxed);
    }
    Some(FIND_OBJECT.load(Relaxed)).filter(|&address| address != MISSING)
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

/// How many modules have ever been loaded. It takes the loader's lock.
pub fn loads() -> u64 {
    walk(|info| ControlFlow::Break(info.dlpi_adds)).unwrap_or(0)
}

impl Module {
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
}
