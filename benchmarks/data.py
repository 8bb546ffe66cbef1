"""How long loading takes, for each format. Run: python benchmarks/data.py"""

import random
import tempfile
import time
from pathlib import Path

import pandas as pd

from mootlab.tasks.data import DataSpec, load_items
from mootlab.tasks.items import write_items

SIZES, TARGET_SECONDS = (100, 100_000), 5


def table(size: int) -> pd.DataFrame:
    """Half numeric and half multiple-choice questions, of about 250 characters."""
    rng = random.Random(0)
    words = [f"w{number}" for number in range(5000)]
    rows = [
        {
            "id": f"q{number}",
            "question": " ".join(rng.choices(words, k=43)),
            "answer": rng.choice("ABCD") if number % 2 else str(number),
            "choices": rng.sample(words, 4) if number % 2 else None,
        }
        for number in range(size)
    ]
    return pd.DataFrame(rows)


def files(frame: pd.DataFrame, folder: Path) -> list[Path]:
    frame.to_json(folder / "q.jsonl", orient="records", lines=True)
    frame.to_json(folder / "q.json", orient="records", indent=2)
    frame.to_parquet(folder / "q.parquet")
    frame.to_csv(folder / "q.csv", index=False)
    frame.to_excel(folder / "q.xlsx", index=False)
    write_items(load_items(DataSpec(path=str(folder / "q.jsonl"))), folder / "saved.parquet")
    return sorted(folder.iterdir())


def main() -> None:
    print(f"{'file':15}{'items':>8}{'wall s':>8}{'CPU s':>8}  target")
    for size in SIZES:
        with tempfile.TemporaryDirectory() as folder:
            for file in files(table(size), Path(folder)):
                wall, cpu = time.perf_counter(), time.process_time()
                count = len(load_items(DataSpec(path=str(file))))
                wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
                target = f"under {TARGET_SECONDS} s" if size == SIZES[-1] else ""
                print(f"{file.name:15}{count:>8,}{wall:>8.3f}{cpu:>8.3f}  {target}", flush=True)


if __name__ == "__main__":
    main()
