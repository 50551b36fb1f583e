//! Calls that make, delete and label the objects of a context, and how other calls find the object that they mean.
//!
//! A deletion is recorded before the call, since another thread may be given the name before that returns.

use super::calls::number;
use super::current::Context;
use super::driver::{Pointer, Subject};
use super::enums::*;
use super::live::{self, Object};
use super::older;
use crate::intercept::{Call, checked_read};
use crate::os::{self, Module};
use crate::record::session;
use crate::thread;
use leakline_wire::Resource::{self, *};
use leakline_wire::{Api, Event, Gap, Handle, pack_text};
use std::ffi::CStr;

/// Of a longer range of display lists, only so many are followed. Programs delete ranges far longer than they made.
const MAX_LISTS: u32 = 1 << 16;
/// A longer label is cut short.
const LABEL_WORDS: usize = 16;

/// How a function says which object it works on.
#[derive(Clone, Copy, PartialEq)]
pub enum Which {
    /// Its first argument is the target that the object is bound to.
    Bound,
    /// Its first argument is the object's name.
    Named,
    /// Its first arguments are a texture's name and its target, as in `GL_EXT_direct_state_access`.
    NamedWithTarget,
}

impl Which {
    /// The index of the argument after those.
    pub fn next_argument(self) -> usize {
        if self == Which::NamedWithTarget { 2 } else { 1 }
    }
}

/// An object that exists in the current context.
pub struct Found {
    pub handle: Handle,
    pub subject: Subject,
    pub object: Object,
}

/// The object that a call which has been made has worked on.
pub fn find(call: &Call, context: &Context, kind: Resource, which: Which) -> Option<Found> {
    let first = number(call, 0);
    if which != Which::Bound {
        return find_named(call, context, kind, first);
    }
    // What is bound may have been deleted in another context, and may still be used here.
    let name = context.driver.bound(kind, first);
    let handle = context.handle_of(kind, name);
    let object = live::get(handle).or_else(|| adopt(call, context, kind, name))?;
    Some(Found { handle, subject: Subject::BoundTo(first), object })
}

/// The object with a name that a call has been given. If there is none, the driver has refused the call.
pub fn find_named(call: &Call, context: &Context, kind: Resource, name: u32) -> Option<Found> {
    let handle = Some(context.handle_of(kind, name)).filter(|_| name != 0)?;
    let Some(object) = live::get(handle).or_else(|| adopt(call, context, kind, name)) else {
        // A deleted program or shader keeps its name while it is in use.
        if context.driver.exists(kind, name) == Some(false) {
            call.send(Event::Call { handles: &[handle.word()] });
        }
        return None;
    };
    Some(Found { handle, subject: Subject::Named(name), object })
}

/// Outside the core profile, binding any name makes an object. It is recorded at the first hooked call that uses it.
fn adopt(call: &Call, context: &Context, kind: Resource, name: u32) -> Option<Object> {
    let is_made_by_binding = matches!(kind, GlTexture | GlBuffer | GlRenderbuffer | GlFramebuffer);
    if name == 0 || !is_made_by_binding || context.driver.exists(kind, name) != Some(true) {
        return None;
    }
    call.send(Event::Call { handles: &[] });
    live::add(call, context, context.handle_of(kind, name), Object::default());
    Some(Object::default())
}

/// Records a call that makes objects, and gives its context. If one is current that came by a way which is not hooked,
/// its objects can't be told from others', and the verdict must know.
fn begin_making(call: &Call) -> Option<Context> {
    call.send(Event::Call { handles: &[] });
    let context = older::context();
    if context.is_none() {
        let of_any_library =
            |module: Module| Some(module.exports()).filter(|all| !all.is_agent())?.find(c"glGetString");
        let mut get_string = Pointer::beside(call.real, c"glGetString");
        if get_string.0 == 0 {
            get_string = Pointer(Module::find_map(of_any_library).unwrap_or(0));
        }
        // SAFETY: it takes an enum. Without a context it does nothing, as the program's call has, and returns null.
        if unsafe { get_string.call([GL_VERSION as usize]) } != 0 {
            session::report(Gap::UnseenLoader(Api::Opengl));
        }
    }
    context
}

/// The names in the array that follows the count at `index`.
fn names(call: &Call, index: usize) -> impl Iterator<Item = u32> + use<> {
    let (count, start) = (usize::try_from(number(call, index) as i32).unwrap_or(0), call.arguments[index + 1]);
    (0..count).map_while(move |place| checked_read(start.wrapping_add(place * size_of::<u32>())))
}

/// A call that fills an array with new names. `index` is that of their count.
pub fn generate(call: &mut Call, kind: Resource, index: usize) {
    call.forward();
    let Some(context) = begin_making(call) else { return };
    // `glCreateTextures` has a target before the count, and no later call need repeat it.
    let target = (kind == GlTexture && index == 1).then(|| number(call, 0));
    for name in names(call, index) {
        live::add(call, &context, context.handle_of(kind, name), Object { target, ..Object::default() });
    }
}

/// A call that returns one new name.
pub fn create(call: &mut Call, kind: Resource) -> usize {
    let name = call.forward();
    if let Some(context) = begin_making(call) {
        live::add(call, &context, context.handle_of(kind, name as u32), Object::default());
    }
    name
}

pub fn create_sync(call: &mut Call) -> usize {
    let sync = call.forward();
    if let Some(context) = begin_making(call) {
        live::add(call, &context, context.handle_of_sync(sync), Object::default());
    }
    sync
}

