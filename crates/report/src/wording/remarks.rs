//! The sentences under a finding's stacks.

use super::finding::rate;
use super::stack;
use crate::Report;
use crate::words::{self, bytes, counted, printable, roughly};
use leakline_analysis::topics::Topic;
use leakline_recording::{Resource, file_name};
use leakline_verdict::{Cause, Class, Doubt, Finding, MINOR_BYTES_GAINED, MINOR_BYTES_PER_PASS, Role, RoomLimit};
use std::collections::HashSet;

/// All that is worth saying besides the title, in whole sentences.
pub fn remarks(report: Report, topic: &Topic) -> Vec<String> {
    let finding = &topic.whole;
    let mut remarks: Vec<String> =
        finding.habit.iter().map(|habit| printable(&habit.fix)).chain(handed_to(finding)).collect();
    remarks.extend(super::job::remarks(report, topic.parts[0]));
    let mut say = |wanted: bool, remark: String| remarks.extend(wanted.then_some(remark));
    let (leaks, count) = (finding.class == Class::Leak, finding.misuse.as_ref().map_or(0, |misuse| misuse.count));
    say(finding.excused.is_some(), format!("Excused: {}", printable(finding.excused.as_deref().unwrap_or_default())));
    say(finding.is_kept && finding.held_by.is_none(), "What holds it is not known.".into());
    say(
        finding.is_kept,
        match report.judgement.passes.filter(|_| !report.judgement.is_unsure()) {
            Some(_) => "It does not grow with the passes.".into(),
            None => "That is a leak only if each run adds as much.".into(),
        },
    );
    say(!finding.retains.is_empty(), "No release balances that retain.".into());
    say(count > 1, format!("This happened {} times.", words::count(count)));
    say(
        !finding.other_containers.is_empty(),
        format!(
            "Other parts are held by {}.",
            printable(&super::list(finding.other_containers.iter().take(3).cloned().collect()))
        ),
    );
    let smaller_parts = smaller_parts(report, topic);
    say(smaller_parts.is_some(), smaller_parts.unwrap_or_default());
    say(
        leaks && finding.folded_stacks > 0,
        "It is spread over stacks that were folded into their common caller, so its stack may stop short.".into(),
    );
    say(
        finding.phase.is_some(),
        format!("In the phase \"{}\".", printable(finding.phase.as_deref().unwrap_or_default())),
    );
    for &(resource, rate) in &finding.keeps {
        say(
            !finding.is_handle,
            match resource.part() {
                Some(part) => part.remark.replace("{}", &words::rate(resource, rate)),
                _ if finding.resource.is_host() => format!("With it goes {} each pass.", words::rate(resource, rate)),
                _ => format!("That keeps {} alive each pass, though released.", words::rate(resource, rate)),
            },
        );
    }
    let parts: String =
        finding.keeps.iter().map(|&(resource, rate)| format!(", and {}", words::rate(resource, rate))).collect();
    say(finding.is_handle, format!("That call makes a handle which is never destroyed. It holds this{parts}."));
    let process = &report.recording.processes[finding.process];
    let device = process.devices.iter().find(|device| device.has(finding.resource, finding.device));
    if let Some(device) = device.filter(|device| device.api.numbers_devices()) {
        let (api, shown, own) = (device.api.title(), device.shown_number().unwrap_or(0), device.number.unwrap_or(0));
        say(shown != own, format!("On GPU {shown}, which is this process's {api} device {own}."));
        say(shown == own && process.devices.len() > 1, format!("On {api} device {own}."));
    }
    if let Some((kind, room)) = topic.parts.iter().find_map(|part| part.overrun) {
        let (kind, room) = (kind.name(), words::count(room));
        say(
            true,
            format!(
                "Each block stands for a {kind} from a pool that was made for {room}. This driver gives out more, so a program that waits for the pool to be full never resets or replaces it."
            ),
        );
    }
    let has_heaps = process.devices.iter().filter(|other| other.heap.is_some()).count() > 1;
    if let Some((device, heap)) = device.and_then(|device| Some((device, device.heap?))) {
        let side = if heap.on_host { ", which is the host's memory" } else { "" };
        say(has_heaps, format!("In heap {} of {}{side}.", heap.index, printable(&device.name)));
    }
    let names = topic.parts.iter().flat_map(|part| &part.names).map(|name| format!("\"{}\"", printable(name)));
    let mut names: Vec<String> = names.collect();
    names.dedup();
    say(!names.is_empty(), format!("The program has named them, for example {}.", super::list(names)));
    if finding.class == Class::Backlog {
        let kept = bytes(finding.held.bytes as f64);
        say(finding.held.bytes > 0, format!("At the peak they kept {kept} of released objects alive."));
        say(
            !finding.undecided,
            "This is a backlog, not a leak: the memory comes back when the commands have run.".into(),
        );
    }
    say(
        finding.driver_host_rate >= 1.0,
        format!("The driver spends {} of host memory on this each pass.", bytes(finding.driver_host_rate)),
    );
    say(
        finding.pinned_rate > 0.0,
        format!(
            "Its blocks lie between freed ones and fragment the heap, which grows by {} more each pass for that.",
            bytes(finding.pinned_rate)
        ),
    );
    say(leaks && finding.owner.role == Role::Driver, "The program's own calls balance.".into());
    say(
        leaks && finding.slowing,
        "Growth is slowing a little. If this is a cache that is still filling, a longer run will tell.".into(),
    );
    say(
        finding.class == Class::Plateau && finding.rate.bytes + finding.rate.objects > 0.0,
        format!("Lately it grew by {} each pass.", rate(finding, finding.rate)),
    );
    say(
        leaks && finding.pool_in_use.is_some(),
        "These are segments that a framework's pool took and never uses again, as after a graph's capture has failed."
            .into(),
    );
    say(
        finding.pool_in_use.is_some() && !leaks,
        format!("No more than {} was ever in use at one time.", bytes(finding.pool_in_use.unwrap_or(0) as f64)),
    );
    let bound = finding.held_by.as_ref().and_then(|held_by| held_by.bound).filter(|_| finding.class == Class::Plateau);
    say(bound.is_some(), format!("Its holder has room for {} entries.", words::count(bound.unwrap_or(0))));
    say(
        leaks && finding.passes != report.judgement.passes,
        match (&finding.spread, words::count(finding.passes.unwrap_or(0))) {
            (Some(_), passes) => format!("Its loop has {passes} passes."),
            (None, passes) => format!("It is in another loop, of {passes} passes."),
        },
    );
    let (name, others) = (printable(file_name(&process.executable)), finding.processes as u64 - 1);
    let alike = if others > 0 {
        format!(", and in {}", counted(others, "other process", "other processes"))
    } else {
        String::new()
    };
    say(!process.is_root || others > 0, format!("In {name} (pid {}){alike}.", process.pid));
    if let Some(error) = finding.error.filter(|_| leaks) {
        say(true, format!("The rate is estimated from a sample, to within {:.0}%.", (error * 100.0).ceil()));
    }
    remarks.extend(super::total::remark(finding).into_iter().chain(nature(finding).map(String::from)));
    if let Some(most) =
        finding.habit.as_ref().and_then(|habit| habit.minor_bytes_per_pass).filter(|_| finding.is_minor())
    {
        remarks.push(format!("This is minor: under {} a pass, in a holder that has a bound.", bytes(most)));
    } else if finding.is_minor() {
        let (rate, gained) = (bytes(MINOR_BYTES_PER_PASS), bytes(MINOR_BYTES_GAINED as f64));
        remarks.push(format!("This is minor: under {rate} a pass, and under {gained} in all."));
    } else if leaks {
        remarks.extend(forecasts(report, finding));
    }
    remarks
}

