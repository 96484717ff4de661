//! Machines with some, all or none of NVIDIA's software. The emulated GPU's libraries stand in for it.

use crate::child::{self, Outcome, is_child, report};
use crate::run_one_kernel;
use gpu_fuse::Device;
use std::fs;
use std::path::{Path, PathBuf};

/// The child's side: reports the diagnosis, then the device on which a kernel ran or why there is none.
fn report_installation() -> Outcome {
    gpu_fuse::__private::diagnose().iter().for_each(|(topic, finding)| report(format!("{topic}: {finding}")));
    match Device::auto() {
        Ok(device) => run_one_kernel(&device).map(|()| report(format!("ran on {device}")))?,
        Err(error) => report(format!("refused: {error:?}")),
    }
    Ok(())
}

/// Where the emulator has built its libraries.
fn emulator_home() -> Outcome<PathBuf> {
    let output = std::process::Command::new(child::EMULATOR).args(["printenv", "EMULATED_HOME"]).output()?;
    assert!(output.status.success(), "{output:?}");
    Ok(String::from_utf8(output.stdout)?.trim_end().into())
}

fn install(library: &Path, at: &Path) -> Outcome {
    fs::create_dir_all(at.parent().ok_or("no directory")?)?;
    Ok(fs::copy(library, at).map(drop)?)
}

#[track_caller]
fn assert_mentions(findings: &str, phrases: &[&str]) {
    assert!(phrases.iter().all(|phrase| findings.contains(phrase)), "not all of {phrases:?} in\n{findings}");
}

#[test]
fn nvrtc_is_found_in_a_toolkit_a_wheel_or_a_conda_environment() -> Outcome {
    if is_child() {
        return report_installation();
    }
    let (home, hidden) = (emulator_home()?, tempfile::tempdir()?);
    // The loader stops at these empty files, so it does not find an NVRTC that this machine has.
    for name in ["libnvrtc.so", "libnvrtc.so.12", "libnvrtc.so.13"] {
        fs::write(hidden.path().join(name), "")?;
    }
    for (variable, place) in [
        ("CUDA_HOME", "lib64/libnvrtc.so.12"),
        ("CUDA_PATH", "lib64/libnvrtc.so.13"),
        ("CONDA_PREFIX", "lib/libnvrtc.so.12"),
        ("VIRTUAL_ENV", "lib/python3.12/site-packages/nvidia/cuda_nvrtc/lib/libnvrtc.so.12"),
        ("VIRTUAL_ENV", "lib/python3.13/site-packages/nvidia/cu13/lib/libnvrtc.so.13"),
        ("GPU_FUSE_NVRTC", "libnvrtc.so.13"),
    ] {
        let root = tempfile::tempdir()?;
        let (library, major) = (root.path().join(place), &place[place.len() - 2..]);
        install(&home.join("nvrtc/libnvrtc.so.12"), &library)?;
        let mut settings =
            ["GPU_FUSE_NVRTC", "CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"].map(|name| format!("{name}=")).to_vec();
        settings.push(format!("LD_LIBRARY_PATH={}:{}", home.join("driver").display(), hidden.path().display()));
        settings.extend([format!("{variable}={}", root.path().display()), format!("EMULATED_NVRTC={major}")]);
        let findings = child::run(&mut child::emulated(&settings));
        assert_mentions(&findings, &[&format!("NVRTC: {major}.0 ({})", library.display()), "ran on cuda:0"]);
    }
    Ok(())
}

#[test]
fn either_version_is_found_alone_on_the_library_path() -> Outcome {
    if is_child() {
        return report_installation();
    }
    let home = emulator_home()?;
    for (major, other) in [(12, 13), (13, 12)] {
        let root = tempfile::tempdir()?;
        install(&home.join("nvrtc/libnvrtc.so.12"), &root.path().join(format!("libnvrtc.so.{major}")))?;
        fs::write(root.path().join(format!("libnvrtc.so.{other}")), "")?;
        let mut settings = ["GPU_FUSE_NVRTC=", "CUDA_HOME=", "CUDA_PATH="].map(String::from).to_vec();
        settings.push(format!("LD_LIBRARY_PATH={}:{}", home.join("driver").display(), root.path().display()));
        settings.push(format!("EMULATED_NVRTC={major}"));
        assert_mentions(
            &child::run(&mut child::emulated(&settings)),
            &[&format!("(libnvrtc.so.{major})"), "ran on cuda:0"],
        );
    }
    Ok(())
}

#[test]
fn the_toolkits_stub_does_not_hide_a_driver() -> Outcome {
    if is_child() {
        report_installation()?;
        report(format!("cudarc: {:?}", Device::cuda(0)?.cudarc_stream().err()));
        return Ok(());
    }
    // As in the toolkit, it has the driver's soname, but only the file name that a linker looks for.
    let (driver, stubs) = (emulator_home()?.join("driver"), tempfile::tempdir()?);
    fs::write(stubs.path().join("stub.cpp"), r#"extern "C" int cuInit(unsigned) { return 34; }"#)?;
    let arguments = ["-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", "stub.cpp", "-o", "libcuda.so"];
    assert!(std::process::Command::new("c++").args(arguments).current_dir(&stubs).status()?.success());
    let path = format!("LD_LIBRARY_PATH={}:{}", stubs.path().display(), driver.display());
    let findings = child::run(&mut child::emulated(&[path]));
    assert_mentions(&findings, &["ran on cuda:0", "cudarc: Some(Installation", "`stubs` directory"]);
    Ok(())
}

#[test]
fn what_is_missing_or_unsuitable_is_named_with_its_cure() -> Outcome {
    if is_child() {
        return report_installation();
    }
    let empty = tempfile::tempdir()?;
    let no_nvrtc = format!("GPU_FUSE_NVRTC={}", empty.path().display());
    for (settings, phrases) in [
        (["EMULATED_DRIVER=12", "EMULATED_NVRTC=13"], ["NVRTC 13.0 is too new", "supports CUDA 12.0", "nvrtc-cu12"]),
        (
            ["EMULATED_DRIVER=13", "EMULATED_NVRTC=11"],
            ["NVRTC 11.0 is older than 12.0", "pip install", "conda install"],
        ),
        (["EMULATED_DRIVER=11", "EMULATED_NVRTC=12"], ["only CUDA 11.0", "version 525", "GPU_FUSE_DEVICE=cpu"]),
        (["EMULATED_DRIVER=13", &no_nvrtc], ["no usable NVRTC", "pip install", "conda install"]),
    ] {
        let findings = child::run(&mut child::emulated(&settings.map(String::from)));
        assert_mentions(findings.split_once("refused: Installation").ok_or(&*findings)?.1, &phrases);
    }
    Ok(())
}

#[test]
fn without_a_driver_the_cpu_is_used_unless_a_gpu_is_demanded() -> Outcome {
    if is_child() {
        return report_installation();
    }
    let hidden = tempfile::tempdir()?;
    fs::write(hidden.path().join("libcuda.so.1"), "")?;
    let run = |choice: &str| {
        let settings = [format!("LD_LIBRARY_PATH={}", hidden.path().display()), format!("GPU_FUSE_DEVICE={choice}")];
        child::run(&mut child::emulated(&settings))
    };
    assert_mentions(&run(""), &["driver: no NVIDIA driver", "ran on cpu"]);
    assert_mentions(&run("cuda"), &["refused: NoGpu", "version 525"]);
    assert_mentions(&run("gpu"), &["refused: InvalidArgument", "`cuda:N`"]);
    Ok(())
}
