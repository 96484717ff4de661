//! Finds a model's files: in a folder, or on the Hugging Face hub.

use crate::Outcome;
use hf_hub::progress::{DownloadEvent, ProgressEvent, ProgressHandler};
use indicatif::{ProgressBar, ProgressStyle};
use std::path::{Path, PathBuf};

/// The path of the file `name` of `model`, which is downloaded first if need be.
pub fn find(model: &str, name: &str) -> Outcome<PathBuf> {
    // No name on the hub begins as these paths do.
    if Path::new(model).is_dir() || Path::new(model).is_absolute() || model.starts_with('.') {
        return Ok(Path::new(model).join(name));
    }
    let (owner, repository) = hf_hub::split_id(model);
    let download = || {
        let repository = hf_hub::HFClientSync::new()?.model(owner, repository);
        let file = || repository.download_file().filename(name);
        file().local_files_only(true).send().or_else(|_| file().progress(Download::new(name)).send())
    };
    download().map_err(|error| format!("`{model}` is no folder, and the hub did not give its {name}: {error}").into())
}

struct Download(ProgressBar);

impl Download {
    fn new(name: &str) -> Download {
        eprintln!("downloading {name}");
        let style = ProgressStyle::with_template("{wide_bar} {bytes} of {total_bytes}, {eta} left");
        Download(ProgressBar::no_length().with_style(style.expect("the template is valid")))
    }
}

impl ProgressHandler for Download {
    fn on_progress(&self, event: &ProgressEvent) {
        match event {
            ProgressEvent::Download(DownloadEvent::Start { total_bytes, .. }) => self.0.set_length(*total_bytes),
            ProgressEvent::Download(DownloadEvent::AggregateProgress { bytes_completed, .. }) => {
                self.0.set_position(*bytes_completed);
            }
            ProgressEvent::Download(DownloadEvent::Progress { files }) => {
                files.iter().for_each(|file| self.0.set_position(file.bytes_completed));
            }
            _ => self.0.finish_and_clear(),
        }
    }
}
