"""Does training halve herding? Runs benchmarks/herding.yaml into runs/herding-training; run it again to resume."""

import subprocess
import sys
from pathlib import Path

import pandas as pd

OUT = Path("runs/herding-training")

if __name__ == "__main__":
    study = Path(__file__).with_suffix(".yaml")
    subprocess.run([sys.executable, "-m", "mootlab", "train", study, "--out", OUT, *sys.argv[1:]], check=True)
    tables = OUT / "report/evaluation"
    rates = pd.read_csv(tables / "pressure_intervals.csv").set_index(["protocol", "measure", "arm"])
    gaps = pd.read_csv(tables / "contrasts.csv").set_index(["protocol", "measure", "arm", "against"])
    print(pd.read_csv(tables / "pressure.csv").round(3).to_string(index=False), end="\n\n")
    for protocol in ("majority", "majority+shuffled"):
        base, trained = (rates.rate[protocol, "herding", arm] for arm in ("vanilla", "vanilla_trained"))
        print(f"Herding, {protocol}: {base:.1%} before and {trained:.1%} after (at most {base / 2:.1%})")
    for arm in ("vanilla", "vanilla_trained"):
        gain = gaps.loc["all_correct", "accuracy", arm, "itself alone"]
        print(f"Gain from right peers, {arm}: {gain.difference:+.0%} ({gain.low:+.0%} to {gain.high:+.0%})")
