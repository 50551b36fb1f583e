//! Every module and stack of the run, once. Rings number them each in their own way.

use leakline_recording::Module;
use rustc_hash::FxHashMap;
use std::ffi::OsString;
use std::fs::{File, OpenOptions};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::sync::Arc;

/// An index into [`Stacks`]. The default is the empty stack.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct StackId(u32);

/// A frame before its symbols are resolved.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Location {
    Native {
        module: u32,
        offset: u64,
    },
    /// A device call, by the index of its name.
    Api(Option<u32>),
    /// Python code: its file's module, the index of its name, and its line.
    Python {
        module: u32,
        name: u32,
        line: u32,
    },
    Unknown,
}

#[derive(Clone)]
pub struct ModuleFile {
    pub module: Module,
    pub path: PathBuf,
    /// Opened when first seen, so that it can still be read if it is deleted or replaced.
    pub file: Option<Arc<File>>,
}

pub struct Stacks {
    pub modules: Vec<ModuleFile>,
    module_ids: FxHashMap<(Vec<u8>, Vec<u8>), u32>,
    pub names: Vec<String>,
    name_ids: FxHashMap<Vec<u8>, u32>,
    stacks: Vec<Arc<[Location]>>,
    stack_ids: FxHashMap<Arc<[Location]>, StackId>,
}

impl Default for Stacks {
    fn default() -> Stacks {
        let empty: Arc<[Location]> = Arc::new([]);
        Stacks {
            modules: Vec::new(),
            module_ids: FxHashMap::default(),
            names: Vec::new(),
            name_ids: FxHashMap::default(),
            stacks: vec![empty.clone()],
            stack_ids: FxHashMap::from_iter([(empty, StackId(0))]),
        }
    }
}

impl Stacks {
    pub fn module(&mut self, path: Vec<u8>, build_id: Vec<u8>) -> u32 {
        *self.module_ids.entry((path, build_id)).or_insert_with_key(|(path, build_id)| {
            let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
            let module = Module { path: text(path), build_id: text(build_id), ..Module::default() };
            let path = PathBuf::from(OsString::from_vec(path.clone()));
            let opened = OpenOptions::new().read(true).custom_flags(libc::O_NONBLOCK).open(&path);
            let file = opened
                .ok()
                .filter(|_| !module.path.ends_with(".py"))
                .filter(|file| file.metadata().is_ok_and(|metadata| metadata.is_file()))
                .map(Arc::new);
            self.modules.push(ModuleFile { module, path, file });
            self.modules.len() as u32 - 1
        })
    }

    pub fn name(&mut self, name: Vec<u8>) -> u32 {
        *self.name_ids.entry(name).or_insert_with_key(|name| {
            self.names.push(String::from_utf8_lossy(name).into_owned());
            self.names.len() as u32 - 1
        })
    }

    pub fn stack(&mut self, locations: &[Location]) -> StackId {
        self.stack_like(locations, locations)
    }

    /// The first stack that was given with this `key`, which is the part of a stack that makes it a site of its own.
    pub fn stack_like(&mut self, key: &[Location], locations: &[Location]) -> StackId {
        if let Some(&id) = self.stack_ids.get(key) {
            return id;
        }
        let (id, kept) = (StackId(self.stacks.len() as u32), Arc::<[Location]>::from(key));
        self.stacks.push(if key.len() == locations.len() { kept.clone() } else { locations.into() });
        self.stack_ids.insert(kept, id);
        id
    }

    /// A copy that can be read on another thread, and not added to.
    pub fn copy(&self) -> Stacks {
        let (modules, names, stacks) = (self.modules.clone(), self.names.clone(), self.stacks.clone());
        Stacks { modules, names, stacks, ..Stacks::default() }
    }

    pub fn locations(&self, id: StackId) -> &[Location] {
        &self.stacks[id.0 as usize]
    }
}
