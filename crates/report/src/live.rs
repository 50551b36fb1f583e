//! The words of the live view. Whoever draws it adds only the layout.

use crate::Report;
use crate::wording::{Line, Tone, cause, headline, holder, incident, rest, run, stack, total};
use crate::words::{self, bytes};
use leakline_analysis::topics::Topic;
use leakline_analysis::views::{Gauge, Gauges};
use leakline_recording::Exit;

/// No terminal shows more findings than this.
const MAX_FINDINGS: usize = 100;
/// A queue that is less deep than this does not fill its chart.
const SHALLOW: f64 = 16.0;

/// A run at one moment. All of its text is safe to print.
pub struct Live {
    /// The command that was run.
    pub command: String,
    /// How it ended, or nothing if it had not.
    pub ending: Option<String>,
    /// How long it had been running.
    pub age: String,
    /// The verdict, with the passes, and then the doubts.
    pub headline: Vec<Line>,
    /// The devices, the host and the queues.
    pub meters: Vec<Meter>,
    /// The causes and the other findings of note, worst first. Each has its title, and then its details.
    pub findings: Vec<Vec<String>>,
    /// What the other findings add up to.
    pub rest: Vec<String>,
}

/// One quantity.
pub struct Meter {
    /// What it is of.
    pub label: String,
    /// Its value now.
    pub value: String,
    /// How fast it leaks, and when it will be full. This is true only while the program runs.
    pub forecast: Option<String>,
    /// Its values from the start to now.
    pub history: Vec<f64>,
    /// The value at the top of a chart of them.
    pub top: f64,
}

/// The meter of a device or of the host. `what` follows the size that is in use.
fn memory(label: String, what: &str, gauge: &Gauge) -> Meter {
    let size = gauge.room.map(|room| format!(" of {}", bytes(room.size_bytes as f64))).unwrap_or_default();
    let full = gauge.seconds_until_full().map(|seconds| format!(", full in {}", words::duration(seconds)));
    let forecast = (gauge.bytes_per_second > 0.0)
        .then(|| format!("leaking {}/s{}", bytes(gauge.bytes_per_second), full.unwrap_or_default()));
    Meter {
        label,
        value: format!("{}{what}{size}", bytes(gauge.used_bytes as f64)),
        forecast,
        history: gauge.history.clone(),
        top: gauge.history.iter().copied().fold(1.0, f64::max),
    }
}

/// The title of a finding, and then its details.
fn entry(report: Report, number: usize, topic: &Topic) -> Vec<String> {
    let found = &topic.whole;
    let so_far = total::so_far(found).map(|so_far| format!(", {so_far}")).unwrap_or_default();
    let mut lines = vec![
        format!("{number}. {}{so_far}", cause::in_a_line(report, topic)),
        format!("in {}", stack::place(report, &found.stack)),
    ];
    if let Some(held_by) = &found.held_by {
        lines.push(format!("held by {}", holder::in_words(report, held_by)));
    }
    lines
}

/// Puts a judged recording and its gauges into words.
pub fn live(report: Report, gauges: &Gauges) -> Live {
    let run = &report.recording.run;
    let device = |gauge: &Gauge| memory(gauge.gpu.map_or("Device".into(), |at| format!("GPU {at}")), "", gauge);
    let queues = gauges.queues.iter().map(|queues| Meter {
        label: "Queue".into(),
        value: format!("{} in flight, {} at the deepest", words::count(queues.in_flight), words::count(queues.deepest)),
        forecast: None,
        history: queues.history.clone(),
        top: queues.history.iter().copied().fold(SHALLOW, f64::max),
    });
    let meters =
        gauges.devices.iter().map(device).chain([memory("Host".into(), " resident", &gauges.host)]).chain(queues);

    let mut headline = headline::lines(report);
    headline.extend(incident::all(report).map(|incident| incident.line));
    if run.exit == Exit::Running && run.stop.is_none() {
        // Advice is for a run that is over: this one may only need more time.
        for line in headline.iter_mut().filter(|line| line.tone == Tone::Unsure) {
            line.advice = None;
        }
    }
    Live {
        command: run.rank.map(|rank| format!("rank {rank}: ")).unwrap_or_default() + &run::command(report),
        ending: match run.exit {
            Exit::Status(status) => Some(format!("with status {}", crate::words::status(status))),
            Exit::Signal(signal) => Some(format!("by {}", run::signal_name(signal))),
            Exit::Unknown => Some("by itself".into()),
            Exit::Running => run.stop.map(|_| "with the program left running".into()),
        },
        age: words::duration(run.seconds),
        headline,
        meters: meters.collect(),
        findings: (1..)
            .zip(report.shown())
            .take(MAX_FINDINGS)
            .map(|(number, topic)| entry(report, number, &topic))
            .collect(),
        rest: rest::sentences(report),
    }
}
