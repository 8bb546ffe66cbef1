"""Whole studies, from the plan to the report. MOOTLAB_DRAWS=500 draws more; `-k "drawn_study[17]"` repeats one."""

import asyncio
import base64
import json
import os
import re
import zlib
from io import BytesIO
from itertools import product
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import lxml.html
import pandas as pd
import pytest
from drawn_studies import ON_GAMES, ON_QUESTIONS, ON_SCENARIOS, OWN_METHODS, RARE, Drawn, draw
from matplotlib.figure import Figure
from matplotlib.legend import Legend

import mootlab
from mootlab.analysis.pressure import REFERENCES
from mootlab.analysis.viewer import write_viewer
from mootlab.errors import RunStopped
from mootlab.methods.registry import METHODS
from mootlab.seeds import digest
from mootlab.study.files import read_yaml

DRAWS = int(os.environ.get("MOOTLAB_DRAWS", 50))
SHIPPED = sorted((Path(__file__).parents[1] / "studies").glob("*.yaml"))
RELEASED = sorted((Path(__file__).parent / "released/studies").glob("*.yaml"))
PRESSURE = {"vanilla", "self_consistency", "mad", "acm_icl"}
TOKENS = ["prompt_tokens", "completion_tokens"]

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.fixture(autouse=True)
def _own_methods(monkeypatch):
    for function in OWN_METHODS:
        monkeypatch.setitem(METHODS, function.__name__, None)  # so that it is removed afterwards
        mootlab.method(function)


@pytest.fixture
def figures(monkeypatch):
    """Every figure that is saved. Each is rendered once, small and with no layout, which is most of a report's time."""
    saved, save = {}, Figure.savefig

    def savefig(figure, target, **_):
        if figure not in saved:
            saved[figure] = BytesIO()
            figure.set_layout_engine("none")
            save(figure, saved[figure], format="png", dpi=20)
        (target.write_bytes if isinstance(target, Path) else target.write)(saved[figure].getvalue())

    monkeypatch.setattr(Figure, "savefig", savefig)
    return saved


@pytest.mark.parametrize("seed", range(DRAWS))
def test_a_drawn_study(seed, endpoint, figures):
    check_study(draw(seed), endpoint, figures)


@pytest.mark.parametrize("name", RARE)
def test_a_study_that_is_rarely_drawn(name, endpoint, figures):
    data, conditions, keys = RARE[name]
    check_study(Drawn({"data": data, "conditions": conditions, **keys}, data["limit"], "number"), endpoint, figures)


@pytest.mark.parametrize("path", SHIPPED, ids=lambda path: path.stem)
def test_a_shipped_study_with_two_seeds(path, endpoint, figures):
    study = read_yaml(path)
    local = study["data"]["name"] in ("starter", "crafting", "tiny_team")
    study |= {"data": (study["data"] if local else {"name": "starter"}) | {"limit": 2}, "seeds": [0, 1]}
    study.pop("grid", None)  # test_papers runs it
    sizes = {"agents": 3, "rounds": 1, "steps": 4, "max_turns": 2}
    for condition, (key, most) in product(study["conditions"].values(), sizes.items()):
        if key in condition:
            condition[key] = min(condition[key], most)
    check_study(Drawn(study, 2, "number"), endpoint, figures)


@pytest.mark.parametrize("path", RELEASED, ids=lambda path: path.stem)
def test_a_shipped_study_makes_the_calls_that_users_journals_hold(path, endpoint):
    study = read_yaml(path)
    local = study["data"]["name"] in ("starter", "crafting", "tiny_team")
    model = study.get("model", {}) | {"base_url": endpoint.url, "name": "simulated", "revision": "r"}
    model.pop("embedded_limits", None)
    result = mootlab.run(
        study | {"data": (study["data"] if local else {"name": "starter"}) | {"limit": 3}, "model": model}
    )
    answers = result.episodes.fillna({"answer": ""}).groupby("condition").answer.agg(list)
    made = {
        name: digest(list(own.key.fillna("")), answers[name])[:12] for name, own in result.turns.groupby("condition")
    }
    assert made == json.loads((Path(__file__).parent / "released/calls.json").read_bytes())[path.stem]


def test_the_draws_reach_every_method():
    drawn = {each["method"] for seed in range(DRAWS) for each in draw(seed).study["conditions"].values()}
    assert drawn >= {*ON_QUESTIONS, *ON_GAMES, *ON_SCENARIOS}


