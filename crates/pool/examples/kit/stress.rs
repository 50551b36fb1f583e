//! Eight threads on four streams fill blocks, check every byte of them later, and drop them without waiting.

use super::{Device, Tally};
use leakline_pool::{Block, Config, Pool, Result, Stream};
use std::time::{Duration, Instant};

pub const THREADS: u32 = 8;
pub const STREAMS: usize = 4;
/// Small chunks keep the pool short of memory, so that it moves blocks between streams all the time.
pub const CONFIG: Config = Config { budget_bytes: 256 << 20, chunk_bytes: 256 << 10 };
/// The blocks that a thread holds at once.
const HELD: usize = 8;

#[derive(Debug, Default)]
pub struct Outcome {
    pub blocks: u64,
    pub bytes: u64,
    pub wrong_words: u64,
    /// Whether the device looked at as many words as were sent to it.
    pub is_all_checked: bool,
}

/// Stops early if `time_limit` passes.
pub fn stress(device: &(dyn Device + 'static), pool: &Pool, blocks: u32, time_limit: Duration) -> Result<Outcome> {
    let streams: Vec<Stream> = (0..STREAMS).map(|_| pool.stream()).collect::<Result<_>>()?;
    let tallies: Vec<Tally> = streams.iter().map(Tally::new).collect::<Result<_>>()?;
    let run = Run { device, streams, tallies, end: Instant::now() + time_limit };
    let mut outcome = Outcome::default();
    std::thread::scope(|scope| {
        let run = &run;
        let threads: Vec<_> =
            (0..THREADS).map(|seed| scope.spawn(move || run.thread(seed, blocks / THREADS))).collect();
        threads.into_iter().try_for_each(|thread| {
            let (blocks, bytes) = thread.join().unwrap()?;
            outcome.blocks += blocks;
            outcome.bytes += bytes;
            Result::<()>::Ok(())
        })
    })?;
    let mut seen_words = 0u32;
    for tally in &run.tallies {
        let [wrong, seen] = tally.read()?;
        outcome.wrong_words += u64::from(wrong);
        seen_words = seen_words.wrapping_add(seen);
    }
    Ok(Outcome { is_all_checked: seen_words == (outcome.bytes / 4) as u32, ..outcome })
}

struct Run<'a> {
    device: &'a (dyn Device + 'static),
    streams: Vec<Stream>,
    tallies: Vec<Tally>,
    end: Instant,
}

impl Run<'_> {
    /// Gives the blocks and the bytes that it had checked.
    fn thread(&self, seed: u32, blocks: u32) -> Result<(u64, u64)> {
        let mut random = fastrand::Rng::with_seed(seed.into());
        let mut held: Vec<(Block, usize, u32)> = Vec::new();
        let (mut made, mut bytes) = (0, 0);
        loop {
            if held.len() < HELD && made < blocks && Instant::now() < self.end {
                let (home, value, most_words) = (random.usize(..STREAMS), random.u32(..), 16 << random.u32(..10));
                let block = self.streams[home].alloc(4 * random.usize(1..=most_words))?;
                self.device.fill(&block, value)?;
                held.push((block, home, value));
                made += 1;
            } else if held.is_empty() {
                return Ok((made.into(), bytes));
            } else {
                let (mut block, home, value) = held.swap_remove(random.usize(..held.len()));
                let checker = if random.u8(..16) == 0 { (home + random.usize(1..STREAMS)) % STREAMS } else { home };
                block.use_on(&self.streams[checker])?;
                self.device.check(&block, value, &self.tallies[checker])?;
                bytes += block.bytes() as u64;
            }
        }
    }
}
