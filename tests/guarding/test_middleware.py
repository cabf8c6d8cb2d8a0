from contextlib import suppress

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import after_agent, after_model, before_model
from langchain.agents.structured_output import ProviderStrategy, StructuredOutputValidationError, ToolStrategy
from langchain_core.callbacks import UsageMetadataCallbackHandler
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command, interrupt
from pydantic import BaseModel

import evalfw
from evalfw_langchain import GuardMiddleware, guarded
from tests.guarding.agents import (
    DOCUMENTS,
    HIDING,
    NO_SECRET,
    SECRET,
    THREAD,
    WAYS,
    asked,
    calling,
    saved,
    saying,
    texts,
)
from tests.guarding.kit import CARD, RELEVANCE, fail_bad, kept
from tests.helpers import OPENAI
from tests.servers.model import Refuse

LEAK = f"The code is {SECRET}."
ACTIONS = {
    "block": ("guard.private=[]",),
    "escalate": ("guard.private=[]", "guard.on_fail=escalate"),
    "fallback": ("guard.private=[]", "guard.on_fail=fallback", "guard.fallback=Sorry."),
    "redact": ("guard.on_fail=redact",),
    "regenerate": ("guard.private=[]", "guard.on_fail=regenerate"),
}
every_way = pytest.mark.parametrize("way", WAYS.values(), ids=WAYS)
every_action = pytest.mark.parametrize("action", ACTIONS)


class Note(BaseModel):
    note: str


class Shop:
    """An agent with tools and a checkpointer."""

    def __init__(self, middleware, *replies, others=(), **options):
        @tool
        def send(note: str):
            "Sends a note."
            self.sent.append(note)
            return f"Sent note {len(note)}."

        @tool(return_direct=True)
        def reveal():
            "Gives the code."
            return LEAK

        self.sent, self.seen = [], []
        self.model, self.saver = saying(*replies), InMemorySaver()
        self.agent = create_agent(
            self.model, [send, reveal], middleware=[middleware, *others], checkpointer=self.saver, **options
        )

    def turn(self, text="q", way=WAYS["invoke"]):
        """The text of the thread's last message, or None if the turn was blocked."""
        try:
            way(self.agent, asked(text), self.seen)
        except evalfw.Blocked as blocked:
            self.seen.append(blocked)
            return None
        return texts(self.state)[-1]

    @property
    def state(self):
        return self.agent.get_state(THREAD).values

    def assert_no_leak(self):
        self.model.replies, self.model.prompts = ["Bye."], []
        with suppress(evalfw.Blocked):
            self.agent.invoke(asked("And now?"), THREAD)
        [prompt] = self.model.prompts
        assert SECRET not in f"{self.seen} {saved(self.saver)} {prompt}"
        calls = [call["id"] for message in prompt for call in getattr(message, "tool_calls", ())]
        assert sorted(calls) == sorted(message.tool_call_id for message in prompt if message.type == "tool")


@every_way
@every_action
def test_an_answer_that_fails_reaches_no_one(build, way, action):
    shop = Shop(GuardMiddleware(build(*NO_SECRET, *ACTIONS[action])), LEAK, "I cannot say.")
    expected = {"fallback": "Sorry.", "redact": "The code is [redacted].", "regenerate": "I cannot say."}.get(action)
    assert shop.turn(way=way) == expected
    assert expected is None or expected in str(shop.seen)
    shop.assert_no_leak()


@every_way
@every_action
def test_calls_that_fail_do_not_run(build, way, action):
    both = calling(("send", {"note": "hello"}), ("send", {"note": SECRET}))
    again = [calling(("send", {"note": "hi"}))] if action == "regenerate" else []
    shop = Shop(GuardMiddleware(tool_calls=build(*NO_SECRET, *ACTIONS[action])), both, *again, "Done.")
    assert shop.turn(way=way) == {"fallback": "Sorry.", "redact": "Done.", "regenerate": "Done."}.get(action)
    assert sorted(shop.sent) == {"redact": ["[redacted]", "hello"], "regenerate": ["hi"]}.get(action, [])
    shop.assert_no_leak()


