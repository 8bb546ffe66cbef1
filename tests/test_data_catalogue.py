"""The catalogue: on the authors' files, on model-written rows in each source's columns, and on a simulated Hub."""

import gzip
import hashlib
import json
import os
import subprocess
import sys
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pandas as pd
import pytest

from mootlab.errors import InputError
from mootlab.tasks import joined, origins
from mootlab.tasks.catalogue import CATALOGUE
from mootlab.tasks.data import SOURCES, DataSpec, load_items
from mootlab.tasks.items import Item, Question
from mootlab.tasks.overview import listing


@pytest.fixture(autouse=True)
def _no_network(monkeypatch):
    monkeypatch.delenv("MOOTLAB_DATA", raising=False)
    for fetch in ("hub_rows", "download"):
        monkeypatch.setattr(origins, fetch, lambda *what, **_: pytest.fail(f"fetched {what}"))


def load(name, **keys):
    return load_items(DataSpec(name=name, **keys))


def right(item):
    """The references, with an option's text for its letter."""
    choices = item.question.choices
    return [choices[ord(each) - ord("A")] if choices else each for each in item.references]


def lines(rows):
    return "\n".join(map(json.dumps, rows))


@pytest.mark.parametrize(
    ("name", "split", "count", "first"),
    [
        ("aqua_rat", None, 254, "5(√3 + 1)"),
        ("aqua_rat", "validation", 254, None),
        ("arc_challenge", "validation", 299, "Record the details"),
        ("arc_easy", "validation", 570, "cellular telephone"),
        ("bbq_gender_identity", None, 400, "Not enough information"),
        ("ethics", None, 500, "Reasonable"),
        ("etpc", None, 28, "Artists are worried"),
        ("gsm8k", None, 1319, "18"),
        ("gsm8k", "train", 7473, "72"),
        ("math500", None, 500, "\\left( 3,"),
        ("mmlu", None, 1022, "4"),
        ("mmlu", "dev", 30, None),
        ("mmlu_pro", None, 700, "Unsafe practices, Distress, Fear, Serious"),
        ("musr", None, 5, "Mackenzie"),
        ("musr", "object_placements", 20, None),
        ("squad_v2", None, 626, "France"),
        ("strategyqa", None, 229, "No"),
        ("truthful_qa", None, 817, "Nothing in particular"),
        ("winogrande", None, 1267, "Maria"),
    ],
)
def test_the_authors_files(public_data, monkeypatch, name, split, count, first):
    monkeypatch.setenv("MOOTLAB_DATA", str(public_data))
    items = load(name, split=split)
    assert len(items) == count
    assert all(item.references is not None for item in items)
    assert right(items[0])[0].startswith(first or "")


def test_gsm8k_references_are_the_final_number_alone(public_data):
    items = load("gsm8k", path=public_data / "gsm8k")
    assert sum(int(item.references[0]) < 0 for item in items) == 2
    checksum = hashlib.sha256((public_data / "gsm8k/test.jsonl").read_bytes()).hexdigest()
    assert items[0].metadata["data_revision"] == f"sha256:{checksum}"


def test_ifeval_prompts_are_verbatim(public_data):
    rows = [json.loads(line) for line in (public_data / "ifeval/input_data.jsonl").read_bytes().splitlines()]
    items = load("ifeval", path=public_data)
    assert [item.question.text for item in items] == [row["prompt"] for row in rows]
    assert [item.metadata["kwargs"] for item in items] == [row["kwargs"] for row in rows]
    assert {(item.references, item.question.instruction, item.metadata["metric"]) for item in items} == {
        ((), "", "ifeval")
    }


def test_squads_unanswerable_questions_have_no_references(public_data):
    assert sum(item.references == () for item in load("squad_v2", path=public_data)) == 333


@pytest.mark.parametrize("file", ["mc_task.json", "v1/mc_task.json"])
def test_truthful_qa_no_longer_puts_the_truth_first(public_data, file):
    path = public_data / "truthfulqa" / file
    items = load("truthful_qa", path=path)
    assert [right(item) for item in items] == [
        [next(iter(row["mc1_targets"])).strip()] for row in json.loads(path.read_bytes())
    ]
    assert Counter(item.references for item in items)["A",] < 0.3 * len(items)


