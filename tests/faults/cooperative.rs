//! Cooperative launches that the driver refuses.

use crate::child::{Outcome, is_child, report};
use crate::{LEN, centre, ramp, run_grid_kernel, simulator};
use cudarc::driver::CudaContext;
use cudarc::driver::sys::{CUgraphInstantiate_flags, CUstreamCaptureMode};
use gpu_fuse::{Device, Error, Matrix, Vector, fuse};

/// The device reports far more multiprocessors than a cooperative launch may use.
const PARTLY_AVAILABLE: [(&str, &str); 2] = [("CUDASIM_SMS", "32"), ("CUDASIM_COOPERATIVE_SMS", "3")];

#[test]
#[ignore = "needs the simulated driver"]
fn a_refused_cooperative_launch_is_made_with_fewer_blocks() -> Outcome {
    #[fuse]
    fn centre_rows(x: &Matrix<f32>) -> Matrix<f32> {
        x - x.mean_keepdim(1)
    }
    if is_child() {
        let device = Device::cuda(0)?;
        run_grid_kernel(&device)?;
        // This row is split across even two blocks.
        let values = ramp(16 * LEN);
        let y = centre_rows(&Matrix::from_shape(&device, [1, 16 * LEN], &values)?)?;
        assert!(y.to_vec()?.into_iter().eq(values.iter().map(|x| x - 1.5)));
        assert_eq!(device.stats().launches, 2);
        return Ok(());
    }
    for (refusals, cooperative) in [("1:720", 2), ("2:720", 2), ("*:720", 0), ("*:801", 0)] {
        let run =
            simulator::run(&[("CUDASIM_FAIL", &format!("cuLaunchCooperativeKernel:{refusals}")), ("CUDASIM_SMS", "4")]);
        assert!(run.events("injected").count() > 0);
        assert_eq!(run.events("launch").filter(|launch| launch["cooperative"] == true).count(), cooperative);
    }
    Ok(())
}

#[test]
#[ignore = "needs the simulated driver"]
fn a_refusal_is_counted_and_not_repeated() -> Outcome {
    if is_child() {
        let (device, mut refusals) = (Device::cuda(0)?, Vec::new());
        for len in [8 * LEN, 8 * LEN, 12 * LEN] {
            let y = centre(&Vector::from_slice(&device, &ramp(len))?)?;
            assert!(y.to_vec()?.into_iter().eq(ramp(len).iter().map(|x| x - 1.5)));
            refusals.push(device.stats().refused_launches);
        }
        assert_eq!(refusals, [refusals[0]; 3]);
        report(format!("refusals: {}", refusals[0]));
        return Ok(());
    }
    let run = simulator::run(&PARTLY_AVAILABLE);
    let refused = run.events("error").filter(|error| error["code"] == 720).count();
    assert!(refused > 1 && run.findings.ends_with(&format!("refusals: {refused}\n")), "{}", run.findings);
    assert_eq!(run.events("launch").filter(|launch| launch["cooperative"] == true).count(), 3);

    // No smaller grid is tried where none is supported.
    let run = simulator::run(&[("CUDASIM_SMS", "32"), ("CUDASIM_FAIL", "cuLaunchCooperativeKernel:*:801")]);
    assert_eq!((&*run.findings, run.events("injected").count()), ("refusals: 1\n", 1));
    Ok(())
}

#[test]
#[ignore = "needs the simulated driver"]
fn a_capture_meets_no_refusal_that_an_earlier_call_has_met() -> Outcome {
    #[fuse]
    fn shift(x: &mut Vector<f32>) {
        *x -= mean(x) + 1.0;
    }
    if !is_child() {
        simulator::run(&PARTLY_AVAILABLE);
        return Ok(());
    }
    let context = CudaContext::new(0)?;
    // The second stream is warmed by a call too small to be refused.
    for (warm_len, is_refused) in [(8 * LEN, false), (LEN, true)] {
        let stream = context.new_stream()?;
        let device = Device::from_cudarc(&stream)?;
        shift(&mut Vector::zeros(&device, [warm_len])?)?;
        let mut x = Vector::from_slice(&device, &ramp(8 * LEN))?;
        stream.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL)?;
        let captured = shift(&mut x);
        let graph = stream.end_capture(CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH);
        if is_refused {
            let error = captured.unwrap_err();
            assert!(matches!(error, Error::Driver { .. }) && error.to_string().contains("capture it again"), "{error}");
            assert!(graph.is_err());
            shift(&mut x)?;
        } else {
            captured?;
            graph?.ok_or("nothing was captured")?.launch()?;
        }
        assert!(x.to_vec()?.into_iter().eq(ramp(8 * LEN).iter().map(|x| x - 2.5)));
    }
    Ok(())
}
