//! The entry points for PyTorch, called as PyTorch calls them.

use crate::{Kit, MIB, on_cuda, small_pool};
use leakline_pool::Stats;

// SAFETY: these are the header's signatures. The unsafe ones take streams, which must never be destroyed.
unsafe extern "C" {
    fn llpool_torch_alloc(bytes: usize, device: i32, stream: usize) -> usize;
    fn llpool_torch_record_stream(address: usize, stream: usize);
    safe fn llpool_torch_free(address: usize, bytes: usize, device: i32, stream: usize);
    safe fn llpool_torch_empty_cache();
    safe fn llpool_torch_configure(device: i32, config: &[usize; 2]) -> i32;
    safe fn llpool_torch_get_stats(device: i32, out: &mut Stats) -> i32;
}

fn stats() -> Stats {
    let mut stats = Stats::default();
    assert_eq!(llpool_torch_get_stats(0, &mut stats), 0);
    stats
}

#[test]
fn cuda_tensors_are_reused_unless_another_stream_was_recorded() {
    on_cuda(|cuda| {
        let kit: Kit = cuda;
        let side = Box::leak(Box::new(small_pool::<1>(&kit).1[0].clone()));
        assert_eq!([0, 0].map(|device| llpool_torch_configure(device, &[2 * MIB, 2 * MIB])), [0, 5]);
        // SAFETY: 0 is the default stream.
        let alloc = |bytes| unsafe { llpool_torch_alloc(bytes, 0, 0) };
        let free = |address| llpool_torch_free(address, MIB, 0, 0);
        let first = alloc(MIB);
        free(first);
        assert_eq!([alloc(MIB), alloc(0), alloc(3 * MIB)], [first, 0, 0]);

        let hold = kit.hold(side);
        // SAFETY: the side stream was leaked.
        unsafe { llpool_torch_record_stream(first, side.handle()) };
        free(first);
        let second = alloc(MIB);
        assert!(second != 0 && second != first);
        drop(hold);
        free(second);
        free(second);
        assert_eq!((stats().blocks, stats().allocations, stats().cached_bytes), (0, 3, 2 * MIB));
        llpool_torch_empty_cache();
        assert_eq!(stats().reserved_bytes, 0);
    });
}
