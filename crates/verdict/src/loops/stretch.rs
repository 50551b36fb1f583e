//! Groups the clocks into stretches, from the one that takes the most time. What repeats within a part of a stretch,
//! as the warm-up in its first pass and the evaluation between its epochs do, belongs to it.

use super::clock::{self, hits_at, hits_within, is_even, is_regular, time_of};
use super::copies::Copies;
use super::measure::{is_made_by_user, users_line};
use super::{Loop, OwnSites, Place, Survey, measure, wall};
use crate::View;
use crate::constants::{MIN_PASSES, SLIGHT};
use leakline_recording::{Resource, Site, SiteId};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeMap;

/// Only the longest stretches are looked at.
const MAX_STRETCHES: usize = 64;
/// The parts of a stretch that a clock may miss and still be its reference, the strictest first.
const MISSED_PARTS: [f64; 3] = [0.02, 0.1, 0.25];
/// A thread takes part in a stretch if it works through this much of it.
const TAKES_PART: f64 = 0.8;
/// Hits at random times, or in pairs, have an [unevenness](clock::unevenness) of 2. Passes of unequal length have less.
const MOST_UNEVENNESS: f64 = 1.7;
/// A clock with few hits and more unevenness than this may be a rare branch, and needs another line that keeps step.
const DOUBTFUL_UNEVENNESS: f64 = 1.1;
/// So many are tried.
const MOST_WITNESSES: usize = 8;
/// Up to this many hits, a site has a checkpoint for nearly each.
const FEW_HITS: u64 = 48;

#[derive(Clone, Copy)]
struct Clock {
    id: SiteId,
    /// The time that its hits would take at their usual pace, without its pauses.
    busy_ms: f64,
    /// Its span without a slow beginning or end.
    core: (u64, u64),
}

