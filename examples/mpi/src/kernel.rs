//! What a rank computes between two exchanges: three launches an iteration.
//!
//! The direction `p` has the rank's own elements, and then its halo: those of other ranks that its rows refer to.

pub use steps::*;

#[gpu_fuse::fuse]
mod steps {
    use gpu_fuse::Vector;

    /// One rank's rows of the system, and of the solver's vectors.
    pub struct Part {
        pub offsets: Vector<u32>,
        /// Places in `p`.
        pub columns: Vector<u32>,
        pub values: Vector<f64>,
        pub diagonal: Vector<f64>,
        /// The places in `p` that other ranks need.
        pub wanted: Vector<u32>,
        pub x: Vector<f64>,
        pub r: Vector<f64>,
        pub p: Vector<f64>,
        pub ap: Vector<f64>,
    }

    impl Part {
        /// Turns the direction, and gives the elements of it that other ranks need.
        #[fuse]
        pub fn turn(&mut self, beta: f64) -> Vector<f64> {
            let n = self.r.len();
            self.p[..n] = self.r / self.diagonal + beta * self.p[..n];
            self.p[self.wanted]
        }

        /// Multiplies the direction, and gives this rank's share of `p·Ap`.
        #[fuse]
        pub fn multiply(&mut self) -> f64 {
            self.ap = segment_sum(self.values * self.p[self.columns], self.offsets);
            dot(self.p[..self.r.len()], self.ap)
        }

        /// Steps along the direction, and gives this rank's shares of `r·z` and `r·r`.
        #[fuse]
        pub fn advance(&mut self, alpha: f64) -> (f64, f64) {
            self.x += alpha * self.p[..self.r.len()];
            self.r -= alpha * self.ap;
            (dot(self.r, self.r / self.diagonal), dot(self.r, self.r))
        }
    }
}