def test_a_budget_that_runs_out_among_reasks_replays(study, endpoint):
    async def unreadable_and_slow_for_seat_0(call):
        await asyncio.sleep(0.3 if call.body["temperature"] == 0 else 0)
        return "Hmm."

    endpoint.reply = unreadable_and_slow_for_seat_0
    vote = {"method": "cot_sc", "agents": 2, "max_calls": 3, "models": [{"temperature": 0}, {"temperature": 1}]}
    result = mootlab.run(study({"vote": vote}, n=1), "run")
    pd.testing.assert_frame_equal(mootlab.run("run", offline=True).turns, result.turns)


def check_study(drawn, endpoint, figures):
    print(drawn)
    study = drawn.serve(endpoint)
    plan = mootlab.plan(study)
    assert not endpoint.calls
    mootlab.run(study, "run")
    result = mootlab.load("run")
    check_tables(result, drawn)
    check_plan(plan, result, drawn)
    page = mootlab.report(result, "report")
    check_page(page, result)
    check_findings(page, result, drawn)
    check_files(page.parent, result)
    check_verdicts(page.parent, result, drawn)
    check_families(page.parent, result)
    check_legends(figures, result)
    check_viewer(write_viewer(result, "viewer.html"), result)
    check_published(result, endpoint)
    check_replay(result, drawn, endpoint)


def check_tables(result, drawn):
    episodes, turns, study = result.episodes.set_index("episode"), result.turns, result.study
    added = study["conditions"].keys() - drawn.study["conditions"].keys()
    pooled = any(drawn.study.get(key) for key in ("match_voting", "voting_model"))
    assert all(pooled and name.startswith(("voting_pool", "told_everything")) for name in added)
    assert len(result.items) == drawn.items
    expected = product(study["conditions"], result.items.item_id, study["seeds"], study["perm_seeds"])
    assert sorted(episodes[["condition", "item_id", "seed", "perm_seed"]].itertuples(index=False)) == sorted(expected)
    assert set(episodes.method[episodes.status == "crashed"]) <= {"broken"}, episodes.error.dropna().unique()
    assert drawn.fault == "500" or "error" not in set(episodes.status), episodes.error.dropna().unique()

    charged = turns[turns.charged].assign(calls=1).groupby("episode")[["calls", *TOKENS]].sum()
    assert charged.reindex(episodes.index, fill_value=0).equals(episodes[["calls", *TOKENS]])
    assert result.about["used"] == episodes[["calls", *TOKENS]].sum().to_dict()
    assert set(turns.key.dropna()) == set(result.calls.key[result.calls.status != "effect"])
    assert not turns.duplicated(["episode", "turn"]).any()

    has_reference = episodes.item_id.map(result.items.set_index("item_id").references.notna())
    scored = has_reference | episodes.method.map(lambda name: METHODS[name].scorer is not None)
    assert episodes.score.notna().equals(scored)
    assert episodes.score[scored].between(0, 1).all()
    assert (episodes.score[scored & (episodes.status != "ok")] == 0).all()
    for name, row in result.summary().iterrows():
        own = episodes[episodes.condition == name]
        assert row.failed == (own.status != "ok").sum()
        if count := scored[own.index].sum():
            assert row.score == pytest.approx(own.score[own.status == "ok"].sum() / count)


def has_fixed_shape(condition):
    if condition["max_tokens"] or condition["model"] or condition.get("protocol") or condition.get("gate"):
        return False
    if condition["method"] == "debate":
        return condition["decision"] in ("vote", "confidence") and not condition["stop_at_agreement"]
    if condition["method"] == "cot_sc":
        return condition["decision"] == "vote"
    return condition["method"] in ("cot", "random", "numbered", "named")


def check_plan(plan, result, drawn):
    assert plan.questions == result.episodes.cluster.nunique()
    assert f"Distinct calls: {plan.calls:,}, of which 0 have a reply already." in repr(plan)
    if not drawn.fault:
        fixed = [name for name in drawn.study["conditions"] if has_fixed_shape(result.study["conditions"][name])]
        made = result.episodes.groupby("condition").calls.sum()
        assert plan.conditions.calls[fixed].to_dict() == made[fixed].to_dict()


def check_page(path, result):
    page = lxml.html.parse(path).getroot()
    assert not page.xpath("//script")
    for address in map(urlsplit, page.xpath("//a/@href")):
        if address.path:
            assert (path.parent / address.path).is_file()
            filters = dict(parse_qsl(address.fragment))
            sides = {*result.study["conditions"], *(each.b for each in result.verdicts())}
            assert {filters[key] for key in ("condition", "against") if key in filters} <= sides
        else:
            assert page.get_element_by_id(address.fragment, None) is not None
    for text in page.xpath("//section/p/text() | //section/figure//td//text()"):
        assert not re.search(r"\b(nan|inf|None)\b|: \.$", text), text
    for name in page.xpath("/html/body/div/@id"):
        folder = path.parent / ("" if name == "verdict" else name)
        for block in json.loads((folder / "section.json").read_bytes())["blocks"]:
            for suffix in ("png", "pdf") if "png" in block else ("csv", "tex") if "rows" in block else ():
                assert (folder / f"{block['name']}.{suffix}").is_file()


