//! The work is where the program spends its time. What comes before it and keeps what it makes is set-up.

use super::{Loop, Place, Survey, wall};
use crate::View;
use crate::constants::*;
use leakline_recording::FrameId;

/// What a loop is to the program, from the most to the least telling.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    /// Its steady growth is a leak.
    #[default]
    Work,
    /// It is over in a moment, beside the rest of the run. Only serious growth in it is a leak.
    Brief,
    /// It may be work or set-up. Serious growth in it is a doubt.
    Unsure,
    /// It prepares for the work, and keeps things for that.
    SetUp,
}

/// What follows a loop.
#[derive(Clone, Copy, Default)]
struct Sequel {
    /// The time of all later work.
    work_ms: f64,
    /// The time of the later loops in the user's own code, if there are any.
    users_ms: Option<f64>,
    /// The time of the later loops that run kernels, if there are any.
    kernels_ms: Option<f64>,
    /// The time until the process ends, waiting included.
    life_ms: f64,
}

/// By the wall clock, the time from a process's start to the end of the first pass of its longest loop with kernels.
/// Compilers run in that.
struct FirstPass {
    process: usize,
    start_ms: f64,
    end_ms: f64,
}

/// Gives each loop of each process its standing, and puts each process's main loop first.
pub fn settle(views: &[View], surveys: Vec<Survey>) -> Vec<Survey> {
    let first_passes: Vec<FirstPass> = views.iter().zip(&surveys).filter_map(first_pass).collect();
    let mut all_loops = Vec::new();
    for (view, survey) in views.iter().zip(&surveys) {
        let mut loops = survey.loops.clone();
        loops.sort_by_key(|found| found.span);
        let mut longest_work_ms = 0.0;
        for found in loops.iter_mut().filter(|found| !found.is_marked) {
            found.standing = if is_warm_up(view, survey, found, &first_passes) || builds_value(view, found) {
                Standing::SetUp
            } else {
                standing(found, sequel(views, &surveys, view, survey, found), longest_work_ms)
            };
            if found.standing == Standing::Work && !found.is_background {
                longest_work_ms = f64::max(longest_work_ms, found.duration_ms);
            }
        }
        let rank = |found: &Loop| (found.standing, found.place != Place::Program, found.is_background, !found.launches);
        loops.sort_by(|a, b| rank(a).cmp(&rank(b)).then(b.duration_ms.total_cmp(&a.duration_ms)));
        all_loops.push(loops);
    }
    surveys.into_iter().zip(all_loops).map(|(survey, loops)| Survey { loops, ..survey }).collect()
}

/// Whether a loop lies at the start of another: one of its own process, or if that is a helper, of any other.
fn is_warm_up(view: &View, survey: &Survey, found: &Loop, first_passes: &[FirstPass]) -> bool {
    let (start_ms, end_ms) = (wall::ms_at(view.process, found.span.0), wall::ms_at(view.process, found.span.1));
    let surrounds = |pass: &FirstPass| pass.process != view.index && pass.start_ms < start_ms && end_ms < pass.end_ms;
    let is_helpers = !view.process.is_root && first_passes.iter().any(surrounds);
    is_helpers
        || survey.loops.iter().any(|outer| is_in_first_pass(view, found, outer) || is_over_early(view, found, outer))
}

/// Whether a loop is how one statement of a cell builds its value, as a comprehension or the reading of a file does. It
/// lies in no loop that the user wrote, and is too brief or keeps too much to be the work.
fn builds_value(view: &View, found: &Loop) -> bool {
    let is_outside_loops = |&id: &FrameId| {
        let frame = view.stacks.frame(id);
        let loops = frame.file.as_ref().and_then(|file| view.loops_in_cells.get(file));
        loops
            .zip(frame.line)
            .is_some_and(|(loops, line)| !loops.iter().any(|&(first, last)| (first..=last).contains(&line)))
    };
    !view.loops_in_cells.is_empty()
        && !found.launches
        && (found.kept >= FILLING_SHARE || found.duration_ms < LOADING_MS)
        && found.stack.iter().filter(|&&id| view.stacks.is_program(id)).all(is_outside_loops)
}

