//! Sparse matrices, as compressed rows.

use gpu_fuse::{Device, Vector};
use std::ops::Range;

/// A row, a column and a value.
pub type Entry = (u32, u32, f64);

/// Row `i` has the entries `offsets[i]..offsets[i + 1]`, in order of column.
pub struct Csr {
    pub offsets: Vec<u32>,
    pub columns: Vec<u32>,
    pub values: Vec<f64>,
}

impl Csr {
    /// Entries at the same place are summed.
    pub fn new(rows: usize, mut entries: Vec<Entry>) -> Self {
        entries.sort_by_key(|&(i, j, _)| (i, j));
        let mut matrix = Csr { offsets: vec![0; rows + 1], columns: Vec::new(), values: Vec::new() };
        for place in entries.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)) {
            matrix.offsets[place[0].0 as usize + 1] += 1;
            matrix.columns.push(place[0].1);
            matrix.values.push(place.iter().map(|entry| entry.2).sum());
        }
        (0..rows).for_each(|i| matrix.offsets[i + 1] += matrix.offsets[i]);
        matrix
    }

    /// The five-point Laplacian of a square grid.
    pub fn poisson(side: usize) -> Self {
        Self::poisson_rows(side, 0..side * side)
    }

    /// Some of its rows.
    pub fn poisson_rows(side: usize, rows: Range<usize>) -> Self {
        let mut matrix = Csr { offsets: vec![0], columns: Vec::new(), values: Vec::new() };
        for i in rows {
            let (above, below) = (i.checked_sub(side), (i + side < side * side).then_some(i + side));
            let (left, right) = ((i % side > 0).then(|| i - 1), (i % side < side - 1).then_some(i + 1));
            for j in [above, left, Some(i), right, below].into_iter().flatten() {
                matrix.columns.push(j as u32);
                matrix.values.push(if j == i { 4.0 } else { -1.0 });
            }
            matrix.offsets.push(matrix.columns.len() as u32);
        }
        matrix
    }

    pub fn rows(&self) -> usize {
        self.offsets.len() - 1
    }

    /// The columns and values of row `i`.
    #[inline]
    pub fn row(&self, i: usize) -> impl Iterator<Item = (usize, f64)> {
        let span = self.offsets[i] as usize..self.offsets[i + 1] as usize;
        self.columns[span.clone()].iter().zip(&self.values[span]).map(|(&j, &value)| (j as usize, value))
    }

    pub fn get(&self, i: usize, j: usize) -> f64 {
        let start = self.offsets[i] as usize;
        let place = self.columns[start..self.offsets[i + 1] as usize].binary_search(&(j as u32));
        place.map_or(0.0, |place| self.values[start + place])
    }

    pub fn diagonal(&self) -> Vec<f64> {
        (0..self.rows()).map(|i| self.get(i, i)).collect()
    }

    #[inline]
    pub fn row_times(&self, i: usize, x: &[f64]) -> f64 {
        self.row(i).map(|(j, value)| value * x[j]).sum()
    }

    pub fn times(&self, x: &[f64]) -> Vec<f64> {
        (0..self.rows()).map(|i| self.row_times(i, x)).collect()
    }

    /// The offsets, columns and values.
    pub fn to_device(&self, device: &Device) -> gpu_fuse::Result<(Vector<u32>, Vector<u32>, Vector<f64>)> {
        let indices = |data| Vector::from_slice(device, data);
        Ok((indices(&self.offsets)?, indices(&self.columns)?, Vector::from_slice(device, &self.values)?))
    }
}
