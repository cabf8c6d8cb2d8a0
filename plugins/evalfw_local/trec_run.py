"""A search whose hits are on file, as a TREC run."""

from pydantic import PositiveInt

from evalfw.plugin import Case, ConfigError, Hit, Names, Output, Resources, TargetSettings, as_text, read_run, trec_id
from evalfw_local.documents import DocumentsSettings, read_documents


class TrecRun:
    class Settings(TargetSettings, DocumentsSettings):
        path: str
        limit: PositiveInt | None = None
        documents: str | None = None
        """Their text, for judges. Without it a hit is only its id."""
        fields: Names = ()

    gives = frozenset({"output"})
    is_free = True

    def __init__(self, settings: Settings, resources: Resources) -> None:
        self._rankings = read_run(settings.path)
        self._limit = settings.limit
        self.lacks_text = settings.documents is None
        if settings.documents:
            self._documents = documents = read_documents(settings.documents, settings)
            self._fields = documents.shown_columns(settings.fields)
            self._numbers = {trec_id(name): number for number, name in enumerate(documents.ids)}
            for document, _ in (hit for ranking in self._rankings.values() for hit in ranking[: self._limit]):
                if document not in self._numbers:
                    raise ConfigError(f"{settings.path} ranks {document}, which is not in {settings.documents}.")

    async def run(self, case: Case) -> Output:
        """A topic that the file lacks found nothing."""
        ranking = self._rankings.get(trec_id(case.id)) or self._rankings.get(trec_id(as_text(case.input)), [])
        ranking = ranking[: self._limit]
        if self.lacks_text:
            return Output(hits=[Hit(document, {"id": document}, score) for document, score in ranking])
        return Output(hits=[self._documents.hit(self._numbers[name], self._fields, score) for name, score in ranking])
