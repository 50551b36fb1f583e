//! Applies one process's events to its tables.

mod addresses;
mod blocks;
mod commands;
mod cuda;
mod draft;
mod mappings;
mod misuse;
mod objects;
mod pools;
mod python;
mod resident;
mod sharing;
mod sites;
mod source;
mod timeline;
mod workers;

pub use draft::ProcessDraft;
pub use misuse::Seen;
pub use sites::{SiteState, Sites};
pub use source::Source;

use crate::census::Thread;
use crate::stacks::{Location, StackId, Stacks};
use blocks::Blocks;
use commands::Commands;
use leakline_recording::{Amount, Device, Gap, HeapMode, Held, Limited, OutOfMemory, Python, Resource};
use leakline_wire::session::Image;
use leakline_wire::{Event, Handle, Record, Sweep, unpack_text};
use mappings::Mappings;
use objects::Objects;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::time::Duration;
use timeline::Timeline;

/// How many holders of each kind of memory are named at a failure.
const HOLDERS_NAMED: usize = 12;
/// Bounds the lists that a program could otherwise fill without end.
const MAX_LISTED: usize = 256;
const MAX_THREADS: usize = 4096;

pub struct Process {
    pub image: Image,
    pub sites: Sites,
    /// It is about to end, and waits to be looked at.
    pub is_waiting: bool,
    /// The programs that it has tried to run.
    pub programs: BTreeSet<PathBuf>,
    /// The image whose memory it started with, or 0.
    pub forked_from: u32,
    executable: String,
    gaps: Vec<Gap>,
    devices: Vec<Device>,
    out_of_memory: Option<(StackId, OutOfMemory)>,
    limited: Limited,
    timeline: Timeline,
    objects: Objects,
    python: Option<Python>,
    python_modules: Option<u64>,
    allocators: Vec<u64>,
    /// By their descriptors, which later threads use again.
    threads: BTreeMap<u64, Thread>,
    /// The stack that stands for the phase that the program has named.
    phase: StackId,
    sharing: sharing::Sharing,
    workers: workers::Workers,
    cuda: cuda::Cuda,
    pools: pools::Pools,
    blocks: Blocks,
    mappings: Mappings,
    commands: Commands,
}

impl Process {
    pub fn new(image: Image, heap: HeapMode) -> Process {
        Process {
            image,
            sites: Sites::default(),
            is_waiting: false,
            programs: BTreeSet::new(),
            forked_from: 0,
            executable: String::new(),
            gaps: Vec::new(),
            devices: Vec::new(),
            out_of_memory: None,
            limited: Limited::default(),
            timeline: Timeline::default(),
            objects: Objects::default(),
            python: None,
            python_modules: None,
            allocators: Vec::new(),
            threads: BTreeMap::new(),
            phase: StackId::default(),
            sharing: Default::default(),
            workers: Default::default(),
            cuda: Default::default(),
            pools: Default::default(),
            blocks: Blocks::new(heap == HeapMode::Sampled),
            mappings: Mappings::default(),
            commands: Commands::default(),
        }
    }

    pub fn note(&mut self, gap: Gap) {
        if !self.gaps.contains(&gap) {
            self.gaps.push(gap);
        }
    }

    pub fn is_damaged(&self) -> bool {
        self.gaps.contains(&Gap::Damaged)
    }

    pub fn sample(&mut self, wall: Duration) {
        let (pid, heap) =
            (self.image.pid, || self.sites.iter().filter(|(_, site)| site.key.resource == Resource::Heap));
        let live = || heap().map(|(_, site)| site.series.live()).sum::<Amount>().bytes;
        let is_ending = self.python.as_ref().is_some_and(|python| python.ended.is_some());
        let memory = || {
            let resident = self.blocks.any().then(|| resident::look(pid, &self.blocks.extent, live(), &self.mappings));
            let on_devices =
                (!is_ending).then(|| self.cuda.measure(pid, &mut self.devices, &self.objects, &self.sites));
            (resident.flatten(), on_devices.flatten())
        };
        self.timeline.sample(pid, self.sites.time(), wall, self.blocks.is_sampled, memory);
    }

    /// `is_freed`: the next event frees it.
    #[inline(always)]
    pub fn allocate(
        &mut self,
        (address, bytes): (u64, u64),
        is_freed: bool,
        stack: u32,
        source: &mut Source,
        stacks: &mut Stacks,
    ) {
        let (site, tally) = (source.heap_site(stack, &mut self.sites, stacks), self.workers.of(source.tally));
        tally.count(self.sites.time(), false);
        if is_freed {
            tally.count(0, true);
            self.blocks.come_and_go(address, bytes, site, &mut self.sites);
        } else {
            self.blocks.allocate(address, bytes, site, &mut self.sites);
        }
    }

    #[inline(always)]
    fn free(&mut self, address: u64, source: &Source) {
        self.workers.of(source.tally).count(0, true);
        self.blocks.free(address, &mut self.sites);
    }

