"""Which of a sweep's targets does best, and whether its lead is real."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from evalfw.comparing.comparison import Pairing, conclusions
from evalfw.comparing.pooling import add_pooled_measures
from evalfw.comparing.scorecard import Scorecard, Source, sources_of
from evalfw.core.records import Summary
from evalfw.measuring.cases import Cases
from evalfw.measuring.measures import QRELS, Measure, leading_measure
from evalfw.stats.means import Estimate
from evalfw.store import Run, Store


def find_winners(runs: Sequence[Run], store: Store, summaries: dict[str, Summary]) -> list[Summary]:
    """One for each judge that scored several jobs' different outputs. Pooled measures are added to the `summaries`."""
    rivals: defaultdict[tuple[str, Source], dict[str, Run]] = defaultdict(dict)
    for run in runs:
        if run.status == "finished" and not run.settled and run.mode == "run":
            for source in sources_of(run).items():
                rivals[source].setdefault(run.outputs, run)
    cards: dict[str, Scorecard] = {}
    winners: list[Summary] = []
    for (judge, _), of_outputs in rivals.items():
        if len(group := list(of_outputs.values())) > 1:
            cards |= {run.id: Scorecard.of(run, store) for run in group if run.id not in cards}
            pooled = add_pooled_measures([cards[run.id] for run in group], judge)
            for run in group if pooled else ():
                _show_pooled(summaries[run.id], judge, {each.name: _estimate(cards[run.id], each) for each in pooled})
            winners += _winner({run.job: cards[run.id] for run in group}, judge)
    return winners


def _show_pooled(summary: Summary, judge: str, estimates: dict[str, Estimate | None]) -> None:
    pooled = {name: estimate for name, estimate in estimates.items() if estimate}
    for home in (summary, summary["judges"][judge]):
        if home["retrieval"]["graded_by"] == judge:
            home["retrieval"] = pooled | home["retrieval"] | {"is_pooled": True}


def _winner(cards: dict[int, Scorecard], judge: str) -> Iterator[Summary]:
    shared = [
        each for each in next(iter(cards.values())).measures if all(each in card.measures for card in cards.values())
    ]
    if (measure := leading_measure(shared, judge)) is None:
        return
    scores = {job: estimate for job, card in cards.items() if (estimate := _estimate(card, measure))}
    ranked = sorted(scores, key=lambda job: -scores[job]["value"])
    leads = {
        job: lead for job in ranked[1:] if (lead := Pairing(cards[job], cards[ranked[0]], pools=False).compare(measure))
    }
    if leads:
        # The best was chosen by looking, so every pair of jobs counts as a test.
        found = conclusions(list(leads.values()), len(ranked) * (len(ranked) - 1) // 2)
        yield {
            "graded_by": "qrels" if judge == QRELS else judge,
            "measure": measure.name,
            "best": ranked[0],
            "score": scores[ranked[0]],
            "is_real": all(each["conclusion"] == "better" for each in found),
            "leads": [{"over": job, "score": scores[job]} | each for job, each in zip(leads, found, strict=True)],
        }


def _estimate(card: Scorecard, measure: Measure) -> Estimate | None:
    cases, place = Cases(), card.measures.index(measure)
    for case in card.cases.values():
        cases.add(case.group, case.weight)
    return cases.estimate((case.values[place] for case in card.cases.values()), *card.bounds(measure))
