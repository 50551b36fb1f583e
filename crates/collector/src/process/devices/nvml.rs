//! The figure that `nvidia-smi` shows. NVML is opened at run time, and only once a program has used a device.

use nvml_wrapper::Nvml;
use nvml_wrapper::enums::device::UsedGpuMemory;
use std::sync::LazyLock;

static NVML: LazyLock<Option<Nvml>> =
    LazyLock::new(|| Nvml::builder().lib_path("libnvidia-ml.so.1".as_ref()).init().ok());

/// The number that `nvidia-smi` gives the GPU at a PCI address.
pub fn number_of(bus: &str) -> Option<u32> {
    NVML.as_ref()?.device_by_pci_bus_id(bus).ok()?.index().ok()
}

/// The bytes that a process has on the GPU with this number. In a container, NVML may not know its id.
pub fn used_by(pid: u32, gpu: u32) -> Option<u64> {
    let processes = NVML.as_ref()?.device_by_index(gpu).ok()?.running_compute_processes().ok()?;
    match processes.iter().find(|process| process.pid == pid)?.used_gpu_memory {
        UsedGpuMemory::Used(bytes) => Some(bytes),
        UsedGpuMemory::Unavailable => None,
    }
}

pub fn driver_version() -> Option<String> {
    NVML.as_ref()?.sys_driver_version().ok()
}
