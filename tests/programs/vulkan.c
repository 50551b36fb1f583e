/* Vulkan objects, used well and badly. With -DLOOKED_UP, the functions for a device come from vkGetDeviceProcAddr. */
#include "common.h"
#include <vulkan/vulkan.h>

#define OK(call) REQUIRE((call) == VK_SUCCESS)
#define INFO(type, tag, ...) (&(type){.sType = VK_STRUCTURE_TYPE_##tag, __VA_ARGS__})
#ifdef LOOKED_UP
#define VK(name) ((PFN_vk##name)vkGetDeviceProcAddr(device, "vk" #name))
#else
#define VK(name) vk##name
#endif
#define INLINE static inline __attribute__((always_inline))
#define MIB (1 << 20)

static VkInstance instance;
static VkPhysicalDevice card;
static VkDevice device;
static VkQueue queue;
static VkCommandPool commands;
static VkDescriptorSetLayout layout;
static unsigned checksum;

INLINE VkDevice new_device(void) {
    VkDevice made;
    VkDeviceQueueCreateInfo *one = INFO(VkDeviceQueueCreateInfo, DEVICE_QUEUE_CREATE_INFO, .queueCount = 1, .pQueuePriorities = &(float){1});
    OK(vkCreateDevice(card, INFO(VkDeviceCreateInfo, DEVICE_CREATE_INFO, .queueCreateInfoCount = 1, .pQueueCreateInfos = one), NULL, &made));
    return made;
}

/* The first type that has all the wanted properties and none of the unwanted ones. */
static uint32_t memory_type(VkMemoryPropertyFlags wanted, VkMemoryPropertyFlags unwanted) {
    VkPhysicalDeviceMemoryProperties all;
    vkGetPhysicalDeviceMemoryProperties(card, &all);
    for (uint32_t type = 0; type < all.memoryTypeCount; type++)
        if ((all.memoryTypes[type].propertyFlags & (wanted | unwanted)) == wanted) return type;
    exit(77);
}

INLINE VkResult try_memory(VkDeviceSize bytes, uint32_t type, VkDeviceMemory *made) {
    VkMemoryAllocateInfo *info = INFO(VkMemoryAllocateInfo, MEMORY_ALLOCATE_INFO, .allocationSize = bytes, .memoryTypeIndex = type);
    return VK(AllocateMemory)(device, info, NULL, made); /* line: memory */
}

INLINE VkDeviceMemory memory(VkDeviceSize bytes) {
    VkDeviceMemory made;
    OK(try_memory(bytes, memory_type(VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT, 0), &made));
    return made;
}

INLINE VkBuffer buffer(VkDeviceSize bytes, VkDeviceMemory in, VkDeviceSize offset) {
    VkBuffer made;
    VkBufferUsageFlags usage = VK_BUFFER_USAGE_TRANSFER_DST_BIT | VK_BUFFER_USAGE_UNIFORM_TEXEL_BUFFER_BIT;
    OK(VK(CreateBuffer)(device, INFO(VkBufferCreateInfo, BUFFER_CREATE_INFO, .size = bytes, .usage = usage), NULL, &made));
    if (in) OK(VK(BindBufferMemory)(device, made, in, offset));
    return made;
}

INLINE VkImage image(VkDeviceMemory in, VkDeviceSize offset) {
    VkImage made;
    OK(VK(CreateImage)(device, INFO(VkImageCreateInfo, IMAGE_CREATE_INFO, .imageType = VK_IMAGE_TYPE_2D, .format = VK_FORMAT_R8G8B8A8_UNORM,
        .extent = {256, 256, 1}, .mipLevels = 1, .arrayLayers = 1, .samples = 1, .usage = VK_IMAGE_USAGE_SAMPLED_BIT), NULL, &made));
    OK(VK(BindImageMemory2)(device, 1, INFO(VkBindImageMemoryInfo, BIND_IMAGE_MEMORY_INFO, .image = made, .memory = in, .memoryOffset = offset)));
    return made;
}

INLINE VkCommandBuffer command_buffer(VkCommandPool pool) {
    VkCommandBuffer made;
    OK(VK(AllocateCommandBuffers)(device, INFO(VkCommandBufferAllocateInfo, COMMAND_BUFFER_ALLOCATE_INFO, .commandPool = pool, .commandBufferCount = 1), &made));
    return made;
}

INLINE VkCommandPool command_pool(void) {
    VkCommandPool made;
    OK(VK(CreateCommandPool)(device, INFO(VkCommandPoolCreateInfo, COMMAND_POOL_CREATE_INFO), NULL, &made));
    return made;
}

INLINE VkDescriptorPool descriptor_pool(uint32_t sets) {
    VkDescriptorPool made;
    OK(VK(CreateDescriptorPool)(device, INFO(VkDescriptorPoolCreateInfo, DESCRIPTOR_POOL_CREATE_INFO, .maxSets = sets, .poolSizeCount = 1,
        .flags = VK_DESCRIPTOR_POOL_CREATE_FREE_DESCRIPTOR_SET_BIT, .pPoolSizes = &(VkDescriptorPoolSize){VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, sets}), NULL, &made));
    return made;
}

