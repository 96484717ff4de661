//! Chooses how a matrix product is computed. `header/product.cuh` has the code.

use super::key::DomainConfig;
use crate::contract::{Collective, DomainKind};
use crate::kernel::Arguments;
use crate::kernel::plan::Domain;

/// A block of the default size has a tile of so many rows, and of so many columns for each that a thread has.
const TILE: [u64; 2] = [128, 16];
/// A tile takes about a quarter of the instructions for each multiply-add, and an eighth of the loads. So it pays
/// while one in so many of its elements is wanted.
const SPARSEST: u64 = 8;
/// With so many wide tiles, every multiprocessor of a large GPU has one.
const MANY_TILES: u64 = 128;
/// A thread does about so many multiply-adds in the time that it takes one element of a sweep.
const TERMS_OF_AN_ELEMENT: u64 = 16;

/// How many columns of a tile each thread has in the product whose results are the domain `index`, or 1 for no tiles.
pub(super) fn columns(arguments: &Arguments, index: usize) -> u8 {
    let domain = &arguments.plan.domains[index];
    let &[n, m, ..] = arguments.extents(domain) else { unreachable!("it has matrices") };
    let covered = |columns: u64| m.next_multiple_of(TILE[0]).saturating_mul(n.next_multiple_of(TILE[1] * columns));
    // Wider elements need wider tiles, to load as few bytes.
    let is_large = arguments.count(domain) >= MANY_TILES * TILE[0] * TILE[1] * 8
        || domain.uses.iter().any(|it| arguments.size(it) == 8);
    match covered(4) / SPARSEST {
        least if m * n <= least => 1,
        _ if is_large && covered(8) == covered(4) => 8,
        _ => 4,
    }
}

pub(super) fn is_tiled(key: &[u8], domain: &Domain) -> bool {
    domain.kind == DomainKind::Results(Collective::Product) && DomainConfig::read(key, domain).unroll > 1
}

/// The work of that product, in elements of a sweep.
pub(super) fn work(arguments: &Arguments, index: usize) -> u64 {
    let terms = arguments.plan.children(index).map(|(_, terms)| arguments.count(terms)).sum::<u64>();
    arguments.count(&arguments.plan.domains[index]).saturating_mul(terms / TERMS_OF_AN_ELEMENT + 1)
}
