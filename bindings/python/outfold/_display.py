"""Results as text and as HTML. Users' text goes through here, so it can drive neither a terminal nor a page."""

import html
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from .errors import in_python_terms

Rows = Sequence[Sequence[str]]

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def _inert(line: str) -> str:
    return _CONTROLS.sub(lambda found: f"\\u{ord(found[0]):04x}", line)


def cell(value: object) -> str:
    return "" if value is None else f"{value:.4g}" if isinstance(value, float) else str(value)


def text(lines: Iterable[str]) -> str:
    return "\n".join(map(_inert, lines))


def aligned(rows: Rows) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def notes(lines: Iterable[str]) -> list[str]:
    return [f"note: {in_python_terms(line)}" for line in lines]


def _tag(name: str, content: str) -> str:
    # The classes keep Jupyter from reading `$...$` as mathematics.
    attributes = 'style="text-align:left" class="tex2jax_ignore mathjax_ignore"'
    return f"<{name} {attributes}>{html.escape(_inert(content))}</{name}>"


def grid(rows: Rows, heads: str = "top") -> str:
    """A table whose headings are along its `top` or its `left`."""
    body = (
        "".join(_tag("td" if (top if heads == "top" else left) else "th", value) for left, value in enumerate(row))
        for top, row in enumerate(rows)
    )
    return "<table>" + "".join(f"<tr>{row}</tr>" for row in body) + "</table>"


def paragraphs(lines: Iterable[str]) -> str:
    return "".join(_tag("p", line) for line in lines)


def preformatted(lines: Iterable[str]) -> str:
    return f"<pre>{html.escape(text(lines))}</pre>"


def scores(summary: Mapping[str, Any]) -> list[tuple[str, str]]:
    """The headline of a search."""

    def score(key: str) -> str:
        return f"{summary['metric']} {cell(summary[key]) or 'undefined'}"

    is_nested = "nested" in summary["scores"]
    nested = score("nested_score") if is_nested else "off"
    if summary["nested_interval"]:
        nested += " (95% interval {} to {})".format(*map(cell, summary["nested_interval"]))
    rows = [("Nested score", nested)]
    if "test" in summary["scores"]:
        rows.append(("Test score", score("test_score")))
    rows.append(("Winner", summary["best"]))
    if summary["n_variants"] > 1:
        rows.append(("Selection score", f"{score('cv_score')} (the best of {summary['n_variants']}, so optimistic)"))
    elif not is_nested:
        rows.append(("Cross-validation", score("cv_score")))
    sizes = "{n_observations} rows, {n_samples} samples, {n_units} units, {n_features} features, {n_folds} folds"
    return [*rows, ("Data", sizes.format_map(summary))]
