//! What a process has on its devices, whichever API it uses.
//!
//! [`objects`] counts references and knows what keeps what alive. [`commands`] and [`backlogs`] follow the work on
//! queues. [`placement`] knows where objects lie, [`framework_pools`] what is handed out from them, and [`probe`] sets all
//! that against the driver's own figure.

mod backlogs;
mod commands;
mod failure;
mod framework_pools;
mod nvml;
mod objects;
mod placement;
mod probe;
mod sharing;

pub use failure::Failure;

use super::sites::{Place, Sites};
use crate::census::Live;
use crate::stacks::StackId;
use framework_pools::Block;
use leakline_model::{Device, Heap, Resource, Role, Trait};
use leakline_recording::OutOfMemory;
use leakline_wire::{CommandFlags, Event, Handle};
use placement::Position;

#[derive(Default)]
pub struct Devices {
    /// Those that the process has used.
    pub list: Vec<Device>,
    pub objects: objects::Objects,
    pub sharing: sharing::Sharing,
    /// The first call that failed for lack of memory.
    pub failure: Option<Failure>,
    commands: commands::Commands,
    backlogs: backlogs::Backlogs,
    placement: placement::Placement,
    pools: framework_pools::FrameworkPools,
    probe: probe::Probe,
}

fn handles_in(words: &[u64]) -> Vec<Handle> {
    words.iter().map(|&word| Handle::from_word(word)).collect()
}

/// On the wire, a negative number stands for no device.
fn device_number(number: i32) -> Option<u32> {
    u32::try_from(number).ok()
}

impl Devices {
    /// Applies an event of a device API that happened at `place`, in this process and thread. Other events are ignored.
    pub fn apply(&mut self, event: Event, place: Place, (pid, thread): (u32, u64), sites: &mut Sites) {
        let objects = &mut self.objects;
        match event {
            Event::Call { handles } => {
                sites.tick(place, Resource::Call);
                objects.check_call(&handles_in(handles), place.stack);
            }
            Event::Create { handle, parent, bytes, flags } => {
                objects.create(handle, parent, bytes, flags, place, sites)
            }
            Event::Foreign { handle } => objects.misuses.forget(handle),
            Event::Retain { handle } => objects.retain(handle, place.stack, sites),
            Event::Release { handle } => self.release(handle, place.stack, sites),
            Event::Lend { handle } => objects.lend(handle, place.stack),
            Event::Argument { kernel, index, value } => objects.set_argument(kernel, index, value, place.stack),
            Event::Race { handle } => objects.race(handle, place.stack),

            Event::Storage { handle, part, bytes } => objects.set_storage(handle, (part, bytes), place, sites),
            Event::Bound { handle, memory, offset } => objects.bind(handle, memory, offset, sites),
            Event::Attach { holder, slot, target } => objects.attach(holder, slot, target, sites),
            Event::Detach { holder, target } => objects.detach(holder, target, sites),
            Event::Named { handle, text } => objects.name(handle, super::text_of(text), sites),

            Event::Enqueue { queue, command, event, flags, handles } => {
                self.sharing.submit(queue, (thread, place.stack));
                self.enqueue(Enqueued { queue, command, event, flags }, handles_in(handles), place, sites);
            }
            Event::Completed { command } => self.commands.complete(command, objects, sites),
            Event::Waited { handles } => {
                for event in handles_in(handles) {
                    let Some(command) = objects.command_of(event) else { continue };
                    self.commands.complete(command, objects, sites);
                }
            }
            Event::Aborted { event } => {
                if let Some(birth) = objects.birth_of(event) {
                    self.commands.abort(birth, objects, sites);
                }
            }
            Event::Finished { queue } => self.commands.finish(queue, objects, sites),
            Event::Submit { stream, launch } => {
                let site = sites.tick(place, Resource::Call);
                sites[site].launches |= launch;
                objects.check_call(&[stream], place.stack);
                self.sharing.submit(stream, (thread, place.stack));
            }
            Event::Unfinished { api, stream, depth, new } => {
                if let Some(kind) = api.kind_with(Role::Command) {
                    self.backlogs.update(stream, (depth.into(), new.into()), (place, kind), sites);
                }
            }

            Event::Device { api, number, bytes, text } => {
                self.describe(pid, Device { number: device_number(number), bytes, ..Device::new(api) }, text)
            }
            Event::Heap { api, number, index, on_host } => {
                let is_meant = |device: &&mut Device| device.api == api && device.number == device_number(number);
                self.list.iter_mut().filter(is_meant).for_each(|device| device.heap = Some(Heap { index, on_host }));
            }
            Event::OutOfMemory { api, code, bytes } => {
                let facts = OutOfMemory { api: Some(api), code, bytes, ..OutOfMemory::default() };
                self.failure.get_or_insert_with(|| Failure::new(facts, place.stack, sites)).facts.count += 1;
            }
            Event::Placed { handle, scope, extent, device } => {
                let position = Position { scope, device: device_number(device) };
                self.placement.place(handle, position, extent, objects, sites)
            }
            Event::Room { pool, objects } => _ = self.placement.rooms.insert(pool.word(), objects),
            Event::ScopeEnded { scope } => self.placement.end_scope(scope, objects, sites),
            Event::DeviceUnmap { address, bytes } => self.placement.unmap(address, bytes, objects, sites),

            Event::Capacity { handle } => {
                self.pools.has_unplaced_blocks = true;
                if let Some((origin, _)) = objects.origins(handle) {
                    sites.make_capacity(origin);
                }
            }
            Event::BlockTaken { api, key, address, bytes, device } => {
                let block = Block { api, address, bytes, device: device_number(device) };
                self.pools.take(key, block, place, &self.placement, sites)
            }
            Event::BlockReturned { key } => self.pools.give_back(key, sites),
            _ => {}
        }
    }

