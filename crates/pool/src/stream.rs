//! Streams, and scratch memory on them.

use crate::backend::{Handle, Queue};
use crate::pool::{Engine, Lane};
use crate::{Block, Fence, Result, Wait};
use std::sync::Arc;

/// A queue that runs its work in order, and allocates from a pool. Clones share it, and any thread may use it.
#[derive(Clone)]
pub struct Stream(pub(crate) Arc<Parts>);

pub(crate) struct Parts {
    pub lane: Arc<Lane>,
    pub queue: Arc<dyn Queue>,
    pub engine: Arc<Engine>,
}

impl Drop for Parts {
    fn drop(&mut self) {
        self.lane.close();
    }
}

impl Stream {
    pub(crate) fn new(engine: Arc<Engine>, queue: Arc<dyn Queue>) -> Self {
        Self(Arc::new(Parts { lane: engine.open_lane(queue.clone()), queue, engine }))
    }

    /// The `CUstream` or `cl_command_queue`, or 0 for a host stream.
    pub fn handle(&self) -> Handle {
        self.0.queue.handle()
    }

    /// A block for work on this stream, with [`Wait::ForStreams`]. It holds whatever was there before.
    #[inline]
    pub fn alloc(&self, bytes: usize) -> Result<Block> {
        self.alloc_with(bytes, Wait::ForStreams)
    }

    /// The same, with a choice of what to do when there is no room.
    #[inline]
    pub fn alloc_with(&self, bytes: usize, wait: Wait) -> Result<Block> {
        let span = self.0.engine.allocate(&self.0.lane, bytes, wait)?;
        Ok(Block::new(self.clone(), span, bytes))
    }

    /// Runs `work` with a source of blocks that are all returned when it ends.
    ///
    /// Scopes on one stream may nest, and may overlap on any number of threads. A block can't leave its scope:
    ///
    /// ```compile_fail
    /// # use leakline_pool::{Config, Pool, backend::Host};
    /// # let stream = Pool::new(Host, Config::default()).stream().unwrap();
    /// let block = stream.scratch(|scratch| scratch.alloc(64).unwrap());
    /// ```
    ///
    /// What was computed from it can:
    ///
    /// ```
    /// # use leakline_pool::{Config, Pool, backend::Host};
    /// # let stream = Pool::new(Host, Config::default()).stream().unwrap();
    /// let bytes = stream.scratch(|scratch| scratch.alloc(64).unwrap().bytes());
    /// assert_eq!(bytes, 64);
    /// ```
    pub fn scratch<T>(&self, work: impl FnOnce(&Scratch<'_>) -> T) -> T {
        work(&Scratch { stream: self, blocks: typed_arena::Arena::with_capacity(4) })
    }

    /// A fence that is done when the work enqueued so far is.
    pub fn fence(&self) -> Result<Fence> {
        self.0.queue.fence()
    }

    /// Blocks until the work enqueued so far is done.
    pub fn synchronize(&self) -> Result<()> {
        self.0.lane.synchronize(&*self.0.queue)
    }

    pub(crate) fn is(&self, other: &Stream) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

/// The blocks of one call of [`Stream::scratch`].
pub struct Scratch<'a> {
    stream: &'a Stream,
    blocks: typed_arena::Arena<Block>,
}

impl Scratch<'_> {
    /// A block that lasts until the scope ends. It waits as [`Stream::alloc`] does.
    pub fn alloc(&self, bytes: usize) -> Result<&mut Block> {
        Ok(self.blocks.alloc(self.stream.alloc(bytes)?))
    }
}
