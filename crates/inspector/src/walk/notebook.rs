//! A notebook's variables. Its shell puts some of its own among the user's, and has several names for each result.

use super::starts::{LIBRARY, LOCAL};
use super::{Cost, Step, Walk, Ways};
use crate::graph::Node;
use crate::python::{Class, Link, Reference};

/// The user's own name for a result comes before the shell's cache of them all.
pub const RESULT_CACHE: Cost = LOCAL;
/// That cache comes before the names of single results, so that all results have one holder.
const RESULT_ALIAS: Cost = RESULT_CACHE + 1;

impl Walk<'_> {
    /// Lines up the variables of the notebook that the step `from` starts at.
    pub(super) fn follow_notebook(&mut self, namespace: u64, from: u32, cost: Cost) {
        let python = self.python;
        python.namespace(namespace, &mut |reference| {
            let more = match reference {
                Reference::Object(_, link) => self.cost_of_variable(link),
                _ => 0,
            };
            if self.ways != Ways::FromResults || more == RESULT_CACHE {
                self.follow(reference, from, None, cost + more);
            }
        });
    }

    /// Whether the process runs a notebook.
    pub fn has_notebook(&self) -> bool {
        self.starts.iter().any(|start| start.is_notebook())
    }

    /// Those of some objects that the walk has come to.
    pub fn reached_of(&self, objects: &[Node]) -> Vec<Node> {
        objects.iter().copied().filter(|node| self.reached.contains_key(node)).collect()
    }

    /// Whether a step from a notebook's start is to one of the shell's variables for results.
    pub(super) fn is_to_results(&self, step: &Step) -> bool {
        matches!(self.cost_of_variable(step.link), RESULT_CACHE | RESULT_ALIAS)
    }

    /// The shell holds everything, and a user's logger or pool may well lead to it.
    pub(super) fn cost_of_class(&self, class: &Class) -> Cost {
        if class.is_heap_type && self.libraries.shell_classes.has(&class.name) { LIBRARY } else { 0 }
    }

    fn cost_of_variable(&self, link: Link) -> Cost {
        match self.python.link_name(link) {
            Some(name) if self.libraries.result_caches.has(&name) => RESULT_CACHE,
            Some(name) if self.libraries.result_aliases.has(&name) => RESULT_ALIAS,
            Some(name) if self.libraries.shell_handles.has(&name) => LIBRARY,
            _ => 0,
        }
    }
}
