//! The exec and spawn families. They may run in a vfork child, on the parent's memory, so they leave no guard held.

use super::environment::{self, Environment};
use super::fork;
use crate::arch::{Arguments, Jump, Saved, before, enter_with_saved};
use crate::os::{self, Pages, next};
use crate::record::{ONE_ORDER, session, shield};
use crate::thread::{self, Part, Thread};
use leakline_wire::{Event, pack_text};
use std::ffi::CStr;

/// The environment of the thread's last child that needed a changed one. A vfork child can't free it after its exec.
pub struct LastEnvironment(Option<Pages<u64>>);

impl Part for LastEnvironment {
    fn new() -> Option<LastEnvironment> {
        Some(LastEnvironment(None))
    }

    /// It is freed when the next one takes its place.
    fn move_to_this_thread(&mut self) {}
}

/// Tells the collector what will run, and returns the environment to run it in, which may lie in `room`. Nothing if
/// the given one will do.
fn prepare(path: usize, given: Environment, room: &mut Option<Pages<u64>>) -> Option<Environment> {
    // The real function answers a wild pointer with an error, so all that the agent reads is checked first.
    // SAFETY: the program must leave the path and the environment as they are until the call returns.
    let path = unsafe {
        os::strings_are_readable(given).then_some(())?;
        if path == 0 { None } else { Some(os::checked_string(path)?) }
    };
    let in_driver = thread::with(|thread| thread.calls.in_driver()) == Some(true);
    if !in_driver && !environment::agent_can_be_loaded() {
        // SAFETY: the environment has been checked above.
        return unsafe { environment::for_lost_child(given, room) };
    }
    thread::with(|thread| {
        let session = session::joined()?;
        let watch = !in_driver && !session.collector_is_gone();
        // The children of a dormant program stay dormant.
        if !watch && session::is_dormant() {
            return None;
        }
        if watch && session.shares_pids() && session::is_on_parents_memory() {
            thread.channel.send(ONE_ORDER, 0, Event::Child { pid: os::process_id().into() });
        }
        if watch && let Some(path) = path {
            announce(thread, path);
        }
        // SAFETY: the environment has been checked above.
        unsafe { environment::for_child(given, Some(session), watch, &mut thread.part::<LastEnvironment>().0) }
    })?
}

/// Sends all that the collector needs to find the program's file.
fn announce(thread: &mut Thread, path: &CStr) {
    let mut room = Pages::bytes(os::MAX_PATH_BYTES);
    let folder = room.as_mut().and_then(|room| os::current_folder(room)).unwrap_or_default();
    // SAFETY: it is the process's own environment, which libc reads without a check or a lock as well.
    let search_path = unsafe { os::strings(os::environment()) }.find_map(|entry| os::value_of(entry, "PATH"));
    let text = pack_text(&[path.to_bytes(), folder, search_path.unwrap_or_default()], thread.scratch);
    thread.channel.send(ONE_ORDER, 0, Event::Exec { text });
}

/// Calls `real`, whose arguments have a path and an environment at these places.
fn run(real: usize, mut arguments: Arguments, path: Option<usize>, environment: usize) -> usize {
    let (path, given) = (path.map_or(0, |index| arguments[index]), arguments[environment] as Environment);
    let mut room = None;
    arguments[environment] = shield::own(|| prepare(path, given, &mut room)).flatten().unwrap_or(given) as usize;
    // SAFETY: this is the real function, with the program's arguments and an environment that stays valid.
    unsafe { arguments.call(real) }
}

/// Calls `real`, which is of the `posix_spawn` kind.
fn spawn(real: usize, mut arguments: Arguments) -> usize {
    let mut own_place: libc::pid_t = 0;
    if arguments[0] == 0 {
        arguments[0] = &raw mut own_place as usize;
    }
    let status = run(real, arguments, Some(1), 5);
    if status as libc::c_int == 0 {
        // SAFETY: the call has succeeded, and so has just put the child's id there.
        if let Some(child) = unsafe { arguments.read(0) } {
            fork::note_child(child);
        }
    }
    status
}

// `system` starts its shell past the hooks, with the process's own environment. So does `popen`, whose hook is with
// those for descriptors.
before!(system, before_system);
extern "C" fn before_system(command: usize) -> Jump {
    environment::leave_if_lost();
    Jump { to: next!(system), first_argument: command }
}

/// The arguments of `execve`.
fn execve_arguments(path: usize, list: usize, environment: usize) -> Arguments {
    Arguments(std::array::from_fn(|index| [path, list, environment].get(index).copied().unwrap_or(0)))
}

/// Calls `real` for one of the `execl` kind, whose arguments follow the path up to a null.
fn run_listed(real: usize, saved: &Saved, has_environment: bool) -> usize {
    let count = (1..).take_while(|&index| saved.argument(index) != 0).count();
    let environment = if has_environment { saved.argument(count + 2) } else { os::environment() as usize };
    let (mut few, mut many) = ([0; 32], None);
    let list = if count < few.len() {
        &mut few[..]
    } else if let Some(pages) = os::Pages::words(count + 1) {
        &mut many.insert(pages)[..]
    } else {
        return !0;
    };
    for (place, index) in list.iter_mut().zip(1..=count) {
        *place = saved.argument(index) as u64;
    }
    run(real, execve_arguments(saved.argument(0), list.as_ptr() as usize, environment), Some(0), 2)
}

macro_rules! hooks {
    ($($name:ident: |$saved:ident| $body:expr;)*) => {$(
        const _: () = {
            extern "C" fn body($saved: &Saved) -> usize {
                $body
            }
            enter_with_saved!(#[unsafe(no_mangle)] $name, body);
        };
    )*};
}

hooks! {
    execve: |saved| run(next!(execve), saved.arguments(3), Some(0), 2);
    execvpe: |saved| run(next!(execvpe), saved.arguments(3), Some(0), 2);
    fexecve: |saved| run(next!(fexecve), saved.arguments(3), None, 2);
    execveat: |saved| run(next!(execveat), saved.arguments(5), Some(1), 3);
    execv: |saved| run(next!(execve), execve_arguments(saved.argument(0), saved.argument(1), os::environment() as usize), Some(0), 2);
    execvp: |saved| run(next!(execvpe), execve_arguments(saved.argument(0), saved.argument(1), os::environment() as usize), Some(0), 2);
    execl: |saved| run_listed(next!(execve), saved, false);
    execle: |saved| run_listed(next!(execve), saved, true);
    execlp: |saved| run_listed(next!(execvpe), saved, false);
    posix_spawn: |saved| spawn(next!(posix_spawn), saved.arguments(6));
    posix_spawnp: |saved| spawn(next!(posix_spawnp), saved.arguments(6));
}
