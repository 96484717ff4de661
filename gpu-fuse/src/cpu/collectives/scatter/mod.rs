//! Scatters.
//!
//! Most rules give the same in any grouping, so values go straight into the array, in order. A sum of floats needs a
//! wider total for each target, so it goes through a *table*. So does any reduction with few targets and many values:
//! each chunk of the values then has a table of its own, and those are merged in order. `sparse.rs` is for far more targets
//! than values.

mod rules;
mod sparse;
mod tables;
mod targets;

pub use rules::Last;

use super::job::{Job, Values};
use super::workspace::Workspace;
use crate::cpu::cursor::Cursor;
use crate::cpu::sweep::{PARALLEL_WORK, Span};
use crate::cpu::threads::parallel;
use crate::element::Stored;
use crate::kernel::workspace::copies;
use crate::lanes::splat;
use crate::number::{Value, is_nan};
use rules::Rule;
use std::any::TypeId;
use tables::{add, tally};
use targets::{Fed, Lent, Targets};

/// `Rounded` is the type that a changed element is rounded to.
pub unsafe fn scatter<R: Rule, Rounded: Stored<Compute = R::Value>>(
    job: Job<R::Value, R::Value>,
    workspace: Cursor<u8>,
    array: Cursor<impl Stored<Compute = R::Value>>,
) {
    // SAFETY: the caller's promise.
    unsafe { run::<R, Rounded, _>(job, workspace, array, &Fed) }
}

pub unsafe fn scatter_rows<R: Rule, Rounded: Stored<Compute = R::Value>>(
    job: Job<R::Value, R::Value>,
    workspace: Cursor<u8>,
    targets: Cursor<impl Stored>,
    array: Cursor<impl Stored<Compute = R::Value>>,
    width: usize,
) {
    // SAFETY: the caller's promise.
    unsafe { run::<R, Rounded, _>(job, workspace, array, &Lent { targets, width }) }
}

/// The array that is changed. `span` has its extents, innermost first, and its strides stand outermost first.
struct Array<'a, E> {
    cursor: Cursor<'a, E>,
    span: Span<'a>,
    is_dense: bool,
}

impl<E: Stored> Array<'_, E> {
    /// Replaces the element at a row-major position, which must be in range, by what `change` makes of it.
    #[inline(always)]
    unsafe fn update<Rounded: Stored<Compute = E::Compute>>(
        &self,
        position: usize,
        change: impl FnOnce(E::Compute) -> E::Compute,
    ) {
        let element = if self.is_dense { self.cursor.moved(position) } else { self.strided(position) };
        // SAFETY: it is one of the array's, which by the module's promise no other thread touches.
        unsafe { element.put(Rounded::widen(Rounded::narrow(change(element.get(true))))) }
    }

    /// Combines each of `terms` with its own element, from `position` on. Those must be in range.
    #[inline(always)]
    unsafe fn combine<R: Rule<Value = E::Compute>, Rounded: Stored<Compute = E::Compute>>(
        &self,
        position: usize,
        terms: &[E::Compute],
    ) {
        for (position, &x) in (position..).zip(terms) {
            // SAFETY: the caller's promise.
            unsafe {
                self.update::<Rounded>(position, |old| Value::cast(R::combine(Value::cast(old), Value::cast(x)).0))
            };
        }
    }

    #[inline(never)]
    fn strided(&self, mut position: usize) -> Cursor<'_, E> {
        let (extents, mut element) = (self.span.extents, self.cursor);
        for (&extent, &stride) in extents.iter().zip(self.cursor.strides[..extents.len()].iter().rev()) {
            let index =
                if position < extent as usize { std::mem::take(&mut position) } else { position % extent as usize };
            position = if position == 0 { 0 } else { position / extent as usize };
            element = element.moved(index.wrapping_mul(stride as usize));
        }
        element
    }
}

