//! Calls after which one object keeps another alive, even when that has been deleted.
//!
//! A vertex array keeps its buffers alive too, but many programs set those for every draw, so that is not followed.

use super::calls::number;
use super::enums::*;
use super::live;
use super::objects::{Which, find, find_named};
use super::older;
use crate::intercept::Call;
use crate::thread;
use leakline_wire::Resource::{self, *};
use leakline_wire::{Event, Handle};

/// Puts the object whose name is at `index` into a framebuffer. The second argument says where. Zero empties the place.
pub fn attach_image(call: &mut Call, which: Which, kind: Resource, index: usize) {
    call.forward();
    let Some(context) = older::context() else { return };
    let Some(framebuffer) = find(call, &context, GlFramebuffer, which) else { return };
    let target = match number(call, index) {
        0 => Handle::NONE,
        name => {
            let Some(image) = find_named(call, &context, kind, name) else { return };
            live::change(image.handle, |object| object.was_attached = true);
            image.handle
        }
    };
    let slots = match number(call, 1) {
        GL_DEPTH_STENCIL_ATTACHMENT => &[GL_DEPTH_ATTACHMENT, GL_STENCIL_ATTACHMENT][..],
        slot => &[slot],
    };
    for &slot in slots {
        thread::send(Event::Attach { holder: framebuffer.handle, slot: slot.into(), target });
    }
}

pub fn attach_shader(call: &mut Call) {
    call.forward();
    let Some(context) = older::context() else { return };
    let (program, shader) = (number(call, 0), number(call, 1));
    // A deleted shader that some program still has is not found, and may be attached all the same.
    find_named(call, &context, GlShader, shader);
    if let Some(program) = find_named(call, &context, GlProgram, program) {
        let target = context.handle_of(GlShader, shader);
        thread::send(Event::Attach { holder: program.handle, slot: shader.into(), target });
    }
}

/// It is recorded first, since the name of a deleted shader is free as soon as it has been detached.
pub fn detach_shader(call: &mut Call) {
    if let Some(context) = older::context() {
        let holder = context.handle_of(GlProgram, number(call, 0));
        thread::send(Event::Detach { holder, target: context.handle_of(GlShader, number(call, 1)) });
    }
    call.forward();
}

/// `glTexBuffer` and its like, whose buffer follows a format.
pub fn attach_buffer(call: &mut Call, which: Which) {
    call.forward();
    let Some(context) = older::context() else { return };
    let Some(texture) = find(call, &context, GlTexture, which) else { return };
    let name = number(call, which.next_argument() + 1);
    if name == 0 || find_named(call, &context, GlBuffer, name).is_some() {
        thread::send(Event::Attach { holder: texture.handle, slot: 0, target: context.handle_of(GlBuffer, name) });
    }
}

/// `glTextureView`. A view has no bytes of its own, and keeps those of the texture that it shows.
pub fn make_view(call: &mut Call) {
    call.forward();
    let Some(context) = older::context() else { return };
    let Some(original) = find_named(call, &context, GlTexture, number(call, 2)) else { return };
    let view = context.handle_of(GlTexture, number(call, 0));
    // The driver refuses an original whose storage can change, and a view that has storage.
    if original.object.is_immutable && live::get(view).is_some_and(|view| !view.is_immutable) {
        live::change(view, |view| view.is_immutable = true);
        thread::send(Event::Attach { holder: view, slot: 0, target: original.handle });
    }
}
