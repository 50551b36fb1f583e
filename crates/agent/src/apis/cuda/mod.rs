//! CUDA's driver API, which every runtime and library ends in, and the [`pools`] that frameworks put on top of it.
//!
//! It is reached through exported names, `dlsym` and `cuGetProcAddress`. No hook synchronises, since that would break
//! graph capture. All that the agent puts on a stream are [`probes`], and never on one that is being captured.

mod arrays;
mod backlog;
mod calls;
mod contexts;
mod devices;
mod graphs;
mod lookup;
mod memory;
mod objects;
mod pools;
mod probes;
mod streams;
mod survey;
mod table;
mod throttle;

pub use backlog::Streams;

use crate::intercept::{DeviceApi, Function, Survey, Wrapper};
use crate::limits::budget;
use leakline_wire::{Api, Resource};
use pools::{cupy, pjrt};
use std::ffi::CStr;

pub struct Cuda;

impl DeviceApi for Cuda {
    fn id(&self) -> Api {
        Api::Cuda
    }

    fn survey(&self, survey: &Survey) {
        survey::list(survey);
    }

    fn result_without_library(&self, _: &Function) -> usize {
        const CUDA_ERROR_NOT_INITIALIZED: usize = 3;
        CUDA_ERROR_NOT_INITIALIZED
    }

    fn wrapper_for(&self, name: &CStr) -> Option<Wrapper> {
        (name == c"GetPjrtApi").then_some(pjrt::wrap_getter)
    }

    fn budget_rule(&self, resource: Resource) -> Option<budget::Rule> {
        (resource == Resource::CudaMapping).then_some(budget::Rule::Mapping)
    }

    fn is_needed_while_dormant(&self, function: &Function) -> bool {
        function.name.to_bytes().starts_with(b"cuGetProcAddress")
    }

    fn forget_objects(&self) {
        backlog::forget_probes();
    }

    fn python_has_started(&self) {
        cupy::watch_imports();
    }

    fn python_has_imported(&self) {
        cupy::look_for_cupy();
    }
}