    #[inline(always)]
    pub fn apply(&mut self, record: Record, source: &mut Source, stacks: &mut Stacks) {
        match record.event {
            Event::Alloc { address, bytes } => self.allocate((address, bytes), false, record.stack, source, stacks),
            Event::Free { address } => self.free(address, source),
            Event::PythonAt { key } => source.python_at(key),
            _ => self.apply_rarer(record, source, stacks),
        }
    }

    #[inline(never)]
    fn apply_rarer(&mut self, Record { stack: number, event, .. }: Record, source: &mut Source, stacks: &mut Stacks) {
        if matches!(event, Event::Call { .. } | Event::Submit { .. }) {
            self.workers.of(source.tally).count(self.sites.time(), false);
        }
        let (sites, objects) = (&mut self.sites, &mut self.objects);
        let place = source.place(number, stacks);
        let listed = |words: &[u64]| words.iter().map(|&word| Handle::from_word(word)).collect::<Vec<_>>();
        match event {
            Event::Alloc { .. } | Event::Free { .. } | Event::Epoch { .. } | Event::PythonAt { .. } => {}
            Event::Resizing { address } => source.resizing = self.blocks.take(address).map(|block| (address, block)),
            Event::Resized { address, bytes } => {
                let site = source.heap_site(number, sites, stacks);
                self.blocks.resize(source.resizing.take(), address, bytes, site, sites);
            }
            Event::Map { address, bytes } => {
                self.mappings.map(address, bytes, sites.find(place, Resource::Mmap), sites)
            }
            Event::Unmap { address, bytes } => self.mappings.unmap(address, bytes, sites),
            Event::Remap { from, from_bytes, address, bytes } => {
                self.mappings.remap((from, from_bytes), address, bytes, sites.find(place, Resource::Mmap), sites);
            }

            Event::Ending {} => self.is_waiting = true,
            Event::Thread { id, of_driver, stack_top, descriptor } => {
                self.threads.remove(&descriptor);
                if !of_driver && self.threads.len() < MAX_THREADS {
                    self.threads.insert(descriptor, Thread { id, stack_top, descriptor });
                }
                source.tally = self.workers.begin(source.tally, of_driver);
                source.begin_thread(id, of_driver);
            }
            Event::Program { forked_from, text } => {
                (self.forked_from, self.executable) = (forked_from as u32, text_of(text))
            }
            Event::Allocators { addresses } => self.allocators = addresses.iter().copied().take(MAX_LISTED).collect(),
            Event::Module { .. }
            | Event::Function { .. }
            | Event::Stack { .. }
            | Event::Python { .. }
            | Event::PythonCode { .. }
            | Event::PythonStack { .. } => {
                if let Event::Python { frames, arenas, text, .. } = event {
                    self.python.get_or_insert_with(|| Python {
                        version: text_of(text),
                        frames,
                        arenas,
                        ..Python::default()
                    });
                }
                if source.define(number, event, stacks).is_none() {
                    self.note(Gap::Damaged);
                }
            }
            Event::Exec { text } => {
                let [path] = unpack_text(text);
                if self.programs.len() < MAX_LISTED {
                    self.programs.insert(OsString::from_vec(path).into());
                }
            }
            Event::UnknownFunction { .. } => objects.misuses.doubt_handles(),

            Event::Sweeping { sweep } => {
                (source.sweep, sites.sweep) = (sweep, sweep);
                if let Some(python) = self.python.as_mut().filter(|_| sweep == Sweep::AllGarbage) {
                    python.full_collections.drain(..python.full_collections.len().saturating_sub(MAX_LISTED - 1));
                    python.full_collections.push(sites.time());
                }
            }
            Event::PythonModules { address } => self.python_modules = Some(address),
            Event::PythonEnding {} => {
                self.python.iter_mut().for_each(|python| python.ended = Some(sites.time()));
                self.cuda.measure(self.image.pid, &mut self.devices, objects, sites);
            }

            Event::Pass {} => _ = sites.tick(sites::Place { stack: self.phase, ..Default::default() }, Resource::Mark),
            Event::Phase { text } => {
                let name = stacks.name(text_of(text).into_bytes());
                self.phase = stacks.stack(&[Location::Api(Some(name))]);
            }
            Event::Ignore { begins } => source.ignore(begins),
            Event::PoolAlloc { pool, address, bytes } => {
                self.pools.allocate((pool, address), bytes, place, sites, &mut objects.misuses)
            }
            Event::PoolFree { pool, address } => {
                self.pools.free((pool, address), place.stack, sites, &mut objects.misuses)
            }

            Event::Call { handles } => {
                sites.tick(place, Resource::Call);
                objects.check_call(&listed(handles), place.stack);
            }
            Event::Create { handle, parent, bytes, flags } => {
                objects.create(handle, parent, bytes, flags, place, sites)
            }
            Event::Retain { handle } => objects.retain(handle, place.stack, sites),
            Event::Release { handle } => {
                if objects.release(handle, place.stack, sites) {
                    // The driver runs what is left, but no call will ever say so.
                    self.commands.finish(handle, objects, sites);
                    self.cuda.release(handle);
                    self.sharing.forget(handle);
                }
            }
            Event::Lend { handle } => objects.lend(handle, place.stack),
            Event::Argument { kernel, index, value } => objects.set_argument(kernel, index, value, place.stack),
            Event::Race { handle } => objects.race(handle, place.stack),
            Event::Enqueue { queue, command, event, flags, handles } => {
                let site = sites.find(place, Resource::ClCommand);
                self.sharing.submit(queue, (source.thread, place.stack));
                self.workers.of(source.tally).launches |= flags.launch;
                let kept = objects.hold_for_command(&listed(handles), event, command);
                self.commands.enqueue(queue, command, flags, site, kept, sites);
                if flags.blocking {
                    self.commands.complete(command, objects, sites);
                }
            }
            Event::Completed { command } => self.commands.complete(command, objects, sites),
            Event::Waited { handles } => {
                for handle in listed(handles) {
                    objects.command_of(handle).into_iter().for_each(|id| self.commands.complete(id, objects, sites));
                }
            }
            Event::Finished { queue } => self.commands.finish(queue, objects, sites),
            Event::OutOfMemory { code, bytes } => {
                self.out_of_memory.get_or_insert_with(|| (place.stack, holders(code, bytes, sites))).1.count += 1;
            }
            Event::Device { bytes, text } => {
                let [name, driver] = unpack_text(text).map(|part| String::from_utf8_lossy(&part).trim().to_owned());
                self.add_device(Device { name, bytes, driver: Some(driver), ..Device::default() })
            }

            Event::CudaDevice { device, bytes, version, text } => {
                let [name, bus] = unpack_text(text).map(|part| String::from_utf8_lossy(&part).into_owned());
                self.cuda.buses.insert(device as i32, bus);
                let cuda = format!("CUDA {}.{}", version / 1000, version % 1000 / 10);
                let driver = crate::nvml::driver_version().map_or(cuda.clone(), |driver| format!("{driver}, {cuda}"));
                self.add_device(Device { name, bytes, cuda: Some(device as u32), driver: Some(driver), memory: None });
            }
            Event::Placed { handle, context, extent, device } => {
                self.cuda.place(handle, (context, device), extent, objects, sites)
            }
            Event::Foreign { handle } => objects.misuses.revive(handle),
            Event::ContextEnded { context } => self.cuda.end_context(context, objects, sites),
            Event::DeviceUnmap { address, bytes } => self.cuda.unmap(address, bytes, objects, sites),
            Event::Submit { stream, launch } => {
                let site = sites.tick(place, Resource::Call);
                sites[site].launches |= launch;
                self.workers.of(source.tally).launches |= launch;
                objects.check_call(&[stream], place.stack);
                self.sharing.submit(stream, (source.thread, place.stack));
            }
            Event::BlockTaken { address, bytes, device } => self.cuda.take_block(address, bytes, device, place, sites),
            Event::BlockReturned { address } => self.cuda.return_block(address, sites),

            Event::Throttled {} => self.limited.throttled = true,
            Event::LetThrough { gated: true } => self.limited.gated += 1,
            Event::LetThrough { gated: false } => self.limited.stalled += 1,
            Event::OverBudget {} => self.limited.refused += 1,
        }
    }

