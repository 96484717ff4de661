//! The price of a call option: elementwise, and limited by arithmetic rather than by memory.

use crate::check::tabulate;
use crate::common::Outcome;
use crate::constants::{DRIFT, INTEREST, VOLATILITY};
use crate::problem::{FUSED, NDARRAY, Problem, UNFUSED};
use crate::unfused as op;
use crate::zipped::each;
use gpu_fuse::{Vector, fuse};
use std::f32::consts::FRAC_1_SQRT_2;

#[fuse]
fn call_price(spot: &Vector<f32>, strike: &Vector<f32>, years: &Vector<f32>, price: &mut Vector<f32>) {
    let normal = |x| 0.5 + 0.5 * erf(x * FRAC_1_SQRT_2);
    let spread = VOLATILITY * sqrt(years);
    let d1 = (ln(spot / strike) + DRIFT * years) / spread;
    *price = spot * normal(d1) - strike * exp(-INTEREST * years) * normal(d1 - spread);
}

fn reference(spot: f64, strike: f64, years: f64) -> f64 {
    let normal = |x: f64| 0.5 * libm::erfc(-x / 2f64.sqrt());
    let (discounted, spread) = (strike * (-INTEREST as f64 * years).exp(), VOLATILITY as f64 * years.sqrt());
    let middle = (spot / discounted).ln() / spread;
    spot * normal(middle + spread / 2.0) - discounted * normal(middle - spread / 2.0)
}

fn normal(x: f32) -> f32 {
    0.5 + 0.5 * libm::erff(x * FRAC_1_SQRT_2)
}

pub fn run(problem: &mut Problem) -> Outcome {
    let n = problem.size;
    let (spot, strike) = (problem.input([n], 10.0..50.0)?, problem.input([n], 10.0..50.0)?);
    let years = problem.input([n], 0.25..5.0)?;
    problem.expect::<f32>(|| vec![tabulate(n, |i| reference(spot.at(i), strike.at(i), years.at(i)))]);
    problem.in_place(FUSED, || spot.blank(), |price| call_price(&spot, &strike, &years, price));
    problem.returning(UNFUSED, || {
        let spread = op::scale(&op::root(&years)?, VOLATILITY)?;
        let d1 =
            op::over(&op::plus(&op::logarithm(&op::over(&spot, &strike)?)?, &op::scale(&years, DRIFT)?)?, &spread)?;
        let discounted = op::times(&strike, &op::exponential(&op::scale(&years, -INTEREST)?)?)?;
        let received = op::times(&spot, &op::normal(&d1)?)?;
        op::minus(&received, &op::times(&discounted, &op::normal(&op::minus(&d1, &spread)?)?)?)
    });
    problem.host_returning(NDARRAY, || {
        let (spot, strike, years) = (spot.host(), strike.host(), years.host());
        let spread = years.sqrt() * VOLATILITY;
        let d1 = ((spot / strike).mapv_into(f32::ln) + DRIFT * years) / &spread;
        let paid = (-INTEREST * years).mapv_into(f32::exp) * strike * (&d1 - spread).mapv_into(normal);
        d1.mapv_into(normal) * spot - paid
    });
    let start = || spot.host_blank();
    problem.zipped(start, |threads, price| {
        each!(threads, price, spot.host(), strike.host(), years.host(); |price, spot, strike, years| {
            let spread = VOLATILITY * years.sqrt();
            let d1 = ((spot / strike).ln() + DRIFT * years) / spread;
            *price = spot * normal(d1) - strike * (-INTEREST * years).exp() * normal(d1 - spread);
        })
    });
    problem.limits(4 * size_of::<f32>() * n, 1);
    problem.export::<f32>("black_scholes", &[&spot, &strike, &years], &[n], 1)
}