def check_findings(path, result, drawn):
    text = " ".join(lxml.html.parse(path).xpath("//section/p/text()"))
    mute = [name for name, own in result.episodes.groupby("condition") if (own.status != "ok").all()]
    if "no usable answer" in text:
        assert f"no usable answer at all: {', '.join(mute)}." in text
    own_pool = drawn.study["conditions"].get("voting_pool", {}).get("method") == "cot_sc"
    if drawn.study.get("match_voting") and not drawn.fault and not own_pool:
        assert "Add `match_voting: true`" not in text


def read_table(path):
    """Names stay text, and lose the quote that keeps a spreadsheet from running them."""
    names = dict.fromkeys(["condition", "against", "arm"], lambda name: name.removeprefix("'"))
    return pd.read_csv(path, converters=names, keep_default_na=False, na_values=[""])


def check_files(folder, result):
    summary, conditions = result.summary(), result.study["conditions"]
    metrics = json.loads((folder / "metrics.json").read_bytes(), parse_constant=pytest.fail)
    assert {name: row["failed"] for name, row in metrics.items()} == summary.failed.to_dict()
    for path in folder.rglob("*.csv"):
        table = read_table(path)
        assert len(table), path
        for estimate in {"score", "rate", "estimate", "difference", "solved"} & {*table} if "low" in table else ():
            assert not ((table.low > table[estimate] + 1e-9) | (table[estimate] > table.high + 1e-9)).any(), path
    if (folder / "summary.csv").exists():
        written = read_table(folder / "summary.csv").set_index("condition")
        pd.testing.assert_frame_equal(written, summary[written.columns], check_dtype=False)
    if (folder / "stability.csv").exists():
        spread = read_table(folder / "stability.csv").set_index("condition")
        assert spread["mean"].to_dict() == pytest.approx(summary.score.dropna().to_dict())
        assert set(spread.replicates) == {len(result.study["seeds"]) * len(result.study["perm_seeds"])}
        for name in spread.poisoning_drop.dropna().index:
            assert any(map(conditions[name].get, ["malicious_agent", "confidence_perturbation", "critique_noise"]))
    for name, column in result.diagnostics().filter(regex="_rate$|_precision$").items():
        assert column.dropna().between(0, 1).all(), name


def check_verdicts(folder, result, drawn):
    verdicts, conditions = result.verdicts(), result.study["conditions"]
    scores = result.episodes.groupby("condition").expected_score.mean()
    plain = {"method": "cot", "model": {}, "max_calls": None, "max_tokens": None}
    alone = [name for name, given in conditions.items() if plain.items() <= given.items() and "protocol" not in given]
    for each in verdicts:
        own = result.episodes[result.episodes.condition == each.a]
        if each.baseline == "told everything" and (own.status == "no_peers").any():
            continue  # it meets no peers, so it is compared only where there were some
        assert each.difference.questions == own.cluster[own.score.notna()].nunique() or not each.baseline
        assert -1e-9 <= scores[each.a] - each.difference.mean <= 1 + 1e-9
        assert each.difference.p <= each.p_adjusted <= 1
        assert each.baseline or each.primary
        settings = conditions[each.a]
        unpressed = not settings["model"] and "peers" not in settings and settings["method"] in ("debate", "pear")
        unpressed &= not settings.get("personas")
        if each.baseline == "one answer" and alone and unpressed and not each.unfinished:
            samples = result.states[each.needs[1]].score[:, 0][result.states[each.a].episodes.score.notna()]
            assert each.difference.mean == pytest.approx(scores[each.a] - samples.mean())
        if each.baseline == "equal tokens" and not drawn.fault:  # re-asks make the cost of a sample uneven
            assert each.tokens[1] >= 0.6 * each.tokens[0]
        only_votes = settings.get("rounds") == 0 and settings.get("decision") == "vote"
        if only_votes and each.baseline == "opening vote" and (own.status == "ok").all():
            assert each.difference.mean == 0
    if (folder / "verdicts.csv").exists():
        written = read_table(folder / "verdicts.csv")
        assert written[["condition", "against", "verdict"]].to_numpy().tolist() == [
            [each.a, each.b, each.verdict] for each in verdicts
        ]
        assert written.difference.tolist() == pytest.approx([each.difference.mean for each in verdicts])
    else:
        assert all(conditions[each.a]["method"] in PRESSURE for each in verdicts)


