//! Compiled kernels on disk.
//!
//! An entry is a checksum followed by an image, in a file named for its key. The cache only saves time, so whatever
//! goes wrong with it is a miss, never an error.

use super::search::variable;
use sha2::{Digest, Sha256};
use std::fs::{self, DirBuilder, File, Metadata};
use std::io::{self, Read, Write};
#[cfg(unix)]
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::SystemTime;

const LIMIT: u64 = 256 << 20;
const SUFFIX: &str = ".kernel";
/// The length of a hash in hexadecimal.
const HASH_LEN: usize = 64;

pub(super) struct Cache {
    pub(super) directory: PathBuf,
    pub(super) limit: u64,
}

impl Cache {
    /// `None` if the user has no home.
    pub(super) fn for_user() -> Option<Self> {
        let system = || variable(if cfg!(windows) { "LOCALAPPDATA" } else { "XDG_CACHE_HOME" });
        let home = || Some(std::env::home_dir().filter(|home| home.is_absolute())?.join(".cache"));
        let directory = variable("GPU_FUSE_CACHE_DIR").or_else(|| Some(system().or_else(home)?.join("gpu-fuse")))?;
        Some(Self { directory, limit: LIMIT })
    }

    /// Names the image that these inputs compile to.
    pub(super) fn key(inputs: &[&str]) -> String {
        hash(inputs.iter().map(|input| input.as_bytes())) + SUFFIX
    }

    pub(super) fn read(&self, key: &str) -> Option<Vec<u8>> {
        let path = self.directory.join(key);
        // Windows sets the time only of a file that is open for writing.
        let mut file =
            File::options().read(true).write(cfg!(windows)).open(&path).or_else(|_| File::open(&path)).ok()?;
        file.metadata().ok().filter(|metadata| is_private(metadata) && metadata.len() <= self.limit)?;
        let (mut checksum, mut image) = ([0; HASH_LEN], Vec::new());
        file.read_exact(&mut checksum).and_then(|()| file.read_to_end(&mut image)).ok()?;
        // Eviction goes by this time.
        let _ = file.set_modified(SystemTime::now());
        (checksum == hash([key.as_bytes(), &image]).as_bytes()).then_some(image)
    }

    /// Returns whether the image was stored.
    pub(super) fn write(&self, key: &str, image: &[u8]) -> bool {
        static WRITES: AtomicU64 = AtomicU64::new(0);
        let draft = self.directory.join(format!("{key}.{}-{}", std::process::id(), WRITES.fetch_add(1, Relaxed)));
        let stored = self.create(&draft).and_then(|mut file| {
            file.write_all(hash([key.as_bytes(), image]).as_bytes())?;
            file.write_all(image)?;
            drop(file);
            fs::rename(&draft, self.directory.join(key))
        });
        match stored {
            Ok(()) => self.evict(),
            Err(_) => drop(fs::remove_file(&draft)),
        }
        stored.is_ok()
    }

    /// Whether an entry can be written and read back.
    pub(super) fn works(&self) -> bool {
        let probe = Cache::key(&[&std::process::id().to_string()]);
        let works = self.write(&probe, &[]) && self.read(&probe).is_some();
        let _ = fs::remove_file(self.directory.join(probe));
        works
    }

    fn create(&self, path: &Path) -> io::Result<File> {
        let (mut directory, mut file) = (DirBuilder::new(), File::options());
        #[cfg(unix)]
        let _ = (directory.mode(0o700), file.mode(0o600));
        directory.recursive(true).create(&self.directory)?;
        file.write(true).create_new(true).open(path)
    }

    /// The entries and abandoned drafts, with their sizes, most recently used first. Other files are not ours.
    pub(super) fn entries(&self) -> Vec<(PathBuf, u64)> {
        let is_ours = |name: &str| name.get(HASH_LEN..).is_some_and(|rest| rest.starts_with(SUFFIX));
        let files = self.directory.read_dir().into_iter().flatten().flatten();
        let mut entries: Vec<_> = files
            .filter(|file| file.file_name().to_str().is_some_and(is_ours))
            .filter_map(|file| Some((file.path(), file.metadata().ok()?)))
            .collect();
        entries.sort_by_key(|(_, metadata)| std::cmp::Reverse(metadata.modified().ok()));
        entries.into_iter().map(|(path, metadata)| (path, metadata.len())).collect()
    }

