//! A backend with no memory behind its addresses, whose work is done only when a test says so.
//!
//! The module that includes it chooses the `Mutex`, so that it also runs under loom.

#![allow(dead_code, reason = "the model and the interleavings each use a part of it")]

use super::Mutex;
use leakline_pool::backend::{Backend, Chunk, Handle, Queue, Signal, View};
use leakline_pool::{Block, Error, Fence, Result, Stream};
use std::ops::Range;
use std::sync::Arc;

pub const ALIGNMENT: usize = 16;

#[derive(Default)]
pub struct State {
    /// The work that is not done, in order: its number, its stream and the memory that it uses.
    pub work: Vec<(u64, Handle, Range<usize>)>,
    pub capacity_bytes: usize,
    pub reserved_bytes: usize,
    pub peak_bytes: usize,
    /// Every call that a real backend would pass to its driver.
    pub calls: u64,
    /// A stream whose fences fail.
    pub broken: Option<Handle>,
    streams: usize,
    enqueued: u64,
    end: usize,
}

#[derive(Clone)]
pub struct Manual(Arc<Mutex<State>>);

pub fn range_of(block: &Block) -> Range<usize> {
    block.handle()..block.handle() + block.bytes()
}

pub fn overlap(a: &Range<usize>, b: &Range<usize>) -> bool {
    a.start.max(b.start) < a.end.min(b.end)
}

impl Manual {
    pub fn new(capacity_bytes: usize) -> Self {
        Self(Arc::new(Mutex::new(State { capacity_bytes, ..State::default() })))
    }

    pub fn with<T>(&self, look: impl FnOnce(&mut State) -> T) -> T {
        look(&mut self.0.lock().unwrap_or_else(|poisoned| poisoned.into_inner()))
    }

    fn call<T>(&self, body: impl FnOnce(&mut State) -> T) -> T {
        self.with(|state| {
            state.calls += 1;
            body(state)
        })
    }

    /// Enqueues the first work on a new block. No other stream may have work left on that memory.
    pub fn start(&self, block: &Block) {
        let (own, range) = (block.stream().handle(), range_of(block));
        let is_early = self.with(|state| state.work.iter().any(|(_, on, used)| *on != own && overlap(used, &range)));
        assert!(!is_early, "{block:?} was handed out while another stream had work on it");
        self.enqueue(block.stream(), range);
    }

    pub fn enqueue(&self, stream: &Stream, range: Range<usize>) {
        self.with(|state| {
            state.enqueued += 1;
            state.work.push((state.enqueued, stream.handle(), range));
        });
    }

    /// Finishes a stream's work, up to this number.
    pub fn finish(&self, stream: Handle, last: u64) {
        self.with(|state| state.work.retain(|(number, on, _)| *on != stream || *number > last));
    }
}

// SAFETY: nothing reads or writes at its addresses.
unsafe impl Backend for Manual {
    fn alignment(&self) -> usize {
        ALIGNMENT
    }

    fn reserve(&self, bytes: usize) -> Result<Arc<dyn Chunk>> {
        self.call(|state| {
            if bytes > state.capacity_bytes - state.reserved_bytes {
                return Err(Error::OutOfMemory { bytes });
            }
            state.reserved_bytes += bytes;
            state.peak_bytes = state.peak_bytes.max(state.reserved_bytes);
            state.end += bytes;
            Ok(Arc::new(Memory(self.clone(), state.end - bytes..state.end)) as Arc<dyn Chunk>)
        })
    }

    fn new_queue(&self) -> Result<Arc<dyn Queue>> {
        let handle = self.call(|state| {
            state.streams += 1;
            state.streams
        });
        Ok(Arc::new(Line(self.clone(), handle)))
    }
}

struct Memory(Manual, Range<usize>);

impl Chunk for Memory {
    fn view(&self, offset: usize, bytes: usize) -> Result<View> {
        assert!(offset + bytes <= self.1.len(), "a block reaches past its chunk");
        self.0.call(|_| Ok(View { handle: self.1.start + offset, keepsake: None }))
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        let is_used = self.0.call(|state| {
            state.reserved_bytes -= self.1.len();
            state.work.iter().any(|(_, _, used)| overlap(used, &self.1))
        });
        assert!(!is_used || std::thread::panicking(), "a chunk was released while there was work on it");
    }
}

struct Line(Manual, Handle);

impl Queue for Line {
    fn handle(&self) -> Handle {
        self.1
    }

    fn fence(&self) -> Result<Fence> {
        Ok(Fence::new(Point { device: self.0.clone(), stream: self.1, after: self.0.call(|state| state.enqueued) }))
    }

    fn wait_for(&self, _fence: Fence) -> Result<()> {
        self.0.call(|_| Ok(()))
    }

    unsafe fn write(&self, _view: Handle, _data: &[u8]) -> Result<()> {
        Err(Error::Invalid("there is no memory to write to"))
    }

    unsafe fn read(&self, _view: Handle, _data: &mut [u8]) -> Result<()> {
        Err(Error::Invalid("there is no memory to read from"))
    }
}

struct Point {
    device: Manual,
    stream: Handle,
    after: u64,
}

impl Signal for Point {
    fn is_done(&self) -> Result<bool> {
        self.device.call(|state| match state.broken == Some(self.stream) {
            true => Err(Error::Driver { call: "a broken stream", code: 1 }),
            false => Ok(!state.work.iter().any(|(number, on, _)| *on == self.stream && *number <= self.after)),
        })
    }

    /// Waiting is what makes the work run.
    fn wait(&self) -> Result<()> {
        self.is_done().map(|_| self.device.finish(self.stream, self.after))
    }
}
