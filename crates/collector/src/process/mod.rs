//! Applies one process's events to its tables.

mod addresses;
pub mod ages;
mod attempts;
mod blocks;
mod descriptors;
mod devices;
mod draft;
mod mappings;
mod misuse;
mod older;
mod outline;
mod peak;
mod pools;
mod resident;
mod segments;
mod site;
mod sites;
mod source;
mod threads;
mod timeline;
mod workers;

pub use draft::ProcessDraft;
pub use misuse::Seen;
pub use peak::Peak;
pub use site::{Identity, SiteState, Traits, estimated_hits};
pub use sites::{FULL_ROOM, Sites};
pub use source::Source;

use crate::catalog::Catalog;
use crate::census::{PythonRoots, Thread};
use crate::children::{Children, Launch};
use crate::stacks::StackId;
use attempts::{Attempt, Attempts};
use blocks::Blocks;
use leakline_recording::{Books, Gap, HeapMode, Limited, Python, Resource, Sample};
use leakline_wire::session::Image;
use leakline_wire::{Event, Record, Sweep, Trait, unpack_text};
use mappings::{Mappings, pages};
use resident::{Curves, Look};
use source::UsersCode;
use std::collections::BTreeMap;
use std::time::{Duration, Instant};
use timeline::{Pace, Timeline};

/// Bounds the lists that a program could otherwise fill without end.
const MAX_LISTED: usize = 256;
const MAX_THREADS: usize = 4096;

pub struct Process {
    pub image: Image,
    pub sites: Sites,
    /// It is about to end, or to collect its last garbage, and waits to hear whether to leave a copy.
    pub is_waiting: bool,
    pub(crate) children: Children,
    pub executable: String,
    /// Why no copy of it was made, as a clause.
    pub not_searched: Option<String>,
    /// The image whose memory it started with.
    pub forked_from: Option<Image>,
    exit_began: Option<u64>,
    /// When its copy was made, unless a block was in the middle of a resize then, and so in no table.
    copied_at: Option<u64>,
    open_resizes: u64,
    exact_stacks: bool,
    users_code: UsersCode,
    gaps: Vec<Gap>,
    unknown_functions: Vec<String>,
    hooked_pools: Vec<String>,
    devices: devices::Devices,
    limited: Limited,
    pub timeline: Timeline,
    python: Option<Python>,
    python_roots: Option<PythonRoots>,
    allocators: Vec<u64>,
    /// By their descriptors, which later threads use again.
    threads: BTreeMap<u64, Thread>,
    /// The stack that stands for the phase that the program has named.
    phase: StackId,
    workers: workers::Workers,
    pools: pools::Pools,
    blocks: Blocks,
    mappings: Mappings,
    descriptors: descriptors::Descriptors,
    pub(crate) segments: segments::Segments,
    started_threads: threads::Threads,
    attempts: Attempts,
    /// It has this if it was running before it was watched.
    older: Option<Box<older::Older>>,
}

impl Process {
    pub fn new(image: Image, heap: HeapMode, exact_stacks: bool, catalog: Catalog) -> Process {
        Process {
            image,
            sites: Sites::default(),
            is_waiting: false,
            children: Children::default(),
            not_searched: None,
            forked_from: None,
            exit_began: None,
            copied_at: None,
            open_resizes: 0,
            exact_stacks,
            users_code: UsersCode::new(catalog),
            executable: String::new(),
            gaps: Vec::new(),
            unknown_functions: Vec::new(),
            hooked_pools: Vec::new(),
            devices: Default::default(),
            limited: Limited::default(),
            timeline: Timeline::default(),
            python: None,
            python_roots: None,
            allocators: Vec::new(),
            threads: BTreeMap::new(),
            phase: StackId::default(),
            workers: Default::default(),
            pools: Default::default(),
            blocks: Blocks::new(heap == HeapMode::Sampled),
            mappings: Mappings::default(),
            descriptors: Default::default(),
            segments: Default::default(),
            started_threads: Default::default(),
            attempts: Attempts::default(),
            older: None,
        }
    }

    pub fn note(&mut self, gap: Gap) {
        add_once(&mut self.gaps, gap);
    }

