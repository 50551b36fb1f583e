//! The containers that state how many entries they hold at most. The offsets are the same from 3.9 to 3.15.

use super::Python;

const LRU_CACHE: &str = "functools._lru_cache_wrapper";
/// Where such a cache has its dictionary and its bound, and where a deque has its bound.
const LRU_DICT: u64 = 72;
const LRU_MAXSIZE: u64 = 96;
const DEQUE_MAXLEN: u64 = 64;

impl Python<'_> {
    /// The bound of a container, or of its `owner` if that is a cache whose dictionary it is.
    pub fn bound(&self, container: u64, owner: u64) -> Option<u64> {
        let is_its_cache = self.is_a(owner, LRU_CACHE) && self.field(owner, LRU_DICT) == Some(container);
        let holder = if is_its_cache { owner } else { container };
        let offset = if self.is_a(holder, LRU_CACHE) {
            LRU_MAXSIZE
        } else if self.is_a(holder, "collections.deque") {
            DEQUE_MAXLEN
        } else {
            return None;
        };
        // Both say -1 for no bound.
        self.field(holder, offset).filter(|&bound| bound as i64 >= 0)
    }
}
