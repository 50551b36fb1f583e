//! What is said about a cause as a whole.

use super::{Table, finding, list, stack};
use crate::Report;
use crate::words::{self, bytes, counted, printable};
use leakline_analysis::topics::Topic;
use leakline_recording::{HolderKind, cells};
use leakline_verdict::{Class, Finding, is_users_container};

/// A title names this many kinds of resource besides host memory.
const MAX_KINDS: usize = 3;

/// Who does what, without a full stop.
pub fn title(report: Report, topic: &Topic) -> String {
    let whole = &topic.whole;
    if whole.is_kept {
        let holder = users_name(report, whole).unwrap_or_else(|| finding::owner(whole));
        return format!("{holder} still holds {}", finding::held(whole));
    }
    if whole.class == Class::Leak { leak_title(report, topic, false) } else { finding::title(whole) }
}

/// The title of a leak. It is in the past tense for one that has been fixed.
pub fn leak_title(report: Report, topic: &Topic, is_past: bool) -> String {
    let (leak, holder) = (&topic.whole, users_name(report, &topic.whole));
    let is_lost = leak.lost || leak.held_by.as_ref().is_some_and(|held_by| held_by.kind == HolderKind::Nothing);
    let (present, past) = match (leak.is_minor(), is_lost) {
        _ if holder.is_some() || kept_things(leak).is_some() => ("keeps", "kept"),
        (true, false) => ("keeps", "kept"),
        (true, true) => ("loses", "lost"),
        (false, _) => ("leaks", "leaked"),
    };
    let object = kept_things(leak).unwrap_or_else(|| format!("{} each pass", amounts(topic)));
    format!("{} {} {object}", holder.unwrap_or_else(|| finding::owner(leak)), if is_past { past } else { present })
}

/// The rate, if the title has no room for it.
pub fn subtitle(topic: &Topic) -> Option<String> {
    kept_things(&topic.whole).filter(|_| !topic.whole.is_kept).map(|_| format!("{} each pass", amounts(topic)))
}

/// The title with the rate, in one line.
pub fn in_a_line(report: Report, topic: &Topic) -> String {
    title(report, topic) + &subtitle(topic).map(|rate| format!(": {rate}")).unwrap_or_default()
}

/// What a known habit says is kept, which takes the place of the rate in a title.
fn kept_things(leak: &Finding) -> Option<String> {
    leak.habit.as_ref()?.keeps.as_deref().map(printable)
}

/// The user's own name for what holds it, and the line that fills that: `` `history` (train.py:17) ``.
fn users_name(report: Report, leak: &Finding) -> Option<String> {
    let held_by = leak.held_by.as_ref().filter(|_| is_users_container(leak) && leak.other_containers.is_empty())?;
    let (step, name) = (held_by.path.first()?, held_by.container_name()?.split(" → ").next()?);
    let (variable, function) = match name.rsplit_once(" in ") {
        Some((variable, function)) => (variable, format!(" in {function}")),
        None => (name, String::new()),
    };
    let line = stack::users_frame(report, &step.stack).map(|frame| stack::location(report, frame));
    let file = || step.module.as_deref().filter(|&file| file != cells::NOTEBOOK).map(printable);
    // Nothing fills a holder that was only given one thing to keep.
    let place = line.filter(|_| !leak.is_kept).or_else(file).map(|place| format!(" ({place})"));
    Some(format!("`{}`{}{}", printable(variable), printable(&function), place.unwrap_or_default()))
}

/// What a cause takes in each pass: `2 cl_mem (1 MiB), 3 cl_kernel and 6 KiB of host memory`.
pub fn amounts(topic: &Topic) -> String {
    let about = if topic.parts.iter().any(|part| part.error.is_some()) { "about " } else { "" };
    if let [(_, rate)] = topic.sum.rates[..]
        && topic.parts.iter().all(|part| part.resident == topic.whole.resident)
    {
        return format!("{about}{}", finding::rate(&topic.whole, rate));
    }
    let others: Vec<_> = topic.sum.rates.iter().filter(|(resource, _)| !resource.is_host_memory()).collect();
    let mut parts: Vec<String> =
        others.iter().take(MAX_KINDS).map(|&&(resource, rate)| words::rate(resource, rate)).collect();
    if others.len() > MAX_KINDS {
        parts.push(counted((others.len() - MAX_KINDS) as u64, "other kind of object", "other kinds of object"));
    }
    if let Some(host_bytes) = topic.host_bytes_per_pass() {
        parts.push(format!("{about}{} of host memory", bytes(host_bytes)));
    }
    list(parts)
}

/// The findings of a cause, a row for each. One finding alone needs none.
pub fn parts(report: Report, topic: &Topic) -> Table {
    let row =
        |part: &&Finding| vec![finding::rate(part, part.rate), stack::place(report, &part.stack), part.id.clone()];
    Table {
        headings: &["Each pass", "Made in", "Id"],
        rows: topic.parts.iter().filter(|_| topic.parts.len() > 1).map(row).collect(),
    }
}

/// One line about the worst cause, for a run that is still going on.
pub fn alert(report: Report, leak: &Finding) -> String {
    let topics = report.shown();
    let alone = Topic::of_one(leak);
    let topic = topics.iter().find(|topic| topic.parts.iter().any(|part| part.id == leak.id)).unwrap_or(&alone);
    let (passes, place) = (counted(leak.passes.unwrap_or(0), "pass", "passes"), stack::place(report, &leak.stack));
    format!("so far, over {passes}, {}, at {place}. The report follows at the end.", in_a_line(report, topic))
}
