//! Reads a GPT-2's `config.json` and `model.safetensors`.

use crate::Outcome;
use crate::model::{Block, Gpt};
use crate::nn::layers::{LayerNorm, Linear};
use gpu_fuse::{Array, Device, bf16, f16};
use safetensors::{Dtype, SafeTensors};
use std::path::Path;

#[derive(serde::Deserialize)]
pub struct Config {
    pub n_layer: usize,
    pub n_head: usize,
    pub n_embd: usize,
    pub n_positions: usize,
    pub vocab_size: usize,
    pub eos_token_id: u32,
    n_inner: Option<usize>,
    layer_norm_epsilon: f32,
    activation_function: String,
    scale_attn_weights: Option<bool>,
    scale_attn_by_inverse_layer_idx: Option<bool>,
    tie_word_embeddings: Option<bool>,
}

/// Puts the file's name before any error of `read`, which is given its bytes.
pub fn reading<T>(path: &Path, read: impl FnOnce(&[u8]) -> Outcome<T>) -> Outcome<T> {
    let outcome = std::fs::read(path).map_err(Into::into).and_then(|bytes| read(&bytes));
    outcome.map_err(|error| format!("{}: {error}", path.display()).into())
}

/// JSON without the byte-order mark that some editors save.
pub fn json(bytes: &[u8]) -> Outcome<&str> {
    Ok(str::from_utf8(bytes).map_err(|_| "this is not UTF-8 text")?.trim_start_matches('\u{feff}'))
}

impl Config {
    pub fn read(path: &Path) -> Outcome<Config> {
        reading(path, |bytes| {
            let config: Config = serde_json::from_str(json(bytes)?)?;
            let demands = [
                (config.n_head > 0 && config.n_embd.is_multiple_of(config.n_head), "`n_head` must divide `n_embd`"),
                (config.activation_function == "gelu_new", "`activation_function` must be `gelu_new`"),
                (config.scale_attn_weights != Some(false), "`scale_attn_weights` must be on"),
                (config.scale_attn_by_inverse_layer_idx != Some(true), "`scale_attn_by_inverse_layer_idx` must be off"),
                (config.tie_word_embeddings != Some(false), "`tie_word_embeddings` must be on"),
            ];
            demands.iter().find(|(holds, _)| !holds).map_or(Ok(config), |&(_, demand)| Err(demand.into()))
        })
    }
}

pub fn read(path: &Path, config: &Config, device: &Device) -> Outcome<Gpt> {
    reading(path, |bytes| {
        let file =
            SafeTensors::deserialize(bytes).map_err(|error| format!("this is no whole safetensors file: {error}"))?;
        let (weights, width) = (Weights { file, device }, config.n_embd);
        let inner = config.n_inner.unwrap_or(4 * width);
        if weights.tensor(&format!("h.{}.ln_1.weight", config.n_layer)).is_ok() {
            return Err(format!("it has more than the {} layers of config.json", config.n_layer).into());
        }
        let block = |layer| -> Outcome<_> {
            Ok(Block {
                before_attention: weights.norm(&format!("h.{layer}.ln_1"), width)?,
                queries_keys_values: weights.linear(&format!("h.{layer}.attn.c_attn"), width, 3 * width)?,
                projection: weights.linear(&format!("h.{layer}.attn.c_proj"), width, width)?,
                before_perceptron: weights.norm(&format!("h.{layer}.ln_2"), width)?,
                expansion: weights.linear(&format!("h.{layer}.mlp.c_fc"), width, inner)?,
                contraction: weights.linear(&format!("h.{layer}.mlp.c_proj"), inner, width)?,
            })
        };
        Ok(Gpt {
            tokens: weights.array("wte.weight", [config.vocab_size, width])?,
            positions: weights.array("wpe.weight", [config.n_positions, width])?,
            blocks: (0..config.n_layer).map(block).collect::<Outcome<_>>()?,
            last_norm: weights.norm("ln_f", width)?,
            epsilon: config.layer_norm_epsilon,
            end_token: config.eos_token_id,
        })
    })
}

struct Weights<'a> {
    file: SafeTensors<'a>,
    device: &'a Device,
}

impl Weights<'_> {
    /// A model that was saved with its head has a prefix on each name.
    fn tensor(&self, name: &str) -> Outcome<safetensors::tensor::TensorView<'_>> {
        let tensor = self.file.tensor(name).or_else(|_| self.file.tensor(&format!("transformer.{name}")));
        Ok(tensor.map_err(|_| format!("it has no tensor `{name}`"))?)
    }

    fn array<const R: usize>(&self, name: &str, shape: [usize; R]) -> Outcome<Array<f32, R>> {
        let tensor = self.tensor(name)?;
        if tensor.shape() != shape {
            return Err(
                format!("`{name}` has the shape {:?}, but config.json makes it {shape:?}", tensor.shape()).into()
            );
        }
        let values: Vec<f32> = match (tensor.dtype(), tensor.data()) {
            (Dtype::F32, bytes) => bytes.as_chunks().0.iter().map(|&it| f32::from_le_bytes(it)).collect(),
            (Dtype::F16, bytes) => bytes.as_chunks().0.iter().map(|&it| f16::from_le_bytes(it).into()).collect(),
            (Dtype::BF16, bytes) => bytes.as_chunks().0.iter().map(|&it| bf16::from_le_bytes(it).into()).collect(),
            (other, _) => return Err(format!("`{name}` is of {other}, and not of F32, F16 or BF16").into()),
        };
        Ok(Array::from_shape(self.device, shape, &values)?)
    }

    fn norm(&self, name: &str, width: usize) -> Outcome<LayerNorm> {
        Ok(LayerNorm {
            gain: self.array(&format!("{name}.weight"), [width])?,
            bias: self.array(&format!("{name}.bias"), [width])?,
        })
    }

    /// The file has one row for each input.
    fn linear(&self, name: &str, inputs: usize, outputs: usize) -> Outcome<Linear> {
        let weight = self.array(&format!("{name}.weight"), [inputs, outputs])?.t().to_array()?;
        Ok(Linear { weight, bias: self.array(&format!("{name}.bias"), [outputs])? })
    }
}
