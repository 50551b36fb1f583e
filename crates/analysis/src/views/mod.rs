//! The figures behind a report's pictures. They follow from the findings, and never change one.
//!
//! [`overview`] gives memory against passes and growth by owner. [`shares`] splits each finding among its stacks, and
//! [`flames`] adds those up along the call tree. [`gauges`] gives the latest state of a run, by the wall clock.

mod axis;
mod chart;
mod flame;
mod gauges;
mod history;
mod owners;
mod peak;
mod view;

pub use axis::{Axis, Stretch};
pub use chart::{Band, Chart, Panel, Source};
pub use flame::{Flame, FlameNode, StackShare, flames, shares};
pub use gauges::{Gauge, Gauges, Queues, Room, gauges};
pub use owners::{OwnerGrowth, Standing};
pub use peak::{Peak, peak};

use crate::topics::is_notable;
use leakline_model::Role;
use leakline_recording::{Recording, Resource};
use leakline_verdict::{CountedLoop, Judgement};
use view::View;

/// A loop that takes less than this part of the main one's time is charted only if it has a finding.
const BRIEF_SHARE: f64 = 0.05;

/// Only this many processes get a chart.
pub(crate) const MAX_CHARTS: usize = 4;

/// What a picture counts. Amounts of different measures are never added up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Measure {
    /// Bytes on a device.
    Device,
    /// Bytes on the host.
    Host,
    /// Objects that have no size to speak of: descriptors, threads, and most of those of a device API.
    Objects,
}

impl Measure {
    const ALL: [Measure; 3] = [Measure::Device, Measure::Host, Measure::Objects];

    /// Nothing for a resource that holds nothing, such as a command.
    fn of(resource: Resource) -> Option<Measure> {
        match resource.role() {
            Role::Clock | Role::Command => None,
            Role::Memory | Role::Capacity | Role::Bound => Some(Measure::Device),
            Role::HostMemory | Role::Pinned => Some(Measure::Host),
            Role::Mapping | Role::Handle => Some(Measure::Objects),
        }
    }

    /// Whichever of the two this measure counts.
    fn pick<T>(self, bytes: T, objects: T) -> T {
        if self == Measure::Objects { objects } else { bytes }
    }
}

/// A run at a glance.
#[derive(Clone, Debug, Default)]
pub struct Overview {
    /// One for each process that has a finding of note, or else one for the main process.
    pub charts: Vec<Chart>,
    /// Everybody who leaks, and everybody who allocates in those processes. The worst come first.
    pub owners: Vec<OwnerGrowth>,
}

/// Works out the overview of a judged recording.
pub fn overview(recording: &Recording, judgement: &Judgement) -> Overview {
    let mut owners = owners::Owners::of_findings(judgement);
    let mut charts = Vec::new();
    for index in charted_processes(recording, judgement) {
        let view = View::new(recording, judgement, index);
        let mut loops = judgement.loops_of(index).to_vec();
        // The loop that the verdict speaks of comes first.
        loops.sort_by_key(|counted| Some(counted.passes) != judgement.passes);
        owners.add_sites(&view, &loops, judgement);
        drop_brief_loops(&mut loops, judgement);
        charts.push(chart::chart(&view, &loops, judgement));
    }
    Overview { charts, owners: owners.ranked() }
}

/// A framework's import and its exit have brief loops, which would crowd the work out of a chart.
fn drop_brief_loops(loops: &mut Vec<CountedLoop>, judgement: &Judgement) {
    let main_seconds = loops.first().and_then(|main| main.seconds).unwrap_or(0.0);
    let has_finding = |passes| judgement.findings.iter().any(|found| is_notable(found) && found.passes == Some(passes));
    loops.retain(|counted| {
        let is_long = counted.seconds.unwrap_or(0.0) >= BRIEF_SHARE * main_seconds;
        is_long || counted.phase.is_some() || has_finding(counted.passes)
    });
}

/// The processes with the worst findings, or else the main one. Only some ranks of a job keep their histories.
fn charted_processes(recording: &Recording, judgement: &Judgement) -> Vec<usize> {
    let with_history = judgement.job.as_ref().map_or(recording.processes.len(), |job| job.whole_processes);
    let mut processes = Vec::new();
    for finding in judgement.findings.iter().filter(|finding| is_notable(finding) && finding.process < with_history) {
        if processes.len() < MAX_CHARTS && !processes.contains(&finding.process) {
            processes.push(finding.process);
        }
    }
    if processes.is_empty() {
        processes.extend(judgement.processes.iter().map(|judged| judged.index).find(|&index| index < with_history));
    }
    processes
}
