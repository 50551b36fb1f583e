//! The books: what the system measures of a process, set against what its sites explain.

use crate::constants::*;
use crate::findings::is_object;
use crate::growth::{self, Curve, Rise, Trend};
use crate::loops::{Loop, Standing};
use crate::{Book, Class, Doubt, Finding, View};
use leakline_recording::{Books, HeapMode, Process, Resource, Run, Sample};

const BOOKS: [Book; 5] = [Book::Unexplained, Book::Allocator, Book::Shared, Book::Anonymous, Book::Device];

/// The last look at the memory before the process began to give it all up.
pub fn at_end(process: &Process) -> Option<&Sample> {
    let ended = process.python.as_ref().and_then(|python| python.ended).unwrap_or(u64::MAX);
    process.timeline.iter().rfind(|sample| sample.time <= ended && sample.memory.is_some())
}

/// The figures that were still growing when the work ended, by much more than the findings do.
pub fn still_growing(view: &View, run: &Run, loops: &[Loop], findings: &[Finding]) -> Vec<Doubt> {
    let heap = run.heap;
    let growing = findings.iter().filter(|found| found.class == Class::Leak || found.undecided);
    let explained: f64 = growing.clone().map(Finding::cost).sum();
    let is_mapping = |found: &&Finding| matches!(found.resource, Resource::Mmap | Resource::FileMapping);
    let mapped: f64 = growing.filter(is_mapping).map(Finding::cost).sum();
    let working = || loops.iter().filter(|of| of.standing == Standing::Work);
    let in_loops = |book: Book| {
        let looks =
            || view.process.timeline.iter().filter_map(|sample| Some((sample.time, figure(heap, book, sample)?)));
        let by_looks = working().find_map(|of| unbounded(&of.floor_of_looks(view, looks()), of.proof(1)));
        let by_samples = || working().filter(|_| book == Book::Unexplained).find_map(|of| between_looks(view, of));
        let (bytes, pace) = by_looks.or_else(by_samples)?;
        if book == Book::Allocator && !working().any(|of| is_fragmented(view, of, bytes)) {
            return None;
        }
        // An allocator spends up to a few times a tiny block's size on it.
        let is_more = pace > explained * if book == Book::Allocator { 4.0 } else { 0.5 };
        // Unlike the other figures, shared memory includes the pages of the mappings that are findings.
        let is_more = is_more && (book != Book::Shared || pace > 1.5 * mapped);
        is_more.then_some(Doubt::BookGrows { book, bytes: bytes as u64, bytes_per_pass: Some(pace) })
    };
    let mut doubts: Vec<Doubt> = BOOKS.into_iter().filter_map(in_loops).collect();
    // Shared memory that no hook saw is unexplained too, and is said once.
    if doubts.iter().any(|doubt| matches!(doubt, Doubt::BookGrows { book: Book::Shared, .. })) {
        doubts.retain(|doubt| !matches!(doubt, Doubt::BookGrows { book: Book::Unexplained, .. }));
    } else if mapped == 0.0 {
        doubts.extend(piled_up_segments(view));
    }
    doubts.extend(working().find_map(|of| held_up(view, of, run)));
    if heap != HeapMode::Off && working().next().is_none() {
        doubts.extend(touched_pages(view));
    }
    doubts
}

/// What unexplained memory gained and its pace, in a loop that was over before the looks could show a trend. The looks
/// then say how much of the growth is unexplained, and the samples between them whether it went on.
fn between_looks(view: &View, of: &Loop) -> Option<(f64, f64)> {
    let samples = || view.process.timeline.iter().filter(|sample| sample.time <= view.end_of_work());
    let looks = || samples().filter_map(|sample| Some((sample.time, sample.memory?.unexplained as f64)));
    let (start, end) = of.span;
    let before = looks().rfind(|&(time, _)| time <= start).or(looks().next())?.1;
    let after = looks().find(|&(time, _)| time >= end).or(looks().next_back())?.1;
    let growth = unbounded(&floor_in_place_of_looks(view, of)?, of.proof(1));
    growth.filter(|&(bytes, _)| after - before >= HUGE_BYTES.max(bytes / 2.0))
}

/// The floor of all memory beside the live heap, if a loop has too few looks to show a trend and enough samples.
fn floor_in_place_of_looks(view: &View, of: &Loop) -> Option<Curve> {
    let is_inside = |sample: &&Sample| of.span.0 < sample.time && sample.time <= of.span.1;
    let inside = || view.process.timeline.iter().filter(is_inside);
    let levels = || inside().filter(|sample| sample.beside_heap > 0).map(|sample| (sample.time, sample.beside_heap));
    let looks = inside().filter(|sample| sample.memory.is_some()).count();
    (looks < MIN_RISES && levels().count() >= MIN_RISES).then(|| of.floor_of_looks(view, levels()))
}

