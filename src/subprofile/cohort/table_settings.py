"""How a cohort's files are read."""

from typing import Literal

from subprofile.section import Section


class TableSettings(Section):
    """The `table` section: how the participants table is understood."""

    control: str = "HC"
    columns: dict[str, str] = {}
    features: list[str] | None = None
    scan_pattern: str | None = None
    decimal: Literal[".", ","] | None = None
