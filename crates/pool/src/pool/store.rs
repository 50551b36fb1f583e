//! The chunks and the budget. Its lock is never held across a call to the driver.

use super::arena::{Arena, Piece};
use super::lane::Span;
use super::{Config, Stats};
use crate::backend::{Backend, Chunk, Keepsake};
use crate::sync::{Mutex, MutexGuard, lock};
use crate::{Error, Result};
use std::sync::Arc;

type SharedChunk = Arc<dyn Chunk>;

/// How an attempt to get a new chunk ended.
pub enum Growth {
    Grown(Piece<SharedChunk>),
    /// Chunks have come or gone, or are about to, so another try may end differently.
    Unsettled,
    OverBudget,
    OutOfMemory,
}

struct Ledger {
    arena: Arena<SharedChunk>,
    /// Counts a chunk from before the driver is asked for it, until after the driver has it back.
    reserved_bytes: usize,
    peak_reserved_bytes: usize,
    /// The threads that are in the driver to get or release chunks.
    in_driver: usize,
    carved: u64,
    recycled: u64,
}

pub struct Store {
    ledger: Mutex<Ledger>,
    /// Both sizes are multiples of the alignment.
    config: Config,
}

impl Store {
    pub fn new(config: Config) -> Self {
        let arena = Arena::new();
        let ledger = Ledger { arena, reserved_bytes: 0, peak_reserved_bytes: 0, in_driver: 0, carved: 0, recycled: 0 };
        Self { ledger: Mutex::new(ledger), config }
    }

    /// The figures as they would be with no lanes.
    pub fn stats(&self) -> Stats {
        let ledger = lock(&self.ledger);
        Stats {
            reserved_bytes: ledger.reserved_bytes,
            peak_reserved_bytes: ledger.peak_reserved_bytes,
            free_bytes: ledger.arena.free_bytes(),
            chunks: ledger.arena.chunks().len(),
            allocations: ledger.carved,
            recycled: ledger.recycled,
            ..Stats::default()
        }
    }

    pub fn take(&self, bytes: usize) -> Option<Piece<SharedChunk>> {
        lock(&self.ledger).arena.take(bytes)
    }

    /// Gives a piece the handle that the driver will know it by.
    pub fn carve(&self, Piece { extent, chunk, offset }: Piece<SharedChunk>, class: usize) -> Result<Span> {
        let view = chunk.view(offset, extent.bytes);
        // While the extent is out, the chunk can't be released, so this is not the last reference.
        drop(chunk);
        let mut ledger = lock(&self.ledger);
        let view = view.inspect_err(|_| ledger.arena.give(extent))?;
        ledger.carved += 1;
        Ok(Span { extent, class, view })
    }

    /// Takes back spans whose work is done.
    pub fn recycle(&self, spans: Vec<Span>) {
        // This drops the views, which may call the driver.
        let extents: Vec<_> = spans.into_iter().map(|span| span.extent).collect();
        if !extents.is_empty() {
            let mut ledger = lock(&self.ledger);
            ledger.recycled += extents.len() as u64;
            extents.into_iter().for_each(|extent| ledger.arena.give(extent));
        }
    }

    /// Takes `bytes` from the arena, or else from a new chunk. Empty chunks that are too small make way for it.
    pub fn grow(&self, backend: &dyn Backend, bytes: usize) -> Result<Growth> {
        let mut chunk_bytes = self.config.chunk_bytes.max(bytes);
        loop {
            let mut ledger = lock(&self.ledger);
            if let Some(piece) = ledger.arena.take(bytes) {
                return Ok(Growth::Grown(piece));
            }
            let room = self.config.budget_bytes - ledger.reserved_bytes;
            if room < bytes {
                let empty_bytes: usize = ledger.arena.empty_chunks().iter().map(|chunk| chunk.bytes).sum();
                if room + empty_bytes < bytes {
                    return Ok(if ledger.in_driver > 0 { Growth::Unsettled } else { Growth::OverBudget });
                }
                self.release(ledger, self.config.budget_bytes - bytes);
                continue;
            }
            chunk_bytes = chunk_bytes.min(room);
            match self.reserve(ledger, backend, chunk_bytes, bytes) {
                Ok(piece) => return Ok(piece.map_or(Growth::Unsettled, Growth::Grown)),
                Err(Error::OutOfMemory { .. }) if chunk_bytes > bytes => chunk_bytes = bytes,
                Err(Error::OutOfMemory { .. }) if self.trim(0) > 0 => {}
                Err(Error::OutOfMemory { .. }) => return Ok(Growth::OutOfMemory),
                Err(error) => return Err(error),
            }
        }
    }

    /// Releases empty chunks until at most `keep_bytes` are reserved, and gives their size.
    pub fn trim(&self, keep_bytes: usize) -> usize {
        self.release(lock(&self.ledger), keep_bytes)
    }

    /// Something that keeps every chunk from being released.
    pub fn keepsake(&self) -> Keepsake {
        Box::new(lock(&self.ledger).arena.chunks().cloned().collect::<Vec<_>>())
    }

    fn reserve(
        &self,
        mut ledger: MutexGuard<'_, Ledger>,
        backend: &dyn Backend,
        chunk_bytes: usize,
        bytes: usize,
    ) -> Result<Option<Piece<SharedChunk>>> {
        ledger.reserved_bytes += chunk_bytes;
        ledger.in_driver += 1;
        drop(ledger);
        let chunk = backend.reserve(chunk_bytes);
        let mut ledger = lock(&self.ledger);
        ledger.in_driver -= 1;
        let chunk = chunk.inspect_err(|_| ledger.reserved_bytes -= chunk_bytes)?;
        ledger.peak_reserved_bytes = ledger.peak_reserved_bytes.max(ledger.reserved_bytes);
        ledger.arena.add_chunk(chunk, chunk_bytes);
        Ok(ledger.arena.take(bytes))
    }

    fn release(&self, mut ledger: MutexGuard<'_, Ledger>, keep_bytes: usize) -> usize {
        let (mut empty, mut chunks, mut bytes) = (ledger.arena.empty_chunks(), Vec::new(), 0);
        while ledger.reserved_bytes - bytes > keep_bytes
            && let Some(chunk) = empty.pop()
        {
            bytes += chunk.bytes;
            chunks.extend(ledger.arena.remove_chunk(chunk));
        }
        if bytes > 0 {
            ledger.in_driver += 1;
            drop(ledger);
            drop(chunks);
            let mut ledger = lock(&self.ledger);
            ledger.in_driver -= 1;
            ledger.reserved_bytes -= bytes;
        }
        bytes
    }
}