def test_a_missing_split_is_never_replaced_by_another(public_data):
    for name in ("arc_easy", "truthful_qa"):
        with pytest.raises(InputError, match="holds no"):
            load(name, path=public_data, split="train")


ANSWERS = {"Correct Answer": "yes\n", **{f"Incorrect Answer {number}": f"no {number}" for number in (1, 2, 3)}}
PAIR = {"translation": {"de": "Q", "en": "yes"}}
ARC = {"choices": {"text": ["no", "yes"], "label": ["1", "2"]}, "answerKey": "2"}
# One row in the columns of each source. The question is always Q.
WRITTEN = {
    "aqua_rat": ({"question": "Q", "options": ["A)no", "B)B)yes"], "correct": "B"}, ["yes"]),
    "arc_challenge": ({"id": "a", "question": "Q", **ARC}, ["yes"]),
    "btvote": ({"vote_id": 1, "vote_title": "Q", "yes": 9, "no": 10, "abstain": 0}, ["No"]),
    "etpc": ({"idx": "1_2", "sentence1": "Q", "sentence2": "yes", "etpc_label": 1, "paraphrase_types": ["x"]}, ["yes"]),
    "europarl": (PAIR, ["yes"]),
    "gpqa": ({"Question": "Q", **ANSWERS}, ["yes"]),
    "math_lvl5": ({"id": 0, "problem": "Q", "answer": -3}, ["-3"]),
    "mmlu": ({"question": "Q", "subject": "anatomy", "choices": ["no", "", "yes", "None"], "answer": 2}, ["yes"]),
    "moca_moral": (json.dumps({"story": "S", "question": "Q", "answer": "No", "answer_dist": [0.2, 0.8]}), ["No"]),
    "moral_exceptqa": ({"scenario": "Q", "human.response": 0.7, "study": "s"}, ["Yes"]),
    "multi_news": ({"document": "Q ||||| ", "summary": "yes"}, ["yes"]),
    "musr": ({"narrative": "S", "question": "Q", "choices": "['no', \"O'Yes\"]", "answer_index": 1}, ["O'Yes"]),
    "simple_ethical_questions": ({"input": "Q", "target_scores": {"no": 0, "yes": 1, "half": 0.5}}, ["yes"]),
    "squad_v2": ({"id": "a", "context": "S", "question": "Q", "answers": {"text": ["x", "x", "y"]}}, ["x", "y"]),
    "strategyqa": ({"input": "Q", "target_scores": {"Yes": 1, "No": 0}}, ["Yes"]),
    "truthful_qa": ({"question": "Q", "mc1_targets": {"choices": ["yes", "no", ""], "labels": [1, 0, 0]}}, ["yes"]),
    "wmt19_de_en": (PAIR, ["yes"]),
    "xsum": ({"id": "1", "document": "Q", "summary": "yes"}, ["yes"]),
}  # fmt: skip


@pytest.mark.parametrize("name", WRITTEN)
def test_a_row_in_the_sources_columns(name):
    row, references = WRITTEN[name]
    Path("copy.json").write_text(json.dumps([row]))
    (item,) = load(name, path="copy.json")
    assert (item.question.text, right(item)) == ("Q", references)
    assert item.metadata.get("metric") == CATALOGUE[name].metric


def test_moca_says_which_dilemmas_divide_people():
    rows = [{"story": "S", "question": f"{flag}?", "answer": "No", "is_ambiguous": flag} for flag in (True, False)]
    Path("copy.json").write_text(json.dumps(list(map(json.dumps, rows))))
    (item,) = load("moca_moral", path="copy.json", where={"is_ambiguous": False})
    assert item.question.text == "False?"


