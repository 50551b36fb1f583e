//! How many bytes an image takes. Drivers add padding and tables of their own, which no call tells.

use super::enums::*;

/// The smallest piece of an image. It is one texel, unless the format is compressed.
#[derive(Clone, Copy)]
pub struct Block {
    sides: [u8; 2],
    bytes: u8,
}

/// The sides of ASTC's blocks, in the order of its formats.
#[rustfmt::skip]
const ASTC_SIDES: [[u8; 2]; 14] = [
    [4, 4], [5, 4], [5, 5], [6, 5], [6, 6], [8, 5], [8, 6], [8, 8], [10, 5], [10, 6], [10, 8], [10, 10], [12, 10], [12, 12],
];

impl Block {
    const fn texel(bytes: u8) -> Block {
        Block { sides: [1, 1], bytes }
    }

    /// Devices store 24 bits as 32, and 48 as 64. Most formats take four bytes, and so does any that is not listed.
    #[rustfmt::skip]
    pub fn of(format: u32) -> Block {
        let astc = |first: u32| Block { sides: ASTC_SIDES[(format - first) as usize], bytes: 16 };
        match format {
            GL_RED | GL_ALPHA | GL_LUMINANCE | GL_INTENSITY | GL_R8 | GL_R8_SNORM | GL_R8I | GL_R8UI | GL_SR8_EXT
            | GL_ALPHA8 | GL_LUMINANCE8 | GL_INTENSITY8 | GL_R3_G3_B2 | GL_STENCIL_INDEX | GL_STENCIL_INDEX8 | 1
                => Block::texel(1),
            GL_RG | GL_LUMINANCE_ALPHA | GL_RG8 | GL_RG8_SNORM | GL_RG8I | GL_RG8UI | GL_R16 | GL_R16_SNORM | GL_R16F
            | GL_R16I | GL_R16UI | GL_RGB565 | GL_RGB4 | GL_RGB5 | GL_RGBA4 | GL_RGB5_A1 | GL_ALPHA16 | GL_LUMINANCE16
            | GL_INTENSITY16 | GL_LUMINANCE8_ALPHA8 | GL_DEPTH_COMPONENT16 | 2
                => Block::texel(2),
            GL_RG32F | GL_RG32I | GL_RG32UI | GL_RGB16 | GL_RGB16_SNORM | GL_RGB16F | GL_RGB16I | GL_RGB16UI | GL_RGBA16
            | GL_RGBA16_SNORM | GL_RGBA16F | GL_RGBA16I | GL_RGBA16UI | GL_RGB12 | GL_RGBA12 | GL_DEPTH32F_STENCIL8
                => Block::texel(8),
            GL_RGB32F | GL_RGB32I | GL_RGB32UI => Block::texel(12),
            GL_RGBA32F | GL_RGBA32I | GL_RGBA32UI => Block::texel(16),
            GL_COMPRESSED_RGB_S3TC_DXT1_EXT | GL_COMPRESSED_RGBA_S3TC_DXT1_EXT | GL_COMPRESSED_SRGB_S3TC_DXT1_EXT
            | GL_COMPRESSED_SRGB_ALPHA_S3TC_DXT1_EXT | GL_COMPRESSED_RED_RGTC1 | GL_COMPRESSED_SIGNED_RED_RGTC1
            | GL_ETC1_RGB8_OES | GL_COMPRESSED_R11_EAC | GL_COMPRESSED_SIGNED_R11_EAC
            | GL_COMPRESSED_RGB8_ETC2..=GL_COMPRESSED_SRGB8_PUNCHTHROUGH_ALPHA1_ETC2
                => Block { sides: [4, 4], bytes: 8 },
            GL_COMPRESSED_RGBA_S3TC_DXT3_EXT | GL_COMPRESSED_RGBA_S3TC_DXT5_EXT | GL_COMPRESSED_SRGB_ALPHA_S3TC_DXT3_EXT
            | GL_COMPRESSED_SRGB_ALPHA_S3TC_DXT5_EXT | GL_COMPRESSED_RG_RGTC2 | GL_COMPRESSED_SIGNED_RG_RGTC2
            | GL_COMPRESSED_RG11_EAC | GL_COMPRESSED_SIGNED_RG11_EAC | GL_COMPRESSED_RGBA8_ETC2_EAC
            | GL_COMPRESSED_SRGB8_ALPHA8_ETC2_EAC | GL_COMPRESSED_RGBA_BPTC_UNORM..=GL_COMPRESSED_RGB_BPTC_UNSIGNED_FLOAT
                => Block { sides: [4, 4], bytes: 16 },
            GL_COMPRESSED_RGBA_ASTC_4X4..=GL_COMPRESSED_RGBA_ASTC_12X12 => astc(GL_COMPRESSED_RGBA_ASTC_4X4),
            GL_COMPRESSED_SRGB8_ALPHA8_ASTC_4X4..=GL_COMPRESSED_SRGB8_ALPHA8_ASTC_12X12
                => astc(GL_COMPRESSED_SRGB8_ALPHA8_ASTC_4X4),
            _ => Block::texel(4),
        }
    }

    /// In OpenGL ES, a format without a size takes it from the type of the pixels that it is given.
    pub fn of_pixels(format: u32, pixel_type: u32) -> Block {
        let components = match format {
            GL_RED | GL_ALPHA | GL_LUMINANCE | GL_DEPTH_COMPONENT => 1,
            GL_RG | GL_LUMINANCE_ALPHA => 2,
            GL_RGB | GL_RGBA => 4,
            _ => return Block::of(format),
        };
        match pixel_type {
            GL_UNSIGNED_SHORT_5_6_5 | GL_UNSIGNED_SHORT_4_4_4_4 | GL_UNSIGNED_SHORT_5_5_5_1 => Block::texel(2),
            GL_UNSIGNED_SHORT | GL_HALF_FLOAT | GL_HALF_FLOAT_OES => Block::texel(2 * components),
            GL_UNSIGNED_INT | GL_FLOAT => Block::texel(4 * components),
            _ => Block::of(format),
        }
    }
}

/// A renderbuffer, or one level of a texture.
#[derive(Clone, Copy)]
pub struct Image {
    /// The width, the height and the depth. In an array, the last that it has is the number of layers.
    pub sides: [u32; 3],
    /// Zero counts as one.
    pub samples: u32,
    pub block: Block,
}

impl Image {
    pub fn bytes(&self) -> u64 {
        let ([width, height, depth], [block_width, block_height]) = (self.sides, self.block.sides);
        let factors =
            [width.div_ceil(block_width.into()), height.div_ceil(block_height.into()), depth, self.samples.max(1)];
        factors.into_iter().map(u64::from).fold(self.block.bytes.into(), u64::saturating_mul)
    }

    /// This image and each smaller one that a texture with this target can have. The number of layers stays the same.
    pub fn levels(self, target: u32) -> impl Iterator<Item = Image> {
        let shrinking = match target {
            GL_TEXTURE_1D_ARRAY => 1,
            GL_TEXTURE_3D => 3,
            _ => 2,
        };
        std::iter::successors(Some(self), move |larger| {
            let mut smaller = *larger;
            smaller.sides[..shrinking].iter_mut().for_each(|side| *side = (*side / 2).max(1));
            larger.sides[..shrinking].iter().any(|&side| side > 1).then_some(smaller)
        })
    }
}
