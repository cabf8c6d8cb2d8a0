"""Writes a search's grades, and people's labels of its hits, to a judgment list."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from evalfw.core.errors import ConfigError, suggest
from evalfw.core.label_scale import LabelScale
from evalfw.core.text import as_text
from evalfw.features.calibration.items import Item, items_of
from evalfw.features.calibration.labels import LabelSource
from evalfw.features.ranking.grade_scale import as_grade, conversion_note, scale_beside_judge, with_min_grade
from evalfw.features.ranking.grading import ranking_of, scale_of
from evalfw.features.ranking.judgment_list import JudgmentList, NewGrade, Query, Update
from evalfw.features.ranking.matching_ids import Mismatch, find_mismatch, mismatch_of_ids
from evalfw.features.ranking.qrels import Topic, read_qrels
from evalfw.features.ranking.settings import RetrievalSettings
from evalfw.features.ranking.stamps import Basis
from evalfw.features.ranking.titles import title_of
from evalfw.pieces.formats.trec import trec_id
from evalfw.results.lookup import find_runs
from evalfw.store import Run, Store


def write_judgments(
    reference: str, path: Path, judge: str | None, store_folder: Path | None
) -> tuple[Update, list[str]]:
    """Gives what was done, and what the user should know of it. A sweep's jobs are taken in their order."""
    if path.suffix.lower() != ".csv":
        raise ConfigError(f"{path} should end in .csv. A new file starts with the grades of the run's qrels.")
    with find_runs(reference, store_folder) as (store, runs, _):
        first = runs[0]
        judgments = JudgmentList(path, first.section(RetrievalSettings))
        notes: list[str | None] = [note for run in runs for note in _check_ids(run, store, judgments, path)]
        name = _judge_of(first, judge)
        scale = _scale(judgments, path, first, name)
        if judgments.qrels is None and first.settings.dataset.qrels:
            _copy_qrels(judgments, first, store, scale)
        for run in runs:
            if name := _judge_of(run, judge):
                notes.append(conversion_note(scale, name, run.judges[name]))
                _add_grades(judgments, run, store, name, scale)
        judgments.write()
    return judgments.update, list(dict.fromkeys(filter(None, notes)))


def _check_ids(run: Run, store: Store, judgments: JudgmentList, path: Path) -> list[str]:
    """Gives notes. Ids that are written in two ways would give a document two grades, of which no search finds both."""
    of_qrels = find_mismatch(run, store) if run.settings.dataset.qrels else None
    for mismatch, file in (of_qrels, run.settings.dataset.qrels), (_mismatch_with_list(run, store, judgments), path):
        if mismatch and mismatch.is_error:
            raise ConfigError(f"{run.id} does not match {file}, so no grade was written. {mismatch.text}")
    return [of_qrels.text] if of_qrels else []


def _mismatch_with_list(run: Run, store: Store, judgments: JudgmentList) -> Mismatch | None:
    """The list need not have been the run's qrels, so the hits may well all be new to it."""
    if not (listed := judgments.documents()):
        return None
    hits = {trec_id(hit) for record in store.records(run) for hit in ranking_of(record)}
    return mismatch_of_ids(sorted(hits), sorted(listed), is_filled=True) if hits and hits.isdisjoint(listed) else None


def _judge_of(run: Run, named: str | None) -> str | None:
    if named and named not in run.judges:
        raise ConfigError(f"{run.id} has no judge named {named!r}. {suggest(named, run.judges)}")
    if chosen := named or run.section(RetrievalSettings).fill:
        return chosen
    if len(run.judges) > 1:
        raise ConfigError(f"Say whose grades to write, with judge=NAME. {suggest('', run.judges)}")
    if not run.judges and not run.settings.dataset.qrels:
        raise ConfigError(f"{run.id} has neither a judge nor qrels, so it has no grades to write.")
    return next(iter(run.judges), None)


def _scale(judgments: JudgmentList, path: Path, run: Run, judge: str | None) -> LabelScale:
    """That of the grades which are there already, and otherwise the judge's."""
    settings = run.section(RetrievalSettings)
    file = run.settings.dataset.qrels
    qrels, name = judgments.qrels, str(path)
    if qrels and qrels.stated_scale:
        return qrels.stated_scale
    if qrels is None and file:
        qrels, name = read_qrels(file, settings), file
    if qrels and qrels.scale:
        return with_min_grade(qrels.scale, settings)
    if judge is None:
        return scale_of(run)
    counts = qrels.counts if qrels else Counter[float]()
    return with_min_grade(scale_beside_judge(counts, name, judge, run.judges[judge]), settings)


def _queries_of(run: Run, store: Store) -> dict[str, Query]:
    """By case. An id that evalfw made is of use only where the text does not tell two queries apart."""
    texts = {case.id: as_text(case.input).strip() for _, case in store.cases(run.dataset)}
    counts = Counter(texts.values())
    has_ids = "id" in run.dataset.columns
    return {name: Query(name if has_ids or counts[text] > 1 else None, text) for name, text in texts.items()}


def _copy_qrels(judgments: JudgmentList, run: Run, store: Store, scale: LabelScale) -> None:
    """Those of queries that the run lacks are copied too."""
    topics = read_qrels(str(run.settings.dataset.qrels), run.section(RetrievalSettings)).topics
    queries: dict[Topic | None, Query] = {}
    for case_id, query in _queries_of(run, store).items():
        queries.setdefault(topics.of_query(case_id, query.text), query)
    for topic in topics.all:
        query = queries.get(topic) or Query.of(topic)
        grades = (
            NewGrade(document, grade, document in topic.judges_grades, basis=topic.judges_grades.get(document))
            for document, grade in topic.grades.items()
        )
        judgments.add(query, grades, scale)


def _add_grades(judgments: JudgmentList, run: Run, store: Store, judge: str, scale: LabelScale) -> None:
    labels = LabelSource(run, judge, store.folder)
    queries = _queries_of(run, store)
    is_search = False
    for record in store.records(run):
        if record.hits:
            is_search = True
            grades = (
                grade for item in items_of(record, judge, labels.info) for grade in _grade_of(item, labels, scale)
            )
            judgments.add(queries[record.case.id], grades, scale)
    if not is_search:
        raise ConfigError(f"{run.id} has no hits. A judgment list holds the grades of a search's documents.")


def _grade_of(item: Item, labels: LabelSource, scale: LabelScale) -> Iterator[NewGrade]:
    """People's label if it has one, or else the judge's verdict."""
    assert item.output.hits
    hit, verdict = item.output.hits[0], item.judgment
    basis = str(Basis.of(hit, labels.judge, labels.info))
    if not labels.is_empty and (opinions := labels.given_opinions(item, key := item.key)):
        grade = as_grade(scale, opinions.share, passed=opinions.passing == 1)
        notes = " ".join(label.note for label in labels.given.by_key[key] if label.note)
        yield NewGrade(hit.id, grade, False, ", ".join(opinions.by), notes, title_of(hit), basis)
    elif verdict.score is not None:
        grade = as_grade(scale, labels.info.share_of(verdict.score), passed=bool(verdict.passed))
        yield NewGrade(hit.id, grade, True, labels.judge, verdict.reasoning or "", title_of(hit), basis)
