"""What two compared runs rested on besides their settings: the user's code, its commit, packages and the dataset."""

from evalfw.features.comparison.changes import SettingChanges, differing
from evalfw.features.comparison.flips import Side
from evalfw.results.sections import Json
from evalfw.store import Run, Store


def differing_versions(a: Side, b: Side) -> SettingChanges | None:
    """None where those of a side are not known: it is a baseline file, or rejudges a run that has been deleted."""
    then, now = (_versions(*side.stored) if side.stored else None for side in (a, b))
    if then is None or now is None:
        return None
    # A package or a module that only one of them imported is no change.
    changed = {key: values for key, values in differing(then, now).items() if None not in values}
    if a.run and b.run and _asked_for(a.run) == _asked_for(b.run) and a.run.dataset.digest != b.run.dataset.digest:
        changed["dataset.content"] = [a.run.dataset.digest, b.run.dataset.digest]
    return changed


def _versions(store: Store, run: Run) -> Json | None:
    """As they were when the app gave the run's outputs."""
    if run.rejudges is None:
        provenance = run.provenance
        return {key: provenance[key] for key in ("files", "packages")} | {"git.commit": provenance["git"].get("commit")}
    earlier = store.runs_named(run.rejudges)
    return _versions(store, earlier[0]) if earlier else None


def _asked_for(run: Run) -> object:
    """The settings that choose the cases. Where these differ, it is no news that the cases do."""
    return run.config["dataset"], run.settings.run.limit, run.settings.run.seed
