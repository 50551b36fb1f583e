//! What CUDA adds to objects: devices, contexts that take their objects with them, and pools inside allocations.

use super::objects::Objects;
use super::sites::{Booking, Place, Sites};
use crate::census::Live;
use crate::nvml;
use crate::stacks::StackId;
use leakline_recording::{Device, DeviceMemory, Resource, SiteId};
use leakline_wire::{Handle, unpack_text};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeMap;

/// Device addresses that an allocation or a mapping covers.
struct Span {
    end: u64,
    handle: Handle,
    /// The site of the memory behind them.
    site: SiteId,
}

/// What a framework's pool has handed out.
struct Block {
    booking: Booking,
    address: u64,
    bytes: u64,
    device: i32,
}

#[derive(Default)]
pub struct Cuda {
    contexts: FxHashMap<u64, FxHashSet<Handle>>,
    /// The context and device of each object.
    placed: FxHashMap<Handle, (u64, i32)>,
    spans: BTreeMap<u64, Span>,
    /// By the key that its pool will get back.
    blocks: FxHashMap<u64, Block>,
    has_unplaced_blocks: bool,
    /// Each device's PCI address, by its number.
    buses: BTreeMap<i32, String>,
}

impl Cuda {
    /// Takes in an [`Event::CudaDevice`](leakline_wire::Event::CudaDevice).
    pub fn describe(&mut self, number: u64, bytes: u64, version: i32, text: &[u64]) -> Device {
        let [name, bus, uuid] = unpack_text(text).map(|part| String::from_utf8_lossy(&part).into_owned());
        let cuda = format!("CUDA {}.{}", version / 1000, version % 1000 / 10);
        let driver = nvml::driver_version().map_or(cuda.clone(), |driver| format!("{driver}, {cuda}"));
        let (gpu, id) = (nvml::number_of(&bus), [uuid, bus.clone()].into_iter().find(|id| !id.is_empty()));
        self.buses.insert(number as i32, bus);
        Device { name, bytes, cuda: Some(number as u32), gpu, id, driver: Some(driver), memory: None }
    }

    pub fn place(
        &mut self,
        handle: Handle,
        (context, device): (u64, i32),
        extent: u64,
        objects: &Objects,
        sites: &mut Sites,
    ) {
        self.release(handle);
        self.placed.insert(handle, (context, device));
        if context != 0 {
            self.contexts.entry(context).or_default().insert(handle);
        }
        let Some((origin, backing)) = objects.origins(handle) else { return };
        sites[origin].device = u32::try_from(device).ok();
        if extent > 0 {
            self.spans
                .insert(handle.value(), Span { end: handle.value().saturating_add(extent), handle, site: backing });
        }
    }

    /// The program has given an object back. The device of `cuMemCreate`'s memory is needed while it is mapped.
    pub fn release(&mut self, handle: Handle) {
        let Some(&(context, _)) = self.placed.get(&handle) else { return };
        if handle.resource() != Some(Resource::CudaPhysical) {
            self.placed.remove(&handle);
        }
        self.contexts.get_mut(&context).into_iter().for_each(|members| _ = members.remove(&handle));
        if self.spans.get(&handle.value()).is_some_and(|span| span.handle == handle) {
            self.spans.remove(&handle.value());
        }
    }

    pub fn end_context(&mut self, context: u64, objects: &mut Objects, sites: &mut Sites) {
        for handle in self.contexts.remove(&context).unwrap_or_default() {
            self.discard(handle, objects, sites);
        }
    }

    pub fn unmap(&mut self, address: u64, bytes: u64, objects: &mut Objects, sites: &mut Sites) {
        let mappings: Vec<Handle> =
            self.spans.range(address..address.saturating_add(bytes)).map(|(_, span)| span.handle).collect();
        mappings.into_iter().for_each(|mapping| self.discard(mapping, objects, sites));
    }

