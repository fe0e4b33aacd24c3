"""tidy.py BUILD CACHE JOBS FILE...: runs clang-tidy on the files that have not passed as they are.

A pass is remembered under a hash of the file, our headers that it reaches, its compile command,
the settings and the version of clang-tidy.

Each run of clang-tidy spends over a second on the standard headers, so the files that the build
compiles together are checked together. If that fails, each is checked alone.
"""

import functools
import hashlib
import json
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

# From 22 on it skips system headers, which is most of the work for earlier versions.
TIDY = "clang-tidy-22"
CLANG = "clang++-22"
ROOT = Path(__file__).resolve().parent.parent
PCH_SOURCE = ROOT / "cmake/pch.hpp"
PCH_FLAGS = ["-std=c++20", "-DFMT_SHARED"]


@dataclass
class Unit:
    """A source, or those of a unity build's group."""

    sources: list[Path]
    # Include folders and macros. The other flags are for the build's compiler.
    flags: list[str]


def read_units(build: Path) -> list[Unit]:
    units = []
    for entry in json.loads((build / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"].replace("-isystem ", "-isystem"))
        flags = [word for word in words if word.startswith(("-I", "-isystem", "-D"))]
        file = Path(entry["file"])
        names = included_names(file) if file.parent.name == "Unity" else [str(file)]
        units.append(Unit([Path(name).resolve() for name in names], flags))
    return units


@functools.cache
def included_names(file: Path) -> list[str]:
    return re.findall(r'^\s*#\s*include [<"](.+)[>"]', file.read_text(), re.MULTILINE)


def reached_files(source: Path, flags: list[str]) -> list[Path]:
    folders = [Path(flag[2:]) for flag in flags if flag.startswith("-I")]
    reached = [source]
    for file in reached:
        for name in included_names(file):
            candidates = ((folder / name).resolve() for folder in [file.parent, *folders])
            found = next((path for path in candidates if path.is_file()), None)
            if found and found not in reached:
                reached.append(found)
    return reached


def fingerprint(source: Path, flags: list[str], version: bytes) -> str:
    digest = hashlib.sha256(version + " ".join(flags).replace(str(ROOT), "").encode())
    for file in [Path(__file__), ROOT / ".clang-tidy", *reached_files(source, flags)]:
        digest.update(file.read_bytes())
    return digest.hexdigest()


def run_tidy(unit: Unit, pch: str) -> subprocess.CompletedProcess[str]:
    options = [*PCH_FLAGS, "-Wreserved-identifier", "-include-pch", pch, *unit.flags]
    options += [f"-iquote{folder}" for folder in sorted({it.parent for it in unit.sources})]
    with tempfile.NamedTemporaryFile(suffix=".cpp") as joined:
        # Joined as text, since some checks see only the main file. The order is the reverse of the
        # build's, which exposes a file that relies on an earlier one's includes.
        Path(joined.name).write_bytes(b"".join(it.read_bytes() for it in reversed(unit.sources)))
        file = joined.name if len(unit.sources) > 1 else str(unit.sources[0])
        command = [TIDY, "--quiet", f"--config-file={ROOT / '.clang-tidy'}", file, "--", *options]
        return subprocess.run(command, capture_output=True, text=True, check=False)


def main() -> int:
    build, cache, jobs = Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3])
    units = read_units(build)
    flags = {source: unit.flags for unit in units for source in unit.sources}
    version = subprocess.check_output([TIDY, "--version"])
    cache.mkdir(parents=True, exist_ok=True)
    stamps = {}
    for source in (Path(name).resolve() for name in sys.argv[4:]):
        if source in flags:
            stamps[source] = cache / fingerprint(source, flags[source], version)
        else:
            print(f"clang-tidy skips {source.relative_to(ROOT)}, which this build does not compile")
    due = {source for source, stamp in stamps.items() if not stamp.exists()}
    print(f"clang-tidy: {len(stamps) - len(due)} files passed before and have not changed")
    if not due:
        return 0
    for unit in units:
        unit.sources = [source for source in unit.sources if source in due]
        due -= set(unit.sources)

    with tempfile.NamedTemporaryFile(suffix=".pch") as pch, ThreadPoolExecutor(jobs) as pool:
        precompile = [CLANG, *PCH_FLAGS, "-fpch-instantiate-templates", "-x", "c++-header"]
        subprocess.run([*precompile, PCH_SOURCE, "-o", pch.name], check=True)

        def passes(unit: Unit) -> bool:
            run = run_tidy(unit, pch.name)
            if run.returncode == 0:
                for source in unit.sources:
                    stamps[source].touch()
            elif len(unit.sources) > 1:
                print(f"clang-tidy: checking {unit.sources[0].parent} file by file", flush=True)
                alone = [passes(Unit([source], unit.flags)) for source in unit.sources]
                return all(alone)
            else:
                print(run.stdout + run.stderr, flush=True)
            return run.returncode == 0

        return 0 if all(list(pool.map(passes, [it for it in units if it.sources]))) else 1


if __name__ == "__main__":
    sys.exit(main())
