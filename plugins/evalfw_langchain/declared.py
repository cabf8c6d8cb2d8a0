"""An app that is declared in YAML: a prompt, a model and perhaps a retriever."""

from operator import itemgetter
from typing import Any

from langchain_core.documents import Document
from langchain_core.language_models import BaseChatModel
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import Runnable, RunnablePassthrough

from evalfw.plugin import Case, ConfigError, ModelSettings, Resources, as_text
from evalfw_langchain.chat_models import chat_model, require_key


class SearchRetriever(BaseRetriever):
    """One of evalfw's search targets as a retriever."""

    search: Any
    case: Any
    """Its filters may read the row."""

    def _get_relevant_documents(self, query: str, **_: Any) -> list[Document]:
        raise NotImplementedError("An evalfw search is async.")

    async def _aget_relevant_documents(self, query: str, **_: Any) -> list[Document]:
        output = await self.search.run(self.case)
        return [Document(_passage(hit.fields), id=hit.id) for hit in output.hits or ()]


class DeclaredApp:
    def __init__(
        self, system: str | None, prompt: str, model: ModelSettings, retriever: Any, resources: Resources
    ) -> None:
        try:
            self._prompt = ChatPromptTemplate([*([("system", system)] if system else []), ("user", prompt)])
        except ValueError as error:
            raise ConfigError(f"target.prompt: {error}. Write {{{{ and }}}} for braces that are text.") from None
        self.variables = set(self._prompt.input_variables)
        if "input" not in self.variables:
            raise ConfigError("target.prompt needs {input}, where each case's input goes.")
        if retriever and "context" not in self.variables:
            raise ConfigError("target.prompt needs {context}, where the retriever's passages go.")
        self._model = _model(model, resources)
        self._retriever = retriever

    def runnable(self, case: Case) -> Runnable[Any, Any]:
        if self._retriever is None:
            return self._prompt | self._model
        retriever = self._retriever
        if not isinstance(retriever, Runnable):
            retriever = SearchRetriever(search=retriever, case=case, name="retriever")
        return (
            RunnablePassthrough.assign(context=itemgetter("input") | retriever | _joined) | self._prompt | self._model
        )


def _model(settings: ModelSettings, resources: Resources) -> BaseChatModel:
    if settings.type == "local":
        from evalfw_local.chat import LocalChat
        from evalfw_local.t5 import T5

        return LocalChat(t5=T5(settings.name, resources.say), model=settings.name, **settings.params)
    limits = settings.limits
    unused: dict[str, Any] = {"limits": limits.requests_per_minute or limits.tokens_per_minute}
    unused |= {name: getattr(settings, name, None) for name in ("headers_env", "query_env", "ca_bundle")}
    for key, value in unused.items():
        if value:
            raise ConfigError(
                f"target.model.{key} applies only to a judge's model. Build the app in code, as target.app."
            )
    resources.note(f"The target's own calls of {settings.label} are not in the cost, or under any budget.")
    is_own_server = settings.type == "openai" and str(settings.base_url).startswith("http://")
    if not is_own_server:
        require_key(settings)
    if settings.type == "openai":  # The wire format, whoever the provider is.
        params = {"extra_body": settings.params} if settings.params else {}
        settings = settings.model_copy(update={"provider": "openai", "params": params})
    return chat_model(settings, timeout=settings.timeout_s, max_retries=settings.retries)


def _passage(fields: dict[str, Any]) -> str:
    return "\n".join(
        as_text(value) if len(fields) == 1 else f"{name}: {as_text(value)}" for name, value in fields.items()
    )


def _joined(documents: list[Document]) -> str:
    return "\n\n".join(document.page_content for document in documents)
