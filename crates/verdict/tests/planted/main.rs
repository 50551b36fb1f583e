//! Feeds the verdict generated histories whose truth is known.

mod history;

use history::{Habit, History};
use leakline_recording::{Memory, Recording, Sample};
use leakline_verdict::{Class, Judgement, Verdict, judge};
use proptest::prelude::*;

#[derive(Clone, Debug)]
struct Program {
    seed: u64,
    passes: u64,
    loaded: u64,
    healthy: Vec<(Habit, u64)>,
    frees_at_exit: bool,
}

fn bytes() -> impl Strategy<Value = u64> {
    (4u32..21, 0u64..16).prop_map(|(power, more)| (1 << power) + more)
}

fn healthy(passes: u64) -> impl Strategy<Value = Habit> {
    prop_oneof![
        (1u64..80).prop_map(Habit::Scratch),
        (1..passes * 4 / 5).prop_map(Habit::Ring),
        (2..passes / 2).prop_map(Habit::Batch),
        (2..passes / 4).prop_map(Habit::Memo),
        (1..passes * 4 / 5).prop_map(Habit::WarmUp),
        (2..passes / 20 + 3).prop_map(Habit::Wander),
        Just(Habit::HighWater),
    ]
}

fn leaky(passes: u64) -> impl Strategy<Value = Habit> {
    prop_oneof![
        (1..passes / 20).prop_map(Habit::Leak),
        (1..passes / 100 + 2).prop_map(Habit::RandomLeak),
        (passes / 5..passes * 3 / 5).prop_map(Habit::LateLeak),
        (1u64..40).prop_map(Habit::LeakAmongScratch),
        Just(Habit::Doubling),
    ]
}

fn program() -> impl Strategy<Value = Program> {
    prop_oneof![60u64..300, 300u64..3000].prop_flat_map(|passes| {
        (any::<u64>(), 0u64..8000, prop::collection::vec((healthy(passes), bytes()), 0..4), any::<bool>()).prop_map(
            move |(seed, loaded, healthy, frees_at_exit)| Program { seed, passes, loaded, healthy, frees_at_exit },
        )
    })
}

fn record(program: &Program, planted: Option<(Habit, u64)>) -> Recording {
    let mut history = History::new(program.seed);
    history.allocate("load", program.loaded, 200);
    let mut habits: Vec<_> =
        program.healthy.iter().enumerate().map(|(index, &habit)| (format!("healthy{index}"), habit)).collect();
    habits.extend(["read", "reply"].map(|name| (name.into(), (Habit::Scratch(1), 512))));
    habits.extend(planted.map(|habit| ("planted".into(), habit)));
    for pass in 0..program.passes {
        habits.iter().for_each(|(name, (habit, bytes))| history.act(name, *habit, *bytes, pass));
    }
    habits.iter().filter(|_| program.frees_at_exit).for_each(|(name, _)| history.free(name, u64::MAX));
    history.into_recording()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_healthy_program_never_leaks(program in program()) {
        let judgement = judge(&record(&program, None));
        prop_assert_ne!(judgement.verdict, Verdict::Leak);
        // What is in doubt must be a long set-up before a short loop, or one of the random habits.
        let is_random = |&(habit, _): &(Habit, u64)| matches!(habit, Habit::Memo(_) | Habit::Wander(_) | Habit::HighWater);
        prop_assert!(judgement.verdict == Verdict::Clean || program.passes * 4 <= program.loaded + 4 || program.healthy.iter().any(is_random), "{:?}", judgement.doubts);
    }

    #[test]
    fn a_planted_leak_is_found_alone_and_measured((program, habit, bytes) in program().prop_flat_map(|program| (Just(program.clone()), leaky(program.passes), bytes()))) {
        let recording = record(&program, Some((habit, bytes)));
        let judgement = judge(&recording);
        let leaks: Vec<_> = judgement.findings.iter().filter(|finding| finding.class == Class::Leak).collect();
        // By chance, a random leak can look as if it were slowing. Then it must still not pass for clean.
        if leaks.is_empty() && matches!(habit, Habit::RandomLeak(2..)) {
            prop_assert_eq!(judgement.verdict, Verdict::Inconclusive);
            return Ok(());
        }
        let names: Vec<_> = leaks.iter().map(|leak| recording.frames[leak.stack[0] as usize].function.as_deref()).collect();
        prop_assert_eq!(names, [Some("planted")]);
        prop_assert!(judgement.passes.unwrap().abs_diff(program.passes) <= 2.max(program.passes / 50), "{:?} passes", judgement.passes);
        let (period, slack) = match habit {
            Habit::Leak(period) => (period, 0.06),
            Habit::RandomLeak(period) => (period, 0.4),
            _ => (1, 0.06),
        };
        let error = leaks[0].rate.bytes * period as f64 / bytes as f64 - 1.0;
        prop_assert!(error.abs() <= slack, "the rate is off by {error}");
    }

    #[test]
    fn a_leak_in_too_short_a_run_is_not_clean(passes in 0u64..10, scratch in 1u64..80, bytes in bytes()) {
        let program = Program { seed: 1, passes, loaded: 0, healthy: vec![(Habit::Scratch(scratch), 64)], frees_at_exit: false };
        prop_assert_ne!(judge(&record(&program, Some((Habit::Leak(1), bytes)))).verdict, Verdict::Clean);
    }
}

