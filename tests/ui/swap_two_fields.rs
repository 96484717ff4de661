use gpu_fuse::fuse;

#[fuse]
mod wave {
    use gpu_fuse::Vector;

    pub struct State {
        pub old: Vector<f32>,
        pub new: Vector<f32>,
    }

    pub fn run(state: &mut State, steps: usize) {
        for _ in 0..steps {
            state.old = 2.0 * state.new - state.old;
            std::mem::swap(&mut state.old, &mut state.new);
        }
    }
}

fn main() {}
