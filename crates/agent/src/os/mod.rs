//! The operating system, its loader and its C library. Each system is a folder that offers the names below, and some of its
//! own for the higher layers' folders of the same name.

#[cfg_attr(all(target_os = "linux", target_env = "gnu"), path = "linux/mod.rs")]
#[cfg_attr(windows, path = "windows/mod.rs")]
mod native;

#[cfg(not(any(all(target_os = "linux", target_env = "gnu"), windows)))]
compile_error!("leakline runs on Linux with glibc, and on Windows");

pub mod lasting;
mod pages;
mod strings;
mod variables;

pub use native::exceptions::stop_own_panic;
pub use native::file::{File, MAX_PATH_BYTES, unshare};
pub use native::imports::Import;
pub use native::library::{FileName, Library};
pub use native::mapping::zeroed_in_forks;
pub use native::memory::{is_always_readable, is_mapped, is_readable, make_writable, readable_bytes};
pub use native::module::{Module, program_path};
pub use native::process::{
    environment, has_the_pid_that_others_see, keeping_errno, keeping_last_error, now_ns, process_has_ended, process_id,
    sleep_ns,
};
pub use native::threads::{stack_top, thread_has_ended, thread_id, thread_pointer};
pub use native::{Exports, PYTHONS_SYSTEM_MODULE, allocators, door, is_loaded_late, late, loader, sharing, start};
pub use pages::{PageAllocator, Pages};
pub use strings::{c_string, checked_string, strings, value_of};

#[cfg(unix)]
pub(crate) use native::next::next;
#[cfg(unix)]
pub use {
    native::file::{current_folder, file_number, may_read},
    native::memory::{is_writable, segment_bytes},
    native::next::{Next, fail_as_missing},
    native::process::{is_fatal_request, note_start, set_environment},
    native::rewrite::Rewriter,
    native::threads::is_on_signal_stack,
    native::{copy, exits, forks, search},
    strings::strings_are_readable,
};

#[cfg(windows)]
pub use native::{children, memory::allocation_bytes, process::reserve_process_id, threads::OthersSuspended};
