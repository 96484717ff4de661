//! The work on which `tune` judges each of the library's numbers.

use crate::workloads::*;
use Size::{Large, Near, Part};
use gpu_fuse::__private::Tunable;

pub type Case = (Workload, Size);

#[derive(Clone, Copy)]
pub enum Size {
    Large,
    /// A large call's, divided by this.
    Part(usize),
    /// This many elements, for a threshold that lies near there, unless that is more than a large call's.
    Near(usize),
}

/// The weightiest number comes first. To exempt one from the sweep, give it no cases.
#[rustfmt::skip]
const SWEEPS: &[(&str, &[Case])] = &[
    ("grid_threads", &[(PROJECT, Near(1 << 16)), (PROJECT, Large), (LOOP, Part(16)), (STENCIL, Large), (RMS_NORM, Large)]),
    ("map_threads", &[(MAP, Large), (rows(256), Large), (half_rows(4096), Large), (TRANSPOSE, Large)]),
    ("vector_unroll", &[(MAP, Large), (PROJECT, Large), (SUM, Large), (half_rows(4096), Large)]),
    ("row_elements", &[(half_rows(4096), Large), (RMS_NORM, Large), (rows(256), Large), (product(4096), Large)]),
    ("block_elements", &[(LOOP, Near(1 << 11)), (LOOP, Near(1 << 13)), (PROJECT, Near(1 << 14)), (PROJECT, Near(1 << 16))]),
    ("grid_blocks", &[(PROJECT, Large), (SOFTMAX, Part(16)), (LOOP, Part(16)), (CUMSUM, Large)]),
    ("batch_bytes", &[(MAP, Large), (PROJECT, Large), (RMS_NORM, Large)]),
    ("scalar_unroll", &[(STENCIL, Large), (half_rows(50257), Large), (columns(1024), Large)]),
    ("replicated_elements", &[(TRACE, Near(1 << 16)), (TRACE, Near(1 << 20)), (TRACE, Near(1 << 22))]),
    ("holding_ratio", &[(SOFTMAX, Part(2)), (SOFTMAX, Large), (LOOP, Large)]),
    ("short_row", &[(rows(16), Part(4)), (rows(64), Part(4)), (rows(256), Large)]),
    ("split_trips", &[(product(1 << 14), Near(1 << 18)), (product(1 << 17), Near(1 << 21)), (columns(1024), Large)]),
];

/// For a number that has no line above.
const GENERAL: &[Case] = &[(MAP, Large), (PROJECT, Large), (half_rows(4096), Large), (LOOP, Part(16))];

/// Each of the table's numbers, with its cases, in the order of the sweep.
pub fn plan(table: &[Tunable]) -> Vec<(&Tunable, &'static [Case])> {
    let line = |number: &Tunable| SWEEPS.iter().position(|&(name, _)| name == number.name);
    let mut numbers = Vec::from_iter(table);
    numbers.sort_by_key(|number| line(number).unwrap_or(usize::MAX));
    let cases = |number| line(number).map_or(GENERAL, |line| SWEEPS[line].1);
    numbers.into_iter().map(|number| (number, cases(number))).filter(|(_, cases)| !cases.is_empty()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use gpu_fuse::__private::TUNABLES;

    #[test]
    fn every_line_names_a_number_of_the_library() {
        for (name, _) in SWEEPS {
            assert!(TUNABLES.iter().any(|number| number.name == *name), "`tuning!` has no row `{name}`");
        }
    }

    #[test]
    fn a_number_with_no_line_is_swept_last_on_the_general_cases() {
        let table = ["new", SWEEPS[1].0, SWEEPS[0].0].map(|name| Tunable { name, default: 2, allowed: 1..=4 });
        let planned: Vec<_> = plan(&table).iter().map(|(number, cases)| (number.name, cases.len())).collect();
        let line = |k: usize| (SWEEPS[k].0, SWEEPS[k].1.len());
        assert_eq!(planned, [line(0), line(1), ("new", GENERAL.len())]);
    }
}
