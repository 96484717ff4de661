use gpu_fuse::*;

macro_rules! elements {
    ($($k:literal)*) => {
        elements!(@types $($k f32)*);
    };
    (@types $($k:literal $ty:ident)*) => {
        #[fuse]
        fn f(x: &Vector<f32>) -> ($(($ty, $ty, $ty, $ty, $ty, $ty, $ty, $ty)),*) {
            ($((x[$k], x[$k], x[$k], x[$k], x[$k], x[$k], x[$k], x[$k])),*)
        }
    };
}

elements!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32);

fn main() {}
