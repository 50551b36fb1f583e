//! Growth by owner. It lists those who do not leak too, since that is what ends an argument about whose fault it is.

use super::history::level;
use super::{Measure, View};
use leakline_recording::{Keeper, Resource};
use leakline_verdict::{Class, CountedLoop, Judgement, Owner, Role, hits_within};
use rustc_hash::FxHashMap;

/// What one program, library or driver did.
#[derive(Clone, Debug)]
pub struct OwnerGrowth {
    /// Who.
    pub owner: Owner,
    /// The worst that can be said of it.
    pub standing: Standing,
    /// The bytes of device memory that it leaks each pass.
    pub device_rate: f64,
    /// The bytes of host memory that it leaks each pass.
    pub host_rate: f64,
    /// The objects without a size, such as events, that it leaks each pass.
    pub object_rate: f64,
    /// The blocks and objects that it made while the program repeated its work, or without a loop, in the whole run.
    pub made: u64,
    /// The bytes that it held at the end of that, on the host and the devices.
    pub held_bytes: u64,
}

/// What the findings say of an owner, from the worst to the best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    /// It has a serious leak that counts.
    Leaks,
    /// It broke an API's rules.
    Misuses,
    /// It has a minor leak.
    Minor,
    /// It has a leak that is suppressed or under a threshold.
    Excused,
    /// Its growth can't be called a leak or a plateau yet.
    Undecided,
    /// It grew, and stopped or is about to.
    LevelsOff,
    /// No leak of its own was seen.
    Innocent,
}

/// The rows while they are being added up.
pub(super) struct Owners(FxHashMap<Owner, OwnerGrowth>);

impl Owners {
    pub fn of_findings(judgement: &Judgement) -> Owners {
        let mut owners = Owners(FxHashMap::default());
        for finding in &judgement.findings {
            let standing = match finding.class {
                _ if finding.excused.is_some() => Standing::Excused,
                Class::Leak if finding.is_minor() => Standing::Minor,
                Class::Leak => Standing::Leaks,
                Class::Misuse => Standing::Misuses,
                _ if finding.undecided => Standing::Undecided,
                Class::Plateau => Standing::LevelsOff,
                _ => continue,
            };
            let row = owners.row(finding.owner.clone());
            row.standing = row.standing.min(standing);
            if finding.class == Class::Leak {
                row.device_rate += finding.device_rate();
                match Measure::of(finding.resource) {
                    Some(Measure::Host) => row.host_rate += finding.rate.bytes,
                    Some(Measure::Objects) => row.object_rate += finding.rate.objects,
                    _ => {}
                }
            }
        }
        owners
    }

    fn row(&mut self, owner: Owner) -> &mut OwnerGrowth {
        self.0.entry(owner).or_insert_with_key(|owner| OwnerGrowth {
            owner: owner.clone(),
            standing: Standing::Innocent,
            device_rate: 0.0,
            host_rate: 0.0,
            object_rate: 0.0,
            made: 0,
            held_bytes: 0,
        })
    }

    /// Adds what each owner made and held in one process.
    pub fn add_sites(&mut self, view: &View, loops: &[CountedLoop], judgement: &Judgement) {
        // A leak's owner is not always whoever made the objects: it may have retained them.
        let leaks = judgement.leaks().filter(|leak| leak.process == view.index);
        let leaked: FxHashMap<_, _> = leaks.flat_map(|leak| leak.sites.iter().map(|&id| (id, &leak.owner))).collect();
        let start = loops.iter().map(|found| found.span.0).min().unwrap_or(0);
        let end = loops.iter().map(|found| found.span.1).max().unwrap_or(view.process.events);
        for (id, site) in view.sites().filter(|(_, site)| Measure::of(site.resource).is_some()) {
            let owner = leaked.get(&id).map_or_else(|| view.maker(id).owner.clone(), |&owner| owner.clone());
            // What libc or the loader does for a driver, with no frame of the driver's in between, is nobody's.
            if owner.role == Role::Driver && !leaked.contains_key(&id) && !view.maker(id).is_in_stack {
                continue;
            }
            let row = self.row(owner);
            if site.keeper == Keeper::Program {
                row.made = row.made.saturating_add((hits_within(site, (start, end)) * site.weight()).round() as u64);
            }
            let is_counted_elsewhere = view.process.is_counted_elsewhere(site) || site.resource == Resource::Pool;
            let is_memory = leaked.contains_key(&id) || !view.is_address_space(id);
            if is_memory && !is_counted_elsewhere {
                row.held_bytes = row.held_bytes.saturating_add(level(site, end, Measure::Host) as u64);
            }
        }
    }

    /// The rows that have something to say, the worst first.
    pub fn ranked(self) -> Vec<OwnerGrowth> {
        let mut rows: Vec<_> = self.0.into_values().collect();
        rows.retain(|row| row.standing != Standing::Innocent || row.made > 0 || row.held_bytes > 0);
        rows.sort_by(|a, b| {
            let rate = |row: &OwnerGrowth| row.device_rate + row.host_rate + row.object_rate;
            let size = |row: &OwnerGrowth| (row.made, row.held_bytes);
            let worse = a.standing.cmp(&b.standing).then(rate(b).total_cmp(&rate(a)));
            worse.then(size(b).cmp(&size(a))).then(a.owner.cmp(&b.owner))
        });
        rows
    }
}