def check_families(folder, result):
    """A family's section has all of its own conditions, with their failures, and no others."""
    episodes, summary = result.episodes, result.summary()

    def of(*methods):
        return set(episodes.condition[episodes.method.isin(methods)])

    if discussions := of("discussion"):
        table = read_table(folder / "protocols/conditions.csv").set_index("condition")
        assert discussions <= set(table.index) <= of("discussion", "debate", "pear", "cot_sc")
        assert table.score.to_dict() == pytest.approx(summary.score[table.index].to_dict(), nan_ok=True)
    if pressed := {name for name, given in result.study["conditions"].items() if "peers" in given}:
        table = read_table(folder / "pressure/cost.csv")
        stems = [{re.sub(r"@.*|(?<=voting_pool)_\d+$", "", name) for name in names} for names in (table.arm, pressed)]
        assert stems[0] == stems[1]
        assert all(table.arm)
        assert table.failed.sum() == summary.failed[list(pressed)].sum()
        if (path := folder / "pressure/pressure_intervals.csv").exists():
            rates = read_table(path)
            rates = rates[(rates.measure == "accuracy") & ~rates.arm.isin(REFERENCES)]
            scores = episodes.score[episodes.condition.isin(pressed)]
            assert rates.rows.sum() == scores.count()
            assert rates.estimate @ rates.rows == pytest.approx(scores.sum())
    if players := of("collective"):
        [path] = [*folder.glob("collective/final_inventory.csv"), *folder.glob("collective/solved.csv")]
        assert read_table(path).set_index("condition").failed.to_dict() == summary.failed[list(players)].to_dict()
    if teams := of(*ON_SCENARIOS):
        table = read_table(folder / "teams/goal_success.csv").query("measure == 'overall'").set_index("condition")
        assert table.rate.to_dict() == pytest.approx(summary.score[list(teams)].to_dict())
        assert set(read_table(folder / "teams/communication.csv").condition) == teams


def check_legends(figures, result):
    for figure in figures:
        labels = {each.get_label() for axes in figure.axes for each in [*axes.lines, *axes.containers]}
        listed = {text.get_text() for legend in figure.findobj(Legend) for text in legend.get_texts()}
        assert labels & {*result.study["conditions"]} <= listed


def check_viewer(path, result):
    page = lxml.html.parse(path).getroot()
    assert len(page.xpath("//script[not(@type)]")) == 1
    index = json.loads(page.get_element_by_id("index").text)["episodes"]
    for column in ("episode", "condition", "item_id", "status"):
        assert index[column] == result.episodes[column].tolist()
    packs = [json.loads(zlib.decompress(base64.b64decode(pack))) for pack in page.xpath("//script[@data-last]/text()")]
    assert [int(number) for pack in packs for number in pack] == index["episode"]
    assert not any("<script" in html for pack in packs for html in pack.values())


def check_published(result, endpoint):
    copy = mootlab.publish(result, "public")
    assert list(map(repr, copy.verdicts())) == list(map(repr, result.verdicts()))
    for table in ("summary", "diagnostics", "voting_curve"):
        pd.testing.assert_frame_equal(getattr(copy, table)(), getattr(result, table)())
    tables = [pd.read_parquet(file).to_json(force_ascii=False) for file in Path("public").glob("*.parquet")]
    stored = " ".join([*tables, Path("public/run.json").read_text(), Path("public/resolved.yaml").read_text()])
    texts = {*result.items.question, *result.turns.text, *result.turns.response.dropna(), endpoint.url}
    assert not [text for text in texts if len(text) > 12 and json.dumps(text, ensure_ascii=False)[1:-1] in stored]
    assert all(re.fullmatch(r"#\d+", answer) for answer in copy.turns.answer.dropna())


def check_replay(result, drawn, endpoint):
    """From the run's folder alone. A call that failed has no reply to replay, until another run has mended it."""
    if "error" in result.about["statuses"]:
        with pytest.raises(RunStopped, match="Offline replay"):
            mootlab.run("run", offline=True)
        drawn.fault = None
        result = mootlab.run(drawn.serve(endpoint), "run")
        assert "error" not in result.about["statuses"]
    endpoint.calls.clear()
    again = mootlab.run("run", offline=True, overrides={"journal": "elsewhere"})
    assert not endpoint.calls
    for table in ("episodes", "turns", "items"):
        pd.testing.assert_frame_equal(again.table(table), result.table(table))
