import hydra
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

import evalfw
from evalfw.commands.settings import Config, composer
from evalfw.config.files import ConfFolders
from evalfw.config.validation import validate
from evalfw.core.yaml_text import Loader, dump
from tests.helpers import OPENAI, dataset, judge, refusal, write

QA = "dataset.path=qa.csv"


def job(*words):
    [spec] = composer().sweep(words).jobs
    return spec.job


def test_no_words_is_the_retail_demo():
    assert job() == job("target=retail_search", "judge=relevance_1to5", "model=local", "tracker=none")
    assert job("target.alpha=0.5", "judge.relevance_1to5.threshold=4").judge["relevance_1to5"].threshold == "4"


def test_the_demos_defaults_are_for_the_demo():
    own = job(QA, "judge=relevance")
    assert (own.target.type, own.dataset.type, list(own.judge)) == ("recorded", "file", ["relevance"])
    assert "Choose a judge" in refusal(QA)
    assert "needs a dataset" in refusal("target=search", "target.documents=d.csv", "judge=relevance")
    assert job("target=retail_search", QA).dataset.path == "qa.csv"


@pytest.mark.parametrize(
    "value",
    [
        "数据/问答.csv",
        "dt=2026-01-01/q.csv",
        "men's boots.csv",
        "a^2 (copy), b.csv",
        "~/q.csv",
        "C:\\q.csv",
        "007",
        "1.10",
    ],
)
def test_a_value_works_as_typed(value):
    assert job(f"dataset.path={value}", "judge=[]").dataset.path == value


@given(st.text(st.characters(codec="utf-8", exclude_characters="$"), max_size=12))
def test_any_text_works_as_typed(text):
    assert job(f"judge.relevance_1to5.rubric=A{text}.").judge["relevance_1to5"].rubric == f"A{text}."


@pytest.mark.parametrize(
    "word", ["judge=relevance,conciseness", "judge=[relevance, conciseness]", "+judge=[relevance,conciseness]"]
)
def test_several_judges_keep_their_own_fields(word):
    judges = job(QA, word, "judge.conciseness.threshold=0.90").judge
    assert {name: float(each.threshold) for name, each in judges.items()} == {"relevance": 0.5, "conciseness": 0.9}


@pytest.mark.parametrize("value", ["[name^2,description]", "name^2,description", "['name^2', description]"])
def test_a_list_may_be_typed_in_several_ways(value):
    assert job(f"target.properties={value}").target.properties == ("name^2", "description")


@pytest.mark.parametrize(
    ("word", "message"),
    [
        ("judge=corectness", "Did you mean 'correctness'?"),
        ("target=retail_serch", "Did you mean 'retail_search'?"),
        ("model=locl", "Did you mean 'local'?"),
        ("jugde=relevance", "Did you mean 'judge'?"),
        ("run.concurency=3", "Did you mean 'concurrency'?"),
        ("target.alfa=1", "Did you mean 'alpha'?"),
        ("judge.relevance_1to5.type=rubrik", "Did you mean 'rubric'?"),
        ("judge.relevance_1to4.threshold=1", "Did you mean 'relevance_1to5'?"),
        ("judge.relevance_1to4.rubric=Good?", "relevance_1to4"),
        ("target.alpha=2", "target.alpha: should be less than or equal to 1, not 2."),
        ("gate.max_errors=1.5", "gate.max_errors:"),
        ("model=openai", "model.name is not set"),
        ("model=openai:a,openai:b", "use -m"),
        ("target=search,recorded", "use -m"),
        ("judge", "key=value"),
        ("alpha=0.5", "Did you mean target.alpha?"),
        ("model.temperature=1", "as in params.temperature"),
        ("model=[openai:a,openai:b]", "one model"),
        ("run=3", "run: should be"),
        ("judge.relevance_1to5=3", "judge.relevance_1to5"),
    ],
)
def test_a_mistake_is_named(word, message):
    assert message in refusal(word)


def test_a_judge_file_extends_another_or_the_shipped_one_that_it_hides():
    write("conf/judge/strict.yaml", "extends: relevance\nthreshold: 0.9")
    write("conf/judge/relevance.yml", "\ufeffextends: relevance\nsees: [output]")
    judges = job(QA, "judge=strict").judge
    assert list(judges) == ["strict"]
    assert (judges["strict"].threshold, judges["strict"].sees) == ("0.9", ("output",))
    assert "addresses what the input asks" in judges["strict"].rubric
    write("conf/judge/loop.yaml", "extends: loop")
    assert "circle" in refusal(QA, "judge=loop")


@pytest.mark.parametrize(
    "choices",
    [
        "judge: [relevance, conciseness]",
        "defaults:\n  - override /judge: [relevance, conciseness]",
        "defaults: [{judge: [relevance, conciseness]}, _self_]",
        "# @package _global_\ndefaults: [{override /judge: [relevance, conciseness]}]",
        "judge: {relevance: null, conciseness: {threshold: 0.7}}",
    ],
)
def test_an_experiment_states_only_what_differs(choices):
    write("conf/experiment/e.yaml", f"\ufeff{choices}\ndataset: {{path: qa.csv}}\nmodel: openai:a\nrun: {{limit: 5}}")
    composed = job("experiment=e", "model.timeout_s=3")
    assert (list(composed.judge), composed.target.type) == (["relevance", "conciseness"], "recorded")
    assert (composed.model.name, composed.model.timeout_s, composed.run.limit) == ("a", 3, 5)
    assert list(job("experiment=e", "judge=correctness").judge) == ["correctness"]
    assert job("experiment=e", "judge=[]").judge == {}


