//! The books: what the system measures of a process, set against what its sites explain.

use crate::constants::{HUGE_BYTES, NOTICEABLE_RESIDENT_BYTES};
use crate::growth::{self, Trend};
use crate::loops::{Loop, Standing};
use crate::{Book, Class, Doubt, Finding, View};
use leakline_recording::{HeapMode, Memory, Process, Resource, Sample};

const BOOKS: [Book; 6] =
    [Book::Unexplained, Book::Allocator, Book::Private, Book::Shared, Book::Anonymous, Book::Device];

/// The last look at the memory before the process began to give it all up.
pub fn at_end(process: &Process) -> Option<Memory> {
    let ended = process.python.as_ref().and_then(|python| python.ended).unwrap_or(u64::MAX);
    process.timeline.iter().filter(|sample| sample.time <= ended).filter_map(|sample| sample.memory).next_back()
}

/// The figures that were still growing when the work ended, by much more than the findings do.
pub fn still_growing(view: &View, heap: HeapMode, loops: &[Loop], findings: &[Finding]) -> Vec<Doubt> {
    let growing = findings.iter().filter(|found| found.class == Class::Leak || found.undecided);
    let explained: f64 = growing.map(Finding::cost).sum();
    let working = || loops.iter().filter(|of| of.standing == Standing::Work);
    let doubt = |book: Book| {
        let (bytes, pace) =
            working().find_map(|of| growth(view, of, |sample| figure(view.process, heap, book, sample)))?;
        // An allocator spends up to a few times a tiny block's size on it.
        let is_more = pace > explained * if book == Book::Allocator { 4.0 } else { 0.5 };
        is_more.then_some(Doubt::BookGrows { book, bytes: bytes as u64, bytes_per_pass: Some(pace) })
    };
    let mut doubts: Vec<Doubt> = BOOKS.into_iter().filter_map(doubt).collect();
    // Shared memory that no hook saw is unexplained too, and is said once.
    if doubts.iter().any(|doubt| matches!(doubt, Doubt::BookGrows { book: Book::Shared, .. })) {
        doubts.retain(|doubt| !matches!(doubt, Doubt::BookGrows { book: Book::Unexplained, .. }));
    }
    doubts
}

/// Leaked blocks can pin far more free space than their own size, and the forecast must be for all of it.
pub fn with_measured_forecasts(mut findings: Vec<Finding>, books: &[Doubt]) -> Vec<Finding> {
    let pinned = books.iter().find_map(|doubt| match doubt {
        Doubt::BookGrows { book: Book::Allocator, bytes_per_pass, .. } => *bytes_per_pass,
        _ => None,
    });
    for leak in findings.iter_mut().filter(|found| found.resource == Resource::Heap) {
        let pace = leak.cost() + pinned.unwrap_or(0.0);
        leak.consequence.iter_mut().for_each(|forecast| forecast.passes = forecast.bytes as f64 / pace);
    }
    findings
}

fn figure(process: &Process, heap: HeapMode, book: Book, sample: &Sample) -> Option<u64> {
    match book {
        Book::Unexplained => Some(sample.memory?.unexplained),
        Book::Allocator => Some(sample.memory?.allocator),
        Book::Shared => Some(sample.books?.shared),
        Book::Anonymous => sample.books.filter(|_| heap == HeapMode::Off).map(|books| books.anonymous),
        Book::Device => sample.device_unexplained,
        // A page that is copied turns private, and was anonymous before. The figure begins far below zero.
        Book::Private => {
            let books = sample.books.filter(|_| process.forked_from.is_some())?;
            Some((1u64 << 48).saturating_add(books.private).saturating_sub(books.anonymous))
        }
    }
}

/// What a figure gained in a loop and its bytes a pass, if it had not levelled off.
fn growth(view: &View, of: &Loop, figure: impl Fn(&Sample) -> Option<u64>) -> Option<(f64, f64)> {
    let looks = view.process.timeline.iter().filter_map(|sample| Some((sample.time, figure(sample)?)));
    let curve = of.floor_of_looks(view, looks);
    let (trend, from) = growth::test(&curve, of.proof(1));
    let goes_on = match trend {
        Trend::Steady => curve.last() - curve.at(from) >= NOTICEABLE_RESIDENT_BYTES,
        Trend::Unsure | Trend::Filling => {
            let last_quarter = curve.last() - curve.at(0.75 * curve.end);
            curve.recurring_late_gain() >= HUGE_BYTES && last_quarter >= NOTICEABLE_RESIDENT_BYTES
        }
        Trend::Slowing | Trend::Stopped => false,
    };
    goes_on.then(|| (curve.gain(), curve.pace_from(from)))
}
