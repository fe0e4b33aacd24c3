"""An int8 contestant's outputs against fp32's, and against the labels."""

from pathlib import Path
from typing import Any

import numpy
from cases import Case
from subjects import TOKENS


def embeddings(hidden_states: Any) -> Any:
    means = hidden_states.mean(axis=1)
    return means / numpy.linalg.norm(means, axis=1, keepdims=True)


def score(case: Case, outputs: Path) -> str:
    """Top-1 and agreement, or MiniLM's least cosine."""
    (expected,) = case.files(".expected")
    got, want = (numpy.fromfile(path, numpy.float32) for path in (outputs, expected))
    if case.model == "minilm":
        got, want = (embeddings(each.reshape(-1, TOKENS, 384)) for each in (got, want))
        return f"{(got * want).sum(axis=1).min():.4f}"
    labels = numpy.fromfile(case.files(".labels")[0], numpy.int64)
    got, want = (each.reshape(len(labels), -1).argmax(axis=1) for each in (got, want))
    return f"{100 * (got == labels).mean():.1f}, {100 * (got == want).mean():.1f}"
