//! The operating system, its loader and its C library. Each system is a folder that offers the names below.

#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod linux;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
use linux as native;

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
compile_error!("leakline runs on Linux with glibc");

pub use native::elf::{Exports, is_loaded_late};
pub use native::exceptions::stop_own_panic;
pub use native::file::{File, MAX_PATH_BYTES, current_folder, file_number, may_read, unshare};
pub use native::imports::Import;
pub use native::library::Library;
pub use native::memory::{
    is_always_readable, is_mapped, is_readable, is_writable, make_writable, readable_bytes, segment_bytes,
};
pub use native::module::{Module, program_path};
pub(crate) use native::next::next;
pub use native::next::{Next, fail_as_missing};
pub use native::pages::{PageAllocator, Pages, zeroed_in_forks};
pub use native::process::{
    has_the_pid_that_others_see, is_fatal_request, keeping_errno, note_start, now_ns, process_has_ended, process_id,
    sleep_ns,
};
pub use native::rewrite::Rewriter;
pub use native::strings::{
    c_string, checked_string, environment, set_environment, strings, strings_are_readable, value_of,
};
pub use native::threads::{is_on_signal_stack, stack_top, thread_has_ended, thread_id, thread_pointer};
pub use native::{allocators, copy, door, exits, forks, lasting, late, loader, search, sharing, start};