fn lists(first: u32, range: u32) -> std::ops::Range<u32> {
    let count = if (range as i32) < 0 { 0 } else { range.min(MAX_LISTS) };
    first..first.saturating_add(count)
}

pub fn generate_lists(call: &mut Call) -> usize {
    let first = call.forward();
    if let Some(context) = begin_making(call).filter(|_| first as u32 != 0) {
        for name in lists(first as u32, number(call, 0)) {
            live::add(call, &context, context.handle_of(GlDisplayList, name), Object::default());
        }
    }
    first
}

/// Returns whether the name was in use.
fn release(call: &Call, context: &Context, handle: Handle) -> bool {
    let Some(object) = live::remove(handle) else { return false };
    if object.was_attached {
        // The driver takes it out of the framebuffers that are bound. Any other keeps it alive.
        for target in [GL_FRAMEBUFFER, GL_READ_FRAMEBUFFER] {
            let holder = context.handle_of(GlFramebuffer, context.driver.bound(GlFramebuffer, target));
            thread::send(Event::Detach { holder, target: handle });
        }
    }
    call.send(Event::Release { handle });
    true
}

/// A call that takes a count and an array of names. Names that are not in use are allowed.
pub fn delete(call: &mut Call, kind: Resource) {
    if let Some(context) = older::context() {
        for name in names(call, 0) {
            release(call, &context, context.handle_of(kind, name));
        }
    }
    call.forward();
}

pub fn delete_lists(call: &mut Call) {
    if let Some(context) = older::context() {
        for name in lists(number(call, 0), number(call, 1)) {
            release(call, &context, context.handle_of(GlDisplayList, name));
        }
    }
    call.forward();
}

/// Deletes a program or a shader. A name that is not in use is an error here.
pub fn delete_one(call: &mut Call, kind: Resource) {
    let name = number(call, 0);
    if let Some(context) = older::context().filter(|_| name != 0) {
        let handle = context.handle_of(kind, name);
        // One that is in use keeps its name after it has been deleted, and may be deleted again.
        if !release(call, &context, handle) && context.driver.exists(kind, name) == Some(false) {
            call.send(Event::Release { handle });
        }
    }
    call.forward();
}

/// `glDeleteObjectARB`. Programs and shaders have their names from one set.
pub fn delete_program_or_shader(call: &mut Call) {
    if let Some(context) = older::context() {
        for kind in [GlProgram, GlShader] {
            release(call, &context, context.handle_of(kind, number(call, 0)));
        }
    }
    call.forward();
}

pub fn delete_sync(call: &mut Call) {
    if let Some(context) = older::context() {
        let handle = context.handle_of_sync(call.arguments[0]);
        live::remove(handle);
        call.send(Event::Release { handle });
    }
    call.forward();
}

/// A call whose first argument is the name of an object that must exist.
pub fn uses(call: &mut Call, kind: Resource) {
    call.forward();
    if let Some(context) = older::context() {
        find_named(call, &context, kind, number(call, 0));
    }
}

/// `glObjectLabel`, and the older `glLabelObjectEXT`, which has other enums for some kinds.
pub fn label(call: &mut Call) {
    call.forward();
    let kind = match number(call, 0) {
        GL_TEXTURE => GlTexture,
        GL_BUFFER | GL_BUFFER_OBJECT_EXT => GlBuffer,
        GL_RENDERBUFFER => GlRenderbuffer,
        GL_FRAMEBUFFER => GlFramebuffer,
        GL_PROGRAM | GL_PROGRAM_OBJECT_EXT => GlProgram,
        GL_SHADER | GL_SHADER_OBJECT_EXT => GlShader,
        GL_VERTEX_ARRAY | GL_VERTEX_ARRAY_OBJECT_EXT => GlVertexArray,
        GL_QUERY | GL_QUERY_OBJECT_EXT => GlQuery,
        GL_PROGRAM_PIPELINE | GL_PROGRAM_PIPELINE_OBJECT_EXT => GlProgramPipeline,
        GL_SAMPLER => GlSampler,
        GL_TRANSFORM_FEEDBACK => GlTransformFeedback,
        GL_DISPLAY_LIST => GlDisplayList,
        _ => return,
    };
    if let Some(found) = older::context().and_then(|context| find_named(call, &context, kind, number(call, 1))) {
        send_label(call, found.handle, 2);
    }
}

pub fn label_sync(call: &mut Call) {
    call.forward();
    if let Some(context) = older::context() {
        send_label(call, context.handle_of_sync(call.arguments[0]), 1);
    }
}

/// `index` is that of the label's length, which the label follows. Without a length, it ends at a zero byte.
fn send_label(call: &Call, handle: Handle, index: usize) {
    let (length, start) = (number(call, index) as i32, call.arguments[index + 1]);
    let label = if length > 0 {
        let readable = os::readable_bytes(start, (length as usize).min(size_of::<[u64; LABEL_WORDS]>()));
        // SAFETY: so many bytes have just been found readable, and the program keeps them until its call returns.
        (readable > 0).then(|| unsafe { std::slice::from_raw_parts(start as *const u8, readable) })
    } else {
        // SAFETY: the program must leave the label as it is until its call returns.
        unsafe { os::checked_string(start) }.map(CStr::to_bytes)
    };
    let mut room = [0; LABEL_WORDS];
    thread::send(Event::Named { handle, text: pack_text(&[label.unwrap_or_default()], &mut room) });
}
