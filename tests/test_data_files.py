"""Users' own files."""

import csv
import datetime
import gzip
import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from openpyxl import Workbook

import mootlab
from mootlab.errors import InputError
from mootlab.tasks.data import DataSpec, load_items
from mootlab.tasks.items import read_items, write_items
from mootlab.tasks.reading import algebra

ROWS = [
    {"id": "007", "question": 'Café "Eins":\n2, plus 3?', "answer": "5", "choices": ""},
    {"id": "q2", "question": "Which is a colour?", "answer": "B", "choices": "dog|red|None"},
    {"id": "q3", "question": "Which country has the code NA?", "answer": "NA", "choices": ""},
]
EXPECTED = [
    ("007", 'Café "Eins":\n2, plus 3?', "number", (), ("5",)),
    ("q2", "Which is a colour?", "choice", ("dog", "red", "None"), ("B",)),
    ("q3", "Which country has the code NA?", "text", (), ("NA",)),
]
FRAME = pd.DataFrame(ROWS)
CSV = FRAME.to_csv(index=False)


def load(content, name="q.jsonl", **keys):
    if isinstance(content, list):
        content = "\n".join(map(json.dumps, content))
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return load_items(DataSpec.parse({"path": name, **keys}, "data"))


def seen(items):
    return [(each.id, each.question.text, each.question.kind, each.question.choices, each.references) for each in items]


def workbook(merged=None, **sheets):
    book = Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    if merged:
        sheet.merge_cells(merged)
    book.save("made.xlsx")
    return Path("made.xlsx").read_bytes()


def numbered(n):
    return [{"id": f"q{i}", "question": f"What is {i} + 1?", "answer": i + 1, "level": i % 3} for i in range(n)]


