//! Lays the live view out. A small terminal loses the charts first, then the details, and the verdict last.

use super::follow::Scene;
use leakline_report::{Live, Meter, Tone, printable};
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::{Color, Style, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Paragraph, Sparkline};

/// The width of the names of the meters, and of the margin of their charts.
const LABEL: usize = 8;
/// A chart is never taller than this.
const MAX_CHART_ROWS: usize = 5;
/// The findings get this many rows, if they need them, before a chart gets any.
const FINDING_ROWS: usize = 7;
/// A terminal gets a title from this many rows on.
const ROWS_FOR_TITLE: u16 = 8;
/// From this many rows on, there are empty rows between the parts, and the charts have a time axis.
const ROWS_FOR_GAPS: u16 = 16;
/// A chart takes whole numbers, so its values are scaled to this many steps.
const CHART_STEPS: u64 = 1000;

/// Turns the parts of the view into lines of one width, with or without colours.
#[derive(Clone, Copy)]
struct Pen {
    has_colour: bool,
    width: usize,
}

impl Pen {
    fn colour(self, colour: Color) -> Style {
        if self.has_colour { Style::new().fg(colour) } else { Style::new() }
    }

    fn tone(self, tone: Tone) -> Style {
        match tone {
            Tone::Bad => self.colour(Color::Red).bold(),
            Tone::Good => self.colour(Color::Green).bold(),
            Tone::Unsure => self.colour(Color::Yellow).bold(),
            Tone::Plain => Style::new().bold(),
        }
    }

    /// A label and its text, broken between words where it is too wide.
    fn wrap(self, label: Span<'static>, text: &str, style: Style) -> Vec<Line<'static>> {
        let mut lines = vec![Line::from(label)];
        for word in text.split_inclusive(' ') {
            let (word, last) = (Span::styled(word.to_owned(), style), lines.len() - 1);
            if lines[last].spans.len() > 1 && lines[last].width() + word.width() > self.width {
                lines.push(Line::from("   "));
            }
            if let Some(line) = lines.last_mut() {
                line.push_span(word);
            }
        }
        lines
    }

    fn labelled(self, tone: Tone, label: &str, text: &str) -> Vec<Line<'static>> {
        let label = if label.is_empty() { String::new() } else { format!("{:LABEL$}", format!("{label} ")) };
        self.wrap(Span::styled(label, self.tone(tone)), text, Style::new())
    }

    /// The state of the run, the verdict, and why the file could not be read.
    fn head(self, scene: &Scene) -> Vec<Line<'static>> {
        let (tone, word, rest) = scene.state();
        let mut lines = self.labelled(tone, word, &rest);
        for line in scene.version.iter().flat_map(|version| &version.live.headline) {
            let basis = line.basis.as_ref().map(|basis| format!(" ({basis})")).unwrap_or_default();
            lines.extend(self.labelled(line.tone, line.label, &format!("{}{basis}", line.text)));
        }
        if let Some(problem) = &scene.problem {
            lines.extend(self.labelled(Tone::Unsure, "ERROR", &printable(&format!("{problem:#}"))));
        }
        lines
    }

    /// The figure of a meter, and its forecast while the program runs.
    fn meter(self, meter: &Meter, is_running: bool) -> Vec<Line<'static>> {
        let mut lines = self.labelled(Tone::Plain, &meter.label, &meter.value);
        if let Some(forecast) = meter.forecast.as_ref().filter(|_| is_running) {
            let (forecast, last) = (Span::styled(format!("   {forecast}"), self.colour(Color::Red)), lines.len() - 1);
            if lines[last].width() + forecast.width() <= self.width {
                lines[last].push_span(forecast);
            } else {
                lines.push(forecast.into());
            }
        }
        lines
    }

    /// As many whole findings as fit in `rows`, with a line for those that do not.
    fn findings(self, live: &Live, rows: usize) -> Vec<Line<'static>> {
        let mut lines = Vec::new();
        for (at, finding) in live.findings.iter().enumerate() {
            let mut own = self.wrap(Span::raw(""), &finding[0], Style::new().bold());
            own.extend(finding[1..].iter().flat_map(|detail| self.wrap(Span::raw("   "), detail, Style::new())));
            // Unless this is the last finding, a row must be left to say that there are more.
            let rows_for_more = usize::from(at + 1 < live.findings.len());
            if at > 0 && lines.len() + own.len() + rows_for_more > rows {
                lines.push(format!("and {} more", live.findings.len() - at).dim().into());
                return lines;
            }
            lines.append(&mut own);
        }
        lines.extend(live.rest.iter().flat_map(|line| self.wrap(Span::raw(""), line, Style::new().dim())));
        lines
    }
}

