"""Settings and names that users type: a misspelt one is refused, with a suggestion."""

from collections.abc import Callable
from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from mootlab.errors import InputError, unknown


class Options(BaseModel):
    """Base of every block of settings in a study."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, hide_input_in_errors=True, coerce_numbers_to_str=True, allow_inf_nan=False
    )

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        for key in given if isinstance(given, dict) and cls.model_config["extra"] == "forbid" else ():
            if key not in cls.model_fields:
                raise ValueError(unknown("key", key, cls.model_fields))
        return given

    @classmethod
    def parse(cls, given: Any, where: str) -> Self:
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            raise InputError(f"{where}: {explain(error)}") from None


class Shape(Options):
    """What a reader relies on in another tool's record. Other keys are ignored."""

    model_config = ConfigDict(extra="ignore")


def explain(error: ValidationError) -> str:
    """Pydantic's complaints in one line. The refused values are left out, since one may be a secret."""
    complaints = []
    for found in error.errors():
        place = ".".join(map(str, found["loc"]))
        complaints.append((f"{place}: " if place else "") + found["msg"].removeprefix("Value error, "))
    return "; ".join(complaints)


def module_of(part: object) -> str:
    """Where a method or a part was defined. A method has its `function`, and a partial its `func`."""
    return getattr(getattr(part, "function", None) or getattr(part, "func", part), "__module__", None) or ""


def is_ours(part: object) -> bool:
    """Whether a method or a part comes with Mootlab, so that what it asks for is known."""
    return module_of(part).startswith("mootlab.")


class Registry[T](dict[str, T]):
    """Parts that a study names, and that users can add to."""

    every: ClassVar[list[Registry[Any]]] = []

    def __init__(self, what: str, **parts: T) -> None:
        super().__init__(parts)
        self.what = what
        self._built_in: dict[str, T] = {}  # ours, where the user has put a part of their own
        self.every.append(self)

    def __setitem__(self, name: str, part: T) -> None:
        if is_ours(self.get(name)):
            self._built_in.setdefault(name, self[name])
        super().__setitem__(name, part)

    def withdraw(self, is_gone: Callable[[str], bool]) -> None:
        """Remove the parts whose modules are gone. Any of ours that they had replaced come back."""
        for name in [name for name, part in self.items() if is_gone(module_of(part))]:
            del self[name]
            if name in self._built_in:
                self[name] = self._built_in[name]

    def __missing__(self, name: str) -> T:
        raise InputError(unknown(self.what, name, self))

    def register(self, name: str) -> Callable[[T], T]:
        def add(part: T) -> T:
            self[name] = part
            return part

        return add

    def known(self, name: str) -> str:
        """For use as a field's validator."""
        self[name]
        return name
