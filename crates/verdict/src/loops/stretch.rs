//! Groups the clocks into stretches, from the one that takes the most time. What repeats within a part of a stretch,
//! as the warm-up in its first pass and the evaluation between its epochs do, belongs to it.

use super::clock::{self, hits_within, is_even, is_regular};
use super::measure::{is_made_by_user, users_line};
use super::unrolled::Unrolled;
use super::{Loop, OwnSites, Place, Survey, measure, misses, voters, wall};
use crate::View;
use crate::constants::{MIN_PASSES, SLIGHT};
use leakline_recording::{Resource, Site, SiteId};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeMap;

/// Only the longest stretches are looked at.
const MAX_STRETCHES: usize = 64;
/// A thread takes part in a stretch if it works through this much of it.
const TAKES_PART: f64 = 0.8;
/// It takes this many hits of a site to tell its pace.
const FEWEST_TICKS: u64 = 3;
/// A loop has settled if its second half has no more new sites than this.
const FEW_NEW_SITES: f64 = 16.0;
/// So it has if no more than this share of the sites there are new.
const NEW_SITES_SHARE: f64 = 0.25;
/// It has also settled if the new sites do no more than this share of its work.
const NEW_WORK_SHARE: f64 = 0.02;

/// A site that is hit often, and at a steady pace.
#[derive(Clone, Copy)]
pub struct Clock {
    pub id: SiteId,
    /// The time that its hits would take at their usual pace, without its pauses.
    pub busy_ms: f64,
    /// Its span without a slow beginning or end.
    pub core: (u64, u64),
}

/// The clocks among some sites, the busiest first.
fn clocks(view: &View, own: &OwnSites, unrolled: &Unrolled) -> Vec<Clock> {
    let mut clocks = Vec::new();
    for &(id, site) in own.iter().filter(|(_, site)| site.counts_one_stack()) {
        if unrolled.hits(view, id) >= MIN_PASSES && site.hits() >= FEWEST_TICKS && is_regular(site) {
            let (core, busy_length) = clock::core(site);
            let busy_share = busy_length / core.1.saturating_sub(core.0).max(1) as f64;
            clocks.push(Clock { id, busy_ms: wall::duration_ms(view.process, core) * busy_share.min(1.0), core });
        }
    }
    clocks.sort_by(|a, b| b.busy_ms.total_cmp(&a.busy_ms));
    clocks
}

/// Finds the loops of a program that has no marks. Each round takes one clock for the *seed* of a stretch, and then
/// removes all clocks that belong to that stretch.
pub fn find(view: &View, own: &OwnSites, unrolled: &Unrolled) -> Survey {
    let mut clocks = clocks(view, own, unrolled);
    // The main thread is the first on which the user's code allocates.
    let users = own.iter().map(|&(id, _)| id).filter(|&id| has_no_lines(view) || !users_line(view, id).is_empty());
    let main_thread = users.min_by_key(|&id| view.span(id).0).and_then(|id| thread_of(view, id));

    let mut survey = Survey::default();
    for _ in 0..MAX_STRETCHES {
        let Some(&longest) = clocks.first() else { break };
        // A thread that only ticks, as a monitor's does, can outlast the work, and must not stand for it.
        let threads = busy_threads(view, own, longest.core);
        let is_work =
            |clock: &&Clock| threads.contains(&thread_of(view, clock.id)) && is_mostly_in(view, clock.id, longest.core);
        let mut nearly_as_long = clocks.iter().take_while(|clock| clock.busy_ms * SLIGHT >= longest.busy_ms);
        let seed = *nearly_as_long.find(is_work).unwrap_or(&longest);
        let beside = clocks.iter().copied().filter(|clock| view.is_active(clock.id, seed.core));
        let beside = of_leading_thread(view, main_thread, seed, beside.collect());
        let seed = beside[0];
        let leader = thread_of(view, seed.id);
        let only_ticks = leader != main_thread && !threads.contains(&leader);
        let voters = voters::choose(view, &beside);
        let mut span = seed.core;
        let mut repeats = true;
        if fills_and_empties_few_times(view, unrolled, &voters) {
            survey.short_stretches.push(span);
        } else if let Some(found) = settled_loop(view, own, unrolled, &voters) {
            let around = misses::lines_that_ask(view, own, &found);
            let found = measure::inferred(view, own, unrolled, &around).unwrap_or(found);
            span = (span.0.min(found.span.0), span.1.max(found.span.1));
            let is_background = only_ticks || leader != main_thread && found.place == Place::Library;
            survey.loops.push(Loop { is_background, ..found });
        } else {
            repeats = false;
        }
        // Other threads work for a part of a stretch, as a compiler's do, unless its own thread only ticks. The main
        // thread works for none: its loop is its own, however short beside that of a monitor.
        let is_served_by = |thread| thread == leader || thread != main_thread && !only_ticks;
        let belongs = |clock: &Clock| {
            let (first, last) = view.span(clock.id);
            // What does not repeat is a compiler's work, and its small loops are too. A large one may be the work.
            let is_slight = clock.busy_ms * SLIGHT < seed.busy_ms && view.site(clock.id).resource != Resource::Call;
            let surrounds = first <= span.0 && span.1 <= last;
            let is_part = (repeats || is_slight)
                && is_mostly_in(view, clock.id, span)
                && (is_served_by(thread_of(view, clock.id)) || covers(view, clock.id, seed.id));
            is_part || surrounds || voters.contains(&clock.id)
        };
        clocks.retain(|clock| clock.id != seed.id && !belongs(clock));
    }
    survey
}

