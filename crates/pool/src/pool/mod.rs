//! The pool. Nothing in this folder knows a backend, and the only `unsafe` is a promise that is passed on.
//!
//! A returned block goes to its stream's `lane`, sorted by its size `classes`. When a request misses there and in the
//! `arena`, the `engine` sweeps what is idle from all lanes into the arena, and only then asks the `store` to grow.

mod arena;
mod classes;
mod engine;
mod lane;
mod store;

use crate::backend::{Backend, Handle};
use crate::{Fence, Result, Stream};
pub(crate) use engine::Engine;
pub(crate) use lane::{Lane, Span};
use std::sync::Arc;
use std::time::Duration;

/// The sizes that shape a pool.
#[derive(Clone, Copy, Debug)]
pub struct Config {
    /// The most that the pool ever holds of the backend's memory. By default there is no limit.
    pub budget_bytes: usize,
    /// How much the pool asks the backend for at a time, unless a block needs more. By default 8 MiB.
    pub chunk_bytes: usize,
}

impl Default for Config {
    fn default() -> Self {
        Self { budget_bytes: usize::MAX, chunk_bytes: 8 << 20 }
    }
}

/// What an allocation does when the budget or the device has no room. Those that wait are not served in order.
#[derive(Clone, Copy, Debug)]
pub enum Wait {
    /// Fail.
    Never,
    /// Wait for the work on blocks that are already returned, and fail if those in use leave no room.
    ForStreams,
    /// Wait this long for that work, and for other threads to return blocks.
    AtMost(Duration),
}

/// A pool's figures. Sizes are as rounded up. They add up exactly only while no other thread uses the pool.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Stats {
    /// What the pool holds of the backend's memory: the sum of the next three.
    pub reserved_bytes: usize,
    /// In blocks that are not returned.
    pub in_use_bytes: usize,
    /// Returned, and still with the streams that used it.
    pub cached_bytes: usize,
    /// Ready for any stream.
    pub free_bytes: usize,
    /// The most that was ever reserved.
    pub peak_reserved_bytes: usize,
    /// The blocks that are not returned.
    pub blocks: usize,
    /// The backend's allocations that the pool holds.
    pub chunks: usize,
    /// The blocks ever handed out.
    pub allocations: u64,
    /// Those of them that came from their own stream's cache.
    pub warm_allocations: u64,
    /// The blocks that went from a stream's cache to the memory that is ready for any.
    pub recycled: u64,
}

/// A pool of one backend's memory. Clones share it, and it lasts until they and all its streams and blocks are gone.
#[derive(Clone)]
pub struct Pool(Arc<Engine>);

impl Pool {
    /// Makes an empty pool.
    pub fn new(backend: impl Backend, config: Config) -> Self {
        Self(Arc::new(Engine::new(Box::new(backend), config)))
    }

    /// Makes a new stream.
    pub fn stream(&self) -> Result<Stream> {
        Ok(Stream::new(self.0.clone(), self.0.backend.new_queue()?))
    }

    /// Uses one of the program's own streams: a `CUstream` or an in-order `cl_command_queue`.
    ///
    /// # Safety
    /// It must be a stream of the backend's context. A `CUstream` must outlast the result, its clones and its blocks.
    pub unsafe fn adopt_stream(&self, stream: Handle) -> Result<Stream> {
        // SAFETY: the caller's promise.
        let queue = unsafe { self.0.backend.adopt_queue(stream) }?;
        Ok(Stream::new(self.0.clone(), queue))
    }

    /// Uses one of the program's own events as a fence: a recorded `CUevent`, or a `cl_event` of any kind.
    ///
    /// # Safety
    /// It must be an event of the backend's context. A `CUevent` must outlast the result and its clones.
    pub unsafe fn adopt_event(&self, event: Handle) -> Result<Fence> {
        // SAFETY: the caller's promise.
        unsafe { self.0.backend.adopt_event(event) }
    }

    /// What every block's address or offset is a multiple of.
    pub fn alignment(&self) -> usize {
        self.0.backend.alignment()
    }

    /// Releases idle chunks until at most `keep_bytes` are reserved, and gives the bytes released.
    ///
    /// It does not wait for work, so [`Stream::synchronize`] first to get all back.
    pub fn trim(&self, keep_bytes: usize) -> Result<usize> {
        self.0.trim(keep_bytes)
    }

    /// The figures as they are now.
    pub fn stats(&self) -> Stats {
        self.0.stats()
    }
}
