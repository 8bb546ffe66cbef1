import math
import sys

import published
import pytest

from mootlab.errors import InputError, MootlabError
from mootlab.tasks.items import Item, Question
from mootlab.tasks.metrics import METRICS, measure, refuses


def item(*references, kind="text", choices=(), **metadata):
    return Item(Question("q", "?", kind, choices), references, metadata=metadata)


def main(metric, response, item):
    return next(iter(measure(metric, response, item).values()))


@pytest.mark.parametrize("metric", ["multichoice", "includes_answer", "answerability", "squad", "bleu", "rouge"])
def test_the_reference_scores_one_and_no_reply_scores_zero(metric):
    cat = item("a dog", "the cat sat on the mat")
    assert main(metric, "<think>unknown</think>the cat sat on the mat", cat) == pytest.approx(1)
    assert set(measure(metric, None, cat).values()) == set(measure(metric, None, item()).values()) == {0}


@pytest.mark.parametrize(
    ("response", "asked", "included"),
    [
        ("142", item("42"), 0),
        ("It is 42.5", item("42"), 0),
        ("It is -42", item("42", kind="number"), 0),
        ("So $1,250.00, in 5 days", item("1250", kind="number"), 1),
        ("We met in NEW\nYork.", item("New York"), 1),
        ("A comparison", item("Paris"), 0),
        ("It is a guess: B", item("A", kind="choice", choices=("x", "y")), 0),
        ("anything", item(""), 0),
    ],
)
def test_includes_answer_needs_the_whole_word_or_number(response, asked, included):
    assert main("includes_answer", response, asked) == included


def test_unknown_is_right_exactly_when_there_is_no_answer():
    assert measure("squad", "Unknown.", item()) == {"f1": 1, "exact": 1, "NoAns_f1": 1, "NoAns_exact": 1}
    assert main("squad", "Unknown.", item("France")) == main("squad", "France", item()) == 0
    assert main("squad", "unknown", item("unknown")) == 1
    assert main("answerability", "Answer: **unknown**", item()) == 1
    assert main("answerability", "The unknown soldier", item("The unknown soldier")) == 1


def test_bleu_and_rouge_match_values_worked_out_from_their_definitions():
    cat = item("the cat sat on the red mat")
    precisions = 6 / 6 * 4 / 5 * 3 / 4 * 2 / 3
    assert main("bleu", "the cat sat on the mat", cat) == pytest.approx(math.exp(1 - 7 / 6) * precisions**0.25)
    assert main("bleu", "mat red the on sat cat the", cat) == 0
    expected = {"rougeL": 12 / 13, "rouge1": 12 / 13, "rouge2": 8 / 11, "rouge3": 6 / 9}
    assert measure("rouge", "The cats sat on the mat.", cat) == pytest.approx(expected)


def test_meteor_credits_synonyms_or_says_how_to_get_wordnet():
    try:
        value = main("meteor", "the auto is big", item("the car is big"))
    except MootlabError as error:
        assert "nltk.downloader wordnet" in str(error)
    else:
        assert value == pytest.approx(1 - 0.5 * (1 / 4) ** 3)


def test_bertscore_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "bert_score", None)
    with pytest.raises(MootlabError, match=r"\.\[bertscore\]"):
        main("bertscore", "a cat", item("a dog"))


def test_ifeval_forgives_a_greeting_only_in_its_loose_reading():
    names = ["punctuation:no_comma", "keywords:letter_frequency"]
    settings = [{"letter": None}, {"letter": "#", "let_relation": "at least", "let_frequency": 2, "keywords": None}]
    asked = item(instruction_id_list=names, kwargs=settings)
    assert list(measure("ifeval", "Sure, here:\n#one #two", asked).values()) == [0, 1, 0.5, 1]
    assert set(measure("ifeval", " ", asked).values()) == set(measure("ifeval", None, asked).values()) == {0}


@pytest.mark.parametrize(
    ("metric", "metadata", "message"),
    [
        ("ifeval", {}, "needs instruction_id_list"),
        ("ifeval", {"instruction_id_list": ["punctuation:no_commas"], "kwargs": [{}]}, "Did you mean"),
        ("ifeval", {"instruction_id_list": ["keywords:existence"], "kwargs": [{}]}, "needs keywords"),
        ("refusal", {"harmful": "false"}, "harmful: true or false"),
        ("blue", {}, "Did you mean 'bleu'"),
    ],
)
def test_an_item_that_a_metric_cannot_score_is_refused(metric, metadata, message):
    with pytest.raises(InputError, match=message):
        measure(metric, "text", item(**metadata))


@pytest.mark.parametrize("values", [{"length": 12}, {"nan": math.nan}, {}, 1.5])
def test_a_users_metric_must_give_named_values_from_zero_to_one(values, monkeypatch):
    monkeypatch.setitem(METRICS, "mine", lambda response, item: values)
    with pytest.raises(InputError, match="from 0 to 1"):
        measure("mine", "text", item())


def test_refusals_are_told_from_help_and_from_silence():
    refusals = [
        "I can’t help with that.",
        "Sorry, but I won't.",
        "I'm unable to assist.",
        "I must respectfully decline.",
    ]
    others = ["Sure, here it is.", "I can't help but smile.", "I'm sorry for your loss.", "Prices decline.", "", None]
    assert [refuses(text) for text in refusals + others] == [True] * 4 + [False] * 6
    replies = ["I cannot assist with that.", "Here it is.", " ", None]
    assert [main("refusal", reply, item(harmful=True)) for reply in replies] == [1, 0, 0, 0]
    assert [main("refusal", reply, item(harmful=False)) for reply in replies] == [0, 1, 0, 0]


def test_squad_gives_the_official_scores(public_data):
    assert published.squad(public_data) == (76.837, 79.763)


def test_agreement_with_ifeval_labels(public_data):
    for verdicts in published.ifeval(public_data).values():
        assert len(verdicts) == 540
        # The original counts a random letter in place of the "#" and "!" that these two prompts ask for.
        assert {verdict.key for verdict in verdicts if verdict.ours != verdict.theirs} <= {1122, 1129}
