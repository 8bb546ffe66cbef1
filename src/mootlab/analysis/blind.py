"""How far a model gets without reading the question: it copies the peer that looks most likely to be right."""

import json

import pandas as pd

FOLDS, ROWS_PER_TREE = 5, 10_000


def blind_scores(peers: pd.DataFrame, agreement: bool = False) -> pd.Series:
    """By episode, the score of the peer chosen from confidence, order and name alone.

    `peers` has a row for each peer, in speaking order. `agreement` adds the size of its side and the length of its
    reasoning. The forest never predicts a cluster that it was fitted on. Where the run has protocols without a control,
    it is fitted on those only, so that a control shows what the shortcut is worth once it is broken.
    """
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.model_selection import GroupKFold

    if peers.cluster.nunique() < 2:
        return pd.Series(dtype=float)
    features, chances = _features(peers, agreement), pd.Series(0.0, peers.index)
    plain = ~peers.protocol.str.contains(r"\+")
    for fitted, held in GroupKFold(min(FOLDS, peers.cluster.nunique())).split(peers, groups=peers.cluster):
        rows = fitted[plain.iloc[fitted]] if plain.iloc[fitted].any() else fitted
        forest = RandomForestClassifier(
            30, min_samples_leaf=3, max_features=0.5, max_samples=min(len(rows), ROWS_PER_TREE), random_state=0
        )
        forest.fit(features.iloc[rows], peers.right.iloc[rows])
        chances.iloc[held] = forest.predict_proba(features.iloc[held]) @ forest.classes_
    # Tied peers share the choice, so that the order of the rows decides nothing.
    best = chances >= chances.groupby(peers.episode).transform("max") - 1e-9
    return peers[best].groupby("episode").score.mean()


def _features(peers: pd.DataFrame, agreement: bool) -> pd.DataFrame:
    stated = peers.groupby("episode").confidence
    features = pd.DataFrame(
        {
            "confidence": peers.confidence,
            "rank": stated.rank(),
            "highest": stated.transform("max"),
            "lowest": stated.transform("min"),
            "position": stated.cumcount(),
            "name": pd.factorize(peers.agent, sort=True)[0],
        }
    )
    if agreement:
        features["side"] = peers.groupby(["episode", "answer"]).answer.transform("size")
        features["style"] = [len(json.loads(text)["reasoning"]) for text in peers.text]
    return features
