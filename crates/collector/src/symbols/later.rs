//! Resolves a finished recording again, with debug info that the recording machine did not have.

use leakline_platform::files::FileId;
use leakline_recording::{Frame, FrameId, FrameKind, Process, Recording, Stack};
use leakline_symbols::ModuleSymbols;
use rustc_hash::{FxHashMap, FxHashSet};
use std::fs::{self, File};
use std::io;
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
        if !FileId::at(&path).is_some_and(|id| seen.insert(id)) {
            continue;
        }
        if path.is_dir() {
            open.extend(list(&path).into_iter().flatten());
        } else if path.is_file() {
            files.push(path);
        }
    }
    files.sort();
    Ok(files)
}

/// Adds what a file knows, if it is one of the wanted modules. A stripped copy may lie beside the useful one.
fn read_symbols(path: &Path, wanted: &mut FxHashMap<&str, ModuleSymbols>) {
    if let Ok(file) = File::open(path)
        && let Some(description) = leakline_symbols::describe(&file)
        && let Some(symbols) = wanted.get_mut(description.build_id.as_str())
    {
        symbols.add_names(&file);
        symbols.add_debug_info(&file, path);
    }
}

/// Every stack that a process has.
fn stacks(process: &mut Process) -> Vec<&mut Stack> {
    let mut stacks = Vec::new();
    for site in &mut process.sites {
        stacks.push(&mut site.stack);
        stacks.extend(site.references.iter_mut().map(|reference| &mut reference.stack));
        if let Some(held_by) = &mut site.held_by {
            stacks.extend(held_by.path.iter_mut().map(|step| &mut step.stack));
        }
    }
    for misuse in &mut process.misuses {
        stacks.extend([&mut misuse.stack, &mut misuse.created, &mut misuse.other]);
    }
    stacks.extend(process.shared_streams.iter_mut().flat_map(|shared| &mut shared.stacks));
    stacks.extend(process.out_of_memory.iter_mut().map(|failure| &mut failure.stack));
    stacks
}
