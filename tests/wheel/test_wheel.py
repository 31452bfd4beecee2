"""The wheel, installed with no index in a new environment, which has then been moved to a path with spaces.

The environment takes NumPy and pandas from the system. They use the system's OpenBLAS, as clrun must not.
"""

import json
import platform
import re
import shutil
import signal
import stat
import subprocess
import sys
import tarfile
import tempfile
import textwrap
import unittest
import zipfile
from pathlib import Path

from support import BUILD, CLRUN, LIBRARY, SOURCE, TINY, Case, table_row

VERSION = subprocess.check_output([CLRUN, "--version"], text=True).split()[1]
(WHEEL,) = BUILD.glob("clrun-*.whl")
TEMPORARY = tempfile.TemporaryDirectory(prefix="clrun-test-")
ENVIRONMENT = Path(TEMPORARY.name).resolve() / "my [moved] {a,b} venv"


def setUpModule():
    unittest.addModuleCleanup(TEMPORARY.cleanup)
    first = ENVIRONMENT.with_name("first")
    subprocess.check_call(
        ["/usr/bin/python3", "-m", "venv", "--without-pip", "--system-site-packages", first]
    )
    pip = [sys.executable, "-m", "pip", "--isolated", "--python", first / "bin/python"]
    subprocess.check_call([*pip, "install", "--quiet", "--no-index", "--no-compile", WHEEL])
    first.rename(ENVIRONMENT)


class Installed(Case):
    def setUp(self):
        super().setUp()
        self.env.pop("PYTHONPATH", None)
        self.program = ENVIRONMENT / "bin/clrun"
        (self.package,) = ENVIRONMENT.glob("lib/*/site-packages/clrun")

    def python(self, script):
        return self.call(ENVIRONMENT / "bin/python", "-c", textwrap.dedent(script))


class Contents(Installed):
    def test_auditwheel_agrees_with_its_one_tag(self):
        verdict = " ".join(self.call(sys.executable, "-m", "auditwheel", "show", WHEEL).split())
        (tag,) = re.findall(r'consistent with the following platform tag: "(manylinux_\w+)"', verdict)
        self.assertEqual(WHEEL.name, f"clrun-{VERSION}-py3-none-{tag}.whl")
        self.assertTrue(tag.endswith(platform.machine()))
        text = (self.package.with_name(f"clrun-{VERSION}.dist-info") / "WHEEL").read_text()
        self.assertEqual(re.findall("Tag: (.*)", text), [f"py3-none-{tag}"])

    def test_it_has_all_once_and_no_links(self):
        with zipfile.ZipFile(WHEEL) as wheel:
            files = wheel.infolist()
        self.assertFalse([file for file in files if stat.S_ISLNK(file.external_attr >> 16)])
        large = [file.CRC for file in files if file.file_size > 100_000]
        self.assertEqual(len(large), len(set(large)))
        self.assertLess(WHEEL.stat().st_size, 35e6)
        for path in (SOURCE / "python/clrun").glob("*.*"):
            self.assertEqual((self.package / path.name).read_bytes(), path.read_bytes())
        self.assertTrue((self.package / "native/share/doc/clrun/licenses/README.md").exists())
        plug_in = "libclr-cuda.so"
        self.assertEqual(
            (self.package / "native/lib" / plug_in).exists(), LIBRARY.with_name(plug_in).exists()
        )


