use gpu_fuse::*;

#[fuse(export)]
pub mod nn {
    use gpu_fuse::*;

    pub struct Layer {
        pub weight: Vector<f32>,
        bias: Vector<f32>,
        pub steps: u32,
    }

    impl Layer {
        pub fn plain(&self, _: &Vector<f32>) -> usize {
            self.bias.len()
        }
    }
}

#[fuse(import(nn))]
fn f(layer: &nn::Layer) {
    layer.weight *= 2.0;
}

fn main() {}
