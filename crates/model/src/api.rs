//! The device APIs that leakline knows of.

use crate::{Resource, Role};
use serde::{Deserialize, Serialize};

/// A status with which an API says that there was too little memory.
#[derive(Clone, Copy, Debug)]
pub struct MemoryError {
    /// What the call returns.
    pub code: i32,
    /// What the API's headers call it.
    pub name: &'static str,
    /// It was the host's memory that ran out, and not the device's.
    pub on_host: bool,
}

macro_rules! apis {
    ($($variant:ident $name:literal $title:literal $numbers_devices:literal $ignores_budget:literal, $errors:expr;)*) => {
        /// A device API.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
        #[repr(u8)]
        pub enum Api {
            $(#[doc = $title] #[serde(rename = $name)] $variant,)*
        }

        impl Api {
            /// Every API, in the order of its number on the wire.
            pub const ALL: &[Api] = &[$(Api::$variant,)*];

            /// The name used in recordings, metrics and settings.
            pub const fn name(self) -> &'static str {
                [$($name,)*][self as usize]
            }

            /// What people call it.
            pub const fn title(self) -> &'static str {
                [$($title,)*][self as usize]
            }

            /// Whether its users know a device by a number.
            pub const fn numbers_devices(self) -> bool {
                [$($numbers_devices,)*][self as usize]
            }

            /// Whether `--device-budget` leaves it alone, since no allocation of it can be refused cleanly.
            pub const fn ignores_budget(self) -> bool {
                [$($ignores_budget,)*][self as usize]
            }

            const MEMORY_ERRORS: &[&[MemoryError]] = &[$($errors,)*];
        }
    };
}

include!(concat!(env!("OUT_DIR"), "/apis.rs"));

impl Api {
    /// Its kinds of object. It has none if its use is only noticed.
    pub fn kinds(self) -> impl Iterator<Item = Resource> {
        Resource::ALL.iter().copied().filter(move |kind| kind.api() == Some(self))
    }

    /// The first of its kinds that has this role.
    pub fn kind_with(self, role: Role) -> Option<Resource> {
        self.kinds().find(|kind| kind.role() == role)
    }

    /// What a status means, if it is a lack of memory.
    pub fn memory_error(self, code: i32) -> Option<MemoryError> {
        Self::MEMORY_ERRORS[self as usize].iter().copied().find(|error| error.code == code)
    }
}
