//! Runs the real binary on real programs and a real OpenCL driver. Without a compiler or PoCL these tests fail.

mod causes;
mod children;
mod command;
mod cuda;
mod cuda_rarer;
mod deep;
mod exits;
mod extensions;
mod family;
mod files;
mod harmless;
mod holders;
mod host;
mod limits;
mod long;
mod marks;
mod opencl;
mod pages;
mod pointers;
mod python;
mod recordings;
mod resources;
mod rig;
mod stacks;
mod storms;
mod verdicts;
