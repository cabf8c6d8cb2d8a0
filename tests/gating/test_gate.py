import json
import random
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest

import evalfw
from evalfw.features.comparison.case_table import CaseTable
from evalfw.features.comparison.pairing import Pairing
from evalfw.features.comparison.scorecard import Scorecard, Source
from evalfw.features.gate.drops import drops
from evalfw.results.scores import mean_score, pass_rate
from tests.helpers import OPENAI, cli, dataset, judge, recorded, refusal, write

BASELINE = "gate.baseline=baseline.json"


def baseline(scores):
    assert cli("baseline", recorded(scores).id, "baseline.json").returncode == 0


@pytest.mark.parametrize(
    ("word", "code"),
    [
        ("gate.pass_rate=0.75", 0),
        ("gate.pass_rate=76%", 1),
        ("gate.mean=0.7", 1),
        ("gate.judges.recorded.mean=0.6", 0),
        ("run.seed=1", 0),
    ],
)
def test_minimums(word, code):
    result = recorded([1, 0.8, 0.6, 0], word)
    assert (result.exit_code, result.summary.get("gate")) == (
        code,
        None if "seed" in word else ["passed", "failed"][code],
    )
    assert int(ElementTree.parse(result.out / "junit.xml").getroot().get("failures")) == code


def test_allowed_errors_count_as_fails_and_others_never_pass():
    result = recorded([1, 1, 1, None], "gate.pass_rate=0.8", "gate.max_errors=1")
    assert (result.summary["judges"]["recorded"]["pass_rate"]["value"], result.exit_code) == (1, 1)
    for scores in ([1, None], [None]):
        result = recorded(scores, "gate.pass_rate=0.1", f"gate.max_errors={2 - len(scores)}")
        assert (result.summary["gate"], result.exit_code) == ("failed", 3)


@pytest.mark.parametrize(
    ("word", "message"),
    [
        ("gate.pass_rate=80", "write 0.8 or 80%"),
        ("gate.passrate=0.8", "Did you mean 'pass_rate'"),
        ("gate.mean=3", "outside its scale"),
        ("gate.judges.other.mean=1", "no judge named 'other'"),
        ("gate.win_rate=0.5", "no judge that gives it"),
        ("gate.baseline=missing.json", "gate.baseline is no file"),
        ("gate.baseline=rows.jsonl", "not a file that `evalfw baseline` wrote"),
        ("gate.early_stop=true", "needs a minimum"),
        ("gate.baseline=", "it is empty"),
        ("gate.pass_rate=", "valid number"),
        ("gate.pass_rate=0", "could never fail"),
        ("gate.judges.relevance.mean=0", "could never fail"),
    ],
)
def test_a_gate_that_cannot_work_is_refused_before_any_call(model, word, message):
    assert message in refusal(dataset(), "judge=relevance", OPENAI, word)
    assert not model.requests


def test_a_gate_must_name_its_model():
    assert "must name" in refusal(dataset(), "judge=relevance", "gate.pass_rate=0.5")
    assert evalfw.run(dataset(), "judge=regex", "judge.regex.pattern=answer", "gate.pass_rate=1").exit_code == 0


@pytest.mark.parametrize(
    ("failing", "tolerance", "code"), [(0, 0, 0), (3, 0, 0), (20, 0, 1), (20, 0.15, 0), (45, 0.15, 1)]
)
def test_a_baseline_fails_a_drop_beyond_noise_and_tolerance(failing, tolerance, code):
    baseline([1] * 100)
    assert recorded([0] * failing + [1] * (100 - failing), BASELINE, f"gate.tolerance={tolerance}").exit_code == code


def test_cannot_tell_passes_and_says_what_could_have_been_shown():
    baseline([1, 0] * 20)
    recorded([0, 1] + [1, 0] * 19)
    done = cli("dataset.path=rows.jsonl", "judge=recorded", BASELINE, "out=out")
    assert done.returncode == 0
    assert 15 < float(re.search(r"cannot tell; 40 cases could have shown a drop of (.*)%", done.stdout)[1]) < 30
    assert "## evalfw: Gate passed" in Path("out/summary.md").read_text()


def test_a_run_that_lost_or_changed_cases_of_its_baseline_never_passes():
    baseline([1] * 20)
    assert recorded([1] * 19, BASELINE).summary["checks"][0]["ids"] == ["19"]
    assert recorded([1] * 20, BASELINE, input=[*(f"q{n}" for n in range(19)), "easier"]).exit_code == 1
    assert recorded([1] * 20 + [0], BASELINE).exit_code == 0


def test_a_baseline_may_be_a_run_and_must_be_of_the_same_judges(model):
    first = judge(3)
    assert judge(3, "gate.baseline=latest").summary["baseline"]["run"] == first.id
    for change in ("model=openai:gpt-4.1", "judge=conciseness"):
        assert "cannot be compared" in refusal(
            dataset(3), "judge=relevance", OPENAI, f"gate.baseline={first.id}", change
        )


