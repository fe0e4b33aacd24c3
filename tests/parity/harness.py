"""Runs profile_models and keeps the score."""

import json
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from huggingface_hub.errors import LocalEntryNotFoundError, RepositoryNotFoundError
from safetensors.torch import load_file, save_file
from torch_models import logits_of

TOLERANCE = 1e-4
ONCE = ["--warmup", 0, "--iterations", 1]
# The kernel set and the mode.
TUNED = ("tuned", "planned")
PLANNED = [TUNED, ("blas", "planned")]
EVERY_WAY = [*PLANNED, ("tuned", "eager"), ("blas", "eager")]


@dataclass
class Score:
    passed: int = 0
    failed: int = 0
    skipped: int = 0

    def record(self, name: str, ok: bool, detail: str) -> None:
        print(f"{'ok  ' if ok else 'FAIL'} {name}: {detail}")
        self.passed += bool(ok)
        self.failed += not ok

    def skip(self, name: str, reason: str) -> None:
        print(f"skip {name}: {reason}")
        self.skipped += 1


@dataclass
class Subject:
    """A PyTorch model, and what profile_models is told to make the same one."""

    reference: torch.nn.Module
    model: str
    weights: Path

    def flags(self) -> list:
        return ["--model", self.model, "--weights", self.weights]


@dataclass
class Check:
    """What one check works with. Its folder is removed afterwards."""

    name: str
    program: Path
    folder: Path
    score: Score

    def record(self, what: str, ok: bool, detail: str) -> None:
        self.score.record(f"{self.name}, {what}", ok, detail)

    def skip(self, reason: str) -> None:
        self.score.skip(self.name, reason)

    def profile(self, *flags) -> dict:
        """The result of a run with one configuration."""
        command = [str(word) for word in (self.program, *flags, "--json", "-")]
        run = subprocess.run(command, capture_output=True, text=True, timeout=600)
        if run.returncode != 0:
            raise RuntimeError(f"exit status {run.returncode}: {run.stderr.strip()}")
        (result,) = json.loads(run.stdout)["results"]
        return result

    def logits(self, subject: Subject, shape: tuple[int, int, int], ways=PLANNED) -> None:
        """Compares logits on random input, whose `shape` is the batch, height and width."""
        torch.manual_seed(0)
        images = torch.randn(shape[0], 3, *shape[1:])
        expected = logits_of(subject.reference, images).double()
        parameters = sum(tensor.numel() for tensor in subject.reference.parameters())
        source, output = self.folder / "input.safetensors", self.folder / "output.safetensors"
        save_file({"input": images}, source)
        for kernels, mode in ways:
            output.unlink(missing_ok=True)
            flags = [*subject.flags(), *ONCE, "--input", source, "--save-output", output]
            flags += ["--kernels", kernels, *(["--eager"] if mode == "eager" else [])]
            result = self.profile(*flags)
            actual = load_file(output)["output"].double()
            ran = (result["kernels"], result["mode"], result["parameters"], actual.shape)
            asked = (kernels, mode, parameters, expected.shape)
            if ran != asked:
                raise RuntimeError(f"expected {asked}, but got {ran}")
            error = float((actual - expected).norm() / expected.norm())
            what = f"batch {shape[0]} of {shape[1]}x{shape[2]}, {kernels} {mode}"
            self.record(what, error <= TOLERANCE, f"error {error:.1e}")


def run_checks(program: Path, checks: dict, words: Sequence[str]) -> int:
    """Runs all, or those whose names hold one of `words`. Gives the exit status."""
    score = Score()
    for name, function in checks.items():
        if words and not any(word in name for word in words):
            continue
        with tempfile.TemporaryDirectory(prefix="tenscope-parity-") as folder:
            try:
                function(Check(name, program, Path(folder), score))
            except (LocalEntryNotFoundError, RepositoryNotFoundError) as error:
                score.skip(name, f"the model cannot be downloaded. {str(error).splitlines()[0]}")
            except Exception as error:
                score.record(name, False, f"{type(error).__name__}: {error}")
    print(f"{score.passed} passed, {score.failed} failed, {score.skipped} skipped")
    return 0 if score.passed and not score.failed else 1
