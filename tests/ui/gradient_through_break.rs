use gpu_fuse::*;

#[fuse]
fn f(x: &Vector<f32>) -> Vector<f32> {
    let objective = |x| {
        let mut y = x;
        for _ in 0..10 {
            y = y * y;
            if sum(y) < 1.0 {
                break;
            }
        }
        sum(y)
    };
    grad(objective, x)
}

fn main() {}
