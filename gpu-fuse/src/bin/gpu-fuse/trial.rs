//! A fused call that is ready to run on a GPU, with the CPU's result to hold it to.

use crate::Outcome;
use gpu_fuse::{Array, Device, Element, Result, bf16, explain};

/// The element of a result.
pub trait Value: Element + Into<f64> {
    const NAN: Self;
    fn of(whole: i8) -> Self;
}

macro_rules! values {
    ($($type:ty),*) => {$(
        impl Value for $type {
            const NAN: Self = <$type>::NAN;
            fn of(whole: i8) -> Self {
                whole.into()
            }
        }
    )*};
}
values!(f32, f64, bf16);

pub trait Trial {
    /// Queues this many calls.
    fn queue(&mut self, calls: usize) -> Result<()>;
    /// Fills the result with NaN, so that an element that is left out is seen.
    fn erase(&mut self) -> Result<()>;
    /// Waits, and fails if the result is not the CPU's.
    fn compare(&self) -> Outcome;

    /// Runs one call and compares it. Gives the tier in which it ran.
    fn verify(&mut self) -> Outcome<String> {
        self.erase()?;
        let (queued, report) = explain(|| self.queue(1));
        queued?;
        let report = report.to_string();
        let place = report.lines().next().unwrap_or_default();
        self.compare().map_err(|difference| format!("{difference} ({place})"))?;
        let tier = place.split_once(" tier").and_then(|(before, _)| before.rsplit(' ').next());
        Ok(tier.ok_or_else(|| format!("`explain` names no tier in `{place}`"))?.into())
    }
}

struct Pair<T, F, const R: usize> {
    call: F,
    result: Array<T, R>,
    expected: Vec<T>,
    tolerance: f64,
}

/// `bind` puts the inputs on a device, and gives a call that overwrites a result of this shape. Each element may
/// differ from the CPU's by `tolerance` times its own size.
pub fn prepare<T: Value, F: Fn(&mut Array<T, R>) -> Result<()> + 'static, const R: usize>(
    device: &Device,
    shape: [usize; R],
    tolerance: f64,
    bind: impl Fn(&Device) -> Result<F>,
) -> Result<Box<dyn Trial>> {
    let mut expected = Array::from_shape(&Device::cpu(), shape, &vec![T::NAN; shape.iter().product()])?;
    bind(&Device::cpu())?(&mut expected)?;
    let (expected, result) = (expected.to_vec()?, Array::zeros(device, shape)?);
    Ok(Box::new(Pair { call: bind(device)?, result, expected, tolerance }))
}

impl<T: Value, F: Fn(&mut Array<T, R>) -> Result<()>, const R: usize> Trial for Pair<T, F, R> {
    fn queue(&mut self, calls: usize) -> Result<()> {
        (0..calls).try_for_each(|_| (self.call)(&mut self.result))
    }

    fn erase(&mut self) -> Result<()> {
        // `fill` is a kernel, and kernels are what is on trial.
        self.result.copy_from_slice(&vec![T::NAN; self.expected.len()])
    }

    fn compare(&self) -> Outcome {
        compare(&self.result.to_vec()?, &self.expected, self.tolerance)
    }
}

/// No right result holds a NaN or an infinity, so one on either side is a difference.
pub fn compare<T: Value>(actual: &[T], expected: &[T], tolerance: f64) -> Outcome {
    assert_eq!(actual.len(), expected.len());
    let agree =
        |actual: f64, expected: f64| expected.is_finite() && (actual - expected).abs() <= tolerance * expected.abs();
    let mut wrong = (0..actual.len()).filter(|&at| !agree(actual[at].into(), expected[at].into()));
    let Some(at) = wrong.next() else { return Ok(()) };
    let (count, len) = (1 + wrong.count(), actual.len());
    Err(format!("{count} of {len} elements differ; [{at}] is {}, but {} on the CPU", actual[at], expected[at]).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_wrong_bit_a_nan_or_an_infinity_is_a_difference() {
        let expected = [1000.0, 0.0, 1.0f32];
        assert!(compare(&expected, &expected, 0.0).is_ok());
        assert!(compare(&[1000.0, 0.0, 1f32.next_up()], &expected, 1e-6).is_ok());
        for (wrong, tolerance) in [(1f32.next_up(), 0.0), (1.01, 1e-3), (f32::NAN, 1.0), (f32::INFINITY, 1.0)] {
            let failure = compare(&[1000.0, 0.0, wrong], &expected, tolerance).unwrap_err().to_string();
            assert!(failure.starts_with("1 of 3 elements differ; [2] is"), "{failure}");
        }
        for special in [f32::NAN, f32::INFINITY] {
            assert!(compare(&[special], &[special], 1.0).is_err() && compare(&[1.0], &[special], 1.0).is_err());
        }
    }

    #[test]
    fn a_right_result_of_an_earlier_call_does_not_hide_an_element_that_is_left_out() {
        let bind = |_: &Device| {
            let calls = std::cell::Cell::new(0);
            Ok(move |y: &mut Array<f32, 1>| y.slice_mut(calls.replace(1)..5)?.fill(2.0))
        };
        let mut trial = prepare(&Device::cpu(), [5], 0.0, bind).unwrap();
        assert_eq!(trial.verify().unwrap(), "Map");
        assert!(trial.verify().unwrap_err().to_string().contains("[0] is NaN, but 2 on the CPU"));
    }
}
