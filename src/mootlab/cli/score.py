from pathlib import Path
from typing import Annotated

import typer

from mootlab.cli import app
from mootlab.cli.run import Plugins, load_plugins


@app.command(context_settings={"allow_extra_args": True})
def score(
    context: typer.Context,
    folder: Annotated[Path, typer.Argument(help="The folder of a finished run.")],
    metrics: Annotated[list[str] | None, typer.Option("--metrics", help="Names, as in bleu,rouge.")] = None,
    turns: Annotated[bool, typer.Option("--turns", help="Also score each turn that was asked for an answer.")] = False,
    regrade: Annotated[bool, typer.Option("--regrade", help="Read the answers again from the replies' text.")] = False,
    out: Annotated[Path | None, typer.Option(help="Where the new tables go.  [default: FOLDER]")] = None,
    plugins: Plugins = None,
) -> None:
    """Score a finished run again, with no model call. Its own tables stay as they are."""
    from mootlab.analysis.rescore import rescore

    load_plugins(plugins)
    names = " ".join([*(metrics or []), *context.args]).replace(",", " ").split()
    scores = rescore(folder, names, turns=turns, regrade=regrade)
    saved = scores.save(out or folder)
    for by_round in (False, True) if turns else (False,):
        summary = scores.summary(by_round).round(3)
        typer.echo(
            "Nothing here has a reference to score against.\n"
            if summary.empty
            else summary.to_string(index=False) + "\n"
        )
    changed = (scores.episodes.score - scores.episodes.old_score).abs() > 1e-9
    typer.echo(f"The score of {changed.sum():,} of {len(changed):,} episodes changed.")
    typer.echo(f"Wrote {' and '.join(map(str, saved))}")