    /// Ends an object with no call of its own. Destructors often destroy it once more, which does no harm.
    fn discard(&mut self, handle: Handle, objects: &mut Objects, sites: &mut Sites) {
        self.release(handle);
        objects.release(handle, StackId::default(), sites);
        objects.misuses.revive(handle);
    }

    /// Whatever a pool's block lies in is that pool's capacity. A negative device is pinned host memory.
    pub fn take_block(&mut self, (key, address): (u64, u64), bytes: u64, device: i32, place: Place, sites: &mut Sites) {
        self.return_block(key, sites);
        let resource = if device < 0 { Resource::CudaPinned } else { Resource::CudaMem };
        // JAX's arrays are known by a host address, which lies in no segment.
        let end = address.saturating_add(if self.has_unplaced_blocks { 1 } else { bytes });
        let around = self.spans.range(..end).rev().take_while(|(_, span)| span.end > address);
        around.for_each(|(_, span)| sites.make_capacity(span.site));
        let site = sites.find(place, resource);
        let booking = sites.add_object(site, bytes);
        sites[site].device = u32::try_from(device).ok();
        self.blocks.insert(key, Block { booking, address, bytes, device });
    }

    pub fn return_block(&mut self, key: u64, sites: &mut Sites) {
        self.blocks.remove(&key).into_iter().for_each(|block| sites.remove_object(block.booking, block.bytes));
    }

    /// A pool hands out blocks from an object, and will not say which.
    pub fn make_capacity(&mut self, handle: Handle, objects: &Objects, sites: &mut Sites) {
        self.has_unplaced_blocks = true;
        objects.origins(handle).into_iter().for_each(|(origin, _)| sites.make_capacity(origin));
    }

    pub fn all(&self) -> impl Iterator<Item = Live> {
        self.blocks.values().map(|block| Live::new(block.address, block.bytes, block.booking.site))
    }

    /// Brings each device's figures up to date. Returns the sum of what is unexplained.
    pub fn measure(&self, pid: u32, devices: &mut [Device], objects: &Objects, sites: &Sites) -> Option<u64> {
        let mut unexplained = None;
        for device in devices {
            let Some((&number, bus)) = device.cuda.and_then(|number| self.buses.get_key_value(&(number as i32))) else {
                continue;
            };
            let mut now =
                DeviceMemory { context: device.memory.and_then(|before| before.context), ..DeviceMemory::default() };
            for (&handle, _) in self
                .placed
                .iter()
                .filter(|(handle, (_, on))| *on == number && handle.resource().is_some_and(Resource::is_device_memory))
            {
                let Some((origin, bytes)) = objects.size(handle) else { continue };
                let sum = if sites[origin].is_capacity { &mut now.pool_reserved } else { &mut now.tracked };
                *sum = sum.saturating_add(bytes);
            }
            now.pool_in_use = self
                .blocks
                .values()
                .filter(|block| block.device == number)
                .fold(0, |sum, block| sum.saturating_add(block.bytes));
            now.used = nvml::used_by(pid, bus);
            if let Some(rest) = now.used.map(|used| used.saturating_sub(now.tracked).saturating_sub(now.pool_reserved))
            {
                // The context is what is there when the first object is, before kernels and libraries add to it.
                now.context = now.context.or((now.tracked > 0 || now.pool_reserved > 0).then_some(rest));
                now.unexplained = Some(rest.saturating_sub(now.context.unwrap_or(rest)));
                *unexplained.get_or_insert(0) += now.unexplained.unwrap_or(0);
            }
            // A process that is ending has left NVML's list.
            if now.used.is_some() || device.memory.is_none_or(|before| before.used.is_none()) {
                device.memory = Some(now);
            } else if let Some(before) = &mut device.memory {
                (before.tracked, before.pool_in_use, before.pool_reserved) =
                    (now.tracked, now.pool_in_use, now.pool_reserved);
            }
        }
        unexplained
    }
}
