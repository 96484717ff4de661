//! Conjugate gradients on a matrix that is split by rows over MPI ranks, each with a device of its own.
//!
//! The argument is a Matrix Market file, or the side of a grid on which to solve a Poisson problem.

#[path = "../../common/mod.rs"]
mod common;
mod device;
mod halo;
mod kernel;
#[path = "../../cg/load.rs"]
mod load;
#[path = "../../cg/market.rs"]
mod market;
mod rows;
mod solver;

use common::Outcome;
use halo::Halo;
use mpi::Threading;
use mpi::collective::SystemOperation;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use solver::{Solution, System};
use std::fmt::Display;

const TOLERANCE: f64 = 1e-8;

fn main() {
    // The CPU back end has threads, but only this one calls MPI.
    let (universe, _) = mpi::initialize_with_threading(Threading::Funneled).expect("nothing else starts MPI");
    std::panic::set_hook(Box::new(|panic| end_job(panic)));
    let world = universe.world();
    run(&world).unwrap_or_else(|error| end_job(error));
    // Rank 0 gives the verdict, and can end the job cleanly only while the others have not begun to leave MPI.
    world.barrier();
}

/// Ends every rank. One that only returned would wait for the others as it left MPI, while they waited for its messages.
fn end_job(cause: impl Display) -> ! {
    let world = SimpleCommunicator::world();
    // One write, so that the lines of several ranks do not mix.
    let line = format!("error on rank {}: {cause}\n", world.rank());
    eprint!("{line}");
    world.abort(1)
}

/// Solves a system whose solution is all ones.
fn run(world: &SimpleCommunicator) -> Outcome {
    let Some(mut rows) = rows::of_command_line(world)? else { return Ok(()) };
    let device = device::of_this_rank(world)?;
    let halo = Halo::new(world, &mut rows);
    let (a, unknowns) = (rows.matrix, rows.unknowns);
    println!("rank {} has {} rows and a halo of {}, on {device}", world.rank(), a.rows(), halo.len());
    let system = System { world, b: a.times(&vec![1.0; a.rows() + halo.len()]), a, halo };

    // On a GPU, the first iteration compiles the kernels, which should not be timed.
    system.solve(&device, TOLERANCE, 1)?;
    let Solution { x, iterations, times } = system.solve(&device, TOLERANCE, 100 + 10 * unknowns)?;
    // The solver's arrays have gone back to this process's pool. Other ranks on the same GPU may need that memory.
    device.trim()?;

    let (residual, [scale]) = (system.residual(&x), system.sum([system.b.iter().map(|b| b.abs()).sum()]));
    let (own_error, mut error) = (x.iter().fold(0.0, |worst, x| (x - 1.0).abs().max(worst)), 0.0);
    world.all_reduce_into(&own_error, &mut error, SystemOperation::max());
    if world.rank() > 0 {
        return Ok(());
    }
    if scale == 0.0 {
        return Err("every row sums to zero, so the matrix is singular".into());
    }
    // The solver's own residual is updated and not recomputed, so rounding leaves the true one a little larger.
    if residual.is_nan() || residual > 2.0 * TOLERANCE {
        let cause = "the matrix is not positive definite, or is too ill-conditioned";
        return Err(
            format!("no convergence: the residual is {residual:.1e} after {iterations} iterations; {cause}").into()
        );
    }
    let [total, halo, sums] = [times.total, times.halo, times.sums].map(|time| time.div_f64(iterations as f64));
    println!(
        "{unknowns} unknowns: {iterations} iterations, relative residual {residual:.1e}, max |x - 1| = {error:.1e}"
    );
    println!("an iteration takes {total:.2?}, with {halo:.2?} in the halo exchange and {sums:.2?} in all-reduces");
    Ok(())
}
