//! Random numbers: what they are, and that each draw gives new ones.

use crate::support::{MANY, devices, each, vector};
use gpu_fuse::{Device, Float, Matrix, Random, Vector, f16, fuse};

/// Philox4x32-10, written from its paper.
fn philox(mut counter: [u32; 4], mut key: [u32; 2]) -> [u32; 4] {
    for _ in 0..10 {
        let (a, b) = (u64::from(counter[0]) * 0xD2511F53, u64::from(counter[2]) * 0xCD9E8D57);
        counter = [(b >> 32) as u32 ^ counter[1] ^ key[0], b as u32, (a >> 32) as u32 ^ counter[3] ^ key[1], a as u32];
        key = [key[0].wrapping_add(0x9E3779B9), key[1].wrapping_add(0xBB67AE85)];
    }
    counter
}

#[fuse]
fn words(device: &Device, random: &mut gpu_fuse::Random, n: usize) -> Vector<u32> {
    random.bits([n])
}

#[test]
fn the_first_draw_is_philox_of_the_seed_and_of_a_count() {
    for device in devices() {
        // The published answer for a counter and a key of zeros.
        expect!(words(&device, &mut Random::new(0), 4).unwrap() => [0x6627e8d5u32, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8][..]);
        let want =
            Vec::from_iter((0..).flat_map(|block| philox([block, 0, 0, 0], [0xa4093822, 0x299f31d0])).take(MANY));
        expect!(words(&device, &mut Random::new(0x299f31d0_a4093822), MANY).unwrap() => want[..]);
    }
}

#[fuse]
fn of_each_kind(
    device: &Device,
    random: &mut gpu_fuse::Random,
    n: usize,
) -> (Matrix<f32>, Vector<f64>, Vector<u64>, Vector<f16>, f32, Vector<f32>) {
    let mut walk = zeros([n]);
    for _ in 0..3 {
        walk += random.uniform([n]) * random.uniform([]);
    }
    (random.uniform([n, 3]).t(), random.uniform([n]), random.bits([n]), random.uniform([n]), random.uniform([]), walk)
}

#[test]
fn every_device_gives_the_same_numbers() {
    use crate::support::Outputs;
    for n in each([0, 1, 7, MANY]) {
        let draw = |device: &Device| {
            let mut random = Random::with_stream(5, 6);
            let calls = [(); 2].map(|()| of_each_kind(device, &mut random, n).unwrap());
            calls.map(|results| Vec::from_iter(results.list().iter().map(|result| result.texts())))
        };
        let want = draw(&Device::cpu());
        assert_ne!(want[0][4], want[1][4], "each call draws anew");
        devices().for_each(|device| assert!(draw(&device) == want));
    }
}

#[fuse]
fn read_twice(ones: &Matrix<f32>, random: &mut gpu_fuse::Random) -> (Matrix<f32>, Vector<f32>, f32) {
    let r = random.normal([MANY]);
    (
        random.uniform([4]) * ones,
        r - r.flip(0).flip(0),
        sum(r[1..]) - sum(r.roll_axis(0, -1)[..-1]) + r[7] - r.flip(0)[-8],
    )
}

#[test]
fn one_draw_read_twice_is_the_same() {
    for device in devices() {
        let (rows, zeros, zero) =
            read_twice(&Matrix::from_shape(&device, [3, 4], &[1.0; 12]).unwrap(), &mut Random::new(1)).unwrap();
        let rows = rows.to_vec().unwrap();
        assert!(rows.chunks(4).all(|row| row == &rows[..4]) && rows[0] != rows[1], "{rows:?}");
        expect!(zeros => [0.0; MANY][..]);
        assert!(zero.abs() < 1e-3, "{zero}");
    }
}

#[fuse]
mod moments {
    use super::*;

    fn powers<T: Float>(x: &Vector<T>) -> Vector<f64> {
        let x = x as f64;
        [mean(x), mean(x * x), mean(x.powi(3)), mean(x.powi(4)), min(x), max(x)]
    }

    pub fn of<T: Float>(like: &Vector<T>, random: &mut gpu_fuse::Random, n: usize) -> (Vector<f64>, Vector<f64>) {
        (powers(random.uniform([n]) * like[0]), powers(random.normal([n]) * like[0]))
    }
}

/// The simulator takes minutes over what a processor does in a second.
fn samples(device: &Device, wanted: usize) -> usize {
    if *device == Device::cpu() { wanted } else { 40_000 }
}