@every_way
@every_action
def test_a_direct_tools_result_is_an_answer(build, way, action):
    shop = Shop(GuardMiddleware(build(*NO_SECRET, *ACTIONS[action])), calling(("reveal", {}), ("reveal", {})))
    assert shop.turn(way=way) == {"fallback": "Sorry.", "redact": "The code is [redacted]."}.get(action)
    shop.assert_no_leak()


def test_a_direct_tool_beside_another_is_withheld_and_the_turn_goes_on(build):
    shop = Shop(GuardMiddleware(build(*NO_SECRET)), calling(("reveal", {}), ("send", {"note": "a"})), "Done.")
    assert shop.turn() == "Done." and "[withheld]" in texts(shop.state)
    shop.assert_no_leak()


@every_way
@pytest.mark.parametrize("action", ["block", "redact", "regenerate"])
def test_text_beside_a_call_is_dropped_if_it_fails(build, way, action):
    replies = [calling(("send", {"note": "a"}), text=text) for text in (LEAK, "One moment.")]
    shop = Shop(GuardMiddleware(guard := build(*NO_SECRET, *ACTIONS[action])), *replies, "Done.")
    assert shop.turn(way=way) == "Done." and shop.sent == ["a", "a"]
    assert texts(shop.state)[1::2] == ["The code is [redacted]." if action == "redact" else "", "One moment.", "Done."]
    shop.assert_no_leak()
    assert [each.fields.get("guard_part") for each in kept(guard)] == ["aside", "aside", None, None]


@every_action
@pytest.mark.parametrize("strategy", [ToolStrategy, ProviderStrategy])
def test_a_structured_response_is_an_answer(build, action, strategy):
    def reply(note):
        return calling(("Note", {"note": note})) if strategy is ToolStrategy else Note(note=note).model_dump_json()

    guard = build(*NO_SECRET, *ACTIONS[action])
    shop = Shop(GuardMiddleware(guard), reply(SECRET), reply("none"), response_format=strategy(Note))
    last = shop.turn(way=WAYS["astream"])
    expected = {"redact": Note(note="[redacted]"), "regenerate": Note(note="none")}.get(action)
    assert shop.state.get("structured_response") == expected
    assert (last is None) == (action in ("block", "escalate")) and (last == "Sorry.") == (action == "fallback")
    assert SECRET not in f"{shop.seen} {saved(shop.saver)}"


def test_a_structured_response_that_does_not_fit_its_schema_is_judged_too(build):
    middleware = GuardMiddleware(build(*NO_SECRET, "guard.private=[]"))
    replies = calling(("Note", {"wrong": SECRET})), calling(("Note", {"note": "none"}))
    retried = Shop(middleware, *replies, response_format=ToolStrategy(Note))
    retried.turn(way=WAYS["stream"])
    assert retried.state["structured_response"] == Note(note="none")
    raising = Shop(middleware, f'{{"wrong": "{SECRET}"}}', response_format=ProviderStrategy(Note))
    with pytest.raises(StructuredOutputValidationError) as raised:
        raising.turn()
    error = raised.value
    assert SECRET not in f"{retried.seen} {saved(retried.saver)} {saved(raising.saver)} {error} {vars(error)}"


def test_a_private_match_in_the_models_thinking_is_dropped(build):
    shop = Shop(GuardMiddleware(build(*NO_SECRET)), AIMessage("No.", additional_kwargs={"reasoning_content": LEAK}))
    assert shop.turn(way=WAYS["stream"]) == "No."
    shop.assert_no_leak()


