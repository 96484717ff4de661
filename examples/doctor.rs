//! Prints the driver, the GPUs, NVRTC and the kernel cache, and what to do about whatever is missing.

use gpu_fuse::Device;
use std::process::ExitCode;

fn main() -> ExitCode {
    for (topic, finding) in gpu_fuse::__private::diagnose() {
        println!("{topic:8}{finding}");
    }
    match Device::auto() {
        Ok(device) => {
            println!("\nDevice::auto() gives {device}");
            ExitCode::SUCCESS
        }
        Err(error) => {
            println!("\nDevice::auto() fails: {error}");
            ExitCode::FAILURE
        }
    }
}
