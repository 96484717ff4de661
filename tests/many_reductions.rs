//! Hundreds of reductions in one sweep. Their states must not nest so deeply that rustc or NVRTC gives up, nor take
//! so much stack that an ordinary thread overflows.

mod common;

use gpu_fuse::{Device, Matrix, Result, Vector, fuse};

/// Defines the functions, each with one reduction for every number that it is given.
macro_rules! functions {
    ($($k:literal)*) => {
        const FLOORS: &[i32] = &[$($k),*];

        #[fuse]
        fn of_all(x: &Vector<i32>) -> i32 {
            let mut total = 0;
            $(total += sum(x.max($k));)*
            total
        }

        #[fuse]
        fn of_rows(x: &Matrix<i32>) -> Vector<i32> {
            let mut total = x.sum_axis(1);
            $(total += x.max($k).sum_axis(1);)*
            total
        }
    };
}

functions!(
    1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32 33 34 35 36 37 38 39 40 41 42
    43 44 45 46 47 48 49 50 51 52 53 54 55 56 57 58 59 60 61 62 63 64 65 66 67 68 69 70 71 72 73 74 75 76 77 78 79 80 81
    82 83 84 85 86 87 88 89 90 91 92 93 94 95 96 97 98 99 100 101 102 103 104 105 106 107 108 109 110 111 112 113 114
    115 116 117 118 119 120 121 122 123 124 125 126 127 128 129 130 131 132 133 134 135 136 137 138 139 140 141 142 143
    144 145 146 147 148 149 150 151 152 153 154 155 156 157 158 159 160 161 162 163 164 165 166 167 168 169 170 171 172
    173 174 175 176 177 178 179 180 181 182 183 184 185 186 187 188 189 190 191 192 193 194 195 196 197 198 199 200 201
    202 203 204 205 206 207 208 209 210 211 212 213 214 215 216 217 218 219 220 221 222 223 224 225 226 227 228 229 230
    231 232 233 234 235 236 237 238 239 240 241 242 243 244 245 246 247 248 249 250 251 252 253 254 255 256 257 258 259
    260
);

/// Integers, whose sums are exact in any order, and cost NVRTC the least time.
fn samples(len: usize) -> Vec<i32> {
    (0..len).map(|k| (k * 37 % 311) as i32).collect()
}

fn expected(values: &[i32]) -> i32 {
    FLOORS.iter().flat_map(|&floor| values.iter().map(move |&value| value.max(floor))).sum()
}

/// Runs `test` for each device, on a thread with the stack that Rust gives by default.
fn on_an_ordinary_thread(test: fn(&Device) -> Result<()>) -> Result<()> {
    let thread = std::thread::Builder::new().stack_size(2 << 20);
    thread.spawn(move || common::devices().iter().try_for_each(test)).unwrap().join().unwrap()
}

#[test]
fn hundreds_of_totals_share_a_sweep() -> Result<()> {
    on_an_ordinary_thread(|device| {
        // So many are cut into chunks on the CPU, and span blocks on a GPU.
        let values = samples(9000);
        assert_eq!(of_all(&Vector::from_slice(device, &values)?)?, expected(&values));
        Ok(())
    })
}

#[test]
fn hundreds_of_row_reductions_share_a_pass() -> Result<()> {
    on_an_ordinary_thread(|device| {
        // The CPU has its lanes across the short rows, and along the long ones. A GPU gets only the first shape, as
        // each would take NVRTC many seconds.
        let shapes = if *device == Device::cpu() { &[[300, 3], [2, 700]][..] } else { &[[300, 3]] };
        for &[rows, width] in shapes {
            let values = samples(rows * width);
            let totals: Vec<_> = values.chunks(width).map(|row| expected(row) + row.iter().sum::<i32>()).collect();
            assert_eq!(of_rows(&Matrix::from_shape(device, [rows, width], &values)?)?.to_vec()?, totals);
        }
        Ok(())
    })
}