/// The view as plain text, without charts.
pub fn plain(scene: &Scene) -> String {
    let pen = Pen { has_colour: false, width: usize::MAX };
    let mut parts = vec![pen.head(scene)];
    if let Some(live) = scene.version.as_ref().map(|version| &version.live) {
        parts[0].insert(0, live.command.clone().into());
        parts.push(live.meters.iter().flat_map(|meter| pen.meter(meter, scene.is_running())).collect());
        parts.extend(Some(pen.findings(live, usize::MAX)).filter(|lines| !lines.is_empty()));
    }
    let paragraph = |lines: &Vec<Line>| lines.iter().map(|line| format!("{line}\n")).collect::<String>();
    parts.iter().map(paragraph).collect::<Vec<_>>().join("\n")
}

/// Takes rows off the top of an area.
fn take(area: &mut Rect, rows: usize) -> Rect {
    let top = Rect { height: rows.min(area.height.into()) as u16, ..*area };
    (area.y, area.height) = (top.bottom(), area.height - top.height);
    top
}

/// Draws lines at the top of an area, and takes their rows off it.
fn put(frame: &mut Frame, area: &mut Rect, lines: Vec<Line>) {
    let rows = take(area, lines.len());
    frame.render_widget(Paragraph::new(lines), rows);
}

/// Draws the whole screen.
pub fn draw(frame: &mut Frame, scene: &Scene, has_colour: bool) {
    let (mut area, live) = (frame.area(), scene.version.as_ref().map(|version| &version.live));
    let (pen, is_roomy) = (Pen { has_colour, width: area.width.into() }, area.height >= ROWS_FOR_GAPS);
    if area.height >= ROWS_FOR_TITLE {
        let [title, keys] = Layout::horizontal([Constraint::Fill(1), Constraint::Length(9)]).areas(take(&mut area, 1));
        let name = live.map_or(&scene.file, |live| &live.command);
        frame.render_widget(Paragraph::new(format!("leakline top: {name}")).reversed(), title);
        frame.render_widget(Paragraph::new(" q quits").reversed(), keys);
    }
    put(frame, &mut area, pen.head(scene));
    let Some(live) = live else { return };

    let meters: Vec<_> = live.meters.iter().map(|meter| pen.meter(meter, scene.is_running())).collect();
    let gap = usize::from(is_roomy);
    let needed = meters.iter().map(Vec::len).sum::<usize>() + 3 * gap + pen.findings(live, FINDING_ROWS).len();
    let chart_rows = (usize::from(area.height).saturating_sub(needed) / meters.len().max(1)).min(MAX_CHART_ROWS);
    take(&mut area, gap);
    for (meter, lines) in live.meters.iter().zip(meters) {
        put(frame, &mut area, lines);
        chart(frame, take(&mut area, chart_rows), meter, pen);
    }
    if chart_rows > 0 && is_roomy {
        let (now, width) = (&live.age, pen.width.saturating_sub(LABEL + "start".len()));
        put(frame, &mut area, vec![format!("{:LABEL$}start{now:>width$}", "").dim().into()]);
    }
    take(&mut area, gap);
    let findings = pen.findings(live, area.height.into());
    put(frame, &mut area, findings);
}

/// Draws a meter over the whole run, on a scale that starts at 0. Each column shows the highest value of its time.
fn chart(frame: &mut Frame, area: Rect, Meter { history, top, .. }: &Meter, pen: Pen) {
    let [_, area] = Layout::horizontal([Constraint::Length(LABEL as u16), Constraint::Fill(1)]).areas(area);
    let columns = usize::from(area.width);
    let column = |at: usize| {
        let first = at * history.len() / columns;
        let values = history.iter().take(((at + 1) * history.len() / columns).max(first + 1)).skip(first);
        (values.copied().fold(0.0, f64::max) / top * CHART_STEPS as f64) as u64
    };
    frame.render_widget(
        Sparkline::default().data((0..columns).map(column)).max(CHART_STEPS).style(pen.colour(Color::Cyan)),
        area,
    );
}
