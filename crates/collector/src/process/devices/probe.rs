//! Sets what a driver says that a process has on a GPU against the objects that were seen there.
//!
//! The driver has one figure for all APIs and heaps, so the first device that is listed for a GPU has the sums of all.

use super::{Devices, nvml};
use crate::process::add_once;
use crate::process::sites::Sites;
use leakline_model::{Device, DeviceMemory, Resource, Role, Trait};
use leakline_wire::unpack_text;
use rustc_hash::FxHashMap;

#[derive(Default)]
pub struct Probe {
    /// By GPU.
    at_first_object: FxHashMap<u32, Baseline>,
    /// The process had made its first objects before it was watched.
    pub is_late: bool,
}

/// What the driver had on a GPU when the first object was seen there, before kernels and libraries added to it.
#[derive(Clone, Copy)]
struct Baseline {
    /// All but the objects.
    context: u64,
    /// All but the objects that it was sure to hold. The others must not seem to be growth when they reach the device.
    most: u64,
}

/// Whether objects of this kind take a device's memory themselves.
fn takes_memory(kind: Resource) -> bool {
    matches!(kind.role(), Role::Memory | Role::Capacity)
}

impl Devices {
    /// Adds a device that the agent has told of. The text is that of [`Event::Device`](leakline_wire::Event::Device).
    pub(super) fn describe(&mut self, pid: u32, device: Device, text: &[u64]) {
        let [name, version, bus, uuid] = unpack_text(text).map(|part| String::from_utf8_lossy(&part).trim().to_owned());
        let key = (device.api, device.number, device.bytes, &name);
        if self.list.iter().any(|known| (known.api, known.number, known.bytes, &known.name) == key) {
            return;
        }
        let gpu = nvml::number_of(pid, &name, &bus, &uuid);
        let driver = match gpu.and_then(|_| nvml::driver_version()) {
            Some(release) if !version.contains(&release) => format!("{release}, {version}"),
            _ => version,
        };
        let id = [uuid, bus].into_iter().find(|id| !id.is_empty());
        add_once(&mut self.list, Device { name, gpu, id, driver: Some(driver), ..device });
    }

    /// Brings each GPU's figures up to date. Returns the sum of what has come that no object explains.
    pub fn measure(&mut self, pid: u32, sites: &Sites) -> Option<u64> {
        let mut unexplained = None;
        for index in 0..self.list.len() {
            let Some((mut now, maybe_elsewhere)) = self.seen_with(index, sites) else { continue };
            let device = &mut self.list[index];
            let before = device.memory.unwrap_or_default();
            if let Some((gpu, used)) = device.gpu.and_then(|gpu| Some((gpu, nvml::used_by(pid, gpu)?))) {
                let seen = now.tracked.saturating_add(now.pool_reserved);
                let rest = used.saturating_sub(seen);
                if seen > 0 || self.probe.is_late {
                    let most = used.saturating_sub(seen.saturating_sub(maybe_elsewhere));
                    self.probe.at_first_object.entry(gpu).or_insert(Baseline { context: rest, most });
                }
                let baseline = self.probe.at_first_object.get(&gpu);
                // The program runs ahead of its events, so the first figure may have had objects that were yet to come.
                now.context = baseline.map(|first| first.context.min(rest));
                (now.used, now.unexplained) = (Some(used), Some(rest - now.context.unwrap_or(rest)));
                *unexplained.get_or_insert(0) += baseline.map_or(0, |first| rest.saturating_sub(first.most));
            } else {
                // A process that is ending has left NVML's list.
                (now.used, now.context, now.unexplained) = (before.used, before.context, before.unexplained);
            }
            device.memory = Some(now);
        }
        unexplained
    }

    /// What the driver has on all devices for the process, by the latest measure.
    pub fn used_bytes(&self) -> Option<u64> {
        self.list.iter().filter_map(|device| device.memory?.used).reduce(u64::saturating_add)
    }

    /// What the objects take on the GPU of the device at this index, and how much of that its driver may not have put
    /// there yet. Nothing if another device has the sums, or if there is nothing to set them against.
    fn seen_with(&self, index: usize, sites: &Sites) -> Option<(DeviceMemory, u64)> {
        let device = &self.list[index];
        let is_on_its_gpu = |&(at, other): &(usize, &Device)| {
            (at == index || device.gpu.is_some() && other.gpu == device.gpu) && !other.is_on_host()
        };
        let mut together = self.list.iter().enumerate().filter(is_on_its_gpu).peekable();
        if together.peek()?.0 != index || device.gpu.is_none() && !device.api.numbers_devices() {
            return None;
        }
        let (mut memory, mut maybe_elsewhere) = (DeviceMemory::default(), 0u64);
        let mut counted = Vec::new();
        for (_, device) in together {
            if counted.contains(&(device.api, device.number)) {
                continue;
            }
            counted.push((device.api, device.number));
            memory.pool_in_use = memory.pool_in_use.saturating_add(self.bytes_handed_out(device, sites));
            for (kind, is_capacity, bytes) in self.memory_on(device, sites) {
                let sum = if is_capacity { &mut memory.pool_reserved } else { &mut memory.tracked };
                *sum = sum.saturating_add(bytes);
                if kind.has(Trait::AllocatedAtFirstUse) {
                    maybe_elsewhere = maybe_elsewhere.saturating_add(bytes);
                }
            }
        }
        Some((memory, maybe_elsewhere))
    }

    /// The memory that was taken from a device: the kind of each part, whether a pool divides it up, and its bytes.
    fn memory_on(&self, device: &Device, sites: &Sites) -> Vec<(Resource, bool, u64)> {
        let mut parts = Vec::new();
        if let Some(number) = device.number {
            for handle in self.placement.on_device(number) {
                let Some(((origin, bytes), kind)) = self.objects.size(handle).zip(handle.resource()) else { continue };
                parts.push((kind, sites[origin].is_capacity, bytes));
            }
        } else {
            let of_devices = sites.iter().filter(|(_, site)| site.traits.resource.is_device_object());
            parts
                .extend(of_devices.map(|(_, site)| (site.traits.resource, site.is_capacity, site.series.live().bytes)));
        }
        parts.retain(|&(kind, ..)| kind.api() == Some(device.api) && takes_memory(kind));
        parts
    }

    /// What pools and allocators have handed out on a device.
    fn bytes_handed_out(&self, device: &Device, sites: &Sites) -> u64 {
        let mut bytes = self.pools.bytes_on(device.api, device.number);
        if device.api.kind_with(Role::Bound).is_some() {
            for (id, site) in sites.iter().filter(|(_, site)| site.traits.resource.role() == Role::Bound) {
                if device.has(site.traits.resource, site.device) && sites.counts_as_device_use(id) {
                    bytes = bytes.saturating_add(site.series.live().bytes);
                }
            }
        }
        bytes
    }
}
