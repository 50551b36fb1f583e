//! The kinds of thing that a program can hold.

use crate::Api;
use serde::{Deserialize, Serialize};

/// What a kind of resource is for, which decides how its amounts are counted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Plain memory of the process.
    HostMemory,
    /// Bytes on a device.
    Memory,
    /// Bytes on a device that other objects are bound to. If an allocator divides it up, those objects are judged.
    Capacity,
    /// An object with a size, whose bytes are those of the [`Role::Capacity`] that it is bound to.
    Bound,
    /// Host memory that a device API has locked in place.
    Pinned,
    /// Addresses at which some device memory can be reached. They keep it alive, and have no bytes of their own.
    Mapping,
    /// Work that waits on a queue or a stream.
    Command,
    /// An object whose size does not matter or is not known. Such objects are counted by their number.
    Handle,
    /// Something that happens and holds nothing. It tells how often a line ran.
    Clock,
}

/// A way in which some kinds differ from the others of their [`Role`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trait {
    /// Drivers take its memory when it is first used, which may be long after it was made.
    AllocatedAtFirstUse,
    /// The driver makes the caller wait once a queue of these commands is full, so no queue grows without bound.
    Bounded,
    /// It tells when a command has ended, and other commands can wait for it.
    Completion,
    /// It may outlive its handle through its mappings, and is then still on its device.
    KeptByMappings,
    /// It can be a kernel's argument, where nothing tells it from a buffer.
    KernelArgument,
    /// Its handles are small numbers, which can't be told from other data in the program's memory.
    Numbered,
    /// It holds something whose size the program does not state, such as compiled code.
    OpenEnded,
    /// The pools of frameworks take this kind from the driver, and hand out their blocks as this kind too.
    Pooled,
    /// The driver may give out its handle again after the last release, with no call that makes it.
    Reissued,
    /// A call that names a kernel first and one of these last is a launch, which uses the kernel's arguments.
    RunsKernels,
}

/// Says that a kind is only a part of others. If both are lost under one line of the program, that is one leak.
#[derive(Clone, Copy, Debug)]
pub struct Part {
    /// The kinds that it can be a part of.
    pub of: &'static [Resource],
    /// What a report says of the part. `{}` stands for its rate.
    pub remark: &'static str,
}

struct Facts {
    name: &'static str,
    api: Option<Api>,
    role: Role,
    traits: &'static [Trait],
    part: Option<Part>,
}

macro_rules! resources {
    ($($variant:ident $name:literal $about:literal $api:expr, $role:expr, $traits:expr, $part:expr;)*) => {
        /// A kind of thing that a program can hold.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
        #[repr(u8)]
        pub enum Resource {
            $(#[doc = $about] #[serde(rename = $name)] $variant,)*
        }

        impl Resource {
            /// Every resource, in the order of its number on the wire.
            pub const ALL: &[Resource] = &[$(Resource::$variant,)*];
        }

        static FACTS: &[Facts] = &[$(Facts { name: $name, api: $api, role: $role, traits: $traits, part: $part },)*];
    };
}

include!(concat!(env!("OUT_DIR"), "/resources.rs"));

impl Resource {
    const fn facts(self) -> &'static Facts {
        &FACTS[self as usize]
    }

    /// The name used in recordings and reports.
    pub const fn name(self) -> &'static str {
        self.facts().name
    }

    /// The device API whose object it is.
    pub const fn api(self) -> Option<Api> {
        self.facts().api
    }

    /// What it is for.
    pub const fn role(self) -> Role {
        self.facts().role
    }

    /// Whether it has a trait.
    pub fn has(self, wanted: Trait) -> bool {
        self.facts().traits.contains(&wanted)
    }

    /// What it is a part of, if anything.
    pub const fn part(self) -> Option<Part> {
        self.facts().part
    }

    /// Whether the process has it from the system or an allocator, as opposed to a device API.
    pub const fn is_host(self) -> bool {
        self.api().is_none() && !matches!(self.role(), Role::Clock)
    }

    /// Whether it is plain memory of the process.
    pub const fn is_host_memory(self) -> bool {
        matches!(self.role(), Role::HostMemory)
    }

    /// Whether it is an object of a device API.
    pub const fn is_device_object(self) -> bool {
        self.api().is_some()
    }

    /// Whether it is work that waits on a queue or a stream.
    pub const fn is_command(self) -> bool {
        matches!(self.role(), Role::Command)
    }

    /// Whether its bytes lie on a device.
    pub const fn is_device_memory(self) -> bool {
        matches!(self.role(), Role::Memory | Role::Capacity | Role::Bound)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_host_memory_and_clocks_are_of_no_api() {
        for kind in Resource::ALL {
            let needs_no_api = matches!(kind.role(), Role::HostMemory | Role::Clock);
            assert!(kind.role() == Role::Handle || kind.api().is_none() == needs_no_api, "{}", kind.name());
        }
    }

    #[test]
    fn a_part_comes_after_the_parts_that_it_belongs_to() {
        for kind in Resource::ALL {
            let wholes = kind.part().map_or(&[][..], |part| part.of);
            assert!(wholes.iter().all(|whole| whole.api() == kind.api() && (whole.part().is_none() || whole < kind)));
        }
    }
}
