//! Conjugate gradients over all the ranks, with the diagonal as the preconditioner.

use crate::common::sparse::Csr;
use crate::halo::Halo;
use crate::kernel::Part;
use gpu_fuse::{Device, Result, Vector};
use mpi::collective::SystemOperation;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use std::time::{Duration, Instant};

/// One rank's share of `A x = b`. The halo has numbered the columns.
pub struct System<'a> {
    pub world: &'a SimpleCommunicator,
    pub halo: Halo,
    pub a: Csr,
    pub b: Vec<f64>,
}

pub struct Solution {
    /// This rank's elements.
    pub x: Vec<f64>,
    pub iterations: usize,
    pub times: Times,
}

/// Where this rank's time went. A wait for a slower rank counts with the exchange that it waits in.
#[derive(Default)]
pub struct Times {
    pub total: Duration,
    pub halo: Duration,
    pub sums: Duration,
}

impl System<'_> {
    /// Iterates until `‖r‖ ≤ tolerance ‖b‖`, or `limit` times.
    pub fn solve(&self, device: &Device, tolerance: f64, limit: usize) -> Result<Solution> {
        let (mut part, n, mut times) = (self.upload(device)?, self.b.len(), Times::default());
        let start = Instant::now();

        // Every rank gets the same sums, so they all leave the loop together.
        let [mut rz, mut rr] = self.sum(part.advance(0.0)?.into());
        let (goal, mut beta, mut iterations) = (tolerance * tolerance * rr, 0.0, 0);
        while rr > goal && iterations < limit {
            let wanted = part.turn(beta)?.to_vec()?;
            let halo = timed(&mut times.halo, || self.halo.exchange(self.world, &wanted));
            part.p.slice_mut(n..)?.copy_from_slice(&halo)?;

            let share = part.multiply()?;
            let [pap] = timed(&mut times.sums, || self.sum([share]));

            let shares = part.advance(rz / pap)?;
            let [next_rz, next_rr] = timed(&mut times.sums, || self.sum(shares.into()));
            (beta, rz, rr) = (next_rz / rz, next_rz, next_rr);
            iterations += 1;
        }
        times.total = start.elapsed();
        Ok(Solution { x: part.x.to_vec()?, iterations, times })
    }

    /// `‖b - A x‖ / ‖b‖`, by plain loops on the host.
    pub fn residual(&self, x: &[f64]) -> f64 {
        let wanted = Vec::from_iter(self.halo.wanted.iter().map(|&i| x[i as usize]));
        let ax = self.a.times(&[x, &self.halo.exchange(self.world, &wanted)].concat());
        let [rr, bb] = self
            .sum([self.b.iter().zip(ax).map(|(b, ax)| (b - ax) * (b - ax)).sum(), self.b.iter().map(|b| b * b).sum()]);
        (rr / bb).sqrt()
    }

    /// Adds up the ranks' shares.
    pub fn sum<const N: usize>(&self, shares: [f64; N]) -> [f64; N] {
        let mut sums = [0.0; N];
        self.world.all_reduce_into(&shares[..], &mut sums[..], SystemOperation::sum());
        sums
    }

    fn upload(&self, device: &Device) -> Result<Part> {
        let (n, (offsets, columns, values)) = (self.b.len(), self.a.to_device(device)?);
        // The renumbered columns are out of order, so the diagonal is looked for entry by entry.
        let diagonal = (0..n).map(|i| self.a.row(i).find(|&(j, _)| j == i).map_or(0.0, |(_, value)| value));
        Ok(Part {
            offsets,
            columns,
            values,
            diagonal: Vector::from_slice(device, &Vec::from_iter(diagonal))?,
            wanted: Vector::from_slice(device, &self.halo.wanted)?,
            x: Vector::zeros(device, [n])?,
            r: Vector::from_slice(device, &self.b)?,
            p: Vector::zeros(device, [n + self.halo.len()])?,
            ap: Vector::zeros(device, [n])?,
        })
    }
}

fn timed<T>(total: &mut Duration, work: impl FnOnce() -> T) -> T {
    let start = Instant::now();
    let result = work();
    *total += start.elapsed();
    result
}
