//! A block, from its allocation to its return.

use crate::backend::Handle;
use crate::pool::Span;
use crate::{Error, Result, Stream};
use std::sync::Arc;

/// Memory for work on a stream. Dropping it returns it, and that is safe as soon as the work is enqueued.
///
/// ```
/// # use leakline_pool::{Config, Pool, backend::Host};
/// # let stream = Pool::new(Host, Config::default()).stream().unwrap();
/// let mut block = stream.alloc(64).unwrap();
/// block.write(b"once").unwrap();
/// drop(block);
/// ```
///
/// It can't be returned twice:
///
/// ```compile_fail,E0382
/// # use leakline_pool::{Config, Pool, backend::Host};
/// # let stream = Pool::new(Host, Config::default()).stream().unwrap();
/// let block = stream.alloc(64).unwrap();
/// drop(block);
/// drop(block);
/// ```
///
/// Nor can it be used after that:
///
/// ```compile_fail,E0382
/// # use leakline_pool::{Config, Pool, backend::Host};
/// # let stream = Pool::new(Host, Config::default()).stream().unwrap();
/// let mut block = stream.alloc(64).unwrap();
/// drop(block);
/// block.write(b"late").unwrap();
/// ```
#[must_use = "a block is returned when it is dropped"]
pub struct Block {
    /// Taken only by `drop`.
    span: Option<Span>,
    handle: Handle,
    bytes: usize,
    stream: Stream,
    other_streams: Vec<Stream>,
}

impl Block {
    #[inline]
    pub(crate) fn new(stream: Stream, span: Span, bytes: usize) -> Self {
        leakline_marks::pool_alloc(Arc::as_ptr(&stream.0.engine), name(&span), bytes);
        Self { handle: span.view.handle, span: Some(span), bytes, stream, other_streams: Vec::new() }
    }

    /// The `CUdeviceptr`, the `cl_mem` or the host address. Enqueue no work on it once the block is dropped.
    ///
    /// Earlier work of the stream may still be using the memory, so even host memory is to be touched only by work
    /// on the stream, or after [`Stream::synchronize`].
    pub fn handle(&self) -> Handle {
        self.handle
    }

    /// The size that was asked for.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// The stream that it was allocated on.
    pub fn stream(&self) -> &Stream {
        &self.stream
    }

    /// Lets work on another stream of the same pool use the block. Call it before enqueueing that work.
    ///
    /// That stream then waits for all that the block's own stream has been given so far. After the block's return,
    /// nobody gets its memory until both streams are done with it.
    pub fn use_on(&mut self, stream: &Stream) -> Result<()> {
        self.note_use_on(stream)?;
        if self.stream.is(stream) { Ok(()) } else { stream.0.queue.wait_for(self.stream.fence()?) }
    }

    /// [`Self::use_on`] for a caller that orders the two streams itself.
    pub(crate) fn note_use_on(&mut self, stream: &Stream) -> Result<()> {
        if !Arc::ptr_eq(&self.stream.0.engine, &stream.0.engine) {
            return Err(Error::Invalid("a block can only be used on the streams of its own pool"));
        }
        if !self.stream.is(stream) && !self.other_streams.iter().any(|known| known.is(stream)) {
            self.other_streams.push(stream.clone());
        }
        Ok(())
    }

    /// Copies `data` to the start of the block, after the earlier work of its stream, and waits for that.
    pub fn write(&mut self, data: &[u8]) -> Result<()> {
        if !self.needs_copy(data.len())? {
            return Ok(());
        }
        // SAFETY: the block is borrowed until the copy is done, and is large enough.
        unsafe { self.stream.0.queue.write(self.handle, data) }
    }

    /// Fills `data` from the start of the block, after the earlier work of its stream, and waits for that.
    pub fn read(&self, data: &mut [u8]) -> Result<()> {
        if !self.needs_copy(data.len())? {
            return Ok(());
        }
        // SAFETY: as for `write`.
        unsafe { self.stream.0.queue.read(self.handle, data) }
    }

    /// OpenCL refuses to copy nothing.
    fn needs_copy(&self, bytes: usize) -> Result<bool> {
        if bytes > self.bytes { Err(Error::Invalid("the data is larger than the block")) } else { Ok(bytes > 0) }
    }
}

/// What leakline knows the block by. A handle would not do, since an OpenCL handle is no address.
fn name(span: &Span) -> *const u8 {
    std::ptr::without_provenance(span.extent.start)
}

impl Drop for Block {
    #[inline]
    fn drop(&mut self) {
        let Some(span) = self.span.take() else { return };
        let home = &self.stream.0;
        leakline_marks::pool_free(Arc::as_ptr(&home.engine), name(&span));
        if self.other_streams.is_empty() {
            home.lane.put(span);
        } else {
            home.lane.put_shared(span, self.other_streams.iter().map(|stream| &*stream.0.lane));
        }
    }
}

impl std::fmt::Debug for Block {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "Block({:#x}, {} bytes)", self.handle, self.bytes)
    }
}
