//! What the window systems make besides contexts: surfaces, and EGL's images and syncs.

use super::calls::place_on_display;
use super::current::System;
use super::driver::Pointer;
use crate::intercept::{Call, checked_read};
use leakline_wire::{Event, Handle, Resource};
use std::ffi::CStr;

/// How a window system describes a pbuffer.
pub struct Pbuffers {
    system: System,
    /// The keys of the width and the height in a list of attributes, and the key that ends the list.
    sides: [i32; 2],
    end: i32,
    /// The function that tells of a configuration.
    get_attribute: &'static CStr,
    /// The keys of the bits of colour, depth and stencil in a sample, and of the samples in a pixel.
    bits: [i32; 3],
    samples: i32,
}

pub const OF_EGL: Pbuffers = Pbuffers {
    system: System::Egl,
    sides: [0x3057, 0x3056],
    end: 0x3038,
    get_attribute: c"eglGetConfigAttrib",
    bits: [0x3020, 0x3025, 0x3026],
    samples: 0x3031,
};

pub const OF_GLX: Pbuffers = Pbuffers {
    system: System::Glx,
    sides: [0x8041, 0x8040],
    end: 0,
    get_attribute: c"glXGetFBConfigAttrib",
    bits: [2, 12, 13],
    samples: 100_001,
};

/// No list of a pbuffer's attributes has more pairs.
const MAX_ATTRIBUTES: usize = 64;

/// Makes an object whose size is not known, or whose memory is somebody else's.
pub fn create_on_display(call: &mut Call, system: System, kind: Resource) -> usize {
    let object = call.forward();
    if object != 0 {
        place_on_display(call, system, Handle::new(kind, object as u64), 0);
    }
    object
}

/// Its arguments are a display, a configuration and a list of attributes.
pub fn create_pbuffer(call: &mut Call, pbuffers: &Pbuffers) -> usize {
    let surface = call.forward();
    if surface == 0 {
        return 0;
    }
    let get_attribute = Pointer::beside(call.real, pbuffers.get_attribute);
    let of_configuration = |key: i32| {
        let mut value = 0u32;
        // SAFETY: the function takes these arguments, and the driver has just accepted the first two. So it succeeds,
        // and leaves EGL's error as the program's call did.
        unsafe { get_attribute.call([call.arguments[0], call.arguments[1], key as usize, &raw mut value as usize]) };
        u64::from(value)
    };
    let sample_bytes = pbuffers.bits.map(of_configuration).iter().sum::<u64>().div_ceil(8);
    let pixel_bytes = sample_bytes.saturating_mul(of_configuration(pbuffers.samples).max(1));
    let sides = pbuffers.sides.map(|key| attribute(call.arguments[2], key, pbuffers.end));
    let bytes = sides.into_iter().fold(pixel_bytes, u64::saturating_mul);
    place_on_display(call, pbuffers.system, Handle::new(Resource::GlSurface, surface as u64), bytes);
    surface
}

/// The value of a key in a list of pairs, or zero.
fn attribute(list: usize, key: i32, end: i32) -> u64 {
    let places = (0..MAX_ATTRIBUTES).map(|index| list + index * size_of::<[i32; 2]>());
    let mut pairs = places.map_while(checked_read::<[i32; 2]>).take_while(|pair| pair[0] != end);
    pairs.find(|pair| pair[0] == key).and_then(|pair| u64::try_from(pair[1]).ok()).unwrap_or(0)
}

/// Destroys the object that follows the display. It is recorded first, since its handle is free before the call returns.
pub fn destroy_on_display(call: &mut Call, kind: Resource) -> usize {
    call.send(Event::Release { handle: Handle::new(kind, call.arguments[1] as u64) });
    call.forward()
}

/// `wglDestroyPbufferARB`, which takes no display.
pub fn destroy_pbuffer(call: &mut Call) -> usize {
    call.send(Event::Release { handle: Handle::new(Resource::GlSurface, call.arguments[0] as u64) });
    call.forward()
}
