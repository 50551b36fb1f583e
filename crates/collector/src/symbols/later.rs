//! Resolves a finished recording again, with debug info that the recording machine did not have.

use super::{ModuleSymbols, debug_file};
use leakline_recording::{Frame, FrameId, FrameKind, Process, Recording, Stack};
use rustc_hash::{FxHashMap, FxHashSet};
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// Gives functions, lines and inlined frames to the modules that have no lines yet, from the files under `folder` that
/// have the same build id. Returns the indices of those modules.
///
/// The files may have any names. Each may be split-off debug info or a whole unstripped module.
pub fn resolve_later(recording: &mut Recording, folder: &Path) -> io::Result<Vec<u32>> {
    let with_lines: FxHashSet<_> =
        recording.frames.iter().filter(|frame| frame.file.is_some()).filter_map(|frame| frame.module).collect();
    let bare =
        (0..).zip(&recording.modules).filter(|(at, module)| !with_lines.contains(at) && !module.build_id.is_empty());
    let mut by_id: FxHashMap<&str, ModuleSymbols> =
        bare.clone().map(|(_, module)| (&module.build_id[..], ModuleSymbols::default())).collect();
    for path in files_under(folder)? {
        read_symbols(&path, &mut by_id);
    }
    let symbols: FxHashMap<u32, &ModuleSymbols> = bare.map(|(at, module)| (at, &by_id[&module.build_id[..]])).collect();

    // A frame keeps its number. Those that were inlined into it get new ones, and go before it in every stack.
    let (mut inlined, mut resolved) = (FxHashMap::default(), Vec::new());
    for id in 0..recording.frames.len() {
        let old = &recording.frames[id];
        let Some(module) = old.module.filter(|_| old.kind == FrameKind::Native) else { continue };
        let Some(symbols) = symbols.get(&module) else { continue };
        let mut frames = symbols.frames(old.clone());
        let Some(outermost) = frames.pop() else { continue };
        let outermost = Frame { function: outermost.function.or_else(|| old.function.clone()), ..outermost };
        if outermost != *old {
            resolved.push(module);
            recording.frames[id] = outermost;
        }
        let first = recording.frames.len() as FrameId;
        recording.frames.extend(frames);
        inlined.insert(id as FrameId, first..recording.frames.len() as FrameId);
    }
    for stack in recording.processes.iter_mut().flat_map(stacks) {
        *stack = stack.iter().flat_map(|id| inlined.get(id).cloned().unwrap_or(0..0).chain([*id])).collect();
    }
    resolved.sort_unstable();
    resolved.dedup();
    Ok(resolved)
}

/// The regular files at any depth. Links are followed, since `.build-id` trees are made of them.
fn files_under(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let list = |folder: &Path| fs::read_dir(folder).map(|entries| entries.flatten().map(|entry| entry.path()));
    let (mut open, mut seen, mut files) = (list(folder)?.collect::<Vec<_>>(), FxHashSet::default(), Vec::new());
    while let Some(path) = open.pop() {
        match path.metadata() {
            Ok(found) if !seen.insert((found.dev(), found.ino())) => {}
            Ok(found) if found.is_dir() => open.extend(list(&path).into_iter().flatten()),
            Ok(found) if found.is_file() => files.push(path),
            _ => {}
        }
    }
    files.sort();
    Ok(files)
}

/// Adds what a file knows, if it is one of the wanted modules. A stripped copy may lie beside the useful one.
fn read_symbols(path: &Path, wanted: &mut FxHashMap<&str, ModuleSymbols>) -> Option<()> {
    let (mut file, mut magic) = (File::open(path).ok()?, [0; 4]);
    file.read_exact(&mut magic).ok().filter(|()| magic == *b"\x7fELF")?;
    let bytes = debug_file::map(&file)?;
    let object = object::File::parse(&*bytes).ok()?;
    let symbols = wanted.get_mut(&debug_file::build_id(&object)[..])?;
    symbols.table.add(&file);
    if symbols.dwarf.is_none() && debug_file::has_dwarf(&object) {
        symbols.dwarf = debug_file::load(path, &object);
    }
    Some(())
}

fn stacks(process: &mut Process) -> impl Iterator<Item = &mut Stack> {
    let of_sites = process.sites.iter_mut().flat_map(|site| {
        let path = site.held_by.iter_mut().flat_map(|held_by| &mut held_by.path).map(|step| &mut step.stack);
        site.references.iter_mut().map(|reference| &mut reference.stack).chain(path).chain([&mut site.stack])
    });
    of_sites
        .chain(
            process.misuses.iter_mut().flat_map(|misuse| [&mut misuse.stack, &mut misuse.created, &mut misuse.other]),
        )
        .chain(process.shared_streams.iter_mut().flat_map(|shared| &mut shared.stacks))
        .chain(process.out_of_memory.iter_mut().map(|failure| &mut failure.stack))
}
