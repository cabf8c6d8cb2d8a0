"""Hands numbered pieces of work to one of Hydra's launchers."""

import os
import sys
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
from evalfw.config.spec import LauncherChoice
from evalfw.core.errors import ConfigError, Outage, describe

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


class Launcher:
    def __init__(self, choice: LauncherChoice, logs: Path) -> None:
        os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
        self._loader, self._config = check_launcher([f"hydra.sweep.dir='{logs.as_posix()}'", *choice.overrides])
        self._launched = 0
        own = self._config.hydra.launcher
        if (ray := OmegaConf.select(own, "ray.init")) is not None and "object_store_memory" not in ray:
            # The launcher would set 75 MB, with which Ray refuses to join a running cluster.
            OmegaConf.update(ray, "object_store_memory", None, force_add=True)
        self.workers = _workers(OmegaConf.select(own, "n_jobs"))
        """How many it runs at a time, where its settings say."""

    def launch[T](self, work: Callable[[int, bool], T], count: int) -> list[T | BaseException]:
        """What `work` gave or raised for each number below `count`. It is also told if it is run a second time."""
        context = HydraContext(config_loader=self._loader, callbacks=Callbacks(self._config))
        launcher = Plugins.instance().instantiate_launcher(
            context, lambda job: work(job.part, _is_retry()), self._config
        )
        try:
            returns = launcher.launch([[f"part={number}"] for number in range(count)], self._launched)
        except Exception as error:
            raise Outage(f"The launcher failed: {describe(error)}") from error
        self._launched += count
        return [each.return_value if each.status == JobStatus.COMPLETED else each._return_value for each in returns]


def _workers(n_jobs: int | None) -> int | None:
    """To joblib, -1 means one for each core, -2 one fewer, and so on."""
    if n_jobs is None or n_jobs > 0:
        return n_jobs
    return max(1, (os.cpu_count() or 1) + 1 + n_jobs)


def _is_retry() -> bool:
    """Ray runs a task again when its worker dies."""
    ray = sys.modules.get("ray")
    return bool(
        ray and ray.is_initialized() and ray._private.worker.global_worker.core_worker.get_current_task_attempt_number()
    )
