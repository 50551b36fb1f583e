//! One search of one process: a [`Walk`] from Python's variables, and then the whole graph for what that left.

use crate::describe::Describer;
use crate::graph::{Graph, Node};
use crate::leaks::Leaks;
use crate::links::Reader;
use crate::memory::Memory;
use crate::modules::{self, Module};
use crate::naming::Naming;
use crate::paths::Paths;
use crate::python::Python;
use crate::roots::{self, Rank};
use crate::wanted::leaks_of;
use crate::{Moment, allocators, garbage};
use leakline_collector::{Census, Live, Packages, Snapshot};
use leakline_recording::{HeapMode, HeldBy, HolderKind, Origin, Process, SiteId, Unnamed};
use leakline_verdict::Judgement;
use rustc_hash::{FxHashMap, FxHashSet};
use std::cell::{LazyCell, OnceCell};
use std::collections::BTreeSet;
use std::io::ErrorKind;

/// Why a search gave nothing.
pub enum Failure {
    /// The process ended meanwhile, or there was no more time. Another search may do better.
    Passing,
    /// The reason, as a clause.
    Lasting(String),
}

/// What holds each site, or why that can't be said.
pub type Answers = Vec<(SiteId, Result<HeldBy, Unnamed>)>;

/// How far a search goes. Each takes several times as long as the one before.
#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    /// From the user's variables, with no guess.
    RealReferences,
    UsersVariables,
    AllOfPython,
    Everything,
}

pub struct Search<'a> {
    pub snapshot: &'a Snapshot,
    pub judgement: &'a Judgement,
    /// The process, as an index into the snapshot.
    pub index: usize,
    pub wanted: &'a [SiteId],
    /// The sites whose garbage has a cycle to be found.
    pub garbage: &'a [SiteId],
    pub moment: Moment,
    pub reach: Reach,
    pub is_too_late: &'a (dyn Fn() -> bool + Sync),
}

/// The process's program and libraries.
pub struct Loaded {
    pub modules: Vec<Module>,
    /// The recording's modules, by their real paths.
    pub known: FxHashMap<String, usize>,
}

impl Loaded {
    /// The packages of the extensions for Python that are not the standard library's.
    fn extensions(&self) -> Vec<String> {
        let mut packages = Packages::default();
        let files = self
            .modules
            .iter()
            .map(|module| leakline_recording::Module { path: module.path.clone(), ..Default::default() });
        let placed = files.filter(|file| file.is_extension()).map(|file| packages.place(file));
        let names: BTreeSet<String> =
            placed.filter(|file| file.origin != Origin::Standard).filter_map(|file| file.package).collect();
        names.into_iter().collect()
    }
}

