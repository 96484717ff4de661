//! The rule of each operation.

use crate::support::noise;
use ndarray::arr1;

#[test]
fn functions_of_one_element() {
    like_differences!((x: 1 = arr1(&[0.3, -0.7, 0.55]))
        sum(-x * abs(x) + signum(x) + floor(x) + fract(4.0 * x + 0.1) + recip(x));
        sum(sqrt(x + 1.0) + 2.0 * rsqrt(x + 1.0) + 3.0 * cbrt(x));
        sum(exp(x) + 2.0 * exp2(x) + 3.0 * exp_m1(2.0 * x) + 4.0 * sigmoid(x));
        sum(ln(x + 1.0) + 2.0 * log2(x + 2.0) + 3.0 * log10(x + 3.0) + 4.0 * ln_1p(x * x));
        sum(sin(x) + 2.0 * cos(x) + 3.0 * tan(x) + 4.0 * asin(x) + 6.0 * acos(x) + 7.0 * atan(x));
        sum(sinh(x) + 2.0 * cosh(x) + 3.0 * tanh(x) + 4.0 * asinh(x) + 5.0 * acosh(x + 2.0) + 6.0 * atanh(x));
        sum(erf(x) + 3.0 * erfc(x) + x.powi(3) + x.powi(-2) + x.powi(0) + x.powi(1));
        sum((x + 1.0).powf(1.5) + x.powf(2.0) + (x + 1.0).powf(-0.3) + 2.5.powf(x));
    );
}

#[test]
fn functions_of_several_elements() {
    like_differences!((x: 2 = noise([3, 4], 1), n: i32 = 3)
        sum(x[0] * x[1] / x[2] - x[1] + mul_add(x[0], x[1], x[2]) + x[0].powi(n));
        sum(x[0] % x[1] + 2.0 * rem_euclid(x[1], x[2]) + div_euclid(x[0], x[2]) + copysign(x[0], x[1]));
        sum(hypot(x[0], x[1]) + atan2(x[1], x[2]) + abs(x[0]).powf(0.5 * x[2]));
        sum(min(x[0], x[1]) + 2.0 * max(x[0], x[2]) + 3.0 * minimum(x[1], x[2]) + 5.0 * maximum(x[0], 1.0));
        sum(clamp(x[0], x[1] - 1.0, x[2] + 1.0) + if x[0] > x[1] { x[2] * x[2] } else { sin(x[0]) });
        sum(x * x[[0, 0]]) + sum((x as i32) as f64 * x);
    );
}

#[test]
fn reductions() {
    like_differences!((x: 3 = noise([2, 3, 4], 2))
        mean(x) * norm(x) + max(x) - 2.0 * min(x) + logsumexp(x) + prod(0.5 * x);
        var(x) + 2.0 * std(x) + 3.0 * sample_var(x) + 4.0 * sample_std(x);
        norm(x.sum_axis(1)) + norm(x.prod_axis(0)) + norm(x.max_axis([0, 2])) + norm(x.min_axis(2));
        norm(x.norm_axis(1)) + norm(x.logsumexp_axis([0, 1])) + norm(x.std_axis(2));
        sum(sin((x - x.mean_keepdim(2)) / sqrt(x.var_keepdim(2) + 0.1)));
        sum((x * x).sum_axis(2).min_axis(1)) + max(x.sum_axis(0));
    );
}

