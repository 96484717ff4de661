//! The arrays of a call, with their types and ranks erased.

use crate::array::{Array, ArrayRef};
use crate::device::Device;
use crate::element::Storable;
use crate::kernel::Placement;

/// An array, whatever its type and rank.
#[derive(Clone, Copy)]
pub struct Operand<'a> {
    pub(super) placement: Placement<'a>,
    pub(super) shape: &'a [usize],
    /// `None` if there is no array: the list that it stands for is empty, or the kernel does not use the field.
    pub(super) device: Option<&'a Device>,
}

/// The types that a signature may write for an array of `T` and rank `R`. The macro sees only a name such as `Vector`,
/// which the user may have given to another type, so this has rustc check it.
#[diagnostic::on_unimplemented(message = "`{Self}` is not the array of `{T}` that it is written as")]
pub trait Declares<T, const R: usize> {}
impl<T: Storable, const R: usize> Declares<T, R> for Array<T, R> {}
impl<T: Storable, const R: usize> Declares<T, R> for ArrayRef<T, R> {}

impl<'a> Operand<'a> {
    pub const UNUSED: Self = Operand { placement: Placement { address: 0, strides: &[] }, shape: &[], device: None };

    #[inline(always)]
    pub fn input<Written: Declares<T, R> + ?Sized, T: Storable, const R: usize>(array: &'a ArrayRef<T, R>) -> Self {
        let (shape, strides) = array.layout();
        let placement = Placement { address: array.as_ptr().expose_provenance() as u64, strides };
        Operand { placement, shape, device: Some(array.device()) }
    }

    /// An array that the kernel writes. It takes `&mut` so that rustc checks that nothing else has the array.
    #[inline(always)]
    pub fn updated<Written: Declares<T, R> + ?Sized, T: Storable, const R: usize>(
        array: &'a mut ArrayRef<T, R>,
    ) -> Self {
        Self::input::<Written, T, R>(array)
    }

    #[inline(always)]
    pub fn output<T: Storable, const R: usize>(array: &'a Array<T, R>) -> Self {
        Self::input::<Array<T, R>, T, R>(array)
    }

    #[inline(always)]
    pub fn extent(&self, axis: usize) -> usize {
        self.shape[axis]
    }
}
