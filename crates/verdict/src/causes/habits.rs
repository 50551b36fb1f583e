//! The well-known ways to leak. What they are known by, and what to do about them, is in `names/habits.toml`.

use crate::{Finding, Habit, View};
use leakline_recording::{Piece, cells};

/// The first habit that a leak shows. Of what was only kept, the holder tells how to free it, and the stack does not.
pub fn of(view: &View, leak: &Finding) -> Option<Habit> {
    let classes = || leak.held_by.iter().flat_map(|held_by| &held_by.classes);
    let is_view = leak.held_by.as_ref().is_some_and(|held_by| held_by.is_view);
    let functions = || view.stacks.functions(&leak.stack).filter(|_| !leak.is_kept);
    let variable = leak.container_name().filter(|_| is_in_notebook(view, leak));
    let shows = |habit: &&Habit| {
        classes().any(|class| habit.classes.has(class))
            || functions().any(|function| habit.functions.has(function))
            || variable.is_some_and(|name| habit.notebook_variables.has(name))
            || habit.views && is_view
    };
    view.names.habits.iter().find(shows).cloned()
}

/// Whether the name of a leak's holder is one of a notebook's. A script may have the same names for other things.
fn is_in_notebook(view: &View, leak: &Finding) -> bool {
    let file = leak.held_by.as_ref().and_then(|held_by| held_by.path.first()?.module.as_deref());
    view.piece == Some(Piece::Cell) || file == Some(cells::NOTEBOOK)
}
