use gpu_fuse::{Matrix, fuse};

/// Lets heat flow, with the edges held as they are, until no point changes by more than `tolerance` in a step.
/// Returns the temperatures, the number of steps and the last change.
#[fuse]
pub fn settle(start: &Matrix<f32>, tolerance: f32, limit: usize) -> (Matrix<f32>, usize, f32) {
    let mut u = start;
    let (mut change, mut steps) = (f32::INFINITY, 0);
    while change > tolerance && steps < limit {
        let next = 0.25 * (u[[..-2, 1..-1]] + u[[2.., 1..-1]] + u[[1..-1, ..-2]] + u[[1..-1, 2..]]);
        change = max(abs(next - u[[1..-1, 1..-1]]));
        u[[1..-1, 1..-1]] = next;
        steps += 1;
    }
    (u, steps, change)
}

/// A square plate at 0, with heaters at 1 on the middle of its left edge and on the right half of its bottom edge.
pub fn plate(side: usize) -> Vec<f32> {
    let heated = |i, j| (j == 0 && (side / 4..3 * side / 4).contains(&i)) || (i == side - 1 && j >= side / 2);
    (0..side * side).map(|k| f32::from(heated(k / side, k % side))).collect()
}
