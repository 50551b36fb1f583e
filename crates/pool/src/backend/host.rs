//! Host memory. A stream is a thread that runs closures in order.

use super::{Backend, Chunk, Handle, Queue, View};
use crate::{Error, Fence, Gate, Result, Stream};
use std::alloc::{Layout, alloc_zeroed, dealloc};
use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::{copy_nonoverlapping, with_exposed_provenance_mut};
use std::sync::{Arc, mpsc};
use std::thread::{self, ThreadId};

/// A cache line, so that two streams never write to the same one.
const ALIGNMENT: usize = 64;

/// The process's own memory.
#[derive(Clone, Copy, Debug)]
pub struct Host;

impl Host {
    /// Enqueues work on a host stream. If it panics, later work still runs, and all later fences fail.
    pub fn enqueue(stream: &Stream, work: impl FnOnce() + Send + 'static) -> Result<()> {
        let worker = (&*stream.0.queue as &dyn Any).downcast_ref::<Worker>();
        worker.ok_or(Error::Invalid("only a host stream runs functions"))?.send(Command::Run(Box::new(work)))
    }
}

// SAFETY: the allocator's blocks are distinct and aligned, and one thread runs a queue's work and fences in order.
unsafe impl Backend for Host {
    fn alignment(&self) -> usize {
        ALIGNMENT
    }

    fn reserve(&self, bytes: usize) -> Result<Arc<dyn Chunk>> {
        // Zeroed, since safe code may read a block that it never wrote. The allocator would write to every page to
        // zero a block of a larger alignment, so the room to align is added here.
        let layout = Layout::array::<u8>(bytes.saturating_add(ALIGNMENT)).map_err(|_| Error::OutOfMemory { bytes })?;
        // SAFETY: the size is not zero.
        match unsafe { alloc_zeroed(layout) }.expose_provenance() {
            0 => Err(Error::OutOfMemory { bytes }),
            address => Ok(Arc::new(Memory { address, layout })),
        }
    }

    fn new_queue(&self) -> Result<Arc<dyn Queue>> {
        let (commands, inbox) = mpsc::channel();
        let thread = thread::Builder::new().name("pool stream".into()).spawn(move || serve(inbox));
        let thread = thread.map_err(Error::no_thread)?.thread().id();
        Ok(Arc::new(Worker { commands, thread }))
    }
}

struct Memory {
    address: usize,
    layout: Layout,
}

impl Chunk for Memory {
    fn view(&self, offset: usize, _bytes: usize) -> Result<View> {
        Ok(View { handle: self.address.next_multiple_of(ALIGNMENT) + offset, keepsake: None })
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        // SAFETY: `reserve` allocated it with this layout.
        unsafe { dealloc(with_exposed_provenance_mut(self.address), self.layout) }
    }
}

enum Command {
    Run(Box<dyn FnOnce() + Send>),
    Open(Gate),
    WaitFor(Fence),
}

/// Ends when the queue is dropped and all its commands have run.
fn serve(inbox: mpsc::Receiver<Command>) {
    let mut health = Ok(());
    for command in inbox {
        match command {
            Command::Run(work) => health = health.and(catch_unwind(AssertUnwindSafe(work)).or(Err(Error::Panicked))),
            Command::Open(gate) => gate.settle(health.clone()),
            Command::WaitFor(fence) => health = health.and(fence.wait()),
        }
    }
}

struct Worker {
    commands: mpsc::Sender<Command>,
    thread: ThreadId,
}

impl Worker {
    fn send(&self, command: Command) -> Result<()> {
        self.commands.send(command).or(Err(Error::Panicked))
    }

    /// # Safety
    /// Both ranges must be valid until this returns, and must not overlap.
    unsafe fn copy(&self, from: usize, to: usize, bytes: usize) -> Result<()> {
        if thread::current().id() == self.thread {
            return Err(Error::Invalid("work on a host stream can't wait for a copy on the same stream"));
        }
        let (from, to) = (move || with_exposed_provenance_mut::<u8>(from), move || with_exposed_provenance_mut(to));
        // SAFETY: the caller's promise. The fence ends, well or badly, only after the copy has run or been dropped.
        self.send(Command::Run(Box::new(move || unsafe { copy_nonoverlapping(from(), to(), bytes) })))?;
        self.fence()?.wait()
    }
}

impl Queue for Worker {
    fn handle(&self) -> Handle {
        0
    }

    fn fence(&self) -> Result<Fence> {
        let gate = Gate::new();
        let fence = gate.fence();
        self.send(Command::Open(gate)).map(|()| fence)
    }

    fn wait_for(&self, fence: Fence) -> Result<()> {
        self.send(Command::WaitFor(fence))
    }

    unsafe fn write(&self, view: Handle, data: &[u8]) -> Result<()> {
        // SAFETY: the caller vouches for the view, and `data` is borrowed.
        unsafe { self.copy(data.as_ptr().expose_provenance(), view, data.len()) }
    }

    unsafe fn read(&self, view: Handle, data: &mut [u8]) -> Result<()> {
        // SAFETY: as for `write`.
        unsafe { self.copy(view, data.as_mut_ptr().expose_provenance(), data.len()) }
    }
}
