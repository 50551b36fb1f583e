//! What every system says of a thread's own variables.

use std::ops::Range;

/// Where one thread has its own variables.
pub struct ThreadLocals {
    /// Where those of the program itself start, if their names can be had by their offsets.
    pub of_program: Option<u64>,
    /// Those that lie beside or in the thread's descriptor.
    pub statics: Range<u64>,
    /// Those elsewhere, such as the values of `pthread_setspecific`.
    pub others: Vec<Range<u64>>,
    /// The addresses of those of modules that were loaded later. Each is in a block of the heap, if the thread has any.
    pub in_blocks: Vec<u64>,
}
