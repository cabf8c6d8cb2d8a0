"""The local model as a LangChain chat model, for apps that are declared in YAML."""

from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.messages.ai import UsageMetadata
from langchain_core.outputs import ChatGeneration, ChatResult

from evalfw_local.t5 import T5
from evalfw_local.worker import in_turn


class LocalChat(BaseChatModel):
    t5: T5
    model: str
    max_tokens: int = 128

    @property
    def _llm_type(self) -> str:
        return "evalfw-local"

    def _generate(self, messages: list[BaseMessage], *_: Any, **__: Any) -> ChatResult:
        prompt = self.t5.tokens("\n\n".join(str(message.text) for message in messages))
        text, written = self.t5.generate(prompt, self.max_tokens)
        usage = UsageMetadata(input_tokens=len(prompt), output_tokens=written, total_tokens=len(prompt) + written)
        return ChatResult(generations=[ChatGeneration(message=AIMessage(text, usage_metadata=usage))])

    async def _agenerate(self, messages: list[BaseMessage], *_: Any, **__: Any) -> ChatResult:
        return await in_turn(self._generate, messages)
