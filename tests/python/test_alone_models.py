"""Running and profiling models, with NumPy alone."""

import asyncio
import gc
import json
import multiprocessing
import os
import pickle
import signal
import tempfile
import threading
import unittest
import weakref
from pathlib import Path

import numpy as np

import tenscope

FIXTURES = Path(__file__).resolve().parents[1] / "fixtures"
TINY = FIXTURES / "models/resnet_basic"
QUICK = {"batch_sizes": 1, "input_sizes": 16, "iterations": 6, "warmup": 0}


def stored(file, name):
    """By the format's own description, and not by our reader."""
    raw = (FIXTURES / "models" / file).read_bytes()
    start = 8 + int.from_bytes(raw[:8], "little")
    entry = json.loads(raw[8:start])[name]
    begin, end = entry["data_offsets"]
    values = np.frombuffer(
        raw[start + begin : start + end], {"F16": "<f2", "F32": "<f4"}[entry["dtype"]]
    )
    values = values.astype(np.float32).reshape(entry["shape"])
    values.flags.writeable = False
    return values


X = stored("inputs.safetensors", "16x16")
LOGITS = stored("logits.safetensors", "resnet_basic/16x16")


def work_in_child():
    return tenscope.load_model(TINY, threads=2).run(X), tenscope.profile(TINY, **QUICK)


class Arrays(unittest.TestCase):
    def test_a_run_gives_pytorchs_logits_for_any_layout(self):
        model = tenscope.load_model(TINY)
        for x in X, np.asfortranarray(X), np.repeat(X, 2, axis=3)[..., ::2]:
            np.testing.assert_allclose(model.run(x), LOGITS, atol=1e-4)
        np.testing.assert_allclose(model.run(input=X), model.run({"input": X}))

    def test_out_is_written_in_place_and_a_result_outlives_its_model(self):
        out = np.zeros_like(LOGITS)
        model = tenscope.load_model(TINY)
        result = model.run(X)
        self.assertIs(model.run(X, out=out), out)
        del model
        gc.collect()
        self.assertTrue(result.flags.writeable and not result.flags.owndata)
        np.testing.assert_array_equal(result, out)

    def test_dlpack_shares_memory_with_numpy_and_lets_go_of_it(self):
        for dtype in "float32", "float16", "int32", "int64", "int8", "uint8", "bool":
            array = np.arange(24).reshape(4, 6).astype(dtype)[1:, ::2].T
            alive = weakref.ref(array)
            tensor = tenscope._core.Tensor(array)
            back = np.from_dlpack(tensor)
            self.assertEqual(back.__array_interface__, array.__array_interface__)
            tensor.__dlpack__()  # which nobody consumes
            del array, tensor
            self.assertIsNotNone(alive())
            del back
            self.assertIsNone(alive())
        self.assertFalse(np.from_dlpack(tenscope._core.Tensor(X)).flags.writeable)

    def test_errors_have_types_and_name_the_cause(self):
        model = tenscope.load_model(TINY)
        for call, cause in [
            (lambda: model.run(X.astype(float)), "holds float64"),
            (lambda: model.run(X[:, ::-1]), "negative"),
            (lambda: model.run(X[0]), "batch, 3, height, width"),
            (lambda: model.run([1.0]), "not list"),
            (lambda: model.run(X, X), "an array for each"),
            (lambda: model.run(X, out=LOGITS), "const memory"),
            (lambda: tenscope.load_model("resnet19"), "did you mean resnet18"),
            (lambda: tenscope.load_model(os.fsdecode(b"\xff.onnx")), "\ufffd.onnx"),
            (lambda: tenscope.profile(3), "not int"),
            (lambda: tenscope.profile(TINY, batch_sizes=1.5), "batch_sizes="),
            (lambda: tenscope.load_model(TINY, seed=-1), "seed=-1"),
            (lambda: tenscope.profile(TINY, data=5), "DataLoader"),
            (lambda: tenscope.profile(TINY, data=[]), "no samples"),
            (lambda: tenscope.profile(TINY, data=[X, X[..., :8]]), "the first was"),
        ]:
            with self.subTest(cause), self.assertRaisesRegex(tenscope.InvalidInput, cause):
                call()
        with self.assertRaises(tenscope.Unavailable):
            tenscope.load_model(TINY, precision="bf16")
        with self.assertRaises(MemoryError):
            model.run(np.broadcast_to(X[:1], (1 << 28, *X.shape[1:])))

    def test_pixels_and_bytes_are_prepared_alike(self):
        model = tenscope.load_model(TINY)
        file = FIXTURES / "images/decode/rgb_8.png"
        _, width, height, rest = file.with_suffix(".png.ppm").read_bytes().split(maxsplit=3)
        rgb = np.frombuffer(rest[4:], np.uint8).reshape(int(height), int(width), 3)
        expected = model.preprocess(file.read_bytes())
        self.assertEqual(expected.shape, (1, 3, 224, 224))
        padded = np.pad(rgb, [(0, 0), (0, 7), (0, 1)])[:, :-7]
        for pixels, bgr in (rgb, False), (rgb[..., ::-1], True), (padded, False):
            np.testing.assert_array_equal(model.preprocess(pixels, bgr=bgr), expected)


