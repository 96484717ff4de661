//! Structs that have arrays: as parameters, `self`, locals and results.

use crate::support::{MANY, devices, noise, upload, vector};
use gpu_fuse::{Device, Matrix, Scalar, fuse};

#[fuse]
mod particles {
    use gpu_fuse::{Float, Matrix, Scalar, Vector, View};

    #[derive(Clone, Copy, PartialEq, Debug)]
    pub enum Wall {
        Open,
        Sticky,
    }

    #[derive(Debug)]
    pub struct State<T: Float> {
        pub x: Vector<T>,
        pub v: Vector<T>,
        pub dt: T,
    }

    pub struct World {
        pub name: String,
        pub state: State<f64>,
        pub time: Scalar<f64>,
        pub wall: Wall,
        pub unused: Matrix<f32>,
    }

    impl<T: Float> State<T> {
        #[fuse]
        pub fn step(&mut self) {
            self.v -= self.dt * self.x;
            self.x += self.dt * self.v;
        }

        #[fuse]
        pub fn energy(&self) -> T {
            (dot(self.x, self.x) + dot(self.v, self.v)) / 2.0
        }

        #[fuse]
        pub fn reversed(&self) -> Self {
            Self { v: -self.v, ..*self }
        }
    }

    pub fn run(world: &mut World, steps: usize) -> f64 {
        for _ in 0..steps {
            world.state.step();
            if world.wall == Wall::Sticky {
                world.state.x = max(world.state.x, 0.0);
            }
            world.time += world.state.dt;
        }
        world.state.energy() + world.name.len() as f64
    }

    fn derivative(state: &State<f64>) -> State<f64> {
        State { x: state.v, v: -state.x, dt: state.dt }
    }

    /// Euler's method, on a struct that exists only in the kernel.
    pub fn euler(x: &Vector<f64>, dt: f64, steps: usize) -> State<f64> {
        let mut state = State { x, v: zeros(x.shape()), dt };
        for _ in 0..steps {
            let State { x, v, .. } = derivative(&state);
            state = State { x: state.x + dt * x, v: state.v + dt * v, dt };
        }
        state
    }

    pub struct Pair(pub Vector<f32>, pub Vector<f32>);

    pub fn exchange(pair: &mut Pair) {
        (pair.0, pair.1) = (pair.1, pair.0);
    }

    pub fn larger(a: &Pair, b: &Pair) -> Pair {
        let best = if sum(a.0) > sum(b.0) { a } else { b };
        Pair(best.1, best.0)
    }

    pub struct Window<'a> {
        pub taps: &'a Vector<f32>,
        pub signal: View<'a, f32, 1>,
        pub out: &'a mut Vector<f32>,
    }

    pub fn filter(window: &mut Window) {
        *window.out = dot(window.signal.windows_axis(0, window.taps.len()), window.taps);
    }

    pub struct Padded {
        pub values: Vector<f32>,
        pub border: usize,
    }

    pub fn inner(padded: &Padded) -> Vector<f32> {
        padded.values[padded.border..padded.values.len() - padded.border]
    }

    /// It has no array.
    pub struct Gain {
        pub decibels: f32,
    }

    impl Gain {
        pub fn factor(&self) -> f32 {
            10f32.powf(self.decibels / 20.0)
        }

        #[fuse]
        pub fn apply(&self, x: &Vector<f32>) -> Vector<f32> {
            x * self.factor()
        }
    }

    pub fn amplify(gain: &Gain, x: &Vector<f32>) -> Vector<f32> {
        gain.apply(x) + gain.decibels
    }
}

use particles::*;

fn world(device: &Device, wall: Wall) -> World {
    let state = State { x: upload(device, &noise(MANY, 1)), v: upload(device, &noise(MANY, 2)), dt: 0.25 };
    // A field that no body uses may be anywhere.
    let unused = Matrix::zeros(&Device::cpu(), [2, 2]).unwrap();
    World { name: "box".into(), state, time: Scalar::new(device, 1.0).unwrap(), wall, unused }
}

