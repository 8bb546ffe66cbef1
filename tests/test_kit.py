"""`estimates`, `contrasts` and the plots, on frames of any origin."""

import inspect
import re

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from scipy import stats

import mootlab
from mootlab import contrasts, costplot, curveplot, dotplot, estimates, heatmap, panels
from mootlab.analysis.reporting.section import Section
from mootlab.errors import InputError


@pytest.fixture
def rows():
    rng, rates = np.random.default_rng(0), {"_base": 0.5, "$good$": 0.8, "like": 0.5}
    return pd.DataFrame(
        {"set": part, "condition": name, "item_id": item, "score": float(rng.random() < rate)}
        | {"tokens": rng.normal(1000 * rate, 50)}
        for part in "ab"
        for name, rate in rates.items()
        for item in range(200)
    )


@pytest.fixture(autouse=True)
def _own_figures():
    with plt.rc_context():
        yield
    plt.close("all")


def test_estimates_agree_with_scipy(rows):
    found = estimates(rows, ["score", "tokens"], by=["set", "condition"]).set_index(["set", "condition", "measure"])
    own = rows.query("set == 'a' and condition == 'like'")
    wilson = stats.binomtest(int(own.score.sum()), 200).proportion_ci(method="wilson")
    assert found.loc[("a", "like", "score"), ["low", "high"]].tolist() == pytest.approx(list(wilson))
    student = stats.ttest_1samp(own.tokens, 0).confidence_interval()
    assert found.loc[("a", "like", "tokens"), ["low", "high"]].tolist() == pytest.approx(list(student))


def test_seeds_of_one_question_are_no_new_evidence(rows):
    once = rows[rows.set == "a"]
    thrice = pd.concat(once.assign(seed=seed) for seed in range(3))
    assert estimates(thrice).high.tolist() == pytest.approx(estimates(once).high.tolist())
    assert contrasts(thrice, against="_base").p.tolist() == pytest.approx(contrasts(once, against="_base").p.tolist())


def test_contrasts_are_corrected_together_and_know_which_way_is_better(rows):
    gaps = contrasts(rows, ["score", "tokens"], "_base", by="set", lower_is_better="tokens")
    assert gaps.p_adjusted.min() == pytest.approx(8 * gaps.p.min())
    verdicts = gaps.groupby(["condition", "measure"]).verdict.agg(set)
    assert (verdicts["$good$", "score"], verdicts["$good$", "tokens"]) == ({"better"}, {"worse"})
    assert verdicts["like", "score"] == {"can't tell"}
    assert mootlab.in_words(gaps)[0].startswith("$good$ against _base, in score, with set a: better. +")
    assert len(contrasts(rows, on="set")) == 3


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ({}, "They differ in: set"),
        ({"by": "set", "against": "lik"}, "Did you mean 'like'"),
        ({"by": "set", "lower_is_better": "scor"}, "Did you mean 'score'"),
        ({"by": "sett"}, "Did you mean 'set'"),
        ({"by": "set", "measures": "condition"}, "column of numbers"),
        ({"by": "set", "against": ["like", "_base"]}, "list of such pairs"),
    ],
)
def test_what_cannot_be_paired_is_refused(rows, arguments, said):
    with pytest.raises(InputError, match=said):
        contrasts(rows, **arguments)


def test_a_contrast_of_episodes_is_the_runs_own_comparison(study):
    result = mootlab.run(study({"ring": {"method": "debate"}, "cot": {"method": "cot"}}, n=12, seeds=[0, 1]))
    [found], own = contrasts(result.episodes, against="cot").to_dict("records"), result.compare("ring", "cot").row()
    assert {key: own[key] for key in found if key != "measure"} | {"measure": "score"} == found


def test_plots_follow_the_palette_and_draw_where_they_are_told(rows):
    scores = estimates(rows, ["score"], by=["set", "condition"]).assign(tokens=lambda table: 100 + table.index)
    sns.set_palette(["red", "green", "blue"])
    for plot, options in (
        (dotplot, {"y": "set", "hue": "condition"}),
        (curveplot, {"x": "tokens"}),
        (costplot, {}),
    ):
        _, (left, right) = plt.subplots(1, 2)
        assert plot(scores, ax=left, **options) is left and not right.has_data()
        keys = left.get_legend()
        assert [text.get_text() for text in keys.texts] == ["_base", "$good$", "like"]
        assert [to_rgb(line.get_color()) for line in keys.legend_handles] == sns.color_palette()
    assert (
        isinstance(first := heatmap(scores, x="set"), Axes)
        and dotplot(scores, ["set", "condition"]).figure is not first.figure
    )
    figure = panels(dotplot, scores, col="set", hue="condition", palette={"like": "black"})
    assert len(figure.axes) == 2 and figure.legends[0].legend_handles[2].get_color() == "black"


