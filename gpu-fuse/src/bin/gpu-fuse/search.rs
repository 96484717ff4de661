//! Decides which values to try for a number, and whether one set of numbers is really faster than another.

use crate::Outcome;
use gpu_fuse::__private::Tunable;

pub const ROUNDS: usize = 7;
/// Values further than this from the default are not worth their compilations.
const REACH: u32 = 3;

/// The gains that a challenger must pass.
#[derive(Clone, Copy)]
pub struct Bar {
    every_round: f64,
    median_round: f64,
}

/// By chance alone, a challenger is ahead in every round once in 128 times.
pub const BEYOND_NOISE: Bar = Bar { every_round: 1.0, median_round: 1.02 };
pub const NO_HARM: Bar = Bar { every_round: 0.0, median_round: 1.0 };

/// Runs numbered cases under settings, which are written as in `GPU_FUSE_TUNING`.
pub trait Bench {
    /// Gives the difference from the CPU's result, if there is one.
    fn verify(&mut self, case: usize, settings: &str) -> Outcome<Option<String>>;
    /// The seconds of a call.
    fn time(&mut self, case: usize, settings: &str) -> Outcome<f64>;
    fn is_late(&self) -> bool;
}

#[derive(Debug, PartialEq)]
pub enum Verdict {
    /// By this factor, in geometric mean over the cases.
    Faster(f64),
    NoFaster,
    Wrong(String),
    OutOfTime,
}

/// The allowed powers of two near the default, nearest first.
pub fn candidates(number: &Tunable) -> Vec<u64> {
    let values = (1..=REACH).flat_map(|step| [number.default >> step, number.default << step]);
    values.filter(|value| value.is_power_of_two() && number.allowed.contains(value)).collect()
}

/// The two take turns, so that a clock that drifts favours neither. The incumbent's results are known to be right.
pub fn duel(bench: &mut impl Bench, cases: &[usize], [incumbent, challenger]: [&str; 2], bar: Bar) -> Outcome<Verdict> {
    for &case in cases {
        if bench.is_late() {
            return Ok(Verdict::OutOfTime);
        }
        if let Some(difference) = bench.verify(case, challenger)? {
            return Ok(Verdict::Wrong(difference));
        }
    }
    let mut gains = [0.0; ROUNDS];
    for (round, gain) in gains.iter_mut().enumerate() {
        let mut logarithm = 0.0;
        for &case in cases {
            if bench.is_late() {
                return Ok(Verdict::OutOfTime);
            }
            // Whichever goes second may find the cache warm.
            let mut turns = [(incumbent, 1.0), (challenger, -1.0)];
            turns.rotate_left(round % 2);
            for (settings, sign) in turns {
                logarithm += sign * bench.time(case, settings)?.ln();
            }
        }
        *gain = (logarithm / cases.len() as f64).exp();
        if !gain.is_finite() || *gain <= bar.every_round {
            return Ok(Verdict::NoFaster);
        }
    }
    gains.sort_by(f64::total_cmp);
    Ok(if gains[ROUNDS / 2] > bar.median_round { Verdict::Faster(gains[ROUNDS / 2]) } else { Verdict::NoFaster })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The incumbent always takes a second. The challenger's times repeat.
    struct Scripted {
        times: Vec<f64>,
        timed: usize,
        wrong_case: Option<usize>,
        most_timed: usize,
    }

    impl Bench for Scripted {
        fn verify(&mut self, case: usize, settings: &str) -> Outcome<Option<String>> {
            Ok((settings == "new" && self.wrong_case == Some(case)).then(|| "differs".into()))
        }

        fn time(&mut self, _: usize, settings: &str) -> Outcome<f64> {
            self.timed += usize::from(settings == "new");
            Ok(if settings == "new" { self.times[(self.timed - 1) % self.times.len()] } else { 1.0 })
        }

        fn is_late(&self) -> bool {
            self.timed >= self.most_timed
        }
    }

    fn verdict(times: &[f64], wrong_case: Option<usize>, most_timed: usize) -> Verdict {
        let mut bench = Scripted { times: times.into(), timed: 0, wrong_case, most_timed };
        duel(&mut bench, &[0, 1], ["old", "new"], BEYOND_NOISE).unwrap()
    }

    #[test]
    fn only_a_steady_gain_beyond_noise_wins() {
        assert!(matches!(verdict(&[0.25, 1.0], None, 99), Verdict::Faster(gain) if (gain - 2.0).abs() < 1e-9));
        let (slight, unsteady, uneven) = ([0.99], [0.5, 0.5, 0.5, 0.5, 1.1, 1.1], [0.5, 2.5]);
        for times in [&slight[..], &unsteady, &uneven, &[1.0], &[0.0]] {
            assert_eq!(verdict(times, None, 99), Verdict::NoFaster, "{times:?}");
        }
    }

    #[test]
    fn a_wrong_or_unfinished_challenger_never_wins() {
        assert_eq!(verdict(&[0.1], Some(1), 99), Verdict::Wrong("differs".into()));
        assert_eq!(verdict(&[0.1], None, 2 * ROUNDS - 1), Verdict::OutOfTime);
    }

    #[test]
    fn candidates_are_allowed_and_nearest_first() {
        assert_eq!(candidates(&Tunable { name: "", default: 2, allowed: 1..=64 }), [1, 4, 8, 16]);
        assert_eq!(candidates(&Tunable { name: "", default: 256, allowed: 64..=512 }), [128, 512, 64]);
    }
}