#[test]
fn the_moments_are_those_of_the_distributions() {
    for device in devices() {
        let n = samples(&device, 2_000_000);
        let single = moments::of(&vector(&device, &[1.0f32]), &mut Random::new(1), n).unwrap();
        let double = moments::of(&vector(&device, &[1.0f64]), &mut Random::new(2), n).unwrap();
        for (uniform, normal) in [single, double] {
            let [uniform, normal] = [uniform, normal].map(|moments| moments.to_vec().unwrap());
            // Each has its expected value, and the variance of one sample.
            let of_uniform = (1..5).map(|k| (1.0 / f64::from(k + 1), 1.0 / f64::from(2 * k + 1)));
            let of_normal = [(0.0, 1.0), (1.0, 2.0), (0.0, 15.0), (3.0, 96.0)];
            for (got, (want, variance)) in uniform.iter().zip(of_uniform).chain(normal.iter().zip(of_normal)) {
                assert!((got - want).abs() < 4.0 * (variance / n as f64).sqrt(), "{uniform:?} {normal:?}");
            }
            assert!(uniform[4] >= 0.0 && uniform[5] < 1.0 && normal[4] < -3.5 && normal[5] > 3.5);
        }
    }
}

#[fuse]
fn beyond(device: &Device, random: &mut gpu_fuse::Random, n: usize) -> Vector<usize> {
    let size = abs(random.normal::<f64>([n]));
    [count_true(size > 3.0), count_true(size > 4.0), count_true(size > 5.0)]
}

#[test]
fn the_tails_have_their_share() {
    for device in devices() {
        let n = samples(&device, 100_000_000);
        let counts = beyond(&device, &mut Random::new(3), n).unwrap().to_vec().unwrap();
        for (&count, chance) in counts.iter().zip([2.6998e-3, 6.3342e-5, 5.7330e-7]) {
            let want = chance * n as f64;
            assert!((count as f64 - want).abs() < 3.5 * want.sqrt() + 1.0, "{counts:?} of {n}");
        }
    }
}

#[fuse]
fn correlations(device: &Device, a: &mut gpu_fuse::Random, b: &mut gpu_fuse::Random, n: usize) -> Vector<f32> {
    let (x, y, again) = (a.normal([n]), b.normal([n]), a.normal([n]));
    let squares = (x * x - 1.0) * 0.5f32.sqrt();
    [
        mean(x * y),
        mean(x * again),
        mean(x * x.roll_axis(0, 1)),
        mean(x * x.roll_axis(0, 32)),
        mean(squares * squares.roll_axis(0, 1)),
    ]
}

#[test]
fn seeds_streams_places_and_neighbours_are_uncorrelated() {
    for device in devices() {
        let n = samples(&device, 1_000_000);
        let mut ahead = Random::new(7);
        words(&device, &mut ahead, 1).unwrap();
        for mut other in [Random::new(8), Random::with_stream(7, 1), ahead] {
            let got = correlations(&device, &mut Random::new(7), &mut other, n).unwrap().to_vec().unwrap();
            assert!(got.iter().all(|r| r.abs() < 5.0 / (n as f32).sqrt()), "{got:?}");
        }
    }
}

#[fuse]
mod walks {
    use super::*;

    fn step(x: &mut Vector<f32>, random: &mut gpu_fuse::Random) {
        *x += random.normal(x.shape());
    }

    /// Each is the sum of 100 steps.
    pub fn variances(device: &Device, random: &mut gpu_fuse::Random, n: usize) -> Vector<f32> {
        let (mut counted, mut nested, mut open) = (zeros([n]), zeros([n]), zeros([n]));
        for _ in 0..100 {
            counted += random.normal([n]);
        }
        for _ in 0..5 {
            for _ in (0..10).rev() {
                step(&mut nested, random);
                step(&mut nested, random);
            }
        }
        let mut left = 200;
        while left > 0 {
            left -= 1;
            if left % 2 == 0 {
                continue;
            }
            open += random.normal([n]);
        }
        [mean(counted * counted), mean(nested * nested), mean(open * open)]
    }

    pub struct Chain {
        pub at: Vector<f32>,
        pub random: gpu_fuse::Random,
    }

    impl Chain {
        #[fuse]
        pub fn advance(&mut self) {
            step(&mut self.at, &mut self.random);
        }
    }
}

#[test]
fn each_turn_of_a_loop_draws_anew() {
    for device in devices() {
        let got = walks::variances(&device, &mut Random::new(4), 1000).unwrap().to_vec().unwrap();
        assert!(got.iter().all(|variance| (82.0..118.0).contains(variance)), "{got:?}");
    }
}

