"""Temporary folders for exported models and for samples."""

import os
import shutil
import tempfile
import weakref
from pathlib import Path


def _remove(path: Path, owner_pid: int) -> None:
    if os.getpid() == owner_pid:  # a forked child shares the folder
        shutil.rmtree(path, ignore_errors=True)


class ScratchFolder:
    """It lasts as long as this object does."""

    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="tenscope-"))
        weakref.finalize(self, _remove, self.path, os.getpid())
