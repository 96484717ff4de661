//! The same in plain loops: the reference, and what the benchmarks compare with.

pub fn cluster(points: &[f64], start: &[f64], dimensions: usize, most: usize) -> (Vec<f64>, Vec<usize>, usize) {
    let k = start.len() / dimensions;
    let (mut centres, mut labels) = (start.to_vec(), vec![k; points.len() / dimensions]);
    for turn in 0..most {
        let (mut sums, mut counts, mut has_changed) = (vec![0.0; start.len()], vec![0_usize; k], false);
        for (point, label) in points.chunks_exact(dimensions).zip(&mut labels) {
            let mut best = (0, f64::INFINITY);
            for (index, centre) in centres.chunks_exact(dimensions).enumerate() {
                let distance = point.iter().zip(centre).map(|(p, c)| (p - c) * (p - c)).sum();
                best = if distance < best.1 { (index, distance) } else { best };
            }
            has_changed |= std::mem::replace(label, best.0) != best.0;
            sums[best.0 * dimensions..].iter_mut().zip(point).for_each(|(sum, x)| *sum += x);
            counts[best.0] += 1;
        }
        if !has_changed {
            return (centres, labels, turn);
        }
        for (index, centre) in centres.iter_mut().enumerate().filter(|(index, _)| counts[index / dimensions] > 0) {
            *centre = sums[index] / counts[index / dimensions] as f64;
        }
    }
    (centres, labels, most)
}
