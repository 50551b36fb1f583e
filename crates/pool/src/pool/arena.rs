//! The memory that no stream has a claim on: best fit, with neighbours merged, in logarithmic time.
//!
//! Chunks are laid out in an address space of the arena's own, with a gap between them, so that merging never joins
//! two chunks and a backend needs no addresses.

use std::collections::{BTreeMap, BTreeSet};

/// A range of the arena's addresses.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Extent {
    pub start: usize,
    pub bytes: usize,
}

/// An extent that was taken, and where it lies.
pub struct Piece<C> {
    pub extent: Extent,
    pub chunk: C,
    pub offset: usize,
}

pub struct Arena<C> {
    /// Each chunk and its size, by its start.
    chunks: BTreeMap<usize, (C, usize)>,
    /// The sizes of the free extents, by their starts.
    by_start: BTreeMap<usize, usize>,
    /// The sizes and starts of the same.
    by_size: BTreeSet<(usize, usize)>,
    free_bytes: usize,
    end: usize,
}

impl<C: Clone> Arena<C> {
    pub fn new() -> Self {
        Self { chunks: BTreeMap::new(), by_start: BTreeMap::new(), by_size: BTreeSet::new(), free_bytes: 0, end: 0 }
    }

    pub fn free_bytes(&self) -> usize {
        self.free_bytes
    }

    pub fn chunks(&self) -> impl ExactSizeIterator<Item = &C> {
        self.chunks.values().map(|(chunk, _)| chunk)
    }

    pub fn add_chunk(&mut self, chunk: C, bytes: usize) {
        let start = self.end + 1;
        self.end = start + bytes;
        self.chunks.insert(start, (chunk, bytes));
        self.list(start, bytes);
    }

    /// The chunks that are wholly free, the largest last.
    pub fn empty_chunks(&self) -> Vec<Extent> {
        let all = self.chunks.iter().map(|(&start, &(_, bytes))| Extent { start, bytes });
        let mut empty: Vec<_> = all.filter(|chunk| self.by_start.get(&chunk.start) == Some(&chunk.bytes)).collect();
        empty.sort_by_key(|chunk| chunk.bytes);
        empty
    }

    /// Takes one of the [`Self::empty_chunks`] out.
    pub fn remove_chunk(&mut self, chunk: Extent) -> Option<C> {
        self.unlist(chunk.start, chunk.bytes);
        self.chunks.remove(&chunk.start).map(|(chunk, _)| chunk)
    }

    pub fn take(&mut self, bytes: usize) -> Option<Piece<C>> {
        let &(size, start) = self.by_size.range((bytes, 0)..).next()?;
        self.unlist(start, size);
        if size > bytes {
            self.list(start + bytes, size - bytes);
        }
        let (base, (chunk, _)) = self.chunks.range(..=start).next_back()?;
        Some(Piece { extent: Extent { start, bytes }, chunk: chunk.clone(), offset: start - base })
    }

    pub fn give(&mut self, Extent { mut start, mut bytes }: Extent) {
        if let Some(&size) = self.by_start.get(&(start + bytes)) {
            self.unlist(start + bytes, size);
            bytes += size;
        }
        if let Some((&before, &size)) = self.by_start.range(..start).next_back()
            && before + size == start
        {
            self.unlist(before, size);
            (start, bytes) = (before, bytes + size);
        }
        self.list(start, bytes);
    }

    fn list(&mut self, start: usize, bytes: usize) {
        self.by_start.insert(start, bytes);
        self.by_size.insert((bytes, start));
        self.free_bytes += bytes;
    }

    fn unlist(&mut self, start: usize, bytes: usize) {
        self.by_start.remove(&start);
        self.by_size.remove(&(bytes, start));
        self.free_bytes -= bytes;
    }
}

#[cfg(test)]
mod tests {
    use super::Arena;

    #[test]
    fn the_tightest_hole_is_used_and_neighbours_merge_within_a_chunk() {
        let mut arena = Arena::new();
        arena.add_chunk('a', 100);
        arena.add_chunk('b', 30);
        let pieces = [20, 40, 30, 30].map(|bytes| arena.take(bytes).unwrap());
        assert_eq!(pieces.each_ref().map(|p| (p.chunk, p.offset)), [('b', 0), ('a', 0), ('a', 40), ('a', 70)]);
        assert!(arena.empty_chunks().is_empty());
        for index in [1, 3, 0, 2] {
            arena.give(pieces[index].extent);
        }
        assert_eq!((arena.free_bytes(), arena.empty_chunks().len()), (130, 2));
        assert!(arena.take(101).is_none());
    }
}
