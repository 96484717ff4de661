//! The operations and their gradients against candle's own, which run in `f64` on the CPU.

mod cases;

use candle_core::{DType, Device, Result, Tensor};
use candle_fused::{bridge, cross_entropy, rms_norm, rope, softmax, swiglu};
use candle_nn::{Optimizer, SGD, rotary_emb};
use cases::{CASES, Function, devices, error, values, variables};

const TOLERANCES: [(DType, f64); 4] =
    [(DType::F64, 1e-12), (DType::F32, 1e-5), (DType::F16, 2e-3), (DType::BF16, 1e-2)];

/// Rearranges a tensor of more than one axis.
type Arrangement = fn(&Tensor) -> Result<Tensor>;

/// The result, and each variable's gradient of a weighted sum of it.
fn results(function: Function, variables: &[Tensor], arrange: Arrangement, labels: &Tensor) -> Result<Vec<Tensor>> {
    let arguments = variables.iter().map(|x| if x.rank() > 1 { arrange(x) } else { Ok(x.clone()) });
    let y = function(&arguments.collect::<Result<Vec<_>>>()?, &labels.to_device(variables[0].device())?)?;
    let gradients = (&y * values(y.dims(), 9)?.to_dtype(y.dtype())?.to_device(y.device())?)?.backward()?;
    Ok([y].into_iter().chain(variables.iter().map(|x| gradients.get(x).expect("a gradient").clone())).collect())
}

fn agree(shape: &[usize], arrange: Arrangement, tolerances: &[(DType, f64)]) -> Result<()> {
    for case in &CASES {
        let (tensors, labels) = case.arguments(shape)?;
        let expected = results(case.composed, &variables(&tensors, DType::F64, &Device::Cpu)?, arrange, &labels)?;
        for device in devices()? {
            for &(dtype, tolerance) in tolerances {
                let actual = results(case.fused, &variables(&tensors, dtype, &device)?, arrange, &labels)?;
                for (k, (actual, expected)) in actual.iter().zip(&expected).enumerate() {
                    let error = error(actual, expected)?;
                    assert_eq!((actual.dtype(), actual.device().location()), (dtype, device.location()));
                    assert!(
                        error <= tolerance,
                        "{}, {dtype:?} {shape:?} on {device:?}: {k} is off by {error}",
                        case.name
                    );
                }
            }
        }
    }
    Ok(())
}

#[test]
fn values_and_gradients_are_candles_in_every_float_type() -> Result<()> {
    agree(&[5, 37], |x| Ok(x.clone()), &TOLERANCES)
}

#[test]
fn leading_axes_are_rows() -> Result<()> {
    for shape in [&[33][..], &[2, 3, 20], &[2, 1, 3, 130]] {
        agree(shape, |x| Ok(x.clone()), &TOLERANCES[..2])?;
    }
    Ok(())
}

#[test]
fn a_tensor_may_have_any_strides() -> Result<()> {
    let arrangements: [(&[usize], Arrangement); 4] = [
        (&[9, 9], |x| x.t()),
        (&[2, 3, 8], |x| Tensor::cat(&[&x.zeros_like()?, x], 2)?.contiguous()?.narrow(2, 8, 8)),
        (&[4, 6], |x| x.narrow(0, 2, 1)?.broadcast_as((4, 6))),
        // No stride steps through the leading axes of this one, so it is copied.
        (&[3, 3, 5], |x| x.transpose(0, 1)),
    ];
    arrangements.into_iter().try_for_each(|(shape, arrange)| agree(shape, arrange, &TOLERANCES[..2]))
}

#[test]
fn a_parameter_may_have_more_axes_or_be_constant() -> Result<()> {
    fn table(x: &Tensor, seed: usize) -> Result<Tensor> {
        values(&[5, 4], seed)?.to_dtype(x.dtype())?.to_device(x.device())
    }
    let fused: Function = |x, _| rope(&x[0], &table(&x[0], 1)?, &table(&x[0], 2)?);
    let composed: Function = |x, _| rotary_emb::rope_slow(&x[0], &table(&x[0], 1)?, &table(&x[0], 2)?);
    let (x, heads_first): (_, Arrangement) = ([values(&[2, 5, 3, 8], 0)?], |x| x.transpose(1, 2));
    let expected = results(composed, &variables(&x, DType::F64, &Device::Cpu)?, heads_first, &x[0])?;
    for device in devices()? {
        for (dtype, tolerance) in [TOLERANCES[1], TOLERANCES[3]] {
            let actual = results(fused, &variables(&x, dtype, &device)?, heads_first, &x[0])?;
            assert!(error(&actual[0], &expected[0])? <= tolerance && error(&actual[1], &expected[1])? <= tolerance);
        }
    }
    assert!(fused(&x, &x[0]).unwrap_err().to_string().contains("`cos`"), "its axis of heads is not that of time");
    Ok(())
}

