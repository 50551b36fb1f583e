//! How frames are named, and which of a stack's are worth showing.

use crate::Report;
use crate::words::printable;
use leakline_model::symbol_names::short_function;
use leakline_recording::{Frame, FrameId, FrameKind, Module, Origin, cells, file_name};

/// Without `--all`, this many frames are shown at the inner end of a long stack.
const INNERMOST: usize = 4;
/// And this many at its outer end.
const OUTERMOST: usize = 2;
/// And this many of the outermost places where it passes from one module to another.
const CROSSINGS: usize = 2;
/// This many lines of source are shown on each side of a frame's line.
const CONTEXT: u32 = 3;

/// The frames worth showing: the device call, and everything that is not plumbing. With `--all`, every one.
pub fn telling(report: Report, stack: &[FrameId]) -> Vec<FrameId> {
    if report.all {
        return stack.to_vec();
    }
    let is_call = |id: FrameId| report.frame(id).kind == FrameKind::Api && report.frame(id).function.is_some();
    let mut kept: Vec<_> = stack.iter().copied().filter(|&id| is_call(id) || !report.is_plumbing(id)).collect();
    // If all of it is plumbing, Python's frames say the most.
    if kept.is_empty() {
        kept.extend(stack.iter().filter(|&&id| report.frame(id).kind == FrameKind::Python));
    }
    if kept.is_empty() { stack.to_vec() } else { kept }
}

/// A frame's function. Without `--all`, it has no parameters.
pub fn name(report: Report, frame: &Frame) -> String {
    let name = frame.function.as_deref().unwrap_or("?");
    printable(&if report.all { name.to_owned() } else { short_function(name) })
}

/// `train.py:14`, `cell 3, line 2`, or without debug info, `libfoo.so+0x1a2b`. With `--all`, a file has its whole
/// path.
pub fn location(report: Report, frame: &Frame) -> String {
    let Some(file) = &frame.file else {
        let in_module = report.module(frame).map(|module| format!("{}+{:#x}", module.name(), frame.offset));
        return printable(&in_module.unwrap_or_default());
    };
    if let Some(place) = cells::place(file, frame.line).filter(|_| !report.all || cells::is_numbered(file)) {
        return place;
    }
    let file = if report.all { file } else { file_name(file) };
    printable(&frame.line.map_or(file.to_owned(), |line| format!("{file}:{line}")))
}

/// The [`location`], and for a cell the text of its line, since there is no file in which to look that up.
fn location_with_text(report: Report, frame: &Frame) -> String {
    let is_cell = frame.file.as_deref().is_some_and(cells::is_numbered);
    let line = source(report, frame).into_iter().find(|&(number, _)| is_cell && Some(number) == frame.line);
    match line {
        Some((_, text)) => format!("{}:  {}", location(report, frame), text.trim()),
        None => location(report, frame),
    }
}

/// The innermost frame that is not plumbing, or failing that, the innermost of Python, or of all.
pub fn own<'a>(report: Report<'a>, stack: &[FrameId]) -> Option<&'a Frame> {
    let python = || stack.iter().find(|&&id| report.frame(id).kind == FrameKind::Python);
    stack.iter().find(|&&id| !report.is_plumbing(id)).or_else(python).or(stack.first()).map(|&id| report.frame(id))
}

/// The function and the location of the stack's [`own`] frame.
pub fn place(report: Report, stack: &[FrameId]) -> String {
    own(report, stack)
        .map_or("an unknown place".into(), |frame| format!("{} ({})", name(report, frame), location(report, frame)))
}

/// `at train.py:14`, or without debug info, `in step (libfoo.so+0x1a2b)`.
pub fn whereabouts(report: Report, frame: &Frame) -> Option<String> {
    let location = Some(location(report, frame)).filter(|location| !location.is_empty())?;
    Some(match (&frame.file, &frame.function) {
        (None, Some(_)) => format!("in {} ({location})", name(report, frame)),
        _ => format!("at {location}"),
    })
}

