//! What a process held at each step of an axis, split by finding.

use super::{Axis, Measure, View, is_notable};
use leakline_recording::{Amount, Keeper, Resource, Site, SiteId};
use leakline_verdict::{Class, CountedLoop, Judgement};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

/// Only this many findings get a band of their own.
const MAX_BANDS: usize = 6;
/// Findings that are a smaller part of a panel than this would not show on top of all that start-up left.
const VISIBLE: f64 = 0.15;
/// How far a chain of objects that keep each other alive is followed.
const MAX_KEEPERS: usize = 16;

/// One process's memory against its passes.
#[derive(Clone, Debug)]
pub struct Chart {
    /// The process, as an index into the recording.
    pub process: usize,
    /// The steps that every band has a value for.
    pub axis: Axis,
    /// Those of the measures that have something to show. The one with the worst finding comes first.
    pub panels: Vec<Panel>,
    /// The most commands that were in flight around each step. Empty if none ever was.
    pub queue_depth: Vec<f64>,
}

/// The bands of one measure, to be stacked from the first up.
#[derive(Clone, Debug)]
pub struct Panel {
    /// What it counts.
    pub measure: Measure,
    /// The findings, then the rest.
    pub bands: Vec<Band>,
    /// What was there when the loop began, if it is left out so that the findings can be seen.
    pub left_out: f64,
}

/// One layer of a panel.
#[derive(Clone, Debug)]
pub struct Band {
    /// Whose it is.
    pub source: Source,
    /// What it held at each step, without what came and went within a pass.
    pub values: Vec<f64>,
}

/// What a band stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    /// An index into [`Judgement::findings`].
    Finding(usize),
    /// The leaks that have no band of their own.
    OtherLeaks,
    /// Whatever else the driver holds.
    Driver,
    /// Whatever else the program and its libraries hold.
    Rest,
}

pub(super) fn chart(view: &View, loops: &[CountedLoop], judgement: &Judgement) -> Chart {
    let axis = Axis::new(view, loops);
    let (sources, windows) = (Sources::new(view, judgement), axis.windows());
    let mut bands = BTreeMap::<(Measure, Source), Vec<f64>>::new();
    let (mut queue_depth, mut deepest) = (vec![0.0; axis.times.len()], 0);
    for (id, site) in view.sites().filter(|(_, site)| site.peak != Amount::default()) {
        if site.resource.is_command() {
            deepest = deepest.max(site.queue_depth);
            add(&mut queue_depth, peaks(site, &windows, Measure::Objects));
        }
        let source = sources.of(view, id);
        // A pool's blocks lie in memory that is counted already, and address space is no memory.
        let is_left_out =
            view.process.is_counted_elsewhere(site) || site.resource == Resource::Pool || view.is_address_space(id);
        let Some(measure) = Measure::of(site.resource).filter(|_| !is_left_out || source < Source::Driver) else {
            continue;
        };
        let band = bands.entry((measure, source)).or_insert_with(|| vec![0.0; axis.times.len()]);
        match site.keeper {
            Keeper::Command => add(band, peaks(site, &windows, measure)),
            _ => add(band, axis.times.iter().map(|&time| level(site, time, measure))),
        }
    }
    // The sites of one queue peak at different moments.
    queue_depth.iter_mut().for_each(|depth| *depth = depth.min(deepest as f64));
    if queue_depth.iter().all(|&depth| depth == 0.0) {
        queue_depth.clear();
    }

    let panel = |measure| {
        let own = bands.iter().filter(|((of, _), values)| *of == measure && highest(values) > 0.0);
        let bands: Vec<_> = own.map(|(&(_, source), values)| Band { source, values: values.clone() }).collect();
        let counts_objects = |band: &Band| match band.source {
            Source::Finding(at) => Measure::of(judgement.findings[at].resource) == Some(Measure::Objects),
            _ => false,
        };
        let is_wanted = if measure == Measure::Objects { bands.iter().any(counts_objects) } else { !bands.is_empty() };
        is_wanted.then(|| without_start_up(Panel { measure, bands, left_out: 0.0 }, &axis))
    };
    let mut panels: Vec<_> = Measure::ALL.into_iter().filter_map(panel).collect();
    panels.sort_by_key(|panel| panel.bands.first().map(|band| band.source.min(Source::Driver)));
    Chart { process: view.index, axis, panels, queue_depth }
}

/// Which band each site goes to.
struct Sources {
    of_site: FxHashMap<SiteId, Source>,
    backlog: Option<Source>,
}

