//! A socket at which processes fetch the shared memory, when they can't open it through `/proc`.

use super::shared_memory::SharedMemory;
use rustix::net::sockopt::socket_peercred;
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags, sendmsg};
use std::fs::{self, File, Permissions};
use std::io::{self, IoSlice};
use std::mem::MaybeUninit;
use std::os::fd::AsFd;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};

/// Only the owner of its file, and root, can connect to it.
pub struct Door {
    listener: UnixListener,
    memory: File,
}

/// The name of a [`Door`], which is removed when this is dropped.
pub struct DoorFile(PathBuf);

impl Drop for DoorFile {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0);
    }
}

impl Door {
    /// Makes it at a path in a folder that no other user can enter. Processes that come wait until it is served.
    pub fn open(path: &Path, memory: &SharedMemory) -> io::Result<(Door, DoorFile)> {
        let listener = UnixListener::bind(path)?;
        let file = DoorFile(path.into());
        fs::set_permissions(path, Permissions::from_mode(0o600))?;
        Ok((Door { listener, memory: memory.file().try_clone()? }, file))
    }

    /// Whether some process has a door at this path.
    pub fn is_at(path: &Path) -> bool {
        UnixStream::connect(path).is_ok()
    }

    /// Gives the memory to each process that comes and that it `admits`, with that process's id. It never returns.
    pub fn serve(self, admits: impl Fn(u32) -> bool) {
        for visitor in self.listener.incoming().flatten() {
            let pid = socket_peercred(&visitor).map(|credentials| credentials.pid.as_raw_pid() as u32);
            if let Some(pid) = pid.ok().filter(|&pid| admits(pid)) {
                // A visitor that has gone needs no answer.
                let _ = self.answer(&visitor, pid);
            }
        }
    }

    fn answer(&self, visitor: &UnixStream, pid: u32) -> io::Result<usize> {
        let (descriptors, mut room) =
            ([self.memory.as_fd()], [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))]);
        let mut enclosure = SendAncillaryBuffer::new(&mut room);
        enclosure.push(SendAncillaryMessage::ScmRights(&descriptors));
        Ok(sendmsg(visitor, &[IoSlice::new(&pid.to_ne_bytes())], &mut enclosure, SendFlags::NOSIGNAL)?)
    }
}
