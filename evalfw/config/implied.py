"""Fills in what a config implies but does not say."""

from pathlib import Path
from typing import Any

from evalfw.config.files import ConfFolders, Config, merge, read_yaml
from evalfw.config.resolving import resolve
from evalfw.config.source import CHOSEN, NAMED_GROUPS
from evalfw.core import registry
from evalfw.core.errors import ConfigError, suggest

_DEMO_TARGET = "retail_search"
_OF_RECORDED_RESULTS = ("target.answer", "target.context")
_DEEPEST_PANEL = 5


def complete_target_and_dataset(config: Config, edited_keys: list[str], conf: ConfFolders) -> list[str] | None:
    """The demo's defaults apply to the demo alone. Gives the judges that it names, if it is a demo."""
    for key in edited_keys:
        if key in ("target", "dataset", "target.type", "dataset.type"):
            config.setdefault(key.partition(".")[0], {}).setdefault("type", None)
    target, dataset = config.get("target") or {}, config.get("dataset") or {}
    has_path = "path" in dataset or "dataset.path" in edited_keys
    has_qrels = "qrels" in dataset or "dataset.qrels" in edited_keys
    if target.get("type") == "trec_run" and has_qrels and not has_path:  # Its topics need no text.
        dataset.setdefault("type", "qrels")
    if "type" not in target:
        is_demo = not has_path and "type" not in dataset
        keys = [key for key in edited_keys if key.startswith("target.")] + [f"target.{key}" for key in target]
        keys = [key for key in keys if key not in _OF_RECORDED_RESULTS]
        if keys and not is_demo:
            raise ConfigError(f"{keys[0]} is set, but no target is chosen. {suggest('', conf.options('target'))}")
        target = merge(conf.load("target", _DEMO_TARGET if is_demo else "recorded"), target)
    demo = target.pop("demo", {})
    if "type" not in dataset:
        if not has_path and "dataset" not in demo:
            raise ConfigError("This target needs a dataset: add dataset.path=FILE.")
        dataset = merge(conf.load("dataset", "file" if has_path else demo["dataset"]), dataset)
    config |= {"target": target, "dataset": dataset}
    judges: list[str] | None = demo.get("judge")
    return judges


def add_judge(config: Config, name: Any, choices: Config, edited_keys: list[str], conf: ConfFolders) -> None:
    """Makes sure that the run has the judge which some other setting names."""
    if not isinstance(name, str) or (name in _defined(edited_keys) and not conf.find(f"judge/{name}")):
        return
    config["judge"] = judges = config.get("judge") or {}
    if name not in judges:
        judges[name] = conf.load("judge", name) | {CHOSEN: True}
    elif "judge" in choices and not (judges[name] or {}).get(CHOSEN):  # The choice would drop the experiment's.
        judges[name] = _named_pieces("judge", {name: judges[name]}, conf)[name] | {CHOSEN: True}


def choose_judges(
    config: Config, choices: Config, edited_keys: list[str], demo_judges: list[str] | None, conf: ConfFolders
) -> None:
    """Where none is chosen or defined, a demo gets its own, and any other job is refused."""
    defined = _edited("judge", edited_keys) & _defined(edited_keys)
    if "judge" in choices or "judge" in config or defined - set(demo_judges or ()):
        return
    if demo_judges is None:
        raise ConfigError(
            "Choose a judge, as in judge=relevance. The judge scores each output, and `evalfw list judge` describes "
            f"the choices. {suggest('', conf.options('judge'))}"
        )
    config["judge"] = {name: {} for name in demo_judges}


def complete_named_pieces(config: Config, choices: Config, edited_keys: list[str], conf: ConfFolders) -> None:
    """The judges and the trackers, of which a job may have several."""
    for group in NAMED_GROUPS:
        config[group] = pieces = _named_pieces(group, config.get(group) or {}, conf, only_chosen=group in choices)
        for name in _edited(group, edited_keys) - pieces.keys():
            if name not in _defined(edited_keys):
                hint = suggest(name, pieces) if pieces else f"Add {group}={name}."
                raise ConfigError(f"{group}.{name}.* is set, but this run has no {group} named {name!r}. {hint}")
            pieces[name] = {}
    for name, judge in config["judge"].items():
        judge.setdefault("type", "rubric")
        expand_members(judge, f"judge.{name}", conf)


def _edited(group: str, keys: list[str]) -> set[str]:
    """The names of the group's pieces that the keys set something of."""
    return {key.split(".")[1] for key in keys if key.startswith(f"{group}.")}


def _defined(keys: list[str]) -> set[str]:
    """The names of the pieces that the keys define from nothing."""
    return {key.split(".")[1] for key in keys if key.count(".") == 2 and key.endswith((".rubric", ".type"))}


