//! The same price in plain loops, with `rand`'s generator.

use super::kernel::Contract;
use num_traits::Float;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use rand_distr::{Distribution, StandardNormal};

pub fn price<T: Float>(contract: &Contract, paths: usize) -> T
where
    StandardNormal: Distribution<T>,
{
    let &Contract { spot, strike, rate, volatility, years, steps } = contract;
    let [spot, strike, rate, volatility, years, half, count] =
        [spot, strike, rate, volatility, years, 0.5, steps as f32].map(|x| T::from(x).expect("it is a float"));
    let (dt, mut random, mut payoffs) = (years / count, StdRng::seed_from_u64(1), T::zero());
    let (drift, spread) = ((rate - half * volatility * volatility) * dt, volatility * dt.sqrt());
    for _ in 0..paths {
        let (mut stock, mut total) = (spot, T::zero());
        for _ in 0..steps {
            stock = stock * (drift + spread * random.sample(StandardNormal)).exp();
            total = total + stock;
        }
        payoffs = payoffs + (total / count - strike).max(T::zero());
    }
    (-rate * years).exp() * payoffs / T::from(paths).expect("it is a float")
}
