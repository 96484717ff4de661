//! The kernel cache, as processes meet it. These run on the emulated GPU.

use crate::child::{self, Outcome, is_child, report};
use crate::run_one_kernel;
use gpu_fuse::{Device, Vector, fuse};
use std::fs::{self, File, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;

fn with_cache(cache: &Path) -> Command {
    child::emulated(&[format!("GPU_FUSE_CACHE_DIR={}", cache.display())])
}

/// The child's side: runs a kernel, and reports how many it compiled.
fn report_compilations() -> Outcome {
    let device = Device::cuda(0)?;
    run_one_kernel(&device)?;
    report(device.stats().compilations);
    Ok(())
}

fn compilations(command: &mut Command) -> u32 {
    child::run(command).trim().parse().unwrap()
}

fn only_file(directory: &Path) -> Outcome<PathBuf> {
    let files: Vec<_> = fs::read_dir(directory)?.collect::<Result<_, _>>()?;
    assert_eq!(files.len(), 1, "{files:?}");
    Ok(files[0].path())
}

#[test]
fn racing_processes_leave_one_private_entry_that_is_replaced_if_damaged() -> Outcome {
    if is_child() {
        return report_compilations();
    }
    let home = tempfile::tempdir()?;
    let cache = home.path().join("new/cache");
    std::thread::scope(|scope| {
        for mut command in [(); 3].map(|()| with_cache(&cache)) {
            scope.spawn(move || compilations(&mut command));
        }
    });
    let entry = only_file(&cache)?;
    assert_eq!([cache.metadata()?.mode() & 0o777, entry.metadata()?.mode() & 0o777], [0o700, 0o600]);
    assert_eq!(compilations(&mut with_cache(&cache)), 0);

    let mut damaged = fs::read(&entry)?;
    damaged[1000] ^= 1;
    fs::write(&entry, damaged)?;
    assert_eq!([(); 2].map(|()| compilations(&mut with_cache(&cache))), [1, 0]);

    // Someone else could have put code in it.
    fs::set_permissions(&entry, Permissions::from_mode(0o666))?;
    assert_eq!([(); 2].map(|()| compilations(&mut with_cache(&cache))), [1, 0]);
    Ok(())
}

#[test]
fn a_full_cache_is_trimmed_and_a_read_only_or_impossible_one_is_no_error() -> Outcome {
    if is_child() {
        return report_compilations();
    }
    let home = tempfile::tempdir()?;
    let cache = home.path();
    // A sparse file, as large as the whole cache may be.
    let old = File::create(cache.join("0".repeat(64) + ".kernel"))?;
    old.set_len(256 << 20)?;
    old.set_modified(SystemTime::UNIX_EPOCH)?;
    assert_eq!(compilations(&mut with_cache(cache)), 1);
    let entry = only_file(cache)?;

    fs::set_permissions(&entry, Permissions::from_mode(0o400))?;
    fs::set_permissions(cache, Permissions::from_mode(0o500))?;
    assert_eq!(compilations(&mut with_cache(cache)), 0);
    fs::set_permissions(cache, Permissions::from_mode(0o700))?;
    // Permissions do not stop the superuser, but a file in the way does.
    assert_eq!(compilations(&mut with_cache(&entry.join("cache"))), 1);
    Ok(())
}

#[test]
fn an_edited_function_does_not_get_its_old_kernel() -> Outcome {
    if !is_child() {
        let cache = tempfile::tempdir()?;
        let results = ["before", "after"].map(|version| child::run(with_cache(cache.path()).env("VERSION", version)));
        assert_eq!(results, ["3\n", "10\n"]);
        return Ok(());
    }
    let x = Vector::from_slice(&Device::cuda(0)?, &[2.0])?;
    let y = if std::env::var("VERSION")? == "before" {
        #[fuse]
        fn edited(x: &Vector<f32>) -> Vector<f32> {
            x + 1.0
        }
        edited(&x)
    } else {
        #[fuse]
        fn edited(x: &Vector<f32>) -> Vector<f32> {
            x * 5.0
        }
        edited(&x)
    };
    report(y?.get(0)?);
    Ok(())
}
