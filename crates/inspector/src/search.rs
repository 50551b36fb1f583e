//! One search of one process: a [`walk`](crate::walk) from Python's variables, and then the whole graph for what that left.

use crate::describe::Describer;
use crate::graph::{Graph, Node};
use crate::leaks::{Leaks, Samples, sample_of};
use crate::links::Reader;
use crate::memory::Memory;
use crate::modules::{self, Module};
use crate::naming::{Named, Naming};
use crate::numbers::{Found, Numbers};
use crate::paths::Paths;
use crate::python::Python;
use crate::roots::{self, Rank, Root};
use crate::{Answers, Failure, Reach, Request, allocators, garbage, older};
use leakline_collector::{Census, Live, Packages, Snapshot};
use leakline_platform::attach::real_path_in_programs_files;
use leakline_recording::{HeapMode, HeldBy, HolderKind, Origin, Process, Recording, SiteId, Unnamed};
use rustc_hash::FxHashMap;
use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

/// While the program runs, one core is left to it and one to the collector.
const CORES_OF_A_RUN: usize = 2;

/// Finds what holds the objects that a request asks about. The memory is that of `pid`: the process, or its copy.
pub fn search(snapshot: &Snapshot, request: &Request, pid: u32, mut census: Census) -> Result<Answers, Failure> {
    let recording = &snapshot.recording;
    let process = &recording.processes[request.process];
    let memory = Memory::open(pid).map_err(failure_to_open)?;
    let site_ids: Vec<Option<SiteId>> =
        census.sites.iter().map(|&name| snapshot.origins[request.process].find(name)).collect();
    let has_whole_heap = recording.run.heap == HeapMode::Exact && !census.is_thinned;
    let python = process.python.as_ref().and_then(|python| Python::new(&memory, python, census.python_roots?));

    let mut loaded = Loaded::new(recording, &memory);
    loaded.leave_out_allocators(&mut census, &memory, |live| module_that_made(live, recording, process, &site_ids));
    if has_whole_heap && let Some(python) = &python {
        python.split_arenas(&mut census);
    }
    if has_whole_heap && census.has_older_blocks && request.reach == Reach::Everything {
        older::add_blocks(&mut census, &memory, &loaded.modules);
    }
    let graph = Graph::new(&mut census);
    let leaks = Leaks {
        graph: &graph,
        process,
        ids: &site_ids,
        drivers: request.bookkeeping_sites,
        growing: request.growing.iter().copied().collect(),
        // A program that runs has made more since the census, and the head of a chain is the newest of all.
        lists_all_blocks: has_whole_heap && !census.is_partial && !census.has_older_blocks && !request.is_moving,
        is_moving: request.is_moving,
    };
    let python = python.as_ref();
    Search {
        recording,
        request,
        census: &census,
        memory: &memory,
        loaded: &loaded,
        leaks: &leaks,
        python,
        has_whole_heap,
    }
    .run()
}

fn failure_to_open(error: io::Error) -> Failure {
    match error.kind() {
        ErrorKind::PermissionDenied => {
            Failure::Lasting("the system does not let leakline read its memory (see kernel.yama.ptrace_scope)".into())
        }
        _ => Failure::Passing,
    }
}

/// The recording's index for the module that the innermost frame of an object's site is in.
fn module_that_made(
    live: &Live,
    recording: &Recording,
    process: &Process,
    site_ids: &[Option<SiteId>],
) -> Option<usize> {
    let site = &process.sites[(*site_ids.get(live.site as usize)?)? as usize];
    Some(recording.frames[*site.stack.first()? as usize].module? as usize)
}

/// The process's program and libraries.
pub struct Loaded {
    pub modules: Vec<Module>,
    /// The indices of the recording's modules, by their real paths.
    known: FxHashMap<PathBuf, usize>,
}

impl Loaded {
    fn new(recording: &Recording, memory: &Memory) -> Loaded {
        let mut known = FxHashMap::default();
        for (index, module) in recording.modules.iter().enumerate().filter(|(_, module)| !module.path.ends_with(".py"))
        {
            // The kernel names a file by its real path, and the loader by the one that it was asked for.
            known.insert(real_path_in_programs_files(Path::new(&module.path)), index);
        }
        Loaded { modules: modules::loaded(memory), known }
    }

    /// A module's index in the recording, if some frame is in it.
    pub fn index_in_recording(&self, module: &Module) -> Option<usize> {
        self.known.get(&module.file).copied()
    }

