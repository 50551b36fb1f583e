//! Facts about a process, by its id. A process can end at any moment, so each call has an answer for one that is gone.

pub use crate::system::process::{
    age, anonymous_bytes, bytes_kept_by_fork, command, cpu_time, descendants, environment, executable, exists,
    has_other_sandbox, is_running, open_descriptors, process_of_thread, proportional_bytes, resident_bytes, thread_ids,
    words_kept_by_kernel,
};
