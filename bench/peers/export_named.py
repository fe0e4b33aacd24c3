"""export_named.py MODEL BATCH FILE...: writes the files of a shipped family, or of a single op.

Their inputs are safetensors, and the result to compare with is ONNX Runtime's first output.
"""

import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy
from cases import write_whole
from runtimes import RUNTIMES, Job
from safetensors.numpy import save_file
from single_ops import SINGLE_OPS, graph_of


def export_family(name: str, path: Path) -> dict[str, Any]:
    """With every size fixed, which lets ONNX Runtime fold the most."""
    from onnx_families import EXPORTERS
    from shipped_families import shipped_file, shipped_inputs

    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        made = shipped_file(name, EXPORTERS[0], True, Path(folder), fixed=True)
        write_whole(path, lambda to: shutil.copyfile(made, to))
    return {key: value.numpy() for key, value in shipped_inputs(name, True, 1).items()}


def main() -> None:
    name, batch, first, *_ = sys.argv[1:]
    path = Path(first).with_name(f"{batch}.onnx")
    if name in SINGLE_OPS:
        model, inputs = graph_of(name)
        write_whole(path, lambda to: to.write_bytes(model.SerializeToString()))
    else:
        inputs = export_family(name, path)
    _, load = RUNTIMES["onnxruntime"]()
    result = numpy.asarray(load(Job(name, path, inputs, 1))(), numpy.float32)
    write_whole(path.with_suffix(".inputs"), partial(save_file, inputs))
    write_whole(path.with_suffix(".logits"), result.tofile)


if __name__ == "__main__":
    main()