INLINE VkDescriptorSet descriptor_set(VkDescriptorPool pool) {
    VkDescriptorSet made;
    OK(VK(AllocateDescriptorSets)(device, INFO(VkDescriptorSetAllocateInfo, DESCRIPTOR_SET_ALLOCATE_INFO, .descriptorPool = pool,
        .descriptorSetCount = 1, .pSetLayouts = &layout), &made));
    return made;
}

static void submit(VkCommandBuffer list) {
    OK(VK(QueueSubmit)(queue, 1, INFO(VkSubmitInfo, SUBMIT_INFO, .commandBufferCount = !!list, .pCommandBuffers = &list), NULL));
    OK(VK(QueueWaitIdle)(queue));
}

static void fill(VkBuffer target, uint32_t value) {
    VkCommandBuffer list = command_buffer(commands);
    OK(VK(BeginCommandBuffer)(list, INFO(VkCommandBufferBeginInfo, COMMAND_BUFFER_BEGIN_INFO)));
    VK(CmdFillBuffer)(list, target, 0, VK_WHOLE_SIZE, value);
    OK(VK(EndCommandBuffer)(list));
    submit(list);
    VK(FreeCommandBuffers)(device, commands, 1, &list);
}

/* The next MiB of an allocator that takes 16 at a time and never gives them back. */
static VkDeviceMemory next_part(int index, VkDeviceSize *offset) {
    static VkDeviceMemory block;
    if (index % 16 == 0) block = memory(16 * MIB);
    *offset = index % 16 * MIB;
    return block;
}

SCENE(balanced) {
    VkDeviceMemory shared;
    uint32_t *words;
    OK(try_memory(MIB, memory_type(VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT, 0), &shared));
    VkBuffer target = buffer(MIB, shared, 0);
    fill(target, pass);
    OK(VK(MapMemory)(device, shared, 0, VK_WHOLE_SIZE, 0, (void **)&words));
    checksum += words[7];
    /* Memory may go before its buffer, and destroying nothing is allowed. */
    VK(FreeMemory)(device, shared, NULL);
    VK(DestroyBuffer)(device, target, NULL);
    VK(DestroyBuffer)(device, VK_NULL_HANDLE, NULL);
}

SCENE(only_submits) { submit(NULL); }

SCENE(pools_free_their_children) {
    static VkDescriptorPool lasting;
    if (!lasting) lasting = descriptor_pool(4);
    VkDescriptorSet first = descriptor_set(lasting);
    descriptor_set(lasting);
    OK(VK(FreeDescriptorSets)(device, lasting, 2, (VkDescriptorSet[]){first, VK_NULL_HANDLE}));
    OK(VK(ResetDescriptorPool)(device, lasting, 0));
    VkDescriptorPool sets = descriptor_pool(1);
    VkCommandPool lists = command_pool();
    descriptor_set(sets);
    command_buffer(lists);
    VK(DestroyDescriptorPool)(device, sets, NULL);
    VK(DestroyCommandPool)(device, lists, NULL);
}

SCENE(whole_device) { vkDestroyDevice(new_device(), NULL); }

SCENE(ring_in_blocks) {
    static VkBuffer ring[16];
    static VkDeviceMemory block;
    if (!block) block = memory(16 * MIB);
    VK(DestroyBuffer)(device, ring[pass % 16], NULL);
    fill(ring[pass % 16] = buffer(MIB, block, pass % 16 * MIB), pass);
}

SCENE(lose_memory) {
    VkBuffer target = buffer(MIB, memory(MIB), 0);
    fill(target, pass);
    VK(DestroyBuffer)(device, target, NULL);
}

SCENE(lose_both) { fill(buffer(MIB, memory(MIB), 0), pass); }

/* Two small buffers share each large allocation, so it is divided up, and yet it is no allocator's block. */
SCENE(lose_shared_memory) {
    VkDeviceMemory shared = memory(MIB);
    VkBuffer halves[2];
    for (int half = 0; half < 2; half++) halves[half] = buffer(256, shared, half * MIB / 2);
    fill(halves[pass % 2], pass);
}

/* The allocator forgets its blocks, although all in them has been destroyed. */
SCENE(lose_blocks) {
    VkDeviceSize offset;
    VkDeviceMemory block = next_part(pass, &offset);
    VkBuffer target = buffer(MIB, block, offset);
    fill(target, pass);
    VK(DestroyBuffer)(device, target, NULL);
}

SCENE(lose_buffer_only) {
    VkDeviceMemory own = memory(MIB);
    fill(buffer(MIB, own, 0), pass);
    VK(FreeMemory)(device, own, NULL);
}

