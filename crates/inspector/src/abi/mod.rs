//! What the inspector assumes about the machine, the C library and the C++ compiler. Each file is named for one of them.

pub mod glibc_malloc;
pub mod glibc_threads;
pub mod itanium_classes;
pub mod pointers;