fn handed_to(leak: &Finding) -> Option<String> {
    let lead = "Native code was handed these objects, and never dropped its reference.";
    match leak.handed_to.as_deref()? {
        [] => Some(lead.into()),
        [only] => Some(format!("{lead} That is most likely {}.", printable(only))),
        several => Some(format!("{lead} Look among these extensions: {}.", printable(&super::list(several.to_vec())))),
    }
}

/// The other places at which the objects of a cause are made.
fn smaller_parts(report: Report, topic: &Topic) -> Option<String> {
    const NAMED: usize = 2;
    let mut stacks = Vec::new();
    for part in topic.parts.iter().filter(|part| part.class == Class::Leak) {
        let sites = &report.recording.processes[part.process].sites;
        stacks.push(&part.stack);
        stacks.extend(part.sites.iter().filter(|_| !part.is_handle).map(|&id| &sites[id as usize].stack));
    }
    // A stack of nothing but plumbing names no place that the reader knows.
    let worst = stacks.first().copied();
    stacks.retain(|&one| Some(one) == worst || one.iter().any(|&id| !report.is_plumbing(id)));
    let mut seen = HashSet::new();
    let places = stacks.into_iter().map(|one| stack::place(report, one)).filter(|place| seen.insert(place.clone()));
    let others: Vec<String> = places.skip(1).collect();
    let more = if others.len() > NAMED { format!(" and {} more", others.len() - NAMED) } else { String::new() };
    (!others.is_empty())
        .then(|| format!("Smaller parts come from {}{more}.", others[..others.len().min(NAMED)].join(", ")))
}

