use gpu_fuse::*;

macro_rules! nest {
    ([] $x:ident $($body:tt)*) => {
        #[fuse]
        fn f($x: &Vector<f32>) -> Vector<f32> {
            $x + $($body)*
        }
    };
    ([$_:tt $($rest:tt)*] $x:ident $($body:tt)*) => {
        nest!([$($rest)*] $x (((((((((($($body)*)))))))))));
    };
}

nest!([1 2 3 4 5 6 7 8 9 10 11 12 13 14] x 1.0);

fn main() {}
