use gpu_fuse::{Vector, fuse};

/// Advances electrons by `dt`, on a ring of cells of length 1 with fixed ions, and leaves the field that they felt.
/// Time is in units in which the plasma frequency is 1.
#[fuse]
pub fn step(position: &mut Vector<f64>, velocity: &mut Vector<f64>, field: &mut Vector<f64>, dt: f64) {
    // Each electron is shared between the two nodes on either side of it.
    let cells = field.len();
    let left = (position as usize).min(cells - 1);
    let right = if left + 1 == cells { 0 } else { left + 1 };
    let share = position - left as f64;
    let mut density = zeros_like(field);
    density[left] += 1.0 - share;
    density[right] += share;

    // By Gauss's law, the field is the running sum of the charge.
    let charge = 1.0 - density / mean(density);
    let enclosed = cumsum(charge) - 0.5 * charge;
    *field = enclosed - mean(enclosed);

    *velocity -= dt * ((1.0 - share) * field[left] + share * field[right]);
    let moved = position + dt * velocity;
    *position = moved - cells as f64 * floor(moved / cells as f64);
}
