"""The real plug-in's search for NVIDIA's libraries, as on a machine that was never set up."""

import os
import re
import shutil
import unittest
from pathlib import Path

from support import LIBRARY, Case, compile_command

PLUG_IN = LIBRARY.parent / "libclr-cuda.so"
FUNCTIONS = """cublasCreate_v2 cublasDestroy_v2 cublasGetStatusString cublasGetVersion_v2 cublasSetStream_v2
               cublasSetWorkspace_v2 cublasGemmStridedBatchedEx cublasGemmEx""".split()
MOCK = """
#include <stdio.h>
__attribute__((constructor)) static void announce(void) { fputs("the mock is loaded\\n", stderr); }
"""
PACKAGES = "lib/python3.12/site-packages/nvidia"


class Search(Case):
    def setUp(self):
        super().setUp()
        self.env["CUDA_VISIBLE_DEVICES"] = ""
        for name in ("LD_LIBRARY_PATH", "CUDA_HOME", "CUDA_PATH", "VIRTUAL_ENV", "CONDA_PREFIX"):
            self.env.pop(name, None)
        self.env["PATH"] = "/usr/bin:/bin"

    def without_toolkit(self):
        """From here on the plug-in asks for a library that no real folder has: libcublaz."""
        plug_in = self.install_copy() / PLUG_IN.name
        plug_in.write_bytes(PLUG_IN.read_bytes().replace(b"libcublas.so", b"libcublaz.so"))
        message = self.attempt()
        self.assert_has(message, "finds no usable", "PyTorch", "CUDA_HOME", "LD_LIBRARY_PATH")
        return int(re.search(r"libcublaz\.so\.(\d+)", message)[1])

    def attempt(self):
        return self.refused("selftest", "--device", "cuda")

    def mock(self, functions, definition="void {}(void) {{}}"):
        source = self.write("mock.c", MOCK + "\n".join(map(definition.format, functions)))
        self.call(compile_command()[0], "-shared", "-fPIC", source, "-o", "mock.so")
        return (self.folder / "mock.so").read_bytes()

    def test_the_toolkit_that_built_it_is_found_without_the_cache(self):
        self.assertRegex(self.call("readelf", "--dynamic", PLUG_IN), r"RUNPATH.*\[/")
        self.env["ASAN_OPTIONS"] = "detect_leaks=0"  # run in this way, the loader's own blocks look lost
        loader = re.search(r"interpreter: (.*)\]", self.call("readelf", "--segments", self.program))[1]
        message = self.call(loader, "--inhibit-cache", self.program, "selftest", "--device", "cuda", status=2)
        self.assertIn("NVIDIA driver", message)
        self.assertNotIn("plug-in", message)

    def test_the_usual_places_and_a_neighbouring_version(self):
        major, mock = self.without_toolkit(), self.mock(FUNCTIONS)
        prefix = self.folder / "an [odd] prefix"
        for variable, value, folder, version in [
            ("LD_LIBRARY_PATH", prefix / "any", "any", major),
            ("CUDA_HOME", prefix, "lib64", major),
            ("CONDA_PREFIX", prefix, "lib", major + 1),
            ("VIRTUAL_ENV", prefix, f"{PACKAGES}/cu13/lib", major),
            ("PATH", f"/usr/bin:{prefix}/bin", f"{PACKAGES}/cublas/lib", major - 1),
            ("HOME", prefix, f".local/{PACKAGES}/cublas/lib", major - 1),
        ]:
            with self.subTest(variable):
                self.write_all(prefix, {f"{folder}/libcublaz.so.{version}": mock, "bin/python": ""})
                self.env[variable] = str(value)
                message = self.attempt()
                self.assert_has(message, "the mock is loaded", "NVIDIA driver")
                self.assertNotIn("plug-in", message)
                shutil.rmtree(prefix)

    def test_copies_that_cannot_serve_are_named(self):
        path = f"cuda/lib/libcublaz.so.{self.without_toolkit()}"
        self.write(path, self.mock(FUNCTIONS[:-1]))
        self.env["CUDA_HOME"] = "cuda"
        self.assertNotIn("the mock is loaded", self.attempt())
        self.env["CUDA_HOME"] = str(self.folder / "cuda")
        self.assert_has(self.attempt(), "needs another cuBLAS", path, "cublasGemmEx")
        self.write(path, "not a library")
        self.assert_has(self.attempt(), "finds no usable", f"{path}: file too short")

    @unittest.skipUnless("CUDNN_LOADER" in os.environ, "needs cuDNN's headers")
    def test_cudnn_is_found_in_pips_package_if_its_parts_are_there(self):
        """With no driver clrun says nothing of cuDNN, so another program with the same loader stands in."""
        original = Path(os.environ["CUDNN_LOADER"]).read_bytes()
        loader = self.write("loader", original.replace(b"libcudnn.so", b"libcudnz.so"))
        Path(self.folder, loader).chmod(0o755)
        functions = {name.decode() for name in re.findall(rb"\0(cudnn[A-Z]\w+)(?=\0)", original)}
        mock = self.mock(functions, "long {}(void) {{ return 0; }}")
        folder = self.folder / "venv" / PACKAGES / "cudnn/lib"
        self.env.update(VIRTUAL_ENV=str(self.folder / "venv"), ASAN_OPTIONS="detect_leaks=0")

        def says():
            return self.call("sh", "-c", "./loader; true")

        self.assert_has(says(), "need cuDNN 9", "nvidia-cudnn-cu", "LD_LIBRARY_PATH", "--device cpu")
        self.write_all(folder, {"libcudnz.so.9": mock})
        self.assert_has(says(), "finds no usable", f"{folder}/libcudnn_graph.so.9 is missing")
        parts = ("graph", "ops", "heuristic", "engines_precompiled", "engines_runtime_compiled")
        self.write_all(folder, {f"libcudnn_{part}.so.9": "" for part in parts})
        self.assert_has(says(), "finds no usable", "libcudnn_graph.so.9: file too short")
        self.write_all(folder, {"libcudnn_graph.so.9": mock})
        self.assert_has(says(), f"{folder}/libcudnz.so.9 cannot plan")
        for loaded, path in enumerate(["cublas/lib/libcublasLt.so.0", "cuda_nvrtc/lib/libnvrtc.so.0"], 3):
            self.write_all(self.folder / "venv" / PACKAGES, {path: mock})
            self.assertEqual(says().count("the mock is loaded"), loaded)


if __name__ == "__main__":
    unittest.main()
