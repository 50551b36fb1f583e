//! Leaves signals to the program. It starts with the dispositions and the mask that leakline was given, and what is
//! sent to leakline is passed on, so that leakline lives to report. What is sent to the process group has reached the
//! program already, and the [`witness`] tells the two apart.

use super::threads::{change_mask, without_signals};
use super::witness::{self, Witness};
use libc::{SIG_DFL, SIG_IGN, c_int};
use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU8};
use std::sync::{Mutex, MutexGuard, PoisonError};

const STANDARD_DESCRIPTORS: [c_int; 3] = [libc::STDIN_FILENO, libc::STDOUT_FILENO, libc::STDERR_FILENO];

/// The signals that would end leakline and that no fault raises. Schedulers send some of them as warnings.
fn relayed() -> impl Iterator<Item = c_int> {
    use libc::{SIGALRM, SIGHUP, SIGINT, SIGPROF, SIGPWR, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGVTALRM, SIGXCPU};
    let usual = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU, SIGPWR, SIGPROF, SIGVTALRM];
    usual.into_iter().chain(libc::SIGRTMIN()..=libc::SIGRTMAX())
}

/// The program's process id while it runs, and otherwise 0.
static PROGRAM: AtomicI32 = AtomicI32::new(0);
static WITNESS: Mutex<Option<Witness>> = Mutex::new(None);
/// Whether leakline was started with SIGPIPE ignored.
static PIPE_WAS_IGNORED: AtomicBool = AtomicBool::new(false);
/// One bit for each of the three standard descriptors that was closed when leakline was started.
static WERE_CLOSED: AtomicU8 = AtomicU8::new(0);

/// Before `main`, Rust ignores SIGPIPE and opens /dev/null on closed descriptors. The program must inherit neither.
#[used]
#[unsafe(link_section = ".init_array")]
static BEFORE_MAIN: extern "C" fn() = note_inherited_state;

extern "C" fn note_inherited_state() {
    // SAFETY: all zeros is a valid sigaction, and without a new action the call only fills it in.
    let action = unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGPIPE, std::ptr::null(), &mut action);
        action
    };
    PIPE_WAS_IGNORED.store(action.sa_sigaction == SIG_IGN, Relaxed);
    for descriptor in STANDARD_DESCRIPTORS {
        // SAFETY: the call only asks, and fails for a descriptor that is not open.
        if unsafe { libc::fcntl(descriptor, libc::F_GETFD) } == -1 {
            WERE_CLOSED.fetch_or(1 << descriptor, Relaxed);
        }
    }
}

