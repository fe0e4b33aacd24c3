"""A runtime at work on one case, in a process of its own. worker.py describes what is said."""

import ctypes
import math
import os
import re
import signal
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import numpy
from cases import HERE, Absent, Case, last_line
from subjects import BUILT_IN

MOST_RELATIVE_ERROR = 1e-4
PR_SET_PDEATHSIG = 1


@dataclass(frozen=True)
class Entrant:
    title: str
    suffix: str  # of the file that it loads
    command: tuple[str, ...]
    variant: str = ""


def peer(title: str, suffix: str, runtime: str) -> Entrant:
    variant = runtime.partition(":")[2].replace("_", " ")
    return Entrant(title, suffix, (sys.executable, str(HERE / "worker.py"), runtime), variant)


PEERS = {
    "onnxruntime": [peer("ONNX Runtime", ".onnx", "onnxruntime")],
    "openvino": [peer("OpenVINO", ".onnx", name) for name in ("openvino", "openvino:pinned")],
    "ncnn": [peer("ncnn", ".param", "ncnn")],
    "pytorch": [
        peer("PyTorch", ".safetensors", name) for name in ("pytorch", "pytorch:channels_last")
    ],
}


def int8_peers(model: str) -> list[list[Entrant]]:
    onnx_runtime = [peer("ONNX Runtime", ".int8.onnx", "onnxruntime")]
    if model in ("vit_b_16", "minilm"):
        onnx_runtime.append(replace(onnx_runtime[0], suffix=".fused.onnx", variant="fused"))
    variants = ("openvino", "openvino:pinned", "openvino:own_precision")
    return [onnx_runtime, [peer("OpenVINO", ".xml", name) for name in variants]]


class Disagrees(Absent):
    """The output is not the reference's."""


def die_with_parent() -> None:
    """A stopped process would never notice that its input has closed."""
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)


class Contestant:
    """Stopped between commands, so that its threads may spin in its turn and in no other's."""

    def __init__(self, entrant: Entrant, case: Case) -> None:
        self.entrant = entrant
        images, self._logits = case.files(case.inputs_suffix, ".logits")
        ours = entrant.title == "tenscope"
        imports = ours and (case.photos or case.model not in BUILT_IN)
        (file,) = case.files(".onnx" if imports else entrant.suffix)
        self._folder = tempfile.TemporaryDirectory()
        self.output = Path(self._folder.name, "output")
        self._log = Path(self._folder.name, "log")
        arguments = [case.model, file, images, self.output, case.batch, case.threads]
        if ours and case.photos and entrant.variant != "fp32":
            arguments += case.files(".calibration")
        # OPENBLAS_NUM_THREADS is for NumPy, which would start a pool that nothing uses.
        threads = {"OMP_NUM_THREADS": str(case.threads), "OPENBLAS_NUM_THREADS": "1"}
        with self._log.open("w") as log:
            self._process = subprocess.Popen(
                [*entrant.command, *map(str, arguments)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                bufsize=0,
                env=os.environ | threads,
                preexec_fn=die_with_parent,
            )
        self._answer()
        self.bare_bytes = self.peak_resident_bytes()
        self.version = self.ask("version")
        self.load_ms = float(self.ask("load"))
        self.relative_error = self._check_output(math.inf if case.photos else MOST_RELATIVE_ERROR)

    def close(self) -> None:
        self._process.kill()
        self._process.communicate()
        self._folder.cleanup()

    def ask(self, command: str) -> str:
        assert self._process.stdin
        self._process.send_signal(signal.SIGCONT)
        self._process.stdin.write(f"{command}\n".encode())
        return self._answer()

    def turn_ms(self, duration_ms: float) -> float:
        """The median of the runs that fill the duration. Of several, the first warms the caches."""
        times_ms = [*map(float, self.ask(f"run {duration_ms}").split())]
        return statistics.median(times_ms[1:] or times_ms)

    def peak_resident_bytes(self) -> int:
        status = Path(f"/proc/{self._process.pid}/status").read_text()
        if not (peak := re.search(r"VmHWM:\s*(\d+) kB", status)):
            raise Absent("this kernel does not give a process's peak resident size")
        return int(peak[1]) * 1024

    def _answer(self) -> str:
        assert self._process.stdout
        if line := self._process.stdout.readline():
            self._process.send_signal(signal.SIGSTOP)
            return line.decode().strip()
        status = self._process.wait()
        raise Absent(last_line(self._log.read_text(errors="replace"), status))

    def _check_output(self, most_error: float) -> float:
        got, want = (numpy.fromfile(path, numpy.float32) for path in (self.output, self._logits))
        if got.size != want.size:
            fault = f"it gives {got.size} logits, not {want.size}"
        else:
            error = float(numpy.linalg.norm(got - want) / numpy.linalg.norm(want))
            if error <= most_error:
                return error
            fault = f"its relative error norm is {error:.1e}, above {most_error:.0e}"
        self.close()
        raise Disagrees(fault)
