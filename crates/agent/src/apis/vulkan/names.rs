//! The names that a program gives its objects through `VK_EXT_debug_utils` or `VK_EXT_debug_marker`.

use super::calls::VK_SUCCESS;
use crate::intercept::Call;
use crate::os;
use leakline_wire::Resource::{self, *};
use leakline_wire::{Event, Handle, pack_text};
use std::ffi::CStr;

/// The values of `VkObjectType`. The older extension has the same numbers for the kinds of Vulkan 1.0.
const OBJECT_TYPES: [(u32, Resource); 28] = [
    (1, VkInstance),
    (3, VkDevice),
    (5, VkSemaphore),
    (6, VkCommandBuffer),
    (7, VkFence),
    (8, VkMemory),
    (9, VkBuffer),
    (10, VkImage),
    (11, VkEvent),
    (12, VkQueryPool),
    (13, VkBufferView),
    (14, VkImageView),
    (15, VkShaderModule),
    (16, VkPipelineCache),
    (17, VkPipelineLayout),
    (18, VkRenderPass),
    (19, VkPipeline),
    (20, VkDescriptorSetLayout),
    (21, VkSampler),
    (22, VkDescriptorPool),
    (23, VkDescriptorSet),
    (24, VkFramebuffer),
    (25, VkCommandPool),
    (1000001000, VkSwapchain),
    (1000085000, VkDescriptorUpdateTemplate),
    (1000150000, VkAccelerationStructure),
    (1000156000, VkSamplerYcbcrConversion),
    (1000482000, VkShader),
];

pub fn set_name(call: &mut Call) -> i32 {
    let status = call.forward() as i32;
    // A loader passes over the description if no layer or driver wants names.
    let [_, _, object_type, object, name] = call.checked_read::<[u64; 5]>(1).unwrap_or_default();
    let kind = OBJECT_TYPES.iter().find(|(number, _)| *number == object_type as u32).map(|&(_, kind)| kind);
    if let Some(kind) = kind.filter(|_| status == VK_SUCCESS) {
        let mut room = [0; 16];
        // SAFETY: the program must leave the name as it is until its call returns.
        let name = unsafe { os::checked_string(name as usize) }.map_or(&[][..], CStr::to_bytes);
        call.send(Event::Named { handle: Handle::new(kind, object), text: pack_text(&[name], &mut room) });
    }
    status
}
