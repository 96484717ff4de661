//! A random web, in which a few pages get most of the links.

use crate::common::Random;
use crate::common::sparse::Csr;

pub struct Web {
    /// Entry `(i, j)` is the share of page `j`'s links that lead to page `i`.
    pub links: Csr,
    /// Which pages have no links.
    pub dead_end: Vec<bool>,
}

impl Web {
    pub fn random(pages: usize) -> Self {
        let mut random = Random::default();
        let (mut entries, mut dead_end) = (Vec::new(), Vec::new());
        for source in 0..pages as u32 {
            let count = random.below(16);
            dead_end.push(count == 0);
            let targets = (0..count).map(|_| (random.unit().powi(4) * pages as f64) as u32);
            entries.extend(targets.map(|target| (target, source, 1.0 / count as f64)));
        }
        Web { links: Csr::new(pages, entries), dead_end }
    }

    /// One step of PageRank in plain code, as a reference. A reader follows a link with the probability `damping`.
    pub fn surf(&self, rank: &[f64], damping: f64) -> Vec<f64> {
        // The ranks sum to 1, so whatever does not follow a link is spread evenly.
        let followed = self.links.times(rank);
        let rest = (1.0 - damping * followed.iter().sum::<f64>()) / rank.len() as f64;
        followed.iter().map(|followed| damping * followed + rest).collect()
    }
}
