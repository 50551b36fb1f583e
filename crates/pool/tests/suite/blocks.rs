//! Sizes, the budget, trimming, scratch and the figures.

use crate::kit::{read_words, sum_of_fill};
use crate::{Kit, MIB, small_pool};
use leakline_pool::{Config, Error, Stats, Wait};
use std::time::{Duration, Instant};

crate::on_every_backend!(
    blocks_of_any_size_are_aligned_and_keep_their_bytes,
    the_budget_is_hard_and_its_error_is_typed,
    a_wait_ends_when_another_thread_returns_a_block,
    blocks_returned_in_any_order_on_any_thread_merge_again,
    trim_keeps_what_is_in_use_and_what_is_asked_for,
    scratch_is_safe_for_two_threads_on_one_stream,
    a_block_outlives_its_stream_and_its_pool,
);

fn blocks_of_any_size_are_aligned_and_keep_their_bytes(kit: Kit) {
    let pool = kit.pool(Config { chunk_bytes: MIB, ..Config::default() });
    let stream = pool.stream().unwrap();
    let mut blocks = [0, 1, 255, 257, 4097, MIB + 1, 3, 100_000].map(|bytes| stream.alloc(bytes).unwrap());
    for (block, byte) in blocks.iter_mut().zip(1..) {
        block.write(&vec![byte; block.bytes()]).unwrap();
    }
    for (block, byte) in blocks.iter().zip(1..) {
        let mut data = vec![0; block.bytes()];
        block.read(&mut data).unwrap();
        assert!(data.iter().all(|&found| found == byte), "{block:?}");
    }
    // OpenCL's handles are no addresses. There, the driver refuses a sub-buffer that is not aligned.
    assert!(!kit.has_addresses() || blocks.iter().all(|block| block.handle() % pool.alignment() == 0));
    assert!(pool.alignment() >= 64 && pool.stats().in_use_bytes.is_multiple_of(pool.alignment()));
    assert!(matches!(blocks[1].write(&[0; 2]), Err(Error::Invalid(_))));
    assert!(matches!(stream.alloc(1 << 48), Err(Error::OutOfMemory { .. })));
}

fn the_budget_is_hard_and_its_error_is_typed(kit: Kit) {
    let (pool, [stream]) = small_pool(&kit);
    for bytes in [MIB + 1, usize::MAX] {
        assert!(matches!(stream.alloc_with(bytes, Wait::AtMost(Duration::MAX)), Err(Error::OverBudget { .. })));
    }
    let _all = stream.alloc(MIB).unwrap();
    let (start, timeout) = (Instant::now(), Duration::from_millis(20));
    for wait in [Wait::Never, Wait::ForStreams, Wait::AtMost(timeout)] {
        let error = stream.alloc_with(1, wait).unwrap_err();
        assert!(matches!(error, Error::OverBudget { bytes: 1, in_use_bytes: MIB, budget_bytes: MIB }), "{error}");
    }
    assert!(start.elapsed() >= timeout);
    assert_eq!(pool.stats().peak_reserved_bytes, MIB);
}

fn a_wait_ends_when_another_thread_returns_a_block(kit: Kit) {
    let (pool, [first, second]) = small_pool(&kit);
    let all = first.alloc(MIB).unwrap();
    let waiter = std::thread::spawn(move || second.alloc_with(MIB / 2, Wait::AtMost(Duration::from_secs(60))));
    std::thread::sleep(Duration::from_millis(20));
    assert!(!waiter.is_finished());
    drop(all);
    let _half = waiter.join().unwrap().unwrap();
    assert_eq!((pool.stats().in_use_bytes, pool.stats().peak_reserved_bytes), (MIB / 2, MIB));
}

fn blocks_returned_in_any_order_on_any_thread_merge_again(kit: Kit) {
    let (pool, streams) = small_pool::<3>(&kit);
    let mut blocks: Vec<_> = (0..256).map(|index| streams[index % 3].alloc(4096).unwrap()).collect();
    fastrand::Rng::with_seed(1).shuffle(&mut blocks);
    std::thread::scope(|scope| {
        for _ in 0..4 {
            let some = blocks.split_off(blocks.len() - 64);
            scope.spawn(move || drop(some));
        }
    });
    let _all = streams[0].alloc(MIB).unwrap();
    let expected = Stats {
        reserved_bytes: MIB,
        in_use_bytes: MIB,
        peak_reserved_bytes: MIB,
        blocks: 1,
        chunks: 1,
        allocations: 257,
        recycled: 256,
        ..Stats::default()
    };
    assert_eq!(pool.stats(), expected);
}

fn trim_keeps_what_is_in_use_and_what_is_asked_for(kit: Kit) {
    let pool = kit.pool(Config { chunk_bytes: MIB, ..Config::default() });
    let stream = pool.stream().unwrap();
    let [kept, others @ ..] = [(); 4].map(|()| stream.alloc(MIB).unwrap());
    kit.fill(&kept, 7).unwrap();
    drop(others);
    assert_eq!(pool.stats().cached_bytes, 3 * MIB);
    stream.synchronize().unwrap();
    assert_eq!([3 * MIB, 0, 0].map(|keep_bytes| pool.trim(keep_bytes).unwrap()), [MIB, 2 * MIB, 0]);
    assert_eq!((pool.stats().reserved_bytes, read_words(&kept).unwrap()), (MIB, [7, 8, 9]));
}

fn scratch_is_safe_for_two_threads_on_one_stream(kit: Kit) {
    let (pool, [stream]) = small_pool(&kit);
    let reduce = |value: u32| {
        let total = stream.alloc(4).unwrap();
        stream.scratch(|outer| {
            let partial_sums = outer.alloc(4 * 256).unwrap();
            stream.scratch(|inner| {
                let input = inner.alloc(4 * 3000).unwrap();
                kit.fill(input, value).and_then(|()| kit.sum(input, partial_sums)).unwrap();
            });
            kit.sum(partial_sums, &total).unwrap();
        });
        (total, sum_of_fill(3000, value))
    };
    std::thread::scope(|scope| {
        for first in [0, 1000] {
            scope.spawn(move || {
                let totals: Vec<_> = (first..first + 100).map(reduce).collect();
                totals.iter().for_each(|(total, expected)| assert_eq!(read_words(total).unwrap(), [*expected]));
            });
        }
    });
    assert_eq!((pool.stats().blocks, pool.stats().allocations), (0, 600));
}

fn a_block_outlives_its_stream_and_its_pool(kit: Kit) {
    let block = small_pool::<1>(&kit).1[0].alloc(MIB).unwrap();
    kit.fill(&block, 5).unwrap();
    assert_eq!(read_words(&block).unwrap(), [5, 6]);
    // The memory has to outlast this too.
    kit.fill(&block, 9).unwrap();
}