/// Whether a loop ran under the line that a longer one counts as its pass, before that had come round once.
fn is_in_first_pass(view: &View, inner: &Loop, outer: &Loop) -> bool {
    let lines =
        |stack: &[FrameId]| Vec::from_iter(stack.iter().copied().filter(|&frame| !view.stacks.is_plumbing(frame)));
    inner.duration_ms < outer.duration_ms
        && inner.span.1 <= outer.time_of(view, 1.0)
        && !lines(&outer.stack).is_empty()
        && lines(&view.site(inner.clock).stack).ends_with(&lines(&outer.stack))
}

/// Whether a loop on a library's thread is over early in the user's own, as when it compiles through the first few passes.
fn is_over_early(view: &View, inner: &Loop, outer: &Loop) -> bool {
    let is_users_work = outer.place == Place::Program && !outer.is_background && (outer.launches || !inner.launches);
    let rest_ms = || wall::duration_ms(view.process, (inner.span.1, outer.span.1));
    inner.place == Place::Library
        && is_users_work
        && (outer.span.0..outer.span.1).contains(&inner.span.1)
        && rest_ms() >= CLEARLY_LONGER * inner.duration_ms
}

/// The first pass of a process, if it has a loop with kernels.
fn first_pass((view, survey): (&View, &Survey)) -> Option<FirstPass> {
    let launching = survey.loops.iter().filter(|found| found.launches && found.place == Place::Program);
    let main = launching.max_by(|a, b| a.duration_ms.total_cmp(&b.duration_ms))?;
    let end_ms = wall::ms_at(view.process, main.time_of(view, 1.0));
    Some(FirstPass { process: view.index, start_ms: wall::ms_at(view.process, 0), end_ms })
}

/// What follows a loop `of` one process, in that process and in its forks.
fn sequel(views: &[View], surveys: &[Survey], view: &View, survey: &Survey, of: &Loop) -> Sequel {
    let process = view.process;
    let (began_ms, ended_ms) = (wall::ms_at(process, of.span.0), wall::ms_at(process, of.span.1));
    // A process that loads its data and then forks has its workers do the work.
    let is_fork =
        |other: &View| other.process.forked_from == Some(process.pid) && wall::ms_at(other.process, 0) >= began_ms;
    // What is over by the end of another loop's first pass has come before that loop too.
    let is_later = |other: &&Loop| other.clock != of.clock && other.time_of(view, 1.0) >= of.span.1;
    let mut later: Vec<&Loop> = survey.loops.iter().filter(is_later).collect();
    for (fork, its_survey) in views.iter().zip(surveys).filter(|(other, _)| is_fork(other)) {
        let middle_ms = |found: &Loop| wall::ms_at(fork.process, found.span.0.midpoint(found.span.1));
        later.extend(its_survey.loops.iter().filter(|found| middle_ms(found) >= ended_ms));
    }
    let time = |wanted: fn(&Loop) -> bool| {
        later.iter().filter(|found| wanted(found)).map(|found| found.duration_ms).reduce(|sum, ms| sum + ms)
    };
    let short = survey.short_stretches.iter().filter(|span| span.0 >= of.span.1);
    let short_ms: f64 = short.map(|&span| wall::duration_ms(process, span)).sum();
    // Threads that the loop has handed its work to go on with that.
    let goes_on = |other: &&Loop| !other.is_background && !is_later(other) && other.span.1 > of.span.1;
    let rest = survey.loops.iter().filter(goes_on).map(|other| wall::duration_ms(process, (of.span.1, other.span.1)));
    let (life_ms, cpu_ms) = wall::after_ms(process, of.span.1, view.end_of_piece());
    Sequel {
        work_ms: f64::max(time(|_| true).unwrap_or(0.0) + short_ms + rest.sum::<f64>(), cpu_ms / CLEARLY_LONGER),
        users_ms: time(|later| later.place == Place::Program),
        kernels_ms: time(|later| later.launches),
        life_ms,
    }
}

