//! Names a holder as Python code would spell it. A key or an index is the program's data, and is always `[…]`.

use super::starts::{Scope, is_script};
use super::{Kind, Step, Walk};
use crate::python::{Link, Shape};
use leakline_recording::{self as recording, StepKind};

const ITEM: &str = "[…]";

/// A stretch of a way in which every link has a name.
#[derive(Default)]
struct Chain {
    text: String,
    /// The function whose variable it starts at.
    function: Option<String>,
    /// The user's file that it starts in, unless it has since led into an installed package's object.
    users_file: Option<String>,
    /// How many attributes and variables it names.
    names: usize,
}

impl Chain {
    fn add_name(&mut self, name: &str) {
        self.text += if self.text.is_empty() { "" } else { "." };
        self.text += name;
        self.names += 1;
    }

    fn into_step(self) -> recording::Step {
        let name = match self.function {
            Some(function) => format!("{} in {function}()", self.text),
            None => self.text,
        };
        recording::Step { kind: StepKind::Python, name: Some(name), module: self.users_file, ..Default::default() }
    }
}

impl Walk<'_> {
    /// The name that the way begins with. If some link has no name, the name that the way ends with follows.
    pub(super) fn spell(&self, trunk: &[Step], entry: Option<Step>) -> Option<Vec<recording::Step>> {
        let (first, container) = (trunk.first()?, trunk.last()?);
        let Kind::Start(start) = first.kind else { return None };
        let start = &self.starts[start as usize];
        let mut chains = vec![Chain { users_file: start.users_file.clone(), ..Chain::default() }];
        if let Scope::Module(module) = &start.scope
            && !is_script(&module.name)
        {
            chains[0].text = module.name.clone();
        }
        // The head of a chain is a part of its name. The next link of the chain is not.
        let is_head = |entry: &Step| {
            matches!(entry.link, Link::Attribute(_) | Link::Member(_) | Link::Variable { .. })
                && !self.leaks.is_leaked(container.node)
        };
        let head = entry.filter(is_head);
        trunk[1..].iter().chain(&head).for_each(|step| self.add_link(step, &mut chains));

        let last = chains.last_mut()?;
        let class = self.python.class_of(container.address).filter(|_| container.kind == Kind::Object);
        if trunk.len() == 1 {
            last.add_name("__dict__[…]");
        } else if head.is_none() && class.is_some_and(|class| class.shape.is_container()) {
            last.text += ITEM;
        }
        let ending = chains.pop_if(|last| last.names > 0).filter(|last| last.names > 0);
        let has_gap = !chains.is_empty();
        let mut named = chains.into_iter().find(|chain| chain.names > 0).into_iter().chain(ending);
        let mut first = named.next()?;
        first.users_file.take_if(|_| has_gap);
        Some([first].into_iter().chain(named).map(Chain::into_step).collect())
    }

    fn add_link(&self, step: &Step, chains: &mut Vec<Chain>) {
        let class = self.python.class_of(step.address).filter(|_| step.kind == Kind::Object);
        let Some(chain) = chains.last_mut() else { return };
        match (step.link, self.python.link_name(step.link)) {
            (Link::Attribute(_) | Link::Member(_) | Link::Defaults, Some(name)) => chain.add_name(&name),
            (Link::Item | Link::Attribute(_), _) => chain.text += ITEM,
            (Link::Variable { code, .. } | Link::Temporary { code }, name) => {
                let users_file = self.sources.users_file_of(code);
                // The user's own variable is the nearest name that they know.
                chains.retain(|chain| users_file.is_none() && chain.names > 0);
                let text = name.unwrap_or_else(|| "a temporary value".into());
                chains.push(Chain { text, function: self.python.function_name(code), users_file, names: 1 });
            }
            // A class's attributes are no instance's own.
            (Link::Class, _) => {
                let text = self.python.class(step.address).map(|class| class.short_name().to_owned());
                let users_file = chain.users_file.take();
                *chains = vec![Chain { text: text.unwrap_or_default(), users_file, ..Chain::default() }];
            }
            _ => {
                let text = class.as_ref().map(|class| class.short_name().to_owned()).unwrap_or_default();
                chains.push(Chain { text, ..Chain::default() });
            }
        }
        let named_class = match class {
            Some(class) if class.shape == Shape::Type => self.python.class(step.address),
            class => class,
        };
        if named_class.is_some_and(|class| self.sources.is_installed(&self.python.full_name(&class))) {
            chains.iter_mut().for_each(|chain| chain.users_file = None);
        }
    }
}
