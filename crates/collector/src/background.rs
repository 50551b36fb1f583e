//! Threads beside the collector's own.

/// Runs `start` with every signal held back. A thread that it starts then takes none, and they reach the one that naps.
pub fn without_signals<T>(start: impl FnOnce() -> T) -> T {
    // SAFETY: both sets are initialised before use.
    unsafe {
        let [mut all, mut given]: [libc::sigset_t; 2] = std::mem::zeroed();
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_BLOCK, &all, &mut given);
        let started = start();
        libc::pthread_sigmask(libc::SIG_SETMASK, &given, std::ptr::null_mut());
        started
    }
}

/// Threads to share some work, one for each core but for so many `spare` ones, up to a few. Nothing if that would be
/// one, or if they can't be started.
pub fn threads(spare: usize) -> Option<rayon::ThreadPool> {
    const MOST: usize = 8;
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let count = Some(cores.saturating_sub(spare).min(MOST)).filter(|&count| count > 1)?;
    without_signals(|| rayon::ThreadPoolBuilder::new().num_threads(count).build().ok())
}

/// How long this thread has computed. On a busy machine, the wall clock makes all work seem costly.
pub fn own_cpu_time() -> std::time::Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` outlives the call.
    unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
    std::time::Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}
