"""GPT-2 in NumPy. Checks that the example gives the same greedy tokens, and compares their speeds.

Usage: reference.py BINARY [ROUNDS]. Set GPU_FUSE_THREADS and OPENBLAS_NUM_THREADS alike.
"""

import json
import re
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from safetensors.numpy import load_file

MODEL = "distilbert/distilgpt2"
PROMPT = "The history of science shows that"
TOKENS = 30

Floats = NDArray[np.float32]


class Gpt:
    def __init__(self) -> None:
        self.config = json.loads(Path(hf_hub_download(MODEL, "config.json")).read_text())
        tensors = load_file(hf_hub_download(MODEL, "model.safetensors"))
        self.weights: dict[str, Floats] = {name.removeprefix("transformer."): it for name, it in tensors.items()}
        # OpenBLAS is faster with one row for each output.
        self.weights |= {name: np.asfortranarray(it) for name, it in self.weights.items() if ".c_" in name}

    def linear(self, name: str, x: Floats) -> Floats:
        return x @ self.weights[f"{name}.weight"] + self.weights[f"{name}.bias"]

    def norm(self, name: str, x: Floats) -> Floats:
        deviation = np.sqrt(x.var(-1, keepdims=True) + self.config["layer_norm_epsilon"])
        standard: Floats = (x - x.mean(-1, keepdims=True)) / deviation
        return standard * self.weights[f"{name}.weight"] + self.weights[f"{name}.bias"]

    def logits(self, tokens: list[int], start: int, cache: Floats) -> Floats:
        """Those after `tokens`, of which the cache has all before `start`."""
        end, (heads, _, width) = len(tokens), cache.shape[2:]
        x = self.weights["wte.weight"][tokens[start:]] + self.weights["wpe.weight"][start:end]
        is_seen = np.tri(end - start, end, start, dtype=bool)
        for layer, (keys, values) in enumerate(cache):
            parts = self.linear(f"h.{layer}.attn.c_attn", self.norm(f"h.{layer}.ln_1", x))
            queries, keys[:, start:end], values[:, start:end] = parts.reshape(-1, 3, heads, width).transpose(1, 2, 0, 3)
            scores = np.where(is_seen, queries @ keys[:, :end].swapaxes(1, 2) * width**-0.5, -np.inf)
            shares = np.exp(scores - scores.max(-1, keepdims=True))
            attended = shares / shares.sum(-1, keepdims=True) @ values[:, :end]
            x = x + self.linear(f"h.{layer}.attn.c_proj", attended.swapaxes(0, 1).reshape(x.shape))
            h = self.linear(f"h.{layer}.mlp.c_fc", self.norm(f"h.{layer}.ln_2", x))
            x = x + self.linear(
                f"h.{layer}.mlp.c_proj", 0.5 * h * (1 + np.tanh(0.7978846 * (h + 0.044715 * h * h * h)))
            )
        return self.weights["wte.weight"] @ self.norm("ln_f", x[-1])

    def greedy(self, prompt: list[int]) -> tuple[list[int], float]:
        """The text, and the tokens a second."""
        heads, tokens, seen = self.config["n_head"], list(prompt), 0
        shape = self.config["n_layer"], 2, heads, len(prompt) + TOKENS, self.config["n_embd"] // heads
        cache, start = np.zeros(shape, np.float32), time.perf_counter()
        for _ in range(TOKENS):
            token, seen = int(self.logits(tokens, seen, cache).argmax()), len(tokens)
            tokens.append(token)
        return tokens, TOKENS / (time.perf_counter() - start)


def fused(binary: str, *options: str) -> tuple[list[int], float]:
    command = [binary, PROMPT, "--model", MODEL, "--tokens", str(TOKENS), "--top-k", "1", "--ids", *options]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if not (rate := re.search(rf"{TOKENS} tokens in 1 launch .*: (\S+) tokens a second", done.stderr)):
        sys.exit(done.stderr)
    return json.loads(done.stdout), float(rate[1])


def main(binary: str, rounds: str = "1") -> None:
    prompt, gpt = fused(binary)[0][:-TOKENS], Gpt()
    contenders: dict[str, Callable[[], tuple[list[int], float]]] = {
        "NumPy": lambda: gpt.greedy(prompt),
        "gpu-fuse": lambda: fused(binary),
        "gpu-fuse, with a cache of 1024": lambda: fused(binary, "--cache", "1024"),
    }
    runs = [{name: run() for name, run in contenders.items()} for _ in range(int(rounds))]
    for name in contenders:
        if any(run[name][0] != run["NumPy"][0] for run in runs):
            sys.exit(f"the tokens differ: {runs}")
        print(f"{name}: the same {TOKENS} tokens, {max(run[name][1] for run in runs):.1f} a second")


if __name__ == "__main__":
    main(*sys.argv[1:])
