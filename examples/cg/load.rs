//! Loads a matrix that conjugate gradients can solve.

use crate::common::Outcome;
use crate::common::sparse::Csr;
use crate::market;
use std::path::Path;

/// Whether an argument is meant as a size, and not as a file.
pub fn is_number(argument: &Path) -> bool {
    argument.to_string_lossy().parse::<f64>().is_ok()
}

/// Reads a Matrix Market file. An error names it.
pub fn matrix(path: &Path) -> Outcome<Csr> {
    let read = || suitable(market::parse(&std::fs::read(path)?)?);
    Ok(read().map_err(|error| format!("{}: {error}", path.display()))?)
}

/// Refuses a matrix that plainly is not symmetric positive definite.
pub fn suitable(market::Matrix { rows, columns, entries }: market::Matrix) -> Outcome<Csr> {
    let refuse =
        |flaw: String| Err(format!("{flaw}; conjugate gradients needs a symmetric positive definite matrix").into());
    if rows != columns || rows == 0 {
        return refuse(format!("the matrix is {rows} by {columns}"));
    }
    // Tested first, so that a size line alone cannot claim gigabytes.
    if entries.len() < rows {
        return refuse(format!("{} entries cannot fill a diagonal of {rows}", entries.len()));
    }
    let a = Csr::new(rows, entries);
    for i in 0..rows {
        if a.get(i, i) <= 0.0 {
            return refuse(format!("the diagonal has {} in row {}", a.get(i, i), i + 1));
        }
        if let Some((j, value)) = a.row(i).find(|&(j, value)| (value - a.get(j, i)).abs() > 1e-12 * value.abs()) {
            return refuse(format!("entry ({0}, {1}) is {value} but ({1}, {0}) is {2}", i + 1, j + 1, a.get(j, i)));
        }
    }
    Ok(a)
}
