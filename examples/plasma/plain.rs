//! The same in plain loops: the reference, and what the benchmarks compare with.

pub fn step(position: &mut [f64], velocity: &mut [f64], field: &mut [f64], dt: f64) {
    let (cells, length) = (field.len(), field.len() as f64);
    let nodes = |x: f64| {
        let left = (x as usize).min(cells - 1);
        (left, if left + 1 == cells { 0 } else { left + 1 }, x - left as f64)
    };
    let mut density = vec![0.0; cells];
    for (left, right, share) in position.iter().copied().map(nodes) {
        density[left] += 1.0 - share;
        density[right] += share;
    }

    let (usual, mut before) = (position.len() as f64 / length, 0.0);
    for (field, density) in field.iter_mut().zip(density) {
        let charge = 1.0 - density / usual;
        (*field, before) = (before + 0.5 * charge, before + charge);
    }
    let mean = field.iter().sum::<f64>() / length;
    field.iter_mut().for_each(|field| *field -= mean);

    for (x, v) in position.iter_mut().zip(velocity) {
        let (left, right, share) = nodes(*x);
        *v -= dt * ((1.0 - share) * field[left] + share * field[right]);
        *x = (*x + dt * *v).rem_euclid(length);
    }
}
