//! What the handlers share, and the handlers of calls that make nothing.

use super::current::{self, System};
use super::enums::{GL_ALREADY_SIGNALED, GL_CONDITION_SATISFIED, GL_WAIT_FAILED};
use crate::intercept::Call;
use leakline_wire::{Api, Event, Handle, ObjectFlags, Resource, pack_text};
use std::ffi::CStr;

const EGL_CONDITION_SATISFIED: u32 = 0x30F6;
const TICK: Event = Event::Submit { stream: Handle::NONE, launch: true };

/// An argument that is a name, an enum or a size. A negative size is too large for anything.
pub fn number(call: &Call, index: usize) -> u32 {
    call.arguments[index] as u32
}

/// OSMesa's truth values are bytes, and the others' are integers.
pub fn is_true(system: System, result: usize) -> bool {
    if system == System::OsMesa { result as u8 != 0 } else { result as u32 != 0 }
}

/// Records a new object of a window system. One of EGL's ends with its display, which is the call's first argument.
pub fn place_on_display(call: &Call, system: System, handle: Handle, bytes: u64) {
    call.record(|recorder| {
        recorder.send(Event::Call { handles: &[] });
        recorder.send(Event::Create { handle, parent: Handle::NONE, bytes, flags: ObjectFlags::default() });
        if system == System::Egl {
            recorder.send(Event::Placed { handle, scope: call.arguments[0] as u64, extent: 0, device: -1 });
        }
    });
}

/// A call that is hooked only so that what it allocates, and the threads that it starts, are known to be the driver's.
pub fn pass_on(call: &mut Call) -> usize {
    call.forward()
}

/// A call that comes once or a few times in a frame, and so tells how often the program's loop has run.
pub fn tick(call: &mut Call) -> usize {
    call.send(TICK);
    call.forward()
}

/// A wait for a sync of OpenGL's. Programs poll, so only the wait that succeeds is a tick.
pub fn wait_for_sync(call: &mut Call) -> usize {
    let result = call.forward();
    if let GL_ALREADY_SIGNALED | GL_CONDITION_SATISFIED = result as u32 {
        call.send(TICK);
    } else if result as u32 == GL_WAIT_FAILED
        && let Some(context) = current::context()
    {
        call.send(Event::Call { handles: &[context.handle_of_sync(call.arguments[0]).word()] });
    }
    result
}

/// The same for a sync of EGL's.
pub fn wait_for_egl_sync(call: &mut Call) -> usize {
    let result = call.forward();
    if result as u32 == EGL_CONDITION_SATISFIED {
        call.send(TICK);
    } else if result as u32 == 0 {
        call.send(Event::Call { handles: &[Handle::new(Resource::GlSync, call.arguments[1] as u64).word()] });
    }
    result
}

/// `glGetError` and `eglGetError`. Only the program may ask, since the asking clears the error.
pub fn get_error(call: &mut Call) -> usize {
    let result = call.forward();
    if Api::Opengl.memory_error(result as i32).is_some() {
        let bytes = current::with(|current| std::mem::take(&mut current.refused_bytes)).unwrap_or(0);
        call.send(Event::OutOfMemory { api: Api::Opengl, code: result as i32, bytes });
    } else if result as u32 != 0 {
        current::note_refused(0);
    }
    result
}

/// A call of a rare extension that makes something which is not followed. The verdict then has a doubt.
pub fn unfollowed(call: &mut Call) -> usize {
    let mut room = [0; 16];
    call.send(Event::UnknownFunction { text: pack_text(&[call.function.name.to_bytes()], &mut room) });
    call.forward()
}

/// `eglGetProcAddress` and its like.
pub fn get_address(call: &mut Call) -> usize {
    let (real, name) = (call.forward(), call.arguments[0]);
    if real == 0 || name == 0 {
        return real;
    }
    // SAFETY: the call has found a function, and so has read the name as a C string.
    let name = unsafe { CStr::from_ptr(name as _) };
    call.hook_for(name, real).unwrap_or(real)
}