VkBuffer kept[1024];
SCENE(keep_buffer) {
    VkDeviceSize offset;
    char name[32];
    VkDeviceMemory block = next_part(pass, &offset);
    fill(kept[pass] = buffer(MIB, block, offset), pass);
    snprintf(name, sizeof name, "tile <%d>", pass);
    PFN_vkSetDebugUtilsObjectNameEXT set_name = (void *)vkGetInstanceProcAddr(instance, "vkSetDebugUtilsObjectNameEXT");
    OK(set_name(device, INFO(VkDebugUtilsObjectNameInfoEXT, DEBUG_UTILS_OBJECT_NAME_INFO_EXT, .objectType = VK_OBJECT_TYPE_BUFFER,
        .objectHandle = (uint64_t)kept[pass], .pObjectName = name)));
}

SCENE(lose_image) {
    VkDeviceSize offset;
    VkDeviceMemory block = next_part(pass, &offset);
    image(block, offset);
    submit(NULL);
}

SCENE(lose_view) {
    static VkBuffer viewed;
    VkBufferView view;
    if (!viewed) viewed = buffer(MIB, memory(MIB), 0);
    OK(VK(CreateBufferView)(device, INFO(VkBufferViewCreateInfo, BUFFER_VIEW_CREATE_INFO, .buffer = viewed, .format = VK_FORMAT_R32_UINT, .range = 256), NULL, &view));
}

SCENE(lose_fence) {
    VkFence fence;
    OK(VK(CreateFence)(device, INFO(VkFenceCreateInfo, FENCE_CREATE_INFO), NULL, &fence));
}

SCENE(lose_sampler) {
    VkSampler sampler;
    OK(VK(CreateSampler)(device, INFO(VkSamplerCreateInfo, SAMPLER_CREATE_INFO), NULL, &sampler));
}

SCENE(lose_command_buffer) {
    command_buffer(commands);
    OK(VK(ResetCommandPool)(device, commands, 0));
}

/* It comes from window.c, if that is linked. */
__attribute__((weak)) extern void close_window(void);
SCENE(lose_until_the_end) {
    command_buffer(commands);
    submit(NULL);
    if (pass < passes - 1) return;
    VK(DestroyCommandPool)(device, commands, NULL);
    close_window();
}

SCENE(lose_descriptor_set) {
    static VkDescriptorPool pool;
    if (!pool) pool = descriptor_pool(1000);
    descriptor_set(pool);
}

/* It replaces its pool when that is full, which a lenient driver never says. */
SCENE(wait_for_full_pool) {
    static VkDescriptorPool pool;
    VkDescriptorSet set;
    while (!pool || VK(AllocateDescriptorSets)(device, INFO(VkDescriptorSetAllocateInfo, DESCRIPTOR_SET_ALLOCATE_INFO, .descriptorPool = pool,
        .descriptorSetCount = 1, .pSetLayouts = &layout), &set)) {
        VK(DestroyDescriptorPool)(device, pool, NULL);
        pool = descriptor_pool(8);
    }
    submit(NULL);
}

SCENE(lose_pool) {
    VkDescriptorPool pool = descriptor_pool(1);
    descriptor_set(pool);
}

SCENE(lose_device) { new_device(); }

/* It exits with 77 where all memory is the device's own. */
SCENE(lose_on_host) {
    VkDeviceMemory staging;
    OK(try_memory(MIB, memory_type(VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT, VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT), &staging));
    submit(NULL);
}

SCENE(fill_device) {
    VkDeviceMemory made;
    VkResult status = try_memory(MIB, memory_type(VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT, 0), &made);
    if (status) exit((printf("error %d in pass %d\n", status, pass), 3));
    buffer(MIB, made, 0);
}

/* A driver may crash on these. */
SCENE(destroy_twice) {
    VkBuffer target = buffer(256, NULL, 0);
    VK(DestroyBuffer)(device, target, NULL);
    if (pass == passes - 1) VK(DestroyBuffer)(device, target, NULL); /* line: again */
}

SCENE(bind_freed) {
    VkDeviceMemory own = memory(256);
    VK(FreeMemory)(device, own, NULL);
    if (pass == passes - 1) buffer(256, own, 0);
}

int main(int argc, char **argv) {
    Scene *scene = chosen(argc, argv);
    VkApplicationInfo *application = INFO(VkApplicationInfo, APPLICATION_INFO, .apiVersion = VK_API_VERSION_1_1);
    OK(vkCreateInstance(INFO(VkInstanceCreateInfo, INSTANCE_CREATE_INFO, .pApplicationInfo = application, .enabledExtensionCount = 1,
        .ppEnabledExtensionNames = (const char *[]){"VK_EXT_debug_utils"}), NULL, &instance));
    REQUIRE(vkEnumeratePhysicalDevices(instance, &(uint32_t){1}, &card) >= VK_SUCCESS);
    device = new_device();
    VK(GetDeviceQueue)(device, 0, 0, &queue);
    commands = command_pool();
    OK(VK(CreateDescriptorSetLayout)(device, INFO(VkDescriptorSetLayoutCreateInfo, DESCRIPTOR_SET_LAYOUT_CREATE_INFO, .bindingCount = 1,
        .pBindings = &(VkDescriptorSetLayoutBinding){0, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1, VK_SHADER_STAGE_ALL}), NULL, &layout));
    for (int pass = 0; pass < passes; pass++) scene->pass(pass);
    printf("checksum %u\n", checksum);
}
