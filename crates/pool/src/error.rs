//! All that can go wrong.

use std::sync::Arc;

/// The result of a call into this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What a window's launcher may fail with.
pub type JobError = Box<dyn std::error::Error + Send + Sync>;

/// Why a call failed.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The pool's budget has no room for the block.
    #[error(
        "no room for {bytes} bytes in the pool's budget of {budget_bytes}, with {in_use_bytes} in use: \
         drop some blocks, wait longer, or raise the budget"
    )]
    OverBudget {
        /// What was asked for.
        bytes: usize,
        /// The size of the blocks that were not returned.
        in_use_bytes: usize,
        /// The pool's budget.
        budget_bytes: usize,
    },
    /// The budget has room, and the device has none.
    #[error("the device has no room for {bytes} bytes: drop some blocks, or ask for less")]
    OutOfMemory {
        /// What was asked for.
        bytes: usize,
    },
    /// There is no such driver or device.
    #[error("{api} is not available: {why}")]
    Unavailable {
        /// The name of the API.
        api: &'static str,
        /// What is missing.
        why: String,
    },
    /// A call to the driver failed, or work in the driver did.
    #[error("{call} failed with the driver's error {code}")]
    Driver {
        /// What failed.
        call: &'static str,
        /// A `CUresult` or an OpenCL error code.
        code: i32,
    },
    /// The caller asked for something that can't be done.
    #[error("{0}")]
    Invalid(&'static str),
    /// A [`Gate`](crate::Gate) will never open.
    #[error("a gate was dropped without being opened, so what waited for it can't run")]
    Abandoned,
    /// A window's launcher, or work on a host stream, panicked.
    #[error("work that was handed to another thread panicked")]
    Panicked,
    /// A window stopped, because a job could not be launched.
    #[error("job {index} was not launched, nor were those after it: {cause}")]
    Job {
        /// The job's place in the order of submission, from 0.
        index: u64,
        /// The error of the launcher, or of the job's gate.
        cause: Arc<dyn std::error::Error + Send + Sync>,
    },
    /// A window still had work when the time was up.
    #[error("the window's jobs did not finish in time: check that their gates get opened")]
    TimedOut,
}

impl Error {
    pub(crate) fn no_thread(why: std::io::Error) -> Self {
        Self::Unavailable { api: "a new thread", why: why.to_string() }
    }
}
