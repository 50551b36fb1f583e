//! Devices, and what a process has on each.

use crate::{Api, Resource, is_default};
use serde::{Deserialize, Serialize};

/// A device.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Device {
    /// The API through which it was used. One GPU is listed once for each.
    pub api: Api,
    /// What its driver calls it.
    #[serde(default)]
    pub name: String,
    /// The size of its memory.
    #[serde(default)]
    pub bytes: u64,
    /// The version of its driver.
    #[serde(default, skip_serializing_if = "is_default")]
    pub driver: Option<String>,
    /// Its number in that API and in this process, if the API says which device an object is on.
    #[serde(default, skip_serializing_if = "is_default")]
    pub number: Option<u32>,
    /// Its number in `nvidia-smi`, if NVML knows it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub gpu: Option<u32>,
    /// What tells it from other GPUs in every process: its UUID, or else its PCI address.
    #[serde(default, skip_serializing_if = "is_default")]
    pub id: Option<String>,
    /// If the API tells a device's heaps apart, each is listed as a device, and this says which.
    #[serde(default, skip_serializing_if = "is_default")]
    pub heap: Option<Heap>,
    /// What the process had on it, before it began to end.
    #[serde(default, skip_serializing_if = "is_default")]
    pub memory: Option<DeviceMemory>,
}

impl Device {
    /// A device of which nothing more is known.
    pub fn new(api: Api) -> Device {
        Device {
            api,
            name: String::new(),
            bytes: 0,
            driver: None,
            number: None,
            gpu: None,
            id: None,
            heap: None,
            memory: None,
        }
    }

    /// Whether it is the device that objects of this kind and with this number for their device are on.
    pub fn has(&self, kind: Resource, number: Option<u32>) -> bool {
        kind.api() == Some(self.api) && number == self.number
    }

    /// The number that tells it from the other devices of its API, as people know it.
    pub fn shown_number(&self) -> Option<u32> {
        self.gpu.filter(|_| self.api.numbers_devices()).or(self.number)
    }

    /// Its name, with its heap unless that is the first.
    pub fn title(&self) -> String {
        match self.heap.filter(|heap| heap.index > 0) {
            Some(heap) => format!("{}, heap {}", self.name, heap.index),
            None => self.name.clone(),
        }
    }

    /// Whether it stands for a heap that lies in the host's memory.
    pub fn is_on_host(&self) -> bool {
        self.heap.is_some_and(|heap| heap.on_host)
    }
}

/// One of the heaps that a device's memory is made of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Heap {
    /// The API's number for it.
    pub index: u32,
    /// It is the host's memory, which the device can reach.
    pub on_host: bool,
}

/// A process's bytes on one device. `used` is the sum of `context`, `tracked`, `pool_reserved` and `unexplained`,
/// or less if the driver has not yet put all the objects there.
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
