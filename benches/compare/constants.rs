//! The numbers that every contender's formulas share. The Python peers get them from here too.

/// Of the norms, and of Adam.
pub const EPSILON: f32 = crate::works::norms::kernel::EPSILON as f32;
pub const BETA1: f32 = 0.9;
pub const BETA2: f32 = 0.999;
/// Large, so that a wrong update shows in the parameters.
pub const LEARNING_RATE: f32 = 0.1;
pub const INTEREST: f32 = 0.02;
pub const VOLATILITY: f32 = 0.3;
/// The drift of the log price in Black-Scholes' `d1`.
pub const DRIFT: f32 = INTEREST + 0.5 * VOLATILITY * VOLATILITY;
/// No residual is below this, so that every contender runs every step, and its convergence test.
pub const CONVERGED: f32 = 0.0;
