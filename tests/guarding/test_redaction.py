import re
from dataclasses import dataclass

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.guarding.kit import CARD, RELEVANCE, kept, stored_bytes
from tests.helpers import OPENAI, ROOT, write
from tests.servers.model import Refuse, verdict

REDACT = "guard.on_fail=redact"
EVERYWHERE = {"input": f"Is {CARD} mine?", "output": f"Yes, {CARD} is.", "context": [{"card": CARD}], "note": CARD}


def forbid(kind, value):
    return [f"judge={kind}", f"judge.{kind}.negate=true", f"judge.{kind}.{value}", REDACT]


def test_a_match_reaches_no_judge_and_no_file(build, model):
    guard = build("judge=card,faithfulness", OPENAI, REDACT)
    decision = guard.check(**EVERYWHERE)
    assert (decision.allowed, decision.action, decision.text) == (True, "redact", "Yes, [redacted] is.")
    [record] = kept(guard)
    assert (record.input, record.context, record.outcome) == ("Is [redacted] mine?", [{"card": "[redacted]"}], "failed")
    assert CARD not in f"{model.requests[0].body} {decision}" and CARD.encode() not in stored_bytes()


@pytest.mark.parametrize("answer", [verdict(0, f"It shows {CARD}, or 4111 2222."), Refuse(400, f"{CARD} 4111 2222")])
@pytest.mark.parametrize("word", ["guard.on_fail=block", "guard.on_fail=escalate", "guard.shadow=true"])
def test_a_match_is_not_kept_whatever_the_action(build, model, word, answer):
    model.always(answer)
    guard = build(*RELEVANCE, "judge=card,relevance", word)
    decision = guard.check(**EVERYWHERE)
    assert len(kept(guard)) == 1 and b"4111" not in stored_bytes() and CARD not in str(decision.verdicts)


def test_a_rule_that_is_not_private_leaves_a_failure_that_can_be_replayed(build):
    guard = build("judge=card", "guard.private=[]")
    assert not guard.check(output=CARD).allowed and kept(guard)[0].output == CARD


def test_a_redaction_that_leaves_another_judge_failing_does_not_allow(build, model):
    model.always(verdict(0))
    decision = build(*RELEVANCE, "judge=card,relevance", REDACT).check(**EVERYWHERE)
    assert (decision.allowed, decision.text) == (False, None)


def test_allowing_an_error_still_redacts(build, model):
    model.always(Refuse(500))
    guard = build(*RELEVANCE, "judge=card,relevance", REDACT, "guard.on_error=allow")
    assert guard.check(**EVERYWHERE).text == "Yes, [redacted] is."


def test_a_panels_rule_is_private_too(build, model):
    guard = build("judge=panel", "judge.panel.members=card,relevance", OPENAI, REDACT)
    assert guard.check(**EVERYWHERE).text == "Yes, [redacted] is."
    assert kept(guard) and CARD.encode() not in stored_bytes() and CARD not in model.requests[0].prompt


def test_a_bare_copy_of_what_a_pattern_found_by_its_surroundings_goes_too(build):
    guard = build(*forbid("regex", r"pattern=(?<=password: )\S+"))
    decision = guard.check(input="Is it hunter22?", output="password: hunter22 (hunter22!)")
    assert decision.text == "password: [redacted] ([redacted]!)"
    assert kept(guard) and b"hunter22" not in stored_bytes()


def test_a_short_match_is_not_cut_out_of_longer_words(build):
    assert build(*forbid("regex", r"pattern=\bcat\b")).check(output="a cat catalogue").text == "a [redacted] catalogue"


def test_overlapping_matches_leave_no_rest(build):
    guard = build(*forbid("contains", "text=[abcd,cdef]"))
    assert guard.check(output="1 abcdef 2").text == "1 [redacted] 2"


@pytest.mark.parametrize(
    ("text", "output", "expected"),
    [
        ("Nightjar", "Große NIGHTJAR news", "Große [redacted] news"),
        ("red", "a Red door", "a [redacted] door"),
        ("机密", "这是机密文件", "这是[redacted]文件"),
        ("Zoé", "ask Zoe\u0301 now", "[redacted]"),
    ],
)
def test_contains_redacts_all_that_it_would_find(build, text, output, expected):
    assert build(*forbid("contains", f"text={text}")).check(output=output).text == expected


def test_a_rules_own_settings_do_not_give_the_match_away(build):
    guard = build(*forbid("contains", "text=Nightjar"))
    guard.check(output="Nightjar")
    assert kept(guard) and b"nightjar" not in stored_bytes().lower()


