//! What `gpu-fuse tune` found for one model of GPU, kept beside the compiled kernels.
//!
//! It is an entry of the cache, so it is checksummed, private and replaced atomically. Its name is not a kernel's, so
//! it is never evicted. After the checksum come three lines: the version, the model and the settings.

use super::cache::Cache;
use super::gpu::Gpu;
use super::tuning::{InUse, TUNABLES, Tuning};
use std::path::PathBuf;

pub(super) struct Profile {
    cache: Cache,
    model: String,
}

#[derive(Debug, PartialEq)]
pub(super) enum Found {
    Nothing,
    /// What is wrong with the file, as a predicate.
    Ignored(&'static str),
    /// As in `GPU_FUSE_TUNING`, and all allowed.
    Settings(String),
}

/// Decides the tuning of a GPU that is coming into use, and caps its multiprocessors as the user asks.
pub(super) fn apply(gpu: &mut Gpu) -> InUse {
    let stored = match Profile::of(gpu).map(|profile| profile.read()) {
        Some(Found::Settings(settings)) => Tuning::of_tunables(&settings),
        _ => None,
    };
    let tuning = stored.unwrap_or(Tuning::DEFAULT).overridden_by(&Tuning::overrides());
    if let Ok(tuning) = &tuning {
        gpu.limits.sms = gpu.limits.sms.min(tuning.multiprocessors);
    }
    InUse::new(tuning)
}

impl Profile {
    /// `None` if the user has no cache. `gpu` is as the driver describes it, with no cap.
    pub(super) fn of(Gpu { name, arch, limits, .. }: &Gpu) -> Option<Self> {
        // Slices of one GPU may share its name, but not its size.
        Some(Profile { cache: Cache::for_user()?, model: format!("{name}, sm_{arch}, {} multiprocessors", limits.sms) })
    }

    fn key(&self) -> String {
        let words = self.model.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
        words.collect::<Vec<_>>().join("-") + ".profile"
    }

    pub(super) fn path(&self) -> PathBuf {
        self.cache.directory.join(self.key())
    }

    pub(super) fn read(&self) -> Found {
        let Some(text) = self.cache.read(&self.key()) else {
            return if self.path().exists() { Found::Ignored("is damaged or not private") } else { Found::Nothing };
        };
        match String::from_utf8_lossy(&text).lines().collect::<Vec<_>>()[..] {
            ["", made_by, model, settings] if made_by == version() => match Tuning::of_tunables(settings) {
                _ if model != self.model => Found::Ignored("is for another GPU"),
                None => Found::Ignored("has a setting that is not allowed"),
                Some(_) => Found::Settings(settings.into()),
            },
            _ => Found::Ignored("is from another version of gpu-fuse"),
        }
    }

    pub(super) fn can_be_written(&self) -> bool {
        self.cache.works() && !self.path().is_dir()
    }

    /// Returns whether the settings were stored.
    pub(super) fn write(&self, settings: &str) -> bool {
        self.cache.write(&self.key(), format!("\n{}\n{}\n{settings}\n", version(), self.model).as_bytes())
    }
}

/// Commits between two releases share a version number, so the table that was swept counts too.
fn version() -> String {
    let rows: Vec<_> = TUNABLES.iter().map(|it| format!("{}={},{:?}", it.name, it.default, it.allowed)).collect();
    format!("gpu-fuse {}, table {}", env!("CARGO_PKG_VERSION"), &Cache::key(&[&rows.join(";")])[..16])
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::fs;

    fn with_profile(limit: u64, test: impl FnOnce(&Profile, &str)) {
        let directory = tempfile::tempdir().unwrap();
        let cache = Cache { directory: directory.path().into(), limit };
        let settings = format!("{}={}", TUNABLES[0].name, TUNABLES[0].allowed.start());
        test(&Profile { cache, model: "Some GPU/2, sm_90, 4 multiprocessors".into() }, &settings);
    }

    #[test]
    fn a_profile_is_read_back_and_outlasts_the_eviction_of_kernels() {
        with_profile(1500, |profile, settings| {
            assert_eq!(profile.read(), Found::Nothing);
            for settings in ["", settings] {
                assert!(profile.can_be_written() && profile.write(settings));
                assert!(["a", "b", "c"].iter().all(|input| profile.cache.write(&Cache::key(&[input]), &[0; 1400])));
                assert_eq!((profile.cache.entries().len(), profile.read()), (1, Found::Settings(settings.into())));
            }
        });
    }

    #[test]
    fn a_profile_that_is_cut_short_or_changed_anywhere_is_ignored() {
        with_profile(1500, |profile, settings| {
            profile.write(settings);
            let whole = fs::read(profile.path()).unwrap();
            for at in 0..whole.len() {
                let mut changed = whole.clone();
                changed[at] ^= 1;
                for bytes in [&whole[..at], &changed] {
                    fs::write(profile.path(), bytes).unwrap();
                    assert_eq!(profile.read(), Found::Ignored("is damaged or not private"));
                }
            }
        });
    }

    #[test]
    fn a_sound_file_is_ignored_if_it_is_old_foreign_or_out_of_range() {
        with_profile(1500, |profile, settings| {
            let (version, model) = (&*version(), &*profile.model);
            let too_large = format!("{}={}", TUNABLES[0].name, TUNABLES[0].allowed.end() * 2);
            for (lines, flaw) in [
                (["gpu-fuse 0.0.1", model, settings], "is from another version of gpu-fuse"),
                ([version, "Some GPU-2, sm_90, 4 multiprocessors", settings], "is for another GPU"),
                ([version, model, &too_large], "has a setting that is not allowed"),
                ([version, model, "multiprocessors=2"], "has a setting that is not allowed"),
            ] {
                profile.cache.write(&profile.key(), format!("\n{}\n", lines.join("\n")).as_bytes());
                assert_eq!(profile.read(), Found::Ignored(flaw));
            }
        });
    }
}
