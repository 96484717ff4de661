use gpu_fuse::*;

#[fuse]
fn f(x: &Vector<f32>) -> Vector<f32> {
    let objective = |x| {
        let mut y = x;
        while sum(y) > 1.0 {
            y = y * y;
        }
        sum(y)
    };
    grad(objective, x)
}

fn main() {}