/// The innermost line that the user could open.
pub fn users_frame<'a>(report: Report<'a>, stack: &[FrameId]) -> Option<&'a Frame> {
    stack.iter().find(|&&id| is_users(report, id)).map(|&id| report.frame(id))
}

fn is_users(report: Report, id: FrameId) -> bool {
    let frame = report.frame(id);
    let is_of_library = |module: &Module| module.origin != Origin::Other || module.is_extension();
    !report.is_plumbing(id) && frame.file.is_some() && !report.module(frame).is_none_or(is_of_library)
}

/// The [`whereabouts`] of the [`users_frame`], or failing that, of the innermost frame that is not plumbing.
pub fn users_line(report: Report, stack: &[FrameId]) -> Option<String> {
    let owners = || stack.iter().find(|&&id| !report.is_plumbing(id)).map(|&id| report.frame(id));
    whereabouts(report, users_frame(report, stack).or_else(owners)?)
}

/// The name and the location of each telling frame. The middle of a long stack becomes one row.
pub fn abridged(report: Report, stack: &[FrameId]) -> Vec<(String, String)> {
    let frames = telling(report, stack);
    // Where control passes from one module to another is where the user's code comes in.
    let enters = |at: usize| report.frame(frames[at]).module != report.frame(frames[at - 1]).module;
    let crossings: Vec<usize> = (INNERMOST..frames.len()).rev().filter(|&at| enters(at)).take(CROSSINGS).collect();
    // A library's code may call the user's, so no line of the user's Python is ever left out but a recursive one.
    let is_users_python = |at: usize| {
        report.frame(frames[at]).kind == FrameKind::Python
            && is_users(report, frames[at])
            && !frames[..at].contains(&frames[at])
    };
    let first_of_program = frames.iter().position(|&id| report.is_in_program(id));
    let is_shown = |at: usize| {
        report.all
            || frames.len() <= INNERMOST + OUTERMOST + 1
            || at < INNERMOST
            || at + OUTERMOST >= frames.len()
            || crossings.contains(&at)
            || first_of_program == Some(at)
            || is_users_python(at)
    };

    let mut rows = Vec::new();
    for run in (0..frames.len()).collect::<Vec<_>>().chunk_by(|&a, &b| is_shown(a) == is_shown(b)) {
        if is_shown(run[0]) || run.len() == 1 {
            for frame in run.iter().map(|&at| report.frame(frames[at])) {
                rows.push((name(report, frame), location_with_text(report, frame)));
            }
        } else {
            rows.push(("…".into(), format!("{} more", run.len())));
        }
    }
    rows
}

/// For a stripped owner, the build id is what its vendor needs.
pub fn without_debug_info(report: Report, stack: &[FrameId]) -> Option<String> {
    let own = stack.iter().find(|&&id| !report.is_plumbing(id)).map(|&id| report.frame(id));
    let module =
        report.module(own.filter(|frame| frame.file.is_none())?).filter(|module| !module.build_id.is_empty())?;
    Some(printable(&format!("{} has no debug info; its build id is {}", module.name(), module.build_id)))
}

/// The source text around a frame's line, with the number of each line. Empty if the recording does not have it.
pub fn source(report: Report, frame: &Frame) -> Vec<(u32, String)> {
    let (Some(file), Some(line)) = (&frame.file, frame.line) else { return Vec::new() };
    let excerpts = report.recording.run.excerpts.iter().filter(|excerpt| excerpt.file == *file);
    let numbered = excerpts.flat_map(|excerpt| (excerpt.first_line..=u32::MAX).zip(&excerpt.lines));
    let near: std::collections::BTreeMap<_, _> =
        numbered.filter(|(number, _)| number.abs_diff(line) <= CONTEXT).collect();
    if !near.contains_key(&line) {
        return Vec::new();
    }
    near.into_iter().map(|(number, text)| (number, printable(&text.replace('\t', "    ")))).collect()
}
