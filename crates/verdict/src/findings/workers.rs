//! Threads that work side by side do not keep step. One that leaks and finishes first leaves a floor that rose and
//! stopped, though nothing reached a bound. So a site's growth is put to the test by the clock of its own threads.

use super::{is_programs, revise};
use crate::constants::{SLIGHT, SUMMARY_SHARE_AFTER_FILLING};
use crate::growth::{self, Evidence, Floor, Growth, Rise, Rising, Trend};
use crate::loops::Loop;
use crate::loops::clock::hits_within;
use crate::loops::crew::{self, Crew};
use crate::{Rate, Role, View};
use leakline_recording::{Resource, Site, SiteId, Worker};

/// The growth is some threads' if this much of it came at a steady pace by their clock.
const MOST_OF_IT: f64 = 0.85;
/// A floor is straight if it strays from a line by at most this part of its gain. A thread's own clock is off by less.
const STRAIGHT: f64 = 0.05;

pub fn by_their_own_clocks(view: &View, of: &Loop, rising: Rising) -> Rising {
    let workers = crew::workers(view.process);
    if workers.is_empty() {
        return rising;
    }
    let working = threads_of_the_work(view, of, &workers);
    let uneven = crew::with_uneven_passes(view, of, &workers);
    revise(rising, |id, growth| {
        let (site, objects) = (view.site(id), &growth.floor.objects);
        let is_of_floor = matches!(growth.evidence, Evidence::Floor | Evidence::Ages);
        if !is_of_floor || objects.swing * 5.0 > objects.gain() || !is_programs(view, id) {
            return growth;
        }
        let mut crews = Crew::all_of(site, &workers);
        crews.retain(|crew| !crew.has_any(uneven) && crew.is_other_clock(view, of));
        let by_crew = |(rank, crew): (usize, &Crew)| {
            let floor = steady_floor(view, of, site, crew, rank)
                .filter(|own| own.objects.gain() >= MOST_OF_IT * objects.gain())?;
            Some((if crew.has_any(working) { Trend::Steady } else { trend_beside_the_work(of, crew)? }, floor))
        };
        match (1..).zip(&crews).find_map(by_crew).filter(|&(trend, _)| trend >= growth.trend) {
            Some((trend, floor)) => {
                let (kept, passes) = (site.all_kept().unwrap_or(site.left().max(floor.held())), of.passes as f64);
                let rate = Rate { bytes: kept.bytes as f64 / passes, objects: kept.objects as f64 / passes };
                let evidence = if trend == Trend::Steady { Evidence::Floor } else { Evidence::Loading };
                Growth { floor, trend, rate, evidence }
            }
            None => growth,
        }
    })
}

/// The site's floor by the clock of a crew, if that rose steadily through most of the crew's work, and until its end.
fn steady_floor(view: &View, of: &Loop, site: &Site, crew: &Crew, rank: usize) -> Option<Floor> {
    let passes = of.passes as f64;
    let floor = Floor::by_clock(site, crew.span(), passes, |time| crew.done_at(time) * passes)?;
    let objects = &floor.objects;
    // A thread that was far busier at first does many of the loop's passes with the last few of its hits.
    let reached = site.points.iter().find(|point| point.live.objects as f64 >= objects.last())?;
    if of.pass_at(view, crew.span().1) - of.pass_at(view, reached.time) > crew::IN_STEP * passes {
        return None;
    }
    let (trend, from) = growth::test(objects, of.proof(rank));
    // The test names the part whose pace is surest, which is that where the crew ran alone.
    let is_on_line =
        |rise: &Rise| ((rise.level - objects.start) / objects.gain() - rise.pass / passes).abs() <= STRAIGHT;
    let is_most = objects.last() - objects.at(from) >= MOST_OF_IT * objects.gain();
    (trend == Trend::Steady && (is_most || objects.rises.iter().all(is_on_line))).then_some(floor)
}

/// The bits of the threads that do the loop's work: they run a busy line, with its whole stack, that goes on to the end.
fn threads_of_the_work(view: &View, of: &Loop, workers: &[Worker]) -> u64 {
    let working = workers.iter().filter(|worker| !worker.only_fills).fold(0, |bits, worker| bits | worker.bit);
    let known = || view.sites().map(|(_, site)| site).filter(|site| site.threads != 0);
    let lasts = |site: &Site| of.pass_at(view, site.span().1) >= (1.0 - crew::IN_STEP) * of.passes as f64;
    let is_work =
        |site: &&Site| site.threads & working != 0 && site.hits().saturating_mul(2) >= of.passes && lasts(site);
    if known().next().is_none() { working } else { known().filter(is_work).fold(0, |bits, site| bits | site.threads) }
}

/// What to make of steady growth on threads with a task of their own, which may be to load data or to warm a cache. As
/// with a loop that keeps what it makes, that depends on how much work follows. Nothing if they were set-up.
fn trend_beside_the_work(of: &Loop, crew: &Crew) -> Option<Trend> {
    let (began, ended) = crew.span();
    let follows = of.span.1.saturating_sub(ended) as f64 / ended.saturating_sub(began) as f64;
    let (little, much) = if crew.only_fills() { (SUMMARY_SHARE_AFTER_FILLING, 1.0) } else { (1.0, SLIGHT) };
    (follows < much).then_some(if follows < little { Trend::Steady } else { Trend::Unsure })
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
