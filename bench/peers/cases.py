"""A case of the comparison, and its files, which are made once and kept."""

import hashlib
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
RECIPE = (
    HERE / "export.py",
    HERE / "subjects.py",
    HERE / "requirements.txt",
    HERE / "../../tests/support/torch_models.py",
)


class Absent(Exception):
    """Why a contestant has no figure for a case."""


def last_line(text: str, status: int) -> str:
    lines = text.strip().splitlines()
    if status < 0 or not lines:
        return f"it ended with {'signal' if status < 0 else 'status'} {abs(status)}"
    return lines[-1]


@dataclass(frozen=True)
class Case:
    model: str
    batch: int
    threads: int
    cache: Path

    def __str__(self) -> str:
        return f"{self.model}, batch {self.batch}, {self.threads} thread{'s'[: self.threads - 1]}"

    def files(self, *suffixes: str) -> list[Path]:
        """The files of those kinds, exported if they are not in the cache."""
        recipe = hashlib.sha256(b"".join(path.read_bytes() for path in RECIPE)).hexdigest()
        folder = self.cache / recipe[:12] / self.model
        paths = [
            folder / f"{'model' if suffix in ('.safetensors', '.param') else self.batch}{suffix}"
            for suffix in suffixes
        ]
        if missing := [path for path in paths if not path.exists()]:
            folder.mkdir(parents=True, exist_ok=True)
            print(f"{self.model}: making", *(path.name for path in missing), file=sys.stderr)
            command = [sys.executable, HERE / "export.py", self.model, str(self.batch), *missing]
            done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
            if done.returncode:
                raise Absent(f"the export failed: {last_line(done.stderr, done.returncode)}")
        return paths
