//! Runs the program on a folder with a tiny model, whole and damaged.

use safetensors::Dtype;
use safetensors::tensor::TensorView;
use serde_json::{Value, json};
use std::fs;
use std::path::Path;
use std::process::Command;

const WIDTH: usize = 4;

fn config(folder: &Path, changes: Value) {
    let mut config = json!({
        "n_layer": 1, "n_head": 2, "n_embd": WIDTH, "n_positions": 8, "vocab_size": 4, "eos_token_id": 3,
        "layer_norm_epsilon": 1e-5, "activation_function": "gelu_new",
    });
    config.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    fs::write(folder.join("config.json"), config.to_string()).unwrap();
}

/// Its layers add nothing, and position `p` calls for token `p + 1`.
fn model() -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    config(folder.path(), json!({}));
    let tokenizer = json!({
        "version": "1.0", "added_tokens": [], "decoder": { "type": "Fuse" },
        "model": { "type": "BPE", "vocab": { "a": 0, "b": 1, "c": 2, "d": 3 }, "merges": [] },
    });
    fs::write(folder.path().join("tokenizer.json"), tokenizer.to_string()).unwrap();

    let mut tensors = Vec::new();
    let mut add = |name: &str, shape: &[usize], value: &dyn Fn(usize) -> f32| {
        let bytes = Vec::from_iter((0..shape.iter().product()).flat_map(|k| value(k).to_le_bytes()));
        tensors.push((name.to_string(), shape.to_vec(), bytes));
    };
    add("wte.weight", &[4, WIDTH], &|k| f32::from(k / WIDTH == k % WIDTH));
    add("wpe.weight", &[8, WIDTH], &|k| 5.0 * f32::from(k / WIDTH + 1 == k % WIDTH));
    for name in ["h.0.ln_1", "h.0.ln_2", "ln_f"] {
        add(&format!("{name}.weight"), &[WIDTH], &|_| 1.0);
        add(&format!("{name}.bias"), &[WIDTH], &|_| 0.0);
    }
    for (name, inputs, outputs) in
        [("attn.c_attn", 1, 3), ("attn.c_proj", 1, 1), ("mlp.c_fc", 1, 4), ("mlp.c_proj", 4, 1)]
    {
        add(&format!("h.0.{name}.weight"), &[inputs * WIDTH, outputs * WIDTH], &|_| 0.0);
        add(&format!("h.0.{name}.bias"), &[outputs * WIDTH], &|_| 0.0);
    }
    let views =
        tensors.iter().map(|(name, shape, bytes)| (name, TensorView::new(Dtype::F32, shape.clone(), bytes).unwrap()));
    safetensors::serialize_to_file(views, None, &folder.path().join("model.safetensors")).unwrap();
    folder
}

/// The text, or else the message.
fn run(folder: &Path, tokens: &str) -> Result<String, String> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_gpt"));
    let output = command.args(["a", "--top-k", "1", "--tokens", tokens, "--model"]).arg(folder).output().unwrap();
    let [text, message] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    if output.status.success() { Ok(text) } else { Err(message) }
}

#[track_caller]
fn fails(folder: &Path, phrases: &[&str]) {
    let message = run(folder, "5").unwrap_err();
    assert!(phrases.iter().all(|phrase| message.contains(phrase)), "{message}");
}

#[test]
fn it_stops_at_the_limit_or_at_the_end_token() {
    let folder = model();
    assert_eq!(["0", "1", "5"].map(|tokens| run(folder.path(), tokens).unwrap()), ["a\n", "ab\n", "abc\n"]);
    assert!(run(folder.path(), "8").unwrap_err().contains("at most 8"));
}

#[test]
fn json_may_have_a_byte_order_mark() {
    let folder = model();
    for path in ["config.json", "tokenizer.json"].map(|name| folder.path().join(name)) {
        fs::write(&path, format!("\u{feff}{}\r\n", fs::read_to_string(&path).unwrap())).unwrap();
    }
    assert_eq!(run(folder.path(), "5").unwrap(), "abc\n");
}

#[test]
fn a_missing_or_cut_file_is_named() {
    for name in ["config.json", "tokenizer.json", "model.safetensors"] {
        let folder = model();
        let (path, whole) = (folder.path().join(name), fs::read(folder.path().join(name)).unwrap());
        fs::write(&path, &whole[..whole.len() / 2]).unwrap();
        fails(folder.path(), &[name]);
        fs::remove_file(&path).unwrap();
        fails(folder.path(), &[name]);
    }
}

#[test]
fn a_missing_folder_is_not_looked_for_on_the_hub() {
    let message = run(&model().path().join("absent"), "5").unwrap_err();
    assert!(message.contains("absent") && !message.contains("hub"), "{message}");
}

#[test]
fn files_that_disagree_are_named() {
    let cases = [
        (json!({ "n_embd": 6 }), ["model.safetensors", "`wte.weight` has the shape [4, 4]"]),
        (json!({ "n_layer": 2 }), ["model.safetensors", "no tensor `h.1.ln_1.weight`"]),
        (json!({ "n_layer": 0 }), ["model.safetensors", "more than the 0 layers"]),
        (json!({ "n_head": 3 }), ["config.json", "`n_head`"]),
        (json!({ "vocab_size": 0 }), ["tokenizer.json", "the token 0"]),
    ];
    for (changes, phrases) in cases {
        let folder = model();
        config(folder.path(), changes);
        fails(folder.path(), &phrases);
    }
}
