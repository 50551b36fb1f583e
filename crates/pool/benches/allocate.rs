//! A warm allocate and free on each backend, beside CUDA's own stream-ordered allocator, and then a million blocks on
//! the GPU with every byte checked.

#[path = "../examples/kit/mod.rs"]
mod kit;

use kit::cuda::DRIVER;
use kit::stress::{CONFIG, STREAMS, THREADS, stress};
use kit::{Device, checked};
use leakline_pool::backend::{Host, OpenCl};
use leakline_pool::{Config, Error, Pool, Result, Stream};
use libloading::Library;
use std::hint::black_box;
use std::process::ExitCode;
use std::time::{Duration, Instant};

const PAIRS: u32 = 100_000;
const ROUNDS: usize = 7;
const SIZES: [usize; 2] = [4 << 10, 1 << 20];
const BLOCKS: u32 = 1_000_000;
const RUNTIMES: [&str; 4] =
    ["libcudart.so.13", "libcudart.so.12", "libcudart.so", "/usr/local/cuda/lib64/libcudart.so"];

/// The median time of a pair. The first pair of each round, which may be cold, is not timed.
fn time_ns(stream: &Stream, pair: impl Fn() -> Result<()>) -> f64 {
    kit::median([(); ROUNDS].map(|()| {
        pair().unwrap();
        let start = Instant::now();
        (0..PAIRS).try_for_each(|_| pair()).unwrap();
        let time = start.elapsed();
        stream.synchronize().unwrap();
        time.as_nanos() as f64 / f64::from(PAIRS)
    }))
}

fn time_pool_ns(name: &str, stream: &Stream, bytes: usize) -> f64 {
    let ns = time_ns(stream, || stream.alloc(black_box(bytes)).map(|block| drop(black_box(block))));
    println!("{name:18} {bytes:8} bytes {ns:7.0} ns");
    ns
}

/// Whether the pool is 5 times as fast as each of CUDA's allocators.
fn compare(cuda: &kit::cuda::Kit) -> Result<bool> {
    let stream = cuda.pool(Config::default()).stream()?;
    // SAFETY: the runtime is made to be opened like this. It is never closed, since it cleans up at exit.
    let runtime =
        RUNTIMES.iter().find_map(|name| unsafe { Library::new(name) }.ok()).map(|found| &*Box::leak(Box::new(found)));
    if runtime.is_none() {
        println!("SKIPPED for lack of libcudart: cudaMallocAsync");
    }
    let (handle, mut is_met) = (stream.handle(), true);
    for bytes in SIZES {
        let pool_ns = time_pool_ns("pool on CUDA", &stream, bytes);
        let mut report = |name: &str, ns: f64| {
            println!("{name:18} {bytes:8} bytes {ns:7.0} ns: {:.1}x the pool's time (5x wanted)", ns / pool_ns);
            is_met &= ns >= 5.0 * pool_ns;
        };
        // SAFETY: these are the driver's signatures, the context is current, and the address is freed once.
        let in_driver = || unsafe {
            let mut address = 0;
            checked!(DRIVER, cuMemAllocAsync(&mut address => *mut usize, bytes => usize, handle => usize))?;
            checked!(DRIVER, cuMemFreeAsync(address => usize, handle => usize))
        };
        report("cuMemAllocAsync", time_ns(&stream, in_driver));
        if let Some(runtime) = runtime {
            // SAFETY: the same, with the runtime's signatures.
            let in_runtime = || unsafe {
                let mut address = 0;
                checked!(runtime, cudaMallocAsync(&mut address => *mut usize, bytes => usize, handle => usize))?;
                checked!(runtime, cudaFreeAsync(address => usize, handle => usize))
            };
            report("cudaMallocAsync", time_ns(&stream, in_runtime));
        }
    }
    Ok(is_met)
}

/// Whether all the blocks were checked in time, and none was wrong.
fn check_every_byte(cuda: &kit::cuda::Kit) -> Result<bool> {
    let (pool, start) = (cuda.pool(CONFIG), Instant::now());
    let outcome = stress(cuda, &pool, BLOCKS, Duration::from_secs(35))?;
    println!("{THREADS} threads on {STREAMS} streams, in {:.1?}: {outcome:?}\n{:?}", start.elapsed(), pool.stats());
    Ok(outcome.blocks == u64::from(BLOCKS) && outcome.wrong_words == 0 && outcome.is_all_checked)
}

fn main() -> Result<ExitCode> {
    println!("A warm allocate and free: the median of {ROUNDS} rounds of {PAIRS} pairs");
    time_pool_ns("pool on the host", &Pool::new(Host, Config::default()).stream()?, SIZES[0]);
    match OpenCl::new(0).and_then(|backend| Pool::new(backend, Config::default()).stream()) {
        Ok(stream) => _ = time_pool_ns("pool on OpenCL", &stream, SIZES[0]),
        Err(error) => println!("SKIPPED: {error}"),
    }
    match kit::cuda::Kit::new() {
        Ok(cuda) => Ok(if compare(&cuda)? & check_every_byte(&cuda)? { ExitCode::SUCCESS } else { ExitCode::FAILURE }),
        Err(error @ Error::Unavailable { .. }) if std::env::var_os("LEAKLINE_REQUIRE_CUDA").is_none() => {
            println!("SKIPPED: {error}");
            Ok(ExitCode::SUCCESS)
        }
        Err(error) => Err(error),
    }
}
