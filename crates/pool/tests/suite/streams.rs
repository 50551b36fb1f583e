//! Who may have a returned block, and when.

use crate::kit::stress::{CONFIG, stress};
use crate::kit::{Kernel, Launch, Tally};
use crate::{Kit, MIB, small_pool};
use leakline_pool::{Block, Config, Error, Stream, Wait};
use std::sync::Arc;
use std::time::Duration;

crate::on_every_backend!(
    only_its_own_stream_gets_a_block_whose_work_is_not_done,
    a_block_of_several_streams_waits_for_each,
    another_stream_starts_after_the_work_of_the_blocks_own,
    a_dropped_streams_memory_waits_for_its_work,
    a_block_is_refused_on_another_pools_stream,
    eight_threads_on_four_streams_corrupt_nothing,
);

const HALF: usize = MIB / 2;
const HALF_IS_RIGHT: [u32; 2] = [0, HALF as u32 / 4];

/// Runs both kernels once, since a driver may wait for the whole device when it first loads one.
fn warm_tally(kit: &Kit, stream: &Stream) -> Tally {
    let (tally, empty) = (Tally::new(stream).unwrap(), stream.alloc(0).unwrap());
    kit.fill(&empty, 0).and_then(|()| kit.check(&empty, 0, &tally)).unwrap();
    assert_eq!(tally.read().unwrap(), [0, 0]);
    tally
}

/// Half of a small pool, which has room for only one such block beside a tally.
fn filled_half(kit: &Kit, stream: &Stream, value: u32) -> Block {
    let block = stream.alloc(HALF).unwrap();
    kit.fill(&block, value).unwrap();
    block
}

#[track_caller]
fn assert_no_room(stream: &Stream) {
    let outcome = stream.alloc_with(HALF, Wait::AtMost(Duration::from_millis(20)));
    assert!(matches!(outcome, Err(Error::OverBudget { .. })), "{outcome:?}");
}

fn only_its_own_stream_gets_a_block_whose_work_is_not_done(kit: Kit) {
    let (pool, [own, other]) = small_pool(&kit);
    let tally = warm_tally(&kit, &own);
    let hold = kit.hold(&own);
    let block = filled_half(&kit, &own, 1);
    kit.check(&block, 1, &tally).unwrap();
    let handle = block.handle();
    drop(block);
    assert_no_room(&other);
    assert_eq!((pool.trim(0).unwrap(), own.alloc_with(HALF, Wait::Never).unwrap().handle()), (0, handle));
    drop(hold);
    let _reused = filled_half(&kit, &other, 2);
    assert_eq!(tally.read().unwrap(), HALF_IS_RIGHT);
}

fn a_block_of_several_streams_waits_for_each(kit: Kit) {
    for slow in 1..3 {
        let (_, streams) = small_pool::<3>(&kit);
        let tally = warm_tally(&kit, &streams[slow]);
        let mut block = filled_half(&kit, &streams[0], 1);
        streams.iter().for_each(|stream| block.use_on(stream).unwrap());
        streams.iter().for_each(|stream| stream.synchronize().unwrap());
        let hold = kit.hold(&streams[slow]);
        kit.check(&block, 1, &tally).unwrap();
        drop(block);
        assert_no_room(&streams[0]);
        assert_no_room(&streams[3 - slow]);
        drop(hold);
        let _reused = filled_half(&kit, &streams[0], 2);
        assert_eq!(tally.read().unwrap(), HALF_IS_RIGHT);
    }
}

fn another_stream_starts_after_the_work_of_the_blocks_own(kit: Kit) {
    let (_, [own, other]) = small_pool(&kit);
    let tally = warm_tally(&kit, &other);
    let hold = kit.hold(&own);
    let mut block = filled_half(&kit, &own, 77);
    block.use_on(&other).unwrap();
    kit.check(&block, 77, &tally).unwrap();
    let checked = other.fence().unwrap();
    std::thread::sleep(Duration::from_millis(20));
    assert!(!checked.is_done().unwrap());
    drop(hold);
    assert_eq!(tally.read().unwrap(), HALF_IS_RIGHT);
}

fn a_dropped_streams_memory_waits_for_its_work(kit: Kit) {
    let (_, [dropped, other]) = small_pool(&kit);
    let _tally = warm_tally(&kit, &other);
    let hold = kit.hold(&dropped);
    drop(filled_half(&kit, &dropped, 1));
    // A driver may wait for a stream's work before it destroys the stream.
    let dropper = std::thread::spawn(move || drop(dropped));
    assert_no_room(&other);
    drop(hold);
    dropper.join().unwrap();
    assert_eq!(other.alloc(HALF).unwrap().bytes(), HALF);
}

fn a_block_is_refused_on_another_pools_stream(kit: Kit) {
    let ((_, [own]), (_, [foreign])) = (small_pool(&kit), small_pool(&kit));
    assert!(matches!(own.alloc(1).unwrap().use_on(&foreign), Err(Error::Invalid(_))));
}

fn eight_threads_on_four_streams_corrupt_nothing(kit: Kit) {
    let pool = kit.pool(CONFIG);
    let outcome = stress(&*kit, &pool, 4000, Duration::from_secs(100)).unwrap();
    assert_eq!((outcome.blocks, outcome.wrong_words, outcome.is_all_checked), (4000, 0, true));
    assert_eq!(pool.stats().blocks, 0);

    // Within a tight budget, blocks must go from stream to stream.
    let pool = kit.pool(Config { budget_bytes: 2 * MIB, chunk_bytes: 2 * MIB });
    let outcome = stress(&*kit, &pool, 4000, Duration::from_secs(100)).unwrap();
    assert_eq!((outcome.blocks, outcome.wrong_words, outcome.is_all_checked), (4000, 0, true));
    assert!(pool.stats().recycled > 100, "{:?}", pool.stats());
}

/// The test above could pass for lack of power. Here memory goes to a second stream at once, as in a careless pool.
#[test]
fn the_delayed_backend_exposes_early_reuse() {
    let kit: Kit = Arc::new(crate::kit::host::Kit::DELAYED);
    let (_, [first, second]) = small_pool(&kit);
    let (tally, block) = (Tally::new(&first).unwrap(), first.alloc(64).unwrap());
    for value in 0..200 {
        kit.fill(&block, value).and_then(|()| kit.check(&block, value, &tally)).unwrap();
        let launch = Launch { kernel: Kernel::Fill, threads: 1, a: block.handle(), b: 0, words: 16, value: !value };
        // SAFETY: the block outlasts the work, and the host's kernels use atomics.
        unsafe { kit.launch(&second, launch) }.unwrap();
    }
    second.synchronize().unwrap();
    assert!(tally.read().unwrap()[0] > 0);
}
