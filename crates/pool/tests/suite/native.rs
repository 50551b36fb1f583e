//! What only one backend has: the program's own streams and events, contexts, and host work that misbehaves.

use crate::kit::cuda::DRIVER;
use crate::kit::opencl::LOADER;
use crate::kit::{checked, dynamic, read_words};
use crate::windows::{assert_stops_at, checking_window};
use crate::{Kit, MIB, on_cuda, on_opencl, small_pool};
use leakline_pool::backend::{Cuda, Host, OpenCl};
use leakline_pool::{Config, Error, Gate, Pool, Window};

#[test]
fn a_missing_device_is_an_error() {
    assert!(matches!(OpenCl::new(1000), Err(Error::Unavailable { api: "OpenCL", .. })));
    assert!(matches!(Cuda::new(1000), Err(Error::Unavailable { api: "CUDA", .. })));
}

#[test]
fn opencl_user_events_gate_jobs_and_their_failure_surfaces() {
    on_opencl(|opencl| {
        let kit: Kit = opencl.clone();
        let (pool, [stream]) = small_pool(&kit);
        let (window, tally) = checking_window(&kit, &stream, 8);
        let (good, mut bad) = (opencl.user_event(), opencl.user_event());
        // SAFETY: both are events of the pool's context.
        let gates = [good.handle, bad.handle].map(|event| unsafe { pool.adopt_event(event) }.unwrap());
        (0..200).try_for_each(|job| window.submit_after(&gates[job as usize / 100], job)).unwrap();
        assert_stops_at(&window, 0);
        drop(good);
        assert_stops_at(&window, 100);
        bad.status = -77;
        drop(bad);
        let error = window.finish().unwrap_err();
        assert!(matches!(error, Error::Job { index: 100, .. }), "{error}");
        assert_eq!(tally.read().unwrap(), [0, 100 * 16]);
    });
}

#[test]
fn opencl_queues_are_adopted_only_in_order_and_in_the_same_context() {
    on_opencl(|opencl| {
        let pool = Pool::new(opencl.backend.clone(), Config::default());
        // SAFETY: the queue is live until the pool has retained it or refused it.
        let adopt = |backend: &OpenCl, properties| unsafe {
            let queue = dynamic!(LOADER, clCreateCommandQueue(
                backend.context() => usize, backend.device() => usize, properties => u64, 0 => usize
            ) -> usize);
            let stream = pool.adopt_stream(queue);
            checked!(LOADER, clReleaseCommandQueue(queue => usize)).and(stream)
        };
        assert!(matches!(adopt(&opencl.backend, 1), Err(Error::Invalid(_))));
        assert!(matches!(adopt(&OpenCl::new(0).unwrap(), 0), Err(Error::Invalid(_))));
        let block = adopt(&opencl.backend, 0).unwrap().alloc(8).unwrap();
        (opencl as Kit).fill(&block, 3).unwrap();
        assert_eq!(read_words(&block).unwrap(), [3, 4]);
    });
}

fn current_context() -> usize {
    let mut context = 0;
    // SAFETY: the result goes to a local.
    unsafe { checked!(DRIVER, cuCtxGetCurrent(&mut context => *mut usize)) }.unwrap();
    context
}

#[test]
fn cuda_needs_no_current_context_and_leaves_none() {
    on_cuda(|cuda| {
        let context = cuda.backend.context();
        let thread = std::thread::spawn(move || {
            let (pool, [first, second]) = small_pool(&(cuda as Kit));
            first.alloc(MIB).unwrap().write(b"first").unwrap();
            second.alloc(MIB).unwrap().use_on(&first).unwrap();
            let window = Window::new(&first, 1, move |_, ()| match current_context() == context {
                true => Ok(()),
                false => Err("the window's thread has no context".into()),
            });
            window.and_then(|window| window.submit(()).and_then(|()| window.finish())).unwrap();
            first.synchronize().and_then(|()| second.synchronize()).unwrap();
            (pool.trim(0).unwrap(), current_context())
        });
        assert_eq!(thread.join().unwrap(), (MIB, 0));
    });
}

#[test]
fn cuda_default_stream_and_events_are_adopted() {
    on_cuda(|cuda| {
        let kit: Kit = cuda;
        let (pool, [upstream]) = small_pool(&kit);
        // SAFETY: 0 and 2 are the two default streams, which are never destroyed.
        let (stream, per_thread) = unsafe { (pool.adopt_stream(0).unwrap(), pool.adopt_stream(2)) };
        assert!(matches!(per_thread, Err(Error::Invalid(_))));
        let (window, tally) = checking_window(&kit, &stream, 8);
        let (hold, mut event) = (kit.hold(&upstream), 0);
        // SAFETY: `hold` made the context current, and the event is never destroyed.
        let gate = unsafe {
            checked!(DRIVER, cuEventCreate(&mut event => *mut usize, 0 => u32)).unwrap();
            checked!(DRIVER, cuEventRecord(event => usize, upstream.handle() => usize)).unwrap();
            pool.adopt_event(event).unwrap()
        };
        window.submit_after(&gate, 0).unwrap();
        assert_stops_at(&window, 0);
        drop(hold);
        window.finish().unwrap();
        assert_eq!(tally.read().unwrap(), [0, 16]);
    });
}

#[test]
fn host_work_that_panics_fails_the_stream() {
    let stream = Pool::new(Host, Config::default()).stream().unwrap();
    Host::enqueue(&stream, || panic!("on purpose")).unwrap();
    assert!(matches!(stream.synchronize(), Err(Error::Panicked)));
}

#[test]
fn host_work_may_hold_the_last_reference_to_its_own_pool() {
    let stream = Pool::new(Host, Config::default()).stream().unwrap();
    let (block, start, end) = (stream.alloc(64).unwrap(), Gate::new(), Gate::new());
    let (started, ended) = (start.fence(), end.fence());
    let work = move || {
        started.wait().unwrap();
        assert!(matches!(block.read(&mut [0]), Err(Error::Invalid(_))));
        drop(block);
        end.open();
    };
    Host::enqueue(&stream, work).unwrap();
    drop(stream);
    start.open();
    assert!(ended.wait().is_ok());
}
