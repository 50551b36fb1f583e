//! leakline's own threads.
//!
//! Signals must reach the main thread, since they end its naps. So every thread that is started here takes none.

pub use crate::system::threads::own_cpu_time;

use crate::system::threads::without_signals;

use std::io;

/// The stack of a main thread, by default. Reading and judging a recording recurse too deep for a smaller one.
pub const STACK_BYTES: usize = 8 << 20;
/// The most threads in a [`pool`]. The rest of a large machine is left to the watched program.
const MAX_POOL_THREADS: usize = 8;

/// Starts a thread that nobody waits for.
pub fn spawn(work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    without_signals(|| std::thread::Builder::new().stack_size(STACK_BYTES).spawn(work))?;
    Ok(())
}

/// Starts a few threads to share some work, and leaves `spare_cores` free. Gives nothing if there are cores for only
/// one thread, or if the threads can't be started.
pub fn pool(spare_cores: usize) -> Option<rayon::ThreadPool> {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let count = cores.saturating_sub(spare_cores).min(MAX_POOL_THREADS);
    if count <= 1 {
        return None;
    }
    without_signals(|| rayon::ThreadPoolBuilder::new().num_threads(count).build().ok())
}
