use gpu_fuse::{Matrix, Vector, fuse};

/// Lloyd's algorithm, until no point changes its cluster or for `most` turns. Gives the centres, each point's cluster
/// and the turns that it took. A cluster that has no points keeps its centre.
#[fuse]
pub fn cluster(points: &Matrix<f64>, start: &Matrix<f64>, most: usize) -> (Matrix<f64>, Vector<usize>, usize) {
    let ([n, _], [k, _]) = (points.shape(), start.shape());
    let (mut centres, mut labels, mut turns) = (start, full([n], k), 0);
    while turns < most {
        let offset = points.insert_axis(1) - centres; // [points, clusters, dimensions], and never stored
        let nearest = (offset * offset).sum_axis(2).argmin_axis(1);
        if all(nearest == labels) {
            break;
        }
        labels = nearest;
        let mut sums = zeros_like(centres);
        sums[labels] += points;
        let counts = bincount(labels, k).insert_axis(1);
        centres = if counts > 0 { sums / counts as f64 } else { centres };
        turns += 1;
    }
    (centres, labels, turns)
}
