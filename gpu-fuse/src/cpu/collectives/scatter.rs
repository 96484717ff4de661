//! Scatters.
//!
//! Most rules give the same in any grouping, so values go straight into the array, in order. A sum of floats needs a
//! wider total for each target, so it goes through a *table*. So does any reduction with few targets and many values:
//! each chunk of the values then has a table of its own, and those are merged in order. Where the targets are many,
//! the table is a hash table with room for only the values.

use super::job::{Job, Values};
use super::workspace::Workspace;
use crate::cpu::cursor::Cursor;
use crate::cpu::sweep::{PARALLEL_WORK, Span};
use crate::cpu::threads::parallel;
use crate::element::Stored;
use crate::kernel::workspace::copies;
use crate::lanes::splat;
use crate::number::{Number, Value, is_float, is_nan};
use crate::reduce::{Max, Min, Monoid, Sum};
use std::marker::PhantomData;
use std::ops::Range;

/// How a value is combined with what its target has so far.
pub trait Rule {
    type Value: Value;
    /// What a table keeps for a target: one of these, or if `HAS_ERROR` a second for what the first has lost.
    type Total: Value;
    const HAS_ERROR: bool = false;

    /// What a table begins with, unless the rule has no use for one.
    fn identity() -> Option<Self::Total>;
    /// The new total, and what that has lost.
    fn combine(total: Self::Total, x: Self::Total) -> (Self::Total, Self::Total);

    /// Whether it needs no table.
    fn is_exact() -> bool {
        true
    }
}

/// The rule of `=`.
pub struct Last<V>(PhantomData<V>);

impl<V: Value> Rule for Last<V> {
    type Value = V;
    type Total = V;

    fn identity() -> Option<V> {
        None
    }

    #[inline(always)]
    fn combine(_: V, x: V) -> (V, V) {
        (x, x)
    }
}

macro_rules! extremes {
    ($($reducer:ident),*) => {$(
        impl<V: Value> Rule for $reducer<V> {
            type Value = V;
            type Total = V;

            fn identity() -> Option<V> {
                Some(<Self as Monoid>::identity())
            }

            #[inline(always)]
            fn combine(total: V, x: V) -> (V, V) {
                (<Self as Monoid>::combine(total, x), x)
            }
        }
    )*};
}
extremes!(Min, Max);

impl<V: Number> Rule for Sum<V> {
    type Value = V;
    type Total = V::Wide;
    const HAS_ERROR: bool = V::COMPENSATED;

    /// Adding -0 changes nothing, where +0 would change -0.
    fn identity() -> Option<V::Wide> {
        Some(Value::from_f64(-0.0))
    }

    /// The loss is exact if the total is the larger, and otherwise off by less than the term's last bit.
    #[inline(always)]
    fn combine(total: V::Wide, x: V::Wide) -> (V::Wide, V::Wide) {
        let sum = Number::add(total, x);
        (sum, Number::sub(x, Number::sub(sum, total)))
    }

    fn is_exact() -> bool {
        !is_float::<V>()
    }
}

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

/// Where the targets of the values come from. A target is a row of the array.
trait Targets: Sync {
    fn width(&self) -> usize;

    /// Calls `visit` with each piece of a row that a block of `values` has, after its target and its first column. The
    /// block begins at the value `first`, and was fed with `positions`.
    unsafe fn each<V>(&self, first: usize, values: &[V], positions: &[usize], visit: impl FnMut(usize, usize, &[V]));
}

struct Fed;

impl Targets for Fed {
    #[inline(always)]
    fn width(&self) -> usize {
        1
    }

    #[inline(always)]
    unsafe fn each<V>(&self, _: usize, values: &[V], positions: &[usize], mut visit: impl FnMut(usize, usize, &[V])) {
        for (value, &target) in values.iter().zip(positions) {
            visit(target, 0, std::slice::from_ref(value));
        }
    }
}

struct Lent<'a, I> {
    targets: Cursor<'a, I>,
    width: usize,
}

