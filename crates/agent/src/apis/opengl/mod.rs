//! OpenGL and OpenGL ES, through EGL, GLX, WGL or OSMesa.
//!
//! An object's name is a small number that means something only in the [`current`] context, so [`contexts`] follows which
//! that is and which others share its names. [`objects`] makes and deletes names, [`textures`] and [`buffers`] give them
//! sizes, and [`attachments`] says what keeps a deleted one alive.
//!
//! Draws, binds, uniforms and the setting up of vertex arrays are not in the [`table`], so the program gets the driver's
//! own functions for them. Where a call works on whatever is bound, the [`driver`] is asked what that is.

mod attachments;
mod buffers;
mod calls;
mod contexts;
mod current;
mod driver;
mod enums;
mod features;
mod formats;
mod live;
mod objects;
mod older;
mod surfaces;
mod survey;
mod table;
mod targets;
mod textures;

pub use current::Current;

use crate::intercept::{DeviceApi, Function, Survey};
use crate::limits::budget;
use leakline_wire::{Api, Resource};

pub struct OpenGl;

impl DeviceApi for OpenGl {
    fn id(&self) -> Api {
        Api::Opengl
    }

    /// Zero is no object, no address and `EGL_FALSE`.
    fn result_without_library(&self, _: &Function) -> usize {
        0
    }

    /// Loaders pass calls on to each other under other names, and a debug callback may not call OpenGL at all.
    fn watches_drivers(&self) -> bool {
        false
    }

    fn is_needed_while_dormant(&self, function: &Function) -> bool {
        let name = function.name.to_bytes();
        name.ends_with(b"GetProcAddress") || name.ends_with(b"GetProcAddressARB")
    }

    fn forget_objects(&self) {
        contexts::forget_all();
        live::forget_all();
    }

    fn survey(&self, survey: &Survey) {
        survey::list(survey);
    }

    /// A call can't be refused without setting the context's error, which only the driver can do.
    fn budget_rule(&self, resource: Resource) -> Option<budget::Rule> {
        (resource.api() == Some(Api::Opengl)).then_some(budget::Rule::NotFollowed)
    }
}