/// Whether at least half of a site's hits lie in a stretch of time.
fn is_mostly_in(view: &View, id: SiteId, span: (u64, u64)) -> bool {
    view.is_active(id, span) && hits_within(view.site(id), span) * 2.0 >= view.site(id).hits() as f64
}

/// Whether a site is at work through most of another's hits.
fn covers(view: &View, id: SiteId, other: SiteId) -> bool {
    hits_within(view.site(other), view.span(id)) >= TAKES_PART * view.site(other).hits() as f64
}

/// Whether the process runs a Python whose frames can't be read, so that the user's code is in none of its stacks.
fn has_no_lines(view: &View) -> bool {
    view.process.python.as_ref().is_some_and(|python| !python.frames)
}

/// The outermost function of a site, which tells threads of different kinds apart.
fn thread_of<'a>(view: &View<'a>, id: SiteId) -> Option<&'a str> {
    if has_no_lines(view) {
        return view.stacks.functions(&view.site(id).stack).next_back();
    }
    let mut named = view.own_stack(id).iter().rev().filter(|&&frame| !view.stacks.is_plumbing(frame));
    // Python's frames are known even where compiled code has cut the native stack short.
    let python = named.clone().find(|&&frame| view.stacks.is_python(frame));
    python.or_else(|| named.next()).and_then(|&frame| view.stacks.frame(frame).function.as_deref())
}

/// The kinds of thread whose work in a stretch is more than slight beside that of the busiest.
fn busy_threads<'a>(view: &View<'a>, own: &OwnSites, span: (u64, u64)) -> Vec<Option<&'a str>> {
    let mut work = FxHashMap::<_, f64>::default();
    for &(id, site) in own.iter().filter(|&&(id, _)| view.is_active(id, span)) {
        *work.entry(thread_of(view, id)).or_default() += hits_within(site, span) * site.weight();
    }
    let most = work.values().copied().fold(0.0, f64::max);
    work.into_iter().filter(|&(_, hits)| hits * SLIGHT * SLIGHT >= most).map(|(thread, _)| thread).collect()
}

/// The clocks of the thread that leads in the seed's stretch, the busiest first. That is the user's own if it takes
/// part. The others serve it, at counts of their own.
fn of_leading_thread(view: &View, main_thread: Option<&str>, seed: Clock, beside: Vec<Clock>) -> Vec<Clock> {
    let takes_part = |clock: &&Clock| {
        covers(view, clock.id, seed.id) && covers(view, seed.id, clock.id) && clock.busy_ms * SLIGHT >= seed.busy_ms
    };
    let mut by_thread = BTreeMap::<_, Vec<Clock>>::new();
    for &clock in beside.iter().filter(takes_part) {
        by_thread.entry(thread_of(view, clock.id)).or_default().push(clock);
    }
    let most = by_thread.values().map(Vec::len).max().unwrap_or(0);
    let leading = by_thread.into_values().max_by_key(|clocks| claim_to_lead(view, clocks, main_thread, most));
    let first = leading.map_or(seed, |clocks| clocks[0]);
    let others = beside.into_iter().filter(|clock| clock.id != first.id);
    [first].into_iter().chain(others.filter(|clock| thread_of(view, clock.id) == thread_of(view, first.id))).collect()
}

