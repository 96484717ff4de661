//! Functions whose arguments are more than a GPU's kernel can be passed.

use crate::support::{devices, vector};
use gpu_fuse::{Vector, fuse};

macro_rules! polynomials {
    ($($k:literal)*) => {
        #[fuse]
        fn polynomial(x: &Vector<f64>, w: &[[f64; 8]]) -> Vector<f64> {
            let mut y = *x;
            $(y = y * (w[$k][0] + w[$k][1] * (w[$k][2] + x)) + w[$k][3] * (w[$k][4] + x * (w[$k][5] + x * (w[$k][6] + x * w[$k][7])));)*
            y
        }

        #[fuse]
        fn with_a_list(xs: &[Vector<f64>], x: &Vector<f64>, w: &[[f64; 8]]) -> Vector<f64> {
            let mut y = *x;
            $(y = y * (w[$k][0] + w[$k][1] * (w[$k][2] + x)) + w[$k][3] * (w[$k][4] + x * (w[$k][5] + x * (w[$k][6] + x * w[$k][7])));)*
            for other in xs {
                y = 0.5 * y + sum(other * y);
            }
            y
        }
    };
}

polynomials!(
    0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32 33 34
    35 36 37 38 39 40 41 42 43 44 45 46 47 48 49 50 51 52 53 54 55 56 57 58 59 60 61 62 63 64 65
);

#[test]
fn each_call_has_its_own_host_values() {
    for device in devices() {
        let x = [0.5, -0.25, 0.125];
        let (on_device, xs) = (vector(&device, &x), [[1.0, 0.0, 2.0], [0.0, -1.0, 0.0]].map(|it| vector(&device, &it)));
        // No call waits, so the second uploads its arguments while the first may not have begun.
        let calls = [0.4, -0.3].map(|scale| {
            let w: [[f64; 8]; 66] =
                std::array::from_fn(|k| std::array::from_fn(|j| scale * ((8 * k + j) as f64).sin()));
            (polynomial(&on_device, &w).unwrap(), with_a_list(&xs, &on_device, &w).unwrap(), w)
        });
        for (alone, with_list, w) in calls {
            let y = x.map(|x| {
                w.iter()
                    .fold(x, |y, w| y * (w[0] + w[1] * (w[2] + x)) + w[3] * (w[4] + x * (w[5] + x * (w[6] + x * w[7]))))
            });
            let first = y.map(|own| 0.5 * own + y[0] + 2.0 * y[2]);
            expect!((alone, with_list) => y, first.map(|own| 0.5 * own - first[1]); 1e-13);
        }
    }
}
