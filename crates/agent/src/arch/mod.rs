//! The processor. All assembly is in here, with all that is known of registers and calling conventions.
//!
//! Each architecture is a folder that offers the names below. This layer uses no other.

#[cfg_attr(target_arch = "aarch64", path = "aarch64/mod.rs")]
#[cfg_attr(all(target_arch = "x86_64", unix), path = "x86_64/mod.rs")]
#[cfg_attr(all(target_arch = "x86_64", windows), path = "x86_64_windows/mod.rs")]
mod native;

#[cfg(not(any(target_arch = "aarch64", target_arch = "x86_64")))]
compile_error!("leakline runs on x86-64 and aarch64");

mod arguments;
mod call;
#[cfg(unix)]
pub mod landing;
#[cfg(unix)]
mod separate_floats;

pub use arguments::{Arguments, MAX_ARGUMENTS};
pub use call::{Answer, Caller, Jump, Registers, Saved, SavedWithFloats, is_in_entry_code};
pub(crate) use native::entry::*;
#[cfg(unix)]
pub use native::linux;
pub(crate) use native::stubs::{calling_stubs, jumping_stubs, row_of_stubs};
pub use native::{ADDRESS_BITS, MIN_PAGE_BYTES, STUB_BYTES, tls, unwind};
#[cfg(windows)]
pub use native::{landing, thread_block};
