//! What an agent needs of the system when it has been loaded into a running program.

use super::elf::Exports;
use super::memory::{page_bytes, page_of};
use super::module::Module;
use super::next::next;
use crate::arch::linux::syscall;
use libc::{c_char, c_int, c_void};
use std::ffi::CStr;

/// Lets all modules find these of the agent's names, and no others. The loader would otherwise bind the hooks for good
/// into modules that come later, and would answer for functions that the program does not have.
pub fn offer_only(names: &[&CStr]) -> Option<()> {
    /// The upper half of this byte of a symbol is its binding, and the loader passes over one of zero.
    const TYPE_BITS: u8 = 0xf;
    let agent = Module::at(offer_only as *const () as usize)?;
    let hidden = || Some(agent.exports().definitions()?.filter(|(name, _)| !names.contains(name)));
    let (first, last) = (hidden()?.next()?.1 as usize, hidden()?.last()?.1.wrapping_add(1) as usize);
    let pages = [page_of(first), last.next_multiple_of(page_bytes()) - page_of(first)];
    let access = agent.access_at(first)? as usize;
    // SAFETY: the entries are the agent's own, and their pages get their protection back. The last call loads nothing.
    unsafe {
        (syscall(libc::SYS_mprotect, [pages[0], pages[1], access | libc::PROT_WRITE as usize]) == 0).then_some(())?;
        hidden()?.for_each(|(_, symbol)| (*symbol.cast_mut()).st_info &= TYPE_BITS);
        syscall(libc::SYS_mprotect, [pages[0], pages[1], access]);
        let flags = libc::RTLD_NOW | libc::RTLD_NOLOAD | libc::RTLD_GLOBAL | libc::RTLD_NODELETE;
        (next!(dlopen: fn(*const c_char, c_int) -> usize)(agent.name().as_ptr(), flags) != 0).then_some(())
    }
}

/// Returns once any `dlopen` that another thread is in has ended. Until then its modules are listed, but are not ready.
pub fn await_loader() {
    // SAFETY: all zeros is a valid `Dl_info`. The call takes the lock of `dlopen`, and leaves `dlerror` alone.
    unsafe { libc::dladdr(std::ptr::null(), &mut std::mem::zeroed()) };
}

/// Whether the process has, or has had, more than one thread. A glibc before 2.32 does not say, and is taken to have.
pub fn is_threaded() -> bool {
    let libc = Exports::after_agent().find(|module| module.has(c"gnu_get_libc_version"));
    let flag = libc.and_then(|libc| libc.find_variable(c"__libc_single_threaded"));
    // SAFETY: it is a variable of one byte.
    flag.is_none_or(|address| unsafe { *(address as *const u8) } == 0)
}

/// Runs `routine` on a new thread that takes no signals and that nobody joins. Returns whether it could be started.
pub fn start_thread(routine: extern "C-unwind" fn(usize) -> usize, argument: usize) -> bool {
    // SAFETY: all zeros is a valid set and a valid handle, each call gets variables that outlive it, and these are the
    // signatures of the functions.
    unsafe {
        let (mut all, mut given, mut handle) = (std::mem::zeroed(), std::mem::zeroed(), 0);
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_BLOCK, &all, &mut given);
        let create = next!(pthread_create: fn(*mut usize, usize, *const c_void, usize) -> c_int);
        let has_started = create(&mut handle, 0, routine as _, argument) == 0;
        libc::pthread_sigmask(libc::SIG_SETMASK, &given, std::ptr::null_mut());
        has_started && next!(pthread_detach: fn(usize) -> c_int)(handle) == 0
    }
}

/// Has `exit` call a function, before those that the program has registered so far.
pub fn at_exit(handler: extern "C" fn()) {
    // SAFETY: the agent is never unloaded, so the handler stays.
    unsafe { libc::atexit(handler) };
}