#[test]
fn candles_kernels_for_whole_operations_agree() -> Result<()> {
    for (case, built_in) in CASES.iter().filter_map(|case| Some((case, case.built_in?))) {
        let (tensors, labels) = case.arguments(&[7, 50])?;
        let x = variables(&tensors, DType::F32, &Device::Cpu)?;
        assert!(error(&(case.fused)(&x, &labels)?, &built_in(&x, &labels)?)? < 1e-5, "{}", case.name);
    }
    Ok(())
}

#[test]
fn each_direction_is_one_kernel() -> Result<()> {
    for device in devices()? {
        for case in &CASES {
            let (tensors, labels) = case.arguments(&[2, 3, 20])?;
            let (x, labels) = (variables(&tensors, DType::F32, &device)?, labels.to_device(&device)?);
            let (y, forward) = gpu_fuse::explain(|| (case.fused)(&x, &labels));
            let (gradients, backward) = gpu_fuse::explain(|| y?.backward());
            gradients?;
            assert_eq!((forward.kernels().len(), backward.kernels().len()), (1, 1), "{}", case.name);
        }
    }
    Ok(())
}

#[test]
fn training_takes_the_same_steps_as_with_candles_operations() -> Result<()> {
    let train = |device: &Device, [norm, _, _, gate, loss]: [Function; 5]| {
        let on_device = |x: Tensor| x.to_device(device);
        let (x, labels) =
            CASES[4].arguments(&[12, 6]).and_then(|(x, labels)| Ok((on_device(x[0].clone())?, on_device(labels)?)))?;
        let weights = (1..4).map(|seed| candle_core::Var::from_tensor(&on_device(values(&[6], seed)?)?));
        let weights = weights.collect::<Result<Vec<_>>>()?;
        let (mut optimiser, mut losses) = (SGD::new(weights.clone(), 0.2)?, Vec::new());
        for _ in 0..10 {
            let h = norm(&[x.clone(), weights[0].as_tensor().clone()], &labels)?;
            let h = gate(&[h.broadcast_add(&weights[1])?, h.broadcast_mul(&weights[2])?], &labels)?;
            let loss = loss(&[h], &labels)?;
            optimiser.backward_step(&loss)?;
            losses.push(loss.to_scalar::<f64>()?);
        }
        Tensor::new(losses, &Device::Cpu)
    };
    let expected = train(&Device::Cpu, CASES.map(|case| case.composed))?;
    assert!(expected.get(9)?.to_scalar::<f64>()? < 0.9 * expected.get(0)?.to_scalar::<f64>()?);
    for device in devices()? {
        assert!(error(&train(&device, CASES.map(|case| case.fused))?, &expected)? < 1e-12);
    }
    Ok(())
}

#[test]
fn a_batch_may_be_empty() -> Result<()> {
    assert_eq!(softmax(&Tensor::zeros((2, 0, 5), DType::F32, &Device::Cpu)?)?.dims(), [2, 0, 5]);
    Ok(())
}

#[test]
fn bad_arguments_are_errors_that_name_the_operation() -> Result<()> {
    for device in devices()? {
        let ones = |shape: &[usize], dtype| Tensor::ones(shape, dtype, &device);
        let (x, labels) = (ones(&[2, 3], DType::F32)?, Tensor::new(&[1u32, 3], &device)?);
        let out_of_range = cross_entropy(&x, &labels).and_then(|loss| bridge::synchronize(&device).map(|()| loss));
        for (outcome, expected) in [
            (rms_norm(&x, &ones(&[4], DType::F32)?, 0.0), &["rms_norm", "`gain`", "[4]"][..]),
            (swiglu(&x, &ones(&[2, 3], DType::F64)?), &["swiglu", "`x`", "expected: F32, got: F64"]),
            (softmax(&ones(&[2, 3], DType::U32)?), &["unsupported dtype U32 for op softmax"]),
            (cross_entropy(&x, &ones(&[2], DType::I64)?), &["cross_entropy", "`labels`", "expected: U32, got: I64"]),
            (out_of_range, &["index 3 is out of range for extent 3"]),
        ] {
            let message = outcome.unwrap_err().to_string();
            assert!(expected.iter().all(|part| message.contains(part)), "{message}");
        }
    }
    Ok(())
}
