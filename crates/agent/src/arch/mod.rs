//! The processor. All assembly is in here, with all that is known of registers and calling conventions.
//!
//! Each architecture is a folder that offers the names below. This layer uses no other.

#[cfg_attr(target_arch = "aarch64", path = "aarch64/mod.rs")]
#[cfg_attr(target_arch = "x86_64", path = "x86_64/mod.rs")]
mod native;

#[cfg(not(any(target_arch = "aarch64", target_arch = "x86_64")))]
compile_error!("leakline runs on x86-64 and aarch64");

mod arguments;
mod call;
pub mod landing;

pub use arguments::{Arguments, MAX_ARGUMENTS};
pub use call::{Answer, Caller, Jump, Registers, Saved, SavedWithFloats, is_in_entry_code};
pub(crate) use native::entry::*;
pub(crate) use native::stubs::{calling_stubs, jumping_stubs, row_of_stubs};
pub use native::{ADDRESS_BITS, MIN_PAGE_BYTES, STUB_BYTES, linux, tls, unwind};
