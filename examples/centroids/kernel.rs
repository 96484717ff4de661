use gpu_fuse::{Matrix, Scalar, Vector, fuse};

/// The centroid nearest to each point, and the sum of the squared distances to those.
#[fuse]
pub fn assign(points: &Matrix<f32>, centroids: &Matrix<f32>) -> (Vector<usize>, Scalar<f32>) {
    let offset = points.insert_axis(1) - centroids; // [points, centroids, dimensions], and never stored
    let distance = (offset * offset).sum_axis(2);
    (distance.argmin_axis(1), sum(distance.min_axis(1)))
}
