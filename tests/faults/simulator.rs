//! Runs a child on the simulated driver, and reads what the driver saw.

use crate::child;
use serde_json::Value;

pub struct Run {
    pub findings: String,
    events: Vec<Value>,
}

/// Runs the calling test again, with these environment variables.
pub fn run(settings: &[(&str, &str)]) -> Run {
    assert!(std::env::var_os("CUDASIM").is_some(), "this test needs the simulated driver");
    let trace = tempfile::NamedTempFile::new().unwrap();
    let findings = child::run(child::again().env("CUDASIM_TRACE", trace.path()).envs(settings.iter().copied()));
    let events = std::fs::read_to_string(trace).unwrap();
    Run { findings, events: events.lines().map(|line| serde_json::from_str(line).unwrap()).collect() }
}

impl Run {
    pub fn events(&self, kind: &str) -> impl Iterator<Item = &Value> {
        self.events.iter().filter(move |event| event["op"] == kind)
    }

    fn bytes(&self, kind: &str) -> u64 {
        self.events(kind).map(|event| event["bytes"].as_u64().unwrap()).sum()
    }

    /// The device memory that was never freed.
    pub fn device_bytes(&self) -> u64 {
        self.bytes("alloc") - self.bytes("free")
    }

    /// The pinned host memory that was never freed.
    pub fn pinned_bytes(&self) -> u64 {
        self.bytes("host_alloc") - self.bytes("host_free")
    }
}
