//! The vectorised loop under every reduction of a block.

use crate::number::{Number, Value};
use std::hint::black_box;

/// The same on every instruction set, so that the order of additions is too.
const WIDTH: usize = 64;

/// Combines `term(x)` over `xs`: element `k` goes to accumulator `k % 64`, and the accumulators meet in a tree.
#[inline(always)]
pub(super) fn fold<X: Copy, V: Value>(
    xs: &[X],
    identity: V,
    term: impl Fn(X) -> V + Copy,
    combine: impl Fn(V, V) -> V + Copy,
) -> V {
    // The order cannot matter to integers, so the compiler may choose it.
    let is_float = V::cast::<f64>(V::HIGHEST).is_infinite();
    if xs.len() < 8 || !is_float {
        let mut total = identity;
        for &x in xs {
            total = combine(total, term(x));
        }
        return total;
    }
    let (mut rest, mut sixteen, mut eight) = (xs, [identity; 16], [identity; 8]);
    if xs.len() >= WIDTH {
        let lanes = take([identity; WIDTH], &mut rest, term, combine);
        for k in 0..16 {
            sixteen[k] = combine(combine(lanes[k], lanes[k + 32]), combine(lanes[k + 16], lanes[k + 48]));
        }
    }
    let sixteen = opaque(take(sixteen, &mut rest, term, combine));
    for k in 0..8 {
        eight[k] = combine(sixteen[k], sixteen[k + 8]);
    }
    let [a, b, c, d, e, f, g, h] = opaque(take(eight, &mut rest, term, combine));
    let mut last = identity;
    for &x in rest {
        last = combine(last, term(x));
    }
    combine(combine(combine(combine(a, e), combine(c, g)), combine(combine(b, f), combine(d, h))), last)
}

/// One level of the tree: gives its `lanes` as many whole rows of `rest` as there are.
#[inline(always)]
fn take<X: Copy, V: Copy, const N: usize>(
    mut lanes: [V; N],
    rest: &mut &[X],
    term: impl Fn(X) -> V,
    combine: impl Fn(V, V) -> V,
) -> [V; N] {
    let rows;
    (rows, *rest) = rest.as_chunks::<N>();
    for row in rows {
        for k in 0..N {
            lanes[k] = combine(lanes[k], term(row[k]));
        }
    }
    lanes
}

/// Hides a level of the tree from the vectoriser, which would otherwise make every level as narrow as the tip.
#[inline(always)]
fn opaque<T>(level: T) -> T {
    /// A store that straddles cache lines is slow to read back.
    #[repr(align(64))]
    struct Aligned<T>(T);
    black_box(Aligned(level)).0
}

/// The sum of `term(x)` over a block.
#[inline(always)]
pub(super) fn sum_of<X: Copy, V: Number>(xs: &[X], term: impl Fn(X) -> V + Copy) -> V {
    fold(xs, V::default(), term, V::add)
}
