//! The halo exchange: each rank fetches the elements of a vector that its rows refer to and other ranks own.

use crate::rows::{Rows, share};
use mpi::request::multiple_scope;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;

/// Ranks in ascending order, each with the length of its message.
type Neighbours = Vec<(i32, usize)>;

/// Who sends what to whom. It is worked out once.
pub struct Halo {
    /// This rank's elements that others need, in the order in which they are sent.
    pub wanted: Vec<u32>,
    receivers: Neighbours,
    senders: Neighbours,
}

impl Halo {
    /// Also renumbers the columns: first come the rank's own elements, and then its halo.
    pub fn new(world: &SimpleCommunicator, rows: &mut Rows) -> Self {
        let own = share(world, world.rank(), rows.unknowns);
        let is_own = |column: u32| own.contains(&(column as usize));
        let mut needed = Vec::from_iter(rows.matrix.columns.iter().copied().filter(|&column| !is_own(column)));
        needed.sort_unstable();
        needed.dedup();
        let place = |column: usize| needed.partition_point(|&other| (other as usize) < column);
        for column in &mut rows.matrix.columns {
            *column =
                if is_own(*column) { *column as usize - own.start } else { own.len() + place(*column as usize) } as u32;
        }

        let shares = (0..world.size()).map(|rank| share(world, rank, rows.unknowns));
        let incoming = Vec::from_iter(shares.map(|share| place(share.end) - place(share.start)));
        let mut outgoing = vec![0; incoming.len()];
        world.all_to_all_into(&incoming, &mut outgoing);
        let mut wanted = vec![0; outgoing.iter().sum()];
        let [senders, receivers] =
            [incoming, outgoing].map(|lens| (0..).zip(lens).filter(|&(_, len)| len > 0).collect());

        // The lists of what is needed travel the other way.
        swap(world, (&senders, &needed), (&receivers, &mut wanted));
        wanted.iter_mut().for_each(|column| *column -= own.start as u32);
        Halo { wanted, receivers, senders }
    }

    /// How many elements this rank fetches.
    pub fn len(&self) -> usize {
        self.senders.iter().map(|(_, len)| len).sum()
    }

    /// Sends the values of the [wanted](Self::wanted) elements, and gives those of this rank's halo.
    pub fn exchange(&self, world: &SimpleCommunicator, wanted: &[f64]) -> Vec<f64> {
        let mut halo = vec![0.0; self.len()];
        swap(world, (&self.receivers, wanted), (&self.senders, &mut halo));
        halo
    }
}

/// Starts every message before it waits for any, so that no two ranks wait for each other.
fn swap<T: Equivalence>(
    world: &SimpleCommunicator,
    (receivers, mut outgoing): (&Neighbours, &[T]),
    (senders, mut incoming): (&Neighbours, &mut [T]),
) {
    multiple_scope(senders.len() + receivers.len(), |scope, requests| {
        for &(rank, len) in senders {
            let message = incoming.split_off_mut(..len).expect("room for every message");
            requests.add(world.process_at_rank(rank).immediate_receive_into(scope, message));
        }
        for &(rank, len) in receivers {
            let message = outgoing.split_off(..len).expect("the values of every message");
            requests.add(world.process_at_rank(rank).immediate_send(scope, message));
        }
        requests.wait_all(&mut Vec::new());
    });
}
