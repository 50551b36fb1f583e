//! OpenCL: what each function in the [`table`] does to [`objects`] and [`commands`].
//!
//! Only the program's references are counted, since a driver's count includes its own.

mod calls;
mod commands;
mod dispatch;
mod extensions;
mod kernels;
mod link;
mod objects;
mod older;
mod size;
mod survey;
mod table;
mod throttle;

pub use commands::Queues;

use crate::intercept::{DeviceApi, Function, Survey};
use crate::limits::budget;
use crate::os::Module;
use leakline_wire::{Api, Resource};
use std::sync::atomic::Ordering::Relaxed;

pub struct OpenCl;

impl DeviceApi for OpenCl {
    fn id(&self) -> Api {
        Api::Opencl
    }

    fn survey(&self, survey: &Survey) {
        survey::list(survey);
    }

    /// This is what a loader without drivers would answer.
    fn result_without_library(&self, function: &Function) -> usize {
        const CL_PLATFORM_NOT_FOUND_KHR: i32 = -1001;
        let name = function.name.to_bytes();
        let returns_pointer =
            [&b"clCreate"[..], b"clGetExtension", b"clSVM"].iter().any(|start| name.starts_with(start));
        if returns_pointer { 0 } else { CL_PLATFORM_NOT_FOUND_KHR as usize }
    }

    fn is_loader(&self, module: &Module) -> bool {
        module.exports().has(c"clGetPlatformIDs")
    }

    fn is_needed_while_dormant(&self, function: &Function) -> bool {
        function.name.to_bytes().starts_with(b"clGetExtensionFunctionAddress")
            || function.name == c"clIcdGetPlatformIDsKHR"
    }

    /// A `cl_mem` is counted in [`objects`], until its driver says that it has ended.
    fn budget_rule(&self, resource: Resource) -> Option<budget::Rule> {
        (resource == Resource::ClMem && !calls::HAS_NO_DESTRUCTORS.load(Relaxed)).then_some(budget::Rule::NotFollowed)
    }
}
