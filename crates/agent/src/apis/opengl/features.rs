//! What a context can do. Asking it about anything else would set its error, which the program could see.

/// A part of OpenGL that not every context has.
#[derive(Clone, Copy, PartialEq)]
pub enum Feature {
    Desktop,
    Textures,
    Textures3d,
    CubeMaps,
    CubeMapArrays,
    Rectangles,
    Arrays1d,
    Arrays2d,
    Multisample,
    MultisampleArrays,
    LevelQueries,
    Buffers,
    PixelBuffers,
    UniformBuffers,
    FeedbackBuffers,
    CopyBuffers,
    TextureBuffers,
    IndirectBuffers,
    AtomicBuffers,
    DispatchBuffers,
    StorageBuffers,
    QueryBuffers,
    ParameterBuffers,
    LongIntegers,
    Framebuffers,
    ReadFramebuffers,
    Shaders,
    DirectAccess,
    MemoryInfo,
}

/// Stands for the version of a feature that no version has.
const NEVER: u8 = u8::MAX;

/// Each feature, the first versions of OpenGL and of OpenGL ES that have it, and the extensions that bring it.
#[rustfmt::skip]
const SOURCES: &[(Feature, u8, u8, &[&str])] = &[
    (Feature::Desktop, 11, NEVER, &[]),
    (Feature::Textures, 11, 11, &[]),
    (Feature::Textures3d, 12, 30, &["GL_OES_texture_3D"]),
    (Feature::CubeMaps, 13, 20, &["GL_OES_texture_cube_map"]),
    (Feature::CubeMapArrays, 40, 32,
        &["GL_ARB_texture_cube_map_array", "GL_EXT_texture_cube_map_array", "GL_OES_texture_cube_map_array"]),
    (Feature::Rectangles, 31, NEVER, &["GL_ARB_texture_rectangle"]),
    (Feature::Arrays1d, 30, NEVER, &["GL_EXT_texture_array"]),
    (Feature::Arrays2d, 30, 30, &["GL_EXT_texture_array"]),
    (Feature::Multisample, 32, 31, &["GL_ARB_texture_multisample"]),
    (Feature::MultisampleArrays, 32, 32, &["GL_ARB_texture_multisample", "GL_OES_texture_storage_multisample_2d_array"]),
    (Feature::LevelQueries, 11, 31, &[]),
    (Feature::Buffers, 15, 11, &["GL_ARB_vertex_buffer_object"]),
    (Feature::PixelBuffers, 21, 30, &["GL_ARB_pixel_buffer_object", "GL_NV_pixel_buffer_object"]),
    (Feature::UniformBuffers, 31, 30, &["GL_ARB_uniform_buffer_object"]),
    (Feature::FeedbackBuffers, 30, 30, &["GL_EXT_transform_feedback"]),
    (Feature::CopyBuffers, 31, 30, &["GL_ARB_copy_buffer"]),
    (Feature::TextureBuffers, 31, 32, &["GL_ARB_texture_buffer_object", "GL_EXT_texture_buffer", "GL_OES_texture_buffer"]),
    (Feature::IndirectBuffers, 40, 31, &["GL_ARB_draw_indirect"]),
    (Feature::AtomicBuffers, 42, 31, &["GL_ARB_shader_atomic_counters"]),
    (Feature::DispatchBuffers, 43, 31, &["GL_ARB_compute_shader"]),
    (Feature::StorageBuffers, 43, 31, &["GL_ARB_shader_storage_buffer_object"]),
    (Feature::QueryBuffers, 44, NEVER, &["GL_ARB_query_buffer_object"]),
    (Feature::ParameterBuffers, 46, NEVER, &["GL_ARB_indirect_parameters"]),
    (Feature::LongIntegers, 32, 30, &[]),
    (Feature::Framebuffers, 30, 20,
        &["GL_ARB_framebuffer_object", "GL_EXT_framebuffer_object", "GL_OES_framebuffer_object"]),
    (Feature::ReadFramebuffers, 30, 30,
        &["GL_ARB_framebuffer_object", "GL_EXT_framebuffer_blit", "GL_ANGLE_framebuffer_blit"]),
    (Feature::Shaders, 20, 20, &[]),
    (Feature::DirectAccess, 45, NEVER, &["GL_ARB_direct_state_access"]),
    (Feature::MemoryInfo, NEVER, NEVER, &["GL_NVX_gpu_memory_info"]),
];

#[derive(Clone, Copy)]
pub struct Version {
    is_embedded: bool,
    /// 4.5 is 45.
    number: u8,
}

impl Version {
    /// Reads a text such as "4.5 (Core Profile) Mesa 22.3.6" or "OpenGL ES 3.2 NVIDIA 550.54".
    pub fn parse(text: &[u8]) -> Option<Version> {
        let start = text.iter().position(u8::is_ascii_digit)?;
        let [major, b'.', minor @ b'0'..=b'9', ..] = text[start..] else { return None };
        Some(Version { is_embedded: text.starts_with(b"OpenGL ES"), number: (major - b'0') * 10 + (minor - b'0') })
    }

    /// Whether it lists its extensions one by one. The core profile refuses to give them as one text.
    pub fn numbers_extensions(self) -> bool {
        self.number >= 30
    }
}

/// A set of features.
#[derive(Clone, Copy, Default)]
pub struct Features(u64);

impl Features {
    pub fn of(version: Version) -> Features {
        let mut features = Features::default();
        for &(feature, desktop, embedded, _) in SOURCES {
            if version.number >= if version.is_embedded { embedded } else { desktop } {
                features.0 |= 1 << feature as u8;
            }
        }
        features
    }

    pub fn add_extension(&mut self, name: &[u8]) {
        for &(feature, .., extensions) in SOURCES {
            if extensions.iter().any(|known| known.as_bytes() == name) {
                self.0 |= 1 << feature as u8;
            }
        }
    }

    pub fn has(self, feature: Feature) -> bool {
        self.0 & 1 << feature as u8 != 0
    }
}
