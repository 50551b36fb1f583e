//! The terms that all of leakline shares.
//!
//! Every kind of [`Resource`] says which [`Api`] it belongs to and what [`Role`] it has. The collector, the verdict and
//! the reports ask for those, and so never name an API. The kinds themselves are data, in the folder `apis/`.

mod amount;
mod api;
pub mod cells;
mod device;
mod frame;
mod name_list;
mod references;
mod resource;
pub mod sampling;
pub mod symbol_names;

pub use amount::Amount;
pub use api::{Api, MemoryError};
pub use device::{Device, DeviceMemory, Heap};
pub use frame::{Frame, FrameId, FrameKind, Module, Origin, Stack, file_name, is_absolute, is_module_of_windows};
pub use name_list::NameList;
pub use references::{KnownReferences, PlainBlocks};
pub use resource::{Part, Resource, Role, Trait};

/// Whether a field can be left out of a file.
pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
