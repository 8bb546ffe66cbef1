"""Settings and names that users type: a misspelt one is refused, with a suggestion."""

from collections.abc import Callable
from typing import Any, Generic, Self, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from mootlab.errors import InputError, unknown

T = TypeVar("T")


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


def explain(error: ValidationError) -> str:
    """Pydantic's complaints in one line. The refused values are left out, since one may be a secret."""
    complaints = []
    for found in error.errors():
        place = ".".join(map(str, found["loc"]))
        complaints.append((f"{place}: " if place else "") + found["msg"].removeprefix("Value error, "))
    return "; ".join(complaints)


def is_ours(part: object) -> bool:
    """Whether a method or a part comes with Mootlab, so that what it asks for is known."""
    return getattr(getattr(part, "func", part), "__module__", "").startswith("mootlab.")


class Registry(dict[str, T], Generic[T]):
    """Parts that a study names, and that users can add to."""

    def __init__(self, what: str, **parts: T) -> None:
        super().__init__(parts)
        self.what = what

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
