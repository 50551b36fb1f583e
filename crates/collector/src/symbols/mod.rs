//! Resolves the stacks of a draft to frames, and remembers what it has resolved from one snapshot to the next.
//! [`leakline_symbols`] reads the files.

mod later;
mod loading;

pub use later::resolve_later;

use crate::catalog::Catalog;
use crate::stacks::{self, Location};
use leakline_recording::{Frame, FrameId, FrameKind, Module, Stack};
use leakline_symbols::ModuleSymbols;
use leakline_wire::{self as wire, PythonFrame};
use loading::Loader;
use rustc_hash::FxHashMap;
use std::ops::Range;

/// Past this many resolved addresses, those that the last snapshot did not use are forgotten.
const MAX_RESOLVED: usize = 200_000;

/// What has been resolved so far.
#[derive(Default)]
pub struct Symbols {
    modules: Vec<Module>,
    indices: FxHashMap<Module, u32>,
    /// How many of the modules have had their package looked for.
    placed: usize,
    /// The symbols of each module that has been met, by its index.
    tables: FxHashMap<u32, ModuleSymbols>,
    /// The frames of each native address.
    resolved: FxHashMap<u64, Vec<Frame>>,
    loader: Loader,
}

/// Makes the frames of one snapshot. It has only those that its stacks have.
pub struct Resolver<'a> {
    symbols: &'a mut Symbols,
    catalog: &'a Catalog,
    /// The frames of each location. There are several where functions were inlined.
    ids: FxHashMap<Location, Range<FrameId>>,
    frames: Vec<Frame>,
}

impl Resolver<'_> {
    /// Resolves a stack.
    pub fn stack(&mut self, stack: &stacks::Stack) -> Stack {
        let locations = stack.locations();
        let mut ids = Vec::with_capacity(locations.len());
        for location in locations {
            let range = self.ids.entry(location).or_insert_with(|| {
                let first = self.frames.len() as FrameId;
                match location {
                    Location::Native(word) => self.frames.extend(self.symbols.native(word, self.catalog)),
                    Location::Python(frame) => self.frames.push(self.symbols.python(frame, self.catalog)),
                }
                first..self.frames.len() as FrameId
            });
            ids.extend(range.clone());
        }
        ids
    }

    /// All frames of the stacks that were resolved, in the order of their ids.
    pub fn into_frames(self) -> Vec<Frame> {
        if self.symbols.resolved.len() > MAX_RESOLVED {
            self.symbols.resolved.retain(|&word, _| self.ids.contains_key(&Location::Native(word)));
        }
        self.symbols.tables.values().for_each(ModuleSymbols::drop_pages);
        self.frames
    }
}

impl Symbols {
    pub fn resolver<'a>(&'a mut self, catalog: &'a Catalog) -> Resolver<'a> {
        Resolver { symbols: self, catalog, ids: FxHashMap::default(), frames: Vec::new() }
    }

    /// The modules that frames have named. If they come `with_packages`, each says which Python package it belongs to.
    pub fn modules(&mut self, catalog: &Catalog, with_packages: bool) -> Vec<Module> {
        if with_packages {
            for module in &mut self.modules[self.placed..] {
                *module = catalog.place(module.clone());
            }
            self.placed = self.modules.len();
        }
        self.modules.clone()
    }

    /// The index of a module, which is added if it is new.
    fn index(&mut self, module: &Module) -> u32 {
        if let Some(&index) = self.indices.get(module) {
            return index;
        }
        let index = self.modules.len() as u32;
        self.indices.insert(module.clone(), index);
        self.modules.push(module.clone());
        index
    }

    /// The frames of an encoded [`wire::Frame`], innermost first.
    fn native(&mut self, word: u64, catalog: &Catalog) -> Vec<Frame> {
        if let Some(frames) = self.resolved.get(&word) {
            return frames.clone();
        }
        let named = |function| vec![Frame { kind: FrameKind::Api, function, ..Frame::default() }];
        let (binary, offset) = match wire::Frame::decode(word) {
            wire::Frame::Native { module, offset, .. } => (catalog.binary(module), offset),
            wire::Frame::Api(number) => return named(catalog.function(number)),
            wire::Frame::Phase(number) => return named(catalog.phase(number)),
            wire::Frame::Unknown | wire::Frame::Agent => (None, 0),
        };
        let Some(binary) = binary else { return vec![Frame::default()] };
        let module = self.index(&binary.module);
        let bare =
            Frame { module: Some(module), offset: binary.base.saturating_add(offset.into()), ..Frame::default() };
        let table = self.tables.entry(module).or_insert_with(|| self.loader.load(&binary, catalog).unwrap_or_default());
        self.resolved.entry(word).or_insert(table.frames(bare)).clone()
    }

    fn python(&mut self, frame: PythonFrame, catalog: &Catalog) -> Frame {
        let unnamed =
            Frame { kind: FrameKind::Python, line: Some(frame.line()).filter(|&line| line > 0), ..Frame::default() };
        let Some(code) = catalog.code(frame.code()) else { return unnamed };
        Frame {
            module: Some(self.index(&code.file)),
            function: Some(code.name),
            file: Some(code.file.path.clone()),
            ..unnamed
        }
    }
}
