use gpu_fuse::{Array, Vector, fuse};

/// A convolution layer with a ReLU. `images` are `[batch, channels, height, width]`, and `filters` are
/// `[outputs, channels, rows, columns]`, of odd sides. Zeros round each image keep its size.
#[fuse]
pub fn layer(images: &Array<f32, 4>, filters: &Array<f32, 4>, bias: &Vector<f32>) -> Array<f32, 4> {
    let ([batch, _, height, width], [outputs, _, rows, columns]) = (images.shape(), filters.shape());
    let padded = images.pad_axis(2, rows / 2, rows / 2, 0.0).pad_axis(3, columns / 2, columns / 2, 0.0);
    let patches = padded.windows_axis(2, rows).windows_axis(3, columns); // [batch, channels, height, width, rows, columns]
    let by_pixel = patches.permute([0, 1, 4, 5, 2, 3]).reshape([batch, -1, height * width]);
    let sums = matmul(filters.reshape([outputs, -1]), by_pixel) + bias.insert_axis(1);
    sums.max(0.0).reshape([batch, outputs, height, width])
}
