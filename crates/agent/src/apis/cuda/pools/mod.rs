//! Sees through the caching allocators of PyTorch, CuPy and JAX.

mod blocks;
pub mod cupy;
pub mod pjrt;
pub mod torch;
