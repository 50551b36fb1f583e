//! Has a running process load a library and call a function of it.
//!
//! One thread is stopped for a moment, at a point where it may call the C library. It is sent on a *detour*: a few
//! instructions that make the call and then put every register back. One system call commits the thread to that, and
//! leakline lets go of it at once. So the process goes on whenever leakline is killed.
//!
//! In a process with several threads the detour only starts a new one, which makes the call. Another thread may hold
//! the loader's lock while it waits for the one that was stopped.

mod handlers;
mod libraries;
#[cfg_attr(target_arch = "aarch64", path = "aarch64.rs")]
#[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
mod processor;
mod refusal;
mod request;
mod start;
mod thread;
mod waits;

pub use refusal::explain;

use super::proc;
use super::process::{is_running, outer_thread_ids};
use crate::attach::{Call, Failure, Hindrance};
use handlers::Handlers;
use libraries::Libraries;
use request::Request;
use std::fs::{File, OpenOptions};
use std::io;
use std::os::unix::fs::FileExt;
use std::time::{Duration, Instant};
use thread::Stopped;
use waits::{Waiting, Waits};

/// A process is given up on if none of its threads has been found at a safe point in this time.
const PATIENCE: Duration = Duration::from_secs(10);
/// The thread runs on for this long between two tries.
const BETWEEN_TRIES: Duration = Duration::from_micros(200);
/// A process whose libraries are not ready is looked at again after this long.
const WHILE_STARTING: Duration = Duration::from_millis(2);
/// Its libraries and threads are read again this often, since it may be starting or may run another program.
const ROUND: Duration = Duration::from_millis(250);
/// A detour needs so much of the thread's stack: to start a thread, or to load the library itself.
const STACK_TO_START_THREAD: u64 = 16 << 10;
const STACK_TO_LOAD: u64 = 96 << 10;

/// A call that a process has set out to make.
pub struct Injection {
    memory: File,
    /// Where the process keeps its copy of the [`Request`], until the call has succeeded.
    page: u64,
    /// What tells that copy from anything else.
    label: u64,
}

impl Injection {
    /// What has gone wrong, if anything has so far.
    pub fn failure(&self) -> Option<Failure> {
        let mut bytes = vec![0; request::PAGE_BYTES];
        self.memory.read_exact_at(&mut bytes, self.page).ok()?;
        request::failure_in(&bytes, self.label)
    }
}

/// Fails, with the reason, on a system where no process can be attached to.
pub fn check_offered() -> std::io::Result<()> {
    Ok(())
}

/// Sets a process on its way to make a call. It does not wait for the call.
pub fn inject(pid: u32, call: Call) -> Result<Injection, Hindrance> {
    refusal::check_state(pid)?;
    let (started, mut waiting) = (Instant::now(), Waiting::Harmlessly);
    let (mut waits, mut handlers) = (Waits::new(pid), Handlers::default());
    loop {
        let outcome = match Target::read(pid, call) {
            Ok(Some(target)) => target.try_for_a_round(&mut waits, &mut handlers, &mut waiting),
            Ok(None) if started.elapsed() > 4 * ROUND => return Err(refusal::without_glibc(pid)),
            Ok(None) => Ok(None).inspect(|_| std::thread::sleep(WHILE_STARTING)),
            Err(error) => Err(error),
        };
        match outcome {
            Ok(Some(injection)) => return Ok(injection),
            _ if !is_running(pid) => return Err(Hindrance::Ended),
            Err(error) => return Err(refusal::explain(pid, &error)),
            Ok(None) if started.elapsed() > PATIENCE => return Err(refusal::never_safe(PATIENCE)),
            Ok(None) => {}
        }
    }
}

/// What has been read of a process.
struct Target {
    pid: u32,
    /// It was opened before all else was read, and takes no more writes once the process has run another program.
    memory: File,
    libraries: Libraries,
    request: Request,
}

impl Target {
    /// Nothing if the process has no glibc, or has not loaded it yet.
    fn read(pid: u32, call: Call) -> io::Result<Option<Target>> {
        let memory = OpenOptions::new().read(true).write(true).open(proc::path(pid, "mem"))?;
        let Some(libraries) = Libraries::read(pid, &memory, call)? else { return Ok(None) };
        let request = Request::new(&libraries, call)?;
        Ok(Some(Target { pid, memory, libraries, request }))
    }

