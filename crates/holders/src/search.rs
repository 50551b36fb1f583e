//! One search of one process.

use crate::allocators;
use crate::describe::Describer;
use crate::graph::{Graph, Node};
use crate::memory::Memory;
use crate::modules::{self, Module};
use crate::paths::Paths;
use crate::python::Python;
use crate::roots::{self, Kind, Rank, Root};
use leakline_collector::{Census, Live, Snapshot};
use leakline_recording::{HeldBy, HolderKind, Origin, Resource, SiteId};
use rustc_hash::FxHashMap;
use std::io::ErrorKind;

/// How many objects of a site are followed.
const SAMPLE: usize = 24;
/// Neither kind of place for frames starts with a variable.
const FRAME_LINKS_BYTES: u64 = 48;

/// Returns what holds each of the `wanted` sites, under the collector's number for it, or else why it can't be told.
pub fn search(
    snapshot: &Snapshot,
    plumbing: &[bool],
    index: usize,
    mut census: Census,
    wanted: &[SiteId],
) -> Result<Vec<(SiteId, HeldBy)>, String> {
    let (recording, ids) = (&snapshot.recording, &snapshot.origins[index].sites);
    let process = &recording.processes[index];
    let memory = match Memory::open(census.pid) {
        Ok(memory) => memory,
        Err(error) if error.kind() == ErrorKind::PermissionDenied => {
            return Err("the system does not let leakline read its memory (see kernel.yama.ptrace_scope)".into());
        }
        Err(_) => return Ok(Vec::new()),
    };
    let bookkeeping = leakline_verdict::bookkeeping(recording, plumbing, index);
    let id_of = |live: &Live| ids.get(live.site as usize).copied();
    let is_drivers = |live: &Live| id_of(live).is_some_and(|id| bookkeeping.sites[id as usize]);
    let site_of = |live: &Live| Some(&process.sites[id_of(live)? as usize]);

    // The kernel names a file by its real path, and the loader by the one that it was asked for.
    let known: FxHashMap<String, usize> = (recording.modules.iter().enumerate())
        .filter(|(_, module)| !module.path.ends_with(".py"))
        .filter_map(|(index, module)| Some((std::fs::canonicalize(&module.path).ok()?.to_str()?.to_owned(), index)))
        .collect();
    let mut modules = modules::loaded(&memory);
    let allocators = allocators::leave_out(&mut modules, &census.allocators, &memory);
    // What an allocator maps as it starts is for its own tables.
    let is_allocators = |mapping: &Live| {
        let maker = site_of(mapping).and_then(|site| recording.frames[*site.stack.first()? as usize].module);
        maker.is_some_and(|maker| allocators.iter().any(|&at| known.get(&modules[at].path) == Some(&(maker as usize))))
    };
    census.mappings.retain(|mapping| !is_allocators(mapping));

    let python =
        process.python.as_ref().and_then(|python| Python::new(&memory, &python.version, census.python_modules?));
    python.iter().for_each(|python| python.split_arenas(&mut census));
    let mut graph = Graph::new(&mut census);
    graph.link(&memory, python.as_ref(), is_drivers)?;

    let mut roots =
        roots::globals(&modules, |module: &Module| known.get(&module.path).is_some_and(|&at| bookkeeping.modules[at]));
    roots.extend(census.threads.iter().flat_map(|thread| roots::of_thread(thread, &memory, &graph)));
    let mut barred = Vec::new();
    if let Some(python) = &python {
        let (globals, namespaces) = python.globals(&graph);
        roots.extend(globals);
        barred = namespaces;
        // Since 3.11 frames lie in mappings that the interpreter makes for them.
        let is_interpreters = |frame: &u32| {
            let module = recording.frames[*frame as usize].module;
            module.is_some_and(|module| recording.modules[module as usize].origin == Origin::Interpreter)
        };
        let has_frames = |live: &&Live| {
            live.bytes < 1 << 18
                && site_of(live).is_some_and(|site| {
                    site.resource == Resource::Mmap && site.stack.first().is_none_or(is_interpreters)
                })
        };
        let frames = census.mappings.iter().filter(has_frames).chain(&graph.frames);
        roots.extend(frames.map(|live| Root {
            rank: Rank::PythonFrame,
            kind: Kind::PythonFrames,
            words: live.address + FRAME_LINKS_BYTES..live.end(),
        }));
    }
    roots.sort_by_key(|root| root.rank);
    let paths = Paths::new(&graph, &memory, &roots, &barred, |node| is_drivers(&graph.nodes[node as usize]));

    let mut objects: FxHashMap<SiteId, Vec<Node>> = wanted.iter().map(|&id| (id, Vec::new())).collect();
    for (node, live) in (0..).zip(&graph.nodes) {
        id_of(live).and_then(|id| objects.get_mut(&id)).into_iter().for_each(|nodes| nodes.push(node));
    }
    let describer = Describer {
        recording,
        plumbing,
        process,
        ids,
        pid: census.pid,
        memory: &memory,
        graph: &graph,
        modules: &modules,
        known: &known,
        roots: &roots,
        python: python.as_ref(),
    };
    let found = objects.values().filter(|nodes| !nodes.is_empty()).filter_map(|nodes| {
        let count = nodes.len().min(SAMPLE);
        let sample = (0..count).map(|part| nodes[(2 * part + 1) * nodes.len() / (2 * count)]);
        Some((graph.nodes[nodes[0] as usize].site, describer.holder(sample.map(|node| (node, paths.to(node))))?))
    });
    let found: Vec<_> = found.collect();
    if census.is_partial && found.iter().any(|(_, held_by)| held_by.kind == HolderKind::Nothing) {
        return Err("it may be a block from before the fork, and the parent that made those has ended".into());
    }
    // In a process that has ended meanwhile, nothing seems to hold anything.
    Ok(if memory.is_alive() { found } else { Vec::new() })
}