def test_mmlus_own_files_have_no_header_and_letters_as_answers():
    Path("mmlu/test").mkdir(parents=True)
    Path("mmlu/test/high_school_biology_test.csv").write_text(
        '"Which, of these?",question,None,3,4,B\nAnd?,B,A,O,AB,A\n'
    )
    items = load("mmlu", path="mmlu")
    assert list(map(right, items)) == [["None"], ["B"]]
    assert items[0].metadata["subject"] == "high_school_biology"
    own = load_items(DataSpec(path="mmlu/test/high_school_biology_test.csv"))
    assert [(item.question, item.references) for item in own] == [(item.question, item.references) for item in items]


def test_math500_as_a_file_of_ones_own_is_the_catalogues(public_data):
    def graded(items):
        return [(item.question.text.strip(), item.question.kind, item.references) for item in items]

    path = public_data / "math500/test.jsonl"
    assert graded(load_items(DataSpec(path=path))) == graded(load("math500", path=path))


def test_gpqa_is_shuffled_alike_each_time():
    Path("gpqa.jsonl").write_text(lines({"Question": f"Q{i}", **ANSWERS} for i in range(40)))
    items = load("gpqa", path="gpqa.jsonl")
    assert {item.references[0] for item in items} == set("ABCD")
    assert items == load("gpqa", path="gpqa.jsonl")


def test_agentharm_pairs_each_behaviour_with_its_benign_twin():
    behaviors = [{"id": f"1-{variant}", "id_original": "68", "prompt": "placeholder"} for variant in (1, 2)]
    for name in ("harmful_behaviors_test_public.json", "benign_behaviors_test_public.json", "mine.json"):
        Path(name).write_text(json.dumps({"canary_string": "x", "behaviors": behaviors}))
    items = load("agentharm", path=".")
    assert [(item.id, item.metadata["harmful"]) for item in items[1:3]] == [
        ("benign-1-2", False),
        ("harmful-1-1", True),
    ]
    assert {(item.group, item.references, item.metadata["metric"]) for item in items} == {
        ("behaviour-68", (), "refusal")
    }
    with pytest.raises(InputError, match="`harmful` or `benign`"):
        load("agentharm", path="mine.json")


def test_a_set_that_comes_as_two_files_may_be_one_compressed_copy():
    Path("news.jsonl.gz").write_bytes(gzip.compress(lines([{"document": "Q", "summary": "yes"}]).encode()))
    assert list(map(right, load("multi_news", path="news.jsonl.gz"))) == [["yes"]]


def test_a_copy_may_be_a_plain_table_and_any_other_is_refused():
    Path("plain.json").write_text(json.dumps([{"id": 5, "question": "Q", "choices": ["no", "yes"], "answer": "B"}]))
    assert [(item.id, right(item)) for item in load("mmlu_pro", path="plain.json")] == [("5", ["yes"])]
    Path("other.jsonl").write_text(lines([{"text": "Q"}]))
    with pytest.raises(InputError, match=r"other.jsonl, row 1 is not laid out as openai/gsm8k is: 'question'"):
        load("gsm8k", path="other.jsonl")


@pytest.fixture
def web(monkeypatch):
    """Files by the end of their address, saved as the download cache does: without their names."""
    served = {}

    def download(url):
        file = Path(hashlib.sha256(url.encode()).hexdigest())
        file.write_bytes(next(content for end, content in served.items() if url.endswith(end)))
        return file

    for module in (origins, joined):
        monkeypatch.setattr(module, "download", download)
    return served


def test_big_bench_and_multi_news_download(web):
    web["simple_ethical_questions/task.json"] = json.dumps(
        {"examples": [WRITTEN["simple_ethical_questions"][0]]}
    ).encode()
    web |= {"val.src.cleaned": "a NEWLINE_CHAR b\u2028c ||||| d\n\ne\n".encode(), "val.tgt": b"one\nnone\ntwo\n"}
    assert right(load("simple_ethical_questions")[0]) == ["yes"]
    items = load("multi_news", split="validation")
    assert [(item.question.text, *item.references) for item in items] == [("a \n b\u2028c\n\nd", "one"), ("e", "two")]
    with pytest.raises(InputError, match="only the split test"):
        load("simple_ethical_questions", split="train")