impl Sources {
    fn new(view: &View, judgement: &Judgement) -> Sources {
        let mut sources = Sources { of_site: FxHashMap::default(), backlog: None };
        let findings = judgement.findings.iter().enumerate();
        let notable = findings.filter(|(_, finding)| finding.process == view.index && is_notable(finding));
        // The leaks of one cause share a band in each panel.
        let mut bands = BTreeMap::new();
        for (index, finding) in notable.filter(|(_, finding)| !finding.sites.is_empty()) {
            let cause = judgement.cause_of(index).map_or(index, |cause| cause.findings.start);
            let next = bands.len();
            let (rank, first) = *bands.entry((cause, Measure::of(finding.resource))).or_insert((next, index));
            let source = match finding.class {
                _ if rank < MAX_BANDS => Source::Finding(first),
                Class::Leak => Source::OtherLeaks,
                _ => continue,
            };
            sources.of_site.extend(finding.sites.iter().map(|&id| (id, source)));
            sources.backlog = sources.backlog.or((finding.class == Class::Backlog).then_some(source));
        }
        sources
    }

    fn of(&self, view: &View, id: SiteId) -> Source {
        let keeper = |&id: &SiteId| match view.site(id).keeper {
            Keeper::Object(keeper) => Some(keeper),
            _ => None,
        };
        let found = std::iter::successors(Some(id), keeper).take(MAX_KEEPERS).find_map(|id| self.of_site.get(&id));
        let waiting = self.backlog.filter(|_| view.site(id).keeper == Keeper::Command);
        found.copied().or(waiting).unwrap_or(if view.maker(id).in_driver { Source::Driver } else { Source::Rest })
    }
}

pub(super) fn add(sum: &mut [f64], values: impl Iterator<Item = f64>) {
    sum.iter_mut().zip(values).for_each(|(sum, value)| *sum += value);
}

fn highest(values: &[f64]) -> f64 {
    values.iter().copied().fold(0.0, f64::max)
}

/// What a site held for certain at a time. Checkpoints come right after hits, so their own amounts would add every
/// temporary of every site together.
pub(super) fn level(site: &Site, time: u64, measure: Measure) -> f64 {
    let value = |amount: Amount| measure.pick(amount.bytes, amount.objects) as f64;
    let after = site.points.partition_point(|point| point.time <= time);
    let Some(before) = after.checked_sub(1).map(|index| site.points[index]) else { return 0.0 };
    match site.points.get(after).filter(|next| next.hits > before.hits) {
        None => value(before.live),
        Some(next) if next.hits - before.hits == 1 || value(next.low) == 0.0 => value(next.low),
        Some(next) => {
            let part = (time - before.time) as f64 / (next.time - before.time) as f64;
            value(next.low) + part * (value(next.live) - value(before.live)).max(0.0)
        }
    }
}

/// The most that a site was seen to hold in each stretch of time. A queue is deep only for moments.
pub(super) fn peaks(site: &Site, windows: &[(u64, u64)], measure: Measure) -> impl Iterator<Item = f64> {
    let up_to = |time: u64| site.points.partition_point(|point| point.time <= time);
    windows.iter().map(move |&(start, time)| {
        let within = &site.points[up_to(start)..up_to(time)];
        let seen = within.iter().map(|point| measure.pick(point.live.bytes, point.live.objects) as f64);
        // Between checkpoints that are several hits apart, it is taken to go on as it does at both.
        let around = site.points.get(up_to(time).wrapping_sub(1)..=up_to(time)).unwrap_or_default();
        let unseen = match around {
            [before, next] if next.hits - before.hits > 1 => before.live.min(next.live),
            _ => Amount::default(),
        };
        seen.fold(level(site, time, measure).max(measure.pick(unseen.bytes, unseen.objects) as f64), f64::max)
    })
}

fn without_start_up(mut panel: Panel, axis: &Axis) -> Panel {
    let (found, rest) = {
        let count = panel.bands.partition_point(|band| band.source < Source::Driver);
        panel.bands.split_at_mut(count)
    };
    let total = |bands: &[Band]| bands.iter().map(|band| highest(&band.values)).sum::<f64>();
    let Some(warm) = axis.warm().filter(|_| !found.is_empty() && total(found) < VISIBLE * total(rest)) else {
        return panel;
    };
    let end = axis.loops.last().map_or(0, |last| *last.steps.end());
    for band in rest {
        let (before, at_end) = (band.values[warm], band.values[end]);
        panel.left_out += before;
        for (step, value) in band.values.iter_mut().enumerate() {
            // Neither start-up nor tear-down may set the scale.
            let most = if step < warm {
                0.0
            } else if step > end {
                at_end
            } else {
                f64::MAX
            };
            *value = (value.min(most) - before).max(0.0);
        }
    }
    panel.bands.retain(|band| highest(&band.values) > 0.0);
    panel
}
