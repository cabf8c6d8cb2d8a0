"""Fetches a model's files once. After that, nothing here touches the network."""

from collections.abc import Callable
from pathlib import Path

from huggingface_hub import snapshot_download, try_to_load_from_cache

from evalfw.plugin import ConfigError, Outage, describe


def fetch(name: str, files: list[str], say: Callable[[str], None]) -> Path:
    """The folder that holds `files` of a model on the Hugging Face hub, or of one in a local folder."""
    if Path(name).is_dir():
        folder = Path(name)
    else:
        try:
            cached = [try_to_load_from_cache(name, file) for file in files]
            if all(isinstance(path, str) for path in cached):
                return Path(str(cached[0]).removesuffix(str(Path(files[0]))))
            size = sum(file.file_size or 0 for file in snapshot_download(name, allow_patterns=files, dry_run=True))
            amount = f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"
            say(f"Downloading {name} from Hugging Face: {amount}, this once.")
            folder = Path(snapshot_download(name, allow_patterns=files))
        except Exception as error:
            raise Outage(
                f"Cannot download {name}: {describe(error).splitlines()[0]} "
                "Check the name and the network; HF_ENDPOINT names a mirror."
            ) from error
    if missing := [file for file in files if not (folder / file).is_file()]:
        raise ConfigError(f"{name} has no {missing[0]}, so it cannot be used here.")
    return folder
