"""Rendering offline pages. Every value is escaped, since labels are typed by users."""

import base64
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined


def data_uri(content: bytes, media_type: str = "image/png") -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("subprofile.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["data_uri"] = data_uri
    return environment


def render(template: str, /, **values: Any) -> str:
    """A page from `templates/`. Those that extend `base.html` need `simulated`."""
    return _environment().get_template(template).render(**values)
