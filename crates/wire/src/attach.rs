//! How a process that is running already is asked to join a session.
//!
//! Either something calls the agent's [`ENTRY`] in it, or, if it was started as [`DORMANT`], leakline rings the
//! [`Switch`] that its hooks look at.

use crate::session::MAX_ADDRESS_BYTES;
use std::ffi::CStr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU8, AtomicU32, AtomicU64};

/// The agent's function `int (const char *address)`. It returns 0 if it has set to work, and otherwise a [`Refusal`].
pub const ENTRY: &CStr = c"leakline_attach_v1";
/// The value of [`crate::session::VARIABLE`] for a program that is not watched until somebody attaches to it.
pub const DORMANT: &str = "dormant";

/// Why an agent will not join.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// Another leakline is watching the process.
    Watched = 1,
    /// The agent has failed, now or earlier.
    Failed = 2,
}

/// What a dormant process shares with whoever may switch it on. All zeros is a switch that nobody has rung.
#[repr(C)]
pub struct Switch {
    /// Tells it from any other memory that the program shares.
    label: AtomicU64,
    /// How often it has been rung.
    pub rings: AtomicU32,
    /// The address of the session to join, as a C string.
    address: [AtomicU8; MAX_ADDRESS_BYTES],
}

impl Switch {
    const LABEL: u64 = u64::from_le_bytes(*b"leakswi1");

    /// For the agent that has made it.
    pub fn put_label(&self) {
        self.label.store(Self::LABEL, Release);
    }

    /// Whether the memory is a switch of this layout.
    pub fn has_label(&self) -> bool {
        self.label.load(Acquire) == Self::LABEL
    }

    /// Asks the processes that look at it to join the session at `address`.
    pub fn ring(&self, address: &str) {
        for (place, byte) in self.address.iter().zip(address.bytes().chain([0])) {
            place.store(byte, Relaxed);
        }
        self.rings.fetch_add(1, Release);
    }

    /// The address that it was last rung with, and whatever follows its terminator.
    pub fn address(&self) -> [u8; MAX_ADDRESS_BYTES] {
        self.address.each_ref().map(|byte| byte.load(Acquire))
    }
}
