//! `clLinkProgram`, whose callback can be handed the new program before the call returns it.
//!
//! The driver is given a callback of the agent's, so that the program is recorded before any code can use it. No other
//! function of OpenCL passes the object that it creates to a callback.

use super::calls::{ObjectArgument, announce, forward_with_status, handle, succeeded};
use super::objects::create;
use super::size::Size;
use crate::arch::{Caller, enter_with_caller};
use crate::intercept::{Call, Recorder};
use crate::os::{self, lasting};
use crate::record::shield;
use leakline_wire::{Event, Handle, ObjectFlags, Resource};
use std::sync::OnceLock;

const CONTEXT: ObjectArgument = (0, Resource::ClContext);
const CALLBACK_ARGUMENT: usize = 6;
const USER_DATA_ARGUMENT: usize = 7;

/// What the call and its callback share. It is never freed, since nothing tells when a driver has last used it.
struct Link {
    callback: extern "C-unwind" fn(usize, usize),
    user_data: usize,
    context: Handle,
    /// Where `clLinkProgram` was called, and on which thread.
    call: (Caller, usize),
    /// The program that has been recorded, by the call or by the callback, whichever came first. Zero: there is none.
    program: OnceLock<usize>,
}

impl Link {
    /// Records the program unless that has been done. If another thread is doing it, this waits for that one.
    fn record_once(&self, program: usize, caller: Caller) -> usize {
        *self.program.get_or_init(|| {
            if program != 0 {
                let handle = Handle::new(Resource::ClProgram, program as u64);
                Recorder::at(caller, |recorder| {
                    let flags = ObjectFlags::default();
                    recorder.send(Event::Create { handle, parent: self.context, bytes: 0, flags });
                    recorder.send(Event::Lend { handle });
                });
            }
            program
        })
    }
}

pub fn link_program(call: &mut Call) -> usize {
    let Some(link) = stand_in_for_callback(call) else {
        return create(call, Resource::ClProgram, &[CONTEXT], Size::None);
    };
    announce(call, &[CONTEXT], std::iter::empty());
    let (program, status) = forward_with_status(call);
    let recorded = link.record_once(program, call.caller());
    if program == 0 && recorded != 0 {
        // The callback was shown a program that failed to link, and the caller gets no reference to it.
        let handle = Handle::new(Resource::ClProgram, recorded as u64);
        call.send(Event::Release { handle });
    }
    succeeded(call, status, 0);
    program
}

/// Puts the agent's callback in place of the program's, if there is one.
fn stand_in_for_callback(call: &mut Call) -> Option<&'static Link> {
    let callback = Some(call.arguments[CALLBACK_ARGUMENT]).filter(|&address| address != 0)?;
    let link: &Link = lasting::keep(Link {
        // SAFETY: it is only called where the driver calls the stand-in, and so would have called it with this
        // signature.
        callback: unsafe { std::mem::transmute::<usize, extern "C-unwind" fn(usize, usize)>(callback) },
        user_data: call.arguments[USER_DATA_ARGUMENT],
        context: handle(call, CONTEXT),
        call: (call.caller(), os::thread_pointer()),
        program: OnceLock::new(),
    })?;
    call.arguments[CALLBACK_ARGUMENT] = enter_linked as *const () as usize;
    call.arguments[USER_DATA_ARGUMENT] = &raw const *link as usize;
    Some(link)
}

enter_with_caller!(enter_linked, 2, linked);
extern "C-unwind" fn linked(program: usize, link: &Link, caller: Caller) {
    // Once the call has returned nothing more is recorded, so its frame is looked at only while it is on the stack.
    let (link_caller, link_thread) = link.call;
    if program != 0 {
        let caller = if link_thread == os::thread_pointer() { link_caller } else { caller };
        shield::own(|| link.record_once(program, caller));
    }
    (link.callback)(program, link.user_data);
}
