//! Finds the stretches in which the program repeats its work, and picks those worth judging.

pub mod clock;
mod copies;
mod count;
mod kinds;

use crate::{MIN_MARKED_PASSES, MIN_PASSES, View};
use clock::{hits_at, hits_within, is_even, is_regular, time_of};
use copies::Copies;
use leakline_recording::{Keeper, Resource, Site, SiteId, Stack};
use std::cmp::Reverse;

/// A clock covers the same stretch as another if it runs through this much of the other's hits.
const SAME_STRETCH: f64 = 0.75;
/// Only the longest stretches are looked at.
const MAX_STRETCHES: usize = 64;

/// One stretch of repeating work.
#[derive(Clone, Debug)]
pub struct Loop {
    pub passes: u64,
    /// If the passes were counted from a sample, the part by which that can be off. Otherwise 0.
    pub error: f64,
    /// The site that tells which pass it is.
    pub clock: SiteId,
    /// The line that is counted as a pass, and its callers.
    pub stack: Stack,
    /// The times of the first and the last pass.
    pub span: (u64, u64),
    /// How many hits the program's own sites had in it.
    pub work: f64,
    pub launches: bool,
    calls_device: bool,
    /// The program marked the end of each pass.
    pub is_marked: bool,
    pub phase: Option<String>,
    /// The part of its work that made something and kept it.
    pub kept: f64,
}

impl Loop {
    /// Whether it does little but allocate and keep, as a program does when it loads its data.
    fn only_fills(&self) -> bool {
        !self.launches && self.kept >= 0.25
    }

    /// How long it took by the wall clock, if that is long enough to tell.
    pub fn seconds(&self, view: &View) -> Option<f64> {
        let inside =
            || view.process.timeline.iter().filter(|sample| (self.span.0..=self.span.1).contains(&sample.time));
        // A program that has done its last pass may go on waiting.
        let (first, last) = (inside().next()?, inside().rfind(|sample| sample.time < self.span.1)?);
        let part = (self.pass_at(view, last.time) - self.pass_at(view, first.time)) / self.passes as f64;
        let seconds = last.wall_ms.saturating_sub(first.wall_ms) as f64 / 1000.0;
        (seconds >= 0.5 && part >= 0.5).then(|| seconds / part)
    }

    /// Which pass it is at `time`, from 0.
    pub fn pass_at(&self, view: &View, time: u64) -> f64 {
        let clock = view.site(self.clock);
        (hits_at(clock, time) - 1.0).max(0.0) * self.passes as f64 / clock.hits() as f64
    }

    pub fn time_of(&self, view: &View, pass: f64) -> u64 {
        let clock = view.site(self.clock);
        time_of(clock, 1.0 + pass * clock.hits() as f64 / self.passes as f64)
    }
}

/// What repeats in a process.
#[derive(Default)]
pub struct Survey {
    /// The loops to judge, the one with the most work first.
    pub loops: Vec<Loop>,
    /// The passes of something that repeated too few times.
    pub too_few: Option<u64>,
    /// The passes of a loop that was taken for set-up, though hardly anything came after it.
    pub set_up_only: Option<u64>,
    /// The program marked its passes.
    pub is_marked: bool,
}

/// Whether a site is hit by the program's own doing, in its own time.
fn is_programs(view: &View, id: SiteId) -> bool {
    let (site, blame) = (view.site(id), view.blame(id));
    let nested_call = !site.resource.is_host() && site.stack.iter().filter(|&&id| view.stacks.is_api(id)).count() > 1;
    site.keeper == Keeper::Program
        && (site.resource.is_host() || site.resource == Resource::Call)
        && !(site.ignored || blame.in_driver || blame.at_start_or_end || site.on_driver_thread || nested_call)
}

