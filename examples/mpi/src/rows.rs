//! Splits a matrix by rows, so that each rank has one run of them.

use crate::common::sparse::Csr;
use crate::common::{Args, Outcome};
use crate::load;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use std::ops::Range;
use std::path::Path;

const SOURCE: &str = "FILE.mtx | SIDE";
/// Five entries for each point of such a grid can still be counted in a `u32`.
const LARGEST_SIDE: usize = 29_000;

/// One rank's rows.
pub struct Rows {
    /// Its columns count over the whole matrix.
    pub matrix: Csr,
    /// The whole matrix's.
    pub unknowns: usize,
}

/// The rows that belong to a rank. There may be none.
pub fn share(world: &SimpleCommunicator, rank: i32, unknowns: usize) -> Range<usize> {
    let start = |rank: i32| unknowns * rank as usize / world.size() as usize;
    start(rank)..start(rank + 1)
}

/// This rank's rows of the matrix that the command line names, or `None` if that asks for help.
///
/// Only rank 0 reads the arguments and the file. So a mistake is reported once, and the nodes need share no disk.
pub fn of_command_line(world: &SimpleCommunicator) -> Outcome<Option<Rows>> {
    let (mut side, mut whole) = (0, None);
    if world.rank() == 0
        && let Some(args) = Args::read(&[SOURCE])?
    {
        match args.get(SOURCE).map(Path::new) {
            Some(path) if !load::is_number(path) => whole = Some(load::matrix(path)?),
            _ => side = args.size(SOURCE, 100, 1..=LARGEST_SIDE)?,
        }
    }
    let mut sizes = [side, whole.as_ref().map_or(side * side, Csr::rows)];
    world.process_at_rank(0).broadcast_into(&mut sizes[..]);

    let [side, unknowns] = sizes;
    let matrix = match whole {
        _ if unknowns == 0 => return Ok(None),
        _ if side > 0 => Csr::poisson_rows(side, share(world, world.rank(), unknowns)),
        Some(whole) => hand_out(world, &whole),
        None => receive(world),
    };
    Ok(Some(Rows { matrix, unknowns }))
}

/// Sends every other rank its rows, and gives those of rank 0.
fn hand_out(world: &SimpleCommunicator, whole: &Csr) -> Csr {
    let part = |rank| {
        let rows = share(world, rank, whole.rows());
        let offsets = &whole.offsets[rows.start..=rows.end];
        let entries = offsets[0] as usize..offsets[rows.len()] as usize;
        Csr {
            offsets: offsets.iter().map(|offset| offset - offsets[0]).collect(),
            columns: whole.columns[entries.clone()].to_vec(),
            values: whole.values[entries].to_vec(),
        }
    };
    for rank in 1..world.size() {
        let (Csr { offsets, columns, values }, receiver) = (part(rank), world.process_at_rank(rank));
        receiver.send(&offsets);
        receiver.send(&columns);
        receiver.send(&values);
    }
    part(0)
}

fn receive(world: &SimpleCommunicator) -> Csr {
    let sender = world.process_at_rank(0);
    Csr { offsets: sender.receive_vec().0, columns: sender.receive_vec().0, values: sender.receive_vec().0 }
}
