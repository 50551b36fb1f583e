//! Threads that work side by side do not keep step. One that leaks and finishes first leaves a floor that rose and
//! stopped, though nothing reached a bound. So its growth is put to the test by that thread's own clock.

use super::{is_programs, revise};
use crate::growth::{self, Curve, Evidence, Growth, Rise, Rising, Trend};
use crate::loops::Loop;
use crate::loops::clock::hits_within;
use crate::{Rate, Role, View};
use leakline_recording::{Resource, Site, SiteId};

/// With more threads, one of them ends at any time by chance.
const MAX_WORKERS: usize = 33;
/// A thread keeps step with the loop if each quarter of its work ends within this part of the loop's.
const IN_STEP: f64 = 0.08;
/// The growth is a thread's if this much of it came in the thread's life.
const MOST_OF_IT: f64 = 0.85;

pub fn by_their_own_clocks(view: &View, of: &Loop, rising: Rising) -> Rising {
    if !(2..=MAX_WORKERS).contains(&view.process.workers.len()) {
        return rising;
    }
    let passes = of.passes as f64;
    let is_apart = |quarters: &[f64; 5]| {
        (0..).zip(quarters).any(|(quarter, pass)| (pass / passes - f64::from(quarter) / 4.0).abs() > IN_STEP)
    };
    let workers = view.process.workers.iter().map(|times| times.map(|time| of.pass_at(view, time)));
    let workers: Vec<[f64; 5]> = workers.filter(is_apart).collect();
    revise(rising, |id, growth| {
        let objects = &growth.floor.objects;
        let is_its_doing = |quarters: &[f64; 5]| {
            let own = by_own_clock(objects, quarters, passes);
            let (trend, from) = growth::test(&own, of.proof(workers.len()));
            trend == Trend::Steady && own.last() - own.at(from) >= MOST_OF_IT * objects.gain()
        };
        let is_open =
            growth.evidence == Evidence::Floor && objects.swing * 5.0 <= objects.gain() && is_programs(view, id);
        if !is_open || !workers.iter().any(is_its_doing) {
            return growth;
        }
        let site = view.site(id);
        let kept = site.all_kept().unwrap_or(site.left().max(growth.floor.held()));
        let rate = Rate { bytes: kept.bytes as f64 / passes, objects: kept.objects as f64 / passes };
        Growth { trend: Trend::Steady, rate, ..growth }
    })
}

/// The curve as it would be if the thread's quarters were those of the loop.
fn by_own_clock(curve: &Curve, quarters: &[f64; 5], passes: f64) -> Curve {
    let moved = |rise: &Rise| {
        let quarter = quarters[1..4].partition_point(|&end| end < rise.pass);
        let part = (rise.pass - quarters[quarter]) / (quarters[quarter + 1] - quarters[quarter]).max(1.0);
        Rise { pass: (quarter as f64 + part.min(1.0)) * passes / 4.0, ..*rise }
    };
    let in_life = curve.rises.iter().take_while(|rise| rise.pass <= quarters[4] + 1.0).map(moved);
    Curve::new([Rise { pass: 0.0, level: curve.start }].into_iter().chain(in_life), 0.0, passes)
}

/// A library that keeps something for each thread that has called it gains less as the system uses threads' ids
/// again. That is no bound, in a program that goes on starting threads.
pub fn with_state_of_ended_threads(view: &View, of: &Loop, rising: Rising) -> Rising {
    let starts_often = |&(_, site): &(SiteId, &Site)| {
        site.resource == Resource::Thread && hits_within(site, of.span) * 2.0 >= of.passes as f64
    };
    let Some((_, starter)) = view.sites().find(starts_often) else { return rising };
    let threads = hits_within(starter, of.span);
    revise(rising, |id, growth| {
        let is_on_started_thread = view.site(id).stack.last() != starter.stack.last();
        let is_librarys = view.stacks.owner(view.blame(id)).role == Role::Library;
        let is_left_by_most = growth.floor.objects.gain() * 2.0 >= threads && growth.floor.objects.swing == 0.0;
        let leaks = growth.trend == Trend::Filling && is_on_started_thread && is_librarys && is_left_by_most;
        if leaks { Growth { trend: Trend::Steady, ..growth } } else { growth }
    })
}
