//! Where the walk begins: at the variables of Python's modules and of its running functions.

use super::{Cost, GUESS};
use crate::Libraries;
use crate::python::{Imported, Python, Reference};
use leakline_collector::Packages;
use leakline_recording::{Module, Origin, cells, file_name};
use rustc_hash::FxHashMap;
use std::cell::RefCell;

// The costs of starts. The user's own modules cost nothing.
/// A variable of a function comes after a global, which is still there when the program ends.
pub const LOCAL: Cost = 1;
/// The user's name for a thing comes first, even if it takes a few guesses to get through an extension's object.
pub const LIBRARY: Cost = 4 * GUESS;
/// A framework knows of every array, and seldom keeps one alive.
pub const FRAMEWORK: Cost = 6 * GUESS;

/// What a start has the variables of.
pub enum Scope {
    Module(Imported),
    /// The running frame at this address.
    Frame(u64),
}

pub struct Start {
    pub scope: Scope,
    pub cost: Cost,
    /// The name of its file, if that is the user's.
    pub users_file: Option<String>,
}

impl Start {
    /// Whether it has a notebook's variables.
    pub fn is_notebook(&self) -> bool {
        self.users_file.as_deref() == Some(cells::NOTEBOOK)
    }
}

/// Tells the user's code from the rest.
pub struct Sources<'a> {
    python: &'a Python<'a>,
    packages: RefCell<Packages>,
    /// Where each outermost package comes from, by its name.
    origins: FxHashMap<String, Origin>,
}

impl<'a> Sources<'a> {
    pub fn new(python: &'a Python<'a>) -> Sources<'a> {
        Sources { python, packages: RefCell::default(), origins: FxHashMap::default() }
    }

    fn origin(&self, path: &str) -> Origin {
        self.packages.borrow_mut().place(Module { path: path.into(), ..Module::default() }).origin
    }

    /// The name of the file that some code is from, if that is the user's.
    pub fn users_file_of(&self, code: u64) -> Option<String> {
        let path = self.python.file_of(code)?;
        (self.origin(&path) == Origin::Other).then(|| file_name(&path).to_owned())
    }

    /// Whether a class with this full name is from an installed package.
    pub fn is_installed(&self, class: &str) -> bool {
        self.origins.get(outermost(class)) == Some(&Origin::Installed)
    }

    /// All starts, in the order in which those of one cost are taken.
    pub fn starts(&mut self, libraries: Libraries) -> Vec<Start> {
        let mut starts: Vec<Start> =
            self.python.imported().into_iter().map(|one| self.of_module(one, libraries)).collect();
        // The script's own name for a thing comes before that in the module which it was imported from.
        starts.sort_by_key(|start| !matches!(&start.scope, Scope::Module(module) if is_script(&module.name)));
        for frame in self.python.running_frames() {
            let users_file = self.python.code_of(frame).and_then(|code| self.users_file_of(code));
            let cost = if users_file.is_some() { LOCAL } else { LIBRARY + LOCAL };
            starts.push(Start { scope: Scope::Frame(frame), cost, users_file });
        }
        starts
    }

    fn of_module(&mut self, module: Imported, libraries: Libraries) -> Start {
        if is_script(&module.name) && self.is_notebook(&module, libraries) {
            return Start { scope: Scope::Module(module), cost: 0, users_file: Some(cells::NOTEBOOK.into()) };
        }
        let package = outermost(&module.name);
        let origin = self.origins.get(package).copied().or_else(|| Some(self.origin(&self.path_of(&module)?)));
        if let Some(origin) = origin {
            self.origins.insert(package.to_owned(), origin);
        }
        let is_users = origin == Some(Origin::Other);
        let cost = match package {
            _ if libraries.frameworks.has(package) => FRAMEWORK,
            _ if is_users || is_script(package) => 0,
            _ => LIBRARY,
        };
        let users_file = self.path_of(&module).filter(|_| is_users).map(|path| file_name(&path).to_owned());
        Start { scope: Scope::Module(module), cost, users_file }
    }

    /// Whether a module has the variables that a shell gives a notebook. A script may have one such name by chance.
    fn is_notebook(&self, module: &Imported, libraries: Libraries) -> bool {
        let mut names = Vec::new();
        self.python.namespace(module.namespace, &mut |reference| {
            if let Reference::Object(_, link) = reference {
                names.extend(self.python.link_name(link));
            }
        });
        let lists = [libraries.shell_handles, libraries.result_caches, libraries.result_aliases];
        lists.iter().all(|list| names.iter().any(|name| list.has(name)))
    }

    /// The path of a module's file.
    fn path_of(&self, module: &Imported) -> Option<String> {
        let (python, package) = (self.python, outermost(&module.name));
        if let Some(file) = python.value_of(module.namespace, "__file__") {
            return python.text(file);
        }
        if !is_script(package) {
            return None;
        }
        // The script loses its `__file__` as it ends, but its loader has the path. What was typed at a prompt has none.
        let of_loader = || python.text(python.attribute(python.value_of(module.namespace, "__loader__")?, "path")?);
        Some(of_loader().unwrap_or_else(|| package.into()))
    }
}

fn outermost(name: &str) -> &str {
    name.split('.').next().unwrap_or(name)
}

/// Whether a module is the script that was run. A worker of `multiprocessing` has it under the second name.
pub fn is_script(module: &str) -> bool {
    matches!(module, "__main__" | "__mp_main__")
}
