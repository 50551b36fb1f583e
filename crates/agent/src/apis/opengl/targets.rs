//! The places at which objects are bound, and how to ask what is there.

use super::enums::*;
use super::features::Feature::{self, *};
use leakline_wire::Resource;

/// A target, the query that gives the name which is bound there, and what a context needs to have both.
type Binding = (u32, u32, Feature);

const OF_TEXTURES: &[Binding] = &[
    (GL_TEXTURE_2D, GL_TEXTURE_BINDING_2D, Textures),
    (GL_TEXTURE_1D, GL_TEXTURE_BINDING_1D, Desktop),
    (GL_TEXTURE_3D, GL_TEXTURE_BINDING_3D, Textures3d),
    (GL_TEXTURE_CUBE_MAP, GL_TEXTURE_BINDING_CUBE_MAP, CubeMaps),
    (GL_TEXTURE_CUBE_MAP_ARRAY, GL_TEXTURE_BINDING_CUBE_MAP_ARRAY, CubeMapArrays),
    (GL_TEXTURE_RECTANGLE, GL_TEXTURE_BINDING_RECTANGLE, Rectangles),
    (GL_TEXTURE_1D_ARRAY, GL_TEXTURE_BINDING_1D_ARRAY, Arrays1d),
    (GL_TEXTURE_2D_ARRAY, GL_TEXTURE_BINDING_2D_ARRAY, Arrays2d),
    (GL_TEXTURE_2D_MULTISAMPLE, GL_TEXTURE_BINDING_2D_MULTISAMPLE, Multisample),
    (GL_TEXTURE_2D_MULTISAMPLE_ARRAY, GL_TEXTURE_BINDING_2D_MULTISAMPLE_ARRAY, MultisampleArrays),
    (GL_TEXTURE_BUFFER, GL_TEXTURE_BINDING_BUFFER, TextureBuffers),
];

const OF_BUFFERS: &[Binding] = &[
    (GL_ARRAY_BUFFER, GL_ARRAY_BUFFER_BINDING, Buffers),
    (GL_ELEMENT_ARRAY_BUFFER, GL_ELEMENT_ARRAY_BUFFER_BINDING, Buffers),
    (GL_PIXEL_PACK_BUFFER, GL_PIXEL_PACK_BUFFER_BINDING, PixelBuffers),
    (GL_PIXEL_UNPACK_BUFFER, GL_PIXEL_UNPACK_BUFFER_BINDING, PixelBuffers),
    (GL_UNIFORM_BUFFER, GL_UNIFORM_BUFFER_BINDING, UniformBuffers),
    (GL_TRANSFORM_FEEDBACK_BUFFER, GL_TRANSFORM_FEEDBACK_BUFFER_BINDING, FeedbackBuffers),
    (GL_COPY_READ_BUFFER, GL_COPY_READ_BUFFER_BINDING, CopyBuffers),
    (GL_COPY_WRITE_BUFFER, GL_COPY_WRITE_BUFFER_BINDING, CopyBuffers),
    (GL_TEXTURE_BUFFER, GL_TEXTURE_BUFFER_BINDING, TextureBuffers),
    (GL_DRAW_INDIRECT_BUFFER, GL_DRAW_INDIRECT_BUFFER_BINDING, IndirectBuffers),
    (GL_ATOMIC_COUNTER_BUFFER, GL_ATOMIC_COUNTER_BUFFER_BINDING, AtomicBuffers),
    (GL_DISPATCH_INDIRECT_BUFFER, GL_DISPATCH_INDIRECT_BUFFER_BINDING, DispatchBuffers),
    (GL_SHADER_STORAGE_BUFFER, GL_SHADER_STORAGE_BUFFER_BINDING, StorageBuffers),
    (GL_QUERY_BUFFER, GL_QUERY_BUFFER_BINDING, QueryBuffers),
    (GL_PARAMETER_BUFFER, GL_PARAMETER_BUFFER_BINDING, ParameterBuffers),
];

const OF_RENDERBUFFERS: &[Binding] = &[(GL_RENDERBUFFER, GL_RENDERBUFFER_BINDING, Framebuffers)];

const OF_FRAMEBUFFERS: &[Binding] = &[
    (GL_FRAMEBUFFER, GL_FRAMEBUFFER_BINDING, Framebuffers),
    (GL_DRAW_FRAMEBUFFER, GL_DRAW_FRAMEBUFFER_BINDING, ReadFramebuffers),
    (GL_READ_FRAMEBUFFER, GL_READ_FRAMEBUFFER_BINDING, ReadFramebuffers),
];

pub const CUBE_FACES: u32 = 6;

/// Which face of a cube map a target stands for.
pub fn face_of(target: u32) -> Option<u32> {
    target.checked_sub(GL_TEXTURE_CUBE_MAP_POSITIVE_X).filter(|&face| face < CUBE_FACES)
}

/// The query for what is bound to a target, and the feature that it needs. A proxy target has none, as it has no storage.
pub fn binding(kind: Resource, target: u32) -> Option<(u32, Feature)> {
    let (bindings, target) = match kind {
        Resource::GlTexture if face_of(target).is_some() => (OF_TEXTURES, GL_TEXTURE_CUBE_MAP),
        Resource::GlTexture => (OF_TEXTURES, target),
        Resource::GlBuffer => (OF_BUFFERS, target),
        Resource::GlRenderbuffer => (OF_RENDERBUFFERS, target),
        Resource::GlFramebuffer => (OF_FRAMEBUFFERS, target),
        _ => return None,
    };
    bindings.iter().find(|binding| binding.0 == target).map(|&(_, query, feature)| (query, feature))
}
