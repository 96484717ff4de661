use gpu_fuse::*;

#[fuse(export)]
pub mod nn {
    use gpu_fuse::*;

    #[fuse(inline)]
    pub fn act<A>(x: A) -> A {
        x * sigmod(x)
    }
}

#[fuse(import(nn))]
fn f(x: &Vector<f32>) -> Vector<f32> {
    nn::act(x)
}

#[fuse(import(nn))]
fn g(x: &Vector<f32>) -> Vector<f32> {
    nn::act(x)
}

fn main() {}