class Command(Installed):
    def test_the_main_job(self):
        main_job = ENVIRONMENT / "share/clrun/experiments/permuted_mnist.yaml"
        output = self.clrun(main_job, "scenario.tasks=2", "model.hidden=[32]", "--only", "replay").stdout
        self.assertGreater(float(table_row(output, "replay")[0].split()[0]), 60)

    def test_a_module(self):
        self.clrun("new", "mine")
        self.clrun("check", "mine.c")
        self.run_text(TINY, "--module", "mine.c", "strategy=mine")
        self.assertTrue(self.rows("SELECT * FROM metrics WHERE name = 'drift'"))

    def test_it_becomes_the_program_and_ends_as_that_does(self):
        self.write("e.yaml", TINY)
        (self.folder / "link").symlink_to(self.program)
        self.program = self.folder / "link"
        self.assert_has(self.refused("absent.yaml"), "absent.yaml")
        process = self.start("e.yaml", "train.epochs=100000")
        self.wait_until((self.folder / "results.db").exists, process)
        self.assertEqual(Path(f"/proc/{process.pid}/exe").resolve(), self.package / "native/bin/clrun")
        process.send_signal(signal.SIGINT)
        self.finish(process, -signal.SIGINT)

    def test_it_finds_the_package_of_other_layouts_or_says_so(self):
        (self.folder / "bin").mkdir()
        self.program = shutil.copy(self.program, self.folder / "bin")
        self.assert_has(self.clrun("--version", status=127).stderr, "install the Python package again")
        for place in "clrun", "lib64/python3.14t/site-packages/clrun", "lib/python3.9/dist-packages/clrun":
            (self.folder / place).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / place).symlink_to(self.package)
            self.assert_has(self.clrun("--version").stdout, VERSION)
            (self.folder / place).unlink()


class Package(Installed):
    def test_a_learner_with_a_module_and_a_run(self):
        self.clrun("new", "mine")
        self.write("e.yaml", TINY)
        output = self.python("""
            import clrun, numpy
            x, y = numpy.tile(numpy.eye(2), (200, 1)), ["apple", "pear"] * 200
            clrun.Learner(strategy="mine", modules=["mine.c"]).partial_fit(x, y).save("fruit.learner")
            print(*clrun.Learner.load("fruit.learner", modules=["mine.c"]).predict(x[:2]))
            print(len(clrun.run("e.yaml", db="results.db").summary), "run")
        """)
        self.assert_has(output, "apple pear\n", "1 run\n")

    def test_it_shares_no_library_with_its_host_in_either_order(self):
        ours = f"ctypes.CDLL({str(self.package / 'native/lib/libclr.so.1')!r})"
        theirs = "import sqlite3, ssl, numpy"
        for first, second in (ours, theirs), (theirs, ours):
            output = self.python(f"""
                import ctypes, json
                {first}
                {second}
                import clrun
                blas = ctypes.CDLL("libopenblas.so.0")
                blas.openblas_set_num_threads(3)
                clrun.Learner(strategy="slda").partial_fit(numpy.eye(4), [0, 1, 0, 1]).predict(numpy.eye(4))
                assert blas.openblas_get_num_threads() == 3
                print(json.dumps([line.split(None, 5)[-1].strip() for line in open("/proc/self/maps")]))
            """)
            paths = set(json.loads(output.splitlines()[0]))
            for name in "openblas", "sqlite3":
                copies = [path for path in paths if re.search(rf"/lib(clr-)?{name}[^/]*$", path)]
                self.assertEqual(sorted(str(self.package) in path for path in copies), [False, True], name)


class Sources(Case):
    def build(self, hook, status=0):
        script = f"import backend, os, sys; os.chdir(sys.argv[1]); backend.{hook}({str(self.folder)!r})"
        self.env["PYTHONPATH"] = str(self.source / "packaging/wheel")
        return self.call(sys.executable, "-B", "-c", script, self.source, status=status)

    def test_an_sdist_names_the_missing_packages_before_it_compiles(self):
        self.source = SOURCE
        self.build("build_sdist")
        with tarfile.open(self.folder / f"clrun-{VERSION}.tar.gz") as sdist:
            self.assertFalse([name for name in sdist.getnames() if "CMakeCache" in name])
        self.call("tar", "xf", f"clrun-{VERSION}.tar.gz")
        self.source = self.folder / f"clrun-{VERSION}"
        self.write(
            "tools/dpkg-query", '#!/bin/sh\ncase "$*" in *libcsv*|*patchelf*) ;; *) echo installed; esac\n'
        )
        (self.folder / "tools/dpkg-query").chmod(0o755)
        self.env["PATH"] = f"{self.folder}/tools:{self.env['PATH']}"
        output = self.build("build_wheel", status=1)
        self.assert_has(output, "apt-get install libcsv-dev patchelf\n")
        self.assertNotIn("C compiler", output)
