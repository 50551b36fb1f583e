//! Names a holder as Python code would spell it. A key or an index is the program's data, and is always `[…]`.

use super::starts::{Scope, is_script};
use super::{Kind, Step, Walk};
use crate::python::{Link, Shape};
use leakline_recording::{self as recording, StepKind};

const ITEM: &str = "[…]";
/// A name goes on for so many links inside an entry of its container.
const MAX_INNER_LINKS: usize = 4;

/// A stretch of a way in which every link has a name.
#[derive(Clone, Default)]
struct Chain {
    /// The Python expression so far.
    text: String,
    /// The function whose variable it starts at.
    function: Option<String>,
    /// The user's file that it starts in, unless it has since named a part of an installed package's object.
    users_file: Option<String>,
    /// Whether it has come to an object whose class is from an installed package.
    is_at_library_object: bool,
    /// How many attributes and variables it names.
    names: usize,
}

impl Chain {
    fn add_name(&mut self, name: &str) {
        self.text += if self.text.is_empty() { "" } else { "." };
        self.text += name;
        self.names += 1;
        self.users_file.take_if(|_| self.is_at_library_object);
    }

    fn in_words(&self) -> String {
        match &self.function {
            Some(function) => format!("{} in {function}()", self.text),
            None => self.text.clone(),
        }
    }

    fn into_step(self) -> recording::Step {
        recording::Step {
            kind: StepKind::Python,
            name: Some(self.in_words()),
            module: self.users_file,
            ..Default::default()
        }
    }
}

/// The first chain that names something, and the last one if that does too.
fn named(mut chains: Vec<Chain>) -> Vec<Chain> {
    let ending = chains.pop_if(|last| last.names > 0);
    chains.into_iter().find(|chain| chain.names > 0).into_iter().chain(ending).collect()
}

impl Walk<'_> {
    /// The container's name, and the names of a whole way through it: the one that it begins with, and if some link has
    /// no name, the last one after that. `inside` are the steps after the trunk.
    pub(super) fn spell(
        &self,
        trunk: &[Step],
        entry: Option<Step>,
        inside: &[Step],
    ) -> Option<(String, Vec<recording::Step>)> {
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
        for step in trunk[1..].iter().chain(&head) {
            self.add_link(step, &mut chains);
        }

        if trunk.len() == 1 {
            chains.last_mut()?.add_name("__dict__");
        }
        let is_all_named = chains.iter().skip(1).all(|chain| chain.names == 0);
        let container_name = named(chains.clone()).iter().map(Chain::in_words).collect::<Vec<_>>().join(" → ");

        let class = self.python.class_of(container.address).filter(|_| container.kind == Kind::Object);
        let has_items = trunk.len() == 1 || head.is_none() && class.is_some_and(|class| class.shape.is_container());
        if has_items {
            let last = chains.last_mut()?;
            last.text += ITEM;
            last.text.extend(inside.iter().skip(1).take(MAX_INNER_LINKS).map_while(|step| self.inner_link(step)));
        }
        let mut chains = named(chains);
        chains.first_mut()?.users_file.take_if(|_| !is_all_named);
        chains.extend(inside.iter().rev().find_map(|step| self.variable_chain(step.link)));
        Some((container_name, chains.into_iter().map(Chain::into_step).collect()))
    }

    /// A link inside an entry of the container, if it has a name.
    fn inner_link(&self, step: &Step) -> Option<String> {
        match step.link {
            Link::Item => Some(ITEM.into()),
            Link::Attribute(_) | Link::Member(_) => Some(format!(".{}", self.python.link_name(step.link)?)),
            _ => None,
        }
    }

    /// The chain that starts at a link, if that is a function's variable or one of its temporary values.
    fn variable_chain(&self, link: Link) -> Option<Chain> {
        let (Link::Variable { code, .. } | Link::Temporary { code }) = link else { return None };
        let text = self.python.link_name(link).unwrap_or_else(|| "(temporary)".into());
        Some(Chain {
            text,
            function: self.python.function_name(code),
            users_file: self.sources.users_file_of(code),
            names: 1,
            is_at_library_object: false,
        })
    }

    /// Adds a step's link to the last chain, or starts another chain if the link has no name there.
    fn add_link(&self, step: &Step, chains: &mut Vec<Chain>) {
        let class = self.python.class_of(step.address).filter(|_| step.kind == Kind::Object);
        let Some(chain) = chains.last_mut() else { return };
        let is_type = class.as_ref().is_some_and(|class| class.shape == Shape::Type);
        let link = if is_type && !matches!(step.link, Link::Attribute(_)) { Link::Class } else { step.link };
        match (link, self.python.link_name(link)) {
            (Link::Attribute(_) | Link::Member(_) | Link::Defaults, Some(name)) => chain.add_name(&name),
            (Link::Item | Link::Attribute(_), _) => chain.text += ITEM,
            (Link::Variable { .. } | Link::Temporary { .. }, _) => {
                let variable = self.variable_chain(step.link).unwrap_or_default();
                // The user's own variable is the nearest name that they know.
                chains.retain(|chain| variable.users_file.is_none() && chain.names > 0);
                chains.push(variable);
            }
            // A class's attributes are no instance's own, and its name is better known than any way to it.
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
        let is_installed = named_class.is_some_and(|class| self.sources.is_installed(&self.python.full_name(&class)));
        if let Some(chain) = chains.last_mut() {
            chain.is_at_library_object |= is_installed;
        }
    }
}
