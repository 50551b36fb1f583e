//! The questions that the agent asks the current context.
//!
//! None may change state or set the context's error, and `glGetError` is never called. So each is asked only of a context
//! that has the [`Feature`] for it, and only about an object that exists.
//!
//! `glBegin` is not hooked, since it comes with every draw. Between it and `glEnd` the questions fail and give zero. They
//! are asked there only beside a call of the program's that fails with the same error.

use super::enums::*;
use super::features::{Feature, Features, Version};
use super::targets;
use crate::arch::{Arguments, MAX_ARGUMENTS};
use crate::os::Module;
use leakline_wire::Resource;
use std::ffi::CStr;

/// A function of a driver or a loader, or null.
#[derive(Clone, Copy)]
pub struct Pointer(pub usize);

impl Pointer {
    /// The function of this name in the module that has `address`.
    pub fn beside(address: usize, name: &CStr) -> Pointer {
        Pointer(Module::at(address).and_then(|module| module.exports().find(name)).unwrap_or(0))
    }

    /// A null pointer gives zero.
    ///
    /// # Safety
    /// The function must take these arguments, all as integers or pointers, and return at most one word.
    pub unsafe fn call<const N: usize>(self, given: [usize; N]) -> usize {
        let mut arguments = Arguments([0; MAX_ARGUMENTS]);
        arguments[..N].copy_from_slice(&given);
        // SAFETY: the caller vouches for the function.
        if self.0 == 0 { 0 } else { unsafe { arguments.call(self.0) } }
    }
}

/// How the driver is told which object is meant.
#[derive(Clone, Copy)]
pub enum Subject {
    BoundTo(u32),
    Named(u32),
}

/// What is known of one context. Its methods are for the thread on which that is current.
#[derive(Clone, Copy)]
pub struct Driver {
    features: Features,
    /// The longest side of a flat texture, of a three-dimensional one, and of a cube map.
    longest_sides: [u32; 3],
    get_string: Pointer,
    get_integer: Pointer,
    /// These ask about an object that is bound, and about one by its name.
    get_of_level: [Pointer; 2],
    get_of_renderbuffer: [Pointer; 2],
    get_long_of_buffer: [Pointer; 2],
    get_of_buffer: Pointer,
    /// In the order of [`EXISTENCE_TESTS`].
    existence_tests: [Pointer; EXISTENCE_TESTS.len()],
}

const EXISTENCE_TESTS: [(Resource, &CStr, Feature); 6] = [
    (Resource::GlTexture, c"glIsTexture", Feature::Textures),
    (Resource::GlBuffer, c"glIsBuffer", Feature::Buffers),
    (Resource::GlRenderbuffer, c"glIsRenderbuffer", Feature::Framebuffers),
    (Resource::GlFramebuffer, c"glIsFramebuffer", Feature::Framebuffers),
    (Resource::GlProgram, c"glIsProgram", Feature::Shaders),
    (Resource::GlShader, c"glIsShader", Feature::Shaders),
];

impl Driver {
    /// Nothing if the context does not tell its version.
    ///
    /// # Safety
    /// `get_address` must be the window system's function that gives addresses, and one of its contexts must be current.
    pub unsafe fn of_current_context(get_address: Pointer) -> Option<Driver> {
        // SAFETY: the caller vouches for the function, which takes a name.
        let find = |name: &CStr| match unsafe { get_address.call([name.as_ptr() as usize]) } {
            // WGL gives no address for a function that its loader exports.
            0 => Pointer::beside(get_address.0, name),
            address => Pointer(address),
        };
        let mut driver = Driver {
            features: Features::default(),
            longest_sides: [0; 3],
            get_string: find(c"glGetString"),
            get_integer: find(c"glGetIntegerv"),
            get_of_level: [c"glGetTexLevelParameteriv", c"glGetTextureLevelParameteriv"].map(find),
            get_of_renderbuffer: [c"glGetRenderbufferParameteriv", c"glGetNamedRenderbufferParameteriv"].map(find),
            get_long_of_buffer: [c"glGetBufferParameteri64v", c"glGetNamedBufferParameteri64v"].map(find),
            get_of_buffer: find(c"glGetBufferParameteriv"),
            existence_tests: EXISTENCE_TESTS.map(|(_, name, _)| find(name)),
        };
        let version = Version::parse(driver.text(GL_VERSION))?;
        let mut features = Features::of(version);
        if version.numbers_extensions() {
            let get_numbered = find(c"glGetStringi");
            for index in 0..driver.integer(GL_NUM_EXTENSIONS) {
                // SAFETY: this is `glGetStringi`, which gives null or a text that lasts as long as the context.
                features.add_extension(unsafe { text_at(get_numbered.call([GL_EXTENSIONS as usize, index as usize])) });
            }
        } else {
            driver.text(GL_EXTENSIONS).split(|&byte| byte == b' ').for_each(|name| features.add_extension(name));
        }
        driver.features = features;
        let limits = [
            (GL_MAX_TEXTURE_SIZE, Feature::Textures),
            (GL_MAX_3D_TEXTURE_SIZE, Feature::Textures3d),
            (GL_MAX_CUBE_MAP_TEXTURE_SIZE, Feature::CubeMaps),
        ];
        driver.longest_sides = limits.map(|(limit, feature)| driver.integer_if(feature, limit));
        Some(driver)
    }

    pub fn has(&self, feature: Feature) -> bool {
        self.features.has(feature)
    }