class Sweeps(unittest.TestCase):
    def test_batches_are_scored_and_the_verdict_names_the_best(self):
        right = LOGITS.argmax(1)
        batches = [(X, right), {"input": X, "label": (right + 1) % LOGITS.shape[1]}]
        models = {"one": TINY, "two": tenscope.load_model(FIXTURES / "models/resnet_bottleneck")}
        report = tenscope.profile(models, data=iter(batches), rates=500, **QUICK)
        first = report.to_dict()["results"][0]
        self.assertEqual((first["model"], first["load"]["rate"]), ("one", 500))
        self.assertEqual(first["accuracy"]["samples"], 2 * len(X))
        self.assertEqual(first["accuracy"]["top1_percent"], 50)
        self.assertIn("Most accurate", str(report))
        self.assertNotIn("tenscope-", report.to_json())

    def test_sizes_that_are_asked_for_replace_those_of_the_inputs(self):
        sizes = np.array([16, 24])
        fields = tenscope.profile(TINY, inputs=X, **QUICK | {"input_sizes": sizes}).to_dict()
        self.assertEqual([it["inputs"][0]["shape"][3] for it in fields["results"]], [16, 24])

    def test_scales_from_batches_serve_an_int8_model(self):
        with tempfile.TemporaryDirectory() as folder:
            tenscope.load_model(TINY).save_scales([X], Path(folder, "scales.json"))
            model = tenscope.load_model(TINY, precision="int8", scales=Path(folder, "scales.json"))
        self.assertTrue(0 < np.abs(model.run(X) - LOGITS).max() < 0.1 * np.abs(LOGITS).max())

    def test_reports_are_saved_compared_pickled_and_drawn(self):
        report = tenscope.profile(TINY, label='"><script>', **QUICK)
        with tempfile.TemporaryDirectory() as folder:
            report.save(Path(folder, "report.json"))
            comparison = tenscope.compare(folder, report, fail_flops_above=0)
        self.assertEqual((comparison.gate, comparison.changes[0].verdict), ("passed", "unchanged"))
        self.assertEqual(pickle.loads(pickle.dumps(report)).to_dict(), report.to_dict())
        for page in report._repr_html_(), comparison._repr_html_():
            self.assertEqual(page.count("<"), 2)  # the frame's own

    def test_ctrl_c_ends_a_sweep_and_keeps_its_results(self):
        # A shell starts its background jobs with SIGINT ignored.
        inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
        self.addCleanup(signal.signal, signal.SIGINT, inherited)
        # The timer's thread can only fire if the sweep lets go of the GIL.
        timer = threading.Timer(5, os.kill, (os.getpid(), signal.SIGINT))
        timer.start()
        self.addCleanup(timer.cancel)
        with self.assertRaises(KeyboardInterrupt) as caught:
            tenscope.profile(TINY, rates=[1000, 0.001], **QUICK)
        self.assertEqual(caught.exception.report.to_dict()["results"][0]["load"]["rate"], 1000)

    def test_it_runs_in_a_child_process(self):
        work_in_child()
        for method in "fork", "spawn":
            with self.subTest(method), multiprocessing.get_context(method).Pool(1) as pool:
                logits, report = pool.apply_async(work_in_child).get(120)
                np.testing.assert_allclose(logits, LOGITS, atol=1e-4)
                self.assertEqual(report.to_dict()["results"][0]["parameters"], 21467)

    def test_scopes_nest_as_blocks_and_decorators(self):
        model = tenscope.load_model(TINY)

        @tenscope.scope
        def answer():
            with tenscope.scope("read", tag="io"):
                pass
            return model.run(X)

        @tenscope.scope("later")
        async def later():
            await asyncio.sleep(0.02)

        answer()
        with tenscope.Profiler("app") as profiler:
            answer(), answer(), asyncio.run(later())
            with self.assertRaises(KeyError), tenscope.scope("fails"):
                raise KeyError
        answer()
        result = profiler.report().to_dict()["results"][0]
        scopes = [(s["name"].split(".")[-1], s["depth"], s["calls"]) for s in result["scopes"]]
        self.assertEqual(
            scopes, [("answer", 0, 2), ("read", 1, 2), ("later", 0, 1), ("fails", 0, 1)]
        )
        self.assertGreaterEqual(result["scopes"][2]["total_ms"], 19)
        self.assertEqual(result["ops"][-1]["calls"], 2)
