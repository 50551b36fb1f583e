//! The context that is current on a thread, and the handles of the names in it.

use super::driver::Driver;
use crate::thread::{self, Part};
use leakline_wire::Handle;
use leakline_wire::Resource::{self, *};
use std::ffi::CStr;

/// What makes contexts and surfaces.
#[derive(Clone, Copy, PartialEq)]
pub enum System {
    Egl,
    Glx,
    OsMesa,
    Wgl,
}

impl System {
    /// The name of its function that gives the addresses of others.
    pub fn get_address(self) -> &'static CStr {
        match self {
            System::Egl => c"eglGetProcAddress",
            System::Glx => c"glXGetProcAddressARB",
            System::OsMesa => c"OSMesaGetProcAddress",
            System::Wgl => c"wglGetProcAddress",
        }
    }
}

/// The number of a set of names: those of a share group, or those that one context keeps to itself. It is the upper half
/// of a handle's value, and the name is the lower.
#[derive(Clone, Copy, PartialEq)]
pub struct Namespace(pub u32);

/// Where a context's objects are.
#[derive(Clone, Copy)]
pub struct Home {
    pub own: Namespace,
    pub shared: Namespace,
    /// The scope that ends with the last context of the share group.
    pub scope: u64,
}

#[derive(Clone, Copy)]
pub struct Context {
    pub handle: Handle,
    pub system: System,
    pub home: Home,
    pub driver: Driver,
}

/// Linux loads no program below this address, so a smaller `GLsync` is a number and not a pointer.
const LOWEST_POINTER: usize = 0x40_0000;

impl Context {
    /// Objects that only refer to others are not shared between contexts, and nor are queries and fences.
    pub fn namespace_of(&self, kind: Resource) -> Namespace {
        match kind {
            GlFramebuffer | GlVertexArray | GlProgramPipeline | GlTransformFeedback | GlQuery | GlFence => {
                self.home.own
            }
            _ => self.home.shared,
        }
    }

    /// The name zero is no object.
    pub fn handle_of(&self, kind: Resource, name: u32) -> Handle {
        let value = u64::from(self.namespace_of(kind).0) << u32::BITS | u64::from(name);
        if name == 0 { Handle::NONE } else { Handle::new(kind, value) }
    }

    pub fn handle_of_sync(&self, sync: usize) -> Handle {
        if sync < LOWEST_POINTER { self.handle_of(GlSync, sync as u32) } else { Handle::new(GlSync, sync as u64) }
    }
}

/// What each thread has.
#[derive(Default)]
pub struct Current {
    pub context: Option<Context>,
    /// What the last call that the driver gave no storage had asked for, since the program last asked for the error.
    pub refused_bytes: u64,
    /// The systems have been asked whether a context was current before the watching began.
    pub has_asked: bool,
}

impl Part for Current {
    fn new() -> Option<Current> {
        Some(Current::default())
    }

    fn move_to_this_thread(&mut self) {
        *self = Current::default();
    }
}

pub fn with<T>(work: impl FnOnce(&mut Current) -> T) -> Option<T> {
    thread::with(|thread| work(thread.part::<Current>()))
}

pub fn context() -> Option<Context> {
    with(|current| current.context)?
}

pub fn note_refused(bytes: u64) {
    with(|current| current.refused_bytes = bytes);
}
