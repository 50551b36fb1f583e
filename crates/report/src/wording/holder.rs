//! What holds a leak, as a path.

use super::stack;
use crate::Report;
use crate::words::printable;
use leakline_model::symbol_names::short_function;
use leakline_recording::{HeldBy, HolderKind, Step, StepKind};

/// Without `--all`, a longer native name loses its template arguments, which can fill a screen.
const LONGEST_NAME: usize = 48;

/// What kind of holder it is, where the path does not say so itself.
pub fn lead(held_by: &HeldBy) -> Option<&'static str> {
    match (held_by.kind, held_by.path.is_empty()) {
        (HolderKind::Nothing, true) => Some("nothing: no pointer to it is left"),
        (HolderKind::Nothing, false) => Some("nothing but lost blocks"),
        (HolderKind::Cycle, _) => Some("a cycle"),
        (HolderKind::Command, _) => Some("commands that had not run yet"),
        (HolderKind::Global, true) => Some("a global variable"),
        (HolderKind::Stack, true) => Some("a thread's stack"),
        (HolderKind::Python, true) => Some("a name in Python"),
        (HolderKind::Global | HolderKind::Stack | HolderKind::Python, false) => None,
    }
}

/// What a step is, and where: `the global shared` and `in liblink.so`.
pub fn step(report: Report, step: &Step) -> (String, Option<String>) {
    let is_long = |name: &str| !report.all && step.kind != StepKind::Python && name.len() > LONGEST_NAME;
    let name =
        step.name.as_deref().map(|name| printable(&if is_long(name) { short_function(name) } else { name.into() }));
    let what = match (step.kind, name) {
        (StepKind::Global, Some(name)) => format!("the global {name}"),
        (StepKind::Global, None) => "a global".into(),
        (StepKind::Stack, Some(name)) => format!("the stack of {}", short_function(&name)),
        (StepKind::Stack, None) => "a thread's stack".into(),
        (StepKind::ThreadLocal, Some(name)) => format!("the thread-local {name}"),
        (StepKind::ThreadLocal, None) => "a thread-local variable".into(),
        (StepKind::Python, name) => name.unwrap_or("a Python object".into()),
        (StepKind::Block, name) if step.repeats => format!("a list of {}", name.as_deref().unwrap_or("blocks")),
        (StepKind::Block, name) => name.unwrap_or("block".into()),
    };
    let made = stack::own(report, &step.stack).map(|frame| stack::location(report, frame)).filter(|at| !at.is_empty());
    let module = step.module.as_deref().map(|module| format!("in {}", printable(module)));
    let place = match step.kind {
        StepKind::Block => made.map(|at| format!("from {at}")).or(module),
        StepKind::Python => None,
        _ => module,
    };
    (what, place)
}

/// How many objects have this path, if most do not.
pub fn doubt(held_by: &HeldBy) -> Option<String> {
    let (agreeing, sampled) = (held_by.agreeing, held_by.sampled);
    (sampled > 0 && agreeing <= sampled / 2)
        .then(|| format!("(for {agreeing} of the {sampled} objects that were followed)"))
}

/// All of it in one line, to follow "held by".
pub fn in_words(report: Report, held_by: &HeldBy) -> String {
    let steps = held_by.path.iter().map(|one| match step(report, one) {
        (what, Some(place)) => format!("{what} {place}"),
        (what, None) => what,
    });
    let mut steps: Vec<String> = steps.collect();
    if held_by.kind != HolderKind::Cycle {
        steps.dedup();
    }
    let path = match (held_by.kind, &steps[..]) {
        (_, []) => None,
        (HolderKind::Cycle, [one]) => Some(format!("{one} ↺")),
        (HolderKind::Cycle, [one, other]) => Some(format!("{one} ⇄ {other}")),
        (HolderKind::Cycle, _) => Some(format!("{} → the first again", steps.join(" → "))),
        _ => Some(steps.join(" → ")),
    };
    let parts: Vec<&str> = lead(held_by).into_iter().chain(path.as_deref()).collect();
    match doubt(held_by) {
        Some(doubt) => format!("{} {doubt}", parts.join(": ")),
        None => parts.join(": "),
    }
}