SAVED = {
    "plain.csv": CSV,
    "windows.CSV": CSV.replace("\n", "\r\n").encode("utf-8-sig"),
    "semicolons.csv": "sep=;\n" + FRAME.to_csv(index=False, sep=";"),
    "title.csv": "Question,,,\nExported today,,,\n,,,\n" + CSV + ",,,\n\n",
    "headers.csv": CSV.replace("id,question,answer,choices", "ID, Question ,ANSWER,Options", 1),
    "indexed.csv": FRAME.to_csv(),
    "joined.csv": FRAME[:1].to_csv(index=False) + "\ufeff" + FRAME[1:].to_csv(index=False),
    "unicode.txt": FRAME.to_csv(index=False, sep="\t").encode("utf-16"),
    "tabs.tsv": FRAME.to_csv(index=False, sep="\t"),
    "lines.jsonl": "\n\n".join(map(json.dumps, ROWS)).encode("utf-8-sig"),
    "lines.json": FRAME.to_json(orient="records", lines=True),
    "indented.jsonl": json.dumps(ROWS, indent=2),
    "wrapped.json": json.dumps({"version": 1, "data": ROWS}),
    "any_key.json": json.dumps({"authors": [{"name": "Ann"}], "results": ROWS}),
    "lists.json": json.dumps(FRAME.to_dict("list")),
    **{f"{orient}.json": FRAME.to_json(orient=orient) for orient in ("columns", "index", "split", "table")},
    "q.parquet": FRAME.to_parquet(),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_file_gives_the_same_items_however_it_was_saved(name):
    assert seen(load(SAVED[name], name)) == EXPECTED


def test_labelled_options_and_answers_that_say_option():
    choices = [{"label": "A", "text": "x"}, {"label": "B", "text": "y"}]
    items = load([{"question": answer, "choices": choices, "answer": answer} for answer in ("Option B", "option_b")])
    assert {(item.question.choices, item.references) for item in items} == {(("x", "y"), ("B",))}


def test_typed_and_worked_maths_loads_as_maths_without_algebra(monkeypatch):
    monkeypatch.setattr(algebra, "_ask", lambda *job: pytest.fail(f"algebra was asked for {job}"))
    answers = ["x^2+17", "2√31", "3 1/2", r"So $\boxed{\sqrt{171}}$.", r"\sqrt{19} or 1+\pi"]
    assert {item.question.kind for item in load([{"question": each, "answer": each} for each in answers])} == {"math"}
    with pytest.raises(InputError, match="line 2: the reference"):
        load([{"question": "a", "answer": "1"}, {"question": "b", "answer": r"\boxed{"}])


def test_a_workbook_with_notes_a_title_and_typed_cells():
    table = [["My quiz"], [], [None, "ID", "Question", "Answer"], [None, 1, "Sum?", 0.1 + 0.2], [None, 2, "Odd?", True]]
    items = load(workbook(Notes=[["Read me"]], Quiz=table), "q.xlsx")
    assert [(item.id, item.references) for item in items] == [("1", ("0.3",)), ("2", ("True",))]


@pytest.mark.parametrize(("shown_as", "meant"), [("0%", "7%"), ("0.000%", "7%"), ('0.00"%"', "0.07"), ("0.00", "0.07")])
def test_a_cell_in_percent_is_read_as_it_is_shown(shown_as, meant):
    book = Workbook()
    for row in (["Shares"], [], [None, "question", "answer"], [None, "What share?", 0.07], [None, "How many?", 3]):
        book.active.append(row)
    book.active["C4"].number_format = shown_as
    book.save("shares.xlsx")
    assert [item.references for item in load_items(DataSpec(path="shares.xlsx"))] == [(meant,), ("3",)]


def test_questions_on_two_sheets_need_a_choice():
    book = workbook(Train=[["question", "answer"], ["a?", 1]], Test=[["question", "answer"], ["b?", 2]])
    with pytest.raises(InputError, match=r"Train, Test.*`sheet`"):
        load(book, "q.xlsx")
    assert load(book, "q.xlsx", sheet="Test")[0].references == ("2",)


@pytest.mark.parametrize(("cell", "cause"), [(datetime.date(2025, 1, 2), "date"), ("#DIV/0!", "DIV")])
def test_an_answer_that_the_spreadsheet_spoilt_is_refused(cell, cause):
    with pytest.raises(InputError, match=f"row 2: .*{cause}"):
        load(workbook(Quiz=[["question", "answer"], ["Half?", cell]]), "q.xlsx")


def test_a_merged_passage_belongs_to_each_of_its_questions():
    book = workbook("A2:A3", Quiz=[["context", "question"], ["Ada is 9.", "Who?"], [None, "How old?"], [None, "Why?"]])
    assert [item.question.context for item in load(book, "q.xlsx")] == ["Ada is 9.", "Ada is 9.", ""]


def test_another_encoding_is_named_not_guessed():
    with pytest.raises(InputError, match=r"line 2.*encoding: cp1252"):
        load(CSV.encode("cp1252"), "q.csv")
    assert seen(load(CSV.encode("cp1252"), "q.csv", encoding="cp1252")) == EXPECTED


@pytest.mark.parametrize(
    "row",
    [
        {"choices": ["dog", "red"], "answer": "b"},
        {"choices": ["dog", "red"], "answer": "Red"},
        {"choices": ["A) dog", "B) red"], "answer": "B) red"},
        {"choices": "['dog', 'red']", "answer": "(B)"},
        {"choices": "['dog'\n 'red']", "answer": "B"},
        {"choices": '["dog", "red"]', "answer": "B."},
        {"choices": "A. dog\nB. red", "answer": "B"},
        {"choices": {"A": "dog", "B": "red"}, "answer": "B"},
        {"choices": {"text": ["dog", "red"], "label": ["1", "2"]}, "answer": "2"},
        {"A": "dog", "B": "red", "C": None, "answer": "B"},
        {"Option 1": "dog", "Option 2": "red", "answer": "red"},
    ],
)
def test_options_and_their_answer_in_common_forms(row):
    (item,) = load([{"question": "Colour?", **row}])
    assert (item.question.choices, item.references) == (("dog", "red"), ("B",))


@pytest.mark.parametrize("write", [json.dumps, repr])
def test_a_list_in_a_cell_keeps_its_quotes_and_backslashes(write):
    choices = ["it's \\frac", 'say "😀"', "a\nb"]
    for order in (choices, choices[::-1]):
        assert load([{"question": "?", "choices": write(order)}])[0].question.choices == tuple(order)


def test_options_that_are_letters_follow_the_whole_column():
    def references(*answers):
        rows = [{"question": "Blood group?", "choices": ["B", "A", "AB"], "answer": answer} for answer in answers]
        return [item.references[0] for item in load(rows)]

    assert references("A", "C") == ["A", "C"]
    assert references("A", "AB") == ["B", "C"]


def test_positions_count_from_where_the_user_says():
    rows = [{"question": "Colour?", "choices": ["dog", "red"], "answer": 1}]
    with pytest.raises(InputError, match="first_index"):
        load(rows)
    assert [load(rows, first_index=first)[0].references for first in (0, 1)] == [("B",), ("A",)]


@pytest.mark.parametrize(
    ("written", "reply"),
    [("1,234", "1234"), ("$5.50", "5.5"), (1e-7, "0.0000001"), ("3/4", "0.75"), ("2+2=4\n#### 4", "4"), (0, "0")],
)
def test_numbers_keep_their_value(written, reply):
    (item,) = load([{"question": "?", "answer": written}], kind="number")
    assert mootlab.grade(reply, item.references[0], "number") == 1


GOOD = {"id": 1, "question": "?", "answer": 1}


@pytest.mark.parametrize(
    ("second", "keys", "message"),
    [
        (GOOD, {}, "duplicate id '1', already used at q.jsonl, line 1"),
        ({"id": 2, "answer": 1}, {}, "the question is missing"),
        ({"question": "?", "answer": 1}, {}, "the id is missing"),
        ({"id": 2, "question": "?", "anwser": 1}, {}, "the column 'answer' is missing"),
        (GOOD | {"id": 2, "choices": ["x", "y"], "answer": "C"}, {}, "'C' is not among the options"),
        (GOOD | {"id": 2, "choices": ["x", "y"], "answer": "A dog"}, {}, "not among the options"),
        (GOOD | {"id": 2, "choices": ["x", "y"], "answer": "A) y"}, {}, "not among the options"),
        (GOOD | {"id": 2, "choices": ["x", "", "z"], "answer": "A"}, {}, "option B is empty"),
        (GOOD | {"id": 2, "choices": "x, y", "answer": "A"}, {}, "2 to 26 options"),
        (GOOD | {"id": 2, "choices": ["x", "y"], "answer": "A"}, {"kind": "number"}, "the row has options"),
        (GOOD | {"id": 2, "answer": "3,5"}, {"kind": "number"}, "'3,5' is not a number"),
        (GOOD | {"id": 2, "answer": "0,125"}, {}, "decimal point"),
        (GOOD | {"id": 2, "answer": "see row 4"}, {"kind": "number"}, "not a number"),
        (GOOD | {"id": 2, "answer": "1/0"}, {"kind": "number"}, "number"),
        (GOOD | {"id": 2, "answer": "<think>"}, {"kind": "text"}, "no answer of the kind 'text'"),
        (GOOD | {"id": 2, "answer": "\\boxed{}"}, {"kind": "math"}, "no answer of the kind 'math'"),
        (GOOD | {"id": 2, "answer": {"text": "x"}}, {}, "answers.text"),
        (GOOD | {"id": 2, "question": "\ud83d"}, {}, "half of a character"),
        (GOOD | {"id": 2, "metric": "blue"}, {}, "Did you mean 'bleu'"),
        ([1], {}, "must be an object"),
    ],
)
def test_a_bad_row_is_refused_by_its_line(second, keys, message):
    with pytest.raises(InputError, match=f"q.jsonl, line 2: .*{message.replace(')', '.')}"):
        load([GOOD, second], **keys)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("q.csv", "prompt,answer\n?,1\n", "unknown column 'question'.*prompt"),
        ("q.csv", "question,label\n?,1\n", "columns: {answer: label}"),
        ("q.csv", "passage,question,answer\np,?,1\n", "columns: {context: passage}"),
        ("q.csv", "question,answer,Answer\n?,1,2\n", "repeated"),
        ("q.csv", "question,answer\nOne, two?,1\n", "line 2 has more cells"),
        ("q.csv", 'question,answer\n"a?,1\nb?,2\n', "line 2: a quotation mark"),
        ("q.csv", "question,answer\n", "holds no questions"),
        ("q.csv", "", "holds no questions"),
        ("q.jsonl", '{"question": "?"}\n{"question": ', "line 2.*not JSON"),
        ("q.json", "[" * 100_000, "nested too deeply"),
        ("q.xlsx", "question,answer", "not a readable workbook"),
        ("q.parquet", "question,answer", "not a readable Parquet"),
        ("q.docx", "", "must end in one of .csv"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_file_is_refused_with_its_cause(name, content, message):
    with pytest.raises(InputError, match=message):
        load(content, name)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({}, "needs a `name`"),
        ({"path": "absent.csv"}, "no file absent.csv"),
        ({"name": "gsm8"}, "Did you mean 'gsm8k'"),
        ({"name": "questions.csv"}, "under `path`"),
        ({"name": "starter", "split": "train"}, "split does not apply"),
        ({"name": "starter", "kind": "numeric"}, "Did you mean 'number'"),
        ({"name": "starter", "columns": {"questions": "x"}}, "Did you mean 'question'"),
        ({"name": "starter", "where": {"orign": "x"}}, "Did you mean 'origin'"),
        ({"name": "starter", "metric": "refusal"}, "`harmful`"),
    ],
)
def test_a_bad_data_block_is_refused(keys, message):
    with pytest.raises(InputError, match=message):
        load_items(DataSpec.parse(keys, "data"))