#[test]
fn a_leak_does_not_stop_where_a_sampled_clock_does() {
    let mut history = History::new(1);
    for pass in 0..200 {
        history.act("planted", Habit::Leak(1), 5000, pass);
        if [3, 13, 22, 32, 42, 51, 60, 70, 80, 110, 167].contains(&pass) {
            history.allocate("sampled", 1, 16);
            history.free("sampled", 1);
        }
    }
    let mut recording = history.into_recording();
    recording.processes[0].sites[1].estimated_hits = Some(156);
    let judgement = judge(&recording);
    assert_eq!((judgement.verdict, judgement.passes), (Verdict::Leak, Some(200)));
}

/// Judges a loop that has one line of scratch work beside what `pass` does.
fn judge_loop(passes: u64, mut pass: impl FnMut(&mut History, u64)) -> Judgement {
    let mut history = History::new(1);
    for number in 0..passes {
        history.act("read", Habit::Scratch(1), 512, number);
        pass(&mut history, number);
    }
    let mut recording = history.into_recording();
    recording.processes[0].exit_began = Some(recording.processes[0].events);
    judge(&recording)
}

#[test]
fn two_lines_in_every_nth_pass_are_a_branch_however_the_loop_ends() {
    for (passes, period) in [(309, 2), (347, 3), (348, 3), (661, 4), (2073, 11)] {
        let judgement = judge_loop(passes, |history, pass| {
            for name in ["open", "save"].into_iter().filter(|_| pass % period == 0) {
                history.act(name, Habit::Scratch(1), 64, pass);
            }
        });
        assert_eq!(judgement.passes, Some(passes), "every {period}");
    }
}

#[test]
fn an_inner_loop_of_varying_length_is_no_pass() {
    for (least, choices) in [(0, 4), (2900, 100)] {
        let judgement = judge_loop(400, |history, pass| {
            let count = least + history.below(choices);
            history.allocate("inner", count, 64);
            history.free("inner", count);
            history.act("reply", Habit::Scratch(1), 64, pass);
        });
        assert_eq!(judgement.passes, Some(400), "{least} turns or more");
    }
}

/// From the pass `start` of 1000 on, a site fills batches of 17 passes, and loses one block in each pass.
fn judge_leak_among_batches(start: u64) -> Judgement {
    judge_loop(1000, |history, pass| {
        history.act("parse", Habit::Scratch(8), 64, pass);
        if pass >= start {
            history.allocate("batch", 9, 2000);
            history.lose_last("batch");
            history.free("batch", if (pass - start) % 17 == 16 { u64::MAX } else { 0 });
        }
    })
}