def test_costs_are_no_shares(rows):
    own = rows.query("set == 'a'")
    gaps = contrasts(own, ["score", "tokens"], {"$good$": "_base"})
    wide = own.pivot(index="item_id", columns="condition", values="tokens")
    assert gaps[["low", "high"]].iloc[1].tolist() == pytest.approx(
        list(stats.ttest_rel(wide["$good$"], wide._base).confidence_interval(0.975))
    )
    assert ["points" in sentence for sentence in mootlab.in_words(gaps)] == [True, False]
    means = estimates(own, ["score", "tokens"])
    assert f"{means.estimate[0]:.3f}" in repr(means) and f" {means.estimate[1]:.0f} " in repr(means)
    assert len(costplot(means).get_legend().texts) == 3


def test_raw_rows_are_averaged_and_no_rows_overprint(rows):
    [dots] = dotplot(rows, x="score").lines
    assert dots.get_xdata().tolist() == estimates(rows).estimate.tolist()
    with pytest.raises(InputError, match="one of: set"):
        dotplot(estimates(rows, by=["set", "condition"]))
    with pytest.raises(InputError, match="not a column of numbers"):
        dotplot(estimates(rows), x="condition", y="estimate")


def test_a_grids_baselines_and_curves_are_drawn_where_they_belong(study):
    given = study({"cot": {"method": "cot"}, "ring": {"method": "debate", "rounds": 1}}, match_voting=True)
    given["data"] = [given["data"], {"name": "starter", "limit": 3}]
    result = mootlab.run(given | {"grid": {"conditions.ring.agents": [2, 4]}})
    summary, curves = result.summary(), result.voting_curve()
    means = estimates(result.episodes, by=["dataset", "condition", "agents"])
    one = means[means.dataset == "starter"]

    def dots(ax):
        return [y for line in ax.lines if line.get_marker() != "None" for y in line.get_ydata()]

    assert [len(dots(ax)) for ax in panels(dotplot, means, "dataset", hue="agents").axes] == [4, 4]
    assert [len(dots(ax)) for ax in panels(dotplot, one, "agents").axes] == [3, 3]
    assert sorted(set(np.round(dots(dotplot(one, y="agents", hue="condition"))))) == [0, 1, 2]
    assert [line.get_linestyle() for line in curveplot(one, x="agents").lines] == [":", "-", ":"]
    figure = panels(costplot, summary, "dataset", hue=["condition", "agents"], curve=curves)
    for ax, (_, own) in zip(figure.axes, curves.groupby("dataset", sort=False), strict=True):
        assert ax.lines[0].get_xdata().tolist() == own.tokens.tolist()
    keys = [text.get_text() for text in figure.legends[0].texts if not text.get_text().startswith("voting, ")]
    assert keys == ["cot", "ring, agents 2", "ring, agents 4"]


def test_a_report_leaves_the_users_figures_and_settings_alone(study):
    mine, before = plt.figure(), dict(plt.rcParams)
    mootlab.report(mootlab.run(study({"ring": {"method": "debate"}})), "report")
    assert (plt.get_fignums(), mine.axes, dict(plt.rcParams)) == ([mine.number], [], before)


def test_keeping_a_name_again_replaces_it_in_place(rows, tmp_path):
    section = Section("Mine")
    section.keep(dotplot(estimates(rows)), "first")
    section.keep(["One.", "Two."], "second")
    section.save("part")
    section.keep(estimates(rows), "first")
    section.keep(dotplot(estimates(rows[:0])), "nothing")
    section.save("part")
    assert [block["name"] for block in Section.read(tmp_path / "part").blocks] == ["first", "second", "second"]
    assert {file.name for file in tmp_path.glob("part/[a-z]*")} == {"first.csv", "first.tex", "section.json"}
    with pytest.raises(InputError, match="cannot be"):
        section.keep("Text.", "../up")


def test_results_show_as_short_tables(study):
    given = study({"ring": {"method": "debate"}}, n=7, match_voting=True)
    result, plan = mootlab.run(given), mootlab.plan(given)
    assert repr(plan).startswith("To pay for: 0 calls")
    assert len(repr(result.verdicts()).splitlines()) == 4
    for shown in (plan, result.verdicts(), result.summary()):
        assert "<table" in shown._repr_html_() and not re.search(r"\d\.\d{4}", repr(shown).partition("---")[0])
    assert (
        result.summary().tokens.ring
        == (result.episodes.query("condition == 'ring'").filter(like="_tokens")).sum().sum() / 7
    )


def test_every_public_name_explains_itself():
    assert all(getattr(mootlab, name).__doc__ for name in mootlab.__all__ if name != "Answer")
    assert all("Example:" in each.__doc__ for each in (mootlab.run, mootlab.Result, mootlab.Episode, mootlab.Chapter))
    public = [getattr(mootlab, name) for name in mootlab.__all__]
    members = [member for each in public for _, member in inspect.getmembers(each)]
    assert all(map(inspect.signature, filter(inspect.isfunction, public + members)))  # which evaluates annotations