    fn evict(&self) {
        let mut total = 0;
        for (path, bytes) in self.entries() {
            total += bytes;
            if total > self.limit {
                let _ = fs::remove_file(path);
            }
        }
    }
}

fn hash<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> String {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update((part.len() as u64).to_le_bytes());
        hasher.update(part);
    }
    hasher.finalize().iter().map(|byte| format!("{byte:02x}")).collect()
}

/// An image is code, so one that somebody else could have written is not trusted.
#[cfg(unix)]
fn is_private(metadata: &Metadata) -> bool {
    // SAFETY: `geteuid` has no preconditions.
    metadata.uid() == unsafe { libc::geteuid() } && metadata.mode() & 0o022 == 0
}

/// On Windows, the directory's access list is inherited from the user's profile.
#[cfg(not(unix))]
fn is_private(_: &Metadata) -> bool {
    true
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::time::Duration;

    fn with_cache(name: &str, limit: u64, test: impl FnOnce(&Cache)) {
        let directory = std::env::temp_dir().join(format!("gpu-fuse-{name}-{}", std::process::id()));
        let cache = Cache { directory, limit };
        test(&cache);
        fs::remove_dir_all(cache.directory).unwrap();
    }

    #[test]
    fn a_damaged_or_misplaced_entry_is_a_miss() {
        with_cache("damaged", LIMIT, |cache| {
            let (key, other) = (Cache::key(&["ab", "c"]), Cache::key(&["a", "bc"]));
            assert!(cache.write(&key, b"image"));
            assert_eq!(cache.read(&key).unwrap(), b"image");
            let path = cache.directory.join(&key);
            fs::copy(&path, cache.directory.join(&other)).unwrap();
            assert_eq!(cache.read(&other), None);
            let whole = fs::read(&path).unwrap();
            for len in [0, 10, whole.len() - 1] {
                fs::write(&path, &whole[..len]).unwrap();
                assert_eq!(cache.read(&key), None);
            }
            let blocked = Cache { directory: path.join("under-a-file"), limit: LIMIT };
            assert!(!blocked.write(&key, b"image"));
        });
    }

    #[test]
    fn the_least_recently_used_entries_go_and_other_files_stay() {
        with_cache("bounded", 2500, |cache| {
            let keys = ["a", "b", "c"].map(|input| Cache::key(&[input]));
            for (key, age) in keys.iter().zip([20, 10]) {
                cache.write(key, &[0; 1000]);
                let file = File::options().write(true).open(cache.directory.join(key)).unwrap();
                file.set_modified(SystemTime::now() - Duration::from_secs(age)).unwrap();
            }
            fs::write(cache.directory.join("notes.txt"), [0; 5000]).unwrap();
            cache.read(&keys[0]).unwrap();
            cache.write(&keys[2], &[0; 1000]);
            assert_eq!(keys.map(|key| cache.read(&key).is_some()), [true, false, true]);
            assert!(cache.directory.join("notes.txt").exists());
        });
    }

    #[test]
    fn concurrent_writers_never_tear_an_entry() {
        with_cache("concurrent", LIMIT, |cache| {
            let key = &Cache::key(&["shared"]);
            std::thread::scope(|scope| {
                for byte in 0..8 {
                    scope.spawn(move || {
                        cache.write(key, &[byte; 50_000]);
                        let image = cache.read(key).unwrap();
                        assert_eq!(image, [image[0]; 50_000]);
                    });
                }
            });
            assert_eq!(cache.entries().len(), 1);
        });
    }

    #[test]
    #[cfg(unix)]
    fn entries_are_private() {
        use std::os::unix::fs::PermissionsExt;
        with_cache("private", LIMIT, |cache| {
            let key = Cache::key(&[]);
            cache.write(&key, b"image");
            let path = cache.directory.join(&key);
            assert_eq!([&cache.directory, &path].map(|path| path.metadata().unwrap().mode() & 0o077), [0, 0]);
            fs::set_permissions(path, fs::Permissions::from_mode(0o666)).unwrap();
            assert_eq!(cache.read(&key), None);
        });
    }
}
