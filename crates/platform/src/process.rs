//! Facts about a process, by its id. A process can end at any moment, so each call has an answer for one that is gone.

pub use crate::system::process::{
    anonymous_bytes, cpu_time, executable, exists, is_running, open_descriptors, resident_bytes, thread_ids,
    words_kept_by_kernel,
};
