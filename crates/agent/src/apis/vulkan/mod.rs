//! Vulkan: what each function in the [`table`] does to [`objects`], [`memory`] and [`pools`].
//!
//! A program reaches it through exported names, `dlsym`, or the two functions in [`lookup`]. No layer is added, since
//! a program can see its layers and turn them off. The functions that record commands make no object, so the program
//! gets the driver's own, and a draw call costs nothing more.

mod calls;
mod devices;
mod lookup;
mod memory;
mod names;
mod objects;
mod physical;
mod pools;
mod survey;
mod table;

use crate::intercept::{DeviceApi, Function, Survey};
use crate::os::Module;
use crate::record::session;
use leakline_wire::Api;

pub struct Vulkan;

impl DeviceApi for Vulkan {
    fn id(&self) -> Api {
        Api::Vulkan
    }

    /// This is what a loader without drivers would answer.
    fn result_without_library(&self, function: &Function) -> usize {
        const VK_ERROR_INCOMPATIBLE_DRIVER: i32 = -9;
        if function.name.to_bytes().ends_with(b"ProcAddr") { 0 } else { VK_ERROR_INCOMPATIBLE_DRIVER as usize }
    }

    fn is_loader(&self, module: &Module) -> bool {
        module.exports().has(c"vkGetInstanceProcAddr")
    }

    /// Some drivers of OpenGL and OpenCL are built on Vulkan. What they make there is counted in their own API.
    fn watches_drivers(&self) -> bool {
        false
    }

    fn is_needed_while_dormant(&self, function: &Function) -> bool {
        let lives_of_devices = [c"vkCreateInstance", c"vkCreateDevice", c"vkDestroyDevice"];
        function.name.to_bytes().ends_with(b"ProcAddr") || lives_of_devices.contains(&function.name)
    }

    fn forget_objects(&self) {
        // A preloaded agent goes on seeing the devices' ends if it is dormant.
        if !session::is_dormant() {
            devices::forget_all();
        }
    }

    fn survey(&self, survey: &Survey) {
        survey::list(survey);
    }
}