@pytest.mark.parametrize("reference", ["latest", "rolling"])
def test_running_a_failed_command_again_does_not_pass_it(reference):
    recorded([1] * 40, "out=rolling")
    failed = recorded([0] * 40, "out=rolling", f"gate.baseline={reference}")
    assert failed.exit_code == 1
    with pytest.raises(evalfw.ConfigError, match="failed against its own baseline"):
        recorded([0] * 40, "out=rolling", f"gate.baseline={reference}")
    assert recorded([1] * 40, f"gate.baseline={failed.id}").exit_code == 0


def test_other_weights_than_the_baselines_are_pointed_out():
    baseline([1] * 40)
    result = recorded([1] * 40, BASELINE, "dataset.columns.weight=traffic", traffic=[2] + [1] * 39)
    assert "Weights or groups differ" in (result.out / "summary.md").read_text()


def test_a_baseline_file_is_small_holds_no_text_and_overwrites_only_its_own_kind():
    baseline([1] * 100)
    baseline([0] * 100)
    text = Path("baseline.json").read_text()
    assert len(text) < 8000
    assert "q7" not in text
    write("notes.json", "{}")
    assert "left alone" in cli("baseline", "latest", "notes.json").stderr
    assert "cannot be a baseline" in cli("baseline", recorded([1, None]).id, "baseline.json").stderr


def failures(worse, better, judges, tries):
    """The share of simulated runs of 300 cases that fail against their baseline."""
    rng, failed = random.Random(0), 0
    metrics = [each for judge in map(str, range(judges)) for each in (mean_score(judge, (0, 1)), pass_rate(judge))]
    sources = {str(judge): Source("", 0.5) for judge in range(judges)}
    for _ in range(tries):
        cards = [Scorecard("", {"dataset": {}}, sources, list(metrics), CaseTable.empty(len(metrics))) for _ in "ab"]
        for case in map(str, range(300)):
            outcomes = rng.choices([(1, 0), (0, 1), (1, 1)], [worse, better, 1 - worse - better], k=judges)
            for side, card in enumerate(cards):
                card.cases.add(case, "0", None, 1, ())
                values = [v for each in outcomes for v in ((each[side] + rng.random()) / 2, each[side])]
                for column, value in zip(card.cases.values, values, strict=True):
                    column.append(value)
        failed += not all(check.passed for check in drops(Pairing(*cards), 0))
    return failed / tries


@pytest.mark.parametrize("judges", [1, 3])
def test_equally_good_systems_seldom_fail(judges):
    assert failures(0.1, 0.1, judges, 400) <= 0.05


def test_a_drop_of_ten_points_is_caught():
    assert failures(0.15, 0.05, 1, 400) >= 0.9


@pytest.mark.parametrize("groups", range(1, 10))
@pytest.mark.parametrize("tolerance", [0, 0.5])
def test_losing_everything_never_passes_a_baseline(groups, tolerance):
    group = [n % groups for n in range(40)]
    words = f"gate.baseline={recorded([1] * 40, group=group).id}", f"gate.tolerance={tolerance}"
    assert recorded([0] * 40, *words, group=group).exit_code == 1


@pytest.mark.parametrize(("scores", "groups"), [([1] * 40, 4), ([1] * 2 + [0] * 38, 40)])
def test_a_baseline_that_could_not_fail_says_so_and_does_not_pass(scores, groups):
    group = [n % groups for n in range(40)]
    result = recorded(scores, f"gate.baseline={recorded(scores, group=group).id}", group=group)
    assert result.exit_code == 1 and "too few independent cases" in (result.out / "summary.md").read_text()


@pytest.mark.parametrize("broken", [range(35, 45), range(45)])
def test_a_large_group_that_breaks_too_does_not_hide_a_drop(broken):
    group = ["large"] * 35 + [f"single {n}" for n in range(65)]
    word = f"gate.baseline={recorded([1] * 100, group=group).id}"
    assert recorded([int(n not in broken) for n in range(100)], word, group=group).exit_code == 1


def test_a_run_that_is_shown_to_be_better_passes_a_baseline_with_nothing_to_lose():
    baseline([0] * 40)
    assert recorded([1] * 40, BASELINE).exit_code == 0


def test_a_drop_of_half_the_scale_does_not_pass_for_noise():
    baseline([1] * 8)
    assert recorded([0] * 4 + [1] * 4, BASELINE).exit_code == 1


def test_a_baseline_that_was_formatted_again_is_the_same_and_a_cut_one_is_refused():
    baseline([1, 0.5, 0] * 7)
    text = Path("baseline.json").read_text()
    as_written = recorded([0] * 21, BASELINE).summary["checks"]
    write("baseline.json", json.dumps(json.loads(text), indent=4, sort_keys=True))
    assert recorded([0] * 21, BASELINE).summary["checks"] == as_written
    for broken in (text[:-3], text + text, text.replace('"content"', '"other"', 1)):
        write("baseline.json", broken)
        assert "not a file that `evalfw baseline` wrote" in refusal(
            "dataset.path=rows.jsonl", "judge=recorded", BASELINE
        )


