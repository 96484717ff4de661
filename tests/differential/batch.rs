//! Compiles many programs with one run of rustc, against the library that Cargo built for this test, and calls them.

use crate::worker::{Message, receive, send, text};
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::BufReader;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::{LazyLock, mpsc};
use std::time::Duration;
use tempfile::TempDir;

const PATIENCE: Duration = Duration::from_secs(180);

static LIBRARY: LazyLock<PathBuf> = LazyLock::new(|| {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["test", "--test", "differential", "--no-run", "--offline", "--message-format=json"]);
    let output = cargo.args((!cfg!(debug_assertions)).then_some("--release")).output().unwrap();
    let mut artifacts = json_lines(&output.stdout).filter(|message| message["target"]["name"] == "gpu_fuse");
    let library = artifacts.find_map(|message| message["filenames"][0].as_str().map(PathBuf::from));
    library.unwrap_or_else(|| panic!("Cargo did not name the library: {}", String::from_utf8_lossy(&output.stderr)))
});

fn json_lines(text: &[u8]) -> impl Iterator<Item = serde_json::Value> {
    text.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok())
}

pub struct Batch {
    folder: TempDir,
    /// The errors of each source that did not compile: their first lines, and all that rustc says.
    pub rejected: BTreeMap<usize, Vec<(String, String)>>,
    /// What the last call did, if it ran on the CPU.
    pub operations: usize,
    worker: Option<(Child, mpsc::Receiver<Message>)>,
}

impl Batch {
    /// Unless `only_check`, each source must have a function `run`.
    pub fn compile(sources: &[String], only_check: bool) -> Batch {
        let mut batch =
            Batch { folder: TempDir::new().unwrap(), rejected: BTreeMap::new(), operations: 0, worker: None };
        batch.write("worker.rs", include_str!("worker.rs"));
        batch.write("host.rs", include_str!("host.rs"));
        for (k, source) in sources.iter().enumerate() {
            batch.write(&format!("p{k}.rs"), &format!("use gpu_fuse::*;\n{source}"));
        }
        // An error in one source can hide those in others, so this goes on until the rest compile.
        while !batch.rustc((0..sources.len()).filter(|k| !batch.rejected.contains_key(k)).collect(), only_check) {}
        batch
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.folder.path().join(name), text).unwrap();
    }

    fn rustc(&mut self, sources: Vec<usize>, only_check: bool) -> bool {
        let modules: String = sources.iter().map(|k| format!("mod p{k};\n")).collect();
        let arms: String = sources.iter().map(|k| format!("{k} => p{k}::run(call),\n")).collect();
        let serve = format!(
            "mod host;\nmod worker;\nfn main() {{ worker::serve(|k, call| match k {{ {arms} _ => panic!() }}) }}"
        );
        self.write("main.rs", &(modules + if only_check { "fn main() {}" } else { &serve }));
        let output = Command::new(std::env::var_os("RUSTC").unwrap_or("rustc".into()))
            .args(["--edition=2024", "-Awarnings", "-Ccodegen-units=1", "-Cstrip=debuginfo", "--error-format=json"])
            .envs((!only_check).then_some(("GPU_FUSE_HOOKS", "crate::worker")))
            .arg(if only_check { "--emit=metadata" } else { "--emit=link" })
            .arg(format!("--extern=gpu_fuse={}", LIBRARY.display()))
            .arg(format!("-Ldependency={}", std::env::current_exe().unwrap().parent().unwrap().display()))
            .arg(format!("--out-dir={}", self.folder.path().display()))
            .arg(self.folder.path().join("main.rs"))
            .output()
            .unwrap();
        let before = self.rejected.len();
        for error in json_lines(&output.stderr).filter(|message| message["level"] == "error") {
            let [message, rendered] = ["message", "rendered"].map(|key| error[key].as_str().unwrap_or("").to_owned());
            // The first source that it names has the error. Its notes may point at like names in the others.
            if let Some((_, &k)) = sources.iter().filter_map(|k| Some((rendered.find(&format!("p{k}.rs:"))?, k))).min()
            {
                self.rejected.entry(k).or_default().push((message, rendered));
            }
        }
        let explained = output.status.success() || self.rejected.len() > before;
        assert!(explained, "rustc failed: {}", String::from_utf8_lossy(&output.stderr));
        output.status.success()
    }

    /// The seed picks the tuning and the simulated GPU. Most choices use many blocks even for tiny arrays.
    pub fn environment(seed: u64) -> [(&'static str, String); 3] {
        let tunings = [
            "block_elements=1,grid_threads=64,map_threads=64,split_trips=1",
            "",
            "block_elements=1,replicated_elements=1,grid_threads=64,map_threads=64,split_trips=1,row_elements=4",
            "block_elements=64,replicated_elements=16,grid_threads=128,grid_blocks=1,short_row=4",
            "block_elements=1,grid_threads=64,map_threads=64,split_trips=1,short_row=1,row_elements=2",
        ];
        let round = seed / crate::BATCH;
        [
            ("GPU_FUSE_TUNING", tunings[round as usize % tunings.len()].into()),
            ("CUDASIM_SMS", (2 + round % 3).to_string()),
            ("CUDASIM_SEED", round.to_string()),
        ]
    }

    fn start(&self, seed: u64) -> (Child, mpsc::Receiver<Message>) {
        let mut child = Command::new(self.folder.path().join("main"))
            .envs(Batch::environment(seed))
            .env("GPU_FUSE_CACHE_DIR", self.folder.path().join("cache"))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(File::create(self.folder.path().join("stderr")).unwrap())
            .spawn()
            .unwrap();
        let (mut replies, (sender, receiver)) = (BufReader::new(child.stdout.take().unwrap()), mpsc::channel());
        std::thread::spawn(move || while receive(&mut replies).is_ok_and(|reply| sender.send(reply).is_ok()) {});
        (child, receiver)
    }

    fn stop(&mut self) -> Option<std::process::ExitStatus> {
        let (mut child, _) = self.worker.take()?;
        child.kill().and_then(|()| child.wait()).ok()
    }

    /// Runs source `k`, and gives `check` the text of its error and its reply. An error starts with its kind and a
    /// colon.
    pub fn call<T>(
        &mut self,
        k: usize,
        seed: u64,
        request: Message,
        cuda: bool,
        check: impl FnOnce(&str, &Message) -> Result<T, String>,
    ) -> Result<T, String> {
        if self.worker.is_none() {
            self.worker = Some(self.start(seed));
        }
        let (child, replies) = self.worker.as_mut().unwrap();
        let request = [request, vec![vec![k as u64, cuda.into()]]].concat();
        let sent = send(child.stdin.as_mut().unwrap(), &request);
        let verdict = match sent.ok().and_then(|()| replies.recv_timeout(PATIENCE).ok()) {
            Some(mut reply) => {
                let error = text(&reply.pop().unwrap());
                self.operations = reply.pop().unwrap()[0] as usize;
                check(&error, &reply)
            }
            None => Err(format!("crash or hang: {:?}", self.stop())),
        };
        // A failure can leave the device unusable.
        verdict.map_err(|problem| {
            self.stop();
            format!("{problem}\n{}", fs::read_to_string(self.folder.path().join("stderr")).unwrap())
        })
    }
}

impl Drop for Batch {
    fn drop(&mut self) {
        self.stop();
    }
}