pub fn find(view: &View, own: &OwnSites, copies: &Copies) -> Survey {
    let ticks = |&&(id, site): &&(SiteId, &Site)| {
        site.folded.is_none() && copies.hits(view, id) >= MIN_PASSES && site.hits() >= 3 && is_regular(site)
    };
    let as_clock = |&(id, site): &(SiteId, &Site)| {
        let (core, busy_length) = clock::core(site);
        let busy_share = busy_length / core.1.saturating_sub(core.0).max(1) as f64;
        Clock { id, busy_ms: wall::duration_ms(view.process, core) * busy_share.min(1.0), core }
    };
    let mut clocks: Vec<Clock> = own.iter().filter(ticks).map(as_clock).collect();
    clocks.sort_by(|a, b| b.busy_ms.total_cmp(&a.busy_ms));

    let users = own.iter().map(|&(id, _)| id).filter(|&id| has_no_lines(view) || !users_line(view, id).is_empty());
    let main_thread = users.min_by_key(|&id| view.span(id).0).and_then(|id| thread_of(view, id));

    let mut survey = Survey::default();
    for _ in 0..MAX_STRETCHES {
        let Some(&longest) = clocks.first() else { break };
        // A thread that only ticks, as a monitor's does, can outlast the work, and must not stand for it.
        let threads = busy_threads(view, own, longest.core);
        let is_work =
            |clock: &&Clock| threads.contains(&thread_of(view, clock.id)) && is_mostly_in(view, clock.id, longest.core);
        let seed = *clocks
            .iter()
            .take_while(|clock| clock.busy_ms * SLIGHT >= longest.busy_ms)
            .find(is_work)
            .unwrap_or(&longest);
        let beside = clocks.iter().copied().filter(|clock| view.is_active(clock.id, seed.core));
        let beside = of_leading_thread(view, main_thread, seed, beside.collect());
        let seed = beside[0];
        let leader = thread_of(view, seed.id);
        let only_ticks = leader != main_thread && !threads.contains(&leader);
        let voters = voters(view, &beside);
        let mut span = seed.core;
        let mut repeats = true;
        if fills_and_empties_few_times(view, copies, &voters) {
            survey.short_stretches.push(span);
        } else if let Some(found) = settled_loop(view, own, copies, &voters) {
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
        return view.site(id).stack.iter().rev().find_map(|&frame| view.stacks.frame(frame).function.as_deref());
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

/// The part of one site's hits that come before or after all of another's, beyond what the length of a pass explains.
fn missed(view: &View, by: SiteId, of: &Site, (start, end): (u64, u64)) -> f64 {
    let (first, last) = view.span(by);
    let all = hits_within(of, (start, end)).max(1.0);
    let covered = if first > end || last < start { 0.0 } else { hits_within(of, (first.max(start), last.min(end))) };
    1.0 - covered / all - 2.5 / all.min(view.site(by).hits() as f64)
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
    let rank = |clocks: &Vec<Clock>| {
        // A main thread that only waits and reports has few clocks.
        let is_main = thread_of(view, clocks[0].id) == main_thread && clocks.len() as f64 * SLIGHT >= most as f64;
        // One that hands all the work to a pool has a single line.
        let lines: FxHashSet<_> = clocks.iter().filter_map(|clock| users_line(view, clock.id).first()).collect();
        let runs_users_code = clocks.iter().any(|clock| is_made_by_user(view, clock.id));
        (lines.len().min(2), runs_users_code, is_main, clocks.len())
    };
    let leading = by_thread.into_values().max_by_key(rank);
    let first = leading.map_or(seed, |clocks| clocks[0]);
    let others = beside.into_iter().filter(|clock| clock.id != first.id);
    [first].into_iter().chain(others.filter(|clock| thread_of(view, clock.id) == thread_of(view, first.id))).collect()
}

/// The clocks that tick evenly through the whole stretch of the first. Those that start late or stop early, as a
/// cache's does when it is full, would count too few passes.
fn voters(view: &View, clocks: &[Clock]) -> Vec<SiteId> {
    let reference = reference(view, clocks);
    let (site, span) = (view.site(reference), view.span(reference));
    let whole = clocks.iter().map(|clock| clock.id).filter(|&id| missed(view, id, site, span) <= MISSED_PARTS[0]);
    let unevenness = |id: SiteId| clock::unevenness(view.site(id), site);
    let mut even: Vec<SiteId> = whole.filter(|&id| id == reference || unevenness(id) <= MOST_UNEVENNESS).collect();
    even.sort_by_key(|&id| view.site(id).hits());
    let is_believable = |&&id: &&SiteId| {
        let own = view.site(id);
        let alike = &even[even.partition_point(|&other| view.site(other).hits() < own.hits())..];
        let alike = alike.iter().take_while(|&&other| view.site(other).hits() == own.hits());
        let is_elsewhere = |&&other: &&SiteId| view.own_stack(other) != view.own_stack(id);
        let mut witnesses = alike.filter(is_elsewhere).take(MOST_WITNESSES);
        own.hits() > FEW_HITS
            || own.estimated_hits.is_some()
            || id == reference
            || unevenness(id) <= DOUBTFUL_UNEVENNESS
            || witnesses.any(|&other| keep_step(own, view.site(other)))
    };
    even.iter().filter(is_believable).copied().collect()
}

/// The clock that the others are held against: one with the commonest count of those that run throughout. The
/// busiest of the clocks is the first.
fn reference(view: &View, clocks: &[Clock]) -> SiteId {
    let seed = clocks[0];
    let missing = |most: f64| {
        let ids = clocks.iter().filter(|clock| clock.busy_ms * 2.0 >= seed.busy_ms).map(|clock| clock.id);
        ids.filter(|&id| missed(view, id, view.site(seed.id), seed.core) <= most).collect::<Vec<_>>()
    };
    let sets = MISSED_PARTS.map(missing);
    // A few clocks that run longer than all the others are shared with other work.
    let whole = sets.iter().find(|set| set.len() as f64 * SLIGHT >= sets[sets.len() - 1].len() as f64);
    let mut sites_by_count = FxHashMap::<u64, usize>::default();
    for &id in whole.into_iter().flatten() {
        *sites_by_count.entry(view.site(id).hits()).or_default() += 1;
    }
    let support = |&id: &SiteId| {
        let (hits, (first, last)) = (view.site(id).hits(), view.span(id));
        // Small counts are equal by chance.
        (hits > FEW_HITS, sites_by_count[&hits], hits, last.saturating_sub(first))
    };
    whole.into_iter().flatten().copied().max_by_key(support).unwrap_or(seed.id)
}

/// Whether two sites are hit in turns.
fn keep_step(a: &Site, b: &Site) -> bool {
    let (first, second) = if a.span().0 <= b.span().0 { (a, b) } else { (b, a) };
    let is_in_turn = |hit: u64| hits_at(first, time_of(second, hit as f64)).floor() == hit as f64;
    a.hits() == b.hits() && (1..=a.hits()).all(is_in_turn)
}

/// If all that the clocks do is to fill and empty a few times, those times are the passes, and too few.
fn fills_and_empties_few_times(view: &View, copies: &Copies, clocks: &[SiteId]) -> bool {
    let is_host = clocks.iter().all(|&id| view.site(id).resource.is_host());
    // Neither a sample nor what Python's collector frees shows when the program empties something.
    let telling =
        clocks.iter().filter(|&&id| view.site(id).estimated_hits.is_none() && view.site(id).garbage.objects == 0);
    // A site that once held nearly all that it ever made gave back a stray object or two, and no batch.
    let gave_back_much =
        |site: &Site| site.hits().saturating_sub(site.peak.objects) as f64 * SLIGHT >= site.hits() as f64;
    let bursts =
        telling.filter(|&&id| gave_back_much(view.site(id))).map(|&id| copies.bursts(view, id)).max().unwrap_or(0);
    is_host && (2..MIN_PASSES).contains(&bursts)
}

/// The loop of these clocks, unless it is busy throughout and never repeats, as a compiler is.
fn settled_loop(view: &View, own: &OwnSites, copies: &Copies, clocks: &[SiteId]) -> Option<Loop> {
    let found = measure::inferred(view, own, copies, clocks)?;
    if has_settled(view, own, &found) {
        return Some(found);
    }
    // The stacks of an interpreter or a rule engine keep being new too. But its outermost clocks keep an even pace,
    // which those of a compiler at work on one program do not.
    let depth = |id: SiteId| view.own_stack(id).iter().filter(|&&frame| !view.stacks.is_plumbing(frame)).count();
    let least = clocks.iter().map(|&id| depth(id)).min()?;
    let even: Vec<SiteId> = clocks.iter().copied().filter(|&id| depth(id) == least && is_even(view.site(id))).collect();
    measure::inferred(view, own, copies, &even)
}

/// Whether almost no new sites appear in its second half.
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
    new_sites <= 16.0 || new_sites * 4.0 <= all_sites || new_work <= 0.02 * measure::work(view, own, found.span)
}
