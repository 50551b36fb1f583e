//! Stacked areas with a grid and a legend. Shapes are SVG that stretches with the page; labels are HTML, and keep their
//! size.

use crate::words::{self, bytes};
use leakline_analysis::views::{Axis, Measure};
use maud::{Markup, Render, html};
use std::ops::RangeInclusive;

/// The coordinates of every SVG. Its `viewBox` says the same.
const WIDTH: f64 = 1000.0;
const HEIGHT: f64 = 100.0;
pub const VIEW_BOX: &str = "0 0 1000 100";
/// The grid has at most this many lines above 0.
const GRID_LINES: f64 = 4.0;

/// A band as it is drawn.
pub struct Layer<'a> {
    /// A class of the style sheet.
    pub colour: String,
    pub name: String,
    pub values: &'a [f64],
}

/// One row of a chart.
pub struct Plot<'a> {
    pub title: Markup,
    pub measure: Measure,
    /// The lowest comes first.
    pub layers: Vec<Layer<'a>>,
    pub axis: &'a Axis,
    /// The step whose values the legend shows until the reader moves to another.
    pub shown_step: usize,
}

impl Render for Plot<'_> {
    fn render(&self) -> Markup {
        let edges = self.edges();
        let highest = edges[self.layers.len()].iter().copied().fold(1.0, f64::max);
        let unit = if self.measure == Measure::Objects { 1.0 } else { 1024f64.powf(highest.log(1024.0).floor()) };
        let grid_step = round_step(highest / unit / GRID_LINES) * unit;
        let grid_lines = (highest / grid_step).ceil();
        html! {
            div.row {
                div.plot {
                    @for stretch in &self.axis.loops { div.during style=(position(self.axis, &stretch.steps)) {} }
                    @for line in (0..=grid_lines as u32).map(f64::from) {
                        div.grid style=(format!("bottom:{:.2}%", line * 100.0 / grid_lines)) {
                            span { (amount(self.measure, line * grid_step)) }
                        }
                    }
                    svg viewBox=(VIEW_BOX) preserveAspectRatio="none" aria-hidden="true" {
                        @for (index, layer) in self.layers.iter().enumerate().rev() {
                            (area(&layer.colour, &edges[index], &edges[index + 1], grid_lines * grid_step))
                        }
                    }
                    div.cursor {}
                }
                (self.legend())
            }
        }
    }
}

impl Plot<'_> {
    /// The floor, and then the upper edge of each layer.
    fn edges(&self) -> Vec<Vec<f64>> {
        let mut edges = vec![vec![0.0; self.axis.passes.len()]];
        for (index, layer) in self.layers.iter().enumerate() {
            edges.push(edges[index].iter().zip(layer.values).map(|(below, value)| below + value).collect());
        }
        edges
    }

    fn legend(&self) -> Markup {
        html! {
            div.legend {
                h4 { (self.title) }
                ul {
                    @for layer in self.layers.iter().rev() {
                        @let values = Vec::from_iter(layer.values.iter().map(|&value| amount(self.measure, value)));
                        li class=(layer.colour) {
                            span { (layer.name) } " " b data-values=(values.join("|")) { (values[self.shown_step]) }
                        }
                    }
                }
            }
        }
    }
}

pub fn name_of(measure: Measure) -> &'static str {
    match measure {
        Measure::Device => "Device memory",
        Measure::Host => "Host memory",
        Measure::Objects => "Objects",
    }
}

pub fn amount(measure: Measure, value: f64) -> String {
    if measure == Measure::Objects { words::count(value.round() as u64) } else { bytes(value.round()) }
}

/// How far along the axis a step lies.
pub fn percent(axis: &Axis, step: f64) -> f64 {
    step * 100.0 / (axis.passes.len() - 1) as f64
}

/// The style that lays an element over some steps.
pub fn position(axis: &Axis, steps: &RangeInclusive<usize>) -> String {
    let (first, length) = (*steps.start() as f64, (steps.end() - steps.start()) as f64);
    format!("left:{:.2}%;width:{:.2}%", percent(axis, first), percent(axis, length))
}

/// The least of 1, 2, 5, 10, 20 and so on that is at least `least`.
pub fn round_step(least: f64) -> f64 {
    let power = 10f64.powf(least.max(1.0).log10().floor());
    [1.0, 2.0, 5.0].into_iter().map(|factor| factor * power).find(|&step| step >= least).unwrap_or(10.0 * power)
}

/// The area between two curves of equal length, with a line along the upper one. The canvas ends at `top`.
pub fn area(colour: &str, lower: &[f64], upper: &[f64], top: f64) -> Markup {
    let point = |(step, value): (usize, &f64)| {
        format!("{:.1},{:.1} ", step as f64 * WIDTH / (upper.len() - 1) as f64, HEIGHT - value * HEIGHT / top)
    };
    let edge: String = upper.iter().enumerate().map(point).collect();
    let way_back: String = lower.iter().enumerate().rev().map(point).collect();
    html! { g class=(colour) { polygon points={ (edge) (way_back) } {} polyline points=(edge) {} } }
}