#[test]
fn a_clone_repeats_and_a_field_advances() {
    for device in devices() {
        let mut chain = walks::Chain { at: vector(&device, &[0.0]), random: Random::new(1) };
        chain.advance().unwrap();
        let (first, mut twin) =
            (chain.at.get(0).unwrap(), walks::Chain { at: vector(&device, &[0.0]), random: chain.random.clone() });
        chain.advance().and(twin.advance()).unwrap();
        let second = twin.at.get(0).unwrap();
        assert!(first != second && chain.at.get(0) == Ok(first + second));
    }
}

#[fuse]
fn rejection(device: &Device, random: &mut gpu_fuse::Random) -> f64 {
    let mut x = random.uniform([]);
    while x < 0.99 {
        x = random.uniform([]);
    }
    x
}

#[test]
fn a_scalar_draw_ends_a_loop() {
    for device in devices() {
        assert!((0.99..1.0).contains(&rejection(&device, &mut Random::new(1)).unwrap()));
    }
}

#[fuse]
mod dropout {
    use gpu_fuse::Vector;

    /// It has no array.
    pub struct Dropout {
        pub chance: f32,
        pub random: gpu_fuse::Random,
    }

    impl Dropout {
        #[fuse]
        pub fn apply(&mut self, x: &Vector<f32>) -> Vector<f32> {
            if self.random.uniform(x.shape()) < self.chance { 0.0 } else { x / (1.0 - self.chance) }
        }
    }

    pub struct Layer {
        pub gain: Vector<f32>,
        pub dropout: Dropout,
    }

    pub fn forward(layer: &mut Layer) -> Vector<f32> {
        layer.dropout.apply(layer.gain)
    }
}

#[test]
fn a_struct_may_have_only_a_generator() {
    for device in devices() {
        let [mut alone, dropout] = [(); 2].map(|()| dropout::Dropout { chance: 0.75, random: Random::new(1) });
        let mut layer = dropout::Layer { gain: vector(&device, &[1.0; 1000]), dropout };
        let kept = alone.apply(&layer.gain).unwrap().to_vec().unwrap();
        assert!(kept.iter().all(|x| [0.0, 4.0].contains(x)) && (800.0..1200.0).contains(&kept.iter().sum::<f32>()));
        expect!(dropout::forward(&mut layer).unwrap() => kept[..]);
    }
}

#[fuse]
fn picked(rows: &Vector<usize>, random: &mut gpu_fuse::Random) -> (Matrix<f32>, Matrix<f32>, Vector<f32>, Matrix<f32>) {
    let r = random.uniform([3, 5]);
    (r, r[rows], r[rows[0]].roll_axis(0, 2), r.windows_axis(1, 2)[[1, rows]])
}

#[test]
fn a_draw_is_gathered_and_rolled_like_any_array() {
    for device in devices() {
        let (all, rows, rolled, windows) = picked(&vector(&device, &[2, 0]), &mut Random::new(1)).unwrap();
        let r = all.to_vec().unwrap();
        assert_eq!(rows.to_vec().unwrap(), [&r[10..], &r[..5]].concat());
        assert_eq!(rolled.to_vec().unwrap(), [&r[13..], &r[10..13]].concat());
        assert_eq!(windows.to_vec().unwrap(), [r[7], r[8], r[5], r[6]]);
    }
}

#[fuse]
fn after_the_least(
    x: &Matrix<f64>,
    random: &mut gpu_fuse::Random,
    rows: usize,
) -> (Matrix<f64>, f64, Vector<f64>, Vector<f64>) {
    let r = random.uniform::<f64>([rows, 3]);
    let chosen = r[[argmin(r[[.., 0]]), 1]];
    (r, chosen, x[[0, ..]] * chosen, x[[.., (4.0 * chosen) as usize..]].sum_axis(1))
}

#[test]
fn one_element_of_a_draw_waits_for_the_reduction_that_picks_it() {
    for (device, rows) in devices().flat_map(|device| [(device.clone(), 5), (device, 30_000)]) {
        let x = Matrix::full(&device, [2, 4], 1.0).unwrap();
        let (all, chosen, scaled, tails) = after_the_least(&x, &mut Random::new(4), rows).unwrap();
        let all = all.to_vec().unwrap();
        let expected = all.chunks(3).min_by(|a, b| a[0].total_cmp(&b[0])).unwrap()[1];
        assert_eq!(chosen, expected);
        assert_eq!(scaled.to_vec().unwrap(), [expected; 4]);
        assert_eq!(tails.to_vec().unwrap(), [4.0 - (4.0 * expected).floor(); 2]);
    }
}
