//! Memory against passes. Shapes are SVG that stretches with the page; labels are HTML, and keep their size.

use super::Numbers;
use super::page::Text;
use crate::Report;
use crate::wording::{finding, job};
use crate::words::{self, bytes, printable};
use leakline_analysis::views::{Axis, Band, Chart, Measure, Panel, Source};
use leakline_recording::file_name;
use std::io::{self, Write};

pub const CANVAS: &str = r#"viewBox="0 0 1000 100" preserveAspectRatio="none""#;

/// A band as it is drawn.
struct Layer<'a> {
    colour: String,
    name: String,
    values: &'a [f64],
}

pub fn name(measure: Measure) -> &'static str {
    match measure {
        Measure::Device => "Device memory",
        Measure::Host => "Host memory",
        Measure::Objects => "Objects",
    }
}

pub fn amount(measure: Measure, value: f64) -> String {
    if measure == Measure::Objects { words::count(value.round() as u64) } else { bytes(value.round()) }
}

pub fn chart(report: Report, numbers: &Numbers, chart: &Chart, is_named: bool, out: &mut dyn Write) -> io::Result<()> {
    let (axis, process) = (&chart.axis, &report.recording.processes[chart.process]);
    let step = |(at, pass): (usize, &Option<u64>)| match (pass, axis.loops.first()) {
        (Some(pass), _) => format!("pass {}", words::count(*pass)),
        (None, Some(first)) if at < *first.steps.start() => "start-up".into(),
        (None, Some(_)) => "outside the loop".into(),
        (None, None) => format!("{}% of the run", at * 100 / (axis.passes.len() - 1)),
    };
    let steps: Vec<String> = axis.passes.iter().enumerate().map(step).collect();
    let shown = axis.loops.last().map_or(steps.len() - 1, |last| *last.steps.end());
    write!(out, r#"<div class="card chart" tabindex="0" role="group" data-step="{shown}" "#)?;
    writeln!(out, r#"aria-label="Memory against passes. The arrow keys read the values.">"#)?;
    let rank = report.judgement.job.as_ref().map(|all| format!(", {}", job::name(all, [all.member_of[chart.process]])));
    if is_named || rank.is_some() {
        let name = format!("{} (pid {})", printable(file_name(&process.executable)), process.pid);
        writeln!(out, "<h3>{}{}</h3>", Text(&name), Text(&rank.unwrap_or_default()))?;
    }
    loops(axis, out)?;
    writeln!(out, r#"<output data-values="{}">{}</output></div>"#, steps.join("|"), steps[shown])?;
    for panel in &chart.panels {
        let note = match panel.left_out {
            0.0 => String::new(),
            size => format!(" <small>above the {} held when the loop began</small>", amount(panel.measure, size)),
        };
        let title = format!("{}{note}", name(panel.measure));
        plot(&title, panel.measure, &layers(report, numbers, panel), axis, shown, out)?;
    }
    if !chart.queue_depth.is_empty() {
        let layer = Layer { colour: "queue".into(), name: "commands in flight".into(), values: &chart.queue_depth };
        write!(out, r#"<div class="low">"#)?;
        plot("Queue depth", Measure::Objects, &[layer], axis, shown, out)?;
        write!(out, "</div>")?;
    }
    ticks(axis, out)?;
    writeln!(out, "</div>")
}

fn layers<'a>(report: Report, numbers: &Numbers, panel: &'a Panel) -> Vec<Layer<'a>> {
    let layer = |band: &'a Band| {
        let (colour, name) = match band.source {
            Source::Finding(at) => {
                let found = &report.judgement.findings[at];
                let number = numbers.of(found).map(|number| format!("{number}. ")).unwrap_or_default();
                (numbers.colour(found), format!("{number}{}", finding::in_a_word(found)))
            }
            Source::OtherLeaks => ("other".into(), "other leaks".into()),
            // Its growth would look like a leak of its own.
            Source::Driver
                if panel.left_out > 0.0 && report.judgement.leaks().any(|leak| leak.driver_host_rate >= 1.0) =>
            {
                ("driver".into(), "driver, with the leaks' share".into())
            }
            Source::Driver => ("driver".into(), "the driver".into()),
            Source::Rest if panel.bands[0].source >= Source::Driver => ("rest".into(), "program and libraries".into()),
            Source::Rest => ("rest".into(), "everything else".into()),
        };
        Layer { colour, name, values: &band.values }
    };
    panel.bands.iter().map(layer).collect()
}

fn percent(axis: &Axis, step: f64) -> f64 {
    step * 100.0 / (axis.passes.len() - 1) as f64
}

fn span(axis: &Axis, from: usize, to: usize) -> String {
    format!(r#"style="left:{:.2}%;width:{:.2}%""#, percent(axis, from as f64), percent(axis, (to - from) as f64))
}

/// Opens the row that names each loop above the plots.
fn loops(axis: &Axis, out: &mut dyn Write) -> io::Result<()> {
    write!(out, r#"<div class="row"><div class="marks">"#)?;
    match axis.loops.first() {
        Some(first) => write!(out, "<span {}>start-up</span>", span(axis, 0, *first.steps.start()))?,
        None => write!(out, "<span {}>no loop was found</span>", span(axis, 0, axis.passes.len() - 1))?,
    }
    for one in &axis.loops {
        let name = one.phase.as_deref().map_or("the loop".into(), printable);
        let (place, passes) =
            (span(axis, *one.steps.start(), *one.steps.end()), words::counted(one.passes, "pass", "passes"));
        write!(out, r#"<span class="loop" {place}>{}: {passes}</span>"#, Text(&name))?;
    }
    write!(out, "</div>")
}

fn ticks(axis: &Axis, out: &mut dyn Write) -> io::Result<()> {
    write!(out, r#"<div class="row"><div class="ticks">"#)?;
    for one in &axis.loops {
        let (passes, steps) = (one.passes as f64, (one.steps.end() - one.steps.start()) as f64);
        let every = round_step(passes * axis.loops.len() as f64 / 6.0).max(2.0);
        let round = (1..).map(|count| f64::from(count) * every).take_while(|&pass| pass <= passes - every / 2.0);
        for pass in [1.0].into_iter().chain(round).chain([passes]) {
            let left = percent(axis, *one.steps.start() as f64 + steps * (pass - 1.0) / (passes - 1.0).max(1.0));
            write!(out, r#"<span style="left:{left:.2}%">{}</span>"#, words::count(pass as u64))?;
        }
    }
    writeln!(out, "</div></div>")
}

/// The least of 1, 2, 5, 10, 20 and so on that is at least `least`.
fn round_step(least: f64) -> f64 {
    let power = 10f64.powf(least.max(1.0).log10().floor());
    [1.0, 2.0, 5.0].into_iter().map(|factor| factor * power).find(|&step| step >= least).unwrap_or(10.0 * power)
}

fn plot(
    title: &str,
    measure: Measure,
    layers: &[Layer],
    axis: &Axis,
    shown: usize,
    out: &mut dyn Write,
) -> io::Result<()> {
    let mut edges = vec![vec![0.0; axis.passes.len()]];
    for (below, layer) in layers.iter().enumerate() {
        edges.push(edges[below].iter().zip(layer.values).map(|(below, value)| below + value).collect());
    }
    let highest = edges[layers.len()].iter().copied().fold(1.0, f64::max);
    let unit = if measure == Measure::Objects { 1.0 } else { 1024f64.powf(highest.log(1024.0).floor()) };
    let every = round_step(highest / unit / 4.0) * unit;
    let lines = (highest / every).ceil();

    write!(out, r#"<div class="row"><div class="plot">"#)?;
    for one in &axis.loops {
        write!(out, r#"<div class="during" {}></div>"#, span(axis, *one.steps.start(), *one.steps.end()))?;
    }
    for line in (0..=lines as u32).map(f64::from) {
        let (bottom, label) = (line * 100.0 / lines, amount(measure, line * every));
        write!(out, r#"<div class="grid" style="bottom:{bottom:.2}%"><span>{label}</span></div>"#)?;
    }
    write!(out, r#"<svg {CANVAS} aria-hidden="true">"#)?;
    for (layer, edges) in layers.iter().zip(edges.windows(2)).rev() {
        area(&layer.colour, &edges[0], &edges[1], lines * every, out)?;
    }
    write!(out, r#"</svg><div class="cursor"></div></div><div class="legend"><h4>{title}</h4><ul>"#)?;
    for layer in layers.iter().rev() {
        let values: Vec<String> = layer.values.iter().map(|&value| amount(measure, value)).collect();
        write!(out, r#"<li class="{}"><span>{}</span> "#, layer.colour, Text(&layer.name))?;
        write!(out, r#"<b data-values="{}">{}</b></li>"#, values.join("|"), values[shown])?;
    }
    writeln!(out, "</ul></div></div>")
}

/// The area between two curves of equal length, with a line along the upper one. The canvas ends at `top`.
pub fn area(colour: &str, lower: &[f64], upper: &[f64], top: f64, out: &mut dyn Write) -> io::Result<()> {
    let point = |(at, value): (usize, &f64)| {
        format!("{:.1},{:.1} ", at as f64 * 1000.0 / (upper.len() - 1) as f64, 100.0 - value * 100.0 / top)
    };
    let edge: String = upper.iter().enumerate().map(point).collect();
    let back: String = lower.iter().enumerate().rev().map(point).collect();
    write!(out, r#"<g class="{colour}"><polygon points="{edge}{back}"/><polyline points="{edge}"/></g>"#)
}
