//! Tells whether what is kept is a *view*: a tensor or an array that shows a small part of a block, and keeps all of it.
//! This knows the layout of two of PyTorch's classes. That of NumPy's arrays is in [`crate::python`].

use super::{Kind, Step, Walk};

const TENSOR_CLASS: &str = "c10::TensorImpl";
const STORAGE_CLASS: &str = "c10::StorageImpl";
/// Where a storage has its count of references.
const STORAGE_REFERENCES: u64 = 8;
/// A tensor has a count of dimensions, room for this many sizes and as many strides, an offset, and the product of the
/// sizes. Where those fields start depends on the version, but they lie within its first `TENSOR_WORDS`.
const INLINE_DIMENSIONS: usize = 5;
const SHAPE_WORDS: usize = 2 * INLINE_DIMENSIONS + 3;
const TENSOR_WORDS: usize = 26;
/// No element of a tensor is larger, but for complex numbers.
const ELEMENT_BYTES: u64 = 8;
/// A pool rounds its blocks up, so a small tensor never fills its own.
const LEAST_BASE_BYTES: u64 = 8 << 10;
/// A view's data is at most so many steps from its Python object. What lies further on, an autograd graph has saved.
const MAX_NATIVE_STEPS: usize = 5;

impl Walk<'_> {
    /// Whether a way ends with views that together show less than half of the object.
    pub(super) fn ends_in_view(&self, way: &[Step]) -> bool {
        let Some(node) = way.last().and_then(|last| last.node) else { return false };
        let bytes = u64::from(self.leaks.graph.nodes[node as usize].bytes);
        let native_steps = way.iter().rev().take_while(|step| step.kind != Kind::Object).count();
        if native_steps > MAX_NATIVE_STEPS || bytes < LEAST_BASE_BYTES {
            return false;
        }
        let Some(shown) = way.iter().find_map(|step| self.bytes_shown_by(step)) else { return false };
        let views = way.iter().find_map(|step| self.views_of_base(step)).unwrap_or(1).max(1);
        shown.saturating_mul(views.into()) < bytes / 2
    }

    /// How many bytes a step shows at most, if it is an array or a tensor.
    fn bytes_shown_by(&self, step: &Step) -> Option<u64> {
        if step.kind == Kind::Object {
            self.python.bytes_of_array(step.address)
        } else if self.native.class_at(step.address)?.name == TENSOR_CLASS {
            let words = self.python.memory.words(step.address, TENSOR_WORDS);
            let elements = words.windows(SHAPE_WORDS).find_map(elements_of_shape)?;
            Some(elements.saturating_mul(ELEMENT_BYTES))
        } else {
            None
        }
    }

    /// How many views the data has, if a step is a view of an array, or a tensor's storage. Each view refers to an
    /// array's base, or like that base, to a tensor's storage.
    fn views_of_base(&self, step: &Step) -> Option<u32> {
        if step.kind == Kind::Object {
            self.python.references_to_base(step.address)
        } else if self.native.class_at(step.address)?.name == STORAGE_CLASS {
            let references = self.python.memory.field(step.address, STORAGE_REFERENCES)? as u32;
            Some(references.saturating_sub(1))
        } else {
            None
        }
    }
}

/// How many elements a tensor has, if these words can be the fields of its shape.
fn elements_of_shape(fields: &[u64]) -> Option<u64> {
    let &[dimensions, ref rest @ .., stated] = fields else { return None };
    let sizes = rest[..INLINE_DIMENSIONS].get(..dimensions as usize).filter(|sizes| !sizes.is_empty())?;
    let product = sizes.iter().try_fold(1u64, |product, &size| product.checked_mul(size))?;
    (product > 0 && product == stated).then_some(product)
}
