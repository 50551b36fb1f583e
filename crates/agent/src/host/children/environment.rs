//! The two variables that bring the agent into a child.
//!
//! They are taken out for a driver's compiler and where the loader would not find the agent, and put back where the
//! program has cleared or replaced them. An agent that came in that way takes them out again, so that its program
//! sees the environment that it was given.

use crate::os::{self, Module, Pages};
use crate::record::session::{self, Session};
use leakline_wire::session::VARIABLE;
use libc::c_char;
use std::ffi::CStr;
use std::mem::ManuallyDrop;
use std::sync::atomic::Ordering::Release;

const PRELOAD: &str = "LD_PRELOAD";
/// Says that the last entries were added: `=N` for the N before it.
const ADDED: &str = "LEAKLINE_ADDED";

pub type Environment = *const *const c_char;

fn agent_path() -> Option<&'static CStr> {
    let agent = Module::at(agent_path as fn() -> _ as usize)?;
    // SAFETY: the agent is never unloaded, so its name stays.
    Some(unsafe { CStr::from_ptr(agent.name().as_ptr()) })
}

/// After a change of user or of root it can't, and the loader would say so on the child's stderr.
pub fn agent_can_be_loaded() -> bool {
    agent_path().is_some_and(os::may_read)
}

/// The environment for a child that the agent can't be loaded into. The collector is told that there was one.
///
/// # Safety
/// As for [`for_child`].
pub unsafe fn for_lost_child(given: Environment, room: &mut Option<Pages<u64>>) -> Option<Environment> {
    let session = session::joined()?;
    session.header.turned_away.store(1, Release);
    // SAFETY: the caller vouches for it.
    unsafe { for_child(given, session, false, room) }
}

/// Takes the variables out of the process's own environment for good, if no child can load the agent any more.
pub fn leave_if_lost() {
    let mut room = ManuallyDrop::new(None);
    if !agent_can_be_loaded() {
        // SAFETY: the environment is about to be read by libc too. The new one is never freed.
        unsafe { for_lost_child(os::environment(), &mut room).into_iter().for_each(|new| os::set_environment(new)) };
    }
}

/// The environment for a child, built in `room` if `given` will not do.
///
/// # Safety
/// `given` must be a valid environment, or null.
pub unsafe fn for_child(
    given: Environment,
    session: &Session,
    watch: bool,
    room: &mut Option<Pages<u64>>,
) -> Option<Environment> {
    // SAFETY: the caller vouches for it.
    let entries = unsafe { os::strings(given) };
    let agent = agent_path()?.to_bytes();
    // The loader takes the last of several.
    let preload = entries.clone().filter_map(|entry| os::value_of(entry, PRELOAD)).last().unwrap_or_default();
    let others = preload.split(|byte| b": ".contains(byte)).filter(|library| !library.is_empty() && *library != agent);
    let has_agent = preload.starts_with(agent);
    let named = entries.clone().find(|entry| os::value_of(entry, VARIABLE).is_some());
    // Another session means that the program is itself a leakline.
    if (has_agent && named.is_some()) == watch || named.is_some_and(|named| named != session.entry()) {
        return None;
    }

    let pointers = entries.clone().count() + 4;
    let room = room.insert(Pages::words(pointers + (agent.len() + preload.len()) / 8 + 4)?);
    let (list, text) = room.split_at_mut(pointers);
    // SAFETY: words can be written as bytes.
    let text = unsafe { text.align_to_mut::<u8>().1 };
    let libraries = watch.then_some(agent).into_iter().chain(others.clone());
    let joined = libraries.enumerate().flat_map(|(index, library)| [&b":"[..index.min(1)], library]);
    let bytes = [PRELOAD.as_bytes(), b"="].into_iter().chain(joined).flatten();
    text.iter_mut().zip(bytes).for_each(|(out, byte)| *out = *byte);

    let is_ours = |entry: &CStr| [PRELOAD, VARIABLE].iter().any(|name| os::value_of(entry, name).is_some());
    let kept = entries.filter(|entry| watch || !is_ours(entry)).map(CStr::as_ptr);
    let added: &[*const c_char] = match (watch, named) {
        (false, _) if others.clone().next().is_none() => &[],
        (false, _) => &[text.as_ptr().cast()],
        (true, Some(_)) => &[text.as_ptr().cast(), c"LEAKLINE_ADDED=1".as_ptr()],
        (true, None) => &[text.as_ptr().cast(), session.entry().as_ptr(), c"LEAKLINE_ADDED=2".as_ptr()],
    };
    list.iter_mut().zip(kept.chain(added.iter().copied())).for_each(|(out, entry)| *out = entry as u64);
    Some(list.as_ptr().cast())
}

/// Takes out what a parent's agent added. It runs before `main`.
pub fn restore_environment() {
    let environment = os::environment();
    // SAFETY: nothing changes the environment during start-up.
    let Some((last, entry)) = unsafe { os::strings(environment) }.enumerate().last() else { return };
    let Some(&[count @ b'1'..=b'2']) = os::value_of(entry, ADDED) else { return };
    if let Some(first) = last.checked_sub(usize::from(count - b'0')).filter(|_| session::joined().is_some()) {
        // Some runtimes find the auxiliary vector by skipping the nulls after the environment.
        // SAFETY: these entries lie within the list, which is writable.
        (first..=last).for_each(|index| unsafe { *environment.cast_mut().add(index) = std::ptr::null() });
    }
}