@pytest.mark.parametrize(
    "edit",
    [
        lambda card: card.update(cases={}),
        lambda card: card.update(measures=[]),
        lambda card: card.update(sources={}),
        lambda card: card.update(config={}),
        lambda card: card["cases"]["3"].update(values=[]),
        lambda card: card["cases"]["3"].update(values=[-5, 1]),
    ],
)
def test_a_damaged_baseline_is_named(edit):
    baseline([1] * 20)
    edit(card := json.loads(Path("baseline.json").read_text()))
    write("baseline.json", json.dumps(card))
    assert "baseline.json is damaged" in refusal("dataset.path=rows.jsonl", "judge=recorded", BASELINE)
    with pytest.raises(evalfw.ConfigError, match=r"baseline\.json is damaged"):
        evalfw.compare("baseline.json", "latest")


@pytest.mark.parametrize("key", ["3", "run"])
def test_a_baseline_that_keeps_both_sides_of_a_merge_is_damaged(key):
    baseline([1] * 20)
    text = Path("baseline.json").read_text()
    [line] = re.findall(rf'^ +"{key}": .*\n', text, re.MULTILINE)
    write("baseline.json", text.replace(line, line + line.replace("1.0", "0.0")))
    assert f"is damaged: it lists '{key}' twice" in refusal("dataset.path=rows.jsonl", "judge=recorded", BASELINE)


def test_a_judge_that_the_baseline_lacks_needs_a_minimum():
    baseline([1] * 20)
    words = "dataset.path=rows.jsonl", "judge=recorded,regex", "judge.regex.pattern=a", BASELINE
    assert "only one side has it" in refusal(*words)
    assert evalfw.run(*words, "gate.judges.regex.pass_rate=1").exit_code == 0


def test_one_judge_may_be_let_off_a_common_minimum_but_no_threshold_may_pass_everything():
    recorded([1, 1])
    words = "dataset.path=rows.jsonl", "judge=recorded,regex", "judge.regex.pattern=absent", "gate.pass_rate=1"
    assert evalfw.run(*words, "gate.judges.regex.pass_rate=0").exit_code == 0
    assert "could never fail" in refusal(*words, "judge.recorded.threshold=0")


def test_a_search_is_held_to_its_baselines_cut_off():
    write("a.run", "".join(f"q{n} Q0 d{d} 0 {-d} t\n" for n in range(30) for d in range(5)))
    write("qrels", "".join(f"q{n} 0 d{d} 1\n" for n in range(30) for d in range(5)))
    words = "target=trec_run", "target.path=a.run", "dataset.qrels=qrels", "judge=[]"
    result = evalfw.run(*words, "target.limit=1", f"gate.baseline={evalfw.run(*words).id}")
    assert [(check["measure"], check["passed"]) for check in result.summary["checks"]] == [
        ("cases", True),
        ("ndcg@10", False),
    ]


def test_recorded_scores_cannot_be_laid_on_a_live_targets_stored_outputs():
    write("app.py", "def answer(question): return 'new'")
    evalfw.run(dataset([{"input": "q", "score": 1}]), "target=python", "target.app=app:answer", "judge=[]")
    assert "target=recorded" in cli("rejudge", "latest", "judge=recorded").stderr


@pytest.mark.parametrize(
    ("body", "file"), [("import helper; return helper.WORD", "helper.py"), ("return open('a.txt').read()", "a.txt")]
)
def test_a_change_to_what_an_app_loads_late_mixes_two_versions(model, body, file):
    write("app.py", f"def answer(question): {body}")
    write(file, "WORD = 'old'")
    words = dataset(5), "target=python", "target.app=app:answer", "judge=relevance", OPENAI, "run.concurrency=1"
    cli(*words, "gate.pass_rate=0.5", "run.max_calls=2")
    write(file, "WORD = 'newer'")
    done = cli("resume", "latest", "run.max_calls=9")
    assert done.returncode == 3 and f"{file} changed" in done.stdout + done.stderr


def test_a_run_that_mixes_two_versions_of_an_app_passes_no_gate(model):
    write("app.py", "def answer(question): return 'old'")
    words = dataset(5), "target=python", "target.app=app:answer", "judge=relevance", OPENAI, "run.concurrency=1"
    assert cli(*words, "gate.pass_rate=0.5", "run.max_calls=1").returncode == 3
    write("app.py", "def answer(question): return 'newer'")
    assert "mix two versions" in cli("resume", "latest", "run.max_calls=9").stderr
    assert "cannot be a baseline" in cli("baseline", "latest", "baseline.json").stderr
