//! One process's memory against its passes: the loops on top, a [`Plot`] for each panel, and the passes below.

use super::cards::Cards;
use super::plot::{Layer, Plot, amount, name_of, percent, position, round_step};
use crate::Report;
use crate::wording::{finding, job};
use crate::words::{self, printable};
use leakline_analysis::views::{Axis, Band, Chart, Measure, Panel, Source, Stretch};
use leakline_recording::file_name;
use maud::{Markup, html};

/// About this many passes are labelled along the whole axis.
const TICKS: f64 = 6.0;

/// The charts that have something to show. If there are several processes, each is named.
pub fn charts(report: Report, cards: &Cards, charts: &[Chart]) -> Markup {
    html! {
        @for one in charts.iter().filter(|one| !one.panels.is_empty()) { (chart(report, cards, one, charts.len() > 1)) }
    }
}

fn chart(report: Report, cards: &Cards, chart: &Chart, is_one_of_several: bool) -> Markup {
    let axis = &chart.axis;
    let process = &report.recording.processes[chart.process];
    let rank = report.judgement.job.as_ref().map(|all| job::name(all, [all.member_of[chart.process]]));
    let step_names: Vec<String> = (0..axis.passes.len()).map(|step| name_of_step(axis, step)).collect();
    let shown_step = axis.loops.last().map_or(step_names.len() - 1, |last| *last.steps.end());
    let plot = |title, measure, layers| Plot { title, measure, layers, axis, shown_step };
    html! {
        div.card.chart tabindex="0" role="group" data-step=(shown_step)
            aria-label="Memory against passes. The arrow keys read the values."
        {
            @if is_one_of_several || rank.is_some() {
                h3 {
                    (printable(file_name(&process.executable))) " (pid " (process.pid) ")"
                    @if let Some(rank) = rank { ", " (rank) }
                }
            }
            div.row {
                (loop_names(axis))
                output data-values=(step_names.join("|")) { (step_names[shown_step]) }
            }
            @for panel in &chart.panels {
                @let layers = panel.bands.iter().map(|band| layer(report, cards, panel, band)).collect();
                (plot(title_of(panel), panel.measure, layers))
            }
            @if !chart.queue_depth.is_empty() {
                @let name = "commands in flight".into();
                @let layer = Layer { colour: "queue".into(), name, values: &chart.queue_depth };
                div.low { (plot(html! { "Queue depth" }, Measure::Objects, vec![layer])) }
            }
            div.row { (ticks(axis)) }
        }
    }
}

fn name_of_step(axis: &Axis, step: usize) -> String {
    match (axis.passes[step], axis.loops.first()) {
        (Some(pass), _) => format!("pass {}", words::count(pass)),
        (None, Some(first)) if step < *first.steps.start() => "start-up".into(),
        (None, Some(_)) => "outside the loop".into(),
        (None, None) => format!("{}% of the run", step * 100 / (axis.passes.len() - 1)),
    }
}

fn title_of(panel: &Panel) -> Markup {
    html! {
        (name_of(panel.measure))
        @if panel.left_out != 0.0 {
            " " small { "above the " (amount(panel.measure, panel.left_out)) " held when the loop began" }
        }
    }
}

fn layer<'a>(report: Report, cards: &Cards, panel: &Panel, band: &'a Band) -> Layer<'a> {
    let leaks_cost_the_driver = || report.judgement.leaks().any(|leak| leak.driver_host_rate >= 1.0);
    let (colour, name) = match band.source {
        Source::Finding(index) => {
            let found = &report.judgement.findings[index];
            let number = cards.number_of(found).map(|number| format!("{number}. ")).unwrap_or_default();
            (cards.colour_of(found), format!("{number}{}", finding::in_a_word(found)))
        }
        Source::OtherLeaks => ("other".into(), "other leaks".into()),
        // Without these words, the driver's growth would look like a leak of its own.
        Source::Driver if panel.left_out > 0.0 && leaks_cost_the_driver() => {
            ("driver".into(), "driver, with the leaks' share".into())
        }
        Source::Driver => ("driver".into(), "the driver".into()),
        Source::Rest if !panel.bands[0].source.is_of_findings() => ("rest".into(), "program and libraries".into()),
        Source::Rest => ("rest".into(), "everything else".into()),
    };
    Layer { colour, name, values: &band.values }
}

fn loop_names(axis: &Axis) -> Markup {
    html! {
        div.marks {
            @if let Some(first) = axis.loops.first() {
                span style=(position(axis, &(0..=*first.steps.start()))) { "start-up" }
            } @else {
                span style=(position(axis, &(0..=axis.passes.len() - 1))) { "no loop was found" }
            }
            @for stretch in &axis.loops {
                span class="loop" style=(position(axis, &stretch.steps)) {
                    (stretch.phase.as_deref().map_or("the loop".into(), printable))
                    ": " (words::counted(stretch.passes, "pass", "passes"))
                }
            }
        }
    }
}

fn ticks(axis: &Axis) -> Markup {
    html! {
        div.ticks {
            @for stretch in &axis.loops {
                @for pass in labelled_passes(stretch.passes as f64, axis.loops.len()) {
                    @let left = percent(axis, step_of(stretch, pass));
                    span style=(format!("left:{left:.2}%")) { (words::count(pass as u64)) }
                }
            }
        }
    }
}

/// A loop's first pass, its last, and round ones between them that keep their distance from the last.
fn labelled_passes(passes: f64, loops_on_axis: usize) -> Vec<f64> {
    let every = round_step(passes * loops_on_axis as f64 / TICKS).max(2.0);
    let round = (1..).map(|count| f64::from(count) * every).take_while(|&pass| pass <= passes - every / 2.0);
    [1.0].into_iter().chain(round).chain([passes]).collect()
}

/// Where a pass of a loop lies on the axis.
fn step_of(stretch: &Stretch, pass: f64) -> f64 {
    let (first, last) = (*stretch.steps.start() as f64, *stretch.steps.end() as f64);
    first + (last - first) * (pass - 1.0) / (stretch.passes as f64 - 1.0).max(1.0)
}