def test_an_experiment_can_extend_another_and_define_a_judge():
    write(
        "conf/experiment/a.yaml",
        "target: retail_search\njudge: {tone: {rubric: Kind?, scale: {no: 0, yes: 1}, threshold: yes}}",
    )
    write("conf/experiment/b.yaml", "extends: a\ntarget: {alpha: 0}")
    composed = job("experiment=b")
    assert (list(composed.judge), composed.target.alpha, composed.target.id_field) == (["tone"], 0, "sku")


def test_choosing_a_model_replaces_the_experiments_whole():
    write("conf/experiment/e.yaml", "model: {name: a, base_url: 'http://127.0.0.1', api_key_env: MINE, timeout_s: 1}")
    assert job("experiment=e", "model=deepseek:b").model == job("model=deepseek:b").model


def test_a_model_preset_builds_on_a_provider():
    write("conf/model/fast.yaml", "name: openai:gpt-4.1-mini\nparams: {top_p: 0.5}")
    model = job("model=fast", "model.params.seed=1").model
    assert (model.label, model.api_key_env) == ("openai:gpt-4.1-mini", "OPENAI_API_KEY")
    assert model.params == {"top_p": 0.5, "seed": 1}


def test_a_sweep_is_the_product_of_its_words():
    words = ["judge=[relevance,conciseness],correctness", "model=openai:a/b,ollama:c:7b", "run.seed=range(2)", QA]
    specs = composer().sweep(["-m", *words]).jobs
    assert len(specs) == 8
    assert specs[2].varied == {"judge": ["relevance", "conciseness"], "model": "ollama:c:7b", "run.seed": 0}
    assert len(composer().sweep(["-m", "judge=glob(relevance*)"]).jobs) == 3


def test_sweeping_a_model_that_no_judge_uses_is_an_error():
    assert "would change nothing" in refusal("-m", "model=openai:a,openai:b", "judge.relevance_1to5.model=local")


def test_it_runs_inside_a_project_with_its_own_hydra_app(tmp_path):
    write("conf/config.yaml", "lr: 0.1")
    with hydra.initialize_config_dir(str(tmp_path / "conf"), version_base="1.3"):
        assert evalfw.run(dataset(), "judge=[]").exit_code == 0
        assert hydra.compose("config").lr == 0.1


def test_a_stored_config_reloads_straight_into_the_same_settings(model):
    words = [
        "judge=relevance_1to5,contains,json_schema",
        "judge.contains.text=1e-5",
        "judge.relevance_1to5.rubric=\\${x}",
    ]
    stored = (judge(1, *words).out / "config.yaml").read_text()
    assert validate(Config, yaml.load(stored, Loader)) == job(dataset(), OPENAI, *words)


@given(
    st.recursive(
        st.text()
        | st.sampled_from(["no", "007", "1e-5", "null", ".5"])
        | st.integers()
        | st.floats(-1e30, 1e30)
        | st.none(),
        lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
        max_leaves=6,
    )
)
def test_yaml_round_trips(value):
    assert yaml.load(dump(value), Loader) == value


@pytest.mark.parametrize("line_break", ["\x85", "\u2028", "\u2029", "\r"])
@pytest.mark.parametrize("form", ["{}", "one{}two", "one {} two\nthree", "one\n{}"])
def test_yaml_keeps_unusual_line_breaks(form, line_break):
    text = form.format(line_break)
    assert yaml.load(dump({text: text}), Loader) == {text: text}


@pytest.mark.parametrize("name", list(ConfFolders.standard().options("judge")))
def test_every_shipped_judge_composes_and_its_short_form_is_current(name):
    extra = {
        "regex": ["judge.regex.pattern=a"],
        "policy": ["judge.policy.rules=No margin."],
        **{each: [f"judge.{each}.members=relevance,correctness"] for each in ("panel", "cascade")},
        **{each: [f"judge.{each}.function=a:b"] for each in ("function", "langsmith", "weave")},
    }
    settings = job(f"judge={name}", *extra.get(name, [])).judge[name]
    short = getattr(settings, "short", None)
    assert short is None or short.stands_for == settings.fingerprint


def test_another_dataset_takes_the_place_of_an_experiments():
    write("conf/experiment/ours.yaml", "{dataset: {path: ours.csv, columns: {input: q}}, judge: relevance}")
    assert job("experiment=ours", "dataset=decisions").dataset.columns.input is None
    assert job("experiment=ours", "dataset.path=other.csv").dataset.columns.input == "q"


REQUIRED = {
    "target=http": ["target.url=http://127.0.0.1/"],
    "target=langchain": ["target.app=a:b"],
    "target=python": ["target.app=a:b"],
    "target=search": ["target.documents=a.csv"],
    "target=trec_run": ["target.path=a.run"],
    "target=weaviate": ["target.collection=A"],
    "dataset=file": ["dataset.path=a.csv"],
    "dataset=labels": ["dataset.judge=a"],
    "dataset=langsmith": ["dataset.name=a"],
    "dataset=runs": ["dataset.a=a", "dataset.b=b"],
    "dataset=weave": ["dataset.ref=a"],
    "dataset=langsmith_traces": ["dataset.project=a"],
    "dataset=weave_traces": ["dataset.project=a"],
}


@pytest.mark.parametrize(
    ("group", "name"),
    [
        (group, name)
        for group in ("target", "dataset", "model", "tracker")
        for name in ConfFolders.standard().options(group)
    ],
)
def test_every_other_shipped_config_composes(group, name):
    word = f"{group}={name}" + {"model": ":openai:a" if name == "langchain" else ":a:b"}.get(group, "")
    rows = [] if group == "dataset" else ["dataset.path=a.csv"]
    chosen = getattr(job("judge=[]", *rows, word, *REQUIRED.get(word, [])), group)
    if group == "tracker":
        assert list(chosen) == ([] if name == "none" else [name])
    else:
        assert chosen.type
