//! What a process held at each step of an axis, split by finding.

use super::history::{add, level, peaks};
use super::{Axis, Measure, View};
use crate::topics::is_notable;
use leakline_recording::{Amount, Keeper, Resource, SiteId};
use leakline_verdict::{Class, CountedLoop, Judgement};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

/// Only this many findings get a band of their own.
const MAX_BANDS: usize = 6;
/// Findings that are a smaller part of a panel than this would not show on top of all that start-up left.
const VISIBLE_SHARE: f64 = 0.15;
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

impl Source {
    /// Whether it stands for findings, and not for what is left beside them.
    pub fn is_of_findings(self) -> bool {
        matches!(self, Source::Finding(_) | Source::OtherLeaks)
    }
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
        let Some(measure) = Measure::of(site.resource).filter(|_| !is_left_out || source.is_of_findings()) else {
            continue;
        };
        let band = bands.entry((measure, source)).or_insert_with(|| vec![0.0; axis.times.len()]);
        match site.keeper {
            Keeper::Command => add(band, peaks(site, &windows, measure)),
            _ => add(band, axis.times.iter().map(|&time| level(site, time, measure))),
        }
    }
    // The sites of one queue peak at different moments.
    for depth in &mut queue_depth {
        *depth = depth.min(deepest as f64);
    }
    if queue_depth.iter().all(|&depth| depth == 0.0) {
        queue_depth.clear();
    }

    let mut panels = Vec::new();
    for measure in Measure::ALL {
        let own = bands.iter().filter(|((of, _), values)| *of == measure && highest(values) > 0.0);
        let own = own.map(|(&(_, source), values)| Band { source, values: values.clone() });
        let panel = Panel { measure, bands: own.collect(), left_out: 0.0 };
        if is_worth_showing(&panel, judgement) {
            panels.push(without_start_up(panel, &axis));
        }
    }
    // Panels without a finding all sort alike, and so keep their order.
    panels.sort_by_key(|panel| panel.bands.first().map(|band| band.source.min(Source::Driver)));
    Chart { process: view.index, axis, panels, queue_depth }
}

/// Every program has some objects, so those are drawn only if a finding is about them.
fn is_worth_showing(panel: &Panel, judgement: &Judgement) -> bool {
    let counts_objects = |band: &Band| match band.source {
        Source::Finding(index) => Measure::of(judgement.findings[index].resource) == Some(Measure::Objects),
        _ => false,
    };
    if panel.measure == Measure::Objects { panel.bands.iter().any(counts_objects) } else { !panel.bands.is_empty() }
}

/// Which band each site goes to.
struct Sources {
    of_site: FxHashMap<SiteId, Source>,
    /// The band of the first backlog, which also gets what waiting commands keep alive.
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
            if finding.class == Class::Backlog {
                sources.backlog.get_or_insert(source);
            }
        }
        sources
    }

    /// An object that is kept alive by a leaked one goes to the band of that leak.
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

fn highest(values: &[f64]) -> f64 {
    values.iter().copied().fold(0.0, f64::max)
}

/// If the findings would be too thin to see, takes from the other bands what they held when the loop began.
fn without_start_up(mut panel: Panel, axis: &Axis) -> Panel {
    let of_findings = panel.bands.partition_point(|band| band.source.is_of_findings());
    let (found, rest) = panel.bands.split_at_mut(of_findings);
    let total = |bands: &[Band]| bands.iter().map(|band| highest(&band.values)).sum::<f64>();
    let is_too_thin = !found.is_empty() && total(found) < VISIBLE_SHARE * total(rest);
    let Some(warm) = axis.first_warm_step().filter(|_| is_too_thin) else { return panel };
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