pub fn survey(view: &View) -> Survey {
    let own: Vec<(SiteId, &Site)> = view.sites().filter(|&(id, _)| is_programs(view, id)).collect();
    let marks = || view.sites().filter(|(_, site)| site.resource == Resource::Mark);
    if let Some(most) = marks().map(|(_, site)| site.hits()).max() {
        let mut loops: Vec<Loop> = marks()
            .filter(|(_, site)| site.hits() >= MIN_MARKED_PASSES)
            .map(|(id, _)| marked(view, &own, id))
            .collect();
        loops.sort_by(|a, b| b.work.total_cmp(&a.work));
        return Survey { too_few: loops.is_empty().then_some(most), loops, is_marked: true, set_up_only: None };
    }
    // A folded site does work, but its hits are those of many stacks, and count no passes.
    let single: Vec<(SiteId, &Site)> = own.iter().copied().filter(|(_, site)| site.folded.is_none()).collect();
    let copies = Copies::new(view, &single);
    let ticks =
        |&&(id, site): &&(SiteId, &Site)| copies.hits(view, id) >= MIN_PASSES && site.hits() >= 3 && is_regular(site);
    let clocks = single.iter().filter(ticks).map(|&(id, _)| id);
    let stretches = stretches(view, &own, clocks.collect());
    let mut loops: Vec<Loop> = stretches
        .iter()
        .filter(|clocks| few_bursts(view, &copies, clocks).is_none())
        .filter_map(|clocks| {
            let settled = Some(measure(view, &own, &copies, clocks)).filter(|found| has_settled(view, &own, found));
            settled.or_else(|| Some(measure(view, &own, &copies, &outer_loop(view, clocks)?)))
        })
        .collect();
    loops.sort_by_key(|found| found.span);
    let cut_short = stretches.iter().filter(|clocks| few_bursts(view, &copies, clocks).is_some());
    let last_work = cut_short.map(|clocks| view.span(clocks[0]).0).max().unwrap_or(0);
    let mut survey = choose(view, loops, last_work);
    if survey.loops.is_empty() {
        let calls_device = own.iter().any(|(_, site)| site.resource == Resource::Call);
        let repeated = single.iter().filter(|(_, site)| (site.resource == Resource::Call) == calls_device);
        survey.too_few =
            repeated.map(|&(id, _)| copies.hits(view, id)).filter(|hits| (2..MIN_PASSES).contains(hits)).max();
    }
    survey
}

/// Marks beat inference: each phase with enough of them is a loop, whatever else repeats.
fn marked(view: &View, own: &[(SiteId, &Site)], clock: SiteId) -> Loop {
    let site = view.site(clock);
    let phase =
        site.stack.first().and_then(|&frame| view.stacks.frame(frame).function.clone()).filter(|name| !name.is_empty());
    let (passes, span) = (site.hits(), site.span());
    Loop {
        passes,
        error: 0.0,
        clock,
        stack: site.stack.clone(),
        span,
        work: work_within(view, own, span),
        launches: false,
        calls_device: false,
        is_marked: true,
        phase,
        kept: 0.0,
    }
}

fn work_within(view: &View, own: &[(SiteId, &Site)], span: (u64, u64)) -> f64 {
    let active = own.iter().filter(|&&(id, _)| view.is_active(id, span));
    active.map(|(_, site)| hits_within(site, span) * site.weight()).sum()
}

/// Groups the clocks that cover the same stretch. What repeats within a part of a loop belongs to that loop.
fn stretches(view: &View, own: &[(SiteId, &Site)], mut clocks: Vec<SiteId>) -> Vec<Vec<SiteId>> {
    clocks.sort_by_key(|&id| Reverse(view.span(id).1 - view.span(id).0));
    let mut found = Vec::new();
    for _ in 0..MAX_STRETCHES {
        let Some(&longest) = clocks.first() else { break };
        let (seed, span) = (view.site(longest), view.span(longest));
        let covered = |id: SiteId| hits_within(seed, view.span(id)) / seed.hits() as f64;
        let is_inside = |id: SiteId| {
            view.is_active(id, span) && hits_within(view.site(id), span) * 2.0 > view.site(id).hits() as f64
        };
        let (same, rest): (Vec<_>, Vec<_>) =
            clocks.iter().partition(|&&id| id == longest || view.is_active(id, span) && covered(id) >= SAME_STRETCH);

        // The real loop can lie inside a longer stretch: in a pause of it, or beside a thread that only ticks.
        let hides_a_loop = rest.iter().find(|&&id| is_inside(id)).is_some_and(|&inner| {
            let inner_span = view.span(inner);
            let in_a_pause = covered(inner) < 0.1 && hits_at(seed, inner_span.0) >= seed.hits() as f64 / 4.0;
            let beside = covered(inner) > 0.3 && same.iter().all(|&id| root(view, id) != root(view, inner));
            let own_hits: f64 = same.iter().map(|&id| view.site(id).hits() as f64).sum();
            let inner_work = work_within(view, own, inner_span);
            (in_a_pause || beside && own_hits < 0.1 * inner_work) && inner_work > 0.6 * work_within(view, own, span)
        });
        clocks = rest.into_iter().filter(|&id| hides_a_loop || !is_inside(id)).collect();
        if !hides_a_loop {
            found.push(whole_length(view, same));
        }
    }
    found
}