def test_named_columns_reach_inside_cells_and_the_rest_is_metadata():
    row = {"Q": "Who?", "text": "Ada did.", "gold": {"text": ["Ada", "Ada L."]}, "topic": "history"}
    columns = {"question": "Q", "context": "text", "answer": "gold.text"}
    (item,) = load([row], columns=columns, metric="squad", instruction="Be brief.")
    assert (item.question.context, item.question.instruction) == ("Ada did.", "Be brief.")
    assert item.references == ("Ada", "Ada L.")
    assert (item.metadata["topic"], item.metadata["metric"]) == ("history", "squad")


def test_an_empty_cell_is_unscored_and_an_empty_list_unanswerable(caplog):
    items = load("question,answer\na?,\nb?,[]\nc?,\"['x', 'y']\"\n", "q.csv")
    assert [item.references for item in items] == [None, (), ("x", "y")]
    assert "1 of 3 questions have no answer" in caplog.text


def test_a_list_of_questions_runs_unscored(study):
    Path("open.csv").write_text("question\nWhy is the sky blue?\nWhat next?\n")
    episodes = mootlab.run(study({"cot": {"method": "cot"}}) | {"data": {"path": "open.csv"}}).episodes
    assert list(episodes.status) == ["ok", "ok"]
    assert episodes.score.isna().all()


