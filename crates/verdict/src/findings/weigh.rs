//! Steady growth is a leak, unless what holds it is bounded or the loop was not the program's work.

use super::Gathered;
use crate::constants::{CLEARLY_LONGER, CLOSING_MS, LARGEST_CACHE_BYTES, NEARLY_FULL, ONLY_FILLING_SHARE, SLIGHT};
use crate::growth::level;
use crate::loops::{self, Loop, Standing, wall};
use crate::{Class, Finding, Undecided, View};
use leakline_recording::{Amount, HeldBy, Resource, SiteId};
use rustc_hash::FxHashSet;

/// What a loop that does nothing but fill builds is, up to this size, the table of a tool that does its work once.
const SMALL_TABLE_BYTES: u64 = 256 << 10;
/// A dictionary that has just been enlarged has this much room for each of its entries.
const TABLE_BYTES_FOR_AN_ENTRY: f64 = 128.0;

enum Outcome {
    Leak,
    Harmless,
    Undecided(Undecided),
}

/// The finding as it stands, and why it is in doubt if it is.
pub fn leak(view: &View, of: &Loop, finding: Finding) -> (Finding, Option<Undecided>) {
    let held_by = finding.sites.iter().find_map(|&id| view.site(id).held_by.clone());
    let finding = Finding { held_by, ..finding };
    match outcome(view, of, &finding) {
        Outcome::Leak => (finding, None),
        Outcome::Harmless => (Finding { class: Class::Plateau, ..finding }, None),
        Outcome::Undecided(why) => (Finding { class: Class::Plateau, ..finding }, Some(why)),
    }
}

/// Growth that is in doubt by its own shape is a leak if it lies in a container that leaks.
pub fn with_holders_of_leaks(view: &View, gathered: &mut Gathered) {
    let holder =
        |finding: &Finding| view.site(*finding.sites.first()?).held_by.as_ref().filter(|held_by| held_by.is_of_most());
    let leaks = gathered.findings.iter().filter(|finding| finding.class == Class::Leak);
    let leaking: FxHashSet<&str> = leaks.filter_map(|leak| holder(leak)?.container_name()).collect();
    let is_leaking = |held_by: &&HeldBy| held_by.container_name().is_some_and(|name| leaking.contains(name));
    gathered.undecided.retain(|&(index, why)| {
        let finding = &mut gathered.findings[index];
        let held_by = holder(finding).filter(is_leaking);
        let is_part = held_by.is_some() && matches!(why, Undecided::StillFilling | Undecided::TooFewSteps);
        if is_part {
            (finding.class, finding.undecided, finding.slowing, finding.held_by) =
                (Class::Leak, false, false, held_by.cloned());
        }
        !is_part
    });
}

/// Whether something other than its trend shows growth to be no leak.
pub fn is_harmless(view: &View, of: &Loop, finding: &Finding) -> bool {
    let is_excused_by_loop = match of.standing {
        Standing::Work => false,
        Standing::Brief => finding.is_small() && !finding.lost,
        Standing::Unsure => finding.is_small(),
        Standing::SetUp => finding.is_small() || !finding.lost,
    };
    is_within_stated_bound(view, of, finding)
        || is_excused_by_loop
        || is_filled_buffer(view, of, finding)
        || is_given_back(view, of, finding)
}

fn outcome(view: &View, of: &Loop, finding: &Finding) -> Outcome {
    let is_collected =
        |&frame: &u32| view.stacks.module(frame).is_some_and(|module| view.names.collected_runtimes.has(module.name()));
    let at_exit = |id: SiteId| view.site(id).point_at(view.end_of_work());
    let was_freed = finding.sites.iter().all(|&id| at_exit(id).is_some_and(|point| point.live == Amount::default()));
    let is_small_table =
        of.kept >= ONLY_FILLING_SHARE && finding.resource.is_host_memory() && finding.held.bytes < SMALL_TABLE_BYTES;
    if is_harmless(view, of, finding) {
        Outcome::Harmless
    } else if finding.resource.is_host_memory()
        && !finding.lost
        && view.own_stack(finding.sites[0]).first().is_some_and(is_collected)
    {
        if finding.is_small() { Outcome::Harmless } else { Outcome::Undecided(Undecided::CollectedHeap) }
    } else if finding.resident && finding.resource != Resource::Mmap {
        Outcome::Undecided(Undecided::BlockFilling)
    } else if of.standing == Standing::Unsure && !finding.lost && !(of.launches && finding.device_rate() > 0.0) {
        Outcome::Undecided(Undecided::KeptByEarlierWork)
    } else if is_small_table && was_freed && !of.launches && !of.is_marked {
        Outcome::Undecided(Undecided::BuiltAndFreed)
    } else {
        Outcome::Leak
    }
}

