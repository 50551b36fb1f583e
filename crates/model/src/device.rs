//! Devices, and what a process has on each.

use crate::is_default;
use serde::{Deserialize, Serialize};

/// A device.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Device {
    /// What its driver calls it.
    pub name: String,
    /// The size of its memory.
    pub bytes: u64,
    /// The version of its driver.
    #[serde(skip_serializing_if = "is_default")]
    pub driver: Option<String>,
    /// Its number in CUDA, in this process. That depends on `CUDA_VISIBLE_DEVICES`.
    #[serde(skip_serializing_if = "is_default")]
    pub cuda: Option<u32>,
    /// Its number in `nvidia-smi`, if NVML knows it.
    #[serde(skip_serializing_if = "is_default")]
    pub gpu: Option<u32>,
    /// What tells it from other GPUs in every process: its UUID, or else its PCI address.
    #[serde(skip_serializing_if = "is_default")]
    pub id: Option<String>,
    /// What the process had on it, before it began to end.
    #[serde(skip_serializing_if = "is_default")]
    pub memory: Option<DeviceMemory>,
}

impl Device {
    /// The number that people know a CUDA device by.
    pub fn number(&self) -> Option<u32> {
        self.gpu.or(self.cuda)
    }
}

/// A process's bytes on one CUDA device. `used` is the sum of `context`, `tracked`, `pool_reserved` and `unexplained`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct DeviceMemory {
    /// What NVML, and so `nvidia-smi`, says.
    pub used: Option<u64>,
    /// What was there besides the first allocation.
    pub context: Option<u64>,
    /// Allocations outside the frameworks' pools.
    pub tracked: u64,
    /// What those pools have taken from the driver.
    pub pool_reserved: u64,
    /// The part of that which tensors and arrays are using.
    pub pool_in_use: u64,
    /// The rest: kernels that were loaded later, rounding, and the spare room of stream-ordered pools.
    pub unexplained: Option<u64>,
}
