//! How many bytes a call asks for.

use super::calls::is_lack_of_memory;
use crate::intercept::{Call, Plain};
use leakline_wire::{Handle, Resource};

const CL_MEM_OBJECT_IMAGE2D: u32 = 0x10f1;
const CL_MEM_OBJECT_IMAGE3D: u32 = 0x10f2;
const CL_MEM_OBJECT_IMAGE2D_ARRAY: u32 = 0x10f3;
const CL_MEM_OBJECT_IMAGE1D_ARRAY: u32 = 0x10f5;

/// Which arguments give the size.
#[derive(Clone, Copy)]
pub enum Size {
    None,
    /// The size is at this place.
    Bytes(usize),
    /// The size of a packet is at this place, and their number at the next.
    Pipe(usize),
    /// A format is at this place, and a descriptor at the next.
    Image(usize),
    /// A format is at the first place, and the second number says how many extents follow it.
    OldImage(usize, usize),
}

/// `cl_image_desc`.
#[repr(C)]
struct Descriptor {
    kind: u32,
    extents: [u64; 3],
    layers: u64,
    pitches: [u64; 2],
    levels_and_samples: [u32; 2],
    memory: u64,
}

// SAFETY: its fields are all integers.
unsafe impl Plain for Descriptor {}

impl Size {
    /// Whether a call that failed in this way may have asked for too much. An image that was refused for any other
    /// reason than a lack of memory has no meaningful size.
    pub fn may_be_cause_of(self, status: i32) -> bool {
        matches!(self, Size::None | Size::Bytes(_) | Size::Pipe(_)) || is_lack_of_memory(status)
    }

    fn descriptor(self, call: &Call) -> Option<Descriptor> {
        let Size::Image(format) = self else { return None };
        call.checked_read(format + 1)
    }

    /// The buffer or image whose memory a new image shares.
    pub fn viewed(self, call: &Call) -> Option<Handle> {
        self.descriptor(call).filter(|image| image.memory != 0).map(|image| Handle::new(Resource::ClMem, image.memory))
    }

    /// Zero for an image whose format or descriptor can't be read, which the driver is left to refuse.
    pub fn bytes(self, call: &Call) -> u64 {
        let arguments = &call.arguments;
        let pixel = |format: usize| call.checked_read(format).map_or(0, pixel_bytes);
        match self {
            Size::None => 0,
            Size::Bytes(index) => arguments[index] as u64,
            Size::Pipe(index) => arguments.int(index) as u64 * arguments.int(index + 1) as u64,
            Size::OldImage(format, count) => {
                arguments[format + 1..][..count].iter().fold(pixel(format), |bytes, &n| bytes.saturating_mul(n as u64))
            }
            Size::Image(format) => self.descriptor(call).filter(|image| image.memory == 0).map_or(0, |image| {
                let ([width, height, depth], layers) = (image.extents, image.layers);
                let extents: &[u64] = match image.kind {
                    CL_MEM_OBJECT_IMAGE2D => &[width, height],
                    CL_MEM_OBJECT_IMAGE3D => &[width, height, depth],
                    CL_MEM_OBJECT_IMAGE2D_ARRAY => &[width, height, layers],
                    CL_MEM_OBJECT_IMAGE1D_ARRAY => &[width, layers],
                    _ => &[width],
                };
                extents.iter().fold(pixel(format), |bytes, &n| bytes.saturating_mul(n))
            }),
        }
    }
}

/// The size of a pixel, from the two fields of a `cl_image_format`.
fn pixel_bytes([order, kind]: [u32; 2]) -> u64 {
    let channels = match order {
        // RG, RA, Rx
        0x10b2 | 0x10b3 | 0x10ba => 2,
        // RGB, RGx, sRGB
        0x10b4 | 0x10bb | 0x10bf => 3,
        // RGBA, BGRA, ARGB, RGBx, sRGBx, sRGBA, sBGRA, ABGR
        0x10b5..=0x10b7 | 0x10bc | 0x10c0..=0x10c3 => 4,
        _ => 1,
    };
    match kind {
        // Packed: 565 and 555, then 101010, 24-bit and 101010_2.
        0x10d4 | 0x10d5 => 2,
        0x10d6 | 0x10df | 0x10e0 => 4,
        // The others have channels of 8, 16 or 32 bits.
        0x10d0 | 0x10d2 | 0x10d7 | 0x10da => channels,
        0x10d1 | 0x10d3 | 0x10d8 | 0x10db | 0x10dd => channels * 2,
        _ => channels * 4,
    }
}
