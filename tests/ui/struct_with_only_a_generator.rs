use gpu_fuse::fuse;

#[fuse]
pub mod noise {
    pub struct Source {
        pub random: gpu_fuse::Random,
    }

    pub fn f(source: &mut Source) -> f32 {
        source.random.uniform([])
    }
}

fn main() {}
