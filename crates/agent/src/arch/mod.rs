//! The processor. All assembly is in here, with all that is known of registers and calling conventions.
//!
//! Each architecture is a folder that offers the names below. This layer uses no other.

#[cfg(target_arch = "x86_64")]
mod x86_64;
#[cfg(target_arch = "x86_64")]
use x86_64 as native;

#[cfg(not(target_arch = "x86_64"))]
compile_error!("leakline runs on x86-64");

pub use native::arguments::{Arguments, MAX_ARGUMENTS};
pub use native::entry::{Answer, Caller, Jump, Saved, SavedWithFloats, is_in_entry_code};
pub(crate) use native::entry::{answer_or_jump, around_main, before, enter_with_caller, enter_with_saved};
pub use native::entry::{save_and_call, save_with_floats_and_call};
pub(crate) use native::stubs::{calling_stubs, jumping_stubs, row_of_stubs};
pub use native::{ADDRESS_BITS, MIN_PAGE_BYTES, STUB_BYTES, landing, linux, tls, unwind};
