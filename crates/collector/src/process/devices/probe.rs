//! Sets what a driver says that a process has on a device against the objects that were seen there.

use super::{Devices, nvml};
use crate::process::add_once;
use crate::process::sites::Sites;
use leakline_model::{Device, DeviceMemory, Resource};
use leakline_wire::unpack_text;

impl Devices {
    /// Adds a device that the agent has told of. The text is that of [`Event::Device`](leakline_wire::Event::Device).
    pub(super) fn describe(&mut self, device: Device, text: &[u64]) {
        let [name, version, bus, uuid] = unpack_text(text).map(|part| String::from_utf8_lossy(&part).trim().to_owned());
        let gpu = if bus.is_empty() { None } else { nvml::number_of(&bus) };
        let driver = match gpu.and_then(|_| nvml::driver_version()) {
            Some(release) => format!("{release}, {version}"),
            None => version,
        };
        let id = [uuid, bus].into_iter().find(|id| !id.is_empty());
        add_once(&mut self.list, Device { name, gpu, id, driver: Some(driver), ..device });
    }

    /// Brings each device's figures up to date. Returns the sum of what is unexplained.
    pub fn measure(&mut self, pid: u32, sites: &Sites) -> Option<u64> {
        let mut unexplained = None;
        for index in 0..self.list.len() {
            let Some(mut now) = self.seen_on(&self.list[index], sites) else { continue };
            let device = &mut self.list[index];
            let before = device.memory.unwrap_or_default();
            now.used = device.gpu.and_then(|gpu| nvml::used_by(pid, gpu));
            if let Some(used) = now.used {
                let seen = now.tracked.saturating_add(now.pool_reserved);
                let rest = used.saturating_sub(seen);
                // The context is what is there when the first object is, before kernels and libraries add to it.
                now.context = before.context.or((seen > 0).then_some(rest));
                now.unexplained = Some(rest.saturating_sub(now.context.unwrap_or(rest)));
                *unexplained.get_or_insert(0) += now.unexplained.unwrap_or(0);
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

    /// What the objects on a device take. Nothing if its API does not say which device an object is on.
    fn seen_on(&self, device: &Device, sites: &Sites) -> Option<DeviceMemory> {
        let is_its_memory = |kind: Resource| kind.api() == Some(device.api) && kind.is_device_memory();
        let pool_in_use = self.pools.bytes_on(device.api, device.number);
        let mut memory = DeviceMemory { pool_in_use, ..DeviceMemory::default() };
        for handle in self.placement.on_device(device.number?) {
            let Some((origin, bytes)) = self.objects.size(handle) else { continue };
            if handle.resource().is_some_and(is_its_memory) {
                let sum = if sites[origin].is_capacity { &mut memory.pool_reserved } else { &mut memory.tracked };
                *sum = sum.saturating_add(bytes);
            }
        }
        Some(memory)
    }
}
