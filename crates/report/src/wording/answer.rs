//! The answers for much memory that is no leak: its size, its line and the remedy.

use crate::words::{bytes, count};
use leakline_verdict::{Answer, Reason};

const LEAD: &str = "Not a leak: ";

/// Parts the answers among some notes from the others.
pub fn apart(notes: Vec<String>) -> (Vec<String>, Vec<String>) {
    notes.into_iter().partition(|note| note.starts_with(LEAD))
}

pub fn in_words(answer: &Answer) -> String {
    let size = bytes(answer.bytes as f64);
    let amount = format!("{size} of {} memory", if answer.is_on_device { "device" } else { "host" });
    let with_line = |words: &str| answer.line.as_ref().map(|line| words.replace("LINE", line)).unwrap_or_default();
    let from = with_line(" from LINE");
    match &answer.reason {
        Reason::Garbage { cycle } => {
            let cycle = cycle.first().map(|first| format!(": {} → {first}", cycle.join(" → "))).unwrap_or_default();
            format!(
                "{LEAD}up to {amount}{from} waited in reference cycles for Python's collector{cycle}. Break the cycle, or make one link a weakref, and it is freed at once."
            )
        }
        Reason::Holes => format!(
            "{LEAD}{size} of the heap is free, in holes between live blocks.{}",
            with_line(" The most bytes come and go at LINE, so reuse those buffers.")
        ),
        Reason::PagesCopied => format!(
            "{LEAD}a forked worker's private memory grew by {size}, as copy-on-write gave it its own copy of its parent's pages. That ends when all are copied, in every worker. {}",
            match &answer.line {
                Some(line) => format!(
                    "The parent's most numerous objects are from {line}. In Python, even reading an object writes to it: keep large data in arrays, not in lists of objects."
                ),
                None => "Let the workers only read what they inherit, or put it in shared memory. In Python, reading an object writes to it, but reading an array's elements does not.".into(),
            }
        ),
        Reason::Bound { holder, entries } => format!(
            "{LEAD}{amount}{from} is in {}, which holds at most {} entries. Lower that bound to need less.",
            holder,
            count(*entries)
        ),
        Reason::Cache { holds, remedy } => format!("{LEAD}{amount}{from} is a cache of {holds}. {remedy}"),
    }
}
