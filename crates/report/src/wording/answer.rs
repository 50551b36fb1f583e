//! The answers for much memory that is no leak: its size, its line and the remedy.

use crate::words::{bytes, count};
use leakline_verdict::{Answer, Reason};

/// Every answer starts with this, and no other note does.
const LEAD: &str = "Not a leak: ";

/// Splits some notes into the answers and the others.
pub fn split_off(notes: Vec<String>) -> (Vec<String>, Vec<String>) {
    notes.into_iter().partition(|note| note.starts_with(LEAD))
}

pub fn in_words(answer: &Answer) -> String {
    let size = bytes(answer.bytes as f64);
    let memory = if answer.is_on_device { "device" } else { "host" };
    let from = answer.line.as_ref().map(|line| format!(" from {line}")).unwrap_or_default();
    let amount = format!("{size} of {memory} memory{from}");
    let text = match &answer.reason {
        Reason::Garbage { cycle } => {
            let cycle = cycle.first().map(|first| format!(": {} → {first}", cycle.join(" → "))).unwrap_or_default();
            format!(
                "up to {amount} waited in reference cycles for Python's collector{cycle}. \
                 Break the cycle, or make one link a weakref, and it is freed at once."
            )
        }
        Reason::Holes => {
            let advice = |line| format!(" The most bytes come and go at {line}, so reuse those buffers.");
            let advice = answer.line.as_ref().map(advice).unwrap_or_default();
            format!("{size} of the heap is free, in holes between live blocks.{advice}")
        }
        Reason::PagesCopied => format!(
            "a forked worker's private memory grew by {size}, as copy-on-write gave it its own copy of its parent's \
             pages. That ends when all are copied, in every worker. {}",
            advice_on_copied_pages(answer.line.as_deref())
        ),
        Reason::Bound { holder, entries } => {
            let entries = count(*entries);
            format!("{amount} is in {holder}, which holds at most {entries} entries. Lower that bound to need less.")
        }
        Reason::Cache { holds, remedy } => format!("{amount} is a cache of {holds}. {remedy}"),
    };
    format!("{LEAD}{text}")
}

fn advice_on_copied_pages(line: Option<&str>) -> String {
    match line {
        Some(line) => format!(
            "The parent's most numerous objects are from {line}. In Python, even reading an object writes to it: \
             keep large data in arrays, not in lists of objects."
        ),
        None => "Let the workers only read what they inherit, or put it in shared memory. In Python, reading an \
                 object writes to it, but reading an array's elements does not."
            .into(),
    }
}
