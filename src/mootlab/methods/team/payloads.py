"""Payload referencing: an agent passes on a block of code by citing it, and pays no tokens to write it again."""

import re
from collections.abc import Callable

_BLOCK = re.compile(r"(?<!`)(`{3,}+).+?\1", re.S)
_CITATION = re.compile(r"<payload[ _]?(\d{1,9})\s*/?>")


class Payloads:
    """The blocks that have reached one agent, numbered from 1."""

    def __init__(self) -> None:
        self._blocks: dict[str, int] = {}

    def marked(self, text: str, mark: Callable[..., str]) -> str:
        def numbered(found: re.Match[str]) -> str:
            return mark(number=self._blocks.setdefault(found[0], len(self._blocks) + 1), block=found[0])

        return _BLOCK.sub(numbered, text)

    def expanded(self, text: str) -> str:
        blocks = {number: block for block, number in self._blocks.items()}

        def cited(found: re.Match[str]) -> str:
            if int(found[1]) not in blocks:
                raise ValueError(f"there is no payload {found[1]}; the highest is {len(blocks)}")
            return blocks[int(found[1])]

        return _CITATION.sub(cited, text) if blocks else text
