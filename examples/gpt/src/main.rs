//! Generates text with GPT-2, in one launch.

mod files;
mod model;
mod nn;
mod weights;

use clap::Parser;
use gpu_fuse::{Array, Device, Random, Vector};
use model::Cache;
use nn::layers::Sampling;
use std::process::ExitCode;
use std::time::Instant;
use tokenizers::{DecodeOptions, EncodeOptions};
use weights::Config;

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// Generates text with GPT-2, in one launch.
#[derive(Parser)]
struct Options {
    /// The text to continue.
    #[arg(default_value = "The history of science shows that")]
    prompt: String,
    /// A folder with config.json, model.safetensors and tokenizer.json, or a model of the Hugging Face hub.
    #[arg(long, default_value = "distilbert/distilgpt2")]
    model: String,
    /// The most tokens to add.
    #[arg(long, default_value_t = 60)]
    tokens: usize,
    /// Draws from only so many of the likeliest tokens. 1 is greedy.
    #[arg(long, default_value = "40")]
    top_k: std::num::NonZeroUsize,
    /// Draws from only the likeliest tokens that have this share of the probability.
    #[arg(long, default_value_t = 0.95)]
    top_p: f32,
    /// Divides the logits.
    #[arg(long, default_value_t = 0.8)]
    temperature: f32,
    /// The same seed gives the same text.
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// The positions that the key-value cache has room for, if that is to be more than the text needs.
    #[arg(long, default_value_t = 0)]
    cache: usize,
    /// Prints the tokens' numbers in place of the text.
    #[arg(long)]
    ids: bool,
}

fn main() -> ExitCode {
    run(&Options::parse())
        .inspect_err(|error| eprintln!("error: {error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn run(options: &Options) -> Outcome {
    if !(options.temperature > 0.0 && options.top_p > 0.0 && options.top_p <= 1.0) {
        return Err("--temperature must be above 0, and --top-p above 0 and at most 1; --top-k 1 is greedy".into());
    }
    let (device, file) = (Device::auto()?, |name| files::find(&options.model, name));
    let config = Config::read(&file("config.json")?)?;
    let (tokenizer, mut text) = weights::reading(&file("tokenizer.json")?, |bytes| {
        let tokenizer = tokenizers::from_str(weights::json(bytes)?)?;
        let text = tokenizer.encode(&*options.prompt, &EncodeOptions::default()).wait()?[0].ids().to_vec();
        match text.iter().find(|&&token| token as usize >= config.vocab_size) {
            Some(token) => {
                Err(format!("it gives the token {token}, but config.json has only {}", config.vocab_size).into())
            }
            None => Ok((tokenizer, text)),
        }
    })?;
    // In the training data, the end token also comes before each text.
    text.extend(text.is_empty().then_some(config.eos_token_id));
    let (prompt, most) = (text.len(), text.len().saturating_add(options.tokens));
    if most > config.n_positions {
        let limit = config.n_positions;
        return Err(format!("the prompt has {prompt} tokens, and with --tokens the model takes at most {limit}").into());
    }
    text.resize(most, 0);

    let gpt = weights::read(&file("model.safetensors")?, &config, &device)?;
    let shape = [config.n_layer, config.n_head, options.cache.max(most), config.n_embd / config.n_head];
    let mut cache = Cache { keys: Array::zeros(&device, shape)?, values: Array::zeros(&device, shape)? };
    let &Options { temperature, top_p, seed, .. } = options;
    let sampling = Sampling { temperature, top_k: options.top_k.get().min(config.vocab_size), top_p };
    let mut text = Vector::from_slice(&device, &text)?;
    // The first call compiles on a GPU. With one token, it has nothing to compute.
    gpt.generate(&mut Vector::zeros(&device, [1])?, 1, &mut cache, &sampling, &mut Random::new(seed))?;

    let (before, start) = (device.stats(), Instant::now());
    let length = gpt.generate(&mut text, prompt, &mut cache, &sampling, &mut Random::new(seed))?;
    let (seconds, launches) = (start.elapsed().as_secs_f64(), device.stats().launches - before.launches);
    let (text, added) = (&text.to_vec()?[..length], length - prompt);
    match options.ids {
        true => println!("{text:?}"),
        false => println!("{}", tokenizer.decode(text, &DecodeOptions::default())?),
    }
    eprintln!("{added} tokens in {launches} launch on {device}: {:.1} tokens a second", added as f64 / seconds);
    Ok(())
}