    /// Books a command. It waits for the events among `used`, and keeps the other objects alive.
    fn enqueue(&mut self, enqueued: Enqueued, mut used: Vec<Handle>, place: Place, sites: &mut Sites) {
        let Enqueued { queue, command, event, flags } = enqueued;
        let Some(kind) = queue.resource().and_then(|queue| queue.api()?.kind_with(Role::Command)) else { return };
        let (objects, site) = (&mut self.objects, sites.find(place, kind));
        let awaited = used.extract_if(.., |handle| handle.has(Trait::Completion));
        let awaited = awaited.filter_map(|event| objects.birth_of(event)).collect();
        let ties = commands::Ties { event: objects.birth_of(event), awaited };
        let kept = objects.hold_for_command(&used, event, command);
        self.commands.enqueue(queue, command, flags, site, (kept, ties), sites);
        if flags.blocking {
            self.commands.complete(command, objects, sites);
        }
    }

    /// The program has given up one reference.
    pub fn release(&mut self, handle: Handle, stack: StackId, sites: &mut Sites) {
        if self.objects.release(handle, stack, sites) {
            // The driver runs what is left on a queue, but no call will ever say so.
            self.commands.finish(handle, &mut self.objects, sites);
            self.placement.release(handle);
            self.sharing.forget(handle);
        }
    }

    /// Notes that the process was running before it was watched.
    pub fn begin_late(&mut self) {
        self.probe.is_late = true;
        self.objects.misuses.doubt_numbers();
    }

    /// Whether a framework's pool has been seen to hand out the block with this key.
    pub fn has_block(&self, key: u64) -> bool {
        self.pools.has(key)
    }

    /// The objects and blocks that can be looked for in the program's memory.
    pub fn all(&self) -> impl Iterator<Item = Live> {
        self.objects.all().chain(self.pools.all())
    }
}

/// The fields of an [`Event::Enqueue`].
struct Enqueued {
    queue: Handle,
    command: u64,
    event: Handle,
    flags: CommandFlags,
}
