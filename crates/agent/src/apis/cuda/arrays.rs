//! The size of a CUDA array. The driver tells it only for arrays that have no memory yet, and pads it a little.

use super::objects::{Placement, create_sized};
use crate::intercept::{Call, Plain};
use leakline_wire::Resource;

const LAYERED: u32 = 0x01;
const CUBE_MAP: u32 = 0x04;
/// With either of these, the array gets its memory later, from `cuMemCreate`.
const SPARSE_OR_DEFERRED: u32 = 0x40 | 0x80;

/// Which descriptor a function takes.
#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    Flat,
    Solid,
    /// As `Solid`, and the next argument is the number of levels.
    Mipmapped,
}

/// `CUDA_ARRAY3D_DESCRIPTOR`. An extent that the array does not have is zero.
#[repr(C)]
struct Descriptor {
    extents: [u64; 3],
    format: u32,
    channels: u32,
    flags: u32,
}

// SAFETY: its fields are all integers.
unsafe impl Plain for Descriptor {}

pub fn create_array(call: &mut Call, shape: Shape) -> usize {
    let descriptor = match shape {
        // `CUDA_ARRAY_DESCRIPTOR` has the format and the number of channels in its third word.
        Shape::Flat => call.checked_read::<[u64; 3]>(1).map(|[width, height, both]| Descriptor {
            extents: [width, height, 0],
            format: both as u32,
            channels: (both >> 32) as u32,
            flags: 0,
        }),
        Shape::Solid | Shape::Mipmapped => call.checked_read::<Descriptor>(1),
    };
    let levels = if shape == Shape::Mipmapped { call.arguments.int(2) as u32 } else { 1 };
    create_sized(
        call,
        Resource::CudaArray,
        Placement::InContext,
        descriptor.map_or(0, |descriptor| descriptor.bytes(levels)),
    )
}

impl Descriptor {
    fn bytes(&self, levels: u32) -> u64 {
        if self.flags & SPARSE_OR_DEFERRED != 0 {
            return 0;
        }
        let [width, height, depth] = self.extents.map(|extent| extent.max(1));
        // Each level has half the extents of the one before, and all the layers or faces.
        let (depth, layers) = if self.flags & (LAYERED | CUBE_MAP) != 0 { (1, depth) } else { (depth, 1) };
        let most_levels = width.max(height).max(depth).ilog2() + 1;
        let (block_side, block_bits) = self.block();
        let bits_of_level = |level: u32| {
            let [width, height, depth] = [width, height, depth].map(|extent| (extent >> level).max(1));
            let blocks = [width.div_ceil(block_side), height.div_ceil(block_side), depth, layers];
            blocks.into_iter().fold(block_bits, u64::saturating_mul)
        };
        (0..levels.clamp(1, most_levels)).map(bits_of_level).fold(0, u64::saturating_add) / 8
    }

    /// The side of the square of elements that is stored as one, and its bits.
    fn block(&self) -> (u64, u64) {
        let channels = u64::from(self.channels);
        match self.format {
            // Compressed: BC1 and BC4, then the others.
            0x91 | 0x92 | 0x97 | 0x98 => (4, 64),
            0x93..=0x9e => (4, 128),
            // Integers, half and float, and then UNORM and SNORM, by the size of a channel.
            0x02 | 0x09 | 0x10 | 0xc3..=0xc5 | 0xc9..=0xcb => (1, 16 * channels),
            0x03 | 0x0a | 0x20 => (1, 32 * channels),
            // Video and packed formats, by the mean size of a pixel, whatever their channels.
            0xb0 | 0x53 | 0x59 => (1, 12),
            0xa2 | 0xa5 | 0x51 | 0x55 | 0x5b => (1, 16),
            0x9f | 0xa1 | 0xb2 | 0xb4 | 0x54 | 0x57 | 0x5a | 0x5d => (1, 24),
            0xa3 | 0xa4 | 0xa6..=0xa9 | 0x50 | 0x52 | 0x56 | 0x5c => (1, 32),
            0xb3 | 0xb5 | 0x58 | 0x5e => (1, 48),
            0xb1 => (1, 64),
            _ => (1, 8 * channels),
        }
    }
}
