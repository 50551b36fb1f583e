//! The figure that `nvidia-smi` shows. NVML is opened at run time, and only once a program has used a device.

use nvml_wrapper::enums::device::UsedGpuMemory;
use nvml_wrapper::{Device, Nvml};
use std::sync::LazyLock;

static NVML: LazyLock<Option<Nvml>> = LazyLock::new(|| {
    ["libnvidia-ml.so.1", "nvml.dll"].iter().find_map(|name| Nvml::builder().lib_path(name.as_ref()).init().ok())
});

/// The number that `nvidia-smi` gives a GPU, from whatever an API says of it. An API that gives only a name tells
/// GPUs of one model apart by which of them the process is on.
pub fn number_of(pid: u32, name: &str, bus: &str, uuid: &str) -> Option<u32> {
    let nvml = NVML.as_ref()?;
    if !bus.is_empty() || !uuid.is_empty() {
        return nvml.device_by_pci_bus_id(bus).or_else(|_| nvml.device_by_uuid(uuid)).ok()?.index().ok();
    }
    // OpenGL puts more after the name, as in "NVIDIA H200/PCIe/SSE2".
    let model = name.split('/').next()?;
    let all = (0..nvml.device_count().ok()?).filter_map(|number| nvml.device_by_index(number).ok());
    let mut alike: Vec<Device> = all.filter(|gpu| gpu.name().is_ok_and(|name| name == model)).collect();
    if alike.len() > 1 {
        alike.retain(|gpu| used_on(gpu, pid).is_some());
    }
    let [only] = &alike[..] else { return None };
    only.index().ok()
}

/// The bytes that a process has on the GPU with this number. In a container, NVML may not know its id.
pub fn used_by(pid: u32, gpu: u32) -> Option<u64> {
    used_on(&NVML.as_ref()?.device_by_index(gpu).ok()?, pid)
}

fn used_on(gpu: &Device, pid: u32) -> Option<u64> {
    let lists = [Device::running_compute_processes, Device::running_graphics_processes];
    let mut processes = lists.into_iter().flat_map(|list| list(gpu).unwrap_or_default());
    match processes.find(|process| process.pid == pid)?.used_gpu_memory {
        UsedGpuMemory::Used(bytes) => Some(bytes),
        UsedGpuMemory::Unavailable => None,
    }
}

pub fn driver_version() -> Option<String> {
    NVML.as_ref()?.sys_driver_version().ok()
}