    /// `GL_RENDERER`, `GL_VERSION` and the like.
    pub fn text(&self, which: u32) -> &[u8] {
        // SAFETY: this is `glGetString`, which gives null or a text that lasts as long as the context.
        unsafe { text_at(self.get_string.call([which as usize])) }
    }

    /// Each query that is passed here has one value.
    fn integer(&self, query: u32) -> u32 {
        let mut value = 0u32;
        // SAFETY: this is `glGetIntegerv`, and there is room for the value.
        unsafe { self.get_integer.call([query as usize, &raw mut value as usize]) };
        value
    }

    fn integer_if(&self, feature: Feature, query: u32) -> u32 {
        if self.has(feature) { self.integer(query) } else { 0 }
    }

    /// The size of the device's memory, or zero if the driver does not tell it.
    pub fn device_bytes(&self) -> u64 {
        let kibibytes = self.integer_if(Feature::MemoryInfo, GL_GPU_MEMORY_INFO_DEDICATED_VIDMEM_NVX);
        u64::from(kibibytes) * 1024
    }

    /// The name that is bound to a target. Zero if there is none, or if the context has no such target.
    pub fn bound(&self, kind: Resource, target: u32) -> u32 {
        targets::binding(kind, target).map_or(0, |(query, feature)| self.integer_if(feature, query))
    }

    /// Whether an object has this name. One that has been generated and never bound does not count. Nothing if the
    /// context can't be asked.
    pub fn exists(&self, kind: Resource, name: u32) -> Option<bool> {
        let index = EXISTENCE_TESTS.iter().position(|test| test.0 == kind && self.has(test.2))?;
        // SAFETY: each of these functions takes any name, and returns a byte.
        Some(unsafe { self.existence_tests[index].call([name as usize]) } as u8 != 0)
    }

    /// The longest side that a level of a texture may have. Nothing if there can be no such level.
    pub fn longest_side(&self, target: u32, level: u32) -> Option<u32> {
        let [flat, solid, cube] = self.longest_sides;
        let longest = match target {
            GL_TEXTURE_RECTANGLE | GL_TEXTURE_2D_MULTISAMPLE | GL_TEXTURE_2D_MULTISAMPLE_ARRAY if level > 0 => 0,
            GL_TEXTURE_BUFFER => 0,
            GL_TEXTURE_3D => solid,
            GL_TEXTURE_CUBE_MAP | GL_TEXTURE_CUBE_MAP_ARRAY => cube,
            _ if targets::face_of(target).is_some() => cube,
            _ => flat,
        };
        longest.checked_shr(level).filter(|&side| side > 0)
    }

    /// Picks from a pair of functions the one for this subject, and gives its first argument.
    fn way_to_ask(&self, subject: Subject, [bound, named]: [Pointer; 2]) -> Option<(Pointer, usize)> {
        match subject {
            Subject::BoundTo(target) => Some((bound, target as usize)),
            Subject::Named(name) => self.has(Feature::DirectAccess).then_some((named, name as usize)),
        }
    }

    /// The width and the height of a level, for which [`Driver::longest_side`] must have an answer.
    pub fn sides_of_level(&self, texture: Subject, level: u32) -> Option<[u32; 2]> {
        let texture = match texture {
            // Only a face of a cube map has a size.
            Subject::BoundTo(GL_TEXTURE_CUBE_MAP) => Subject::BoundTo(GL_TEXTURE_CUBE_MAP_POSITIVE_X),
            other => other,
        };
        let (get, texture) = self.way_to_ask(texture, self.get_of_level).filter(|_| self.has(Feature::LevelQueries))?;
        Some([GL_TEXTURE_WIDTH, GL_TEXTURE_HEIGHT].map(|side| {
            let mut length = 0u32;
            // SAFETY: both functions take these arguments, and write one integer.
            unsafe { get.call([texture, level as usize, side as usize, &raw mut length as usize]) };
            length
        }))
    }

    pub fn sides_of_renderbuffer(&self, renderbuffer: Subject) -> Option<[u32; 2]> {
        let (get, renderbuffer) = self.way_to_ask(renderbuffer, self.get_of_renderbuffer)?;
        Some([GL_RENDERBUFFER_WIDTH, GL_RENDERBUFFER_HEIGHT].map(|side| {
            let mut length = 0u32;
            // SAFETY: both functions take these arguments, and write one integer.
            unsafe { get.call([renderbuffer, side as usize, &raw mut length as usize]) };
            length
        }))
    }

    pub fn bytes_of_buffer(&self, buffer: Subject) -> Option<u64> {
        let (get_long, first_argument) = self.way_to_ask(buffer, self.get_long_of_buffer)?;
        let (mut short, mut long) = (0u32, 0u64);
        let (get, bytes) = match buffer {
            Subject::BoundTo(_) if !self.has(Feature::LongIntegers) => (self.get_of_buffer, &raw mut short as usize),
            _ => (get_long, &raw mut long as usize),
        };
        // SAFETY: all three functions take these arguments, and each has been given an integer of its size.
        unsafe { get.call([first_argument, GL_BUFFER_SIZE as usize, bytes]) };
        Some(long.max(short.into()))
    }
}

/// # Safety
/// The address must be null or that of a C string which lasts for `'a`.
unsafe fn text_at<'a>(address: usize) -> &'a [u8] {
    // SAFETY: the caller vouches for it.
    if address == 0 { &[] } else { unsafe { CStr::from_ptr(address as _) }.to_bytes() }
}