impl<I: Stored> Targets for Lent<'_, I> {
    #[inline(always)]
    fn width(&self) -> usize {
        self.width
    }

    #[inline(always)]
    unsafe fn each<V>(&self, first: usize, mut values: &[V], _: &[usize], mut visit: impl FnMut(usize, usize, &[V])) {
        let (mut row, mut column) = (first / self.width, first % self.width);
        while let Some(piece @ [_, ..]) = values.split_off(..values.len().min(self.width - column)) {
            // SAFETY: by the module's promise, there is a target for each row of values.
            visit(Value::cast(unsafe { self.targets.by(0, row).get(true) }), column, piece);
            (row, column) = (row + 1, 0);
        }
    }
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
        // SAFETY: the caller's promise.
        return unsafe { in_place::<R, Rounded, E>(values, targets, &array, rows) };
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
        let room = Workspace::<R::Total>::new(workspace);
        if elements > 2 * count {
            // A slot's key is its target plus 1, or 0 while it is free.
            let slots = 2 * (count / width);
            let keys = splat(0, Workspace::<usize>::new(workspace).part(0, slots));
            let table = splat(identity, room.part(size_of_val(keys) / size_of::<R::Total>(), slots * cells));
            tally::<R>(values, 0..count, targets, table, rows, |target| {
                let mut slot =
                    ((u128::from((target as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15)) * slots as u128) >> 64) as usize;
                while keys[slot] != 0 && keys[slot] != target + 1 {
                    slot = if slot + 1 == slots { 0 } else { slot + 1 };
                }
                keys[slot] = target + 1;
                slot
            });
            let used = keys.iter().zip(table.chunks(cells)).filter(|&(&key, _)| key != 0);
            return used.for_each(|(key, totals)| apply(key - 1, totals));
        }
        let (size, tables) = (rows * cells, tables.min(room.len / (rows * cells)));
        let cut = |table: usize| (count / width * table).div_ceil(tables) * width;
        parallel(tables, &|table| {
            let own = splat(identity, room.part(table * size, size));
            tally::<R>(values, cut(table)..cut(table + 1), targets, own, rows, |target| target)
        });
        let all = std::slice::from_raw_parts_mut(room.first.cast::<R::Total>(), tables * size);
        let (first, later) = all.split_at_mut(size);
        for (own, other) in later.chunks(size).flat_map(|table| table.chunks(cells).enumerate()) {
            let row = &mut first[own * cells..][..cells];
            add::<R, _>(row, width, 0, &other[..width]);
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
            targets.each(first, values, positions, |target, column, piece| {
                if target < rows {
                    for (position, &x) in (target * width + column..).zip(piece) {
                        let change = |old| Value::cast(R::combine(Value::cast(old), Value::cast(x)).0);
                        array.update::<Rounded>(position, change);
                    }
                }
            })
        };
        first += values.len();
    });
}

/// Adds the values in `range` to a table, in which `slot` finds the row for each target below `rows`.
unsafe fn tally<R: Rule>(
    values: Values<R::Value>,
    range: Range<usize>,
    targets: &impl Targets,
    table: &mut [R::Total],
    rows: usize,
    mut slot: impl FnMut(usize) -> usize,
) {
    let mut first = range.start;
    values.pull(range, &mut |values, positions| {
        // SAFETY: the caller's promise.
        unsafe { tally_block::<R, _, _>((first, values, positions), targets, table, rows, &mut slot) };
        first += values.len();
    });
}

unsafe fn tally_block<R: Rule, T: Targets, S: FnMut(usize) -> usize>(
    block: (usize, &[R::Value], &[usize]),
    targets: &T,
    table: &mut [R::Total],
    rows: usize,
    slot: &mut S,
) {
    // SAFETY: the caller's promise.
    unsafe {
        crate::__versions!([R: Rule, T: Targets, S: FnMut(usize) -> usize] [R, T, S]
            (block: (usize, &[R::Value], &[usize]), targets: &T, table: &mut [R::Total], rows: usize, slot: &mut S) {
            let (width, cells) = (targets.width(), targets.width() << u8::from(R::HAS_ERROR));
            targets.each(block.0, block.1, block.2, #[inline(always)] |target, column, piece| {
                if target < rows {
                    add::<R, _>(&mut table[slot(target) * cells..][..cells], width, column, piece);
                }
            })
        })
    }
}

/// Adds `terms` to a row of a table, from `column` on. The row has `width` totals, and after those any errors.
#[inline(always)]
fn add<R: Rule, V: Value>(row: &mut [R::Total], width: usize, column: usize, terms: &[V]) {
    let (totals, errors) = row.split_at_mut(width);
    let pairs = totals[column..].iter_mut().zip(terms);
    if R::HAS_ERROR {
        for ((total, &x), error) in pairs.zip(&mut errors[column..]) {
            let lost;
            (*total, lost) = R::combine(*total, Value::cast(x));
            *error = R::combine(*error, lost).0;
        }
    } else {
        pairs.for_each(|(total, &x)| *total = R::combine(*total, Value::cast(x)).0);
    }
}
