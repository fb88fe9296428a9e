"""A dataclass of options, such as the selection, stands for all of them in a command's parameters."""

from __future__ import annotations

import dataclasses
import inspect
from collections.abc import Callable
from typing import Any, get_type_hints


def with_groups_expanded(command: Callable[..., None]) -> Callable[..., None]:
    """Returns the command as typer needs it, with one parameter for each option."""
    groups: dict[str, Any] = {
        name: kind for name, kind in _hints(command).items() if dataclasses.is_dataclass(kind)
    }

    def gathering(**given: Any) -> None:
        for name, group in groups.items():
            given[name] = group(**{one.name: given.pop(one.name) for one in _parameters(group)})
        command(**given)

    parameters = [
        parameter
        for one in _parameters(command)
        for parameter in (_parameters(groups[one.name]) if one.name in groups else [one])
    ]
    gathering.__doc__ = command.__doc__
    gathering.__annotations__ = {one.name: one.annotation for one in parameters}
    gathering.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return gathering


def _parameters(function: Callable[..., object]) -> list[inspect.Parameter]:
    hints = _hints(function)
    return [
        one.replace(annotation=hints[one.name], kind=one.KEYWORD_ONLY)
        for one in inspect.signature(function).parameters.values()
    ]


def _hints(function: Callable[..., object]) -> dict[str, Any]:
    return get_type_hints(function, include_extras=True)
