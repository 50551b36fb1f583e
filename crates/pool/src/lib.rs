//! A stream-ordered memory pool and a submission window, for CUDA, OpenCL and host memory.
//!
//! A [`Pool`] takes chunks from a [`backend`] and hands out [`Block`]s of them, each on a [`Stream`]. Drop a block as
//! soon as the work that uses it is enqueued, on any thread. Its own stream may have it again at once, since a stream
//! runs its work in order. Any other stream gets it only after a [`Fence`] has shown that work to be done.
//!
//! ```
//! use leakline_pool::{Config, Pool, backend::Host};
//!
//! let pool = Pool::new(Host, Config { budget_bytes: 1 << 20, ..Config::default() });
//! let stream = pool.stream()?;
//! let mut block = stream.alloc(4096)?;
//! block.write(b"pixels")?;
//! assert_eq!(pool.stats().in_use_bytes, 4096);
//! drop(block);
//! assert_eq!(pool.stats().in_use_bytes, 0);
//! # Ok::<(), leakline_pool::Error>(())
//! ```
//!
//! A [`Window`] holds any number of jobs, and lets only a few of them into the driver at a time.
//!
//! The same is offered to C by `include/leakline_pool.h`. No driver is linked: each is opened when first asked for.

pub mod backend;
mod block;
mod capi;
mod error;
mod fence;
#[cfg(test)]
mod interleavings;
mod pool;
mod stream;
mod sync;
mod window;

// The test backend is shared with the integration tests, which know the crate by this name.
#[cfg(test)]
extern crate self as leakline_pool;

pub use block::Block;
pub use error::{Error, JobError, Result};
pub use fence::{Fence, Gate};
pub use pool::{Config, Pool, Stats, Wait};
pub use stream::{Scratch, Stream};
pub use window::{Progress, Window};
