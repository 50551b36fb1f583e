//! What a program has from before the watching began: the addresses of functions, and a current context.

use super::current::{self, Context, System};
use super::driver::Pointer;
use super::{OpenGl, contexts};
use crate::intercept::Pointers;
use crate::intercept::{HasOlder, HasTable};
use crate::os::Module;
use crate::record::session;
use leakline_wire::{Handle, Resource};

const SYSTEMS: [System; 3] = [System::Glx, System::OsMesa, System::Egl];

/// An address in the library of a window system, if that is in use. Any call of GLVND's EGL would load its drivers.
fn library_of(system: System) -> Option<usize> {
    let has = |name| Module::first_definition(name).is_some();
    let is_unused = system == System::Egl && has(c"__glDispatchInit") && !has(c"__egl_Main");
    let is_function = |module: Module| {
        let exports = Some(module.exports()).filter(|exports| !exports.is_agent())?;
        exports.find(system.get_address()).filter(|_| exports.find_variable(system.get_address()).is_none())
    };
    Module::find_map(is_function).filter(|_| !is_unused)
}

impl HasOlder for OpenGl {
    /// An address that a window system gives is the same for all contexts.
    fn find_older_pointers(&self, pointers: &mut Pointers) {
        // Mesa generates a function for each name that it is asked for and does not know yet.
        Module::find_map(|module| {
            if module.exports().has(c"_glapi_get_proc_address") {
                pointers.leave_alone(&module);
            }
            None::<()>
        });
        for system in SYSTEMS {
            let Some(library) = library_of(system) else { continue };
            let get_address = Pointer::beside(library, system.get_address());
            for &function in self.table().functions {
                let name = function.name.to_bytes();
                let of_system = match name {
                    [b'e', b'g', b'l', ..] => System::Egl,
                    [b'g', b'l', b'X', ..] => System::Glx,
                    [b'g', b'l', ..] => system,
                    _ => System::OsMesa,
                };
                if of_system == system {
                    // SAFETY: the function takes a name.
                    pointers.add(function, unsafe { get_address.call([function.name.as_ptr() as usize]) });
                }
            }
        }
    }
}

/// The thread's context, even if it was made current before the watching began.
pub fn context() -> Option<Context> {
    let (context, has_asked) =
        current::with(|current| (current.context, std::mem::replace(&mut current.has_asked, true)))?;
    if context.is_some() || has_asked || !session::is_late() {
        return context;
    }
    enter_current_context();
    current::context()
}

/// Finds the context that was made current on this thread unseen. EGL is asked last, since that resets its error.
fn enter_current_context() {
    for system in SYSTEMS {
        let Some(library) = library_of(system) else { continue };
        // SAFETY: each of these functions takes nothing.
        let ask = |name| unsafe { Pointer::beside(library, name).call([]) };
        let (context, display) = match system {
            System::Glx => (ask(c"glXGetCurrentContext"), 0),
            System::OsMesa => (ask(c"OSMesaGetCurrentContext"), 0),
            System::Wgl => (ask(c"wglGetCurrentContext"), 0),
            System::Egl => (ask(c"eglGetCurrentContext"), ask(c"eglGetCurrentDisplay")),
        };
        if context != 0 {
            return contexts::enter(library, system, Handle::new(Resource::GlContext, context as u64), display);
        }
    }
}
