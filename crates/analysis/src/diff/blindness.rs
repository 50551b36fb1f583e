//! Whether a run would have shown a fault that only the other run has.
//!
//! It is not enough that the run has no such finding. It must have been able to see one, and neither the same code
//! nor the memory of the process may still grow as much.

use super::Side;
use super::matching::Fingerprint;
use super::pace::{Pace, Paces};
use leakline_recording::{Amount, HeapMode, Resource, Sample, Site, SiteId};
use leakline_verdict::{Class, Finding, Verdict};
use rustc_hash::FxHashSet;
use serde::Serialize;

/// A run must be long enough for this many objects to leak, before their absence means anything.
const TELLING_OBJECTS: f64 = 3.0;
/// Growth at this part of a leak's rate may be that leak.
const AS_MUCH: f64 = 0.5;
/// What the system counts wanders by less than this in a healthy process.
const NOTICEABLE_BYTES: f64 = 4.0 * 1024.0 * 1024.0;

/// Why a run might not have shown a fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Blindness {
    /// It has doubts of its own.
    Doubts,
    /// It did not watch host memory, or less closely.
    HostUnwatched,
    /// It saw nothing of the API that the resource belongs to.
    ApiUnused,
    /// It has too few passes for so slow a leak.
    TooShort,
    /// The same code grows there too, though that was not called a leak.
    StillGrows,
    /// The memory of its process grows as much, and no leak of its own explains that.
    MemoryGrows,
}

/// One run, as evidence that a fault is absent.
pub struct Evidence<'a> {
    side: Side<'a>,
    pub paces: Paces<'a>,
    /// Its findings that are no faults.
    rest: Vec<Fingerprint<'a>>,
    resources: FxHashSet<Resource>,
    /// The sites whose growth has an explanation of its own, each with its process: another leak, or garbage.
    explained: FxHashSet<(usize, SiteId)>,
}

