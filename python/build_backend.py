"""scikit-build-core's build, after which auditwheel puts the linked libraries into the wheel."""

import subprocess
import sys
import tempfile
from pathlib import Path

from scikit_build_core import build

build_sdist = build.build_sdist
get_requires_for_build_sdist = build.get_requires_for_build_sdist
get_requires_for_build_wheel = build.get_requires_for_build_wheel
prepare_metadata_for_build_wheel = build.prepare_metadata_for_build_wheel


def build_wheel(
    wheel_directory: str,
    config_settings: dict[str, list[str] | str] | None = None,
    metadata_directory: str | None = None,
) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        plain = Path(scratch, build.build_wheel(scratch, config_settings, metadata_directory))
        repaired = Path(scratch, "repaired")
        repair = [sys.executable, "-m", "auditwheel", "repair", "--wheel-dir", str(repaired)]
        subprocess.run([*repair, str(plain)], check=True)
        (wheel,) = repaired.iterdir()
        Path(wheel_directory, wheel.name).write_bytes(wheel.read_bytes())
        return wheel.name
