//! `gpu-fuse doctor`: what is installed, and what to do about whatever is missing.

use crate::{Outcome, VERSION, say};
use gpu_fuse::__private::{Probe, diagnose};
use gpu_fuse::Device;
use std::env::consts::{ARCH, OS};

pub fn run() -> Outcome {
    describe_machine()?;
    let device = Device::auto().map_err(|failure| format!("Device::auto() fails: {failure}"))?;
    say(format_args!("\nDevice::auto() gives {device}"))?;
    Probe::new(&device).map_err(|failure| format!("every launch would fail: {failure}"))?;
    Ok(())
}

/// The heading of a bug report.
pub fn describe_machine() -> Outcome {
    say(format_args!("{VERSION}\n{:9}{}", "system", system()))?;
    diagnose().iter().try_for_each(|(topic, finding)| say(format_args!("{topic:9}{finding}")))
}

/// Only Linux has these files. Elsewhere the system's name must do.
fn system() -> String {
    let read = |path| std::fs::read_to_string(path).ok();
    let name = |text: String| Some(text.split_once("PRETTY_NAME=")?.1.lines().next()?.trim_matches('"').to_string());
    let parts = [
        Some(format!("{ARCH} {OS}")),
        read("/etc/os-release").and_then(name),
        read("/proc/sys/kernel/osrelease").map(|release| format!("kernel {}", release.trim())),
        read("/sys/module/nvidia/version").map(|release| format!("NVIDIA driver {}", release.trim())),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}
