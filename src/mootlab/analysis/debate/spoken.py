"""Which of the agents' private facts were ever spoken."""

import json
import re
from collections import defaultdict

import pandas as pd
import pyarrow.compute as pc

from mootlab.analysis.kit.contrast import KEYS
from mootlab.analysis.kit.frame import Frame
from mootlab.analysis.runs.run import Run
from mootlab.replies import json_object
from mootlab.study.tables import note

FILLERS = set("a an and are as at be by for had has have in is it its of on or that the to was were with".split())  # noqa: SIM905
_END = r"(?<=[a-z0-9]{3}[.!?])\s+|(?<=[!?])\s+|(?<=\b[a-z0-9]{2}\.)\s+(?=[A-Z])|(?<=\d\.)\s+(?=[A-Z])"
ENOUGH = 0.75  # of a fact's words
COLUMNS = ["condition", "episode", *KEYS, "score", "fact", "shared", "spoken", "heard"]


def _sentences(text: str) -> list[str]:
    """Each line under a heading such as "Ann:" starts with it. An abbreviation ends no sentence."""
    found, heading = [], ""
    for line in map(str.strip, text.split("\n")):
        if line.rstrip("*").endswith(":") or not line:
            heading = re.split(_END, line)[-1]
        else:
            found += [f"{heading} {sentence}".strip() for sentence in re.split(_END, line)]
    return found


def _words_of(reply: str) -> str:
    return "\n\n".join(map(str, json_object(reply).values())) or reply


def _stems(sentence: str) -> set[str]:
    return {word if word.isdigit() else word[:6] for word in set(re.findall(r"\w+", sentence.casefold())) - FILLERS}


def facts(result: Run) -> Frame:
    """A row for each episode in which someone was shown another's turn, and each sentence of the private texts."""
    held = result.episodes.notes.apply(note, args=("private", dict))
    episodes = result.episodes[held.notna()].assign(held=held.dropna())
    if episodes.empty:
        return Frame(pd.DataFrame(columns=COLUMNS))
    if result.is_published:
        noted = ((row, json.loads(row["notes"]).get("facts_spoken", ())) for row in episodes.to_dict("records"))
        found = [row | fact | {"fact": f"#{at}"} for row, own in noted for at, fact in enumerate(own, 1)]
        return Frame(pd.DataFrame(found, columns=COLUMNS))
    wanted = pc.field("episode").isin(episodes.episode.tolist()) & pc.field("charged") & (pc.field("status") == "ok")
    turns = defaultdict(list)
    for turn in result.read("turns", ["episode", "turn", "agent", "sees", "text"], wanted).to_pylist():
        turns[turn["episode"]].append(turn)
    rows = []
    for episode in episodes.to_dict("records"):
        own, held = turns[episode["episode"]], episode["held"]
        by = {turn["turn"]: turn["agent"] for turn in own}
        shown = {seen for turn in own for seen in turn["sees"] if by.get(seen, turn["agent"]) != turn["agent"]}
        if not shown:
            continue
        texts = [_sentences(text) for text in result.items_by_id[episode["item_id"]].private]
        said = [(turn, _stems(each)) for turn in own for each in _sentences(_words_of(turn["text"]))]
        for fact in dict.fromkeys(fact for text in texts for fact in text if _stems(fact)):
            words, holders = _stems(fact), {at for at, text in enumerate(texts) if fact in text}
            saying = [
                turn["turn"]
                for turn, stems in said
                if holders.intersection(held.get(turn["agent"], ())) and len(words & stems) >= ENOUGH * len(words)
            ]
            about = {"fact": fact, "shared": len(holders) == len(texts), "spoken": bool(saying)}
            rows.append(episode | about | {"heard": bool(shown.intersection(saying))})
    return Frame(pd.DataFrame(rows, columns=COLUMNS))


def sharing(result: Run) -> Frame:
    """By condition, the share of the facts that were spoken and heard: of those that all held, and of the others."""
    found = facts(result)
    kinds = found.assign(facts=found.shared.map({True: "shared", False: "unshared"}))
    return Frame(kinds.groupby(["condition", "facts"], as_index=False)[["spoken", "heard"]].mean())
