use gpu_fuse::*;

#[fuse]
fn f(x: &Array<f32, 6>) -> Array<f32, 6> {
    let once = |x| x / x.sum_keepdim(1) - x.max_keepdim(3) * x.flip(2).cumsum_axis(4);
    let thrice = |x| once(once(once(x)));
    let often = |x| thrice(thrice(thrice(x)));
    grad(|x| sum(often(often(x))), x)
}

fn main() {}