#[test]
fn a_late_leak_shows_through_its_batches() {
    for start in (300..=800).step_by(20) {
        let findings = judge_leak_among_batches(start).findings;
        let rates: Vec<_> = findings.iter().map(|found| (found.class, found.rate.objects.round())).collect();
        assert_eq!(rates, [(Class::Leak, 1.0)], "from pass {start}");
    }
}

#[test]
fn a_leak_among_batches_that_is_too_late_to_prove_is_not_clean() {
    for start in (850..=920).step_by(2) {
        assert_ne!(judge_leak_among_batches(start).verdict, Verdict::Clean, "from pass {start}");
    }
}

#[test]
fn a_small_vector_that_is_enlarged_at_uneven_times_is_not_clean() {
    let judgement = judge_loop(216, |history, pass| {
        if let Some(doublings) = [9, 12, 13, 17, 24, 62, 102, 200].iter().position(|&at| at == pass) {
            history.allocate("vector", 1, 328 << doublings);
            history.free("vector", u64::from(doublings > 0));
        }
    });
    assert_eq!(judgement.verdict, Verdict::Inconclusive);
}

#[test]
fn large_growth_that_may_be_steady_is_not_clean_for_a_summary_after_it() {
    let mut history = History::new(1);
    for pass in 0..1000 {
        for name in ["read", "reply"] {
            history.act(name, Habit::Scratch(1), 512, pass);
        }
        history.act("kept", Habit::LateLeak(0), 8, pass);
        history.act("large", Habit::Leak(333), 16 << 20, pass);
    }
    for pass in 0..700 {
        for name in ["add_up", "print"] {
            history.act(name, Habit::Scratch(1), 64, pass);
        }
    }
    assert_eq!(judge(&history.into_recording()).verdict, Verdict::Inconclusive);
}

/// Judges a loop of scratch work with 13 samples, of which every `nth` has a look. `level` gives the MiB beside the heap
/// at each, and `look` what a look makes of those.
fn judge_with_few_looks(nth: u64, level: fn(u64) -> u64, look: fn(u64) -> Memory) -> Verdict {
    let mut history = History::new(1);
    (0..200).for_each(|pass| history.act("read", Habit::Scratch(1), 512, pass));
    let mut recording = history.into_recording();
    let process = &mut recording.processes[0];
    let sample = |index: u64| {
        let (time, beside_heap) = (process.events * index / 13, level(index) << 20);
        let memory = index.is_multiple_of(nth).then(|| look(beside_heap));
        Sample { time, wall_ms: 50 * index, beside_heap, memory, ..Sample::default() }
    };
    (process.timeline, process.exit_began) = ((0..13).map(sample).collect(), Some(process.events));
    judge(&recording).verdict
}

#[test]
fn unexplained_growth_between_two_looks_is_a_doubt_only_if_it_went_on() {
    let unexplained = |unexplained| Memory { unexplained, ..Memory::default() };
    assert_eq!(judge_with_few_looks(12, |index| 10 + 20 * index, unexplained), Verdict::Inconclusive);
    assert_eq!(judge_with_few_looks(12, |index| 10 + 20 * index, |_| Memory::default()), Verdict::Clean);
    assert_eq!(judge_with_few_looks(12, |index| if index < 3 { 10 } else { 230 }, unexplained), Verdict::Clean);
}

#[test]
fn free_space_that_goes_again_between_the_looks_is_no_fragmentation() {
    let free = |allocator| Memory { allocator, ..Memory::default() };
    assert_eq!(judge_with_few_looks(3, |index| 10 + 20 * index, free), Verdict::Inconclusive);
    assert_eq!(
        judge_with_few_looks(3, |index| if index % 3 == 0 { 10 + 20 * index } else { 10 }, free),
        Verdict::Clean
    );
}