/// The handler of the relayed signals, and of SIGCHLD.
extern "C" fn relay(signal: c_int, info: *mut libc::siginfo_t, _: *mut libc::c_void) {
    let program = PROGRAM.load(Relaxed);
    if program == 0 || signal == libc::SIGCHLD {
        return;
    }
    // SAFETY: the kernel gives a handler a valid siginfo. The other calls take no pointers and are allowed in a
    // handler.
    unsafe {
        let errno = *libc::__errno_location();
        let sender = (*info).si_pid();
        // The terminal sends its keys to the whole group. A hangup goes only to the session's leader.
        let is_hangup_for_leader = signal == libc::SIGHUP && libc::getsid(0) == libc::getpid();
        let is_from_terminal = (*info).si_code == libc::SI_KERNEL && signal != libc::SIGALRM && !is_hangup_for_leader;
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

/// Drops the relayed signals from here on, but for SIGQUIT, and ends the witness.
pub fn stop() {
    PROGRAM.store(0, Relaxed);
    without_signals(|| drop(lock_witness().take()));
    set_disposition(libc::SIGQUIT, SIG_DFL);
}

/// Starts the program and the witness, and passes signals on until [`stop`].
pub fn spawn(mut command: Command) -> io::Result<Child> {
    // Without a witness the program still runs, and a signal to the group reaches it twice.
    let (mut witness, starter) = witness::prepare().ok().unzip();
    // The signals are held back until there is a program to pass them to.
    let held = relayed_set();
    let given_mask = change_mask(libc::SIG_BLOCK, &held);
    let given_dispositions = install_handler(&held);
    let before_exec = move || {
        if let Some(starter) = &starter {
            starter.start();
        }
        restore_inherited_state(&given_dispositions, &given_mask);
        Ok(())
    };
    // SAFETY: the closure takes no lock and allocates nothing. It makes only system calls, which a fork's child may.
    unsafe { command.pre_exec(before_exec) };
    let child = command.spawn().inspect(|child| PROGRAM.store(child.id() as i32, Relaxed));
    // The command owns the starter, which must be gone before the witness's id is read.
    drop(command);
    if let Some(witness) = &mut witness {
        witness.learn_pid();
    }
    *lock_witness() = witness.filter(|_| child.is_ok());
    // Past `ulimit -f`, writing the recording is to fail and not to kill.
    set_disposition(libc::SIGXFSZ, SIG_IGN);
    change_mask(libc::SIG_UNBLOCK, &held);
    child
}

/// Runs the program in this process, with what leakline was given.
pub fn exec(mut command: Command) -> io::Error {
    let given_mask = change_mask(libc::SIG_BLOCK, &relayed_set());
    let before_exec = move || {
        restore_inherited_state(&[given_pipe_disposition()], &given_mask);
        Ok(())
    };
    // SAFETY: the closure makes only system calls, and runs in this very process.
    unsafe { command.pre_exec(before_exec) }.exec()
}

fn disposition(is_ignored: bool) -> libc::sighandler_t {
    if is_ignored { SIG_IGN } else { SIG_DFL }
}

fn given_pipe_disposition() -> (c_int, libc::sighandler_t) {
    (libc::SIGPIPE, disposition(PIPE_WAS_IGNORED.load(Relaxed)))
}

/// Installs [`relay`], which runs with the `held` signals held back. Returns what each signal is to be in the program.
fn install_handler(held: &libc::sigset_t) -> Vec<(c_int, libc::sighandler_t)> {
    let mut given = vec![given_pipe_disposition()];
    // SAFETY: all zeros is a valid sigaction.
    let [mut action, mut earlier]: [libc::sigaction; 2] = unsafe { std::mem::zeroed() };
    action.sa_sigaction = relay as extern "C" fn(_, _, _) as usize;
    action.sa_mask = *held;
    action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
    // SIGCHLD ends the collector's nap. Were it ignored, the program's status would be lost.
    for signal in relayed().chain([libc::SIGCHLD]) {
        // SAFETY: both actions outlive the call, and the handler takes the arguments that SA_SIGINFO gives it.
        unsafe { libc::sigaction(signal, &action, &mut earlier) };
        given.push((signal, disposition(earlier.sa_sigaction == SIG_IGN)));
    }
    given
}

/// Puts back what leakline was given. This runs in the program's process, between its fork and its exec.
fn restore_inherited_state(dispositions: &[(c_int, libc::sighandler_t)], mask: &libc::sigset_t) {
    for &(signal, disposition) in dispositions {
        set_disposition(signal, disposition);
    }
    for descriptor in STANDARD_DESCRIPTORS {
        if WERE_CLOSED.load(Relaxed) & (1 << descriptor) != 0 {
            // SAFETY: it is the /dev/null that Rust opened, and nothing uses it between here and the exec.
            unsafe { libc::close(descriptor) };
        }
    }
    change_mask(libc::SIG_SETMASK, mask);
}

fn set_disposition(signal: c_int, disposition: libc::sighandler_t) {
    // SAFETY: every caller gives SIG_IGN or SIG_DFL, so no code becomes a handler.
    unsafe { libc::signal(signal, disposition) };
}

fn relayed_set() -> libc::sigset_t {
    // SAFETY: all zeros is the empty set, and the calls write to that set alone.
    unsafe {
        let mut set: libc::sigset_t = std::mem::zeroed();
        for signal in relayed() {
            libc::sigaddset(&mut set, signal);
        }
        set
    }
}
