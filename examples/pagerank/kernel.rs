use gpu_fuse::{Vector, fuse};

/// How likely a reader is to follow a link, and not to jump to any page.
pub const DAMPING: f64 = 0.85;

/// Iterates until the ranks change by at most `tolerance` in all. Returns them, and the number of iterations.
#[fuse]
pub fn pagerank(
    offsets: &Vector<u32>,
    sources: &Vector<u32>,
    shares: &Vector<f64>,
    dead_end: &Vector<bool>,
    tolerance: f64,
    limit: usize,
) -> (Vector<f64>, usize) {
    let n = dead_end.len() as f64;
    let mut rank = full(dead_end.shape(), 1.0 / n);
    let (mut change, mut iterations) = (f64::INFINITY, 0);
    while change > tolerance && iterations < limit {
        let followed = segment_sum(shares * rank[sources], offsets);
        let stranded = sum(if dead_end { rank } else { 0.0 });
        let next = DAMPING * (followed + stranded / n) + (1.0 - DAMPING) / n;
        change = sum(abs(next - rank));
        rank = next;
        iterations += 1;
    }
    (rank, iterations)
}
