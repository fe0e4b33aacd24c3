"""PyTorch modules, in one process with PyTorch, ONNX Runtime and Pillow."""

import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import numpy as np
import onnxruntime
import torch
import torchvision
from PIL import Image
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import tenscope

QUICK = {"iterations": 2, "warmup": 0}


class Text(nn.Module):
    def __init__(self):
        super().__init__()
        self.table = nn.Embedding(50, 8)
        self.head = nn.Linear(8, 3)

    def forward(self, ids, mask):
        pooled = (self.table(ids) * mask[..., None]).sum(1)
        return {"logits": self.head(pooled), "pooled": pooled}


class Modules(unittest.TestCase):
    def test_a_torchvision_model_is_reported_under_its_own_layer_names(self):
        module = torchvision.models.resnet18(num_classes=5)
        x = torch.randn(6, 3, 32, 32)
        with torch.no_grad():
            labels = module.eval()(x).argmax(1)
        labels[:2] = (labels[:2] + 1) % 5
        module.train().bn1.eval()
        data = DataLoader(TensorDataset(x, labels), batch_size=4)
        report = tenscope.profile(module, inputs=(x[:1],), batch_sizes=[1, 8], data=data, **QUICK)
        self.assertTrue(module.training and not module.bn1.training)
        one, eight = report.to_dict()["results"]
        self.assertEqual((one["model"], eight["inputs"][0]["shape"]), ("ResNet", [8, 3, 32, 32]))
        convolutions = {name for name, it in module.named_modules() if isinstance(it, nn.Conv2d)}
        self.assertEqual({op["layer"] for op in one["ops"] if op["kind"] == "conv2d"}, convolutions)
        self.assertAlmostEqual(one["accuracy"]["top1_percent"], 100 * 4 / 6)

    def test_several_inputs_and_outputs_by_keyword(self):
        module = Text()
        inputs = {"mask": torch.ones(1, 4), "ids": torch.tensor([[1, 7, 49, 3]])}
        model = tenscope.from_torch(module, inputs, name="text")
        ids, mask = torch.randint(50, (3, 4)), torch.rand(3, 4)
        outputs = model.run(ids, mask=mask)
        for name, expected in module(ids, mask).items():
            np.testing.assert_allclose(outputs[name], expected.detach(), atol=1e-5)
        result = tenscope.profile(model, inputs=inputs, **QUICK).to_dict()["results"][0]
        self.assertEqual((result["model"], result["batch_size"]), ("text", 1))

    def test_plain_arguments_wrappers_and_differently_named_parameters(self):
        class Scaled(nn.Module):
            def forward(self, a, factor, b, mask=None):
                return a * factor + b

        class Rows(nn.Module):
            def forward(self, p, factor, q, mask=None):
                return torch.stack([row * factor for row in p]) + q

        x = torch.ones(1, 3)
        modules = [nn.DataParallel(Scaled()), Rows()]
        fields = tenscope.profile(modules, inputs=(x, 2.0, x, None), **QUICK).to_dict()
        self.assertEqual([result["model"] for result in fields["results"]], ["Scaled", "Rows"])
        self.assertEqual([it["name"] for it in fields["results"][1]["inputs"]], ["a", "b"])
        with self.assertRaisesRegex(tenscope.InvalidInput, r"call \.float"):
            tenscope.from_torch(nn.Linear(3, 3).half(), x.half())

    def test_a_sequence_is_not_taken_for_a_free_batch(self):
        model = tenscope.from_torch(nn.TransformerEncoderLayer(8, 2, 16), torch.randn(5, 1, 8))
        with self.assertRaises(tenscope.InvalidInput):
            model.run(torch.randn(2, 1, 8))

    def test_a_timm_module_brings_its_preprocessing(self):
        module = nn.Conv2d(3, 1, 1)
        module.pretrained_cfg = {"input_size": (3, 8, 8), "mean": (0.5,) * 3, "std": (0.5,) * 3}
        model = tenscope.from_torch(module, torch.ones(1, 3, 8, 8), preprocessing={"std": [2] * 3})
        np.testing.assert_allclose(model.preprocess(np.full((9, 9), 255, np.uint8)), 0.25)

    def test_an_export_that_computes_something_else_is_refused(self):
        class Counter(nn.Module):
            calls = 0

            def forward(self, x):
                Counter.calls += 1
                return x * Counter.calls

        with self.assertRaisesRegex(tenscope.ExportError, "differs from PyTorch's"):
            tenscope.from_torch(Counter(), torch.ones(2, 2))
        with self.assertRaisesRegex(tenscope.InvalidInput, "needs inputs="):
            tenscope.profile(Counter())

    def test_three_runtimes_take_turns_on_the_same_memory(self):
        module = nn.Sequential(nn.Conv2d(3, 8, 3), nn.ReLU()).eval()
        x = torch.randn(2, 3, 40, 40).contiguous(memory_format=torch.channels_last)
        with tempfile.TemporaryDirectory() as folder, torch.no_grad():
            path = Path(folder, "model.onnx")
            torch.onnx.export(module, (x,), path, input_names=["x"], verbose=False)
            ours, theirs = tenscope.load_model(path), onnxruntime.InferenceSession(path)
            out = torch.empty(2, 8, 38, 38)
            for _ in range(3):
                ours.run(x.normal_(), out=out)
                torch.testing.assert_close(out, module(x))
                np.testing.assert_allclose(out, theirs.run(None, {"x": x.numpy()})[0], atol=1e-5)
        self.assertEqual(torch.from_dlpack(tenscope._core.Tensor(x)).data_ptr(), x.data_ptr())

    def test_it_may_be_imported_before_the_others_too(self):
        code = "import tenscope, torch, torchvision, onnxruntime; print(torch.ones(2).sum().item())"
        self.assertEqual(subprocess.check_output([sys.executable, "-c", code]), b"2.0\n")

    def test_a_1080p_frame_is_prepared_as_torchvision_does(self):
        frame = np.random.default_rng(0).integers(0, 256, (1080, 1920, 3), np.uint8)
        picture = Image.fromarray(frame)
        expected = torchvision.models.ResNet18_Weights.IMAGENET1K_V1.transforms()(picture)
        model = tenscope.load_model("resnet18")
        for given in frame, picture:
            np.testing.assert_allclose(model.preprocess(given)[0], expected, atol=1e-6)