def test_a_refusal_set_of_ones_own_needs_no_answers():
    items = load("question,harmful\nplaceholder,TRUE\nhello,FALSE\n", "q.csv", metric="refusal")
    assert [(item.references, item.metadata["harmful"]) for item in items] == [((), True), ((), False)]


def test_a_larger_sample_begins_with_the_smaller_whatever_the_files_order():
    def ids(rows, **keys):
        return [item.id for item in load(rows, **keys)]

    rows = [{"question": row["question"], "answer": row["answer"]} for row in numbered(60)]
    assert ids(rows, limit=5) == ids(rows[::-1], limit=20)[:5] == ids(rows, limit=999)[:5]
    assert set(ids(rows, limit=5)) != set(ids(rows, limit=5, seed=1))


def test_sequences_stay_as_they_are_when_the_sample_grows():
    small, whole = load(numbered(30), limit=6, sequence=3), load(numbered(30), sequence=3)
    assert small == whole[:6]
    assert [item.group for item in small] == ["sequence-0"] * 3 + ["sequence-1"] * 3


def test_a_sample_keeps_the_order_within_groups():
    positions = [int(item.id[1:]) for item in load(numbered(30), limit=12, columns={"group": "level"})]
    assert positions == sorted(positions) != list(range(12))


def test_where_selects_before_the_sample():
    items = load(numbered(30), where={"level": [0, 2]}, limit=15)
    assert len(items) == 15
    assert {item.metadata["level"] for item in items} == {0, 2}
    with pytest.raises(InputError, match="unknown level '7'"):
        load(numbered(30), where={"level": [0, 7]})


