//! One finding as text.

use super::{FAINT, STRONG, stack};
use crate::Report;
use crate::words::{self, bytes, counted, printable, roughly};
use leakline_recording::{MisuseKind, Resource, file_name};
use leakline_verdict::{Class, Finding, Role};
use std::io::{self, Write};

/// The column at which the curve starts.
const CURVE_AT: usize = 60;

fn title(finding: &Finding) -> String {
    let (owner, resource) = (printable(&finding.owner.module), finding.resource);
    let owner = if finding.owner.role == Role::Driver { format!("The driver ({owner})") } else { owner };
    let (held, name) = (words::amount(resource, finding.held), resource.name());
    match (finding.class, &finding.misuse) {
        (Class::Leak, _) => format!("{owner} leaks {} each pass", words::rate(resource, finding.rate)),
        (_, Some(misuse)) => match misuse.kind {
            MisuseKind::ReleasedTwice if resource == Resource::Pool => {
                format!("{owner} returns a block to its pool twice")
            }
            MisuseKind::ReleasedTwice => format!("{owner} releases a {name} that it has released already"),
            MisuseKind::UsedAfterRelease => format!("{owner} uses a {name} after its last release"),
            MisuseKind::Overlap => format!("{owner} hands out a block of a pool that overlaps a live one"),
            MisuseKind::Raced => format!("{owner} changes one {name} from two threads at once"),
        },
        (Class::Backlog, _) => {
            format!("{owner} queues up to {} at once", counted(finding.held.objects, "command", "commands"))
        }
        (Class::Plateau, _) if finding.is_garbage => format!("{owner} left {held} for Python to collect"),
        (Class::Plateau, _) if finding.slowing || finding.undecided => format!("{owner} has grown to {held}"),
        (Class::Plateau, _) => format!("{owner} grew to {held} and stopped"),
        _ => format!("{owner} never released {held}"),
    }
}

fn sparkline(floor: &[f64]) -> Option<String> {
    const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
    let (first, last) = (*floor.first()?, *floor.last()?);
    let bar = |step: usize| {
        let value = floor[step * (floor.len() - 1) / (BARS.len() - 1)];
        BARS[(((value - first) / (last - first) * 7.0).round() as usize).min(7)]
    };
    (last > first).then(|| (0..BARS.len()).map(bar).collect())
}

pub fn in_brief(report: Report, number: usize, finding: &Finding, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "{number}. {}  {FAINT}{}{FAINT:#}", title(finding), stack::place(report, &finding.stack))
}

pub fn in_full(report: Report, number: usize, finding: &Finding, out: &mut dyn Write) -> io::Result<()> {
    let title = format!("{number}. {}", title(finding));
    write!(out, "{STRONG}{title}{STRONG:#}")?;
    if let Some(curve) =
        sparkline(&finding.floor).filter(|_| finding.class != Class::Backlog || finding.rate.objects > 0.0)
    {
        write!(out, "{:gap$}  {curve}", "", gap = CURVE_AT.saturating_sub(title.chars().count()))?;
    }
    match (finding.class, finding.held.bytes) {
        (Class::Leak, 0) => writeln!(out, "  {} so far", words::count(finding.held.objects))?,
        (Class::Leak, size) => writeln!(out, "  {} so far", bytes(size as f64))?,
        _ => writeln!(out)?,
    }

    match &finding.misuse {
        Some(misuse) => {
            stack::write(report, "call", &finding.stack, out)?;
            stack::write(
                report,
                if matches!(misuse.kind, MisuseKind::Raced | MisuseKind::Overlap) { "other" } else { "released" },
                &misuse.other,
                out,
            )?;
            stack::write(report, "created", &misuse.created, out)?;
        }
        None => stack::write(
            report,
            if finding.class == Class::Backlog { "queued" } else { "created" },
            &finding.stack,
            out,
        )?,
    }
    for retain in finding.retains.iter().take(if report.all { usize::MAX } else { 2 }) {
        stack::write(report, "retained", retain, out)?;
    }
    remarks(report, finding).iter().try_for_each(|remark| writeln!(out, "   {remark}"))
}

fn remarks(report: Report, finding: &Finding) -> Vec<String> {
    let mut remarks = Vec::new();
    let mut say = |wanted: bool, remark: String| remarks.extend(wanted.then_some(remark));
    let (leaks, count) = (finding.class == Class::Leak, finding.misuse.as_ref().map_or(0, |misuse| misuse.count));
    say(finding.excused.is_some(), format!("Excused: {}", printable(finding.excused.as_deref().unwrap_or_default())));
    say(!finding.retains.is_empty(), "No release balances that retain.".into());
    say(count > 1, format!("This happened {} times.", words::count(count)));
    let process = &report.recording.processes[finding.process];
    let mut places = vec![stack::place(report, &finding.stack)];
    for place in finding
        .sites
        .iter()
        .filter(|_| leaks && !finding.is_handle)
        .map(|&id| stack::place(report, &process.sites[id as usize].stack))
    {
        places.extend((!places.contains(&place)).then_some(place));
    }
    let more = if places.len() > 3 { format!(" and {} more", places.len() - 3) } else { String::new() };
    say(places.len() > 1, format!("Smaller parts come from {}{more}.", places[1..places.len().min(3)].join(", ")));
    say(
        finding.phase.is_some(),
        format!("In the phase \"{}\".", printable(finding.phase.as_deref().unwrap_or_default())),
    );
    for &(resource, rate) in &finding.keeps {
        say(
            !finding.is_handle,
            format!("That keeps {} alive each pass, though released.", words::rate(resource, rate)),
        );
    }
    let parts: String =
        finding.keeps.iter().map(|&(resource, rate)| format!(", and {}", words::rate(resource, rate))).collect();
    say(finding.is_handle, format!("That call makes a handle which is never destroyed. It holds this{parts}."));
    let devices = report.recording.processes[finding.process].devices.len();
    say(devices > 1 && finding.device.is_some(), format!("On CUDA device {}.", finding.device.unwrap_or(0)));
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
    say(leaks && finding.owner.role == Role::Driver, "The program's own calls balance.".into());
    say(
        leaks && finding.slowing,
        "Growth is slowing a little. If this is a cache that is still filling, a longer run will tell.".into(),
    );
    say(
        finding.class == Class::Plateau && finding.rate.bytes + finding.rate.objects > 0.0,
        format!("Lately it grew by {} each pass.", words::rate(finding.resource, finding.rate)),
    );
    say(
        leaks && finding.passes != report.judgement.passes,
        format!("It is in another loop, of {} passes.", words::count(finding.passes.unwrap_or(0))),
    );
    let (name, others) = (printable(file_name(&process.executable)), finding.processes as u64 - 1);
    let alike = if others > 0 {
        format!(", and in {}", counted(others, "other process", "other processes"))
    } else {
        String::new()
    };
    say(!process.is_root || others > 0, format!("In {name} (pid {}){alike}.", process.pid));
    if let Some(end) = finding.consequence {
        let (size, passes) = (bytes(end.bytes as f64), roughly(end.passes));
        say(end.fills_device, format!("At this rate the device's {size} are full after about {passes} passes."));
        say(!end.fills_device, format!("At this rate {size} is lost after about {passes} passes."));
    }
    say(report.all, format!("{FAINT}id {}{FAINT:#}", finding.id));
    remarks
}