/// The outermost function of a site, which tells threads of different kinds apart.
fn root<'a>(view: &View<'a>, id: SiteId) -> Option<&'a Option<String>> {
    let outermost = view.own_stack(id).iter().rfind(|&&frame| !view.stacks.is_plumbing(frame));
    outermost.map(|&frame| &view.stacks.frame(frame).function)
}

/// Leaves out the clocks that start late or stop early, as a cache's does when it is full.
fn whole_length(view: &View, mut clocks: Vec<SiteId>) -> Vec<SiteId> {
    let allowed = |site: &Site, other: &Site| 0.02 + 1.5 / site.hits().min(other.hits()) as f64;
    let part = |site: &Site, time: u64| hits_at(site, time) / site.hits() as f64;
    // A few hits at each end are not enough: its middle must be about where the others have theirs.
    let middle = |id: SiteId| time_of(view.site(id), (view.site(id).hits() as f64 + 1.0) / 2.0);
    clocks.sort_by_cached_key(|&id| middle(id));
    let usual = clocks[(clocks.len() - 1) / 2];
    clocks.retain(|&id| {
        id == usual
            || (part(view.site(usual), middle(id)) - 0.5).abs() <= 0.2 + allowed(view.site(id), view.site(usual))
    });

    let last = clocks.iter().map(|&id| view.site(id)).max_by_key(|site| site.span().1).unwrap_or(view.site(usual));
    // The last may have had a burst of hits in tear-down, so the gap is also measured at a clock's own pace.
    let gap = |id: SiteId| {
        let end = view.span(id).1;
        let by_own_pace = (last.span().1 - end) as f64 / (2.0 * end.saturating_sub(middle(id)).max(1) as f64);
        by_own_pace.min(1.0 - part(last, end))
    };
    clocks.retain(|&id| gap(id) <= allowed(view.site(id), last));
    let first = clocks.iter().map(|&id| view.site(id)).min_by_key(|site| site.span().0).unwrap_or(last);
    let start = |site: &Site| part(first, site.span().0) - part(first, first.span().0);
    clocks.retain(|&id| start(view.site(id)) <= allowed(view.site(id), first));
    clocks
}

/// If all that the clocks do is to fill and empty a few times, those times are the passes, and too few.
fn few_bursts(view: &View, copies: &Copies, clocks: &[SiteId]) -> Option<u64> {
    let is_host = clocks.iter().all(|&id| view.site(id).resource.is_host());
    clocks.iter().map(|&id| copies.bursts(view, id)).max().filter(|bursts| is_host && (2..MIN_PASSES).contains(bursts))
}

