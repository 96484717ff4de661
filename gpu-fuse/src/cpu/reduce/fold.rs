//! The vectorised loop under every reduction of a block.

use crate::number::{Number, Value};
use std::hint::black_box;

/// The same on every instruction set, so that the order of additions is too.
const WIDTH: usize = 32;

/// Combines `term(x)` over `xs`: element `k` goes to accumulator `k % 32`, and the accumulators meet in a tree.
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
    let mut lanes = [identity; WIDTH];
    let (rows, rest) = xs.as_chunks::<WIDTH>();
    for row in rows {
        for k in 0..WIDTH {
            lanes[k] = combine(lanes[k], term(row[k]));
        }
    }
    let lanes = opaque(lanes);
    let mut eight: [V; 8] = [identity; 8];
    for k in 0..8 {
        eight[k] = combine(combine(lanes[k], lanes[k + 16]), combine(lanes[k + 8], lanes[k + 24]));
    }
    let (rows, rest) = rest.as_chunks::<8>();
    for row in rows {
        for k in 0..8 {
            eight[k] = combine(eight[k], term(row[k]));
        }
    }
    let [a, b, c, d, e, f, g, h] = opaque(eight);
    let mut last = identity;
    for &x in rest {
        last = combine(last, term(x));
    }
    combine(combine(combine(combine(a, e), combine(c, g)), combine(combine(b, f), combine(d, h))), last)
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
