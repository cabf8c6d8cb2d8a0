"""Hands numbered pieces of work to one of Hydra's launchers."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from hydra._internal.callbacks import Callbacks
from hydra.core.config_store import ConfigStore
from hydra.core.plugins import Plugins
from hydra.core.utils import JobStatus
from hydra.errors import HydraException, MissingConfigException
from hydra.types import HydraContext, RunMode
from omegaconf import OmegaConf

from evalfw.config.files import ConfFolders
from evalfw.config.loader import whole_loader
from evalfw.errors import ConfigError, Outage, describe

_NAME = "evalfw_launch"
_QUIET = ["hydra/job_logging=none", "hydra/hydra_logging=none", "hydra.output_subdir=null", "hydra.job.chdir=false"]


def check_launcher(words: Sequence[str]) -> tuple[Any, Any]:
    """Hydra's loader, and the config that `words` give it."""
    ConfigStore.instance().store(_NAME, {"part": 0})
    loader = whole_loader(ConfFolders.standard())
    try:
        return loader, loader.load_configuration(_NAME, [*_QUIET, *words], RunMode.MULTIRUN)
    except MissingConfigException as error:
        raise ConfigError(
            f"No launcher at {error.missing_cfg_file}. Install evalfw with its ray, joblib or submitit extra."
        ) from None
    except HydraException as error:
        raise ConfigError(str(error)) from None


def launch(work: Callable[[int], bytes], count: int, words: Sequence[str], logs: Path) -> list[bytes | BaseException]:
    """What `work` gave or raised for each number below `count`."""
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    loader, config = check_launcher([f"hydra.sweep.dir='{logs.as_posix()}'", *words])
    if (ray := OmegaConf.select(config, "hydra.launcher.ray.init")) is not None and "object_store_memory" not in ray:
        # The launcher would set 75 MB, with which Ray refuses to join a running cluster.
        OmegaConf.update(ray, "object_store_memory", None, force_add=True)
    context = HydraContext(config_loader=loader, callbacks=Callbacks(config))
    launcher = Plugins.instance().instantiate_launcher(context, lambda job: work(job.part), config)
    try:
        returns = launcher.launch([[f"part={number}"] for number in range(count)], initial_job_idx=0)
    except Exception as error:
        raise Outage(f"The launcher failed: {describe(error)}") from error
    return [each.return_value if each.status == JobStatus.COMPLETED else each._return_value for each in returns]
