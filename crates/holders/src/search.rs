//! One search of one process.

use crate::describe::Describer;
use crate::graph::{Graph, Node};
use crate::links::Reader;
use crate::memory::Memory;
use crate::modules::{self, Module};
use crate::paths::Paths;
use crate::python::Python;
use crate::roots::{self, Kind, Rank, Root};
use crate::{Moment, allocators};
use leakline_collector::{Census, Live, Snapshot};
use leakline_recording::{HeldBy, HolderKind, Origin, Recording, Resource, Site, SiteId};
use rustc_hash::FxHashMap;
use std::io::ErrorKind;

/// How many objects of a site are followed.
const SAMPLE: usize = 24;
/// Neither kind of place for frames starts with a variable.
const FRAME_LINKS_BYTES: u64 = 48;

/// Why a search gave nothing.
pub enum Failure {
    /// The process ended meanwhile, or there was no more time. Another search may do better.
    Passing,
    /// The reason, as a clause.
    Lasting(String),
}

pub struct Search<'a> {
    pub snapshot: &'a Snapshot,
    pub plumbing: &'a [bool],
    /// The process, as an index into the snapshot.
    pub index: usize,
    pub wanted: &'a [SiteId],
    pub moment: Moment,
    pub is_too_late: &'a (dyn Fn() -> bool + Sync),
}

impl Search<'_> {
    /// Returns what holds each of the wanted sites. The memory is that of `pid`: the process, or its copy.
    pub fn run(&self, pid: u32, mut census: Census) -> Result<Vec<(SiteId, HeldBy)>, Failure> {
        let (recording, origin) = (&self.snapshot.recording, &self.snapshot.origins[self.index]);
        let process = &recording.processes[self.index];
        let memory = Memory::open(pid).map_err(|error| match error.kind() {
            ErrorKind::PermissionDenied => Failure::Lasting(
                "the system does not let leakline read its memory (see kernel.yama.ptrace_scope)".into(),
            ),
            _ => Failure::Passing,
        })?;
        let ids: Vec<Option<SiteId>> = census.sites.iter().map(|&name| origin.find(name)).collect();
        let id_of = |live: &Live| *ids.get(live.site as usize)?;
        let site_of = |live: &Live| Some(&process.sites[id_of(live)? as usize]);
        let bookkeeping = leakline_verdict::bookkeeping(recording, self.plumbing, self.index);
        let is_drivers = |live: &Live| id_of(live).is_some_and(|id| bookkeeping.sites[id as usize]);

        // The kernel names a file by its real path, and the loader by the one that it was asked for.
        let known: FxHashMap<String, usize> = (recording.modules.iter().enumerate())
            .filter(|(_, module)| !module.path.ends_with(".py"))
            .filter_map(|(index, module)| Some((std::fs::canonicalize(&module.path).ok()?.to_str()?.to_owned(), index)))
            .collect();
        let mut modules = modules::loaded(&memory);
        let allocators = allocators::leave_out(&mut modules, &census.allocators, &memory);
        let maker = |live: &Live| Some(recording.frames[*site_of(live)?.stack.first()? as usize].module? as usize);
        // What an allocator maps as it starts is for its own tables.
        let is_allocator = |module: usize| allocators.iter().any(|&at| known.get(&modules[at].path) == Some(&module));
        census.mappings.retain(|mapping| !maker(mapping).is_some_and(is_allocator));

        let python =
            process.python.as_ref().and_then(|python| Python::new(&memory, &python.version, census.python_modules?));
        python.iter().for_each(|python| python.split_arenas(&mut census));
        let mut graph = Graph::new(&mut census);
        // One for the program, and one for the collector.
        let spare_cores = if self.moment == Moment::Last { 0 } else { 2 };
        let reader =
            Reader { graph: &graph, memory: &memory, is_data: &is_drivers, is_too_late: self.is_too_late, spare_cores };
        graph.link(reader.read(python.as_ref())?, &memory);

        let is_of_driver = |module: &Module| known.get(&module.path).is_some_and(|&at| bookkeeping.modules[at]);
        let mut roots = roots::globals(&modules, is_of_driver);
        roots.extend(census.threads.iter().flat_map(|thread| roots::of_thread(thread, &memory, &graph)));
        let mut barred = Vec::new();
        if let Some(python) = &python {
            let (globals, namespaces) = python.globals(&graph);
            roots.extend(globals);
            barred = namespaces;
            let frames = census.mappings.iter().filter(|live| has_frames(recording, live, site_of(live)));
            roots.extend(frames.chain(&graph.frames).map(|live| Root {
                rank: Rank::PythonFrame,
                kind: Kind::PythonFrames,
                words: live.address + FRAME_LINKS_BYTES..live.end(),
            }));
        }
        roots.sort_by_key(|root| root.rank);
        let samples = samples(&graph, self.wanted, id_of);
        let wanted = samples.values().flatten().copied().collect();
        let paths =
            Paths::new(&graph, &memory, &roots, &barred, wanted, |node| is_drivers(&graph.nodes[node as usize]));

        let describer = Describer {
            recording,
            plumbing: self.plumbing,
            process,
            ids: &ids,
            pid: census.pid,
            memory: &memory,
            graph: &graph,
            modules: &modules,
            known: &known,
            roots: &roots,
            python: python.as_ref(),
        };
        let found = samples.iter().filter_map(|(&site, nodes)| {
            Some((site, describer.holder(nodes.iter().map(|&node| (node, paths.to(node))))?))
        });
        let found: Vec<_> = found.collect();
        if census.is_partial && found.iter().any(|(_, held_by)| held_by.kind == HolderKind::Nothing) {
            let why = "it may be a block from before the fork, and the parent that made those has ended";
            return Err(Failure::Lasting(why.into()));
        }
        // In a process that has ended meanwhile, nothing seems to hold anything.
        memory.is_alive().then_some(found).ok_or(Failure::Passing)
    }
}

/// Some objects of each wanted site, spread evenly over all that it has.
fn samples(
    graph: &Graph,
    wanted: &[SiteId],
    site_of: impl Fn(&Live) -> Option<SiteId>,
) -> FxHashMap<SiteId, Vec<Node>> {
    let mut objects: FxHashMap<SiteId, Vec<Node>> = wanted.iter().map(|&id| (id, Vec::new())).collect();
    for (node, live) in (0..).zip(&graph.nodes) {
        site_of(live).and_then(|id| objects.get_mut(&id)).into_iter().for_each(|nodes| nodes.push(node));
    }
    for nodes in objects.values_mut() {
        let count = nodes.len().min(SAMPLE);
        *nodes = (0..count).map(|part| nodes[(2 * part + 1) * nodes.len() / (2 * count)]).collect();
    }
    objects
}

/// Since 3.11, Python's frames lie in mappings that the interpreter makes for them.
fn has_frames(recording: &Recording, mapping: &Live, site: Option<&Site>) -> bool {
    let is_interpreters = |frame: &u32| {
        let module = recording.frames[*frame as usize].module;
        module.is_some_and(|module| recording.modules[module as usize].origin == Origin::Interpreter)
    };
    mapping.bytes < 1 << 18
        && site.is_some_and(|site| site.resource == Resource::Mmap && site.stack.first().is_none_or(is_interpreters))
}
