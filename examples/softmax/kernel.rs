use gpu_fuse::{Float, Matrix, Scalar, Vector, fuse};

#[fuse]
pub fn softmax<T: Float>(logits: &Matrix<T>, probabilities: &mut Matrix<T>) {
    let e = exp(logits - logits.max_keepdim(1));
    *probabilities = e / e.sum_keepdim(1);
}

/// The mean loss of a batch, and its gradient with respect to the logits.
#[fuse]
pub fn cross_entropy(logits: &Matrix<f32>, labels: &Vector<usize>) -> (Scalar<f32>, Matrix<f32>) {
    let shifted = logits - logits.max_keepdim(1);
    let total = exp(shifted).sum_keepdim(1);
    let probability = exp(shifted) / total;

    let is_label = arange(logits.shape()[1]) == labels.insert_axis(1);
    let at_label = if is_label { shifted } else { 0.0 };
    let loss = mean(ln(total) - at_label.sum_keepdim(1));
    let slope = if is_label { probability - 1.0 } else { probability };
    (loss, slope / labels.len() as f32)
}