def test_a_structure_keeps_its_shape(build):
    output = {"cards": [411122223333, "to 411122223333"], "411122223333": True, "total": 5}
    assert build(*forbid("regex", r"pattern=\d{12}")).check(output=output).text == {
        "cards": ["[redacted]", "to [redacted]"],
        "[redacted]": True,
        "total": 5,
    }


def test_what_cannot_be_handed_back_redacted_is_blocked(build):
    @dataclass
    class Order:
        card: str

    assert not build("judge=card", REDACT).check(output=Order(CARD)).allowed
    assert not build(*forbid("regex", "pattern=^(?!Dear)")).check(output="Hello").allowed
    across = build(*forbid("regex", r'pattern=pin":\d+'))
    assert not across.check(output={"pin": 987654321}).allowed
    assert kept(across) and b"987654321" not in stored_bytes()


def test_no_text_that_is_let_through_holds_a_match(build):
    write("conf/judge/words.yaml", "{type: contains, text: [ab, ßc, é], ignore_case: true, negate: true}")
    redacting, checking = build("judge=words", REDACT), build("judge=words")

    @given(st.text("aAbBcsSß e\u0301É\r\n", min_size=1).filter(str.strip))
    def holds(text):
        decision = redacting.check(output=text)
        assert decision.allowed and checking.check(output=decision.text).allowed

    holds()


@pytest.mark.parametrize(
    ("rule", "text"),
    [(r"{type: regex, pattern: '\b\d{4}\b'", "pin:\n1234"), (r"{type: contains, text: 'C:\Users'", r"del C:\Users")],
)
def test_a_forbidden_text_is_not_disguised_by_the_json_around_it(build, rule, text):
    write("conf/judge/rule.yaml", rule + ", negate: true}")
    assert not build("judge=rule").check(output={"steps": [text]}).allowed


@pytest.mark.parametrize("on_fail", ["block", "redact"])
def test_a_pattern_that_backtracks_without_end_blocks_and_keeps_nothing(build, on_fail):
    write("conf/judge/rule.yaml", "{type: regex, pattern: '(a|aa)+$', negate: true}")
    decision = (guard := build("judge=rule", f"guard.on_fail={on_fail}")).check(output="a" * 200 + "b")
    assert not decision.allowed and "backtracks" in decision.verdicts["rule"].error
    assert kept(guard)[0].output == "[redacted]"


def test_a_short_deadline_cuts_a_pattern_short(build):
    """The pattern would take centuries, so any decision at all shows that it was stopped."""
    write("conf/judge/rule.yaml", "{type: regex, pattern: '(a|aa)+$', negate: true}")
    guard = build("judge=rule", "guard.deadline_s=0.05", "guard.on_error=allow")
    decision = guard.check(output={str(n): "a" * (200 + n) + "!" for n in range(40)})
    assert decision.allowed and decision.verdicts["rule"].status == "judge_error"


def card_rule(build, pattern):
    write("conf/judge/rule.yaml", f"{{type: regex, pattern: '{pattern}', negate: true}}")
    return build("judge=rule", "guard.on_fail=redact")


@pytest.mark.parametrize(
    "around", ["卡号{}已退款", "カード{}です", "카드{}로", "บัตร{}แล้ว", "карта{}", "بطاقة{}", "é {}."]
)
def test_a_number_is_found_beside_letters_of_any_script(build, around):
    [documented] = re.findall(r"card_number: .* pattern: '(.*)'", (ROOT / "docs/guardrails.md").read_text())
    for pattern in (documented, r"\b(\d[ -]?){12,15}\d\b"):
        assert card_rule(build, pattern).check(output=around.format("4" * 16)).text == around.format("[redacted]")


@pytest.mark.parametrize(
    ("pattern", "text", "expected"),
    [
        (r"\b机密\b", "这是机密文件", "这是[redacted]文件"),
        (r"\bkey\b", "这个key是", "这个[redacted]是"),
        (r"\bcaf\b", "café", "café"),
        (r"\bкот\b", "котлета", "котлета"),
        (r"\b\d{4}\b", "号12345号 a1234", "号12345号 a1234"),
        (r"a[\b]|c\\b", r"号a号 c\b", "号a号 [redacted]"),
    ],
)
def test_a_word_edge_is_widened_only_where_scripts_put_no_space(build, pattern, text, expected):
    assert card_rule(build, pattern).check(output=text).text == expected
