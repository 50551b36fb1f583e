//! The allocation logic on a backend whose work the test finishes by hand: random histories against a simple model,
//! and the cases that need an exact order of events.

mod exact;
mod manual;

use leakline_pool::{Block, Config, Error, Pool, Stream, Wait};
use manual::{ALIGNMENT, Manual, overlap, range_of};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;
use std::sync::Mutex;

const STREAMS: usize = 3;

#[derive(Clone, Debug)]
enum Step {
    Allocate {
        stream: usize,
        bytes: usize,
    },
    UseOn {
        block: Index,
        stream: usize,
    },
    Drop {
        block: Index,
    },
    /// The device gets as far as this piece of work on its stream.
    Run {
        work: Index,
    },
    Synchronize {
        stream: usize,
    },
    ReplaceStream {
        stream: usize,
    },
    Trim {
        keep_bytes: usize,
    },
}

fn step() -> impl Strategy<Value = Step> {
    let bytes = prop_oneof![0..100usize, Just(512), 0..5000usize];
    prop_oneof![
        8 => (0..STREAMS, bytes).prop_map(|(stream, bytes)| Step::Allocate { stream, bytes }),
        2 => (any::<Index>(), 0..STREAMS).prop_map(|(block, stream)| Step::UseOn { block, stream }),
        8 => any::<Index>().prop_map(|block| Step::Drop { block }),
        3 => any::<Index>().prop_map(|work| Step::Run { work }),
        1 => (0..STREAMS).prop_map(|stream| Step::Synchronize { stream }),
        1 => (0..STREAMS).prop_map(|stream| Step::ReplaceStream { stream }),
        1 => (0..4000usize).prop_map(|keep_bytes| Step::Trim { keep_bytes }),
    ]
}

/// The model is the list of live blocks, and the backend's list of unfinished work.
struct Model {
    device: Manual,
    pool: Pool,
    streams: Vec<Stream>,
    live: Vec<Block>,
    allocations: u64,
    /// The most that both the budget and the device allow.
    limit_bytes: usize,
}

impl Model {
    fn apply(&mut self, step: Step) {
        match step {
            Step::Allocate { stream, bytes } => self.allocate(stream, bytes),
            Step::UseOn { .. } | Step::Drop { .. } if self.live.is_empty() => {}
            Step::UseOn { block, stream } => {
                let block = block.get_mut(&mut self.live);
                block.use_on(&self.streams[stream]).unwrap();
                self.device.enqueue(&self.streams[stream], range_of(block));
            }
            Step::Drop { block } => drop(self.live.swap_remove(block.index(self.live.len()))),
            Step::Run { work } => {
                let pending = self.device.with(|state| state.work.clone());
                if !pending.is_empty() {
                    let (number, stream, _) = work.get(&pending);
                    self.device.finish(*stream, *number);
                }
            }
            Step::Synchronize { stream } => self.streams[stream].synchronize().unwrap(),
            Step::ReplaceStream { stream } => self.streams[stream] = self.pool.stream().unwrap(),
            Step::Trim { keep_bytes } => {
                let before = self.pool.stats().reserved_bytes;
                let released = self.pool.trim(keep_bytes).unwrap();
                assert_eq!(self.pool.stats().reserved_bytes, before - released);
                assert!(released == 0 || before > keep_bytes);
            }
        }
    }

    fn allocate(&mut self, stream: usize, bytes: usize) {
        match self.streams[stream].alloc_with(bytes, Wait::Never) {
            Ok(block) => {
                assert_eq!((block.bytes(), block.handle() % ALIGNMENT), (bytes, 0));
                assert!(self.live.iter().all(|other| !overlap(&range_of(other), &range_of(&block))));
                self.device.start(&block);
                self.live.push(block);
                self.allocations += 1;
            }
            Err(Error::OverBudget { .. } | Error::OutOfMemory { .. }) => {
                let is_idle = self.live.is_empty() && self.device.with(|state| state.work.is_empty());
                assert!(!is_idle || rounded_at_most(bytes) > self.limit_bytes, "an idle pool refused {bytes} bytes");
            }
            Err(error) => panic!("{error}"),
        }
    }

    fn check(&self) {
        let stats = self.pool.stats();
        let (reserved_bytes, peak_bytes) = self.device.with(|state| (state.reserved_bytes, state.peak_bytes));
        assert!(peak_bytes <= self.limit_bytes);
        assert_eq!((stats.reserved_bytes, stats.peak_reserved_bytes), (reserved_bytes, peak_bytes));
        assert_eq!((stats.blocks, stats.allocations), (self.live.len(), self.allocations));
        assert_eq!(stats.in_use_bytes + stats.cached_bytes + stats.free_bytes, reserved_bytes);
        let sizes = self.live.iter().map(Block::bytes);
        assert!((sizes.clone().sum()..=sizes.map(rounded_at_most).sum()).contains(&stats.in_use_bytes));
    }
}

fn rounded_at_most(bytes: usize) -> usize {
    (bytes + ALIGNMENT) * 17 / 16
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 500, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn no_history_reuses_memory_early_or_loses_any(
        steps in prop::collection::vec(step(), 0..300),
        budget_bytes in 1000..30_000usize,
        capacity_bytes in 1000..60_000usize,
        chunk_bytes in 0..8000usize,
    ) {
        let device = Manual::new(capacity_bytes);
        let pool = Pool::new(device.clone(), Config { budget_bytes, chunk_bytes });
        let streams = (0..STREAMS).map(|_| pool.stream().unwrap()).collect();
        let limit_bytes = budget_bytes.min(capacity_bytes);
        let mut model = Model { device: device.clone(), pool, streams, live: Vec::new(), allocations: 0, limit_bytes };
        let ends_with_trim = steps.len() % 2 == 0;
        for step in steps {
            model.apply(step);
            model.check();
        }
        if ends_with_trim {
            model.live.clear();
            device.with(|state| state.work.clear());
            model.pool.trim(0).unwrap();
        } else {
            drop(model);
        }
        prop_assert_eq!(device.with(|state| state.reserved_bytes), 0);
    }
}
