//! The same fit by Newton's method, with its derivatives worked out by hand.

/// `x` has a row of `features` for each label.
pub fn fit(x: &[f64], labels: &[f64], features: usize, penalty: f64) -> Vec<f64> {
    let mut w = vec![0.0; features];
    for _ in 0..12 {
        // Each row is one of the Hessian's, and then an element of the gradient.
        let mut system = vec![vec![0.0; features + 1]; features];
        for (k, equation) in system.iter_mut().enumerate() {
            (equation[k], equation[features]) = (penalty, penalty * w[k]);
        }
        for (row, label) in x.chunks_exact(features).zip(labels) {
            let doubt = 1.0 / (1.0 + (label * row.iter().zip(&w).map(|(x, w)| x * w).sum::<f64>()).exp());
            for (equation, own) in system.iter_mut().zip(row) {
                let share = doubt * own / labels.len() as f64;
                equation.iter_mut().zip(row).for_each(|(entry, other)| *entry += share * (1.0 - doubt) * other);
                equation[features] -= share * label;
            }
        }
        w.iter_mut().zip(solve(system)).for_each(|(w, step)| *w -= step);
    }
    w
}

/// Gauss-Jordan elimination, which needs no pivoting for a positive definite matrix.
fn solve(mut system: Vec<Vec<f64>>) -> Vec<f64> {
    for k in 0..system.len() {
        let pivot: Vec<_> = system[k].iter().map(|entry| entry / system[k][k]).collect();
        for equation in &mut system {
            let factor = equation[k];
            equation.iter_mut().zip(&pivot).for_each(|(entry, pivot)| *entry -= factor * pivot);
        }
        system[k] = pivot;
    }
    system.iter().map(|equation| equation[equation.len() - 1]).collect()
}
