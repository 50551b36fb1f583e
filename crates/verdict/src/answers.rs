//! Much memory that is no leak, and that its user still needs an answer for.

use crate::constants::{HUGE_BYTES, LARGE_BYTES, MIN_PASSES, SLIGHT};
use crate::loops::clock::hits_within;
use crate::loops::{Loop, Standing};
use crate::{Answer, Book, Class, Doubt, Finding, Reason, View};
use leakline_recording::{Amount, FrameId, HolderKind, Resource, Site, cells, file_name, is_much_garbage};
use std::collections::BTreeMap;

/// A cache of this size gets an answer even if it was full before the work began.
const LARGE_CACHE_BYTES: u64 = 256 << 20;

/// The innermost line of the user's, or failing that, of the owner's: `train.py:14`.
fn line(view: &View, stack: &[FrameId]) -> Option<String> {
    let own = || stack.iter().find(|&&id| !view.stacks.is_plumbing(id));
    let frame = view.stacks.frame(*stack.iter().find(|&&id| view.stacks.is_program(id)).or_else(own)?);
    match (&frame.file, frame.line) {
        (Some(file), Some(line)) => cells::place(file, Some(line)).or(Some(format!("{}:{line}", file_name(file)))),
        _ => frame.function.clone(),
    }
}

fn answer(view: &View, reason: Reason, site: &Site, bytes: u64) -> Answer {
    Answer { reason, bytes, is_on_device: site.resource.is_device_memory(), line: line(view, &site.stack) }
}

pub fn of_process(view: &View, loops: &[Loop], findings: &[Finding], books: &[Doubt]) -> Vec<Answer> {
    let mut answers: Vec<Answer> = garbage(view).into_iter().collect();
    // Garbage that is freed all at once leaves holes, and has its own remedy.
    answers.extend(holes(view, loops, findings, books).filter(|_| answers.iter().all(|garbage| garbage.is_on_device)));
    answers.extend(caches(view, loops, findings));
    answers
}

/// The line whose objects waited for Python's collector in the greatest amount.
fn garbage(view: &View) -> Option<Answer> {
    let mut by_line = BTreeMap::<_, (u64, &Site)>::new();
    for (_, site) in view.sites().filter(|(_, site)| is_much_garbage(site.resource, site.most_garbage)) {
        let (sum, _) = by_line.entry((site.resource.is_device_memory(), line(view, &site.stack))).or_insert((0, site));
        *sum = sum.saturating_add(if site.hits() >= MIN_PASSES { site.most_garbage } else { 0 });
    }
    let waited = by_line.into_iter().filter(|(_, (bytes, _))| *bytes > 0);
    let (_, (bytes, site)) = waited.max_by_key(|((is_on_device, _), (bytes, _))| (*is_on_device, *bytes))?;
    let cycle =
        site.held_by.iter().filter(|held_by| held_by.kind == HolderKind::Cycle).flat_map(|held_by| &held_by.path);
    Some(answer(view, Reason::Garbage { cycle: cycle.filter_map(|step| step.name.clone()).collect() }, site, bytes))
}

/// A heap that fragments with no leak to pin it has its holes from the line that makes and frees the most.
fn holes(view: &View, loops: &[Loop], findings: &[Finding], books: &[Doubt]) -> Option<Answer> {
    let bytes = books.iter().find_map(|doubt| match doubt {
        Doubt::BookGrows { book: Book::Allocator, bytes, .. } => Some(*bytes),
        _ => None,
    });
    let work = loops.iter().find(|of| of.standing == Standing::Work)?;
    let turnover =
        |site: &Site| hits_within(site, work.span) * site.peak.bytes as f64 / site.peak.objects.max(1) as f64;
    let heap = view.sites().map(|(_, site)| site).filter(|site| site.resource == Resource::Heap);
    let busiest = heap.max_by(|a, b| turnover(a).total_cmp(&turnover(b)))?;
    Some(answer(view, Reason::Holes, busiest, bytes.filter(|_| findings.iter().all(|found| found.pinned_rate == 0.0))?))
}

/// The known caches, and those whose holders state a bound, that hold much or were seen to fill during the work. Every
/// program has some that are made as it starts.
fn caches(view: &View, loops: &[Loop], findings: &[Finding]) -> Vec<Answer> {
    let is_bounded = |found: &&Finding| matches!(found.class, Class::Plateau | Class::Unreleased) && !found.undecided;
    let mut by_cache = BTreeMap::<_, Vec<(u64, &Site)>>::new();
    for finding in findings.iter().filter(is_bounded).filter(|found| !found.is_garbage) {
        let bound =
            finding.held_by.as_ref().and_then(|held_by| Some((held_by.container_name()?.to_owned(), held_by.bound?)));
        if let Some((holder, entries)) = bound {
            by_cache
                .entry(Reason::Bound { holder, entries })
                .or_default()
                .push((finding.held.bytes, view.site(finding.sites[0])));
            continue;
        }
        for site in finding.sites.iter().map(|&id| view.site(id)).filter(|site| site.peak.bytes as f64 >= LARGE_BYTES) {
            let functions = || view.stacks.functions(&site.stack);
            let known = view.names.caches.iter().find(|cache| functions().any(|name| cache.functions.has(name)));
            let reason = known.map(|cache| Reason::Cache { holds: cache.holds.clone(), remedy: cache.remedy.clone() });
            let held = site.point_at(view.end_of_work()).map_or(0, |point| point.live.bytes);
            reason.into_iter().for_each(|reason| by_cache.entry(reason).or_default().push((held, site)));
        }
    }
    let summed = |(reason, mut parts): (Reason, Vec<(u64, &Site)>)| {
        let &(_, largest) = parts.iter().max_by_key(|(bytes, _)| *bytes)?;
        parts.retain(|(_, site)| site.resource.is_device_memory() == largest.resource.is_device_memory());
        let bytes = parts.iter().fold(0u64, |sum, (bytes, _)| sum.saturating_add(*bytes));
        let early = loops.first().map_or(0, |main| main.time_of(view, main.passes as f64 / SLIGHT));
        let held_early =
            parts.iter().filter_map(|(_, site)| site.point_at(early)).map(|point| point.live).sum::<Amount>().bytes;
        (bytes >= LARGE_CACHE_BYTES || bytes.saturating_sub(held_early) as f64 >= HUGE_BYTES)
            .then(|| answer(view, reason, largest, bytes))
    };
    by_cache.into_iter().filter_map(summed).collect()
}

/// A forked worker copies the pages of the objects that it touches, and those of the parent's most numerous are many.
pub fn copied_pages(parent: Option<&View>, bytes: u64) -> Answer {
    fn is_data(view: &View, site: &Site) -> bool {
        site.resource == Resource::Heap && site.stack.iter().any(|&id| view.stacks.is_program(id))
    }
    let most_numerous = |view: &View| {
        let loaded = view.sites().filter(|(id, site)| !view.blame(*id).at_start_or_end && is_data(view, site));
        let (_, site) = loaded.max_by_key(|(_, site)| site.estimate(site.peak).objects)?;
        line(view, &site.stack).filter(|_| site.peak.bytes >= bytes / 8)
    };
    Answer { reason: Reason::PagesCopied, bytes, is_on_device: false, line: parent.and_then(most_numerous) }
}