/// A loop's standing, by the first rule that applies. `earlier_ms` is the time of the longest work before the loop.
fn standing(found: &Loop, sequel: Sequel, earlier_ms: f64) -> Standing {
    let duration = found.duration_ms;
    let fills = found.kept >= FILLING_SHARE;
    let summary_share = match found.kept {
        ONLY_FILLING_SHARE.. if sequel.users_ms.is_some() => SUMMARY_SHARE_AFTER_FILLING,
        FILLING_SHARE.. => SUMMARY_SHARE,
        _ => 1.0,
    };
    let is_outlasted = |by_ms: f64, times: f64| by_ms >= times * duration;
    // A loop that seems to prepare for what comes next is taken to do so, unless it is long beside that.
    let before = |next_ms: f64| {
        if duration < LOADING_MS || is_outlasted(next_ms, 1.0 / SLIGHT) { Standing::SetUp } else { Standing::Unsure }
    };
    match (found.place, sequel.users_ms, sequel.kernels_ms) {
        // A library's loop before the user's own loads a model or compiles, unless it alone runs the kernels.
        (Place::OneCall | Place::Library, Some(next_ms), kernels) if !found.launches || kernels.is_some() => {
            before(next_ms)
        }
        // Before the kernels, the host prepares its data, uploads it and loads the code.
        (_, _, Some(next_ms)) if !found.calls_device || !found.launches && is_outlasted(next_ms, 1.0) => {
            before(next_ms)
        }
        // Far more work follows it.
        _ if is_outlasted(sequel.work_ms, SLIGHT) && (fills || !found.launches) => Standing::SetUp,
        _ if is_outlasted(sequel.work_ms, SLIGHT) => Standing::Unsure,
        _ if found.launches && !fills => Standing::Work,
        // What follows it is too long to be only a summary of it.
        _ if fills && is_outlasted(sequel.work_ms, 1.0) => Standing::SetUp,
        _ if !found.calls_device && is_outlasted(sequel.work_ms, summary_share) => Standing::Unsure,
        // One call that builds its result, as fitting a forest does, grows until it is done.
        (Place::OneCall, ..) if !found.launches => Standing::Unsure,
        // It is slight beside the work before it, or beside the rest of the run.
        _ if fills && is_outlasted(earlier_ms, SLIGHT) => Standing::SetUp,
        _ if is_outlasted(earlier_ms, SLIGHT) || fills && is_outlasted(sequel.life_ms, SLIGHT) => Standing::Brief,
        _ => Standing::Work,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn second(kept: f64, place: Place) -> Loop {
        Loop { duration_ms: 1000.0, kept, place, ..Loop::default() }
    }

    fn users_loop(ms: f64) -> Sequel {
        Sequel { work_ms: ms, users_ms: Some(ms), kernels_ms: None, life_ms: ms }
    }

    #[test]
    fn a_loop_that_keeps_what_it_makes_is_set_up_only_before_longer_work() {
        let standings = [100.0, 700.0, 2000.0].map(|ms| standing(&second(0.3, Place::Program), users_loop(ms), 0.0));
        assert_eq!(standings, [Standing::Work, Standing::Unsure, Standing::SetUp]);
        assert_eq!(standing(&second(0.01, Place::Program), users_loop(700.0), 0.0), Standing::Work);
    }

    #[test]
    fn a_loop_inside_one_call_is_set_up_for_the_users_own() {
        assert_eq!(standing(&second(0.1, Place::OneCall), users_loop(5.0), 0.0), Standing::SetUp);
        let long_fit = Loop { duration_ms: 60_000.0, ..second(0.1, Place::OneCall) };
        assert_eq!(standing(&long_fit, users_loop(5.0), 0.0), Standing::Unsure);
        assert_eq!(standing(&Loop { launches: true, ..long_fit }, users_loop(5.0), 0.0), Standing::Work);
    }

    #[test]
    fn a_summary_after_the_work_is_not_the_work() {
        assert_eq!(standing(&second(0.0, Place::Program), Sequel::default(), 60_000.0), Standing::Brief);
        assert_eq!(standing(&second(0.9, Place::Program), Sequel::default(), 60_000.0), Standing::SetUp);
    }
}
