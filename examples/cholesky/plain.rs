//! The same in plain loops: the reference, and what the benchmarks compare with. Matrices are square, of side `n`.

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

pub fn factor(a: &[f64], n: usize) -> Vec<f64> {
    let mut l = vec![0.0; n * n];
    for j in 0..n {
        for i in j..n {
            let rest = a[i * n + j] - dot(&l[i * n..][..j], &l[j * n..][..j]);
            l[i * n + j] = if i == j { rest.sqrt() } else { rest / l[j * n + j] };
        }
    }
    l
}

pub fn forward(l: &[f64], b: &[f64]) -> Vec<f64> {
    let mut x = b.to_vec();
    for (i, row) in l.chunks_exact(b.len()).enumerate() {
        x[i] = (x[i] - dot(&row[..i], &x[..i])) / row[i];
    }
    x
}

pub fn solve(a: &[f64], b: &[f64]) -> Vec<f64> {
    let l = factor(a, b.len());
    let mut x = forward(&l, b);
    for (i, row) in l.chunks_exact(b.len()).enumerate().rev() {
        x[i] /= row[i];
        let solved = x[i];
        x[..i].iter_mut().zip(row).for_each(|(x, l)| *x -= solved * l);
    }
    x
}