def expand_members(judge: Any, key: str, conf: ConfFolders) -> None:
    """The members of a panel or a cascade are named, or are written out as an experiment's judges are."""
    if not isinstance(judge, dict) or not (members := judge.get("members")):
        return
    if key.count(".members.") > _DEEPEST_PANEL:
        raise ConfigError(f"{key.partition('.members')[0]} is a member of itself. Take it out of its own `members`.")
    if not isinstance(members, dict):
        names = members.split(",") if isinstance(members, str) else members
        if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
            raise ConfigError(f"{key}.members should list judges' names, or hold each one's settings under a name.")
        members = {name.strip(): {} for name in names}
    members = {name: {"extends": each} if isinstance(each, str) else each for name, each in members.items()}
    judge["members"] = _named_pieces("judge", members, conf)
    for name, member in judge["members"].items():
        member.setdefault("type", "rubric")
        expand_members(member, f"{key}.members.{name}", conf)


def _named_pieces(group: str, entries: Config, conf: ConfFolders, *, only_chosen: bool = False) -> Config:
    """A choice on the command line replaces the experiment's. An entry that only adjusts a file builds on it."""
    pieces = {}
    for name, fields in entries.items():
        if not isinstance(fields := fields or {}, dict):
            raise ConfigError(f"{group}.{name} should hold the settings of a {group} named {name!r}.")
        if fields.pop(CHOSEN, False):
            pieces[name] = fields
        elif not only_chosen:
            is_whole = "type" in fields or ("rubric" in fields and not conf.find(f"{group}/{name}"))
            pieces[name] = conf.extend(group, fields if is_whole else {"extends": name} | fields)
    return pieces


def names_model(chosen: Any) -> bool:
    return any(map(chosen.get, ("use", "extends", "name", "type"))) if isinstance(chosen, dict) else bool(chosen)


def expand_models(config: Config, conf: ConfFolders) -> Config:
    config["model"] = expand_model(config.get("model"), conf)
    target = config.get("target") or {}
    if isinstance(target.get("user"), str):
        target["user"] = {"model": target["user"]}
    pieces = [target, target.get("user"), config.get("align"), *config["judge"].values()]
    while pieces:
        if isinstance(piece := pieces.pop(), dict):
            if isinstance(members := piece.get("members"), dict):
                pieces += members.values()
            if piece.get("model"):
                piece["model"] = expand_model(piece["model"], conf)
    return config


def expand_model(chosen: Any, conf: ConfFolders) -> Config:
    """`chosen` is `provider:name`, a preset's name, or settings that may `use` either."""
    if isinstance(chosen, list):
        raise ConfigError("A job has one model. To try several, use -m model=a,b or list them under `sweep:`.")
    if not isinstance(chosen, dict):
        return _named_model(str(chosen or "local"), conf)
    fields = dict(chosen)
    if (base := fields.pop("use", None) or fields.pop("extends", None)) is None:
        if "type" in fields or "base_url" in fields:
            return {"type": "openai"} | fields
        base = fields.pop("name") if ":" in str(fields.get("name")) else "local"
    return _lay_over(expand_model(base, conf), fields)


def _named_model(text: str, conf: ConfFolders) -> Config:
    prefix, _, name = text.partition(":")
    if files := conf.find(f"model/{prefix}"):
        return _preset(files, conf) | ({"name": name} if name else {})
    if name and prefix in registry.types("model"):
        return {"type": prefix, "name": name}
    if name:
        return _named_model(f"langchain:{text}", conf)
    hint = suggest(text, conf.options("model"))
    raise ConfigError(f"No model named {text!r}. Write provider:name, as in openai:gpt-6-luna, or a preset. {hint}")


def _preset(files: list[Path], conf: ConfFolders) -> Config:
    """Each of the files hides those after it. One that extends its own name builds on the next."""
    preset = resolve(read_yaml(files[0]))
    if preset.get("extends") == files[0].stem and len(files) > 1:
        return _lay_over(_preset(files[1:], conf), {key: preset[key] for key in preset.keys() - {"extends"}})
    try:
        return expand_model(preset, conf)
    except RecursionError:
        raise ConfigError(f"{files[0]}: `extends` goes round in a circle, so the file would extend itself.") from None


def _lay_over(base: Config, fields: Config) -> Config:
    base = dict(base)
    if fields.get("base_url", base.get("base_url")) != base.get("base_url"):
        drop_keys(base)
    return merge(base, fields)


def drop_keys(model: Config) -> None:
    """For a model whose address is changed: one provider's key never goes to another."""
    model.pop("api_key_env", None)
    model.pop("headers_env", None)
    model.pop("query_env", None)