    /// Tries one thread after another. Those whose wait would be changed by a stop are left alone for the first round.
    fn try_for_a_round(
        self,
        waits: &mut Waits,
        handlers: &mut Handlers,
        allowed: &mut Waiting,
    ) -> io::Result<Option<Injection>> {
        if self.libraries.entries.is_starting(self.pid, &self.memory) {
            std::thread::sleep(WHILE_STARTING);
            return Ok(None);
        }
        let started = Instant::now();
        while started.elapsed() < ROUND {
            let Some(threads) = outer_thread_ids(self.pid) else { return Ok(None) };
            let mut by_harm: Vec<_> =
                threads.iter().filter_map(|&id| Some((waits.of(id as u32)?, id as u32))).collect();
            by_harm.sort();
            *allowed = by_harm.first().map_or(*allowed, |&(least, _)| least.max(*allowed));
            let may_stop = |waiting: Waiting| waiting <= *allowed && waiting != Waiting::NotKnownYet;
            by_harm.retain(|&(waiting, _)| may_stop(waiting));
            if by_harm.is_empty() {
                std::thread::sleep(BETWEEN_TRIES);
            }
            for (_, id) in by_harm {
                let is_still_harmless = || waits.of(id).is_some_and(may_stop);
                match thread::stop(id, is_still_harmless, |stopped| self.send_on_detour(stopped, handlers, *allowed))? {
                    Some(true) => {
                        let Target { memory, request, .. } = self;
                        return Ok(Some(Injection { memory, page: request.page, label: request.label }));
                    }
                    Some(false) => waits.note_stop(id),
                    None => {}
                }
                std::thread::sleep(BETWEEN_TRIES);
            }
        }
        *allowed = Waiting::Otherwise;
        Ok(None)
    }

    /// Returns whether the thread was at a safe point, and so is on its way.
    fn send_on_detour(&self, stopped: &Stopped, handlers: &mut Handlers, allowed: Waiting) -> io::Result<bool> {
        let registers = &stopped.registers;
        // The count is taken only now, when this thread can start no other.
        let is_alone = outer_thread_ids(self.pid).is_some_and(|threads| threads.len() == 1);
        let is_safe = registers.can_be_resumed(allowed == Waiting::Otherwise)
            && match registers.interrupted_call() {
                Some(call) => waits::holds_no_lock_in(call),
                None => self.libraries.is_outside_the_system(registers.instruction()),
            };
        let needed_bytes = if is_alone { STACK_TO_LOAD } else { STACK_TO_START_THREAD };
        let stack = self.libraries.own_stack(registers.stack(), registers.thread_pointer());
        let Some(stack) = stack.filter(|stack| is_safe && registers.stack() - stack.start >= needed_bytes) else {
            return Ok(false);
        };
        if self.may_have_interrupted_the_system(stopped, stack.end, handlers)? {
            return Ok(false);
        }
        let (frame_address, frame) = registers.frame(&self.request, is_alone);
        if self.memory.write_all_at(&frame, frame_address).is_err() {
            return Ok(false);
        }
        stopped.write_code(self.libraries.room_for_code, request::detour())?;
        registers.on_detour(self.libraries.room_for_code, frame_address).write(stopped.id)?;
        Ok(true)
    }

    fn may_have_interrupted_the_system(
        &self,
        stopped: &Stopped,
        top: u64,
        handlers: &mut Handlers,
    ) -> io::Result<bool> {
        let start = stopped.registers.stack().next_multiple_of(size_of::<u64>() as u64);
        let count = (top - start).min(handlers::SEARCHED_BYTES) as usize / size_of::<u64>();
        let Some(words) = libraries::read::<u64>(&self.memory, start, count) else { return Ok(true) };
        let frames: Vec<_> = (0..words.len())
            .filter_map(|index| processor::signal_frame(&words[index..], start + size_of_val(&words[..index]) as u64))
            .filter(|frame| self.libraries.is_in_the_system(frame.instruction))
            .collect();
        Ok(!frames.is_empty() && handlers.may_run(stopped.id, frames, stopped.blocked_signals()?))
    }
}
