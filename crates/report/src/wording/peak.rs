//! What held the device at its fullest.

use super::{Table, stack};
use crate::Report;
use crate::words::{bytes, count, printable};
use leakline_analysis::views::Peak;
use leakline_recording::{Amount, FrameId, file_name};

/// When the peak was, whose it was, and how large.
pub fn caption(report: Report, peak: &Peak) -> String {
    let process = &report.recording.processes[peak.process];
    let who = match process.is_root {
        true => "the program".into(),
        false => format!("{} (pid {})", printable(file_name(&process.executable)), process.pid),
    };
    let when = peak.pass.map(|pass| format!(", in about pass {},", count(pass))).unwrap_or_default();
    format!("At its fullest{when} {who} had {} of device memory in use.", bytes(peak.bytes as f64))
}

/// The lines that held the most, up to `rows` of them.
pub fn table(report: Report, peak: &Peak, rows: usize) -> Table {
    let row = |&(amount, frames): &(Amount, &[FrameId])| {
        let share = format!("{:.0}%", 100.0 * amount.bytes as f64 / peak.bytes.max(1) as f64);
        let made_in = match frames.iter().all(|&id| report.is_plumbing(id)) {
            true => "a framework's own code, such as a backward pass".into(),
            false => stack::place(report, frames),
        };
        let users_line = stack::users_frame(report, frames).map(|frame| stack::location(report, frame));
        vec![bytes(amount.bytes as f64), share, count(amount.objects), made_in, users_line.unwrap_or_default()]
    };
    Table {
        headings: &["Held", "Share", "Objects", "Made in", "Your line"],
        rows: peak.lines.iter().take(rows).map(row).collect(),
    }
}
