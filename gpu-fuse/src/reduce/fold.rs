//! The vectorised loop under every reduction of a block.

use super::reducer::Monoid;
use crate::lanes::count_up;
use crate::number::{Number, Value, is_float};
use std::hint::{black_box, select_unpredictable};

/// How many accumulators a block has. It is the same on every instruction set, so that the order of additions is too.
const WIDTH: usize = 64;
/// How many they are narrowed to, for the elements that fill no whole row of [`WIDTH`].
const PACK: usize = 16;
/// Read as one flat array from position `n`, this is a mask that keeps the last `n` lanes of a pack.
static LAST: [[bool; PACK]; 2] = [[false; PACK], [true; PACK]];

/// `W` accumulators for each of `N` reductions.
type Level<V, const W: usize, const N: usize> = [[V; W]; N];

/// Combines each of `N` terms over a block, in one pass. Element `k` goes to accumulator `k % 64`, and the
/// accumulators meet in a tree, which takes what is left over.
///
/// Each accumulator starts as `identity`. `neutral` is an element that pads the last pack, so combining its terms must
/// change no result.
#[inline(always)]
fn folds<X: Copy, V: Value, const N: usize>(
    xs: &[X],
    neutral: X,
    identity: V,
    terms: impl Fn(X) -> [V; N] + Copy,
    combine: impl Fn(V, V) -> V + Copy,
) -> [V; N] {
    // The order cannot matter to integers, so the compiler may choose it.
    let Some(last) = xs.last_chunk::<PACK>().filter(|_| is_float::<V>()) else {
        return take([[identity]; N], &mut { xs }, terms, combine).map(|[total]| total);
    };
    let (mut rest, mut pack) = (xs, [[identity; PACK]; N]);
    if xs.len() >= WIDTH {
        let level = take([[identity; WIDTH]; N], &mut rest, terms, combine);
        pack = halve(halve::<V, WIDTH, 32, N>(level, combine), combine);
    }
    pack = take(pack, &mut rest, terms, combine);
    if !rest.is_empty() {
        // Fewer than a pack are left. To spare a scalar loop, load the block's last whole pack, and put `neutral` in
        // the lanes that were counted already. If the optimiser could see the mask, it would make branches of it.
        let (mut row, is_fresh) = (*last, &black_box(&LAST).as_flattened()[rest.len()..][..PACK]);
        for k in 0..PACK {
            row[k] = select_unpredictable(is_fresh[k], row[k], neutral);
        }
        pack = take(pack, &mut &row[..], terms, combine);
    }
    let eight: Level<V, 8, N> = halve(opaque(pack), combine);
    let two: Level<V, 2, N> = halve(halve::<V, 8, 4, N>(eight, combine), combine);
    two.map(|[a, b]| combine(a, b))
}

/// Gives `level` as many whole rows of `rest` as there are.
#[inline(always)]
fn take<X: Copy, V: Copy, const W: usize, const N: usize>(
    mut level: Level<V, W, N>,
    rest: &mut &[X],
    terms: impl Fn(X) -> [V; N],
    combine: impl Fn(V, V) -> V,
) -> Level<V, W, N> {
    let rows;
    (rows, *rest) = rest.as_chunks::<W>();
    count_up!(index < rows.len() => {
        let row = &rows[index];
        count_up!(k < W => {
            let terms = terms(row[k]);
            // No loop over the terms, as an unoptimised build would spend most of its time on that.
            const { assert!(N <= 2) };
            level[0][k] = combine(level[0][k], terms[0]);
            if const { N == 2 } {
                level[N - 1][k] = combine(level[N - 1][k], terms[N - 1]);
            }
        });
    });
    level
}

#[inline(always)]
fn halve<V: Value, const W: usize, const HALF: usize, const N: usize>(
    level: Level<V, W, N>,
    combine: impl Fn(V, V) -> V,
) -> Level<V, HALF, N> {
    let mut half = [[V::default(); HALF]; N];
    count_up!(n < N => count_up!(k < HALF => half[n][k] = combine(level[n][k], level[n][k + HALF])));
    half
}

/// Hides a level of the tree from the vectoriser, which would otherwise make every level as narrow as the tip.
#[inline(always)]
fn opaque<T>(level: T) -> T {
    /// A store that straddles cache lines is slow to read back.
    #[repr(align(64))]
    struct Aligned<T>(T);
    black_box(Aligned(level)).0
}

/// Combines the elements of a block. A block stays in the first-level cache, so a reducer may fold it more than once.
#[inline(always)]
#[allow(clippy::redundant_closure)] // An unoptimised build would call a function that is passed by name.
pub(super) fn fold<M: Monoid>(xs: &[M::Value]) -> M::Value {
    folds(
        xs,
        M::identity(),
        M::identity(),
        #[inline(always)]
        |x| [x],
        #[inline(always)]
        |a, b| M::combine(a, b),
    )[0]
}

/// The sum of each of `N` terms over a block, where those of `neutral` are too small to count.
#[inline(always)]
#[allow(clippy::redundant_closure)] // As above.
pub(super) fn sums<X: Copy, V: Number, const N: usize>(
    xs: &[X],
    neutral: X,
    terms: impl Fn(X) -> [V; N] + Copy,
) -> [V; N] {
    folds(
        xs,
        neutral,
        V::default(),
        terms,
        #[inline(always)]
        |a, b| V::add(a, b),
    )
}