impl Search<'_> {
    fn process(&self) -> &Process {
        &self.snapshot.recording.processes[self.index]
    }

    /// The memory is that of `pid`: the process, or its copy.
    pub fn run(&self, pid: u32, mut census: Census) -> Result<Answers, Failure> {
        let (recording, origin) = (&self.snapshot.recording, &self.snapshot.origins[self.index]);
        let process = self.process();
        let memory = Memory::open(pid).map_err(|error| match error.kind() {
            ErrorKind::PermissionDenied => Failure::Lasting(
                "the system does not let leakline read its memory (see kernel.yama.ptrace_scope)".into(),
            ),
            _ => Failure::Passing,
        })?;
        let ids: Vec<Option<SiteId>> = census.sites.iter().map(|&name| origin.find(name)).collect();
        let bookkeeping = leakline_verdict::bookkeeping(recording, &self.judgement.plumbing, self.index);
        let has_whole_heap = recording.run.heap == HeapMode::Exact && !census.is_thinned;
        let python = process.python.as_ref().and_then(|python| Python::new(&memory, python, census.python_roots?));
        let loaded = self.leave_out_allocators(&mut census, &ids, &memory);
        python.iter().filter(|_| has_whole_heap).for_each(|python| python.split_arenas(&mut census));

        let graph = Graph::new(&mut census);
        let growing: FxHashSet<SiteId> =
            leaks_of(self.judgement, self.index).flat_map(|leak| leak.sites.clone()).collect();
        let leaks = Leaks {
            graph: &graph,
            process,
            ids: &ids,
            drivers: &bookkeeping.sites,
            growing: &growing,
            // A program that runs has made more since the census, and the head of a chain is the newest of all.
            lists_all_blocks: has_whole_heap && !census.is_partial && self.moment == Moment::Last,
            is_moving: self.moment != Moment::Last,
            samples: Default::default(),
            garbage: Default::default(),
        };
        let mut leaks = Leaks { samples: leaks.sample(self.wanted), garbage: leaks.sample(self.garbage), ..leaks };

        let of_globals = LazyCell::new(|| roots::blocks_of_globals(&loaded.modules, &memory, &graph));
        let is_globals = &|block| of_globals.contains(&block);
        let mut answers = Answers::new();
        if let Some(python) = python.as_ref().filter(|_| leaks.is_moving) {
            let names = Naming { search: self, python, leaks: &leaks, is_globals }.without_guesses()?;
            leaks.samples.retain(|site, _| !names.contains_key(site));
            answers.extend(names.into_iter().map(|(site, name)| (site, Ok(name))));
        }
        // In a process that has ended meanwhile, nothing seems to hold anything.
        if !memory.is_alive() {
            return Err(Failure::Passing);
        }

        // The rest can take seconds, and the program may end in them. What is known by now stands.
        let known = answers.len();
        let mut search_rest = || {
            if let Some(python) = &python {
                let names = Naming { search: self, python, leaks: &leaks, is_globals }.with_guesses(&leaks.samples)?;
                leaks.samples.retain(|site, _| !names.contains_key(site));
                answers.extend(names.into_iter().map(|(site, name)| (site, Ok(name))));
            }
            if !has_whole_heap && self.reach != Reach::UsersVariables {
                answers.extend(leaks.samples.keys().map(|&site| (site, Err(Unnamed::NoPythonName))));
            } else if self.reach == Reach::Everything && leaks.samples.len() + leaks.garbage.len() > 0 {
                let modules = (&loaded, &bookkeeping.modules[..]);
                answers.extend(self.search_graph(&leaks, &census, &memory, modules, python.as_ref())?);
            }
            Ok(())
        };
        let mut outcome = search_rest();
        if !memory.is_alive() {
            answers.truncate(known);
            outcome = Err(Failure::Passing);
        }
        if answers.is_empty() { outcome.map(|()| answers) } else { Ok(answers) }
    }

    /// Takes the allocators' own tables out of the census, and their variables out of the modules.
    fn leave_out_allocators(&self, census: &mut Census, ids: &[Option<SiteId>], memory: &Memory) -> Loaded {
        let recording = &self.snapshot.recording;
        // The kernel names a file by its real path, and the loader by the one that it was asked for.
        let known: FxHashMap<String, usize> = (recording.modules.iter().enumerate())
            .filter(|(_, module)| !module.path.ends_with(".py"))
            .filter_map(|(index, module)| Some((std::fs::canonicalize(&module.path).ok()?.to_str()?.to_owned(), index)))
            .collect();
        let mut modules = modules::loaded(memory);
        let allocators = allocators::leave_out(&mut modules, &census.allocators, memory);
        let maker = |live: &Live| {
            let site = &recording.processes[self.index].sites[(*ids.get(live.site as usize)?)? as usize];
            Some(recording.frames[*site.stack.first()? as usize].module? as usize)
        };
        // What an allocator maps as it starts is for its own tables.
        let is_allocator = |module: usize| allocators.iter().any(|&at| known.get(&modules[at].path) == Some(&module));
        census.mappings.retain(|mapping| !maker(mapping).is_some_and(is_allocator));
        Loaded { modules, known }
    }

    /// Takes every word for a pointer. `drivers` says of each of the recording's modules whether it is a driver's.
    fn search_graph(
        &self,
        leaks: &Leaks,
        census: &Census,
        memory: &Memory,
        (loaded, drivers): (&Loaded, &[bool]),
        python: Option<&Python>,
    ) -> Result<Answers, Failure> {
        let (recording, graph) = (&self.snapshot.recording, leaks.graph);
        let is_drivers = |node: Node| leaks.is_drivers(Some(node));
        // One for the program, and one for the collector.
        let spare_cores = if self.moment == Moment::Last { 0 } else { 2 };
        let reader = Reader { graph, memory, is_data: &is_drivers, is_too_late: self.is_too_late, spare_cores };
        graph.link(reader.read(python)?, memory);

        let cycle =
            |(&site, sample): (&SiteId, &Vec<Node>)| Some((site, Ok(garbage::cycle_above(sample, leaks, python?)?)));
        let cycles: Answers = leaks.garbage.iter().filter_map(cycle).collect();
        if leaks.samples.is_empty() {
            return Ok(cycles);
        }

        let rank = |module: &Module| match loaded.known.get(&module.path) {
            Some(&at) if drivers[at] => Rank::Driver,
            Some(&at) if self.process().python.is_some() && recording.modules[at].origin == Origin::Interpreter => {
                Rank::Python
            }
            _ => Rank::Variable,
        };
        let mut roots = roots::globals(&loaded.modules, rank);
        roots.extend(census.threads.iter().flat_map(|thread| roots::of_thread(thread, memory, graph)));
        let (of_python, namespaces) = python.map(|python| roots::of_python(python, graph)).unwrap_or_default();
        roots.extend(of_python);
        roots.sort_by_key(|root| root.rank);
        let wanted = leaks.samples.values().flatten().copied().collect();
        let paths = Paths::new(graph, memory, &roots, &namespaces, wanted, is_drivers);

        let plumbing = &self.judgement.plumbing;
        let describer =
            Describer { recording, plumbing, leaks, pid: census.pid, memory, loaded, roots: &roots, python };
        let extensions = OnceCell::new();
        let answer = |sample: &[Node]| match describer.holder(sample, &paths)? {
            held_by if held_by.kind == HolderKind::Nothing && census.is_partial => Err(Unnamed::ParentEnded),
            held_by if held_by.kind == HolderKind::Nothing && python.is_some() => {
                Ok(HeldBy { extensions: extensions.get_or_init(|| loaded.extensions()).clone(), ..held_by })
            }
            held_by => Ok(held_by),
        };
        Ok(leaks.samples.iter().map(|(&site, sample)| (site, answer(sample))).chain(cycles).collect())
    }
}