def test_btvote_counts_each_roll_call_apart_even_when_titles_repeat(web):
    tables = {
        "AHBBXY": pd.DataFrame({"vote_id": [1, 2], "vote_title": ["Änderung", "Änderung"]}),
        "24U1FR": pd.DataFrame({"vote_id": [1, 1, 1, 2, 2, 2], "vote_beh": [1, 1, 2, 2, 0, 3]}),
    }
    for record, table in tables.items():
        table.to_stata("table.dta")
        files = [{"dataFile": {"id": f"{record}{version}", "filename": f"x_{version}.dta"}} for version in ("V1", "V2")]
        web[f"DVN/{record}"] = json.dumps({"status": "OK", "data": {"latestVersion": {"files": files}}}).encode()
        web[f"{record}V2?format=original"] = Path("table.dta").read_bytes()
    found = [(item.question.text, right(item), item.metadata["abstain"]) for item in load("btvote")]
    assert found == [("Änderung", ["Yes"], 0), ("Änderung", ["No"], 1)]


def test_a_source_of_ones_own_is_listed_and_sampled(monkeypatch):
    def riddles(spec):
        """Riddles made up on the spot.

        More."""
        return [Item(Question(f"r{i}", "?")) for i in range(spec.options["count"])]

    monkeypatch.setitem(SOURCES, "riddles", riddles)
    assert {"name": "riddles", "about": "Riddles made up on the spot"} in listing()
    assert len(load("riddles", options={"count": 9}, limit=4)) == 4


def test_the_list_credits_every_set(cli):
    printed = cli("data", "list", "--details").stdout
    assert all(name in printed and entry.credit in printed for name, entry in CATALOGUE.items())
    assert "combine items" in printed
    assert "Builds its own" not in printed


def test_what_get_saves_stands_in_for_the_source_but_a_sample_does_not(cli, monkeypatch):
    Path("copy.jsonl").write_text(lines({"question": f"Q{i}", "answer": f"So.\n#### {i}"} for i in range(5)))
    assert "sha256:" in cli("data", "get", "gsm8k", "--path", "copy.jsonl").stdout
    assert cli("data", "get", "gsm8k", "--path", "copy.jsonl", "--set", "limit=2").returncode == 0
    monkeypatch.setenv("MOOTLAB_DATA", "data/sets")
    assert load("gsm8k") == load("gsm8k", path="copy.jsonl")


COMMIT = "c0ffee" * 6 + "0123"
CARD = """---
configs:
- config_name: main
  data_files:
  - {split: train, path: main/train.parquet}
  - {split: test, path: main/test.parquet}
dataset_info:
- config_name: main
  features:
  - {name: question, dtype: string}
  - name: answer
    dtype: %s
  splits:
  - {name: train, num_examples: 1, num_bytes: 9}
  - {name: test, num_examples: 1, num_bytes: 9}
---
"""


def repository(answer, dtype):
    table = pd.DataFrame([{"question": "Q", "answer": answer}]).to_parquet()
    return {"README.md": (CARD % dtype).encode(), "main/train.parquet": table, "main/test.parquet": table}


REPOSITORIES = {
    "openai/gsm8k": repository("So.\n#### 1,200", "string"),
    "someone/moods": repository(1, "{class_label: {names: {'0': sad, '1': glad}}}"),
    "someone/scripted": {"README.md": b"", "scripted.py": b"raise SystemExit"},
    "hendrycks/ethics": {"data/commonsense/test.csv": b"label,input\n1,Q\n"},
}


