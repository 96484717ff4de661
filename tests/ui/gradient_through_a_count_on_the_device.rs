use gpu_fuse::*;

#[fuse]
fn f(x: &Vector<f32>) -> Vector<f32> {
    let objective = |x| {
        let mut y = x;
        for _ in 0..argmax(x) {
            y = y * y;
        }
        sum(y)
    };
    grad(objective, x)
}

fn main() {}
