//! The figures behind a report's pictures. They follow from the findings, and never change one.
//!
//! [`overview`] gives memory against passes and growth by owner. [`shares`] splits each finding among its stacks, and
//! [`flames`] adds those up along the call tree. [`gauges`] gives the latest state of a run, by the wall clock.

mod axis;
mod chart;
mod flame;
mod gauges;
mod owners;
mod peak;
mod view;

pub use axis::{Axis, Stretch};
pub use chart::{Band, Chart, Panel, Source};
pub use flame::{Flame, FlameNode, Share, flames, shares};
pub use gauges::{Gauge, Gauges, Queues, Room, gauges};
pub use owners::{OwnerGrowth, Standing};
pub use peak::{Peak, peak};

use leakline_model::{Role, Trait};
use leakline_recording::{Recording, Resource};
use leakline_verdict::{Class, Finding, Judgement};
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

    fn of(resource: Resource) -> Option<Measure> {
        match resource.role() {
            Role::Clock | Role::Command => None,
            Role::Memory | Role::Capacity | Role::Bound => Some(Measure::Device),
            Role::HostMemory | Role::Pinned => Some(Measure::Host),
            Role::Mapping | Role::Handle => Some(Measure::Objects),
        }
    }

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

/// Whether a finding is one that the user should see without asking.
pub fn is_notable(finding: &Finding) -> bool {
    // Running far ahead of a stream and then waiting for it is how every framework keeps a GPU busy.
    let is_routine = finding.resource.has(Trait::Bounded) && finding.rate.objects == 0.0;
    finding.is_fault() || finding.class == Class::Backlog && !is_routine || finding.undecided
}

/// Works out the overview of a judged recording.
pub fn overview(recording: &Recording, judgement: &Judgement) -> Overview {
    let mut owners = owners::Owners::of_findings(judgement);
    let chart = |index| {
        let view = View::new(recording, judgement, index);
        let mut loops = judgement.loops_of(index).to_vec();
        loops.sort_by_key(|found| Some(found.passes) != judgement.passes);
        owners.add_sites(&view, &loops, judgement);
        // A framework's import and its exit have brief loops, which would crowd out the work.
        let main_seconds = loops.first().and_then(|main| main.seconds).unwrap_or(0.0);
        let has_finding =
            |passes| judgement.findings.iter().any(|found| is_notable(found) && found.passes == Some(passes));
        loops.retain(|of| {
            of.phase.is_some() || has_finding(of.passes) || of.seconds.unwrap_or(0.0) >= BRIEF_SHARE * main_seconds
        });
        chart::chart(&view, &loops, judgement)
    };
    let charts = charted_processes(recording, judgement).into_iter().map(chart).collect();
    Overview { charts, owners: owners.ranked() }
}

fn charted_processes(recording: &Recording, judgement: &Judgement) -> Vec<usize> {
    let whole = judgement.job.as_ref().map_or(recording.processes.len(), |job| job.whole_processes);
    let mut processes = Vec::new();
    for finding in judgement.findings.iter().filter(|finding| is_notable(finding) && finding.process < whole) {
        if processes.len() < MAX_CHARTS && !processes.contains(&finding.process) {
            processes.push(finding.process);
        }
    }
    if processes.is_empty() {
        processes.extend(judgement.processes.iter().map(|judged| judged.index).find(|&index| index < whole));
    }
    processes
}
