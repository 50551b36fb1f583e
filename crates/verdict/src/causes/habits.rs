//! The well-known ways to leak. What they are known by, and what to do about them, is in `names/habits.toml`.

use crate::{Finding, Habit, View};
use leakline_recording::cells;

/// The first habit that a leak shows. Of what was only kept, the holder tells how to free it, and the stack does not.
pub fn of(view: &View, leak: &Finding) -> Option<Habit> {
    let classes = || leak.held_by.iter().flat_map(|held_by| &held_by.classes);
    let is_view = leak.held_by.as_ref().is_some_and(|held_by| held_by.is_view);
    let functions = || view.stacks.functions(&leak.stack).filter(|_| !leak.is_kept);
    let variable = notebook_variable(leak);
    let shows = |habit: &&Habit| {
        classes().any(|class| habit.classes.has(class))
            || functions().any(|function| habit.functions.has(function))
            || variable.is_some_and(|name| habit.notebook_variables.has(name))
            || habit.views && is_view
    };
    view.names.habits.iter().find(shows).cloned()
}

/// The notebook's variable at which the way from a leak's holder begins.
fn notebook_variable(leak: &Finding) -> Option<&str> {
    let first = leak.held_by.as_ref()?.path.first().filter(|step| step.module.as_deref() == Some(cells::NOTEBOOK))?;
    first.name.as_deref()?.split(['.', '[']).next()
}