#[test]
fn views() {
    like_differences!((x: 2 = noise([3, 4], 3))
        sum(x.t() * sin(cos(x).t())) + sum(x.flip(1) * cos(x)) + sum(x.roll_axis(0, 1) * x) + sum(x.roll_axis(1, -5) * cos(x));
        sum(sin(x.step_axis(1, 3))) + norm(diag(x)) + trace(x[[1.., ..]]) + x[[1, -1]] * x[2][0];
        sum(x[[1.., ..-1]] * x[[..-1, 1..]]) + sum(outer(x[0], x[[.., 1]]) * cos(x).t()) + sum(x.tril(0) * x.triu(-1));
        sum(sin(x[[..1, ..]].broadcast_to([3, 4]) * cos(x))) + sum(sin(x.broadcast_to([2, 3, 4])));
        sum(x.reshape([4, 3]) * cos(x).t()) + sum(x.reshape([3, 2, 2]).prod_axis(2)) + norm(x.flatten()[2..7]);
        sum(sin(concat([x, cos(x), x * x], 1)) * stack([x, x, cos(x)], 1).reshape([3, -1])) + norm(x.pad_axis(0, 1, 2, x[[0, 0]]));
        sum(x.windows_axis(1, 3).prod_axis(2)) + sum(sin(x.windows_axis(0, 2) * cos(x)[[0, ..2]]));
        norm([x[[0, 0]], 2.0, x[[1, 1]] * x[[0, 1]]]) + norm(gpu_fuse::linspace(x[[0, 0]], x[[2, 2]], 5));
    );
}

const INDICES: [usize; 4] = [2, 0, 2, 1];

#[test]
fn gathers_and_assignments() {
    like_differences!((x: 2 = noise([3, 4], 5); i = INDICES)
        norm(x[i]) + norm(x[[.., i]]) + sum(sin(x[[i, arange(4)]])) + norm(x[1][i]) + norm(x.t()[[i, 1..]]);
        { let mut y = x; y[[1.., 1..]] = x[[..-1, ..-1]] * x[[1.., 1..]]; y[0][1] *= y[[2, 2]]; y[2] += 1.0; norm(y) };
        { let mut y = concat([x, x], 0); y[2..4] = sin(x[..2]); norm(y) };
        { let mut y = x[0]; y[i] = x[1] * x[2]; norm(y) };
        { let mut y = x; y[i] += sin(x[i]); y[[i, i]] -= x[0]; norm(y) };
        { let mut y = x; y[i[..3]] = x * x; y[[.., i]] *= x; norm(y) };
        norm(x[0].scatter_max(i, x[1])) + norm(x[2].scatter_min(i, x[1]));
        { let k = argmax(x[0]); norm(x[[.., k..]]) + x[[1, k]] * sum(x[2][..k] * x[1][4 - k..]) };
    );
}

#[test]
fn scans_sorts_and_products() {
    like_differences!((x: 2 = noise([3, 4], 6); i = INDICES)
        norm(cumsum(x)) + norm(x.cumsum_axis(0)) + norm(x.cumprod_axis(1));
        norm(x.cummax_axis(0));
        norm(cummin(x));
        sum(sort(x) * x) + sum(x.sort_axis(0)[1]) + norm(x.top_k(2).0);
        norm(segment_sum(x.flatten(), 1 + 2 * cumsum(i)));
        norm(dot(x, x.t())) + norm(dot(x, x[0])) + norm(dot(x[[.., 1]], x)) + trace(dot(x.t(), sin(x)));
        norm(matmul(stack([x, sin(x)], 0), x.t()).max(0.0));
    );
}

#[test]
fn sums_over_pairs() {
    like_differences!((p: 2 = noise([4, 3], 7); m = INDICES)
        {
            let d = p.insert_axis(1) - p;
            let masses = m as f64 + 1.0;
            sum(3.0 * masses.insert_axis(1) * masses / sqrt((d * d).sum_axis(2) + 0.1))
        };
        {
            let r = (p.insert_axis(1) - p.insert_axis(0)).norm_axis(2);
            sum(if arange(4).insert_axis(1) < arange(4) { r.powi(-6) - 1.0 / r } else { 0.0 })
        };
        { let d = p[[.., 0]].insert_axis(1) - p[[.., 0]]; sum(exp(0.3 * d) * m as f64 + sin(d) * p[[.., 1]] + d / (2.0 + cos(d))) };
        sum(tanh(outer(p[[.., 0]], p[[.., 0]])) * dot(p, p.t())) + sum(sin(p.insert_axis(1) * p + p));
    );
}
