//! A list of frames that shares its outer ones with the stacks that were saved before it. A frame is freed with the
//! last stack that has it.

use std::sync::Arc;

/// The frames that were new when a stack was saved, outermost first, and those outside them.
struct Piece {
    outer: Path,
    frames: Box<[u64]>,
}

/// The frames of a stack: the outermost `length` of those that a piece and the pieces outside it have.
#[derive(Clone, Default)]
pub struct Path {
    piece: Option<Arc<Piece>>,
    length: usize,
}

impl Path {
    pub fn len(&self) -> usize {
        self.length
    }

    /// The same path with more frames inside it. They are given outermost first.
    pub fn extended(self, frames: Box<[u64]>) -> Path {
        if frames.is_empty() {
            return self;
        }
        Path { length: self.length + frames.len(), piece: Some(Arc::new(Piece { outer: self, frames })) }
    }

    /// Its outermost frames, up to so many.
    pub fn outermost(&self, length: usize) -> Path {
        let length = length.min(self.length);
        let last = self.pieces().find(|(piece, _)| piece.outer.length < length);
        Path { piece: last.map(|(piece, _)| piece.clone()), length }
    }

    /// Its pieces from the innermost on, each with the frames that it has of that piece.
    fn pieces(&self) -> impl Iterator<Item = (&Arc<Piece>, &[u64])> {
        let paths = std::iter::successors(Some(self), |path| Some(&path.piece.as_ref()?.outer));
        paths.map_while(|path| {
            let piece = path.piece.as_ref()?;
            Some((piece, &piece.frames[..path.length - piece.outer.length]))
        })
    }

    /// Its frames, innermost first.
    pub fn frames(&self) -> impl Iterator<Item = u64> {
        self.pieces().flat_map(|(_, frames)| frames.iter().rev().copied())
    }

    /// The outer frames that another path has too. Frames are alike if their `essence` is equal.
    pub fn shared_with(&self, other: &Path, essence: impl Fn(u64) -> u64) -> Path {
        let length = self.length.min(other.length);
        let pairs = self.frames().skip(self.length - length).zip(other.frames().skip(other.length - length));
        let outermost_difference = pairs.enumerate().filter(|&(_, (a, b))| essence(a) != essence(b)).last();
        self.outermost(outermost_difference.map_or(length, |(from_inside, _)| length - from_inside - 1))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn frames(path: &Path) -> Vec<u64> {
        path.frames().collect()
    }

    #[test]
    fn paths_branch_off_anywhere_and_know_what_they_share() {
        let first = Path::default().extended([1, 2, 3].into()).extended([4, 5].into());
        let second = first.outermost(2).extended([7, 4, 5, 6].into());
        assert_eq!((frames(&first), frames(&second)), (vec![5, 4, 3, 2, 1], vec![6, 5, 4, 7, 2, 1]));
        assert_eq!(frames(&second.shared_with(&first, |word| word)), [2, 1]);
        assert_eq!(frames(&first.shared_with(&first.outermost(4), |word| word)), [4, 3, 2, 1]);
        assert_eq!((frames(&first.outermost(0)), first.outermost(9).len()), (vec![], 5));
    }
}
