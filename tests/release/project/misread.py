"""Apps whose results version 0.1.0 read otherwise, and so labelled under other keys."""

import random

from langchain_core.messages import AIMessage, HumanMessage

ROWS = [
    {"input": "message"},
    {"input": "state"},
    {"input": "prediction"},
    {"input": "passages"},
    {"input": [{"from": "human", "value": "Hi"}]},
]


def answer(question):
    results = {
        "message": AIMessage("At 9."),
        "state": {"messages": [HumanMessage("state"), AIMessage("At 9.")]},
        "prediction": {"prediction": "At 9."},
        "passages": {"answer": "At 9.", "retrieved_contexts": ["Opens at 9."]},
    }
    return results.get(str(question), "At 9.")


def search(query):
    hits = [
        {"id": "d1", "sku": "s1", "size": "M", "name": "Boots", "_score": random.random()},
        {"sku": "s2", "attributes": {"size": "M", "colour": "red"}, "name": "Hat"},
        {"_id": "d3", "_score": random.random(), "_source": {"name": "Belt"}, "highlight": {"name": ["<b>Belt</b>"]}},
    ]
    return {"hits": hits}


JUDGE = ("target=python", "judge.helpful.type=regex", "judge.helpful.pattern=9|Boots")
APP = (*JUDGE, "target.app=misread:answer", "dataset.path=misread.json")
SEARCH = (*JUDGE, "target.app=misread:search", "target.hits=hits", "dataset.path=misread.json", "run.limit=1")
