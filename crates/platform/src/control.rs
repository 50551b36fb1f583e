//! Pausing and ending the processes of a program, and reaping those that it leaves behind.

pub use crate::system::control::{
    END_SIGNAL, KILL_SIGNAL, adopt_orphans, has_ancestor, is_ours, reap, reap_all_but, send,
};

/// What a process can be made to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Request {
    /// Stand still, with its memory as it is.
    Pause,
    /// Go on after a pause.
    Resume,
    /// End in its own way. The process may take its time, or refuse.
    End,
    /// End at once.
    Kill,
}

/// The exit status by which a shell says that a signal ended a program.
pub const fn status_after(signal: i32) -> i32 {
    128 + signal
}