    fn add_device(&mut self, device: Device) {
        if self.devices.len() < MAX_LISTED && !self.devices.contains(&device) {
            self.devices.push(device);
        }
    }
}

fn text_of(words: &[u64]) -> String {
    let [text] = unpack_text(words);
    String::from_utf8_lossy(&text).into_owned()
}

/// Who holds the memory now.
fn holders(code: i32, bytes: u64, sites: &Sites) -> OutOfMemory {
    let holding = |wanted: fn(Resource) -> bool| {
        let all = sites
            .iter()
            .filter(|&(id, site)| wanted(site.key.resource) && !sites[site.origin.unwrap_or(id)].is_capacity);
        let mut held: Vec<_> = all.map(|(site, state)| Held { site, amount: state.series.live() }).collect();
        held.retain(|held| held.amount.bytes > 0);
        held.sort_by_key(|held| std::cmp::Reverse(held.amount.bytes));
        held
    };
    let (device, host) = (holding(Resource::is_device_memory), holding(Resource::is_host));
    let device_bytes = device.iter().map(|held| held.amount).sum::<Amount>().bytes;
    let holders = [device, host].into_iter().flat_map(|held| held.into_iter().take(HOLDERS_NAMED)).collect();
    OutOfMemory { code, bytes, device_bytes, holders, ..OutOfMemory::default() }
}