    /// Takes the allocators' variables out of the modules, and their own tables out of the census. `maker` gives the
    /// recording's index for the module that made a mapping.
    fn leave_out_allocators(&mut self, census: &mut Census, memory: &Memory, maker: impl Fn(&Live) -> Option<usize>) {
        let allocators = allocators::leave_out(&mut self.modules, &census.allocators, memory);
        let allocators: Vec<usize> =
            allocators.into_iter().filter_map(|index| self.index_in_recording(&self.modules[index])).collect();
        // What an allocator maps as it starts is for its own tables.
        census.mappings.retain(|mapping| !maker(mapping).is_some_and(|module| allocators.contains(&module)));
    }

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

/// All that one search has read of its process before it follows any pointer.
#[derive(Clone, Copy)]
pub struct Search<'a> {
    pub recording: &'a Recording,
    pub request: &'a Request<'a>,
    pub census: &'a Census,
    pub memory: &'a Memory,
    pub loaded: &'a Loaded,
    pub leaks: &'a Leaks<'a>,
    pub python: Option<&'a Python<'a>>,
    /// Whether every block was watched and is in the census.
    has_whole_heap: bool,
}

/// How far a search has come.
struct Progress {
    answers: Answers,
    /// The samples of the wanted sites that have no answer yet.
    open: Samples,
}

impl Progress {
    fn add(&mut self, names: Named) {
        self.open.retain(|site, _| !names.contains_key(site));
        self.answers.extend(names.into_iter().map(|(site, name)| (site, Ok(name))));
    }
}

