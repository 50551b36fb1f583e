//! The submission window.

use crate::kit::Tally;
use crate::{Kit, small_pool};
use leakline_pool::{Error, Fence, Gate, Progress, Stream, Window};
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

crate::on_every_backend!(
    no_more_than_k_jobs_are_ever_in_the_driver,
    a_stalled_stream_gets_k_jobs_and_submitting_goes_on,
    gated_jobs_stay_out_of_the_driver_and_keep_their_order,
    a_failed_launch_stops_the_window_and_names_the_job,
    a_gate_that_is_dropped_fails_its_jobs,
    dropping_a_window_does_not_wait_for_its_gates,
);

const MOMENT: Duration = Duration::from_millis(20);

/// A window whose jobs each fill and check a block of 16 words, and must come in order.
pub fn checking_window(kit: &Kit, stream: &Stream, max_in_flight: usize) -> (Window<u32>, Arc<Tally>) {
    let (kit, tally, mut next) = (kit.clone(), Arc::new(Tally::new(stream).unwrap()), 0..);
    let results = tally.clone();
    let window = Window::new(stream, max_in_flight, move |stream, job| {
        assert_eq!(Some(job), next.next());
        let block = stream.alloc(64)?;
        kit.fill(&block, job)?;
        Ok(kit.check(&block, job, &results)?)
    });
    (window.unwrap(), tally)
}

/// Waits for the window to get this far, and checks that it gets no further.
#[track_caller]
pub fn assert_stops_at<J: Send + 'static>(window: &Window<J>, launched: u64) {
    while window.progress().launched < launched {
        assert!(matches!(window.finish_within(MOMENT), Err(Error::TimedOut)));
    }
    assert!(matches!(window.finish_within(MOMENT), Err(Error::TimedOut)));
    assert_eq!(window.progress().launched, launched);
}

fn no_more_than_k_jobs_are_ever_in_the_driver(kit: Kit) {
    for max_in_flight in [1, 2, 7] {
        let (_, [stream]) = small_pool(&kit);
        let (kit, mut ends) = (kit.clone(), VecDeque::<Fence>::new());
        let window = Window::new(&stream, max_in_flight, move |stream, value| {
            if ends.len() == max_in_flight && !ends.pop_front().unwrap().is_done()? {
                return Err("the window is over its size".into());
            }
            kit.fill(&stream.alloc(4096)?, value)?;
            ends.push_back(stream.fence()?);
            Ok(())
        });
        let window = window.unwrap();
        std::thread::scope(|scope| {
            for _ in 0..3 {
                scope.spawn(|| (0..100).try_for_each(|job| window.submit(job)).and_then(|()| window.finish()).unwrap());
            }
        });
        assert_eq!(window.progress(), Progress { submitted: 300, launched: 300, completed: 300 });
    }
}

fn a_stalled_stream_gets_k_jobs_and_submitting_goes_on(kit: Kit) {
    let (_, [stream]) = small_pool(&kit);
    let (window, tally) = checking_window(&kit, &stream, 8);
    window.submit(0).and_then(|()| window.finish()).unwrap();
    let hold = kit.hold(&stream);
    (1..2000).try_for_each(|job| window.submit(job)).unwrap();
    assert_stops_at(&window, 1 + 8);
    drop(hold);
    window.finish().unwrap();
    assert_eq!(tally.read().unwrap(), [0, 2000 * 16]);
}

fn gated_jobs_stay_out_of_the_driver_and_keep_their_order(kit: Kit) {
    let (_, [stream, upstream]) = small_pool(&kit);
    let (window, tally) = checking_window(&kit, &stream, 64);
    window.submit(0).and_then(|()| window.finish()).unwrap();
    let (first, second) = (Gate::new(), Gate::new());
    for job in 1..400 {
        match job / 100 {
            1 => window.submit_after(&first.fence(), job).unwrap(),
            3 => window.submit_after(&second.fence(), job).unwrap(),
            _ => window.submit(job).unwrap(),
        }
    }
    assert_stops_at(&window, 100);
    first.open();
    assert_stops_at(&window, 300);
    second.open();
    window.finish().unwrap();

    let hold = kit.hold(&upstream);
    window.submit_after(&upstream.fence().unwrap(), 400).unwrap();
    assert_stops_at(&window, 400);
    drop(hold);
    window.finish().unwrap();
    assert_eq!(tally.read().unwrap(), [0, 401 * 16]);
}

fn a_failed_launch_stops_the_window_and_names_the_job(kit: Kit) {
    let (pool, [stream]) = small_pool(&kit);
    let window = Window::new(&stream, 4, |stream, bytes| Ok(stream.alloc(bytes).map(drop)?)).unwrap();
    let gate = Gate::new();
    [1, 1, 1, usize::MAX, 1].into_iter().try_for_each(|bytes| window.submit_after(&gate.fence(), bytes)).unwrap();
    gate.open();
    let Err(Error::Job { index: 3, cause }) = window.finish() else { panic!("job 3 did not fail") };
    assert!(matches!(cause.downcast_ref(), Some(Error::OverBudget { .. })));
    assert!(matches!(window.submit(1), Err(Error::Job { index: 3, .. })));
    assert_eq!((window.progress().launched, pool.stats().allocations), (3, 3));

    let window = Window::new(&stream, 4, |_, ()| panic!("on purpose")).unwrap();
    assert!(matches!(window.submit(()).and_then(|()| window.finish()), Err(Error::Panicked)));
    assert!(matches!(Window::new(&stream, 0, |_, ()| Ok(())), Err(Error::Invalid(_))));
}

fn a_gate_that_is_dropped_fails_its_jobs(kit: Kit) {
    let (_, [stream]) = small_pool(&kit);
    let (window, _) = checking_window(&kit, &stream, 4);
    let never = Gate::new().fence();
    window.submit(0).and_then(|()| window.submit_after(&never, 1)).unwrap();
    let Err(Error::Job { index: 1, cause }) = window.finish() else { panic!("job 1 did not fail") };
    assert!(matches!(cause.downcast_ref(), Some(Error::Abandoned)));
}

fn dropping_a_window_does_not_wait_for_its_gates(kit: Kit) {
    let (pool, [stream]) = small_pool(&kit);
    let window = Window::new(&stream, 4, |_, _block| Err("its gate is closed".into())).unwrap();
    let gate = Gate::new();
    window.submit_after(&gate.fence(), stream.alloc(64).unwrap()).unwrap();
    assert_stops_at(&window, 0);
    drop(window);
    assert_eq!(pool.stats().blocks, 0);
}
