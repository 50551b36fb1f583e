//! What `leakline doctor` says of OpenGL. It asks through EGL, which needs no window.

use super::driver::{Driver, Pointer};
use super::enums::{GL_RENDERER, GL_VERSION};
use crate::intercept::{Survey, text_in};
use crate::os::{FileName, Library};
use std::ffi::CStr;

const EGL_PLATFORM_DEVICE_EXT: usize = 0x313F;
const EGL_OPENGL_API: usize = 0x30A2;
const MAX_DEVICES: usize = 64;

const FILE: FileName = FileName { linux: c"libEGL.so.1", windows: c"libEGL.dll" };

pub fn list(survey: &Survey) {
    let Some(loader) = Library::open(FILE.here()) else {
        let name = FILE.here().to_string_lossy();
        let text = format!("no {name}; programs that use GLX or WGL, or bundle their own, can still be watched");
        return survey.row("OpenGL loader", &text);
    };
    survey.row("OpenGL loader", &loader.path());
    let get_address = loader.module().and_then(|module| module.exports().find(c"eglGetProcAddress"));
    let get_address = Pointer(get_address.unwrap_or(0));
    // SAFETY: the function takes a name.
    let find = |name: &CStr| Pointer(unsafe { get_address.call([name.as_ptr() as usize]) });
    let (mut devices, mut count) = ([0usize; MAX_DEVICES], 0u32);
    // SAFETY: these are the arguments that the extension lists, and the first is the array's length.
    unsafe { find(c"eglQueryDevicesEXT").call([MAX_DEVICES, devices.as_mut_ptr() as usize, &raw mut count as usize]) };
    let mut has_driver = false;
    for &device in devices.iter().take(count as usize) {
        // SAFETY: these are the arguments that the specification lists. A call refuses what a failed one has returned.
        let driver = unsafe {
            let display = find(c"eglGetPlatformDisplayEXT").call([EGL_PLATFORM_DEVICE_EXT, device, 0]);
            find(c"eglInitialize").call([display, 0, 0]);
            find(c"eglBindAPI").call([EGL_OPENGL_API]);
            let context = find(c"eglCreateContext").call([display, 0, 0, 0]);
            let is_current = context != 0 && find(c"eglMakeCurrent").call([display, 0, 0, context]) as u32 != 0;
            if is_current { Driver::of_current_context(get_address) } else { None }
        };
        if let Some(driver) = driver {
            survey.row("OpenGL driver", &text_in(driver.text(GL_VERSION)));
            survey.device(&text_in(driver.text(GL_RENDERER)), driver.device_bytes());
            has_driver = true;
        }
    }
    if !has_driver {
        survey.no_driver("OpenGL driver", "none has a device", "libegl-mesa0");
    }
}