unsafe fn run<R: Rule, Rounded: Stored<Compute = R::Value>, E: Stored<Compute = R::Value>>(
    Job { values, results }: Job<R::Value, R::Value>,
    workspace: Cursor<u8>,
    cursor: Cursor<E>,
    targets: &impl Targets,
) {
    let (count, elements, width) = (values.count(), results.count(), targets.width());
    if count == 0 || elements == 0 {
        return;
    }
    let (span, rows) = (results.span, elements / width);
    let mut axes = span.extents.iter().zip(cursor.strides[..span.extents.len()].iter().rev());
    let is_dense = axes.try_fold(1, |size, (&extent, &stride)| (stride == size || extent == 1).then(|| size * extent));
    let array = Array { cursor, span, is_dense: is_dense.is_some() };
    let tables = if values.span.work < PARALLEL_WORK { 1 } else { copies(elements as u64, count as u64) as usize };
    let Some(identity) = R::identity().filter(|_| tables > 1 || !R::is_exact()) else {
        // SAFETY: the caller's promise. A dense array of totals is a table.
        return unsafe {
            if array.is_dense && !Rounded::WIDENS && TypeId::of::<E>() == TypeId::of::<R::Total>() {
                let table = std::slice::from_raw_parts_mut(cursor.address().cast(), elements);
                tally::<R>(values, 0..count, targets, table, rows)
            } else {
                in_place::<R, Rounded, E>(values, targets, &array, rows)
            }
        };
    };

    let cells = width << u8::from(R::HAS_ERROR);
    // SAFETY: `target` is one of the array's rows.
    let apply = |target: usize, totals: &[R::Total]| unsafe {
        for (column, &total) in totals[..width].iter().enumerate() {
            let error = if R::HAS_ERROR { totals[width + column] } else { identity };
            array.update::<Rounded>(target * width + column, |old| {
                let (sum, lost) = R::combine(Value::cast(old), total);
                // An infinity leaves NaN in an error, and an error of 0 would change -0.
                let error = R::combine(lost, error).0;
                let counts = R::HAS_ERROR && !is_nan(error) && error != R::Total::default();
                Value::cast(if counts { R::combine(sum, error).0 } else { sum })
            });
        }
    };
    // SAFETY: the caller's promise. Each use of the workspace below has its own part.
    unsafe {
        if elements > 2 * count {
            // A half type would round after the first term, where it must round only after the last.
            let first = |target: usize, column: usize, piece: &[R::Value]| {
                array.combine::<R, Rounded>(target * width + column, piece)
            };
            let first = Some(first).filter(|_| !E::WIDENS && !Rounded::WIDENS);
            return sparse::tally::<R>(values, targets, rows, workspace, first, apply);
        }
        let room = Workspace::<R::Total>::new(workspace);
        let (size, tables) = (rows * cells, tables.min(room.len / (rows * cells)));
        let cut = |table: usize| (count / width * table).div_ceil(tables) * width;
        parallel(tables, &|table| {
            let own = splat(identity, room.part(table * size, size));
            tally::<R>(values, cut(table)..cut(table + 1), targets, own, rows)
        });
        let all = std::slice::from_raw_parts_mut(room.first.cast::<R::Total>(), tables * size);
        let (first, later) = all.split_at_mut(size);
        for (own, other) in later.chunks(size).flat_map(|table| table.chunks(cells).enumerate()) {
            let row = &mut first[own * cells..][..cells];
            add::<R, _>(row.as_mut_ptr(), width, &other[..width]);
            row[width..].iter_mut().zip(&other[width..]).for_each(|(error, &more)| *error = R::combine(*error, more).0);
        }
        first.chunks(cells).enumerate().for_each(|(target, totals)| apply(target, totals));
    }
}

unsafe fn in_place<R: Rule, Rounded: Stored<Compute = R::Value>, E: Stored<Compute = R::Value>>(
    values: Values<R::Value>,
    targets: &impl Targets,
    array: &Array<E>,
    rows: usize,
) {
    let (mut first, width) = (0, targets.width());
    values.pull(0..values.count(), &mut |values, positions| {
        // A copy shows the optimiser that the stores leave it alone.
        let array = Array { ..*array };
        // SAFETY: the caller's promise. Only the targets that are rows of the array are touched.
        unsafe {
            targets.each((first, values, positions), rows, |target, column, piece| {
                array.combine::<R, Rounded>(target * width + column, piece)
            })
        };
        first += values.len();
    });
}
