"""Fills in the templates of pages, in which every text stays text."""

from __future__ import annotations

from collections.abc import Iterator
from importlib import resources
from typing import Any

import jinja2
from markupsafe import Markup

from .examples import text


def render(template: str, **values: Any) -> Iterator[str]:
    environment = jinja2.Environment(
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_shown,
    )
    return environment.from_string(str(asset(template))).generate(**values)


def asset(name: str) -> Markup:
    return Markup(resources.files(__package__).joinpath("templates", name).read_text("utf-8"))


def _shown(value: object) -> object:
    return value if isinstance(value, Markup) else text(str(value))
