//! A crate that `.ci/install` has another import from. It knows gpu-fuse as `fusion`.
#![deny(warnings)]

#[fusion::fuse(crate = fusion, export)]
pub mod functions {
    const SHIFT: f32 = 1.0;

    #[fuse(inline)]
    pub fn shifted<A>(x: A) -> A {
        x + SHIFT
    }
}

pub mod nested {
    fn private_gain() -> f32 {
        10.0
    }

    #[fusion::fuse(crate = fusion, export, import(crate::functions))]
    pub mod layers {
        use crate::functions::shifted;
        use fusion::Vector;

        pub struct Scale {
            pub by: Vector<f32>,
        }

        impl Scale {
            #[fuse]
            pub fn apply(&self, x: &Vector<f32>) -> Vector<f32> {
                shifted(self.by * x) * super::private_gain()
            }
        }

        #[fuse(inline)]
        pub fn noise(x: &Vector<f32>, random: &mut fusion::Random) -> Vector<f32> {
            random.uniform(x.shape())
        }
    }
}
