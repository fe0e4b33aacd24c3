"""Reports, and comparisons of them."""

import html
import json
import os
from collections.abc import Sequence
from typing import Any

from tenscope import _core
from tenscope._errors import InvalidInput
from tenscope._model import PathLike
from tenscope._options import checking


def _framed(page: str) -> str:
    """A frame keeps the page's style and scripts apart from the notebook's."""
    style = "width: 100%; height: 720px; border: 0; resize: vertical"
    return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{html.escape(page)}"></iframe>'


class Report:
    """What a sweep or a session found. It prints as text, and draws itself in a notebook."""

    def __init__(self, native: _core.Report) -> None:
        self._native = native

    @staticmethod
    def load(path: PathLike) -> "Report":
        """Reads one that was saved as JSON."""
        return Report(_core.Report.load(path))

    @staticmethod
    def from_json(text: str) -> "Report":
        return Report(_core.Report.from_json(text))

    def save(self, path: PathLike) -> None:
        """In the format of the ending: .json, .txt, .html, .md, .csv, .ops.csv or .trace.json."""
        self._native.save(path)

    def to_dict(self) -> dict[str, Any]:
        """The fields of the JSON report, with every sample and row."""
        fields: dict[str, Any] = json.loads(self._native.to_json(True))
        return fields

    def to_json(self) -> str:
        return self._native.to_json(False)

    def to_text(self, by: str | None = None, rows: int | None = None) -> str:
        """`by` adds each result's breakdown by "op", "layer", "kind" or "line"."""
        return self._native.to_text(by, rows)

    def to_markdown(self) -> str:
        return self._native.to_markdown()

    def to_html(self) -> str:
        return self._native.to_html()

    def __repr__(self) -> str:
        return self.to_text().rstrip("\n")

    def _repr_html_(self) -> str:
        return _framed(self.to_html())

    def __reduce__(self) -> tuple[Any, tuple[str]]:
        return Report.from_json, (self._native.to_json(True),)


class Comparison:
    """`gate` is "none", "passed", "failed" or "too_noisy", and `reasons` say why it is so."""

    def __init__(self, native: _core.Comparison) -> None:
        self._native = native
        self.gate: str = native.gate
        self.reasons: list[str] = native.reasons
        self.changes: list[_core.Change] = native.changes

    def to_markdown(self) -> str:
        return self._native.to_markdown()

    def to_html(self) -> str:
        return self._native.to_html()

    def __repr__(self) -> str:
        return self._native.to_text().rstrip("\n")

    def _repr_html_(self) -> str:
        return _framed(self.to_html())


Side = Report | PathLike | Sequence[Report | PathLike]


def _reports_of(side: Side) -> list[_core.Report]:
    if isinstance(side, Report):
        return [side._native]
    if isinstance(side, str | os.PathLike):
        return _core.load_reports(side)
    if not isinstance(side, Sequence):
        raise InvalidInput(f"a side is a report, a path or a list, not {type(side).__name__}")
    return [report for item in side for report in _reports_of(item)]


def compare(
    old: Side,
    new: Side,
    *,
    fail_above: float | None = None,
    fail_memory_above: float | None = None,
    fail_flops_above: float | None = None,
    fail_p99_above: float | None = None,
    fail_accuracy_loss: float | None = None,
    as_model: str = "",
) -> Comparison:
    """Each side is a report, a file or a folder, or a list of those for repeated runs.

    The thresholds are in percent, and for accuracy in points, as those of `profile_models compare`.
    """
    limits = fail_above, fail_memory_above, fail_flops_above, fail_p99_above, fail_accuracy_loss
    with checking(thresholds=limits):
        options = _core.CompareOptions(*limits)
    return Comparison(_core.compare(_reports_of(old), _reports_of(new), options, as_model))
