//! What the ids in frames stand for. They mean the same in every process, so there is one catalog for the whole run.

use crate::packages::Packages;
use leakline_platform::attach::in_programs_files;
use leakline_platform::files::{KeptFile, os_string, recorded_path};
use leakline_recording::{Module, Origin};
use rustc_hash::FxHashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// A program can compile code under new names without end. Past this many, its frames have no names.
const MAX_CODES: usize = 1 << 19;

/// A program or a library.
pub struct Binary {
    pub module: Module,
    pub path: PathBuf,
    /// What the offsets of its frames count from.
    pub base: u64,
    pub file: Option<KeptFile>,
}

/// A Python function, or the body of a class or a module.
#[derive(Clone)]
pub struct Code {
    pub file: Arc<Module>,
    pub name: String,
}

#[derive(Default)]
struct Entries {
    /// An id that two modules have maps to nothing.
    binaries: FxHashMap<u32, Option<Arc<Binary>>>,
    functions: FxHashMap<u16, String>,
    codes: FxHashMap<u64, Code>,
    python_files: FxHashMap<Vec<u8>, Arc<Module>>,
    packages: Packages,
    phases: Vec<String>,
    phase_numbers: FxHashMap<String, u32>,
}

/// The modules, functions and phases of a run. A clone shares its entries with the original.
#[derive(Clone, Default)]
pub struct Catalog(Arc<Mutex<Entries>>);

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

impl Catalog {
    fn entries(&self) -> MutexGuard<'_, Entries> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Notes a module that a process has loaded, and opens its file if it is new.
    pub fn add_binary(&self, id: u32, base: u64, is_interpreter: bool, [path, build_id]: [Vec<u8>; 2]) {
        let origin = if is_interpreter { Origin::Interpreter } else { Origin::Other };
        let module = Module { path: text(&path), build_id: text(&build_id), origin, package: None };
        let open = || {
            let path = in_programs_files(Path::new(&os_string(path)));
            let file = KeptFile::new(&path);
            Some(Arc::new(Binary { module: module.clone(), path, base, file }))
        };
        let mut entries = self.entries();
        let entry = entries.binaries.entry(id).or_insert_with(open);
        // Ids are hashes, so two modules can have the same. Then neither gets names, which could be the other's.
        if entry.as_ref().is_some_and(|known| known.module.path != module.path) {
            *entry = None;
        }
    }

    pub fn binary(&self, id: u32) -> Option<Arc<Binary>> {
        self.entries().binaries.get(&id)?.clone()
    }

    /// Notes the name of a function that the agent hooks.
    pub fn add_function(&self, number: u16, name: String) {
        self.entries().functions.insert(number, name);
    }

    pub fn function(&self, number: u16) -> Option<String> {
        self.entries().functions.get(&number).cloned()
    }

    /// Notes the file and the name of a piece of Python code.
    pub fn add_code(&self, id: u64, [path, name]: [Vec<u8>; 2]) {
        let Entries { codes, python_files, packages, .. } = &mut *self.entries();
        if codes.len() < MAX_CODES && !codes.contains_key(&id) {
            let place =
                |path: &Vec<u8>| Arc::new(packages.place(Module { path: recorded_path(path), ..Module::default() }));
            let file = python_files.entry(path).or_insert_with_key(place).clone();
            codes.insert(id, Code { file, name: text(&name) });
        }
    }

    pub fn code(&self, id: u64) -> Option<Code> {
        self.entries().codes.get(&id).cloned()
    }

    /// The module, with the Python package that it belongs to.
    pub fn place(&self, module: Module) -> Module {
        self.entries().packages.place(module)
    }

    /// The number of a phase that the program has named. A new name gets the next number.
    pub fn phase_number(&self, name: String) -> u32 {
        let Entries { phases, phase_numbers, .. } = &mut *self.entries();
        *phase_numbers.entry(name).or_insert_with_key(|name| {
            phases.push(name.clone());
            phases.len() as u32 - 1
        })
    }

    pub fn phase(&self, number: u32) -> Option<String> {
        self.entries().phases.get(number as usize).cloned()
    }
}