/// What a leak of an unusual kind is.
fn nature(finding: &Finding) -> Option<&'static str> {
    Some(match finding.resource {
        Resource::Mmap if finding.resident && finding.held_by.is_some() => {
            "These are the pages that were touched. The stack is that of the call which reserved them, perhaps long before."
        }
        _ if finding.resident => "These are the pages that were touched, and not the bytes that were reserved.",
        _ if finding.class != Class::Leak => return None,
        _ if finding.is_counted_elsewhere => {
            "No memory is lost with them: theirs is freed or shared, or they have none."
        }
        Resource::Descriptor => "They are never closed. At the limit that `ulimit -n` shows, no more can be opened.",
        Resource::Handle => {
            "They are never closed. Each keeps its object alive, and Task Manager counts them under Handles."
        }
        Resource::Thread => "They never end, or are neither joined nor detached, and each keeps its stack.",
        Resource::FileMapping => {
            "They are never unmapped, or if made by shm_open, never unlinked. Closing does neither."
        }
        _ if finding.lost && finding.held_by.is_none() => "No pointer to them is left.",
        _ => return None,
    })
}

/// Where a leak leads.
fn forecasts(report: Report, leak: &Finding) -> Vec<String> {
    let mut forecasts = Vec::new();
    let cost = leak.pace();
    if let Some(seconds) = leak.seconds_per_pass.filter(|_| cost > 0.0) {
        let (hourly, pace) = (bytes(cost / seconds * 3600.0), words::number(1.0 / seconds));
        forecasts.push(format!("That is {hourly} an hour, at {pace} passes a second."));
    }
    // If the process grows faster for another reason, this leak's own pace would be false comfort.
    let is_faster = |doubt: &Doubt| match *doubt {
        Doubt::BookGrows { bytes_per_pass, .. } => bytes_per_pass.is_none_or(|rate| rate > cost),
        _ => false,
    };
    let Some(end) = leak.consequence.filter(|end| end.passes >= 1.0) else { return forecasts };
    let time = leak.seconds_per_pass.map(|seconds| format!(" ({})", words::duration(seconds * end.passes)));
    let (size, passes, time) = (bytes(end.bytes as f64), roughly(end.passes), time.unwrap_or_default());
    if !end.fills_device {
        let is_true = !report.judgement.doubts.iter().any(is_faster);
        forecasts.extend(is_true.then(|| format!("At this rate {size} is lost after about {passes} passes{time}.")));
        return forecasts;
    }
    // It is one forecast for all the causes on a device, and stands under the worst of them.
    let on_device = |cause: &&Cause| {
        report
            .judgement
            .findings_of(cause)
            .iter()
            .any(|other| other.device_key() == leak.device_key() && other.device_rate() > 0.0)
    };
    let causes: Vec<&Cause> = report.judgement.causes.iter().filter(on_device).collect();
    let is_worst = causes.first().is_some_and(|worst| report.judgement.findings_of(worst)[0].id == leak.id);
    let lead = if causes.len() > 1 { "With the other leaks there, the" } else { "The" };
    let room = match end.limit {
        Some(RoomLimit::Budget) => format!("{size} left of the budget"),
        Some(RoomLimit::Pool) => format!("{size} left in the framework's pool"),
        None => format!("device's free {size}"),
    };
    let is_true = is_worst && report.judgement.failure.is_none();
    forecasts.extend(is_true.then(|| format!("{lead} {room} last about {passes} more passes{time}.")));
    forecasts
}
