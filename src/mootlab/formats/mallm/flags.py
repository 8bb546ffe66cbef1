"""Flags as MALLM's scripts take them: --name=value, --name value, --switch, --noswitch, and lists in brackets."""

import re
from collections.abc import Sequence
from typing import Any, get_origin

from mootlab.errors import InputError, unknown
from mootlab.options import Options


def parse_flags[T: Options](kind: type[T], words: Sequence[str], command: str) -> T:
    """No message repeats a value, since one may be a key. Words before the first flag fill the fields in order."""
    fields, left = kind.model_fields, list(words)
    given: dict[str, Any] = {}
    for name in [name for name, field in fields.items() if field.is_required()]:
        if left and not left[0].startswith("--"):
            given[name] = left.pop(0)
    while left:
        flag, equals, value = left.pop(0).partition("=")
        if not re.fullmatch(r"--[\w-]+", flag):
            raise InputError(f"{command}: word {len(words) - len(left)} is no flag. Quote a value that has spaces.")
        name = flag[2:].replace("-", "_")
        if name not in fields and name.removeprefix("no").lstrip("_") in fields:
            name, equals, value = name.removeprefix("no").lstrip("_"), "=", "false"
        if name not in fields:
            raise InputError(f"{command}: {unknown('flag', name, fields)}")
        if not equals:
            has_value = bool(left) and not left[0].startswith("--")
            if not has_value and fields[name].annotation is not bool:
                raise InputError(f"{command}: {flag} needs a value.")
            value = left.pop(0) if has_value else "true"
        if get_origin(fields[name].annotation) is list:
            given[name] = given.get(name, []) + ([value] if name == "set" else re.findall(r"[^\s,'\"\[\]()]+", value))
        elif value == "None":
            given.pop(name, None)
        else:
            given[name] = value
    return kind.parse(given, command)


def describe_flags(kind: type[Options]) -> str:
    """Each flag with its default."""
    return "\n".join(
        f"  --{name}={'(required)' if field.is_required() else field.default}"
        for name, field in kind.model_fields.items()
    )
