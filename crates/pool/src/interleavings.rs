//! The concurrent core under loom, which runs each test for every order of its threads' steps, up to a bound on how
//! often a thread is interrupted. The backend itself checks that no memory is reused or released early.

#[path = "../tests/model/manual.rs"]
mod manual;

use crate::sync::{Mutex, thread};
use crate::{Config, Error, Gate, Pool, Stream, Wait, Window};
use manual::Manual;
use std::sync::Arc;

fn explore(budget_bytes: usize, scene: fn(Manual, Pool, [Stream; 2])) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound.get_or_insert(3);
    model.max_branches = 10_000;
    model.check(move || {
        let device = Manual::new(usize::MAX);
        let pool = Pool::new(device.clone(), Config { budget_bytes, chunk_bytes: 64 });
        let streams = [(); 2].map(|()| pool.stream().unwrap());
        scene(device.clone(), pool, streams);
        assert_eq!(device.with(|state| (state.reserved_bytes, state.peak_bytes <= budget_bytes)), (0, true));
    });
}

#[test]
fn a_block_that_is_returned_during_a_sweep_is_not_covered_by_its_fence() {
    explore(64, |device, _, [first, second]| {
        drop(first.alloc(64).unwrap());
        let own_device = device.clone();
        let owner = thread::spawn(move || first.alloc_with(64, Wait::Never).map(|block| own_device.start(&block)));
        let taken = second.alloc_with(64, Wait::Never).map(|block| device.start(&block));
        assert_ne!(owner.join().unwrap().is_ok(), taken.is_ok(), "one stream gets the memory");
    });
}

#[test]
fn two_threads_on_one_stream_get_different_blocks() {
    explore(128, |_, pool, [stream, _]| {
        drop(stream.alloc(64).unwrap());
        let shared = stream.clone();
        let other = thread::spawn(move || shared.alloc_with(64, Wait::Never).unwrap());
        let blocks = [stream.alloc_with(64, Wait::Never).unwrap(), other.join().unwrap()];
        assert_ne!(blocks[0].handle(), blocks[1].handle());
        assert_eq!(pool.stats().in_use_bytes, 128);
    });
}

#[test]
fn threads_that_grow_the_pool_at_once_share_the_budget() {
    explore(64, |_, pool, [first, second]| {
        let other = thread::spawn(move || first.alloc_with(32, Wait::Never).unwrap());
        let _blocks = [second.alloc_with(32, Wait::Never).unwrap(), other.join().unwrap()];
        assert_eq!(pool.stats().chunks, 1);
    });
}

#[test]
fn a_block_of_two_streams_is_freed_once_and_by_the_last() {
    explore(64, |device, pool, [first, second]| {
        let mut block = first.alloc(64).unwrap();
        block.use_on(&second).unwrap();
        device.enqueue(&second, manual::range_of(&block));
        let (own_device, own_pool) = (device.clone(), pool.clone());
        let other = thread::spawn(move || {
            drop(block);
            own_device.finish(second.handle(), u64::MAX);
            own_pool.trim(0).unwrap()
        });
        let released = pool.trim(0).unwrap() + other.join().unwrap();
        assert_eq!((released, pool.stats().recycled), (64, 1));
    });
}

#[test]
fn a_trim_takes_no_room_from_an_allocation() {
    explore(64, |device, pool, [first, second]| {
        drop(first.alloc(64).unwrap());
        let trimmer = thread::spawn(move || pool.trim(0).unwrap());
        device.start(&second.alloc_with(64, Wait::Never).unwrap());
        trimmer.join().unwrap();
    });
}

#[test]
fn a_window_misses_no_job_and_no_gate() {
    explore(64, |_, _, [stream, _]| {
        let launched = Arc::new(Mutex::new(Vec::new()));
        let log = launched.clone();
        let launcher = move |_: &Stream, job| {
            log.lock().unwrap().push(job);
            Ok(())
        };
        let (window, gate) = (Window::new(&stream, 1, launcher).unwrap(), Gate::new());
        window.submit(1).unwrap();
        window.submit_after(&gate.fence(), 2).unwrap();
        assert!(!launched.lock().unwrap().contains(&2));
        gate.open();
        window.finish().unwrap();
        assert_eq!(*launched.lock().unwrap(), [1, 2]);
    });
}

#[test]
fn a_windows_failure_wakes_whoever_waits() {
    explore(64, |_, _, [stream, _]| {
        let window = Window::new(&stream, 2, |_, ()| Err("refused".into())).unwrap();
        window.submit(()).unwrap();
        assert!(matches!(window.finish(), Err(Error::Job { index: 0, .. })));
    });
}
