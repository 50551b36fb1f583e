//! What the inspector assumes about the machine, the C library and the C++ compiler. Each file is named for one of them.

pub mod glibc_malloc;
pub mod glibc_threads_x86_64;
pub mod itanium_classes;
pub mod x86_64;
