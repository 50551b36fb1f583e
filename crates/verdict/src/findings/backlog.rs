//! Memory that waits with commands, and comes back when they have run.

use super::{Gathered, finding, take_groups};
use crate::growth::{Curve, Floor, Growth, Rising, Trend};
use crate::loops::Loop;
use crate::loops::clock::hits_within;
use crate::{Class, Finding, Rate, Undecided, View};
use leakline_model::Trait;
use leakline_recording::{Amount, HeldBy, HolderKind, Keeper, Site, SiteId};
use std::cmp::Reverse;

/// A queue that is never deeper than this has no backlog. The agent learns of only one command's end in 16.
const DEPTH: u64 = 20;

/// What piles up through a whole loop.
pub struct Waiting(Vec<(SiteId, Growth)>);

impl Waiting {
    /// How fast it all grows. What rose in a few bursts has no pace, so its mean is taken.
    pub fn rate(&self) -> Rate {
        let mut sum = Rate::default();
        for (_, Growth { floor, rate, .. }) in &self.0 {
            let mean = |curve: &Curve| curve.gain() / curve.end;
            sum += Rate { bytes: rate.bytes.max(mean(&floor.bytes)), objects: rate.objects.max(mean(&floor.objects)) };
        }
        sum
    }
}

fn is_deep(site: &Site) -> bool {
    site.resource.is_command() && site.queue_depth >= DEPTH
}

/// Takes the commands, and what they keep, out of `rising`.
pub fn take(view: &View, of: &Loop, rising: &mut Rising) -> Waiting {
    let commands = || {
        rising
            .iter()
            .filter(|(id, growth)| is_deep(view.site(**id)) && growth.floor.objects.gain() >= DEPTH as f64 / 2.0)
    };
    // However few the commands, the driver has to keep the released buffers that they use.
    let keep_buffers =
        rising.iter().any(|(&id, growth)| view.site(id).keeper == Keeper::Command && growth.rate.bytes > 0.0);
    let pile_up = keep_buffers || commands().any(|(_, growth)| growth.trend != Trend::Stopped);
    // A program that keeps each command's event until the command has run is only waiting too.
    let stalled: Vec<&Site> = commands()
        .filter(|(id, growth)| growth.floor.objects.gain() * 2.0 >= hits_within(view.site(**id), of.span))
        .map(|(&id, _)| view.site(id))
        .collect();
    let waits = |id: SiteId, _: &Growth| {
        let site = view.site(id);
        let is_their_event = site.resource.has(Trait::Completion)
            && site.left().objects == 0
            && stalled.iter().any(|command| command.stack == site.stack);
        (site.resource.is_command() || site.keeper == Keeper::Command || is_their_event).then_some(())
    };
    let taken = take_groups(rising, waits).into_iter().flatten();
    Waiting(taken.filter(|_| pile_up).collect())
}

fn backlog(view: &View, gathered: &mut Gathered, during: impl Fn(&Site) -> bool) -> Option<Finding> {
    let sites = || view.sites().filter(|(id, site)| during(site) && !gathered.explained.contains(id));
    let mut commands: Vec<SiteId> = sites().filter(|(_, site)| is_deep(site)).map(|(id, _)| id).collect();
    commands.sort_by_key(|&id| Reverse(view.site(id).peak.objects));
    let depth = commands.iter().map(|&id| view.site(id).queue_depth).max()?;
    let kept: Amount = sites().filter(|(_, site)| site.keeper == Keeper::Command).map(|(_, site)| site.peak).sum();
    gathered.explained.extend(&commands);
    let held = Amount { objects: depth, bytes: kept.bytes };
    let held_by = Some(HeldBy { kind: HolderKind::Command, ..HeldBy::default() });
    Some(Finding { held, held_by, peak_depth: Some(depth), ..finding(view, Class::Backlog, commands) })
}

pub fn report(view: &View, of: &Loop, waiting: Waiting, driver_host_rate: f64, gathered: &mut Gathered) {
    let Some(finding) = backlog(view, gathered, |site| hits_within(site, of.span) >= 1.0) else { return };
    let commands = || waiting.0.iter().filter(|(id, _)| view.site(*id).resource.is_command());
    let rate = Rate {
        objects: commands().map(|(_, growth)| growth.rate.objects).sum(),
        bytes: waiting.0.iter().map(|(_, growth)| growth.rate.bytes).sum(),
    };
    let floor = Floor::sum(commands().map(|(_, growth)| &growth.floor)).objects.drawn();
    let still_waits = |&id: &SiteId| {
        let site = view.site(id);
        !site.resource.has(Trait::Bounded) && site.left().objects >= DEPTH.max(site.peak.objects / 2)
    };
    let doubt = commands().any(|(id, growth)| growth.leaks() && still_waits(id)).then_some(Undecided::NeverDrained);
    gathered
        .add(Finding { passes: Some(of.passes), span: Some(of.span), rate, floor, driver_host_rate, ..finding }, doubt);
}

pub fn outside_loops(view: &View, gathered: &mut Gathered) {
    let found = backlog(view, gathered, |_| true);
    gathered.findings.extend(found);
}
