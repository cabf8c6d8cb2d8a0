"""Turns a flan-T5 checkpoint into an int8 CTranslate2 model, without the torch that the stock converter needs."""

import json
import shutil
from pathlib import Path
from typing import Any

import numpy as np
from ctranslate2.specs import Activation, TransformerSpec
from safetensors import safe_open
from tokenizers import Tokenizer
from tqdm import tqdm

from evalfw.plugin import ConfigError
from evalfw_local.progress import progress_bar


def convert(checkpoint: Path, destination: Path) -> None:
    config = json.loads((checkpoint / "config.json").read_bytes())
    if config.get("model_type") != "t5" or config.get("feed_forward_proj") != "gated-gelu":
        raise ConfigError(f"The local model must be a flan-T5, such as google/flan-t5-large; {checkpoint} is not.")
    spec = TransformerSpec.from_config(
        (config["num_layers"], config["num_decoder_layers"]),
        config["num_heads"],
        activation=Activation.GELUTanh,
        ffn_glu=True,
        relative_attention_bias=True,
        rms_norm=True,
    )
    file = checkpoint / "model.safetensors"
    size = file.stat().st_size
    with progress_bar("Converting", size) as bar:
        weights = _Weights(file, config["relative_attention_max_distance"], bar)
        weights.stack(spec.encoder, "encoder")
        weights.stack(spec.decoder, "decoder")
        weights.matrix(spec.encoder.embeddings[0], "shared")
        weights.matrix(spec.decoder.projection, "lm_head")
        bar.update(size - bar.n)  # A checkpoint may hold copies of tensors, which are not read.
    spec.decoder.embeddings.weight = spec.encoder.embeddings[0].weight
    spec.decoder.embeddings.weight_scale = spec.encoder.embeddings[0].weight_scale

    tokenizer = Tokenizer.from_file(checkpoint / "tokenizer.json").compile()
    vocabulary = [tokenizer.id_to_token(index) or f"<spare_{index}>" for index in range(config["vocab_size"])]
    spec.register_source_vocabulary(vocabulary)
    spec.register_target_vocabulary(vocabulary)
    spec.config.bos_token = spec.config.decoder_start_token = "<pad>"
    spec.validate()
    spec.optimize()
    spec.save(str(destination))
    shutil.copyfile(checkpoint / "tokenizer.json", destination / "tokenizer.json")


class _Weights:
    """Copies a checkpoint's tensors into their places in a spec."""

    def __init__(self, file: Path, max_distance: int, bar: tqdm[Any]) -> None:
        self._bar = bar
        self._file = file
        self._max_distance = np.int32(max_distance)

    def stack(self, stack: Any, name: str) -> None:
        stack.scale_embeddings = False
        stack.layer_norm.gamma = self._read(f"{name}.final_layer_norm")
        position_bias = self._read(f"{name}.block.0.layer.0.SelfAttention.relative_attention_bias")
        for number, layer in enumerate(stack.layer):
            sublayers = (f"{name}.block.{number}.layer.{index}" for index in range(3))
            self._attention(layer.self_attention, next(sublayers), "SelfAttention", ["qkv", "o"])
            layer.self_attention.relative_attention_bias = position_bias
            layer.self_attention.relative_attention_max_distance = self._max_distance
            if name == "decoder":
                self._attention(layer.attention, next(sublayers), "EncDecAttention", ["q", "kv", "o"])
            feed_forward = next(sublayers)
            layer.ffn.layer_norm.gamma = self._read(f"{feed_forward}.layer_norm")
            for ours, theirs in {"linear_0": "wi_0", "linear_0_noact": "wi_1", "linear_1": "wo"}.items():
                self.matrix(getattr(layer.ffn, ours), f"{feed_forward}.DenseReluDense.{theirs}")

    def matrix(self, place: Any, *names: str) -> None:
        """Quantised row by row as it is read, so that the whole model is never in memory as floats."""
        rows = np.concatenate([self._read(name) for name in names])
        largest = np.abs(rows).max(axis=1)
        place.weight_scale = 127 / np.where(largest > 0, largest, np.float32(127))
        place.weight = np.rint(rows * place.weight_scale[:, None]).astype(np.int8)

    def _attention(self, attention: Any, sublayer: str, kind: str, fused: list[str]) -> None:
        attention.queries_scale = 1.0  # T5 does not scale its dot products.
        attention.layer_norm.gamma = self._read(f"{sublayer}.layer_norm")
        for linear, letters in zip(attention.linear, fused, strict=True):
            self.matrix(linear, *(f"{sublayer}.{kind}.{letter}" for letter in letters))

    def _read(self, name: str) -> Any:
        with safe_open(self._file, framework="numpy") as tensors:
            tensor = tensors.get_tensor(f"{name}.weight")
        self._bar.update(tensor.nbytes)
        return tensor.astype(np.float32, copy=False)
