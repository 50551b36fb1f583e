//! Windows 10 and later. The agent's own imports are never pointed at its hooks, so it calls the system directly.

pub mod children;
pub mod exceptions;
pub mod file;
mod image;
pub mod imports;
pub mod library;
pub mod loader;
pub mod mapping;
pub mod memory;
pub mod module;
pub mod process;
pub mod threads;
mod unattached;

pub use image::Exports;
pub use unattached::{allocators, door, is_loaded_late, late, sharing};

use crate::arch::tls;
use windows_sys::Win32::System::Threading::TlsAlloc;

/// The work that comes before all other. Nothing if the process was not started to be watched, or can't be.
pub fn start() -> Option<()> {
    process::receive_parcel()?;
    // SAFETY: the call takes no arguments.
    tls::use_slot(unsafe { TlsAlloc() })?;
    loader::list_first_modules();
    Some(())
}

/// The module of Python's that has the functions of `os`.
pub const PYTHONS_SYSTEM_MODULE: &std::ffi::CStr = c"nt";
