"""A flan-T5 model on CTranslate2."""

import os
import unicodedata
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from huggingface_hub import cached_assets_path
from tokenizers import Tokenizer

from evalfw.plugin import Outage, Rejected, digest
from evalfw_local.hub import fetch

MOST_TOKENS = 512
"""What it was trained on."""
_ADVICE = "Use a larger model, such as model=openai:gpt-6-luna or model=ollama:qwen2.5:7b."


class T5:
    def __init__(self, name: str, say: Callable[[str], None]) -> None:
        self._folder = _converted(name, say)
        self._tokenizer = Tokenizer.from_file(self._folder / "tokenizer.json").compile()
        self._unknown = self._tokenizer.token_to_id("<unk>")

    def tokens(self, text: str) -> list[str]:
        """Refuses text that the model would only seem to read."""
        if letters := [letter for letter in dict.fromkeys(text) if not letter.isascii() and self._cannot_read(letter)]:
            raise Rejected(f"the local model cannot read {''.join(letters[:8])!r}: it knows Latin script. {_ADVICE}")
        tokens = self._tokenizer.tokenize(text, encode_special_tokens=True)
        if len(tokens) > MOST_TOKENS:
            raise Rejected(f"the prompt is longer than the {MOST_TOKENS} tokens that the local model reads. {_ADVICE}")
        return tokens

    def weigh(self, questions: Sequence[tuple[list[str], Sequence[str]]]) -> list[dict[str, float]]:
        """For each prompt and its choices: how likely each is as the first word, given that one of them is."""
        results = self._translator.translate_batch(
            [tokens for tokens, _ in questions], beam_size=1, max_decoding_length=1, return_logits_vocab=True
        )
        weighed = []
        for (_, choices), result in zip(questions, results, strict=True):
            logits = np.asarray(result.logits[0][0], dtype=np.float64).ravel()
            odds = {word: float(np.exp(logits[self._spellings(word)] - logits.max()).sum()) for word in choices}
            weighed.append({word: odds[word] / sum(odds.values()) for word in choices})
        return weighed

    def generate(self, tokens: list[str], most_tokens: int) -> tuple[str, int]:
        """The likeliest continuation, and its length in tokens."""
        [result] = self._translator.translate_batch([tokens], beam_size=1, max_decoding_length=most_tokens)
        ids = [self._tokenizer.token_to_id(token) or 0 for token in result.hypotheses[0]]
        return self._tokenizer.decode(ids), len(ids)

    def _spellings(self, word: str) -> list[int]:
        """A form with no token of its own starts with a bare space, as others do. Only "0" has to be known by that."""
        firsts = {self._tokenizer.encode(form).ids[0] for form in (word, word.capitalize())}
        return list(firsts - {self._tokenizer.token_to_id("▁")} or firsts)

    def _cannot_read(self, character: str) -> bool:
        """A lost accent or symbol leaves a text readable; a lost script does not."""
        if not character.isalpha() or unicodedata.name(character, "").startswith(("LATIN", "MODIFIER")):
            return False
        return self._unknown in self._tokenizer.encode(character).ids

    @cached_property
    def _translator(self) -> Any:
        """Loaded at the first question, which a fully cached run never asks."""
        import ctranslate2

        # The weights are stored as int8, but computing in int8 makes scores depend on the processor and on the batch:
        # sums saturate without VNNI, and rounding each layer's input magnifies the last digit of a float.
        threads = min(os.cpu_count() or 1, 8)
        return ctranslate2.Translator(str(self._folder), compute_type="float32", intra_threads=threads)


def _converted(name: str, say: Callable[[str], None]) -> Path:
    is_folder = Path(name).is_dir()
    key = digest([(str(file), file.stat().st_mtime) for file in Path(name).resolve().iterdir()]) if is_folder else name
    folder = cached_assets_path("evalfw", namespace=key, subfolder="ctranslate2") / "int8"
    if not folder.is_dir():
        from evalfw_local.conversion import convert

        checkpoint = fetch(name, ["config.json", "tokenizer.json", "model.safetensors"], say)
        say(f"Converting {name} to a smaller form, this once.")
        try:
            with TemporaryDirectory(dir=folder.parent) as scratch:
                (partial := Path(scratch, "int8")).mkdir()
                convert(checkpoint, partial)
                partial.rename(folder)
        except OSError as error:
            if not folder.is_dir():  # If it is, another process got there first.
                raise Outage(f"Cannot write {folder}: {error.strerror}. HF_HOME moves the model cache.") from None
    return folder
