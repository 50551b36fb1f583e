//! Leaves signals to the program. It starts with the dispositions and the mask that leakline was given, and what is
//! sent to leakline is passed on, so that leakline lives to report. What is sent to the process group has reached the
//! program already, and the [`witness`] tells the two apart.

use super::witness::{self, Witness};
use leakline_platform::threads::without_signals;
use libc::{SIG_DFL, SIG_IGN, c_int};
use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::ptr::null_mut;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU8};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// The signals that would end leakline and that no fault raises. Schedulers send some of them as warnings.
fn relayed() -> impl Iterator<Item = c_int> {
    use libc::{SIGALRM, SIGHUP, SIGINT, SIGPROF, SIGPWR, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGVTALRM, SIGXCPU};
    let usual = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU, SIGPWR, SIGPROF, SIGVTALRM];
    usual.into_iter().chain(libc::SIGRTMIN()..=libc::SIGRTMAX())
}

/// The program's process id while it runs.
static PROGRAM: AtomicI32 = AtomicI32::new(0);
static WITNESS: Mutex<Option<Witness>> = Mutex::new(None);
static PIPE_WAS_IGNORED: AtomicBool = AtomicBool::new(false);
/// One bit for each of the three standard descriptors that was closed.
static WERE_CLOSED: AtomicU8 = AtomicU8::new(0);

/// Before `main`, Rust ignores SIGPIPE and opens /dev/null on closed descriptors. The program must inherit neither.
#[used]
#[unsafe(link_section = ".init_array")]
static NOTE_INHERITED_STATE: extern "C" fn() = {
    extern "C" fn note() {
        // SAFETY: both calls only ask, and all zeros is a valid sigaction.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            libc::sigaction(libc::SIGPIPE, std::ptr::null(), &mut action);
            PIPE_WAS_IGNORED.store(action.sa_sigaction == SIG_IGN, Relaxed);
            WERE_CLOSED.store((0..3).map(|fd| u8::from(libc::fcntl(fd, libc::F_GETFD) == -1) << fd).sum(), Relaxed);
        }
    }
    note
};

extern "C" fn relay(signal: c_int, info: *mut libc::siginfo_t, _: *mut libc::c_void) {
    let program = PROGRAM.load(Relaxed);
    if program == 0 || signal == libc::SIGCHLD {
        return;
    }
    // SAFETY: the kernel gives a valid siginfo, and these calls are safe in a handler.
    unsafe {
        let errno = *libc::__errno_location();
        let sender = (*info).si_pid();
        // The terminal sends its keys to the whole group. A hangup goes only to the session's leader.
        let is_leader = libc::getsid(0) == libc::getpid();
        let is_from_terminal =
            (*info).si_code == libc::SI_KERNEL && signal != libc::SIGALRM && !(signal == libc::SIGHUP && is_leader);
        let was_for_group = was_witnessed(signal, sender) || is_from_terminal;
        let program_has_it = was_for_group && libc::getpgid(program) == libc::getpgrp();
        if !program_has_it && sender != program {
            libc::kill(program, signal);
        }
        *libc::__errno_location() = errno;
    }
}

/// Whether the witness got this signal too, from the same sender.
fn was_witnessed(signal: c_int, sender: libc::pid_t) -> bool {
    let witness = lock_witness();
    let Some(witness) = witness.as_ref() else { return false };
    if witness.take(signal) != Some(sender) {
        return false;
    }
    // If the group got the signal again meanwhile, the witness may have had the two as one. So they count as one here.
    while witness::take_waiting(signal).is_some() {
        witness.take(signal);
    }
    true
}

/// The relayed signals must be held back meanwhile, or their handler could wait for its own thread.
fn lock_witness() -> MutexGuard<'static, Option<Witness>> {
    WITNESS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Passes signals on until it is stopped.
pub struct Relay;

impl Relay {
    /// From here on signals are dropped, since more of the one that ended the program may follow. Ctrl-\ still quits.
    pub fn stop(self) {
        PROGRAM.store(0, Relaxed);
        without_signals(|| drop(lock_witness().take()));
        // SAFETY: the default action needs no handler.
        unsafe { libc::signal(libc::SIGQUIT, SIG_DFL) };
    }
}

pub fn spawn(mut command: Command) -> io::Result<(Child, Relay)> {
    // Without a witness the program still runs, and a signal to the group reaches it twice.
    let (mut witness, starter) = witness::prepare().ok().unzip();
    // SAFETY: every structure is initialised before use, and the child makes only calls that are safe after a fork.
    unsafe {
        let [mut held, mut given]: [libc::sigset_t; 2] = std::mem::zeroed();
        relayed().for_each(|signal| _ = libc::sigaddset(&mut held, signal));
        // Held back until there is a program to pass them to.
        libc::pthread_sigmask(libc::SIG_BLOCK, &held, &mut given);

        // SIGCHLD ends the collector's nap. Were it ignored, the program's status would be lost.
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = relay as extern "C" fn(_, _, _) as usize;
        action.sa_mask = held;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
        let mut before = vec![(libc::SIGPIPE, if PIPE_WAS_IGNORED.load(Relaxed) { SIG_IGN } else { SIG_DFL })];
        for signal in relayed().chain([libc::SIGCHLD]) {
            let mut old: libc::sigaction = std::mem::zeroed();
            libc::sigaction(signal, &action, &mut old);
            before.push((signal, if old.sa_sigaction == SIG_IGN { SIG_IGN } else { SIG_DFL }));
        }
        command.pre_exec(move || {
            if let Some(starter) = &starter {
                starter.start();
            }
            before.iter().for_each(|&(signal, disposition)| _ = libc::signal(signal, disposition));
            (0..3).filter(|fd| WERE_CLOSED.load(Relaxed) >> fd & 1 == 1).for_each(|fd| _ = libc::close(fd));
            libc::pthread_sigmask(libc::SIG_SETMASK, &given, null_mut());
            Ok(())
        });
        let child = command.spawn().inspect(|child| PROGRAM.store(child.id() as i32, Relaxed));
        // The command owns the starter.
        drop(command);
        if let Some(witness) = &mut witness {
            witness.learn_pid();
        }
        *lock_witness() = witness.filter(|_| child.is_ok());
        // Past `ulimit -f`, writing the recording is to fail and not to kill.
        libc::signal(libc::SIGXFSZ, SIG_IGN);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &held, null_mut());
        Ok((child?, Relay))
    }
}

/// Starts a thread that takes no signals, so that they reach the one that naps.
pub fn in_background(work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    without_signals(|| std::thread::Builder::new().stack_size(8 << 20).spawn(work)).map(drop)
}
