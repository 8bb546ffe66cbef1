import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mootlab.replies import Answer, parse


@pytest.mark.parametrize(
    ("text", "answer", "confidence"),
    [
        ('{"answer": 0}', "0", 3),
        (r'{"answer": "\frac{1}{2}"}', r"\frac{1}{2}", 3),
        (r'{"answer": "\sqrt{2} \times \beta"}', r"\sqrt{2} \times \beta", 3),
        (r'{"answer": "\\frac{1}{2}"}', r"\frac{1}{2}", 3),
        (r'{"answer": "x \ne 2\times y"}', r"x \ne 2\times y", 3),
        (r'{"answer": "a = 1\ne = 2\n\text = 3"}', "a = 1\ne = 2\n\text = 3", 3),
        ('{"answer": "B", "confidence": 1e999}', "B", 3),
        ('{"answer": "B", "confidence": 9}', "B", 5),
        ('{"answer": "B", "confidence": "3.6"}', "B", 4),
        ('Sure!\n```json\n{"Answer": "a, }", "confidence": 2,}\n```', "a, }", 2),
        ('Like {"answer": "A"}? No: {"answer": "C"}', "C", 3),
        ("The answer is 12.", "The answer is 12.", 3),
    ],
)
def test_replies_as_models_write_them(text, answer, confidence):
    read = parse(text, Answer)
    assert (read.answer, read.confidence) == (answer, confidence)


@given(st.text(), st.text(), st.integers(1, 5), st.booleans())
def test_well_formed_replies_are_read_exactly(reasoning, answer, confidence, escaped):
    fields = {"reasoning": reasoning, "answer": answer, "confidence": confidence}
    assert parse(json.dumps(fields, ensure_ascii=escaped), Answer).model_dump() == fields


@given(st.lists(st.sampled_from(["{", "}", "[", '"', '"answer"', ":", ",", "\\", "1", " ", "null", r"\ud83d"])))
def test_anything_else_is_read_or_refused(pieces):
    with suppress(ValueError):
        assert isinstance(parse("".join(pieces), Answer).answer.encode(), bytes)


@pytest.mark.parametrize("text", ["", '{"answer": ' + "[" * 100_000, '{"reasoning": "it is 7"}', '{"answer": null}'])
def test_a_reply_without_an_answer_is_refused(text):
    with pytest.raises(ValueError, match=r"empty|broken|answer"):
        parse(text, Answer)