/// Ranks a thread by its clocks. The thread with the most has `most_clocks`.
fn claim_to_lead(view: &View, clocks: &[Clock], main_thread: Option<&str>, most_clocks: usize) -> impl Ord + use<> {
    // A main thread that only waits and reports has few clocks.
    let is_main = thread_of(view, clocks[0].id) == main_thread && clocks.len() as f64 * SLIGHT >= most_clocks as f64;
    // One that hands all the work to a pool has a single line. Two lines are as good as any more.
    let lines: FxHashSet<_> = clocks.iter().filter_map(|clock| users_line(view, clock.id).first()).collect();
    let runs_users_code = clocks.iter().any(|clock| is_made_by_user(view, clock.id));
    (lines.len().min(2), runs_users_code, is_main, clocks.len())
}

/// Whether all that the clocks do is to fill something and empty it a few times. Those times are then the passes, and
/// too few.
fn fills_and_empties_few_times(view: &View, unrolled: &Unrolled, clocks: &[SiteId]) -> bool {
    let is_host = clocks.iter().all(|&id| view.site(id).resource.is_host());
    // Neither a sample nor what Python's collector frees shows when the program empties something.
    let telling =
        clocks.iter().filter(|&&id| view.site(id).estimated_hits.is_none() && view.site(id).garbage.objects == 0);
    // A site that once held nearly all that it ever made gave back a stray object or two, and no batch.
    let gave_back_much =
        |site: &Site| site.hits().saturating_sub(site.peak.objects) as f64 * SLIGHT >= site.hits() as f64;
    let bursts =
        telling.filter(|&&id| gave_back_much(view.site(id))).map(|&id| unrolled.bursts(view, id)).max().unwrap_or(0);
    is_host && (2..MIN_PASSES).contains(&bursts)
}

/// The loop of these clocks, unless it is busy throughout and never repeats, as a compiler is.
fn settled_loop(view: &View, own: &OwnSites, unrolled: &Unrolled, clocks: &[SiteId]) -> Option<Loop> {
    let found = measure::inferred(view, own, unrolled, clocks)?;
    if has_settled(view, own, &found) {
        return Some(found);
    }
    // The stacks of an interpreter or a rule engine keep being new too. But its outermost clocks keep an even pace,
    // which those of a compiler at work on one program do not.
    let depth = |id: SiteId| view.own_stack(id).iter().filter(|&&frame| !view.stacks.is_plumbing(frame)).count();
    let least = clocks.iter().map(|&id| depth(id)).min()?;
    let even: Vec<SiteId> = clocks.iter().copied().filter(|&id| depth(id) == least && is_even(view.site(id))).collect();
    measure::inferred(view, own, unrolled, &even)
}

/// Whether almost no new sites appear in a loop's second half.
fn has_settled(view: &View, own: &OwnSites, found: &Loop) -> bool {
    let late = (found.time_of(view, found.passes as f64 / 2.0), found.span.1);
    let active = own.iter().filter(|&&(id, site)| view.is_active(id, late) && hits_within(site, late) >= 1.0);
    let (mut new_sites, mut new_work, mut all_sites) = (0.0, 0.0, 0.0);
    for (_, site) in active {
        all_sites += 1.0;
        if let Some(folded) = site.folded.as_ref().filter(|_| site.estimated_hits.is_none()) {
            for arrival in folded.arrivals.iter().filter(|arrival| late.0 < arrival.time && arrival.time <= late.1) {
                new_sites += arrival.stacks as f64;
                all_sites += arrival.stacks as f64;
                new_work += arrival.hits as f64;
            }
        } else if site.span().0 > late.0 && site.estimated_hits.is_none() {
            new_sites += 1.0;
            new_work += hits_within(site, late);
        }
    }
    new_sites <= FEW_NEW_SITES
        || new_sites <= NEW_SITES_SHARE * all_sites
        || new_work <= NEW_WORK_SHARE * measure::work(view, own, found.span)
}
