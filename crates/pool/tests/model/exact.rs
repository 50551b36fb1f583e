use crate::manual::Manual;
use leakline_pool::{Config, Error, Pool, Stream, Wait, Window};
use std::time::Duration;

fn rig(budget_bytes: usize, capacity_bytes: usize) -> (Manual, Pool, [Stream; 2]) {
    let device = Manual::new(capacity_bytes);
    let pool = Pool::new(device.clone(), Config { budget_bytes, chunk_bytes: 1024 });
    let streams = [(); 2].map(|()| pool.stream().unwrap());
    (device, pool, streams)
}

#[test]
fn a_warm_pool_calls_no_driver_and_does_not_grow_however_deep_the_queue() {
    let (device, pool, [stream, _]) = rig(usize::MAX, usize::MAX);
    let pass = || [1024, 100, 5000, 1024].map(|bytes| device.start(&stream.alloc(bytes).unwrap()));
    pass();
    let (calls, stats) = (device.with(|state| state.calls), pool.stats());
    for _ in 0..100 {
        pass();
    }
    assert_eq!((device.with(|state| state.calls), pool.stats().reserved_bytes), (calls, stats.reserved_bytes));
    assert_eq!(pool.stats().warm_allocations, stats.warm_allocations + 400);
}

#[test]
fn a_full_device_gets_the_idle_chunks_back_before_it_fails() {
    let (_, pool, [first, second]) = rig(usize::MAX, 4096 + 16);
    drop([(); 4].map(|()| first.alloc(1024).unwrap()));
    let _blocks = [4096, 16].map(|bytes| second.alloc(bytes).unwrap());
    assert_eq!(pool.stats().chunks, 2);
    assert!(matches!(second.alloc(1), Err(Error::OutOfMemory { bytes: 1 })));
}

#[test]
fn a_broken_stream_keeps_its_memory_and_stops_nobody_else() {
    let (device, _, [broken, sound]) = rig(2048, usize::MAX);
    device.start(&broken.alloc(1024).unwrap());
    device.with(|state| state.broken = Some(broken.handle()));
    let block = sound.alloc(1024).unwrap();
    device.start(&block);
    for wait in [Wait::Never, Wait::ForStreams, Wait::AtMost(Duration::MAX)] {
        assert!(matches!(sound.alloc_with(1024, wait), Err(Error::Driver { .. })));
    }
    let window = Window::new(&broken, 4, |_, ()| Ok(())).unwrap();
    window.submit(()).unwrap();
    assert!(matches!(window.finish(), Err(Error::Driver { .. })));
}

#[test]
fn one_fence_serves_all_the_blocks_returned_before_it() {
    let (device, _, [first, second]) = rig(1024, usize::MAX);
    let blocks = [(); 64].map(|()| first.alloc(16).unwrap());
    blocks.into_iter().for_each(|block| device.start(&block));
    device.finish(first.handle(), u64::MAX);
    let before = device.with(|state| state.calls);
    let _whole = second.alloc_with(1024, Wait::Never).unwrap();
    assert_eq!(device.with(|state| state.calls) - before, 3, "a fence, a poll of it, and a view");
}
