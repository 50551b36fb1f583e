//! Resolves return addresses to functions, files and lines, inlined ones included.

mod debug_file;
mod table;

use crate::catalog::{Binary, Catalog};
use crate::stacks::{self, Location};
use addr2line::Loader;
use leakline_recording::{Frame, FrameId, FrameKind, Module, Origin, Stack};
use leakline_wire::{self as wire, PythonFrame};
use rustc_hash::FxHashMap;
use std::borrow::Cow;
use std::ops::Range;
use table::Table;

/// Reports hide these modules' frames, and reading their debug info would take longer than all the rest.
const NAMES_ARE_ENOUGH: &[&str] = &["libc.so", "ld-linux", "libm.so", "libstdc++.so", "libgcc_s.so"];

/// So it is with a library in a Python package that has more debug info than this. Reading it maps several times as much.
const MAX_INSTALLED_DWARF_BYTES: u64 = 32 << 20;

/// Past this many resolved addresses, those that the last snapshot did not use are forgotten.
const MAX_RESOLVED: usize = 200_000;

/// What has been resolved so far.
#[derive(Default)]
pub struct Symbols {
    modules: Vec<Module>,
    indices: FxHashMap<Module, u32>,
    /// How many of the modules have had their package looked for.
    placed: usize,
    /// By the index of its module.
    tables: FxHashMap<u32, ModuleSymbols>,
    /// The frames of each native address.
    resolved: FxHashMap<u64, Vec<Frame>>,
    /// The size of all private copies of programs.
    copied_bytes: u64,
}

#[derive(Default)]
struct ModuleSymbols {
    table: Table,
    dwarf: Option<Loader>,
}

/// Makes the frames of one snapshot. It has only those that its stacks have.
pub struct Resolver<'a> {
    symbols: &'a mut Symbols,
    catalog: &'a Catalog,
    ids: FxHashMap<Location, Range<FrameId>>,
    frames: Vec<Frame>,
}

impl Resolver<'_> {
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

    pub fn into_frames(self) -> Vec<Frame> {
        if self.symbols.resolved.len() > MAX_RESOLVED {
            self.symbols.resolved.retain(|&word, _| self.ids.contains_key(&Location::Native(word)));
        }
        self.symbols.tables.values().for_each(|symbols| symbols.table.drop_pages());
        self.frames
    }
}

impl Symbols {
    pub fn resolver<'a>(&'a mut self, catalog: &'a Catalog) -> Resolver<'a> {
        Resolver { symbols: self, catalog, ids: FxHashMap::default(), frames: Vec::new() }
    }

    /// The modules that frames have named. `with_packages`: each says which Python package it belongs to.
    pub fn modules(&mut self, catalog: &Catalog, with_packages: bool) -> Vec<Module> {
        if with_packages {
            self.modules[self.placed..].iter_mut().for_each(|module| *module = catalog.place(module.clone()));
            self.placed = self.modules.len();
        }
        self.modules.clone()
    }

    fn index(&mut self, module: &Module) -> u32 {
        self.indices.get(module).copied().unwrap_or_else(|| {
            self.indices.insert(module.clone(), self.modules.len() as u32);
            self.modules.push(module.clone());
            self.modules.len() as u32 - 1
        })
    }

    fn native(&mut self, word: u64, catalog: &Catalog) -> Vec<Frame> {
        let named = |function| vec![Frame { kind: FrameKind::Api, function, ..Frame::default() }];
        let (binary, offset) = match wire::Frame::decode(word) {
            _ if self.resolved.contains_key(&word) => return self.resolved[&word].clone(),
            wire::Frame::Native { module, offset, .. } => (catalog.binary(module), offset),
            wire::Frame::Api(number) => return named(catalog.function(number)),
            wire::Frame::Phase(number) => return named(catalog.phase(number)),
            wire::Frame::Unknown | wire::Frame::Agent => (None, 0),
        };
        let Some(binary) = binary else { return vec![Frame::default()] };
        let module = self.index(&binary.module);
        let bare =
            Frame { module: Some(module), offset: binary.base.saturating_add(offset.into()), ..Frame::default() };
        let table = self
            .tables
            .entry(module)
            .or_insert_with(|| ModuleSymbols::load(&binary, catalog, &mut self.copied_bytes).unwrap_or_default());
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

impl ModuleSymbols {
    fn load(module: &Binary, catalog: &Catalog, copied_bytes: &mut u64) -> Option<ModuleSymbols> {
        let original = module.file.as_ref()?;
        let copy = debug_file::private_copy(original, &module.path, copied_bytes);
        let file = copy.as_ref().unwrap_or(original);
        let bytes = debug_file::map(file)?;
        let object = object::File::parse(&*bytes).ok()?;
        // The file may have been replaced before it was opened. No names are better than wrong ones.
        if debug_file::build_id(&object) != module.module.build_id {
            return None;
        }
        let mut table = Table::default();
        table.add(file);
        let is_huge = debug_file::dwarf_bytes(&object) > MAX_INSTALLED_DWARF_BYTES;
        if module.module.origin == Origin::Interpreter
            || is_huge && catalog.place(module.module.clone()).origin == Origin::Installed
            || NAMES_ARE_ENOUGH.iter().any(|start| module.module.name().starts_with(start))
        {
            return Some(ModuleSymbols { table, dwarf: None });
        }
        let dwarf = if debug_file::has_dwarf(&object) {
            // By its own path where possible, since a `.dwp` is looked for beside it.
            let opened = debug_file::path_of(file);
            debug_file::load(if debug_file::is_same(&module.path, &opened) { &module.path } else { &opened }, &object)
        } else {
            debug_file::with_separate(&module.path, &object, |path, separate| {
                table.add(&std::fs::File::open(path).ok()?);
                debug_file::load(path, separate)
            })
        };
        Some(ModuleSymbols { table, dwarf })
    }

    /// The frames of one return address, innermost first.
    fn frames(&self, bare: Frame) -> Vec<Frame> {
        // The return address may already belong to the next line, or the next function.
        let call = bare.offset.saturating_sub(1);
        let mut frames = Vec::new();
        if let Some(mut found) = self.dwarf.as_ref().and_then(|dwarf| dwarf.find_frames(call).ok()) {
            while let Ok(Some(frame)) = found.next() {
                frames.push(Frame {
                    kind: FrameKind::Inlined,
                    function: frame.function.and_then(|name| name.demangle().ok().map(Cow::into_owned)),
                    file: frame.location.as_ref().and_then(|location| location.file.map(str::to_owned)),
                    line: frame.location.as_ref().and_then(|location| location.line),
                    column: frame.location.and_then(|location| location.column),
                    ..bare.clone()
                });
            }
        }
        let outermost = frames.pop().unwrap_or(bare);
        let from_table = || self.table.name_at(call).map(demangle);
        frames.push(Frame {
            kind: FrameKind::Native,
            function: outermost.function.clone().or_else(from_table),
            ..outermost
        });
        frames
    }
}

/// A symbol's name as its source has it. The demangler would take a C name such as `s` for a type's, and say `short`.
pub fn demangle(symbol: &str) -> String {
    match symbol.starts_with('_') {
        true => addr2line::demangle_auto(symbol.into(), None).into_owned(),
        false => symbol.to_owned(),
    }
}

mod later;
pub use later::resolve_later;

#[cfg(test)]
mod tests {
    #[test]
    fn only_mangled_names_are_demangled() {
        assert_eq!(["s", "f", "_start", "_ZN5cache5tableE"].map(super::demangle), ["s", "f", "_start", "cache::table"]);
    }
}
