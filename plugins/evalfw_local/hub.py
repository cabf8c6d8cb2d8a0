"""Fetches a model's files once. After that, nothing here touches the network."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download, try_to_load_from_cache
from tqdm import tqdm

from evalfw.plugin import ConfigError, Outage, describe
from evalfw_local.progress import progress_bar


def fetch(name: str, files: list[str], say: Callable[[str], None]) -> Path:
    """The folder that holds `files` of a model on the Hugging Face hub, or of one in a local folder."""
    if Path(name).is_dir():
        folder = Path(name)
    else:
        try:
            folder = _cached(name, files) or _download(name, files, say)
        except Exception as error:
            raise Outage(
                f"Cannot download {name}: {describe(error).splitlines()[0]} "
                "Check the name and the network; HF_ENDPOINT names a mirror."
            ) from error
    if missing := [file for file in files if not (folder / file).is_file()]:
        raise ConfigError(f"{name} has no {missing[0]}, so it cannot be used here.")
    return folder


def _cached(name: str, files: list[str]) -> Path | None:
    paths = [try_to_load_from_cache(name, file) for file in files]
    if all(isinstance(path, str) for path in paths):
        return _folder_of(str(paths[0]), files[0])
    return None


def _download(name: str, files: list[str], say: Callable[[str], None]) -> Path:
    planned = [hf_hub_download(name, file, dry_run=True) for file in files]
    size = sum(file.file_size or 0 for file in planned if file.will_download)
    amount = f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"
    say(f"Downloading {name} from Hugging Face: {amount}, this once.")
    with progress_bar("Downloading", size) as bar:
        paths = [hf_hub_download(name, file, tqdm_class=_feeding(bar)) for file in files]
    return _folder_of(paths[0], files[0])


def _feeding(whole: tqdm[Any]) -> type[tqdm[Any]]:
    """The hub would draw a bar or two for each file. Those of this class stay hidden, and move the `whole` one."""

    class FileProgress(tqdm):  # type: ignore[type-arg]
        def __init__(self, **options: Any) -> None:
            super().__init__(total=options.get("total"), disable=True)
            whole.update(options.get("initial", 0))

        def update(self, n: float | None = 1) -> None:
            whole.update(n or 0)

        # With these two, the hub makes no second bar for the bytes on the network.
        def update_transfer(self, n: float) -> None:
            pass

        def set_transfer_postfix_str(self, text: str, refresh: bool = False) -> None:
            pass

    return FileProgress


def _folder_of(path: str, file: str) -> Path:
    return Path(path.removesuffix(str(Path(file))))
