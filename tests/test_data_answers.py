"""What the answers and options of a user's file are taken to mean."""

import csv
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mootlab
from mootlab.errors import InputError
from mootlab.tasks.data import DataSpec, load_items


def load(rows, header=("question", "answer"), **keys):
    with Path("q.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([header, *rows])
    return load_items(DataSpec(path="q.csv", **keys))


def column(*answers, **keys):
    return load([(f"Question {at}?", answer) for at, answer in enumerate(answers)], **keys)


def kinds(*answers, **keys):
    return [item.question.kind for item in column(*answers, **keys)]


def test_a_file_of_mixed_answers_needs_no_kind(study, endpoint):
    replies = {
        "point": "(-2, 5)",
        "slope": "y=3x",
        "2i": "4 + 3i",
        "pens": "36",
        "Irish": "O’Hara",
        "steam": "Yes, it is.",
    }

    def reply(call):
        answer = next((answer for word, answer in replies.items() if word in call.prompt), "B")
        return json.dumps({"reasoning": "So.", "answer": answer, "confidence": 4})

    endpoint.reply = reply
    data = {"path": str(Path(__file__).with_name("own_questions.csv"))}
    assert list(mootlab.run(study({"cot": {"method": "cot"}}) | {"data": data}).episodes.score) == [1] * 7


@pytest.mark.parametrize(
    ("kind", "answers"),
    [
        (
            "math",
            ["[0, 1)", "x >= 2", "y = mx + b", "2x-1", "6 - 5i", "-x", "3i", "sqrt(2)", "pi/2", "(a+1)(a-1)", "90°"],
        ),
        ("number", [r"\$1,250", r"40\%", "12 000", "12\u00a0000", "1\u202f234\u202f567.5", "12'000", "12 000 €"]),
        (
            "text",
            ["B-52", "1939-45", "3-1", "m/s", "C++", "A+", "H2O", "3M", "7 p.m.", "a sin", "10:30", "> ) ]", "#1"],
        ),
    ],
)
def test_the_form_of_an_answer_gives_its_kind(kind, answers):
    assert {answer: kinds(answer, "Paris")[0] for answer in answers} == dict.fromkeys(answers, kind)


def test_the_column_decides_what_the_form_leaves_open():
    assert kinds("2k", "2k+2", "7") == ["math", "math", "number"]
    assert kinds("2k", r"\frac12", "7", "-2,1") == ["math"] * 4
    assert kinds(r"\frac12", *range(20))[1:] == ["number"] * 20


@pytest.mark.parametrize(
    "question",
    [
        "Colour?\nOptions:\n(A) dog\n(B) red",
        "Colour?\r\nA. dog\r\nB. red\r\nAnswer:",
        "Colour?\n\nChoices:\n a) dog\n\n b) red\n",
        "Colour?\nA: dog\nB: red",
        "Colour? (A) dog (B) red",
        "Colour? Answer Choices: (A)dog (B)red",
        "Colour?\nOptions:\n- dog \n- red",
    ],
)
@pytest.mark.parametrize("answer", ["(B)", "B", "Red", "(B) red"])
def test_options_inside_the_question(question, answer):
    (item,) = load([(question, answer)])
    assert (item.question.text, item.question.choices, item.references) == ("Colour?", ("dog", "red"), ("B",))


@pytest.mark.parametrize(
    ("question", "answer", "keys"),
    [
        ("Let x be 2.\n(a) Double it.\n(b) Add one.", "5", {}),
        ("Add these:\n- 0\n- 5", "5", {}),
        ("Colour?\n(A) dog\n(B) red", "", {}),
        ("Colour?\n(A) dog\n(B) red", "(B)", {"kind": "text"}),
        ("Colour?\n(A) dog\n(B) red", "red", {"metric": "squad"}),
        ("Colour?\n(A) dog\n(B) red", "red", {"columns": {"choices": None}}),
    ],
)
def test_other_lists_stay_in_the_question(question, answer, keys):
    (item,) = load([(question, answer)], **keys)
    assert (item.question.text, item.question.choices) == (question, ())


@pytest.mark.parametrize("saved", ["{0}\n{1}", "sep=,\nMy quiz\n\n{0}\n{1}\n", "{0},\r\n{1},\r\n"])
def test_rows_without_a_header_are_read_as_mmlus(saved):
    Path("q.csv").write_text(saved.format("What is 1 + 1?,1,2,3,4,B", "A colour?,red,input,question,dog,A"))
    assert [item.references for item in load_items(DataSpec(path="q.csv"))] == [("B",), ("A",)]


def test_a_letter_beyond_the_options_is_refused():
    with pytest.raises(InputError, match=r"line 2: .*not among the options A to B"):
        load([("Colour?\n(A) dog\n(B) red", "(C)")])


def test_answers_that_are_all_yes_or_no_can_be_a_choice():
    examples = [{"input": "Is ice cold?", "target": "yes"}, {"input": "Is it dry?", "target": "no"}]
    Path("task.json").write_text(json.dumps({"canary": "x", "examples": examples}))
    for items in (load_items(DataSpec(path="task.json")), column("yes", "No", kind="choice")):
        assert [(*item.question.choices, *item.references) for item in items] == [
            ("Yes", "No", "A"),
            ("Yes", "No", "B"),
        ]
    assert kinds("yes", "No") == ["text", "text"]


@pytest.mark.parametrize(
    ("cause", "cells"),
    [
        ("error", "#DIV/0!|#N/A|#NAME?|#REF!|#VALUE!|#NUM!|#NULL!|#SPILL!|#¡VALOR!|#ЗНАЧ!|#NV|Err:502|########"),
        ("date", "4-Mar|04-mar|Mar-04|4-Mar-25|1-Oct|04. Mrz|3/4/2025|04.03.25|2025-03-04 00:00:00|3:45:00 AM"),
        ("rounded", "1.23457E+11"),
        ("decimal point", "12 000,5"),
    ],
)
def test_an_answer_that_a_spreadsheet_spoilt_is_refused(cause, cells):
    for cell in cells.split("|"):
        with pytest.raises(InputError, match=f"line 3: .*{cause}"):
            column("1", cell)


def test_answers_that_only_look_spoilt_load():
    assert kinds("03/04/2025", "March 4", "#MeToo", "#FF0000", '["#N/A"]', '["4-Mar"]') == ["text"] * 6
    assert [item.references[0] for item in column("12 000", '="3/4"', "'1/2")] == ["12000", "3/4", "1/2"]
    header = ("question", "A", "B", "answer")
    assert load([("Which error?", "#N/A", "#REF!", "#REF!")], header)[0].references == ("B",)
    with pytest.raises(InputError, match="the option '4-Mar'"):
        load([("Which is less?", "4-Mar", "0.8", "A")], header)


@pytest.mark.parametrize(
    "options",
    [
        np.array([3, -4, 500]),
        np.array([0.5, 2.0, 1e-9]),
        np.array([True, False]),
        np.array([f"it's option number {at}, which is long" for at in range(4)]),
        np.arange(10**8, 10**8 + 20),
        list(np.array([3, 4])),
        {"text": np.array(["array(x)", "y"], dtype=object), "label": np.array(["A", "B"])},
    ],
)
def test_options_that_pandas_wrote_from_arrays(options):
    values = np.array(options["text"] if isinstance(options, dict) else options).tolist()
    pd.DataFrame([{"question": "?", "choices": options, "answer": values[1]}]).to_csv("q.csv")
    (item,) = load_items(DataSpec(path="q.csv"))
    assert (len(item.question.choices), item.references) == (len(values), ("B",))


def orders(*options, question="Which?"):
    rows = [(at, question, json.dumps(options), "A") for at in range(20)]
    items = load(rows, ("id", "question", "choices", "answer"), shuffle_options=True)
    assert {item.question.choices[ord(item.references[0]) - ord("A")] for item in items} == {options[0]}
    return {item.question.choices for item in items}


@pytest.mark.parametrize(
    "option",
    [
        *["A and B only", "Both (a) and (c)", "neither a. nor b.", "A B and C", "A, B, and C", "a & c", "A/B", "A + C"],
        *["all except B", "Only C", "Options 1 and 2", "Both 1 and 3", "The first two", "Both of the above"],
        *["It causes both A and B in mice", "Same as option b", "Answers A and C are correct", "All of the following"],
    ],
)
def test_an_item_whose_options_name_others_keeps_its_order(option):
    assert orders("x", "y", "z", option) == {("x", "y", "z", option)}


@pytest.mark.parametrize(
    "option",
    [
        *["All the above", "None of these", "all above", "All of the above are true.", "None of the other options"],
        *["All of these are correct", "None of the preceding", "All of the answers are correct", "All of them"],
    ],
)
def test_options_about_all_the_others_go_last(option):
    found = orders("x", "y", "z", option)
    assert len(found) > 1
    assert {order[-1] for order in found} == {option}


def test_none_of_the_above_stays_below_all_of_the_above():
    assert {order[2:] for order in orders("x", "y", "All of the above", "None of the above")} == {
        ("All of the above", "None of the above")
    }


def test_options_that_name_the_questions_statements_are_shuffled():
    found = orders("I only", "II only", "I and II", "Vitamin A", question="I. Ice is cold. II. Ice is dry. True?")
    assert len({order[-1] for order in found}) == 4
