//! The same in plain loops: the reference, and what the benchmarks compare with.

use num_traits::Float;

/// The images are squares of `side`, and the filters of `size`.
pub fn layer<T: Float>(images: &[T], filters: &[T], bias: &[T], [side, size]: [usize; 2]) -> Vec<T> {
    let (plane, half, each) = (side * side, size / 2, filters.len() / bias.len());
    let mut all = Vec::new();
    for image in images.chunks_exact(each / (size * size) * plane) {
        for (filter, &bias) in filters.chunks_exact(each).zip(bias) {
            let mut sums = vec![bias; plane];
            for (k, &weight) in filter.iter().enumerate() {
                let (channel, down, across) = (&image[k / (size * size) * plane..][..plane], k / size % size, k % size);
                // Whichever of the two begins before the edge leaves that part out.
                let [to, from] = [
                    [half.saturating_sub(down), half.saturating_sub(across)],
                    [down.saturating_sub(half), across.saturating_sub(half)],
                ];
                for (sums, row) in sums.chunks_exact_mut(side).skip(to[0]).zip(channel.chunks_exact(side).skip(from[0]))
                {
                    let pairs = sums[to[1].min(side)..].iter_mut().zip(&row[from[1].min(side)..]);
                    pairs.for_each(|(sum, &x)| *sum = *sum + weight * x);
                }
            }
            all.extend(sums.into_iter().map(|sum| sum.max(T::zero())));
        }
    }
    all
}