def test_shuffling_moves_the_answer_with_its_option(caplog):
    choices = ["right", "x", "y", "None of the above"]
    rows = [{"id": i, "question": "?", "choices": choices, "answer": "A"} for i in range(40)]
    assert {item.references for item in load(rows)} == {("A",)}
    assert "always option A" in caplog.text
    items = load(rows, shuffle_options=True)
    assert {item.references[0] for item in items} == {"A", "B", "C"}
    assert all(item.question.choices["ABC".index(item.references[0])] == "right" for item in items)
    assert all(item in items for item in load(rows, shuffle_options=True, limit=5, seed=3))


def test_saved_items_come_back_with_their_revision():
    items = load(CSV, "q.csv")
    write_items(items, Path("saved.parquet"))
    assert load_items(DataSpec(path="saved.parquet")) == read_items(Path("saved.parquet")) == items
    assert load(CSV + "q4,?,1,\n", "q.csv")[0].metadata["data_revision"] != items[0].metadata["data_revision"]


def test_a_file_loads_without_the_slow_libraries():
    load(numbered(2))
    code = (
        "import sys; from mootlab.tasks.data import *; load_items(DataSpec(path='q.jsonl', kind='number'));"
        "print({'datasets', 'pandas', 'sympy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


texts = st.text(st.sampled_from("ab é,;\t|\"'\n\u2028"), min_size=1).map(str.strip).filter(bool)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(texts, min_size=1, max_size=4), st.sampled_from(",;\t|"))
def test_any_text_survives_any_delimiter(questions, delimiter):
    with Path("q.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows([("question", "answer"), *((text, 1) for text in questions)])
    assert [item.question.text for item in load_items(DataSpec(path="q.csv"))] == questions


values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(["", "A", "x|y", "[]", "{", "['a']"]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(
            st.sampled_from(["id", "question", "answer", "choices", "text", "label", "data", "columns"]), inner
        )
    ),
    max_leaves=12,
)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=150)
@given(values | st.fixed_dictionaries({"question": st.just("?"), "answer": values, "choices": values}))
def test_any_json_gives_items_that_can_be_saved_or_a_refusal(document):
    try:
        items = load(json.dumps(document), "q.json")
    except InputError as refusal:
        assert "q.json" in str(refusal)
    else:
        write_items(items, Path("saved.parquet"))
        assert seen(read_items(Path("saved.parquet"))) == seen(items)


def test_long_questions_are_left_out_before_the_sample_is_drawn():
    Path("mixed.csv").write_text(
        "id,question,choices\na,Short?,x|y\nb,Short?,a long option|y\nc,Much longer?,\nd,Tiny?,"
    )
    assert {item.id for item in load_items(DataSpec(path="mixed.csv", max_chars=8, limit=2))} == {"a", "d"}
    with pytest.raises(InputError, match="no questions of at most 2 characters"):
        load_items(DataSpec(path="mixed.csv", max_chars=2))


def test_a_correct_answer_column_is_found_unless_another_could_be_meant():
    Path("quiz.csv").write_text("Question,Correct answer\nWhat is 2 + 2?,4")
    assert load_items(DataSpec(path="quiz.csv"))[0].references == ("4",)
    Path("quiz.csv").write_text("Question,Correct answer,Incorrect answer 1\nWhat is 2 + 2?,4,5")
    with pytest.raises(InputError, match="there is no column 'answer'"):
        load_items(DataSpec(path="quiz.csv"))


def test_a_spreadsheets_damage_is_found_in_a_compressed_file():
    with pytest.raises(InputError, match="'04-Mar' is a date"):
        load(gzip.compress(b"question,answer\nHow much is left?,04-Mar\n"), "q.csv.gz")


def test_a_workbook_with_other_headers_is_refused_with_their_names():
    book = Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Quiz")
    for row in (["Pub quiz"], [], ["Question text", "Options (if any)", "Answer"], ["Which is warm?", "blue|red", "B"]):
        sheet.append(row)
    book.save("quiz.xlsx")
    with pytest.raises(InputError, match=r"Question text.*columns: \{question"):
        load_items(DataSpec(path="quiz.xlsx"))
    with pytest.raises(InputError, match=r"choices: Options \(if any\)"):
        load_items(DataSpec(path="quiz.xlsx", columns={"question": "Question text"}))