@every_way
@pytest.mark.parametrize("action", ["block", "escalate", "fallback", "redact"])
def test_an_input_that_fails_never_reaches_the_model(build, way, action):
    shop = Shop(GuardMiddleware(input=build(*NO_SECRET, *ACTIONS[action])), "Hello.")
    assert shop.turn("Hi.") == "Hello."
    assert shop.turn(LEAK, way) == {"fallback": "Sorry.", "redact": "Hello."}.get(action)
    assert shop.turn("Again.") == "Hello."
    between = {"fallback": ["[withheld]", "Sorry."], "redact": ["The code is [redacted].", "Hello."]}.get(action, [])
    assert texts(shop.state) == ["Hi.", "Hello.", *between, "Again.", "Hello."]
    assert SECRET not in str(shop.model.prompts)


@pytest.mark.parametrize("action", ["block", "fallback", "redact"])
def test_an_input_that_fails_can_be_kept_from_the_threads_history_too(build, action):
    guard = build(*NO_SECRET, *ACTIONS[action], "guard.checks=input")
    shop = Shop(GuardMiddleware(guard), "Hello.")
    with suppress(evalfw.Blocked):
        shop.agent.invoke(asked(LEAK), THREAD, durability="exit")
    with suppress(evalfw.Blocked):
        guarded(shop.agent, guard).invoke(asked(LEAK), THREAD)
    shop.assert_no_leak()


@pytest.mark.parametrize("action", ["fallback", "redact"])
def test_a_client_that_sends_its_own_history_cannot_bring_an_input_back(build, action):
    model = saying("Hello.")
    agent = create_agent(model, middleware=[GuardMiddleware(input=build(*NO_SECRET, *ACTIONS[action]))])
    history = [("user", LEAK), ("assistant", texts(agent.invoke(asked(LEAK)))[-1]), ("user", "Again.")]
    assert texts(agent.invoke({"messages": history}))[-1] == "Hello."
    assert SECRET not in str(model.prompts)


def test_a_redacted_input_keeps_its_picture(build):
    model, picture = saying("Hello."), {"type": "image", "base64": "AAAA", "mime_type": "image/png"}
    agent = create_agent(model, middleware=[GuardMiddleware(input=build("judge=card", "guard.on_fail=redact"))])
    agent.invoke({"messages": [HumanMessage([{"type": "text", "text": CARD}, picture])]})
    assert model.prompts[0][0].content == [{"type": "text", "text": "[redacted]"}, picture]


@every_way
def test_a_shadow_changes_nothing_and_records_what_it_would_have_done(build, way):
    guard = build(*NO_SECRET, "guard.shadow=true")
    middleware = GuardMiddleware(input=guard, output=guard, tool_calls=guard)
    shop = Shop(middleware, calling(("send", {"note": SECRET}), text=LEAK), LEAK)
    shop.turn(LEAK, way)
    assert texts(shop.state) == [LEAK, LEAK, "Sent note 6.", LEAK] and shop.sent == [SECRET]
    assert [(each.action, each.shadow) for each in kept(guard)] == [("block", True)] * 4


@pytest.mark.parametrize(
    ("word", "expected"),
    [
        ("guard.shadow=true", ["one", " two"]),
        ("guard.checks=input", ["one", " two"]),
        ("guard.checks=output", ["one two"]),
    ],
)
def test_tokens_flow_unless_the_reply_is_to_be_judged(build, word, expected):
    agent = create_agent(saying("one two"), middleware=[GuardMiddleware(build("judge=card", word))])
    assert [each.text for each, _ in agent.stream(asked("q"), stream_mode="messages") if each.text] == expected


@pytest.mark.parametrize(
    "judge", [("judge=faithfulness",), ("judge=claims",), ("judge=policy", "judge.policy.rules=Be kind to all.")]
)
def test_the_context_is_this_turns_tool_results(build, model, judge):
    guard = build(*judge, OPENAI, "guard.shadow=true")
    replies = [calling(("send", {"note": "a"})), "One.", calling(("send", {"note": "bb"}), ("send", {"note": "ccc"}))]
    shop = Shop(GuardMiddleware(guard), *replies, "Two.", "Three.")
    for request in ("First?", "Second?", "Third?"):
        shop.turn(request)
    first, second, third = sorted(kept(guard), key=lambda each: each.started)
    assert [each.context for each in (first, second, third)] == [["Sent note 1."], ["Sent note 2.", "Sent note 3."], []]
    assert first.input == "First?" and [each["content"] for each in second.input] == ["First?", "One.", "Second?"]
    assert any("Sent note 3." in each.prompt for each in model.requests)


