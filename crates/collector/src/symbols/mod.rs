//! Resolves return addresses to functions, files and lines, inlined ones included.

mod debug_file;
mod table;

use crate::stacks::{Location, ModuleFile, StackId, Stacks};
use addr2line::Loader;
use leakline_recording::{Frame, FrameId, FrameKind, Stack};
use rustc_hash::FxHashMap;
use std::borrow::Cow;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::path::PathBuf;
use table::Table;

/// Reports hide these modules' frames, and reading their debug info would take longer than all the rest.
const NAMES_ARE_ENOUGH: &[&str] = &["libc.so", "ld-linux", "libm.so", "libstdc++.so", "libgcc_s.so"];

/// What has been resolved so far. A frame keeps its id from one call to the next.
#[derive(Default)]
pub struct Symbols {
    modules: FxHashMap<u32, ModuleSymbols>,
    resolved: FxHashMap<Location, Range<FrameId>>,
    pub frames: Vec<Frame>,
}

#[derive(Default)]
struct ModuleSymbols {
    table: Table,
    dwarf: Option<Loader>,
}

impl Symbols {
    pub fn stack(&mut self, stacks: &Stacks, id: StackId) -> Stack {
        stacks.locations(id).iter().flat_map(|&location| self.resolve(stacks, location)).collect()
    }

    fn resolve(&mut self, stacks: &Stacks, location: Location) -> Range<FrameId> {
        let frames = &mut self.frames;
        let range = self.resolved.entry(location).or_insert_with(|| {
            let first = frames.len() as FrameId;
            match location {
                Location::Native { module, offset } => {
                    let load = || ModuleSymbols::load(&stacks.modules[module as usize]).unwrap_or_default();
                    let bare = Frame { module: Some(module), offset, ..Frame::default() };
                    frames.extend(self.modules.entry(module).or_insert_with(load).frames(bare));
                }
                Location::Api(name) => {
                    let function = name.map(|name| stacks.names[name as usize].clone());
                    frames.push(Frame { kind: FrameKind::Api, function, ..Frame::default() });
                }
                Location::Python { module, name, line } => frames.push(Frame {
                    kind: FrameKind::Python,
                    module: Some(module),
                    offset: 0,
                    function: Some(stacks.names[name as usize].clone()),
                    file: Some(stacks.modules[module as usize].module.path.clone()),
                    line: Some(line).filter(|&line| line > 0),
                    column: None,
                }),
                Location::Unknown => frames.push(Frame::default()),
            }
            first..frames.len() as FrameId
        });
        range.clone()
    }
}

impl ModuleSymbols {
    fn load(module: &ModuleFile) -> Option<ModuleSymbols> {
        let file = module.file.as_deref()?;
        let bytes = debug_file::map(file)?;
        let object = object::File::parse(&*bytes).ok()?;
        // The file may have been replaced before it was opened. No names are better than wrong ones.
        if debug_file::build_id(&object) != module.module.build_id {
            return None;
        }
        let mut table = Table::default();
        table.add(&object);
        if module.module.origin == leakline_recording::Origin::Interpreter
            || NAMES_ARE_ENOUGH.iter().any(|start| module.module.name().starts_with(start))
        {
            return Some(ModuleSymbols { table, dwarf: None });
        }
        let dwarf = if debug_file::has_dwarf(&object) {
            // By its own path where possible, since a `.dwp` is looked for beside it.
            let opened = PathBuf::from(format!("/proc/self/fd/{}", file.as_raw_fd()));
            debug_file::load(if debug_file::is_same(&module.path, &opened) { &module.path } else { &opened }, &object)
        } else {
            debug_file::with_separate(&module.path, &object, |path, separate| {
                table.add(separate);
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
        let from_table =
            || self.table.name_at(call).map(|name| addr2line::demangle_auto(name.into(), None).into_owned());
        frames.push(Frame {
            kind: FrameKind::Native,
            function: outermost.function.clone().or_else(from_table),
            ..outermost
        });
        frames
    }
}

mod later;
pub use later::resolve_later;
