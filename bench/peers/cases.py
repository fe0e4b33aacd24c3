"""A case of the comparison, and its files, which are made once and kept."""

import hashlib
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from single_ops import SINGLE_OPS
from subjects import has_named_inputs

HERE = Path(__file__).resolve().parent
RECIPE = (
    HERE / "export.py",
    HERE / "export_int8.py",
    HERE / "subjects.py",
    HERE / "requirements.txt",
    HERE / "../../tests/support/torch_models.py",
)
FAMILIES = [HERE / f"../../tests/parity/shipped_{part}.py" for part in ("families", "models")]


class Absent(Exception):
    """Why a contestant has no figure for a case."""


def last_line(text: str, status: int) -> str:
    lines = text.strip().splitlines()
    if status < 0 or not lines:
        return f"it ended with {'signal' if status < 0 else 'status'} {abs(status)}"
    return lines[-1]


def write_whole(path: Path, write: Callable[[Path], object]) -> None:
    """Only whole files enter the cache, and any that go with this one come before it."""
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        write(Path(folder, path.name))
        for made in sorted(Path(folder).iterdir(), key=lambda made: made.name == path.name):
            os.replace(made, path.with_name(made.name))


@dataclass(frozen=True)
class Case:
    model: str
    batch: int
    threads: int
    cache: Path
    photos: Path | None = None  # set for int8

    def __str__(self) -> str:
        return f"{self.model}, batch {self.batch}, {self.threads} thread{'s'[: self.threads - 1]}"

    @property
    def inputs_suffix(self) -> str:
        return ".inputs" if has_named_inputs(self.model) else ".images"

    def files(self, *suffixes: str) -> list[Path]:
        """The files of those kinds, exported if they are not in the cache."""
        script, photos = ("export_int8.py", [self.photos]) if self.photos else ("export.py", [])
        sources = [*RECIPE, *(folder / "labels.csv" for folder in photos)]
        if has_named_inputs(self.model):
            script = "export_named.py"
            graphs = [HERE / "single_ops.py"] if self.model in SINGLE_OPS else FAMILIES
            sources += [HERE / script, *graphs]
        recipe = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
        folder = self.cache / recipe[:12] / self.model
        by_batch = (self.inputs_suffix, ".logits", *([] if self.photos else [".onnx"]))
        paths = [
            folder / f"{self.batch if suffix in by_batch else 'model'}{suffix}"
            for suffix in suffixes
        ]
        if missing := [path for path in paths if not path.exists()]:
            folder.mkdir(parents=True, exist_ok=True)
            print(f"{self.model}: making", *(path.name for path in missing), file=sys.stderr)
            command = [sys.executable, HERE / script, self.model, self.batch, *photos, *missing]
            done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
            if done.returncode:
                raise Absent(f"the export failed: {last_line(done.stderr, done.returncode)}")
        return paths