fn measure(view: &View, own: &[(SiteId, &Site)], copies: &Copies, clocks: &[SiteId]) -> Loop {
    let exact: Vec<SiteId> = clocks.iter().copied().filter(|&id| view.site(id).estimated_hits.is_none()).collect();
    let ((passes, clock), error) =
        if exact.is_empty() { count::estimate(view, clocks) } else { (count::passes(view, copies, &exact), 0.0) };
    let span = view.span(clock);
    let work = work_within(view, own, span);
    let in_span = |site: &Site| hits_within(site, span) >= passes as f64 / 2.0;
    let launches = view.sites().any(|(id, site)| view.is_active(id, span) && site.launches && in_span(site));
    let kept = |site: &Site| {
        let live_at = |time| {
            site.points[..site.points.partition_point(|point| point.time <= time)]
                .last()
                .map_or(0, |point| point.low.objects)
        };
        live_at(span.1).saturating_sub(live_at(span.0)) as f64 * site.weight()
    };
    // A site that was last hit before the loop can still show a higher floor in it, at its next checkpoint.
    let began = view.sites().filter(|&(id, _)| view.span(id).0 <= span.1);
    let programs = began.filter(|&(id, site)| !view.blame(id).in_driver && site.keeper == Keeper::Program);
    let kept: f64 = programs.filter(|(_, site)| site.resource != Resource::ClCommand).map(|(_, site)| kept(site)).sum();
    let calls_device = clocks.iter().any(|&id| view.site(id).resource == Resource::Call);
    let stack = view.site(clock).stack.clone();
    Loop {
        passes,
        error,
        clock,
        stack,
        span,
        work,
        launches,
        calls_device,
        is_marked: false,
        phase: None,
        kept: kept / work,
    }
}

/// Whether almost no new sites appear in its second half. A compiler, say, is busy throughout and never repeats.
fn has_settled(view: &View, own: &[(SiteId, &Site)], found: &Loop) -> bool {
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
    new_sites <= 16.0 || new_sites * 4.0 <= all_sites || new_work <= 0.02 * found.work
}

/// The clocks of a loop whose stacks keep being new, as those of an interpreter or a rule engine do. Its outermost
/// clocks keep an even pace, which those of a compiler at work on one program do not.
fn outer_loop(view: &View, clocks: &[SiteId]) -> Option<Vec<SiteId>> {
    let depth = |id: SiteId| view.own_stack(id).iter().filter(|&&frame| !view.stacks.is_plumbing(frame)).count();
    let least = clocks.iter().map(|&id| depth(id)).min()?;
    let even: Vec<SiteId> = clocks.iter().copied().filter(|&id| depth(id) == least && is_even(view.site(id))).collect();
    (!even.is_empty()).then_some(even)
}

/// Leaves out the loops that only set the program up, and those that carry little of its work. At the time
/// `last_work`, some work began that did not repeat often enough to be a loop.
fn choose(view: &View, loops: Vec<Loop>, last_work: u64) -> Survey {
    let is_set_up = |index: usize, found: &Loop| {
        let later = &loops[index + 1..];
        found.only_fills() && (!later.is_empty() || last_work > found.span.1 || is_followed_by_long_work(view, found))
            || !found.calls_device && later.iter().any(|next| next.launches)
    };
    let (set_up, working): (Vec<_>, Vec<_>) =
        loops.iter().enumerate().partition(|&(index, found)| is_set_up(index, found));
    let total: f64 = working.iter().map(|(_, found)| found.work).sum();
    let main = working.iter().max_by(|a, b| a.1.work.total_cmp(&b.1.work)).map_or(0, |&(index, _)| index);
    let counts = |&&(index, found): &&(usize, &Loop)| {
        let needed = if found.launches { 0.1 } else { 0.25 };
        index == main || index > main && !found.only_fills() || found.work >= needed * total
    };
    let mut loops: Vec<Loop> = working.iter().filter(counts).map(|&(_, found)| found.clone()).collect();
    loops.sort_by(|a, b| b.work.total_cmp(&a.work));

    let largest = set_up.iter().map(|(_, found)| found).max_by(|a, b| a.work.total_cmp(&b.work));
    let dwarfs = |found: &&&Loop| total < (0.05 * found.work).min(1000.0) && !loops.iter().any(|other| other.launches);
    Survey { set_up_only: largest.filter(dwarfs).map(|found| found.passes), loops, too_few: None, is_marked: false }
}

/// Whether the process computed far longer after the loop than in it.
fn is_followed_by_long_work(view: &View, found: &Loop) -> bool {
    let timeline = &view.process.timeline;
    let cpu_before = timeline.iter().rfind(|sample| sample.time < found.span.0).map_or(0, |sample| sample.cpu_ms);
    let Some(after) = timeline.iter().find(|sample| sample.time >= found.span.1) else { return false };
    let later = timeline.last().map_or(0, |last| last.cpu_ms.saturating_sub(after.cpu_ms));
    later >= 200 && later / 5 >= after.cpu_ms.saturating_sub(cpu_before)
}