#[test]
fn a_struct_is_updated_in_place() {
    for wall in [Wall::Open, Wall::Sticky] {
        let (mut x, mut v) = (noise(MANY, 1), noise(MANY, 2));
        for _ in 0..4 {
            v = &v - &x * 0.25;
            x = (&x + &v * 0.25).mapv(|x| if wall == Wall::Sticky { x.max(0.0) } else { x });
        }
        for device in devices() {
            let mut world = world(&device, wall);
            expect!(run(&mut world, 4).unwrap() => (x.dot(&x) + v.dot(&v)) / 2.0 + 3.0; 1e-12);
            assert_eq!(world.unused.shape(), [2, 2]);
            expect!((world.state.x, world.state.v, world.time) => x, v, 2.0);
        }
    }
}

#[test]
fn a_fused_method_is_a_kernel() {
    for device in devices() {
        let mut state = State { x: vector(&device, &[4.0f32]), v: vector(&device, &[5.0]), dt: 0.5 };
        state.step().unwrap();
        assert_eq!(state.energy(), Ok((5.5 * 5.5 + 9.0) / 2.0));
        let State { x, v, dt } = state.reversed().unwrap();
        expect!((x, v, dt) => [5.5][..], [-3.0][..], 0.5);
    }
}

#[test]
fn a_struct_is_a_local_and_a_result() {
    for device in devices() {
        let State { x, v, dt } = euler(&vector(&device, &[1.0, 2.0]), 0.5, 2).unwrap();
        expect!((x, v, dt) => [0.75, 1.5][..], [-1.0, -2.0][..], 0.5);
    }
}

#[test]
fn structs_are_exchanged_and_chosen() {
    for device in devices() {
        let mut pair = Pair(vector(&device, &[1.0, 2.0]), vector(&device, &[3.0, 4.0]));
        exchange(&mut pair).unwrap();
        let other = Pair(vector(&device, &[0.0, 0.0]), vector(&device, &[9.0, 9.0]));
        for Pair(a, b) in [larger(&pair, &other).unwrap(), larger(&other, &pair).unwrap()] {
            expect!((a, b) => [1.0, 2.0][..], [3.0, 4.0][..]);
        }
    }
}

#[test]
fn fields_may_be_borrowed() {
    for device in devices() {
        let (taps, signal) = (vector(&device, &[1.0, 10.0]), vector(&device, &[1.0, 2.0, 3.0]));
        let mut out = vector(&device, &[0.0; 2]);
        filter(&mut Window { taps: &taps, signal: signal.flip(0).unwrap(), out: &mut out }).unwrap();
        expect!(out => [23.0, 12.0][..]);
    }
}

#[test]
fn a_number_of_a_struct_is_on_the_host() {
    for device in devices() {
        expect!(inner(&Padded { values: vector(&device, &[1.0, 2.0, 3.0]), border: 1 }).unwrap() => [2.0][..]);
    }
}

#[test]
fn a_struct_with_no_array_is_a_host_value() {
    for device in devices() {
        let (gain, x) = (Gain { decibels: 20.0 }, vector(&device, &[1.0, 2.0]));
        expect!((gain.apply(&x).unwrap(), amplify(&gain, &x).unwrap()) => [10.0, 20.0][..], [30.0, 40.0][..]; 1e-6);
    }
}

#[test]
fn a_mismatch_names_the_fields() {
    for device in devices() {
        let mut state = State { x: vector(&device, &[4.0f32, 1.0]), v: vector(&device, &[5.0; 3]), dt: 0.5 };
        expect_error!(state.step() => ShapeMismatch, "self.x", "self.v", "structs.rs:");
    }
    if let Some(gpu) = crate::common::gpu() {
        let mut state = State { x: vector(&gpu, &[4.0f32]), v: vector(&Device::cpu(), &[5.0]), dt: 0.5 };
        expect_error!(state.step() => DeviceMismatch, "self.v");
    }
}
