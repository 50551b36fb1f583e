//! What the higher layers ask about attaching, containers and preloaded allocators. There is none of that here.

/// The agent is always there from the start.
pub fn is_loaded_late() -> bool {
    false
}

pub mod late {
    /// The agent starts no thread.
    pub fn start_thread(_routine: extern "C-unwind" fn(usize) -> usize, _argument: usize) -> bool {
        false
    }
}

pub mod door {
    /// Every process opens the shared memory by its name.
    pub fn knock(_path: &[u8]) -> Option<(super::super::file::File, u32)> {
        None
    }
}

pub mod sharing {
    /// No process is dormant, so none has a switch.
    ///
    /// # Safety
    /// It has no conditions here.
    pub unsafe fn shared_with_own_user<T>() -> Option<&'static T> {
        None
    }

    pub fn unshare_all(_name: &[u8]) {}

    pub fn allow_reader(_pid: u32) {}
}

/// The hooks lie below every allocator, at the system's heaps and at `VirtualAlloc`. So none has to be known.
pub mod allocators {
    pub fn behind_agent() -> Option<super::super::image::Exports> {
        None
    }

    pub fn is_one_before_agent() -> bool {
        false
    }

    pub fn is_sanitizers() -> bool {
        false
    }

    pub fn sanitizer_is_starting() -> bool {
        false
    }

    pub fn addresses() -> &'static [u64] {
        &[]
    }
}
