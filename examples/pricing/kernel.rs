//! An Asian call option, by Monte Carlo. Each path takes all its steps in registers.

use gpu_fuse::{Device, fuse};

pub struct Contract {
    pub spot: f32,
    pub strike: f32,
    pub rate: f32,
    pub volatility: f32,
    pub years: f32,
    /// The option pays on the mean of the prices at the ends of so many equal steps.
    pub steps: usize,
}

pub const CONTRACT: Contract =
    Contract { spot: 100.0, strike: 100.0, rate: 0.05, volatility: 0.2, years: 1.0, steps: 52 };

/// The price, and its standard error.
#[fuse]
pub fn price(device: &Device, contract: &Contract, paths: usize, random: &mut gpu_fuse::Random) -> (f32, f32) {
    let dt = contract.years / contract.steps as f32;
    let drift = (contract.rate - 0.5 * contract.volatility.powi(2)) * dt;
    let (mut stock, mut total) = (full([paths], contract.spot), zeros([paths]));
    for _ in 0..contract.steps {
        stock *= exp(drift + contract.volatility * sqrt(dt) * random.normal([paths]));
        total += stock;
    }
    let payoff = exp(-contract.rate * contract.years) * max(total / contract.steps as f32 - contract.strike, 0.0);
    (mean(payoff), sample_std(payoff) / sqrt(paths as f32))
}
