"""The embedded search engine: a target that ranks a file of documents by Weaviate's formulas."""

from typing import Self

from evalfw.plugin import Case, ConfigError, Hit, Output, Resources, as_text, call
from evalfw_local.bm25 import KeywordIndex
from evalfw_local.documents import DocumentsSettings, read_documents
from evalfw_local.embeddings import MINILM, Embedder
from evalfw_local.fusion import Ranking, best, fuse
from evalfw_local.ranking import RankingSettings, parse_boosts
from evalfw_local.worker import in_turn

_CANDIDATES = 100
_BATCH = 16


class SearchTarget:
    class Settings(RankingSettings, DocumentsSettings):
        documents: str
        embedding_model: str = MINILM

    gives = frozenset({"output"})
    is_free = True

    def __init__(self, settings: Settings, resources: Resources) -> None:
        self._settings = settings
        self._embedder = Embedder(settings.embedding_model, resources.folder, resources.say)
        self._waiting: list[str] = []
        self._ranked: dict[str, Ranking] = {}
        self._documents = documents = read_documents(settings.documents, settings)
        boosts = parse_boosts(settings.properties) or dict.fromkeys(documents.text_columns(), 1.0)
        self._boosts = {documents.column(name, "target.properties"): boost for name, boost in boosts.items()}
        if not self._boosts:
            raise ConfigError(f"{settings.documents} has no text to search.")
        self._fields = documents.shown_columns(settings.fields)
        kind = self._description()
        resources.note(f"Searched {len(documents.ids):,} documents with the embedded engine, not Weaviate ({kind}).")

    async def __aenter__(self) -> Self:
        await call(self._index)
        return self

    async def __aexit__(self, *_: object) -> None:
        pass

    async def run(self, case: Case) -> Output:
        query = as_text(case.input)
        self._waiting.append(query)
        try:
            return Output(hits=await in_turn(self.search, query))
        finally:
            self._waiting.remove(query)

    def search(self, query: str) -> list[Hit]:
        return [self._documents.hit(n, self._fields, score) for n, score in self._rank(query)[: self._settings.limit]]

    def _description(self) -> str:
        settings = self._settings
        if settings.alpha == 0:
            return "BM25"
        if settings.alpha == 1:
            return f"vectors from {settings.embedding_model}"
        return f"hybrid, alpha {settings.alpha:g}, {settings.fusion} fusion, {settings.embedding_model}"

    def _index(self) -> None:
        documents = self._documents
        if self._settings.alpha < 1:
            self._keywords = KeywordIndex({column: documents.texts(column) for column in self._boosts})
        if self._settings.alpha > 0:
            self._embedder.load()
            self._vectors = self._embedder.embed(documents.passages(documents.text_columns()))

    def _rank(self, query: str) -> Ranking:
        alpha = self._settings.alpha
        candidates = max(_CANDIDATES, self._settings.limit)
        sides = []
        if alpha < 1:
            sides.append((1 - alpha, best(self._keywords.scores(query, self._boosts), candidates, floor=0)))
        if alpha > 0:
            sides.append((alpha, self._nearest(query, candidates)))
        return fuse(sides, self._settings.fusion)

    def _nearest(self, query: str, count: int) -> Ranking:
        """Queries that wait behind this one are done with it: most of the cost is in reading weights and vectors."""
        if query not in self._ranked:
            queries = [
                query,
                *(other for other in self._waiting[:_BATCH] if other != query and other not in self._ranked),
            ]
            similarities = self._embedder.embed(queries) @ self._vectors.T
            self._ranked = {each: best(row, count) for each, row in zip(queries, similarities, strict=True)}
        return self._ranked[query]