/// Whether most of a loop went by between two samples that are seconds apart, as when leakline alone is stopped. The
/// events wait in their rings, but what grew past the hooks meanwhile shows as one step or not at all.
fn held_up(view: &View, of: &Loop, run: &Run) -> Option<Doubt> {
    /// Samples are some tens of milliseconds apart, or in a long run, a hundredth of its length.
    const LEAST_SECONDS: f64 = 2.0;
    let samples = view.process.timeline.iter().map(|sample| (sample.time, sample.wall_ms as f64 / 1000.0));
    // Only of the process that was started is it known when it ended.
    let end = view.process.is_root.then_some((view.process.events, run.seconds));
    let moments: Vec<(u64, f64)> = [(0, 0.0)].into_iter().filter(|_| end.is_some()).chain(samples).chain(end).collect();
    let whole_seconds = moments.last()?.1 - moments.first()?.1;
    moments.windows(2).find_map(|pair| {
        let ((from, began), (to, ended)) = (pair[0], pair[1]);
        let missed = to.min(of.span.1).saturating_sub(from.max(of.span.0));
        let seconds = ended - began;
        let is_most = missed > of.span.1.saturating_sub(of.span.0) / 2 && seconds * SLIGHT >= whole_seconds;
        (is_most && seconds >= LEAST_SECONDS).then_some(Doubt::HeldUp { seconds })
    })
}

/// Whether so many more bytes of free space are a cost. They are not if they only took the place of live blocks, as
/// when a queue drains. And it is usual for a busy heap to come to have as much free as live.
fn is_fragmented(view: &View, of: &Loop, bytes: f64) -> bool {
    let looks = || view.process.timeline.iter().filter_map(|sample| Some((sample.time, sample.memory?)));
    let whole =
        of.floor_of_looks(view, looks().map(|(time, memory)| (time, memory.heap.saturating_add(memory.allocator))));
    let live = looks().rfind(|&(time, _)| time <= of.span.1).map_or(0, |(_, memory)| memory.heap);
    // A few looks can each happen to find more of free space that comes and goes.
    let gain = floor_in_place_of_looks(view, of).map_or(whole.gain(), |floor| floor.gain().min(whole.gain()));
    gain * 2.0 >= bytes && bytes >= USUAL_FREE_BYTES.min(live as f64)
}

/// Leaked blocks can pin far more free space than their own size. The leak that leaves the most blocks is put down for
/// that. Python's own objects lie apart from the heap, and pin none of it.
pub fn with_pinned_holes(view: &View, mut findings: Vec<Finding>, books: &[Doubt]) -> Vec<Finding> {
    let pinned = books.iter().find_map(|doubt| match doubt {
        Doubt::BookGrows { book: Book::Allocator, bytes_per_pass, .. } => *bytes_per_pass,
        _ => None,
    });
    let is_in_arenas = |leak: &Finding| is_object(view, leak.sites[0]) && leak.rate.bytes <= 512.0 * leak.rate.objects;
    let can_pin = |found: &&mut Finding| {
        found.class == Class::Leak
            && found.resource == Resource::Heap
            && found.rate.objects > 0.0
            && !is_in_arenas(found)
    };
    if let Some(leak) = findings.iter_mut().filter(can_pin).max_by(|a, b| a.rate.objects.total_cmp(&b.rate.objects)) {
        leak.pinned_rate = pinned.unwrap_or(0.0);
    }
    findings
}

fn figure(heap: HeapMode, book: Book, sample: &Sample) -> Option<u64> {
    match book {
        Book::Unexplained => Some(sample.memory?.unexplained),
        Book::Allocator => Some(sample.memory?.allocator),
        Book::Shared => sample.books.map(|books| books.shared.max(books.segments)),
        Book::Anonymous => sample.books.filter(|_| heap == HeapMode::Off).map(|books| books.anonymous),
        Book::Device => sample.device_unexplained,
    }
}

