//! A hand-written kernel between two fused calls. All three share one stream and their memory, so nothing is copied
//! and the host waits once, for the result.

use cudarc::driver::{LaunchConfig, PushKernelArg};
use gpu_fuse::{Device, Vector, fuse};

const BINS: usize = 16;
const SAMPLES: usize = 1 << 16;

/// The language has no atomic scatter, so this step is CUDA C++.
const HISTOGRAM: &str = r#"
extern "C" __global__ void histogram(unsigned* counts, const unsigned* bins, unsigned len) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < len) atomicAdd(&counts[bins[i]], 1);
}
"#;

#[fuse]
fn to_bins(x: &Vector<f32>, bins: usize) -> Vector<u32> {
    let position = (x - min(x)) / (max(x) - min(x));
    min((position * bins as f32) as u32, bins as u32 - 1)
}

#[fuse]
fn entropy(counts: &Vector<u32>) -> f32 {
    let p = counts as f32 / sum(counts) as f32;
    -sum(if p > 0.0 { p * log2(p) } else { 0.0 })
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let device = Device::auto()?;
    if !device.is_cuda() {
        println!("This example runs CUDA C++, so it needs a GPU. `gpu-fuse doctor` says what is missing.");
        return Ok(());
    }
    let stream = device.cudarc_stream()?;
    let histogram = stream.context().load_module(cudarc::nvrtc::compile_ptx(HISTOGRAM)?)?.load_function("histogram")?;
    let x = Vector::from_slice(&device, &(0..SAMPLES).map(|k| (k as f32).sin()).collect::<Vec<_>>())?;
    let before = device.stats();

    let bins = to_bins(&x, BINS)?;

    let mut counts = Vector::<u32>::zeros(&device, [BINS])?;
    let (to, from, len) = (counts.as_mut_ptr() as u64, bins.as_ptr() as u64, SAMPLES as u32);
    // SAFETY: the arguments are the kernel's, both arrays are dense, and every bin is below `BINS`.
    unsafe {
        stream.launch_builder(&histogram).arg(&to).arg(&from).arg(&len).launch(LaunchConfig::for_num_elems(len))
    }?;

    let bits = entropy(&counts)?;

    let after = device.stats();
    let (waits, bytes) = (after.syncs - before.syncs, after.bytes_to_host - before.bytes_to_host);
    println!("On {device}, a sine wave in {BINS} bins has {bits:.3} bits of entropy.");
    println!("That took {waits} wait, and {bytes} bytes came back. The counts are {counts}.");
    Ok(())
}