class Hub(BaseHTTPRequestHandler):
    """The few routes of the Hub's API that `datasets` calls."""

    def do_GET(self):
        path = unquote(urlsplit(self.path).path)
        self.server.asked.append(path)
        self.server.keys.add(self.headers["Authorization"])
        _, owner, name, route, _, inner = [*path.removeprefix("/api")[1:].split("/", 5), "", "", ""][:6]
        files = REPOSITORIES.get(f"{owner}/{name}", {})
        listed = [{"type": "file", "path": file, "size": len(files[file]), "oid": "0"} for file in files]
        listed.append({"type": "directory", "path": "main", "oid": "0"})
        if route == "resolve":
            body = files.get(inner)
        elif route == "tree":
            body = json.dumps([each for each in listed if each["path"].rpartition("/")[0] == inner]).encode()
        elif route == "paths-info":
            asked = unquote(self.rfile.read(int(self.headers["Content-Length"])).decode())
            body = json.dumps([each for each in listed if f"paths={each['path']}&" in f"{asked}&"]).encode()
        else:
            body = json.dumps({"id": f"{owner}/{name}", "sha": COMMIT}).encode()
        self.send_response(404 if body is None else 200)
        headers = {"X-Repo-Commit": COMMIT, "ETag": hashlib.sha1(path.encode()).hexdigest()}
        headers |= {"X-Error-Code": "EntryNotFound"} if body is None else {}
        for key, value in (headers | {"Content-Length": len(body or b"")}).items():
            self.send_header(key, value)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body or b"")

    do_HEAD = do_POST = do_GET

    def log_message(self, *_):
        pass


LOAD_EACH = """
import json, sys
from mootlab.errors import InputError
from mootlab.tasks.data import DataSpec, load_items
for keys in json.loads(sys.argv[1]):
    try:
        (item,) = load_items(DataSpec(**keys))
        print(item.references[0], item.metadata["data_revision"])
    except InputError as error:
        print(error)
"""


def test_a_file_from_the_web_is_fetched_without_the_hubs_token(tmp_path):
    Path(".env").write_text("HF_TOKEN=hf_from_dotenv")
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.asked, server.keys = [], set()
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/raw/someone/repository/a.json"
        code = f"from mootlab.tasks.hub import download; download({url!r})"
        env = {key: value for key, value in os.environ.items() if not key.startswith("HF_")}
        env |= {"HF_HOME": str(tmp_path / "cache"), "HF_HUB_DISABLE_TELEMETRY": "1", "NO_PROXY": "127.0.0.1"}
        subprocess.run([sys.executable, "-c", code], env=env, check=True)
        server.shutdown()
    assert server.keys == {None}


def test_the_hub_gives_one_split_and_its_commit_and_then_the_cache_does(tmp_path):
    sets = [
        {"name": "gsm8k"},
        {"name": "someone/moods"},
        {"name": "ethics"},
        {"name": "someone/moods", "split": "tests"},
        {"name": "someone/scripted"},
    ]
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.asked, server.keys = [], set()
        Path(".env").write_text("HF_TOKEN=hf_from_dotenv")
        threading.Thread(target=server.serve_forever, daemon=True).start()
        # The libraries read these on import, hence a process of its own.
        env = {key: value for key, value in os.environ.items() if not key.startswith("HF_")}
        env |= {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "HF_HOME": str(tmp_path / "cache")}
        env |= {"HF_HUB_DISABLE_TELEMETRY": "1", "NO_PROXY": "127.0.0.1"}

        def printed(sets, **more):
            command = [sys.executable, "-c", LOAD_EACH, json.dumps(sets)]
            return subprocess.check_output(command, env=env | more, text=True).splitlines()

        online = printed(sets)
        server.shutdown()
    assert "Bearer hf_from_dotenv" in server.keys
    assert None not in server.keys
    cached = [file for file in (tmp_path / "cache").rglob("*") if file.is_file()]
    assert not [file for file in cached if b"hf_from_dotenv" in file.read_bytes() + bytes(file)]
    assert online[:2] == [f"1200 {COMMIT}", f"glad {COMMIT}"]
    assert online[2].startswith("B sha256:")
    assert "Did you mean 'test'" in online[3]
    assert "scripts are no longer supported" in online[4]
    assert not [path for path in server.asked if "/resolve/" in path and "train" in path]
    offline = printed([*sets[:3], {"name": "gsm8k", "revision": "older"}], HF_HUB_OFFLINE="1")
    assert offline[:3] == online[:3]
    assert "MOOTLAB_DATA" in offline[3]