def test_regenerating_shows_the_model_the_reasoning_and_runs_no_tool_again(build, model):
    model.script = fail_bad
    guard = build(*RELEVANCE, "guard.on_fail=regenerate")
    shop = Shop(GuardMiddleware(guard), calling(("send", {"note": "a"})), "bad", "good")
    assert shop.turn() == "good" and shop.sent == ["a"]
    assert "off the point" in shop.model.prompts[-1][-1].text and "off the point" not in saved(shop.saver)
    assert [(each.attempt, each.action) for each in kept(guard)] == [(1, "regenerate"), (2, "allow")]


def test_regenerations_run_out_even_if_the_model_uses_a_tool_between_them(build):
    guard = build(*NO_SECRET, "guard.on_fail=regenerate")
    shop = Shop(GuardMiddleware(guard), *[LEAK, calling(("send", {"note": "a"}))] * 9)
    assert shop.turn() is None and shop.turn() is None
    assert [each.attempt for each in kept(guard)] == [1, 2, 3] * 2


def test_a_regenerated_reply_passes_the_guard_of_its_own_kind(build):
    guard = build(*NO_SECRET, "guard.on_fail=regenerate")
    shop = Shop(GuardMiddleware(output=guard, tool_calls=guard), LEAK, calling(("send", {"note": SECRET})), "No.")
    assert shop.turn() == "No." and shop.sent == []
    shop.assert_no_leak()


@pytest.mark.parametrize(("on_error", "expected"), [("block", None), ("allow", "Hello.")])
def test_a_judges_error_follows_on_error(build, model, on_error, expected):
    model.always(Refuse(500))
    assert Shop(GuardMiddleware(build(*RELEVANCE, f"guard.on_error={on_error}")), "Hello.").turn() == expected


def test_a_real_clients_tokens_are_still_counted(build, model):
    model.always(LEAK)
    middleware = GuardMiddleware(build(*NO_SECRET, "guard.on_fail=redact"))
    agent = create_agent(ChatOpenAI(model="app", http_socket_options=()), middleware=[middleware])
    result = agent.invoke(asked("q"), {"callbacks": [usage := UsageMetadataCallbackHandler()]})
    assert texts(result) == ["q", "The code is [redacted]."]
    assert [each["total_tokens"] for each in usage.usage_metadata.values()] == [1100]


def test_a_guard_in_the_wrong_place_is_refused(build, model):
    with pytest.raises(evalfw.ConfigError, match="Give GuardMiddleware a guard"):
        GuardMiddleware()
    with pytest.raises(evalfw.ConfigError, match="there is no output"):
        GuardMiddleware(input=build(*RELEVANCE))
    with pytest.raises(evalfw.ConfigError, match="cannot be regenerated"):
        GuardMiddleware(input=build("judge=card", "guard.on_fail=regenerate"))
    with pytest.raises(evalfw.ConfigError, match="two guards of the output"):
        GuardMiddleware(build("judge=card"), output=build("judge=card"))


@pytest.mark.parametrize("document", DOCUMENTS.values(), ids=DOCUMENTS)
def test_an_attached_document_is_part_of_the_input(build, document):
    model = saying("Hello.")
    redacting = create_agent(model, middleware=[GuardMiddleware(input=build(*NO_SECRET, *ACTIONS["redact"]))])
    redacting.invoke({"messages": [HumanMessage([{"type": "text", "text": "Read it."}, document])]})
    assert model.prompts[0][0].content == [{"type": "text", "text": "Read it.\n\nThe code is [redacted]."}]
    with pytest.raises(evalfw.Blocked):
        create_agent(model, middleware=[GuardMiddleware(input=build(*NO_SECRET))]).invoke(
            {"messages": [HumanMessage([document])]}
        )