    /// Whether all its hooks are in. Those in Python come last.
    pub fn is_ready(&self) -> bool {
        !self.executable.is_empty() && (self.python.is_none() || self.python_roots.is_some())
    }

    /// Counts the end of a block that was not seen being made, if the process has such.
    #[cold]
    fn end_older(&mut self, address: u64, source: &Source) {
        if let Some(older) = &mut self.older {
            older.end_block(address, source.tally, self.sites.time());
        }
    }

    pub fn is_damaged(&self) -> bool {
        self.gaps.contains(&Gap::Damaged)
    }

    /// Notes what the kernel says of it, if that is due. `processes` is how many there are.
    pub fn sample(&mut self, (began, wall): (Instant, Duration), processes: u32) {
        let (pid, is_ending) = (self.image.pid, self.python.as_ref().is_some_and(|python| python.ended.is_some()));
        self.sites.sweep = Sweep::None;
        if !self.timeline.is_due(wall) {
            return;
        }
        if self.timeline.is_last_look_due {
            self.check_before_exit();
        }
        let (time, heap_bytes) = (self.sites.time(), self.sites.heap_bytes());
        let look = |sample: &mut Sample, curves: &mut Curves| {
            if let Some(look) = Look::at(pid) {
                let is_watched = self.blocks.any() || self.mappings.ranges().next().is_some();
                sample.books = Some(Books { segments: self.segments.filled_bytes(), ..look.books() });
                sample.memory = is_watched.then(|| look.share_out(&self.blocks, &self.mappings, &self.sites, curves));
                let parts_of =
                    |look: Look| look.share_out(&self.blocks, &self.mappings, &self.sites, &mut Curves::default());
                sample.commit = look.of_commit_size().filter(|_| is_watched).map(parts_of);
                if let Some(older) = &mut self.older {
                    sample.memory = sample.memory.map(|memory| older.set_apart(memory));
                    older.check(pid, time);
                }
                self.started_threads.check(pid, |address| look.is_mapped(address), &mut self.sites);
            }
            self.descriptors.check(pid, &mut self.sites);
            self.segments.check(&mut self.sites);
            if !is_ending {
                sample.device_unexplained = self.devices.measure(pid, &self.sites);
                sample.books.iter_mut().for_each(|books| books.device = self.devices.used_bytes());
            }
        };
        let pace = Pace { processes, is_frugal: self.blocks.is_sampled };
        self.timeline.sample((pid, time, heap_bytes), (began, wall), pace, look);
    }

    /// Drops the descriptors, segments and threads that went unseen, as the process waits to exit. They went before the exit
    /// began, so its time is moved past them.
    fn check_before_exit(&mut self) {
        let before = self.sites.time();
        self.descriptors.check(self.image.pid, &mut self.sites);
        self.segments.check(&mut self.sites);
        self.started_threads.check(self.image.pid, |_| true, &mut self.sites);
        if self.sites.time() > before {
            let python_ended = self.python.iter_mut().flat_map(|python| &mut python.ended);
            python_ended.chain(&mut self.exit_began).for_each(|time| *time = self.sites.time());
        }
    }

    /// Whether its stacks are being folded, so that its threads need not be exact about deep ones.
    pub fn is_in_storm(&self) -> bool {
        self.allows_storms() && self.sites.has_stormed_lately()
    }

    /// Whether new stacks may go straight to a fold. Neither an exact heap nor a sampled one lets them.
    fn allows_storms(&self) -> bool {
        !self.exact_stacks && !self.blocks.is_sampled
    }

    /// Counts a block from its nursery in the fold with this index.
    pub fn adopt(&mut self, (address, bytes): (u64, u64), fold: usize) {
        let place = self.sites.place_in_fold(fold);
        self.blocks.allocate(address, bytes, place, &mut self.sites);
    }

