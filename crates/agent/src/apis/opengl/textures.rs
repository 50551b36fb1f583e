//! Calls that give storage to textures. The size comes from a call's arguments, and counts if the driver then has a level
//! with those sides. OpenGL ES can't be asked that before 3.1, so there only the limits on a side are checked.

use super::buffers::give_storage;
use super::calls::number;
use super::current::{self, Context};
use super::enums::*;
use super::features::Feature;
use super::formats::{Block, Image};
use super::live;
use super::objects::{Found, Which};
use super::targets::{self, CUBE_FACES, face_of};
use crate::intercept::Call;
use leakline_wire::Resource::GlTexture;
use leakline_wire::{Event, WHOLE};

/// A side has 32 bits, so it can't be halved more often.
const MAX_LEVELS: u32 = u32::BITS;

/// The texture of a call that has been made.
struct Texture<'a> {
    call: &'a Call<'a>,
    context: Context,
    found: Found,
    /// It may be a face of a cube map.
    target: u32,
    /// The index of the argument after those that say which texture is meant.
    next: usize,
}

impl<'a> Texture<'a> {
    /// Makes the call. Nothing if it can't have changed a texture's storage.
    fn after(call: &'a Call, which: Which, dimensions: usize) -> Option<Texture<'a>> {
        let (context, found) = give_storage(call, GlTexture, which)?;
        let target = match which {
            Which::Bound => number(call, 0),
            Which::NamedWithTarget => number(call, 1),
            // A texture that got its target by being bound can't be asked for it: Mesa allows that only in the core profile.
            Which::Named => found.object.target.unwrap_or(if dimensions == 3 { GL_TEXTURE_3D } else { GL_TEXTURE_2D }),
        };
        let has_storage = targets::binding(GlTexture, target).is_some() && !found.object.is_immutable;
        has_storage.then_some(Texture { call, context, found, target, next: which.next_argument() })
    }

    /// An argument, counted from the first after those that say which texture is meant.
    fn argument(&self, index: usize) -> u32 {
        number(self.call, self.next + index)
    }

    /// An image whose format is the second argument, and whose sides start at `index`.
    fn image(&self, index: usize, dimensions: usize) -> Image {
        let sides = std::array::from_fn(|side| if side < dimensions { self.argument(index + side) } else { 1 });
        Image { sides, samples: 1, block: Block::of(self.argument(1)) }
    }

    fn has_level(&self, level: u32, image: &Image) -> bool {
        let driver = &self.context.driver;
        let Some(longest) = driver.longest_side(self.target, level) else { return false };
        let [width, height, depth] = image.sides;
        let is_possible = width <= longest && height.max(depth) <= i32::MAX as u32;
        // The driver is asked for the first face of a cube map that it is given by name.
        let is_other_face = face_of(self.target).is_some_and(|face| face > 0) && self.next > 1;
        match driver.sides_of_level(self.found.subject, level).filter(|_| !is_other_face) {
            Some(sides) => is_possible && sides == [width, height] || image.bytes() == 0 && sides[0] == 0,
            None => is_possible && height <= longest,
        }
    }

    fn send(&self, face: u32, level: u32, bytes: u64) {
        let part = u64::from(face * MAX_LEVELS + level);
        self.call.send(Event::Storage { handle: self.found.handle, part, bytes });
    }

    fn set_level(&self, level: u32, image: Image, bytes: u64) {
        if !self.has_level(level, &image) || self.target == GL_TEXTURE_CUBE_MAP {
            return current::note_refused(bytes);
        }
        let face = face_of(self.target);
        if level == 0 {
            live::change(self.found.handle, |texture| {
                texture.target = Some(if face.is_some() { GL_TEXTURE_CUBE_MAP } else { self.target });
                texture.without_mipmaps = Some(image);
            });
        }
        self.send(face.unwrap_or(0), level, bytes);
    }

    fn faces(&self) -> u32 {
        if self.target == GL_TEXTURE_CUBE_MAP { CUBE_FACES } else { 1 }
    }

    fn set_for_good(&self, levels: u32, image: Image) {
        let of_levels = image.levels(self.target).take(levels as usize).map(|level| level.bytes());
        let bytes = of_levels.fold(0, u64::saturating_add).saturating_mul(self.faces().into());
        let is_possible = levels > 0 && levels as usize <= image.levels(self.target).count();
        if !is_possible || bytes == 0 || !self.has_level(0, &image) {
            return current::note_refused(bytes);
        }
        live::change(self.found.handle, |texture| texture.is_immutable = true);
        self.call.send(Event::Storage { handle: self.found.handle, part: WHOLE, bytes });
    }
}

/// `glTexImage2D` and its like: a level, a format, the sides, a border, and the format and type of the pixels.
pub fn image(call: &mut Call, which: Which, dimensions: usize) {
    let Some(texture) = Texture::after(call, which, dimensions) else { return };
    let mut image = texture.image(2, dimensions);
    if !texture.context.driver.has(Feature::Desktop) {
        image.block = Block::of_pixels(texture.argument(1), texture.argument(dimensions + 4));
    }
    texture.set_level(texture.argument(0), image, image.bytes());
}

/// `glCompressedTexImage2D` and its like: a level, a format, the sides, a border, and the number of bytes.
pub fn compressed_image(call: &mut Call, which: Which, dimensions: usize) {
    let Some(texture) = Texture::after(call, which, dimensions) else { return };
    texture.set_level(texture.argument(0), texture.image(2, dimensions), texture.argument(dimensions + 3).into());
}

/// `glCopyTexImage2D` and its like: a level, a format, a corner, and the sides.
pub fn copied_image(call: &mut Call, which: Which, dimensions: usize) {
    let Some(texture) = Texture::after(call, which, dimensions) else { return };
    let image = texture.image(4, dimensions);
    texture.set_level(texture.argument(0), image, image.bytes());
}

/// `glTexImage2DMultisample` and its like: a number of samples, a format, and the sides.
pub fn multisample_image(call: &mut Call, which: Which, dimensions: usize) {
    let Some(texture) = Texture::after(call, which, dimensions) else { return };
    let image = Image { samples: texture.argument(0), ..texture.image(2, dimensions) };
    texture.set_level(0, image, image.bytes());
}

/// `glTexStorage2D` and its like: a number of levels, a format, and the sides.
pub fn storage(call: &mut Call, which: Which, dimensions: usize) {
    let Some(texture) = Texture::after(call, which, dimensions) else { return };
    texture.set_for_good(texture.argument(0), texture.image(2, dimensions));
}

/// `glTexStorage2DMultisample` and its like: a number of samples, a format, and the sides.
pub fn multisample_storage(call: &mut Call, which: Which, dimensions: usize) {
    let Some(texture) = Texture::after(call, which, dimensions) else { return };
    texture.set_for_good(1, Image { samples: texture.argument(0), ..texture.image(2, dimensions) });
}

/// The driver makes the levels below the first, as far as the texture's parameters let it.
pub fn generate_mipmaps(call: &mut Call, which: Which) {
    let Some(texture) = Texture::after(call, which, 2) else { return };
    let Some(first) = texture.found.object.without_mipmaps else { return };
    live::change(texture.found.handle, |object| object.without_mipmaps = None);
    let further = (0..).zip(first.levels(texture.target)).skip(1);
    for (level, image) in further.take_while(|(level, image)| texture.has_level(*level, image)) {
        (0..texture.faces()).for_each(|face| texture.send(face, level, image.bytes()));
    }
}
