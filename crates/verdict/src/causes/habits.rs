//! The well-known ways to leak. What they are known by, and what to do about them, is in `names/habits.toml`.

use crate::{Finding, Habit, View};

/// The first habit that a leak shows.
pub fn of(view: &View, leak: &Finding) -> Option<Habit> {
    let classes = || leak.held_by.iter().flat_map(|held_by| &held_by.classes);
    let is_view = leak.held_by.as_ref().is_some_and(|held_by| held_by.is_view);
    let functions = || view.stacks.functions(&leak.stack);
    let shows = |habit: &&Habit| {
        classes().any(|class| habit.classes.has(class))
            || functions().any(|function| habit.functions.has(function))
            || habit.views && is_view
    };
    view.names.habits.iter().find(shows).cloned()
}