    /// Folds the heap sites that there is no room for. `sources` are all its threads.
    pub fn make_room<'a>(&mut self, sources: impl Iterator<Item = &'a mut Source>) {
        self.sites.fold(self.exact_stacks, self.allows_storms());
        let moves = self.sites.free_folded(self.blocks.count());
        moves.iter().for_each(|moves| self.blocks.rebook(|site| moves[site as usize]));
        for source in sources {
            source.numbers.forget_sites();
            if let (Some(moves), Some((_, block))) = (&moves, &mut source.resizing) {
                block.booking.site = moves[block.booking.site as usize];
            }
        }
        // Each site that stays then takes some hundreds of bytes, which is more than the stacks are worth.
        if self.sites.is_full() {
            self.exact_stacks = false;
        }
    }

    /// `is_freed`: the next event frees it.
    #[inline(always)]
    pub fn allocate(&mut self, (address, bytes): (u64, u64), is_freed: bool, stacks: u32, source: &mut Source) {
        let site = source.heap_site((bytes, stacks), &mut self.sites, &mut self.users_code);
        let tally = self.workers.of(source.tally);
        tally.count(self.sites.time(), false);
        if is_freed {
            tally.count(0, true);
            self.blocks.come_and_go(address, bytes, site, &mut self.sites);
        } else {
            self.blocks.allocate(address, bytes, site, &mut self.sites);
        }
    }

    #[inline(always)]
    pub fn free(&mut self, address: u64, source: &Source) {
        self.workers.of(source.tally).count(0, true);
        if !self.blocks.free(address, &mut self.sites) {
            self.end_older(address, source);
        }
    }

    #[inline(always)]
    pub fn apply(&mut self, record: Record, source: &mut Source) {
        let made_sense = match record.event {
            Event::Free { address } => return self.free(address, source),
            Event::Stack { kept, frames } => source.shadows.change_native(kept, frames),
            Event::PythonStack { kept, frames } => source.shadows.change_python(kept, frames),
            Event::Numbered { number } => source.numbers.give(number, &mut source.shadows, record.stack),
            Event::Resizing { address } => {
                self.open_resizes += 1;
                source.resizing = self.blocks.take(address).map(|block| (address, block));
                if source.resizing.is_none() {
                    self.end_older(address, source);
                }
                return;
            }
            Event::HadSize { address, least, most } => {
                let (tally, time) = (source.tally, self.sites.time());
                return self.older.iter_mut().for_each(|older| older.measure(address, [least, most], tally, time));
            }
            Event::Resized { address, bytes } => return self.resize((address, bytes), record.stack, source),
            _ => return self.apply_rarer(record, source),
        };
        if made_sense.is_none() {
            self.note(Gap::Damaged);
        }
    }

    #[inline(never)]
    fn resize(&mut self, new: (u64, u64), stacks: u32, source: &mut Source) {
        let old = source.resizing.take();
        self.open_resizes = self.open_resizes.saturating_sub(1);
        self.blocks.resize(
            old,
            new,
            |sites| source.heap_site((new.1, stacks), sites, &mut self.users_code),
            &mut self.sites,
        );
    }

    #[inline(never)]
    fn apply_rarer(&mut self, Record { stack: stacks, event, .. }: Record, source: &mut Source) {
        if matches!(event, Event::Call { .. } | Event::Submit { .. }) {
            self.workers.of(source.tally).count(self.sites.time(), false);
        }
        if self.older.is_some() {
            self.follow_older(event);
        }
        let (sites, misuses) = (&mut self.sites, &mut self.devices.objects.misuses);
        let place = source.place(stacks, sites);
        let catalog = &self.users_code.catalog;
        match event {
            Event::Alloc { .. } | Event::Free { .. } | Event::Resizing { .. } | Event::Resized { .. } => {}
            Event::Epoch { .. } | Event::Stack { .. } | Event::PythonStack { .. } | Event::Numbered { .. } => {}
            Event::Map { address, bytes } => self.map(address, bytes, place, Resource::Mmap),
            Event::MapFile { address, bytes, descriptor } => {
                self.map(address, bytes, place, Resource::FileMapping);
                self.segments.map(descriptor, address);
            }
            Event::Unmap { address, bytes } => self.unmap(address, bytes),
            Event::Unmapping { address, bytes } => self.attempt(source.thread, Attempt::Unmap(pages(address, bytes))),
            Event::UnmapSegment { address } => {
                let range = self.mappings.starting_at(address);
                range.into_iter().for_each(|range| self.attempt(source.thread, Attempt::Unmap(range)));
            }
            Event::Remapping { address, bytes } => {
                self.attempt(source.thread, Attempt::Move(pages(address, bytes), None))
            }
            Event::Remap { from, from_bytes, address, bytes } => {
                let old = match self.attempts.take(source.thread, from) {
                    Some(Attempt::Move(_, Some(cut))) => cut,
                    _ => self.mappings.cut(from, from_bytes),
                };
                self.reuse_addresses(address, bytes);
                self.mappings.remap(old, address, bytes, place, &mut self.sites);
            }
            Event::Outcome { key, succeeded } => self.settle(source.thread, key, succeeded),

            Event::Opened { descriptor } => {
                self.segments.close(descriptor..=descriptor, sites);
                self.descriptors.open(descriptor, sites.find(place, Resource::Descriptor), sites)
            }
            Event::OpenedHandle { handle } => self.descriptors.open(handle, sites.find(place, Resource::Handle), sites),
            Event::Closing { first, last } => {
                self.descriptors.close(first, last, sites);
                self.segments.close(first..=last, sites);
            }
            Event::Segment { descriptor, text } => self.segments.create(descriptor, &text_of(text), place),
            Event::Spawning { token, is_detached } => {
                self.started_threads.start(token, is_detached, sites.find(place, Resource::Thread), sites)
            }
            Event::Spawned { token, handle, id } => self.started_threads.name(token, handle, id, sites),
            Event::ThreadEnding { token } => self.started_threads.end(token, sites),
            Event::Joined { handle } => self.started_threads.join(handle, sites),
            Event::Detaching { handle } => self.started_threads.detach(handle, sites),

            Event::Ending {} => {
                (self.is_waiting, self.exit_began) = (true, Some(sites.time()));
                self.timeline.is_last_look_due = true;
            }
            Event::LastCollection {} => self.is_waiting = true,
            Event::Copied {} => self.copied_at = (self.open_resizes == 0).then(|| sites.time()),
            Event::Thread { id, of_driver, stack_top, descriptor } => {
                self.threads.remove(&descriptor);
                if !of_driver && self.threads.len() < MAX_THREADS {
                    self.threads.insert(descriptor, Thread { id, stack_top, descriptor });
                }
                source.tally = self.workers.begin(source.tally, of_driver);
                source.begin_thread(id, of_driver);
            }
            Event::Program { forked_from, parent, text } => {
                self.forked_from =
                    (forked_from != 0).then_some(Image { number: forked_from as u32, pid: parent as u32 });
                self.executable = text_of(text);
            }
            Event::Late {} => self.begin_late(),
            Event::Allocators { addresses } => self.allocators = addresses.iter().copied().take(MAX_LISTED).collect(),
            Event::Module { id, base, is_interpreter, text } => {
                catalog.add_binary(id as u32, base, is_interpreter, unpack_text(text))
            }
            Event::Function { number, text } => catalog.add_function(number as u16, text_of(text)),
            Event::PythonCode { id, text } => catalog.add_code(id, unpack_text(text)),
            Event::Python { frames, arenas, text } => {
                let new = || Python { version: text_of(text), frames, arenas, ..Python::default() };
                self.python.get_or_insert_with(new).arenas &= arenas;
            }
            Event::Exec { text } => _ = self.children.launches.insert(Launch::from_text(text)),
            Event::WithoutAgent { text } => {
                self.children.launches.insert(Launch { is_without_agent: true, ..Launch::from_text(text) });
            }
            Event::Child { pid } => _ = self.children.pids.insert(pid as u32),
            Event::UnknownFunction { text } => {
                misuses.doubt_handles();
                add_once(&mut self.unknown_functions, text_of(text));
            }

            Event::Sweeping { sweep } => {
                // What the program's exit handlers and the interpreter's shutdown drop was not garbage before.
                let has_ended = self.python.as_ref().is_some_and(|python| python.ended.is_some());
                let sweep = if has_ended { Sweep::None } else { sweep };
                sites.callback.collections += u64::from(sweep != Sweep::None);
                (source.sweep, sites.sweep) = (sweep, sweep);
                if let Some(python) = self.python.as_mut().filter(|_| sweep == Sweep::AllGarbage) {
                    python.full_collections.drain(..python.full_collections.len().saturating_sub(MAX_LISTED - 1));
                    python.full_collections.push(sites.time());
                }
            }
            Event::PythonRoots { modules, main_thread } => {
                self.python_roots = Some(PythonRoots { modules, main_thread })
            }
            Event::PythonEnding {} => {
                self.python.iter_mut().for_each(|python| python.ended = Some(sites.time()));
                self.devices.measure(self.image.pid, sites);
            }

            Event::Pass {} => _ = sites.tick(sites::Place { stack: self.phase, ..Default::default() }, Resource::Mark),
            Event::Phase { text } => self.phase = sites.stacks.of_phase(catalog.phase_number(text_of(text))),
            Event::Ignore { begins } => source.ignore(begins),
            Event::PoolAlloc { pool, address, bytes } => {
                self.pools.allocate((pool, address), bytes, place, sites, misuses)
            }
            Event::PoolFree { pool, address } => self.pools.free((pool, address), place.stack, sites, misuses),

            Event::PoolHooked { text } => add_once(&mut self.hooked_pools, text_of(text)),

            Event::Throttled {} => self.limited.throttled = true,
            Event::LetThrough { gated: true } => self.limited.gated += 1,
            Event::LetThrough { gated: false } => self.limited.stalled += 1,
            Event::OverBudget {} => self.limited.refused += 1,

            Event::Releasing { handle } => self.attempt_release(source.thread, handle, place.stack),
            _ => {
                match event {
                    Event::Create { handle, .. } | Event::Foreign { handle } => self.reuse_handle(handle),
                    Event::Enqueue { flags, .. } => self.workers.of(source.tally).launches |= flags.launch,
                    Event::Submit { launch, .. } => self.workers.of(source.tally).launches |= launch,
                    _ => {}
                }
                self.devices.apply(event, place, (self.image.pid, source.thread), &mut self.sites)
            }
        }
    }

    fn begin_late(&mut self) {
        self.older = Some(Box::new(older::Older::of(self.image.pid)));
        self.devices.begin_late();
    }

    /// Counts what an event does to objects from before the watching. It has not been applied yet.
    fn follow_older(&mut self, event: Event) {
        let Some(older) = &mut self.older else { return };
        let (time, objects) = (self.sites.time(), &self.devices.objects);
        let is_unknown = |handle| objects.birth_of(handle).is_none() && objects.misuses.life_of(handle).is_none();
        match event {
            Event::Retain { handle } if is_unknown(handle) => older.retain(handle),
            Event::Release { handle } | Event::Releasing { handle } if is_unknown(handle) => {
                older.release(handle, time)
            }
            Event::BlockReturned { key } if !self.devices.has_block(key) => {
                let pooled = Resource::ALL.iter().filter(|kind| kind.has(Trait::Pooled) && kind.is_device_object());
                pooled.for_each(|&kind| older.end(kind, time));
            }
            Event::Opened { descriptor } => older.note_opened(descriptor, time),
            Event::Unmapping { address, .. } if self.mappings.starting_at(address).is_none() => {
                [Resource::Mmap, Resource::FileMapping].into_iter().for_each(|kind| older.end(kind, time));
            }
            _ => {}
        }
    }

    fn map(&mut self, address: u64, bytes: u64, place: sites::Place, resource: Resource) {
        self.reuse_addresses(address, bytes);
        self.mappings.map(address, bytes, self.sites.find(place, resource), &mut self.sites)
    }
}

fn add_once<T: PartialEq>(list: &mut Vec<T>, item: T) {
    if list.len() < MAX_LISTED && !list.contains(&item) {
        list.push(item);
    }
}

fn text_of(words: &[u64]) -> String {
    let [text] = unpack_text(words);
    String::from_utf8_lossy(&text).into_owned()
}
