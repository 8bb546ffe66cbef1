"""How a fork departs from the episode that it replays."""

from pydantic import NonNegativeInt

from mootlab.options import Options


class Edits(Options):
    item: str
    of: str = ""  # the condition whose episode this is, and whose tools' results it keeps
    replace: dict[str, str] = {}  # turn id -> the text that stands in for its reply
    drop: list[str] = []  # turns that are never said
    resample: NonNegativeInt = 0  # other than 0: the calls that follow the position `after` get new seeds
    after: tuple[int, ...] = ()

    def salt(self, position: tuple[int, ...]) -> tuple[int, ...]:
        return (self.resample,) if self.resample and follows(position, self.after) else ()


def follows(position: tuple[int, ...], other: tuple[int, ...]) -> bool:
    """Positions alternate between steps, which follow one another, and branches, which do not."""
    for depth, (mine, theirs) in enumerate(zip(position, other, strict=False)):
        if mine != theirs:
            return depth % 2 == 0 and mine > theirs
    return False


NO_EDITS = Edits(item="")
