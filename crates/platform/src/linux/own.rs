//! leakline's own process.

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use std::ffi::CStr;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

/// Whether a variable is in the environment. This allocates nothing, so an allocator may call it.
pub fn has_variable(name: &CStr) -> bool {
    // SAFETY: the name is a C string. Whoever changes the environment must see to it that no other thread reads it.
    !unsafe { libc::getenv(name.as_ptr()) }.is_null()
}

/// Raises the limit on open files as far as the system allows. A program that is started later inherits the new limit.
pub fn allow_many_open_files() {
    let given = getrlimit(Resource::Nofile);
    let _ = setrlimit(Resource::Nofile, Rlimit { current: given.maximum, ..given });
}

/// Notes a request to quit, which would otherwise end the process at once. That leaves time to restore the terminal.
pub struct Interruption(Arc<AtomicUsize>);

impl Interruption {
    /// Catches such requests from here on.
    pub fn catch() -> io::Result<Interruption> {
        let latest = Arc::new(AtomicUsize::new(0));
        // SIGHUP keeps its default, since after it there is no terminal left to restore.
        for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGQUIT] {
            signal_hook::flag::register_usize(signal, Arc::clone(&latest), signal as usize)?;
        }
        Ok(Interruption(latest))
    }

    /// The signal of the latest request, if there has been one.
    pub fn signal(&self) -> Option<i32> {
        Some(self.0.load(Ordering::Relaxed) as i32).filter(|&signal| signal != 0)
    }
}
