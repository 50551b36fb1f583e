//! A small process that tells a signal to the process group from one to leakline alone.
//!
//! The two look the same to leakline, but the program has the first already. So the witness stays in the group with
//! all signals held back, and leakline asks it about each one that arrives. Linux signals the newest member of a group
//! first, so the witness has a signal before leakline does, and nothing has to be waited for.
//!
//! `pkill`, `killall` and `pidof` must not take the witness for leakline, or their signal would seem to be for the
//! group. So it has a name of its own, and the dynamic loader is run in the place of leakline's file and loads that.

use super::threads::{all_signals, change_mask};
use libc::{c_int, pid_t};
use std::ffi::{CStr, CString};
use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::ptr::{null, null_mut};
use std::time::Duration;

/// What the witness is called in a list of processes.
const NAME: &CStr = c"signal-witness";
/// The answer for a signal that the witness did not get. No process has this id.
const NO_SENDER: pid_t = -1;
/// A witness that is silent for this long has been stopped, and must not hold up leakline and with it the program.
const PATIENCE: Duration = Duration::from_secs(5);

/// leakline's side of the witness. Dropping it ends the process.
pub struct Witness {
    socket: UnixStream,
    pid: Option<pid_t>,
}

/// All that it takes to start the witness where nothing may be allocated.
pub struct Starter {
    socket: UnixStream,
    loader: CString,
    leakline: CString,
    library_path: CString,
}

/// Makes the two sides of a witness that has not been started yet.
pub fn prepare() -> io::Result<(Witness, Starter)> {
    let (ours, theirs) = UnixStream::pair()?;
    ours.set_read_timeout(Some(PATIENCE))?;
    let folders = std::env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    let starter = Starter {
        socket: theirs,
        loader: own_loader().ok_or(io::ErrorKind::NotFound)?,
        leakline: CString::new(format!("/proc/{}/exe", std::process::id()))?,
        library_path: CString::new([b"LD_LIBRARY_PATH=", folders.as_bytes()].concat())?,
    };
    Ok((Witness { socket: ours, pid: None }, starter))
}

/// The path of the dynamic loader that loaded leakline.
fn own_loader() -> Option<CString> {
    // SAFETY: all zeros is a valid Dl_info, and its name is a C string if the call succeeds.
    unsafe {
        let mut module: libc::Dl_info = std::mem::zeroed();
        let is_found = libc::dladdr(libc::getauxval(libc::AT_BASE) as *const libc::c_void, &mut module) != 0;
        is_found.then(|| CStr::from_ptr(module.dli_fname).to_owned())
    }
}

impl Starter {
    /// Starts the witness as a child of leakline, from the program's process between its fork and its exec.
    ///
    /// Any earlier, it could get a signal that the program missed. Any later, it could miss one that the program got.
    pub fn start(&self) {
        let arguments = [NAME.as_ptr(), self.leakline.as_ptr(), c"internal".as_ptr(), c"witness".as_ptr(), null()];
        let variables = [self.library_path.as_ptr(), null()];
        // SAFETY: without a stack the clone is a fork, both lists end with a null, and only system calls follow.
        let pid = unsafe {
            let pid =
                libc::syscall(libc::SYS_clone, libc::CLONE_PARENT | libc::SIGCHLD, 0usize, 0usize, 0usize, 0usize);
            if pid == 0 {
                change_mask(libc::SIG_SETMASK, &all_signals());
                libc::dup2(self.socket.as_raw_fd(), libc::STDIN_FILENO);
                libc::close(libc::STDOUT_FILENO);
                libc::close(libc::STDERR_FILENO);
                libc::syscall(libc::SYS_execve, self.loader.as_ptr(), arguments.as_ptr(), variables.as_ptr());
                libc::syscall(libc::SYS_exit_group, 1);
            }
            pid as pid_t
        };
        let _ = (&self.socket).write_all(&pid.to_ne_bytes());
    }
}

impl Witness {
    /// Reads the id that the [`Starter`] has sent. That must have been dropped, or a failed start would be waited for.
    pub fn learn_pid(&mut self) {
        self.pid = self.read_pid().ok().filter(|&pid| pid > 0);
    }

    /// Takes a signal from the witness, and returns who sent it. This only reads and writes, so a handler may call it.
    pub fn take(&self, signal: c_int) -> Option<pid_t> {
        let answer = (&self.socket).write_all(&signal.to_ne_bytes()).and_then(|()| self.read_pid());
        if answer.is_err() {
            // A late answer would be taken for that to the next question, so there are no more questions.
            let _ = self.socket.shutdown(Shutdown::Both);
        }
        answer.ok().filter(|&sender| sender != NO_SENDER)
    }

    fn read_pid(&self) -> io::Result<pid_t> {
        let mut bytes = [0; size_of::<pid_t>()];
        (&self.socket).read_exact(&mut bytes)?;
        Ok(pid_t::from_ne_bytes(bytes))
    }
}

impl Drop for Witness {
    fn drop(&mut self) {
        let Some(pid) = self.pid else { return };
        // SAFETY: no status is asked for. The first call shows that the id still belongs to a running child.
        unsafe {
            if libc::waitpid(pid, null_mut(), libc::WNOHANG) == 0 {
                libc::kill(pid, libc::SIGKILL);
                libc::waitpid(pid, null_mut(), 0);
            }
        }
    }
}

/// Takes a signal that is held back and waiting in this process, and returns who sent it. The kernel's id is 0.
pub fn take_waiting(signal: c_int) -> Option<pid_t> {
    // SAFETY: all zeros is valid for all three, and as a time it means not to wait.
    unsafe {
        let (mut wanted, mut info, no_wait): (libc::sigset_t, libc::siginfo_t, libc::timespec) = std::mem::zeroed();
        libc::sigaddset(&mut wanted, signal);
        (libc::sigtimedwait(&wanted, &mut info, &no_wait) == signal).then(|| info.si_pid())
    }
}

/// The program of the helper that a started program gets beside it, which leakline runs as `leakline internal witness`.
/// It answers the questions on its standard input until leakline is gone.
pub fn serve_as_witness() -> io::Result<()> {
    // SAFETY: the name is a C string, and nothing else here uses the standard input.
    let mut socket = unsafe {
        libc::prctl(libc::PR_SET_NAME, NAME.as_ptr());
        UnixStream::from_raw_fd(libc::STDIN_FILENO)
    };
    let mut question = [0; size_of::<c_int>()];
    while socket.read_exact(&mut question).is_ok() {
        let sender = take_waiting(c_int::from_ne_bytes(question));
        socket.write_all(&sender.unwrap_or(NO_SENDER).to_ne_bytes())?;
    }
    Ok(())
}
