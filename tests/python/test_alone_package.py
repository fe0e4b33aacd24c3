"""What the wheel installs."""

import importlib.metadata
import importlib.util
import json
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import tenscope


def python(code):
    return subprocess.check_output([sys.executable, "-c", code], text=True)


class Package(unittest.TestCase):
    def test_it_needs_no_pytorch_and_has_the_librarys_version(self):
        self.assertIsNone(importlib.util.find_spec("torch"))
        self.assertEqual(tenscope.__version__, importlib.metadata.version("tenscope"))

    def test_the_command_measures_and_gives_its_exit_status(self):
        program = Path(sys.executable).with_name("profile_models")
        flags = "--model resnet18 --input-size 32 --batch-sizes 1 --iterations 1 --json -"
        done = subprocess.run([program, *flags.split()], capture_output=True, check=True)
        self.assertEqual(json.loads(done.stdout)["results"][0]["parameters"], 11_689_512)
        refused = subprocess.run([program, "--rate", "x"], capture_output=True, check=False)
        self.assertEqual(refused.returncode, 2)

    def test_its_libraries_are_its_own_and_openblas_comes_on_first_use(self):
        before, after = python(
            """if True:
            import numpy, tenscope
            def loaded(): print(*{line.split()[-1] for line in open("/proc/self/maps")})
            x = numpy.zeros((1, 3, 32, 32), "f")
            tenscope.load_model("resnet18").run(x), loaded()
            tenscope.load_model("resnet18", kernels="blas").run(x), loaded()"""
        ).splitlines()
        for name in "libtbb-", "libhwy", "libfmt", "libjpeg", "libpng":
            paths = [path for path in before.split() if name in path]
            self.assertTrue(paths and all("tenscope.libs" in path for path in paths), name)
        self.assertNotRegex(before, "/libopenblas|/libcu(da|blas|dnn)")
        self.assertIn("/libopenblas", after)

    def test_a_daemon_thread_may_be_in_a_run_when_python_ends(self):
        code = """if True:
            import threading, time, numpy, tenscope
            model, x = tenscope.load_model("resnet18"), numpy.zeros((1, 3, 32, 32), "f")
            def work():
                while True: model.run(x)
            threading.Thread(target=work, daemon=True).start()
            model.run(x), time.sleep(0.2), print("done")"""
        self.assertEqual(python(code), "done\n")

    def test_a_type_checker_sees_its_types(self):
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "user.py").write_text(
                "import tenscope\n"
                "@tenscope.scope('f')\n"
                "def f(rate: float) -> str:\n"
                "    return tenscope.profile('resnet18', rates=[rate], threads=2).to_text()\n"
                "f('fast')\n"
            )
            command = [sys.executable, "-m", "mypy", "--strict", "user.py"]
            done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
        self.assertRegex(done.stdout, r'^user.py:5: .* incompatible type "str".*\nFound 1 error')
