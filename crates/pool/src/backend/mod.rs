//! Where memory and streams come from: [`Cuda`], [`OpenCl`] and [`Host`], and the traits that another would implement.

mod cuda;
mod host;
mod library;
mod opencl;

use crate::{Error, Fence, Result};
pub use cuda::Cuda;
pub use host::Host;
pub use opencl::OpenCl;
use std::any::Any;
use std::sync::Arc;

/// A driver's handle or an address, as an integer. Nothing can be done with one without `unsafe`.
pub type Handle = usize;

/// Something that is held only so that it is dropped later.
pub type Keepsake = Box<dyn Send + Sync>;

/// A device's memory and streams.
///
/// # Safety
/// Chunks must not overlap, and must be aligned and as large as asked. A queue must run its work in order, and its
/// fence must not be done before the work that came before it.
pub unsafe trait Backend: Send + Sync + 'static {
    /// What offsets and sizes must be multiples of: a power of two.
    fn alignment(&self) -> usize;

    /// The most that [`Self::reserve`] could ever give.
    fn largest_chunk_bytes(&self) -> usize {
        usize::MAX
    }

    /// Allocates a chunk, or fails with [`Error::OutOfMemory`]. Dropping the chunk releases it.
    fn reserve(&self, bytes: usize) -> Result<Arc<dyn Chunk>>;

    /// Makes a queue. Dropping it must let the work on it finish.
    fn new_queue(&self) -> Result<Arc<dyn Queue>>;

    /// Wraps one of the program's streams.
    ///
    /// # Safety
    /// As for [`Pool::adopt_stream`](crate::Pool::adopt_stream).
    unsafe fn adopt_queue(&self, _stream: Handle) -> Result<Arc<dyn Queue>> {
        Err(Error::Invalid("this backend has no streams to adopt: ask the pool for a new one"))
    }

    /// Wraps one of the program's events.
    ///
    /// # Safety
    /// As for [`Pool::adopt_event`](crate::Pool::adopt_event).
    unsafe fn adopt_event(&self, _event: Handle) -> Result<Fence> {
        Err(Error::Invalid("this backend has no events to adopt: use a gate"))
    }
}

/// One allocation of a backend.
pub trait Chunk: Send + Sync {
    /// Makes the handle of a part of it.
    fn view(&self, offset: usize, bytes: usize) -> Result<View>;
}

/// A part of a chunk.
pub struct View {
    /// What the driver knows it by.
    pub handle: Handle,
    /// What keeps the handle valid, if it is more than an address.
    pub keepsake: Option<Keepsake>,
}

/// A backend's side of a [`Stream`](crate::Stream).
pub trait Queue: Any + Send + Sync {
    /// What the driver knows it by.
    fn handle(&self) -> Handle;

    /// Enqueues a fence, and sees to it that the work before it starts.
    fn fence(&self) -> Result<Fence>;

    /// Makes later work wait for a fence of another queue of the same backend.
    fn wait_for(&self, fence: Fence) -> Result<()>;

    /// Readies a window's thread to enqueue work.
    fn bind_thread(&self) -> Result<()> {
        Ok(())
    }

    /// Enqueues a copy to a view, and waits for it.
    ///
    /// # Safety
    /// The view must be live, and at least as large as `data`.
    unsafe fn write(&self, view: Handle, data: &[u8]) -> Result<()>;

    /// Enqueues a copy from a view, and waits for it.
    ///
    /// # Safety
    /// As for [`Self::write`].
    unsafe fn read(&self, view: Handle, data: &mut [u8]) -> Result<()>;
}

/// A backend's side of a [`Fence`].
pub trait Signal: Any + Send + Sync {
    /// Whether it is done. This must not block.
    fn is_done(&self) -> Result<bool>;

    /// Blocks until it is done.
    fn wait(&self) -> Result<()>;

    /// Drops `keepsake` once it is done, and never if that can't be known.
    fn keep_until_done(&self, keepsake: Keepsake) {
        if self.wait().is_err() {
            std::mem::forget(keepsake);
        }
    }
}

/// The backend's own signal behind a fence.
fn signal_of<S: Signal>(fence: &Fence) -> Result<&S> {
    (&*fence.0 as &dyn Any).downcast_ref().ok_or(Error::Invalid("a stream can only wait for its own backend's fences"))
}
