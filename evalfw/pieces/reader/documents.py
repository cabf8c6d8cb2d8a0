"""Reads retrieved documents: as the passages behind an answer, or as the hits of a search."""

from typing import Any, NamedTuple

from evalfw.core.records import Hit
from evalfw.core.text import as_text, digest, is_blank
from evalfw.pieces.reader.paths import bare, bare_names, is_named, keys_named

ID_NAMES = ("id", "doc_id", "_id", "sku", "product_id")
_OTHER_ID_NAMES = ("objectID", "docno", "document_id", "item_id", "uuid")
_SCORES = ("score", "_score", "@search.score", "_rankingScore", "rerank_score", "relevance_score", "similarity")
_OTHER_NUMBERS = bare_names("rank distance certainty bm25 bm25_score vector_score hybrid_score text_match")
_ENGINES_OWN = bare_names(
    "highlight highlights highlighting _highlightResult _snippetResult _rankingInfo _distinctSeqID __position "
    "__queryID _formatted _matchesPosition _rankingScoreDetails _additional _explanation _version_ _root_ _index "
    "_distance _rank @search.highlights @search.rerankerScore text_match_info vector embedding _vectors"
)
_BODIES = ("_source", "document", "payload", "properties", "node", "fields")
"""Where Elasticsearch, Typesense, Qdrant, Weaviate, LlamaIndex and Vespa put the document itself."""
_BESIDE_A_BODY = bare_names("metadata sort matched_queries version collection references relevance source shard_key")
_LISTS = ("hits", "results", "search_results", "matches", "docs", "documents", "products", "items", "points", "objects")
_ENVELOPES = ("hits", "response", "data", "result")
_LEADING_FIELDS = ("title", "name", "text")
_LONGEST_ID = 200


class HitList(NamedTuple):
    path: str
    items: list[Any]


def passage(item: Any) -> Any:
    """A document's text. Anything else that has more than text, an id and a score is kept whole."""
    if isinstance(item, str):
        return item
    document = _without_its_score(item)
    if not isinstance(document, dict):
        return item
    if "page_content" in document:
        return document["page_content"]
    fields = to_hit(document).fields
    if len(fields) == 1 and (names := keys_named(fields, ("text", "content"))):
        return fields[names[0]]
    return item


def source_ids(items: list[Any]) -> list[str] | None:
    """None unless some of the documents have ids."""
    if not any(map(_has_id, items)):
        return None
    return [to_hit(item).id for item in items]


def find_hits(result: Any, *, is_search: bool) -> HitList | None:
    """The list of hits in a search's reply. Unless it `is_search` for certain, each item must be a document."""
    if isinstance(result, list):
        is_hits = is_search or all(_has_id(item) or _is_document(item) for item in result)
        return HitList("", result) if is_hits else None
    if not isinstance(result, dict):
        return None
    for key in keys_named(result, _LISTS):
        is_certain = is_search or key == "hits"
        if isinstance(result[key], list) and find_hits(result[key], is_search=is_certain):
            return HitList(key, result[key])
    for key in keys_named(result, _ENVELOPES):
        if result[key] and (inner := find_hits(result[key], is_search=is_search)):
            return HitList(f"{key}.{inner.path}".rstrip("."), inner.items)
    return None


def to_hit(item: Any, *, is_id: bool = False, id_field: str | None = None) -> Hit:
    """What the engine added is kept from the judge: it would sway it, and void verdicts and labels at every change.

    A bare string `is_id` where the hits are matched to qrels. Otherwise it may just as well be the text.
    """
    if isinstance(item, list) and len(item) == 2 and type(item[1]) is float:
        found = to_hit(item[0], is_id=is_id, id_field=id_field)
        return Hit(found.id, found.fields, item[1])
    if not isinstance(item, dict):
        text = as_text(item)
        if len(text) > _LONGEST_ID or is_blank(text):
            return Hit(digest({"text": item})[:12], {"text": item})
        return Hit(text, {} if is_id else {"text": item})

    members = _members(item, id_field)
    score = next((members[key] for key in keys_named(members, _SCORES) if _is_number(members[key])), None)
    id_key = _id_key(members, id_field)
    hit_id = as_text(members.pop(id_key)) if id_key else None
    fields = judged_fields(members)
    return Hit(hit_id or digest(fields)[:12], fields, score)


def judged_fields(members: dict[str, Any]) -> dict[str, Any]:
    """In one order, whatever the engine's was, with the title first."""
    scores = keys_named(members, _SCORES)
    kept = {
        key: in_key_order(value)
        for key, value in sorted(members.items())
        if bare(key) not in _ENGINES_OWN
        and not ((key in scores or bare(key) in _OTHER_NUMBERS) and (value is None or _is_number(value)))
    }
    return {key: kept[key] for key in keys_named(kept, _LEADING_FIELDS)} | kept


def in_key_order(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: in_key_order(value[key]) for key in sorted(value)}
    if isinstance(value, list):
        return list(map(in_key_order, value))
    return value


def _members(item: dict[str, Any], id_field: str | None = None) -> dict[str, Any]:
    """The document's fields beside its id and its score, from whatever the engine wrapped them in."""
    item = _unserialised(item)
    if "page_content" in item:
        metadata = item["metadata"] if isinstance(item.get("metadata"), dict) else {}
        own_id = {"id": item["id"]} if item.get("id") is not None else {}
        return own_id | {"text": item["page_content"]} | metadata
    body = next((key for key in _BODIES if isinstance(item.get(key), dict)), None)
    others = {key: value for key, value in item.items() if key != body}
    if body is None or not (body == "_source" or all(map(_is_key_of_envelope, others))):
        return dict(item)
    members = _members(item[body])
    if (id_key := _id_key(others, None)) and not id_field:
        members["id"] = others[id_key]  # Qrels name a document by the engine's id.
    elif id_key:
        members.setdefault(id_key, others[id_key])
    return members | {key: others[key] for key in keys_named(others, _SCORES)}


def _is_key_of_envelope(key: str) -> bool:
    if key.startswith("_") or is_named(key, (*ID_NAMES, *_OTHER_ID_NAMES, *_SCORES)):
        return True
    return bare(key) in _BESIDE_A_BODY or bare(key) in _ENGINES_OWN


def _id_key(members: dict[str, Any], id_field: str | None) -> str | None:
    names = (id_field,) if id_field else (*ID_NAMES, *_OTHER_ID_NAMES)
    return next((key for key in keys_named(members, names) if not is_blank(members[key])), None)


def _has_id(item: Any) -> bool:
    document = _without_its_score(item)
    return isinstance(document, dict) and _id_key(_members(document), None) is not None


def _is_document(item: Any) -> bool:
    document = _without_its_score(item)
    return isinstance(document, dict) and "page_content" in document


def _without_its_score(item: Any) -> Any:
    """Vector stores give pairs of a document and its score."""
    match item:
        case [dict(document), int() | float()] | (dict() as document):
            return _unserialised(document)
    return item


def _unserialised(document: dict[str, Any]) -> dict[str, Any]:
    match document:
        case {"lc": 1, "kwargs": {"page_content": _} as members}:
            return dict(members)
    return document


def _is_number(value: Any) -> bool:
    return type(value) in (int, float)
