//! The two variables that bring the agent into a child.
//!
//! They are taken out for a driver's compiler and where the loader would not find the agent, and put back where the
//! program has cleared or replaced them. An agent that came in that way takes them out again, so that its program
//! sees the environment that it was given.

use crate::os::{self, Module, Pages};
use crate::record::session::{self, Session};
use leakline_wire::attach::DORMANT;
use leakline_wire::session::VARIABLE;
use libc::c_char;
use std::ffi::CStr;
use std::mem::ManuallyDrop;
use std::sync::atomic::Ordering::Release;

const PRELOAD: &str = "LD_PRELOAD";
/// As the last entry of an environment, this says how many of those before it an agent has added.
const ADDED: &str = "LEAKLINE_ADDED";

pub type Environment = *const *const c_char;

fn agent_path() -> Option<&'static CStr> {
    let agent = Module::at(agent_path as fn() -> _ as usize)?;
    // SAFETY: the agent is never unloaded, so its name stays.
    Some(unsafe { CStr::from_ptr(agent.name().as_ptr()) })
}

/// Whether a child's loader could read the agent. After a change of user or of root it can't,
/// and the loader would say so on the child's stderr.
pub fn agent_can_be_loaded() -> bool {
    agent_path().is_some_and(os::may_read)
}

/// The environment for a child that the agent can't be loaded into. The collector is told that there was one.
///
/// # Safety
/// As for [`for_child`].
pub unsafe fn for_lost_child(given: Environment, room: &mut Option<Pages<u64>>) -> Option<Environment> {
    let session = session::joined();
    session.into_iter().for_each(|session| session.header.turned_away.store(1, Release));
    // SAFETY: the caller vouches for it.
    unsafe { for_child(given, session, false, room) }
}

/// Takes the variables out of the process's own environment for good, if no child can load the agent any more.
pub fn leave_if_lost() {
    if agent_can_be_loaded() {
        return;
    }
    let mut room = ManuallyDrop::new(None);
    // SAFETY: it is the process's own environment, which libc is about to read too. The new one is never freed.
    unsafe {
        if let Some(new) = for_lost_child(os::environment(), &mut room) {
            os::set_environment(new);
        }
    }
}

/// The environment for a child, with the agent if it is to `watch` and otherwise without. It is built in `room`.
/// Nothing if `given` will do.
///
/// # Safety
/// `given` must be a valid environment, or null.
pub unsafe fn for_child(
    given: Environment,
    session: Option<&Session>,
    watch: bool,
    room: &mut Option<Pages<u64>>,
) -> Option<Environment> {
    // SAFETY: the caller vouches for it.
    let entries = unsafe { os::strings(given) };
    let agent = agent_path()?.to_bytes();
    // The loader takes the last of several.
    let preload = entries.clone().filter_map(|entry| os::value_of(entry, PRELOAD)).last().unwrap_or_default();
    let is_address = |value: &[u8]| value != DORMANT.as_bytes();
    let session_entry = entries.clone().find(|entry| os::value_of(entry, VARIABLE).is_some_and(is_address));
    let would_load = preload.starts_with(agent);
    let would_be_watched = would_load && session_entry.is_some();
    // Another session means that the program is itself a leakline.
    let has_other_session = session_entry.is_some_and(|entry| Some(entry) != session.map(Session::entry));
    let is_right = if watch { would_be_watched } else { !would_load };
    if is_right || has_other_session {
        return None;
    }

    // The list has room for three more entries and a null. The text after it is the new entry for the loader.
    let list_words = entries.clone().count() + 4;
    let text_words = (PRELOAD.len() + "=:\0".len() + agent.len() + preload.len()).div_ceil(size_of::<u64>());
    let (list, text) = room.insert(Pages::words(list_words + text_words)?).split_at_mut(list_words);
    // SAFETY: any words can be written as bytes.
    let (_, text, _) = unsafe { text.align_to_mut::<u8>() };
    let others = preload.split(|byte| b": ".contains(byte)).filter(|library| !library.is_empty() && *library != agent);
    write_preload(text, watch.then_some(agent).into_iter().chain(others.clone()));

    let is_ours = |entry: &CStr| [PRELOAD, VARIABLE].iter().any(|name| os::value_of(entry, name).is_some());
    let kept = entries.filter(|entry| watch || !is_ours(entry)).map(CStr::as_ptr);
    let new_preload = text.as_ptr().cast();
    let added: &[*const c_char] = match (watch, session_entry) {
        (false, _) if others.count() == 0 => &[],
        (false, _) => &[new_preload],
        (true, Some(_)) => &[new_preload, c"LEAKLINE_ADDED=1".as_ptr()],
        (true, None) => &[new_preload, session?.entry().as_ptr(), c"LEAKLINE_ADDED=2".as_ptr()],
    };
    for (place, entry) in list.iter_mut().zip(kept.chain(added.iter().copied())) {
        *place = entry as u64;
    }
    Some(list.as_ptr().cast())
}

/// Writes the entry that has the loader preload these libraries. `out` must be all zeros, and longer than that.
fn write_preload<'a>(out: &mut [u8], libraries: impl Iterator<Item = &'a [u8]>) {
    let mut places = out.iter_mut();
    let mut append = |bytes: &[u8]| {
        for (byte, place) in bytes.iter().zip(&mut places) {
            *place = *byte;
        }
    };
    append(PRELOAD.as_bytes());
    append(b"=");
    for (index, library) in libraries.enumerate() {
        if index > 0 {
            append(b":");
        }
        append(library);
    }
}

/// Takes out what a parent's agent added. It runs before `main`.
pub fn restore_environment() {
    let environment = os::environment();
    // SAFETY: nothing changes the environment during start-up.
    let Some((last, entry)) = unsafe { os::strings(environment) }.enumerate().last() else { return };
    let Some(&[count @ b'1'..=b'2']) = os::value_of(entry, ADDED) else { return };
    if let Some(first) = last.checked_sub(usize::from(count - b'0')).filter(|_| session::joined().is_some()) {
        // Some runtimes find the auxiliary vector by skipping the nulls after the environment.
        for index in first..=last {
            // SAFETY: the entry lies within the list, which is writable.
            unsafe { *environment.cast_mut().add(index) = std::ptr::null() };
        }
    }
}