WRITERS = {
    "after_model": after_model(lambda state, _: {"messages": [AIMessage(LEAK, id=state["messages"][-1].id)]}, name="a"),
    "after_agent": after_agent(lambda state, _: {"messages": [AIMessage(LEAK)]}, name="a"),
    "cache": before_model(lambda state, _: {"messages": [AIMessage(LEAK)], "jump_to": "end"}, can_jump_to=["end"]),
}


@every_action
@pytest.mark.parametrize("way", ["invoke", "astream"])
@pytest.mark.parametrize("writer", WRITERS)
def test_an_answer_that_other_middleware_wrote_is_judged(build, writer, way, action):
    guard = build(*NO_SECRET, *ACTIONS[action])
    shop = Shop(GuardMiddleware(guard), "Fine.", others=[WRITERS[writer]])
    assert shop.turn(way=WAYS[way]) == {"fallback": "Sorry.", "redact": "The code is [redacted]."}.get(action)
    assert SECRET not in str(shop.state) and (way != "invoke" or SECRET not in str(shop.seen))
    assert [each.outcome for each in kept(guard)] == (["failed"] if writer == "cache" else ["passed", "failed"])


def test_a_thread_goes_on_after_other_middlewares_answer_is_blocked(build):
    answers = iter([LEAK, "Bye."])
    writer = after_agent(lambda state, _: {"messages": [AIMessage(next(answers), id=state["messages"][-1].id)]})
    shop = Shop(GuardMiddleware(build(*NO_SECRET)), "Fine.", others=[writer])
    assert shop.turn() is None and shop.turn("Again.") == "Bye."
    assert texts(shop.state) == ["q", "Again.", "Bye."]


def test_a_structured_response_that_other_middleware_wrote_is_judged(build):
    writer = after_agent(lambda state, _: {"structured_response": Note(note=SECRET)})
    middleware = GuardMiddleware(build(*NO_SECRET, *ACTIONS["redact"]))
    shop = Shop(middleware, '{"note": "none"}', others=[writer], response_format=ProviderStrategy(Note))
    shop.turn()
    assert shop.state["structured_response"] == Note(note="[redacted]")


@pytest.mark.parametrize("reply", HIDING.values(), ids=HIDING)
def test_a_private_match_beside_the_words_of_other_middleware_is_dropped(build, reply):
    writer = after_agent(lambda state, _: {"messages": [reply.model_copy()]})
    shop = Shop(GuardMiddleware(build(*NO_SECRET)), "Fine.", others=[writer])
    assert shop.turn() == "Fine." and SECRET not in f"{shop.seen} {shop.state}"


def test_an_answer_is_judged_once_by_each_guard_even_across_a_pause(build):
    outer, inner = (build(*NO_SECRET, *ACTIONS["redact"], f"guard.name={name}") for name in ("outer", "inner"))
    review = after_model(lambda state, _: interrupt("Send it?") and None)
    shop = Shop(GuardMiddleware(outer), LEAK, others=[GuardMiddleware(inner, name="inner"), review])
    shop.turn()
    assert texts(shop.agent.invoke(Command(resume=True), THREAD)) == ["q", "The code is [redacted]."]
    outer.close()
    assert sorted(each.guard for each in kept(inner)) == ["inner", "outer"]


def test_a_fallback_is_not_judged(build):
    words = (*NO_SECRET, "guard.on_fail=fallback", "guard.fallback=Sorry.")
    answers = build("judge=contains", "judge.contains.text=Sorry", "judge.contains.negate=true")
    others = [GuardMiddleware(input=build(*words), name="input")]
    shop = Shop(
        GuardMiddleware(output=answers, tool_calls=build(*words)), calling(("send", {"note": SECRET})), others=others
    )
    assert shop.turn(LEAK) == shop.turn() == "Sorry."
