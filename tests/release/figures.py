"""Reads a run's JSON files in a form in which a failed comparison names the figure that differs."""

import json

import pytest


def read_json(file):
    text = file.read_text(encoding="utf-8")
    if file.suffix == ".jsonl":
        return [json.loads(line) for line in text.splitlines()]
    return json.loads(text)


def by_path(value, path=""):
    """Each plain value under its dotted path. A list also gives its length."""
    if isinstance(value, dict):
        children, found = value.items(), {}
    elif isinstance(value, list):
        children, found = enumerate(value), {f"{path} length": len(value)}
    else:
        return {path: value}
    for key, child in children:
        found |= by_path(child, f"{path}.{key}")
    return found


def differences(expected, found, paths=None):
    """Both values at each path where they differ by more than rounding."""
    pairs = {path: (expected.get(path, "missing"), found.get(path, "missing")) for path in paths or expected | found}
    return {path: (then, now) for path, (then, now) in pairs.items() if now != pytest.approx(then, abs=1e-9)}
