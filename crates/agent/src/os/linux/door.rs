//! Fetches the shared memory at the collector's door, which [`leakline_wire::session`] describes.

use super::file::File;
use crate::arch::linux::syscall;
use libc::c_int;

/// The collector answers at once. This is for one that has been stopped.
const PATIENCE: libc::timeval = libc::timeval { tv_sec: 2, tv_usec: 0 };

/// Room for a message that carries one descriptor.
#[repr(C)]
struct Enclosure {
    header: libc::cmsghdr,
    descriptor: c_int,
}

/// Returns the shared memory, and the id by which the collector knows this process.
pub fn knock(path: &[u8]) -> Option<(File, u32)> {
    // SAFETY: all zeros is a valid value of each of these types. Every pointer that the kernel is given leads to a
    // variable that outlives the call, with that variable's size.
    unsafe {
        let mut address: libc::sockaddr_un = std::mem::zeroed();
        address.sun_family = libc::AF_UNIX as _;
        for (place, &byte) in address.sun_path.get_mut(..=path.len())?.iter_mut().zip(path) {
            *place = byte as _;
        }
        let kind = (libc::SOCK_STREAM | libc::SOCK_CLOEXEC) as usize;
        let socket = File::adopt(syscall(libc::SYS_socket, [libc::AF_UNIX as usize, kind, 0]))?;
        for option in [libc::SO_SNDTIMEO, libc::SO_RCVTIMEO] {
            let (level, time) = (libc::SOL_SOCKET as usize, PATIENCE);
            let arguments = [socket.number(), level, option as usize, &raw const time as usize, size_of_val(&time)];
            syscall(libc::SYS_setsockopt, arguments);
        }
        let target = [socket.number(), &raw const address as usize, size_of_val(&address)];
        (despite_signals(|| syscall(libc::SYS_connect, target)) == 0).then_some(())?;

        let (mut pid, mut enclosure, mut message) = (0u32, std::mem::zeroed::<Enclosure>(), std::mem::zeroed());
        let mut content = libc::iovec { iov_base: (&raw mut pid).cast(), iov_len: size_of_val(&pid) };
        let libc::msghdr { msg_iov, msg_iovlen, msg_control, msg_controllen, .. } = &mut message;
        (*msg_iov, *msg_iovlen) = (&raw mut content, 1);
        (*msg_control, *msg_controllen) = ((&raw mut enclosure).cast(), size_of::<Enclosure>());
        let receipt = [socket.number(), &raw mut message as usize, libc::MSG_CMSG_CLOEXEC as usize];
        let has_answer = despite_signals(|| syscall(libc::SYS_recvmsg, receipt)) > 0;
        (has_answer && enclosure.header.cmsg_type == libc::SCM_RIGHTS).then_some(())?;
        Some((File::adopt(enclosure.descriptor as isize)?, pid))
    }
}

/// Makes a system call again for as long as the program's signal handlers interrupt it.
fn despite_signals(mut call: impl FnMut() -> isize) -> isize {
    loop {
        let result = call();
        if result != -libc::EINTR as isize {
            return result;
        }
    }
}