impl Search<'_> {
    fn run(&self) -> Result<Answers, Failure> {
        let Search { request, memory, leaks, .. } = *self;
        let of_globals = LazyCell::new(|| roots::blocks_of_globals(&self.loaded.modules, memory, leaks.graph));
        let is_globals = &|block| of_globals.contains(&block);
        let naming = self.python.map(|python| Naming { request, python, leaks, is_globals });

        let mut progress = Progress { answers: Answers::new(), open: leaks.sample(request.wanted) };
        self.add_numbered(&mut progress);
        if request.is_moving
            && let Some(naming) = &naming
        {
            progress.add(naming.without_guesses(&progress.open)?);
        }
        // In a process that has ended meanwhile, nothing seems to hold anything.
        if !memory.is_alive() {
            return Err(Failure::Passing);
        }

        // The rest can take seconds, and the program may end in them. What is known by now stands.
        let known = progress.answers.len();
        let mut outcome = self.search_with_guesses(naming.as_ref(), &mut progress);
        if !memory.is_alive() {
            progress.answers.truncate(known);
            outcome = Err(Failure::Passing);
        }
        match outcome {
            Err(failure) if progress.answers.is_empty() => Err(failure),
            _ => Ok(progress.answers),
        }
    }

    /// Objects whose handles are small numbers are followed through the blocks in which the program keeps those.
    fn add_numbered(&self, progress: &mut Progress) {
        let mut by_site = BTreeMap::<SiteId, Vec<u32>>::new();
        for live in &self.census.numbered {
            let site = self.leaks.ids.get(live.site as usize).copied().flatten();
            if let Some(site) = site.filter(|site| self.request.wanted.contains(site)) {
                by_site.entry(site).or_default().push(live.address as u32);
            }
        }
        let modules = self.loaded.modules.iter().enumerate();
        let mut globals = Vec::new();
        for (index, module) in modules.filter(|(_, module)| self.is_in_stacks_of_program(module)) {
            globals.extend(module.data.iter().map(|range| (index, range.clone())));
        }
        let finder = Numbers { leaks: self.leaks, memory: self.memory, python: self.python, globals };
        for (site, numbers) in by_site {
            match finder.find(&numbers) {
                Some(Found::Blocks(blocks)) => _ = progress.open.insert(site, sample_of(&blocks)),
                Some(Found::Global(module, address)) => {
                    let step = Describer { search: *self, roots: &[] }.global(&self.loaded.modules[module], address);
                    let (kind, count) = (HolderKind::Global, numbers.len() as u32);
                    let held_by =
                        HeldBy { kind, path: vec![step], sampled: count, agreeing: count, ..HeldBy::default() };
                    progress.answers.push((site, Ok(held_by)));
                }
                None => progress.answers.push((site, Err(Unnamed::NumbersNotFound))),
            }
        }
    }

    /// Whether a module's code has been seen to run, and is neither a driver's nor the interpreter's.
    fn is_in_stacks_of_program(&self, module: &Module) -> bool {
        self.loaded.index_in_recording(module).is_some() && self.rank_of_globals(module) == Rank::Variable
    }

    /// Goes on as far as the request's reach allows.
    fn search_with_guesses(&self, naming: Option<&Naming>, progress: &mut Progress) -> Result<(), Failure> {
        if let Some(naming) = naming {
            progress.add(naming.with_guesses(&progress.open)?);
        }
        let reach = self.request.reach;
        if !self.has_whole_heap && reach != Reach::UsersVariables {
            progress.answers.extend(progress.open.keys().map(|&site| (site, Err(Unnamed::NoPythonName))));
        } else if reach == Reach::Everything {
            progress.answers.extend(self.search_graph(&progress.open)?);
        }
        Ok(())
    }

    /// Takes every word for a pointer, to find the holders of some samples and the cycles above the garbage.
    fn search_graph(&self, samples: &Samples) -> Result<Answers, Failure> {
        let Search { request, memory, leaks, python, .. } = *self;
        let garbage = leaks.sample(request.garbage);
        if samples.is_empty() && garbage.is_empty() {
            return Ok(Answers::new());
        }
        let reader = Reader {
            graph: leaks.graph,
            memory,
            is_data: &|node| leaks.is_drivers(Some(node)),
            is_too_late: request.is_too_late,
            spare_cores: if request.is_moving { CORES_OF_A_RUN } else { 0 },
        };
        leaks.graph.link(reader.read(python)?, memory);

        let mut cycles = Answers::new();
        if let Some(python) = python {
            for (&site, sample) in &garbage {
                cycles.extend(garbage::cycle_above(sample, leaks, python).map(|cycle| (site, Ok(cycle))));
            }
        }
        let mut answers = if samples.is_empty() { Answers::new() } else { self.holders_by_paths(samples) };
        answers.append(&mut cycles);
        Ok(answers)
    }

    /// Finds the holders of some samples in the graph, which has been linked.
    fn holders_by_paths(&self, samples: &Samples) -> Answers {
        let (roots, namespaces) = self.roots();
        let wanted = samples.values().flatten().copied().collect();
        let is_drivers = |node: Node| self.leaks.is_drivers(Some(node));
        let paths = Paths::new(self.leaks.graph, self.memory, &roots, &namespaces, wanted, is_drivers);

        let describer = Describer { search: *self, roots: &roots };
        let extensions = LazyCell::new(|| self.loaded.extensions());
        let mut answers = Answers::new();
        for (&site, sample) in samples {
            let mut answer = describer.holder(sample, &paths);
            if let Ok(held_by) = &mut answer
                && held_by.kind == HolderKind::Nothing
            {
                if self.census.is_partial {
                    answer = Err(Unnamed::ParentEnded);
                } else if self.python.is_some() {
                    // One of them may have taken a reference and never given it back.
                    held_by.extensions = extensions.clone();
                }
            }
            answers.push((site, answer));
        }
        if self.census.has_older_blocks {
            older::withdraw_unproven_losses(&mut answers, samples, &paths, &roots, self);
        }
        answers
    }

    /// All roots in the order of their ranks, and the nodes of Python's namespaces, which no path may pass through.
    fn roots(&self) -> (Vec<Root>, Vec<Node>) {
        let graph = self.leaks.graph;
        let mut roots = roots::globals(&self.loaded.modules, |module| self.rank_of_globals(module));
        roots.extend(
            self.census
                .threads
                .iter()
                .flat_map(|thread| roots::of_thread(thread, &self.loaded.modules, self.memory, graph)),
        );
        let (of_python, namespaces) = self.python.map(|python| roots::of_python(python, graph)).unwrap_or_default();
        roots.extend(of_python);
        roots.sort_by_key(|root| root.rank);
        (roots, namespaces)
    }

    fn rank_of_globals(&self, module: &Module) -> Rank {
        let runs_python = self.leaks.process.python.is_some();
        match self.loaded.index_in_recording(module) {
            Some(index) if self.request.bookkeeping_modules[index] => Rank::Driver,
            Some(index) if runs_python && self.recording.modules[index].origin == Origin::Interpreter => Rank::Python,
            _ => Rank::Variable,
        }
    }
}
