//! The kernels on the host.

use super::{Device, Hold, Kernel, Launch};
use leakline_pool::backend::Host;
use leakline_pool::{Config, Gate, Pool, Result, Stream};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

pub struct Kit {
    /// Each kernel first sleeps for a random time up to this.
    longest_delay_us: u64,
}

impl Kit {
    pub const PROMPT: Self = Self { longest_delay_us: 0 };
    /// Streams fall far behind their callers, and each by a different amount, so memory that is reused early is hit.
    pub const DELAYED: Self = Self { longest_delay_us: 200 };
}

impl Device for Kit {
    fn pool(&self, config: Config) -> Pool {
        Pool::new(Host, config)
    }

    unsafe fn launch(&self, stream: &Stream, launch: Launch) -> Result<()> {
        let delay = Duration::from_micros(fastrand::u64(..=self.longest_delay_us));
        Host::enqueue(stream, move || {
            std::thread::sleep(delay);
            // SAFETY: the caller vouches for the blocks, and the pool keeps their memory until this has run.
            unsafe { run(launch) }
        })
    }

    fn hold(&self, stream: &Stream) -> Hold {
        let gate = Gate::new();
        let fence = gate.fence();
        Host::enqueue(stream, move || drop(fence.wait())).unwrap();
        Box::new(gate)
    }
}

/// The words are atomic so that early reuse is a wrong answer, and not undefined behaviour.
unsafe fn run(Launch { kernel, threads, a, b, words, value }: Launch) {
    // SAFETY: the caller's promise. Blocks are aligned, and the host's are never uninitialised.
    let array = |address, words| unsafe {
        std::slice::from_raw_parts(std::ptr::with_exposed_provenance::<AtomicU32>(address), words as usize)
    };
    let a = array(a, words);
    let expected = a.iter().zip((0..).map(|index| value.wrapping_add(index)));
    match kernel {
        Kernel::Fill => expected.for_each(|(word, value)| word.store(value, Relaxed)),
        Kernel::Check => {
            let wrong = expected.filter(|(word, value)| word.load(Relaxed) != *value).count();
            array(b, 2)[0].fetch_add(wrong as u32, Relaxed);
            array(b, 2)[1].fetch_add(words, Relaxed);
        }
        Kernel::Sum => {
            for (thread, sum) in array(b, threads).iter().enumerate() {
                let part = a.iter().skip(thread).step_by(threads as usize);
                sum.store(part.fold(0, |sum, word| word.load(Relaxed).wrapping_add(sum)), Relaxed);
            }
        }
    }
}
