//! What `leakline doctor` says of Vulkan.

use super::calls::VK_SUCCESS;
use super::physical::{self, VERSION_1_1};
use crate::intercept::Survey;
use crate::os::{FileName, Library};

const FILE: FileName = FileName { linux: c"libvulkan.so.1", windows: c"vulkan-1.dll" };

pub fn list(survey: &Survey) {
    const INSTANCE_CREATE_INFO: usize = 1;
    let Some(loader) = Library::open(FILE.here()) else {
        return survey.row(
            "Vulkan loader",
            &format!("no {}; programs that bundle their own can still be watched", FILE.here().to_string_lossy()),
        );
    };
    survey.row("Vulkan loader", &loader.path());
    let mut application = [0u32; 12];
    application[11] = VERSION_1_1;
    let description = [INSTANCE_CREATE_INFO, 0, 0, application.as_ptr() as usize, 0, 0, 0, 0];
    let (mut instance, mut devices, mut count) = (0usize, [0usize; 64], 64u32);
    // SAFETY: these are the arguments that the specification lists, and the count is the array's length.
    let has_devices = unsafe {
        let made = loader.call(c"vkCreateInstance", [description.as_ptr() as usize, 0, &raw mut instance as usize]);
        let arguments = [instance, &raw mut count as usize, devices.as_mut_ptr() as usize];
        made.is_some_and(|status| status as i32 == VK_SUCCESS)
            && loader.call(c"vkEnumeratePhysicalDevices", arguments).is_some_and(|status| status as i32 >= VK_SUCCESS)
    };
    if !has_devices || count == 0 {
        return survey.no_driver("Vulkan driver", "none has a device", "mesa-vulkan-drivers");
    }
    for &device in devices.iter().take(count as usize) {
        // SAFETY: the loader has just given it out.
        let facts = loader.module().and_then(|module| unsafe { physical::facts(&module, device, true) });
        let Some(facts) = facts else { continue };
        survey.row("Vulkan driver", &facts.driver);
        let own_heaps = facts.memory.heaps().filter(|heap| !heap.is_on_host());
        survey.device(&facts.name, own_heaps.map(|heap| heap.bytes).max().unwrap_or(0));
    }
}