/// Whether its holder states a bound that explains it. Growth in more passes than there is room for entries is inside
/// the entries, and a bound that no machine could reach is none.
fn is_within_stated_bound(view: &View, of: &Loop, finding: &Finding) -> bool {
    // The largest site speaks for the finding. A folded one has many holders, of which only one is known.
    let largest = view.site(finding.sites[0]);
    let bound = largest.held_by.as_ref().and_then(|held_by| held_by.bound).filter(|_| largest.folded.is_none());
    let entries = match finding.rate.objects > 0.0 {
        true => (finding.held.objects as f64 / finding.rate.objects.max(1.0)).min(of.passes as f64),
        // A table that is enlarged is the holder's own, and has a word or more for each entry.
        false => finding.held.bytes as f64 / TABLE_BYTES_FOR_AN_ENTRY,
    };
    let bytes_when_full = |bound: u64| finding.held.bytes as f64 * bound as f64 / entries.max(1.0);
    bound.is_some_and(|bound| entries <= bound as f64 && bytes_when_full(bound) <= LARGEST_CACHE_BYTES)
}

/// Whether it is the pages of a buffer that was made beforehand, and that the loop has just about filled.
fn is_filled_buffer(view: &View, of: &Loop, finding: &Finding) -> bool {
    let asked_for = |time: u64| {
        finding.sites.iter().map(|&id| level(view.site(id), time, of.span.1).bytes).fold(0, u64::saturating_add)
    };
    // The last look may have come well before the last pass.
    let by_the_end = finding.rate.bytes * of.passes as f64;
    let (before, after) = (asked_for(of.time_of(view, 1.0)), asked_for(of.span.1));
    // Several extents of one allocator are judged as one site's, and hold more than that site asked for.
    let fits = finding.held.bytes <= before.saturating_add(before / 16);
    finding.resident
        && after <= before
        && fits
        && by_the_end.max(finding.held.bytes as f64) >= NEARLY_FULL * before as f64
}

/// Whether the program freed it and went on working. What only its exit frees may still be a leak.
fn is_given_back(view: &View, of: &Loop, finding: &Finding) -> bool {
    let site = view.site(finding.sites[0]);
    let at_end = level(site, of.span.1, of.span.1);
    let has_at_most = |amount: Amount, part: f64| {
        amount.bytes as f64 <= part * at_end.bytes as f64 && amount.objects as f64 <= part * at_end.objects as f64
    };
    let mut after_loop = site.points.iter().filter(|point| point.time >= of.span.1);
    let began = after_loop.find(|point| has_at_most(point.low, 1.0 - 1.0 / SLIGHT));
    let Some(began) = began.filter(|_| !of.is_marked && has_at_most(site.left(), 1.0 / SLIGHT)) else { return false };
    let went_on_ms = |until: u64| wall::duration_ms(view.process, (began.time, until));
    let mut work_ms = went_on_ms(loops::last_tick(view, |_| true));
    // The libraries around a device have loops of their own as they close its window and unload its driver.
    if of.calls_device && work_ms < CLOSING_MS {
        let is_work = |id: SiteId| view.site(id).resource == Resource::Call || loops::is_made_by_user(view, id);
        work_ms = went_on_ms(loops::last_tick(view, is_work));
    }
    work_ms * CLEARLY_LONGER >= of.duration_ms
}
