//! The containers that state how many entries they hold at most. The offsets are the same from 3.9 to 3.14.

use super::Python;
use crate::graph::{Graph, Node};

const LRU_CACHE: &str = "functools._lru_cache_wrapper";
const LRU_DICT: u64 = 72;
const LRU_MAXSIZE: u64 = 96;
const DEQUE_MAXLEN: u64 = 64;
/// Enough words of a block to tell where its object starts.
const HEADER_WORDS: usize = 6;

impl Python<'_> {
    /// The bound of the last object on a path, or of the cache whose dictionary that is.
    pub fn bound(&self, path: &[Node], graph: &Graph) -> Option<u64> {
        let object_in = |&node: &Node| {
            let address = graph.nodes[node as usize].address;
            Some(address + 8 * self.object(&self.memory.words(address, HEADER_WORDS), graph)?.start as u64)
        };
        let mut objects = path.iter().rev().filter(|&&node| graph.objects.get(node as usize) == Some(&true));
        let last = object_in(objects.next()?)?;
        let owner = objects.next().and_then(object_in);
        let is_its_cache =
            |owner: &u64| self.is_a(*owner, LRU_CACHE) && self.memory.field(*owner, LRU_DICT) == Some(last);
        let holder = owner.filter(is_its_cache).unwrap_or(last);
        let (_, offset) = [(LRU_CACHE, LRU_MAXSIZE), ("collections.deque", DEQUE_MAXLEN)]
            .into_iter()
            .find(|(class, _)| self.is_a(holder, class))?;
        // Both say -1 for no bound.
        self.memory.field(holder, offset).filter(|&bound| bound as i64 >= 0)
    }
}
