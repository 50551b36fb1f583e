//! Two threads do reductions on one shared stream, each with scratch memory for its partial sums.
//!
//! With a last-in-first-out stack for the stream, the threads would free each other's scratch.
//!
//!     cargo run -p leakline-pool --example reductions -- opencl    # or cuda, or host

mod kit;

use kit::Device;
use leakline_pool::{Config, Result, Stream};

const ROUNDS: u32 = 500;

fn reduce(device: &(dyn Device + 'static), stream: &Stream, words: u32, first: u32) -> Result<u32> {
    let total = stream.alloc(4)?;
    stream.scratch(|scratch| {
        let input = scratch.alloc(4 * words as usize)?;
        let partial_sums = scratch.alloc(4 * 256)?;
        device.fill(input, first)?;
        device.sum(input, partial_sums)?;
        device.sum(partial_sums, &total)
    })?;
    // The scratch is back in the pool, and the other thread may have it, though the kernels may not have run yet.
    kit::read_words(&total).map(|[total]| total)
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let device = kit::from_arguments()?;
    let pool = device.pool(Config::default());
    let stream = pool.stream()?;
    let work = |thread: u32| {
        (0..ROUNDS).try_for_each(|round| {
            let (words, first) = (10_000 + round % 7 * 3000, thread << 20 | round);
            let total = reduce(&*device, &stream, words, first)?;
            assert_eq!(total, kit::sum_of_fill(words, first), "round {round} of thread {thread}");
            Result::<()>::Ok(())
        })
    };
    std::thread::scope(|scope| {
        let other = scope.spawn(|| work(1));
        work(0).and(other.join().expect("the other thread's sums are right"))
    })?;
    let stats = pool.stats();
    println!(
        "{} sums are right. {} of {} allocations were warm, and the pool holds {} MiB.",
        2 * ROUNDS,
        stats.warm_allocations,
        stats.allocations,
        stats.reserved_bytes >> 20
    );
    Ok(())
}