/// What a figure gained and its pace, if it had not levelled off.
fn unbounded(curve: &Curve, proof: growth::Proof) -> Option<(f64, f64)> {
    let (trend, from) = growth::test_looks(curve, proof);
    let last_quarter = curve.last() - curve.at(0.75 * curve.end);
    let has_pace_left = last_quarter >= NOTICEABLE_RESIDENT_BYTES.max(curve.gain() / SLIGHT);
    let is_huge = curve.recurring_late_gain() >= HUGE_BYTES && has_pace_left;
    let goes_on = match trend {
        Trend::Steady => curve.last() - curve.at(from) >= NOTICEABLE_RESIDENT_BYTES,
        Trend::Unsure | Trend::Filling => is_huge,
        Trend::Stopped | Trend::Slowing => false,
    };
    goes_on.then(|| (curve.gain(), curve.pace_from(from)))
}

/// The bytes of a forked worker's copies of its parent's pages, if they were many and went on coming. A page that
/// is copied turns private, and was anonymous before.
pub fn copied_pages(processes: &[Process], worker: &Process) -> Option<u64> {
    let parent = processes.iter().find(|parent| Some(parent.pid) == worker.forked_from)?;
    let born_ms = worker.timeline.first()?.wall_ms;
    let shared =
        |sample: &Sample| sample.books.map(|books| (sample.wall_ms, books.anonymous as f64 - books.private as f64));
    let looks: Vec<(u64, f64)> = worker.timeline.iter().filter_map(shared).collect();
    let [first, .., last] = looks[..] else { return None };
    // The first look at a fork comes late. At its birth it shared all that it and its parent both had by the next look.
    let anonymous = |process: &Process| {
        process
            .timeline
            .iter()
            .filter(|sample| sample.wall_ms >= born_ms)
            .find_map(|sample| Some(sample.books?.anonymous))
    };
    let at_birth = (anonymous(parent).min(anonymous(worker)).unwrap_or(0) as f64).max(first.1);
    let middle = looks.iter().rfind(|look| look.0 <= born_ms.midpoint(last.0)).unwrap_or(&first);
    let (bytes, late_bytes) = (at_birth - last.1, middle.1 - last.1);
    (bytes >= COPIED_BYTES && late_bytes >= HUGE_BYTES).then_some(bytes as u64)
}

/// Named shared memory that piled up all through a process's life. Workers leave it while their parent only waits for
/// them, and so has no loop to measure it by.
fn piled_up_segments(view: &View) -> Option<Doubt> {
    let samples = view.process.timeline.iter().filter(|sample| sample.time <= view.end_of_work());
    let rise = |sample: &Sample| Some(Rise { pass: sample.wall_ms as f64, level: sample.books?.segments as f64 });
    let mut looks: Vec<Rise> = samples.filter_map(rise).collect();
    growth::lower_to_floor(&mut looks);
    let (born, end) = (looks.first()?.pass, looks.last()?.pass);
    let since_birth = looks.iter().map(|look| Rise { pass: look.pass - born, ..*look });
    let curve = Curve::new(since_birth, 0.0, end - born);
    // What its own sites hold has been judged with them, perhaps as set-up.
    let own = view.sites().filter(|(_, site)| site.resource == Resource::FileMapping);
    let own_bytes: f64 = own.map(|(_, site)| site.peak.bytes as f64).sum();
    let (bytes, _) = unbounded(&curve, growth::Proof::for_rank(1)).filter(|&(bytes, _)| bytes > 2.0 * own_bytes)?;
    Some(Doubt::BookGrows { book: Book::Shared, bytes: bytes as u64, bytes_per_pass: None })
}

/// Pages that a process touched all through its life with hardly a call that could be seen, so that no loop shows.
fn touched_pages(view: &View) -> Option<Doubt> {
    let samples = || view.process.timeline.iter().filter(|sample| sample.time <= view.end_of_work());
    let looks: Vec<(&Sample, Books)> = samples().filter_map(|sample| Some((sample, sample.books?))).collect();
    let (born, last) = (looks.first()?.0, looks.last()?.0);
    let rise = |&(sample, books): &(&Sample, Books)| Rise {
        pass: sample.wall_ms.saturating_sub(born.wall_ms) as f64,
        level: books.anonymous.saturating_add(books.shared) as f64,
    };
    let curve = Curve::new(looks.iter().map(rise), 0.0, last.wall_ms.saturating_sub(born.wall_ms) as f64);
    let late_events = last.time.saturating_sub(looks[looks.len() / 2].0.time);
    let is_quiet = curve.rises.len() >= MIN_RISES && late_events as f64 * LARGE_BYTES <= curve.late_gain();
    let (bytes, _) =
        unbounded(&curve, growth::Proof::for_rank(1)).filter(|_| is_quiet && curve.gain() >= HUGE_BYTES)?;
    Some(Doubt::BookGrows { book: Book::Unexplained, bytes: bytes as u64, bytes_per_pass: None })
}
