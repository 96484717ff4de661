//! `gpu-fuse tune`: sweeps the library's numbers one at a time, and keeps the best as the GPU's profile.

use crate::bench::OnGpu;
use crate::search::{BEYOND_NOISE, Bench, NO_HARM, Verdict, candidates, duel};
use crate::sweeps::{Case, plan};
use crate::{Outcome, on_gpu, say};
use gpu_fuse::__private::{TUNABLES, Tunable};
use std::time::Instant;

/// What a sweep has found so far.
#[derive(Default)]
struct Findings {
    /// The winners, as in `GPU_FUSE_TUNING`.
    settings: String,
    /// Counts of values.
    tried: usize,
    untried: usize,
    wrong: usize,
}

pub fn run(seconds: f64) -> Outcome {
    if std::env::var_os("GPU_FUSE_TUNING").is_some_and(|settings| !settings.is_empty()) {
        say("GPU_FUSE_TUNING is ignored here, but will override the profile wherever it is set.")?;
        // SAFETY: the process has no other thread yet.
        unsafe { std::env::remove_var("GPU_FUSE_TUNING") };
    }
    let start = Instant::now();
    on_gpu(|gpu| {
        let store = gpu.profile_writer()?;
        say(format_args!("Tuning {} within about {seconds} s. Keep other work off it meanwhile.", gpu.device))?;
        let (mut bench, mut findings) = (OnGpu::new(gpu, start, seconds)?, Findings::default());
        findings.sweep_all(&mut bench)?;
        findings.confirm(&mut bench)?;
        let Findings { settings, untried, wrong, .. } = findings;
        let (path, kept) = (store(&settings)?, if settings.is_empty() { "the defaults" } else { &settings });
        say(format_args!("Kept {kept} in {}", path.display()))?;
        if untried > 0 {
            say(format_args!("There was no time for {untried} values; --seconds gives more."))?;
        }
        if wrong > 0 {
            return Err(format!("{wrong} settings gave wrong results and were left out; please report this").into());
        }
        Ok(())
    })
}

impl Findings {
    fn sweep_all(&mut self, bench: &mut OnGpu) -> Outcome {
        let swept = plan(TUNABLES);
        for (done, &(number, cases)) in swept.iter().enumerate() {
            let Tunable { name, default, .. } = number;
            say(format_args!("[{}/{}, {:.0} s] {name}, {default} by default", done + 1, swept.len(), bench.elapsed()))?;
            // The first numbers pay for preparing cases that later ones use, so each may take twice its share.
            let end = bench.elapsed() + bench.left() * 2.0 / (swept.len() - done + 1) as f64;
            self.sweep(bench, number, cases, end)?;
        }
        if self.tried == 0 {
            return Err(
                "there was no time to try any value, so any profile stays as it was; --seconds gives more".into()
            );
        }
        Ok(())
    }

    /// Each value meets the best so far. But for the first, none begins after `end`.
    fn sweep(&mut self, bench: &mut OnGpu, number: &Tunable, cases: &[Case], end: f64) -> Outcome {
        let mut ready = Vec::new();
        for &case in cases {
            if !bench.is_late() {
                ready.push(bench.case(case)?);
            }
        }
        let others = if self.settings.is_empty() { String::new() } else { self.settings.clone() + "," };
        for (index, value) in candidates(number).into_iter().enumerate() {
            let challenger = format!("{others}{}={value}", number.name);
            if ready.len() < cases.len() || index > 0 && bench.elapsed() > end {
                self.untried += 1;
                continue;
            }
            let finding = match duel(bench, &ready, [&self.settings, &challenger], BEYOND_NOISE)? {
                Verdict::OutOfTime => {
                    self.untried += 1;
                    continue;
                }
                Verdict::NoFaster => "no faster".into(),
                Verdict::Faster(gain) => {
                    self.settings = challenger;
                    format!("{gain:.3} times as fast as the best before it")
                }
                Verdict::Wrong(difference) => {
                    self.wrong += 1;
                    difference
                }
            };
            self.tried += 1;
            say(format_args!("{value:>9}: {finding}"))?;
        }
        Ok(())
    }

    /// A value that helps its own cases may harm the others, so the winners meet the defaults on all of them.
    fn confirm(&mut self, bench: &mut OnGpu) -> Outcome {
        if self.settings.is_empty() {
            return Ok(());
        }
        let cases = bench.begin_last_comparison();
        say(format_args!(
            "[{:.0} s] {} against the defaults, on all {} cases",
            bench.elapsed(),
            self.settings,
            cases.len()
        ))?;
        let finding = match duel(bench, &cases, ["", &self.settings], NO_HARM)? {
            Verdict::Faster(gain) => return say(format_args!("{:11}{gain:.3} times as fast", "")),
            Verdict::NoFaster | Verdict::OutOfTime => "no faster".into(),
            Verdict::Wrong(difference) => {
                self.wrong += 1;
                difference
            }
        };
        self.settings.clear();
        say(format_args!("{:11}{finding}", ""))
    }
}
