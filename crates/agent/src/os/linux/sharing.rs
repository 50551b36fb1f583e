//! What a process shares with a leakline that is not its parent, and how it takes that back.

use super::file::MAX_PATH_BYTES;
use super::mapping;
use super::maps;
use crate::arch::linux::syscall;
use crate::os::pages::Pages;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

/// The program has named a process that may read it, as MPI libraries do. There is room for only one.
static HAS_OWN_READER: AtomicBool = AtomicBool::new(false);

/// A value of all zeros that other processes of this user, and root, can change. It needs neither a file nor a
/// descriptor: it is a System V segment that ends with the last process that has it.
///
/// # Safety
/// Any bytes must be a valid `T`, and `T` must allow others to change them.
pub unsafe fn shared_with_own_user<T>() -> Option<&'static T> {
    const FOR_THE_USER_ALONE: usize = 0o600;
    // SAFETY: the segment is new, and is mapped for good at an address of the kernel's choice.
    unsafe {
        let made = syscall(libc::SYS_shmget, [libc::IPC_PRIVATE as usize, size_of::<T>(), FOR_THE_USER_ALONE]);
        let id = usize::try_from(made).ok()?;
        let address = syscall(libc::SYS_shmat, [id, 0, 0]);
        syscall(libc::SYS_shmctl, [id, libc::IPC_RMID as usize, 0]);
        (usize::try_from(address).ok()? as *const T).as_ref()
    }
}

/// Puts zeros of the process's own in the place of its mappings of the shared memory with this name, so that the system
/// can free that. A thread that is still writing there does no harm.
pub fn unshare_all(name: &[u8]) {
    let Some(mut scratch) = Pages::bytes(2 * MAX_PATH_BYTES) else { return };
    maps::visit(&mut scratch, |found| {
        if found.path.strip_prefix(b"/memfd:").is_some_and(|rest| rest.starts_with(name)) {
            // SAFETY: only the agent maps that memory, and all zeros is a valid state of it.
            unsafe { mapping::replace_with_zeros(found.addresses) };
        }
        false
    });
}

/// Notes a call of `prctl` that the program is making.
pub fn note_process_option(option: libc::c_int) {
    HAS_OWN_READER.fetch_or(option == libc::PR_SET_PTRACER, Relaxed);
}

/// Lets a process read this one's memory where Yama allows that only to its ancestors.
pub fn allow_reader(pid: u32) {
    if !HAS_OWN_READER.load(Relaxed) {
        // SAFETY: the option takes a number. A kernel without Yama refuses it.
        unsafe { syscall(libc::SYS_prctl, [libc::PR_SET_PTRACER as usize, pid as usize, 0, 0, 0]) };
    }
}