impl<'a> Evidence<'a> {
    pub fn new(side: Side<'a>, rest: Vec<Fingerprint<'a>>) -> Evidence<'a> {
        let sites = side.recording.processes.iter().flat_map(|process| &process.sites);
        let explaining = side.judgement.findings.iter().filter(|found| found.class == Class::Leak || found.is_garbage);
        let explained = explaining.flat_map(|found| found.sites.iter().map(|&id| (found.process, id))).collect();
        Evidence {
            side,
            paces: Paces::new(side),
            rest,
            resources: sites.map(|site| site.resource).collect(),
            explained,
        }
    }

    /// Why this run might lack a fault of the other one even if it were there.
    pub fn blindness(&self, other: &Evidence, fault: &Fingerprint) -> Option<Blindness> {
        let (judgement, finding) = (self.side.judgement, fault.finding);
        // A fix may do away with a resource altogether, but hardly with its API.
        let api = |resource: Resource| resource.name().split('_').next();
        let needs_no_api = finding.resource.is_host() && finding.resource != Resource::Pool;
        let sees_host = [HeapMode::Exact, other.side.recording.run.heap].contains(&self.side.recording.run.heap);
        if needs_no_api && !sees_host {
            return Some(Blindness::HostUnwatched);
        }
        if !judgement.doubts.is_empty() || judgement.verdict == Verdict::Inconclusive {
            return Some(Blindness::Doubts);
        }
        if !needs_no_api && !self.resources.iter().any(|&seen| api(seen) == api(finding.resource)) {
            return Some(Blindness::ApiUnused);
        }

        // From here on, the fault's rate is that for a pass of this run.
        let loops = other.paces.of(finding).and_then(|theirs| Some((theirs, self.paces.like(theirs)?)));
        let factor = loops.map_or(1.0, |(theirs, mine)| theirs.passes_in_one_of(mine, None));
        let (bytes, objects) = (finding.rate.bytes * factor, finding.rate.objects * factor);
        let passes = loops.map(|(_, mine)| mine.counted.passes).or(judgement.passes).unwrap_or(0);
        let keeps_pace = |fingerprint: &Fingerprint| {
            let found = fingerprint.finding;
            let is_as_fast = bytes > 0.0 && found.rate.bytes >= AS_MUCH * bytes
                || objects > 0.0 && found.rate.objects >= AS_MUCH * objects;
            found.resource == finding.resource
                && is_as_fast
                && !found.is_garbage
                && fault.likeness(fingerprint).is_some()
        };
        if objects > 0.0 && objects * (passes as f64) < TELLING_OBJECTS {
            Some(Blindness::TooShort)
        } else if self.rest.iter().any(keeps_pace) || self.same_code_keeps_as_much(other.side, finding) {
            Some(Blindness::StillGrows)
        } else if loops.is_some_and(|(_, mine)| self.memory_grows(mine, finding.resource, bytes)) {
            Some(Blindness::MemoryGrows)
        } else {
            None
        }
    }

    /// Whether a site at the leak's own place keeps about as much from each hit, up to its last. This needs no loop,
    /// and so holds even if the wrong one was judged.
    fn same_code_keeps_as_much(&self, other: Side, leak: &Finding) -> bool {
        let Some(site) = leak.sites.first().map(|&id| other.site(leak.process, id)) else { return false };
        let Some(leaked) = kept_per_late_hit(site) else { return false };
        let place = other.place(site);
        for process in &self.side.judgement.processes {
            for (id, mine) in self.side.sites(process.index) {
                if mine.resource != site.resource || mine.ignored || self.explained.contains(&(process.index, id)) {
                    continue;
                }
                let keeps_as_much = kept_per_late_hit(mine).is_some_and(|kept| kept >= AS_MUCH * leaked);
                if keeps_as_much && self.side.place(mine) == place {
                    return true;
                }
            }
        }
        false
    }

    /// Whether what the system counts rose late in a loop about as a leak of so many bytes a pass would make it.
    fn memory_grows(&self, pace: &Pace, resource: Resource, bytes_per_pass: f64) -> bool {
        let on_device = resource.is_device_memory();
        let measured = |sample: &Sample| match on_device {
            true => sample.books?.device,
            false => sample.books.map(|books| books.resident).or(sample.memory.map(|memory| memory.total())),
        };
        let ((start, end), passes) = pace.second_half();
        let timeline = &self.side.recording.processes[pace.process].timeline;
        let late = timeline.iter().filter(|sample| (start..=end).contains(&sample.time));
        let looks: Vec<(u64, u64)> = late.filter_map(|sample| Some((sample.time, measured(sample)?))).collect();
        let [(first_time, _), .., (last_time, _)] = looks[..] else { return false };
        // The least of each half is taken, so that a peak is not mistaken for growth. The two lie half the time apart.
        let (earlier, later) = looks.split_at(looks.len() / 2);
        let least = |looks: &[(u64, u64)]| looks.iter().map(|&(_, size)| size).min().unwrap_or(0) as f64;
        let passes = passes * last_time.saturating_sub(first_time) as f64 / (end - start).max(1) as f64 / 2.0;

        let leaks = self.side.judgement.findings.iter().filter(|found| found.class == Class::Leak);
        let known: f64 = leaks.map(Finding::cost).sum();
        let unexplained = least(later) - least(earlier) - known * passes;
        bytes_per_pass > 0.0 && unexplained >= NOTICEABLE_BYTES.max(AS_MUCH * bytes_per_pass * passes)
    }
}

/// By how much a site's floor rose with each hit in the second half of its hits, if it rose in both parts of that
/// half: in bytes, or in objects if those have no size.
fn kept_per_late_hit(site: &Site) -> Option<f64> {
    let size = |amount: Amount| if site.peak.bytes > 0 { amount.bytes } else { amount.objects };
    let until_last_hit = &site.points[..site.points.partition_point(|point| point.time <= site.span().1)];
    let floor_from =
        |hits: u64| until_last_hit.iter().filter(|point| point.hits >= hits).map(|point| size(point.low)).min();
    let (all, half) = (site.hits(), site.hits() / 2);
    let (middle, later, last) = (floor_from(all - half)?, floor_from(all - half / 2)?, floor_from(all)?);
    (middle < later && later < last).then(|| (last - middle) as f64 / (half as f64 * site.weight()))
}
