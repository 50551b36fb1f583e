//! The rings, the epochs and the nursery at their real sizes, with real threads.

use leakline_wire::nursery::{MAX_BYTES, THREAD_TAGS, Young};
use leakline_wire::order::{Clock, Position, Shards};
use leakline_wire::ring::{Damaged, Ring, Room, Writer};
use leakline_wire::{Event, Record};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

fn empty() -> Box<Ring> {
    // SAFETY: all zeros is an empty ring, and the block comes from the global allocator with a Ring's layout.
    unsafe { Box::from_raw(std::alloc::alloc_zeroed(std::alloc::Layout::new::<Ring>()).cast()) }
}

#[test]
fn records_arrive_whole_and_in_order_across_many_wraps() {
    const COUNT: u64 = 200_000;
    let ring = empty();
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let mut writer = Writer::new(&ring);
            for address in 0..COUNT {
                while !writer.fits(3) && writer.look(3) == Room::None {
                    std::thread::yield_now();
                }
                writer.write(7, Event::Alloc { address, bytes: !address });
            }
        });
        let (mut position, mut next) = (0, 0);
        while next < COUNT {
            let mut words = Vec::new();
            ring.drain(&mut position, &mut words).unwrap();
            for record in words.chunks(3) {
                assert_eq!(Record::decode(record).unwrap().event, Event::Alloc { address: next, bytes: !next });
                next += 1;
            }
        }
    });
}

#[test]
fn a_scribbled_counter_is_reported() {
    let ring = empty();
    // SAFETY: a ring starts with the count of written words, which is atomic.
    unsafe { &*std::ptr::from_ref(&*ring).cast::<AtomicU64>() }.store(u64::MAX / 3, Relaxed);
    assert_eq!(ring.drain(&mut 0, &mut Vec::new()), Err(Damaged));
}

/// A thread's position, and the epoch that it wrote last.
type Thread = (Position, u64);

fn epoch_of((position, epoch): &mut Thread, clock: &Clock, shards: &Shards, address: u64) -> u64 {
    if !position.is_current(clock, shards, address) {
        *epoch = position.catch_up(clock, shards, address, || 0).unwrap_or(*epoch);
    }
    *epoch
}

#[test]
fn an_address_that_changes_threads_gets_a_later_epoch_even_flat_out() {
    let (clock, shards) = (Clock::default(), Shards::new());
    let mut threads = [Thread::default(), Thread::default()];
    let mut last = 0;
    for turn in 0..1000 {
        let epoch = epoch_of(&mut threads[turn % 2], &clock, &shards, 0x1000);
        assert!(epoch > last);
        last = epoch;
    }
}

#[test]
fn busy_threads_with_their_own_addresses_rarely_start_epochs_but_heed_a_fence() {
    let (clock, shards) = (Clock::default(), Shards::new());
    let mut threads = [Thread::default(), Thread::default()];
    for turn in 0..10_000 {
        epoch_of(&mut threads[turn % 2], &clock, &shards, (turn as u64 % 2) << 26);
    }
    let fence = clock.fence();
    assert!(fence < 200, "{fence} epochs");
    assert!(epoch_of(&mut threads[0], &clock, &shards, 0) > fence);
}

#[test]
fn a_block_goes_to_its_free_or_to_the_collector_and_never_to_both() {
    const BLOCKS: u64 = 200_000;
    let ring = empty();
    let nursery = ring.as_nursery();
    std::thread::scope(|scope| {
        let program = scope.spawn(|| {
            let is_forgotten = |&index: &u64| {
                assert!(nursery.admit(Young::new(index * 32, 24, 7).unwrap()));
                nursery.forget(index * 32)
            };
            (1..=BLOCKS).filter(is_forgotten).count()
        });
        let mut adopted = 0;
        while !program.is_finished() {
            adopted += nursery.waiting().into_iter().filter(|&young| nursery.take(young)).count();
        }
        assert_eq!((adopted + program.join().unwrap()) as u64, BLOCKS);
    });
}

#[test]
fn an_entry_is_exact_or_is_refused() {
    let young = Young::new(0xffff_ffff_fff8, MAX_BYTES - 1, THREAD_TAGS + 5).unwrap();
    assert_eq!((young.address(), young.bytes(), young.thread_tag()), (0xffff_ffff_fff8, MAX_BYTES - 1, 5));
    assert_eq!([Young::new(0x1004, 8, 1), Young::new(1 << 50, 8, 1), Young::new(0x1000, MAX_BYTES, 1)], [None; 3]);
}
