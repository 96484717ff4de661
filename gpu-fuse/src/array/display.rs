//! Prints arrays as NumPy does.

use super::header::for_each_index;
use super::owned::Array;
use super::reference::ArrayRef;
use super::view::{View, ViewMut};
use crate::element::{Storable, Stored};
use crate::number::Value;
use std::fmt::{self, Debug, Display, Formatter};

/// Larger arrays show only the ends of each axis.
const SHOWN_WHOLE: usize = 1000;
/// How many elements each end shows.
const EDGE: usize = 3;
const LINE_WIDTH: usize = 75;

/// The part of an axis that is printed.
#[derive(Clone, Copy)]
struct Axis {
    shown: usize,
    /// How many elements are left out after the first `EDGE`.
    skipped: usize,
}

/// On a GPU this waits, and fetches only the elements shown. A precision, as in `{:.3}`, applies to each float.
/// An error, or a fault that is pending, is shown in place of the elements.
impl<T: Storable, const R: usize> Display for ArrayRef<T, R> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if self.is_empty() {
            return f.write_str("[]");
        }
        let axes = self.shape().map(|extent| {
            let shown = if self.len() > SHOWN_WHOLE { extent.min(2 * EDGE) } else { extent };
            Axis { shown, skipped: extent - shown }
        });
        let mut indices = Vec::new();
        for_each_index(axes.map(|axis| axis.shown), |index| {
            indices.push(std::array::from_fn(|k| index[k] + if index[k] < EDGE { 0 } else { axes[k].skipped }));
        });
        let values = match self.peek(&indices) {
            Ok(values) => values,
            // `fmt::Error` would make `to_string` and `println!` panic.
            Err(error) => return write!(f, "<{error}>"),
        };
        // `Debug` tells floats from integers and keeps huge ones short. A precision would truncate `true`.
        let precision = f.precision().filter(|_| T::TYPE != bool::TYPE);
        let text = |value: &T| match (precision, T::Compute::IS_SINGLE) {
            (None, true) => format!("{value:?}"),
            (Some(digits), true) => format!("{value:.digits$?}"),
            (None, false) => format!("{value}"),
            (Some(digits), false) => format!("{value:.digits$}"),
        };
        let cells: Vec<_> = values.iter().map(text).collect();
        let width = cells.iter().map(String::len).chain(f.width()).max().unwrap_or(0);
        write_block(f, &axes, &cells, width, 1)
    }
}

/// Writes `cells`, which span `axes`. Lines after the first are indented by `indent`.
fn write_block(f: &mut Formatter<'_>, axes: &[Axis], cells: &[String], width: usize, indent: usize) -> fmt::Result {
    let Some((axis, inner)) = axes.split_first() else {
        return cells.iter().try_for_each(|cell| write!(f, "{cell:>width$}"));
    };
    let mut blocks: Vec<_> = cells.chunks(cells.len() / axis.shown).map(Some).collect();
    if axis.skipped > 0 {
        blocks.insert(EDGE, None);
    }
    let per_line = if inner.is_empty() { (LINE_WIDTH.saturating_sub(indent) / (width + 1)).max(1) } else { 1 };
    f.write_str("[")?;
    for (position, block) in blocks.into_iter().enumerate() {
        if position % per_line > 0 {
            f.write_str(" ")?;
        } else if position > 0 {
            write!(f, "{}{:indent$}", "\n".repeat(inner.len().max(1)), "")?;
        }
        match block {
            Some(block) => write_block(f, inner, block, width, indent + 1)?,
            None => f.write_str("...")?,
        }
    }
    f.write_str("]")
}

/// What `Display` prints, followed by the type, the shape and the device.
impl<T: Storable, const R: usize> Debug for ArrayRef<T, R> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        Display::fmt(self, f)?;
        write!(f, ", {} of shape {:?} on {}", T::TYPE.name, self.shape(), self.device())
    }
}

macro_rules! print_as_reference {
    ($format:ident: $($holder:ty),*) => {$(
        impl<T: Storable, const R: usize> $format for $holder {
            fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
                $format::fmt(&**self, f)
            }
        }
    )*};
}

print_as_reference!(Display: Array<T, R>, View<'_, T, R>, ViewMut<'_, T, R>);
print_as_reference!(Debug: Array<T, R>, View<'_, T, R>, ViewMut<'_, T, R>);
