"""Runs clrun as a user would, each test in a folder and an environment of its own."""

import contextlib
import gzip
import json
import os
import re
import shutil
import sqlite3
import struct
import subprocess
import tempfile
import textwrap
import time
import unittest
from pathlib import Path

CLRUN = os.path.abspath(os.environ["CLRUN"])
BUILD = Path(CLRUN).parent
LIBRARY = next(path for pattern in ("lib*/", "lib/*/") for path in BUILD.glob(pattern + "libclr.so.1"))
SOURCE = Path(__file__).resolve().parents[2]
EXPERIMENTS = SOURCE / "experiments"
THOROUGH = os.environ.get("CLRUN_TEST_THOROUGH") == "1"  # every fault, not a sample of them
DEADLINE = 300  # seconds; only a hang comes near it
STRATEGIES = ("naive", "joint", "replay", "agem", "icarl")
NEED_TRANSFORMER = ("l2p", "dualprompt", "coda_prompt", "adapter", "aper", "ease", "inflora")
TINY_VIT = "{name: vit, resize: 4, patch: 2, width: 8, depth: 2, heads: 2}"

# For a case that repeats, for every component, a command that other cases run too. CI does not sanitize it.
many_runs = unittest.skipIf(os.environ.get("CLRUN_TEST_FEW_RUNS") == "1", "it repeats other cases' code")

# Three tasks, each of two classes, 40 training examples, 20 test examples and 5 steps.
TINY = """\
dataset: {name: synthetic, classes: 6, shape: [8], train: 120, test: 60}
scenario: {name: split, tasks: 3}
model: {name: mlp, hidden: [16]}
optimizer: {name: sgd, lr: 0.1}
train: {batch: 8}
"""

IDX_TYPES = {"B": 0x08, "b": 0x09, "h": 0x0B, "i": 0x0C, "f": 0x0D, "d": 0x0E}
TRAIN_IMAGES, TRAIN_LABELS = "train-images-idx3-ubyte", "train-labels-idx1-ubyte"
TEST_IMAGES, TEST_LABELS = "t10k-images-idx3-ubyte", "t10k-labels-idx1-ubyte"


def idx(shape, values, kind="B"):
    """An IDX file's bytes. `kind` is a type code of the struct module."""
    header = struct.pack(f">2xBB{len(shape)}I", IDX_TYPES[kind], len(shape), *shape)
    return header + struct.pack(f">{len(values)}{kind}", *values)


def idx_files(train, test, label_kind="B"):
    """Files by name, for these lists of labels. An image is 4 x 4, with one lit row for each of 4 classes."""
    classes = sorted(set(train))

    def images(labels):
        pixels = [255 * (i // 4 == classes.index(label)) for label in labels for i in range(16)]
        return idx((len(labels), 4, 4), pixels)

    return {
        TRAIN_IMAGES: images(train),
        TRAIN_LABELS: idx((len(train),), train, label_kind),
        TEST_IMAGES: images(test),
        TEST_LABELS: idx((len(test),), test, label_kind),
    }


def gzipped(files):
    return {name + ".gz": gzip.compress(content) for name, content in files.items()}


def compile_command():
    """For a program that links this build's libclr."""
    return [os.environ.get("CLRUN_TEST_CC", "cc"), *os.environ.get("CLRUN_TEST_CFLAGS", "").split()]


def setting_for(strategy):
    """One that it serves."""
    return "task" if strategy in ("packnet", "xdg", "hat", "pnn") else "class"


def comparing(*strategies):
    return "compare:\n" + "".join(f"  {name}: {{strategy: {name}}}\n" for name in strategies)


def flags_in(help_text):
    return set(re.findall(r"(?m)^  (?:-., )?(--[a-z-]+)", help_text))


def table_row(output, label):
    """The cells after `label` in its row of a plain-text table."""
    (line,) = (line for line in output.splitlines() if line.startswith(label + "  "))
    return [cell.strip() for cell in line[len(label) :].split("  ") if cell]


def peak_bytes(process):
    """The most resident memory that a running process has had."""
    status = Path(f"/proc/{process.pid}/status").read_text()
    return 1024 * int(status.split("VmHWM:")[1].split()[0])


def is_inherited(variable):
    name = variable.upper()
    prefixes = ("CLRUN", "XDG_", "HF_", "HUGGING", "TRANSFORMERS_")
    return not (name.startswith(prefixes) or name.endswith("_PROXY") or name == "NO_COLOR")


class Case(unittest.TestCase):
    maxDiff = None

    def setUp(self):
        temporary = tempfile.TemporaryDirectory(prefix="clrun-test-")
        self.addCleanup(temporary.cleanup)
        self.folder = Path(temporary.name).resolve()
        self.program = CLRUN
        self.data = self.folder / "cache"
        self.env = {name: value for name, value in os.environ.items() if is_inherited(name)}
        self.env.update(
            HOME=str(self.folder / "home"),
            CLRUN_DATA=str(self.data),
            CLRUN_OFFLINE="1",
            TERM="xterm-256color",
        )

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else textwrap.dedent(content).encode())
        return name

    def write_all(self, folder, files):
        for name, content in files.items():
            self.write(f"{folder}/{name}", content)

    def keep_no_freed_memory(self):
        """For measuring memory under AddressSanitizer, which would otherwise hold on to what is freed."""
        self.env["ASAN_OPTIONS"] = self.env.get("ASAN_OPTIONS", "") + ":quarantine_size_mb=0"

    def install_copy(self):
        """From here on runs a copy of clrun that has no CUDA plug-in. Returns its library's folder."""
        folder = self.folder / "bin" / LIBRARY.parent.relative_to(BUILD)
        folder.mkdir(parents=True)
        shutil.copy(LIBRARY, folder)
        self.program = shutil.copy(CLRUN, self.folder / "bin")
        return folder

    def start(self, *words, **streams):
        """Starts clrun. It is killed at the end of the test if it is still running."""
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **streams}
        process = subprocess.Popen(
            [self.program, *map(str, words)],
            cwd=self.folder,
            env=self.env,
            stdin=subprocess.DEVNULL,
            encoding="utf-8",
            errors="replace",
            **streams,
        )
        self.addCleanup(process.__exit__, None, None, None)
        self.addCleanup(process.kill)
        return process

    def finish(self, process, status=0):
        out, err = process.communicate(timeout=DEADLINE)
        # A sanitizer exits with 1, as a failed run does.
        self.assertNotRegex(err or "", "Sanitizer|runtime error:")
        self.assertEqual(process.returncode, status, f"{process.args[1:]}\n{out}\n{err}")
        return subprocess.CompletedProcess(process.args, status, out, err)

    def clrun(self, *words, status=0):
        return self.finish(self.start(*words), status)

    def call(self, *command, status=0):
        """Runs another program. Returns its output and errors."""
        done = subprocess.run(
            list(map(str, command)),
            cwd=self.folder,
            env=self.env,
            capture_output=True,
            text=True,
            timeout=DEADLINE,
        )
        self.assertNotRegex(done.stderr, "Sanitizer|runtime error:")
        self.assertEqual(done.returncode, status, f"{command}\n{done.stdout}\n{done.stderr}")
        return done.stdout + done.stderr

    def helps(self):
        """The help of each command, and under "run" that for an experiment file."""
        commands = re.findall(r"(?m)^  clrun ([a-z]+) ", self.clrun("--help").stdout)
        return {name: self.clrun("help", name).stdout for name in ["run", *commands]}

    def strategies(self):
        return [line.split()[0] for line in self.clrun("list", "strategies").stdout.splitlines()]

    def run_text(self, text, *words, status=0):
        """Runs `text` as the experiment file e.yaml."""
        return self.clrun(self.write("e.yaml", text), *words, status=status)

    def refused(self, *words):
        """The message of a command that exits with 2, printing no result and creating no database."""
        before = set(self.folder.glob("*.db*"))
        result = self.clrun(*words, status=2)
        self.assertEqual(result.stdout, "")
        self.assertEqual(set(self.folder.glob("*.db*")), before)
        return result.stderr

    def refused_text(self, text, *words):
        return self.refused(self.write("e.yaml", text), *words)

    def assert_has(self, text, *parts):
        for part in parts:
            self.assertIn(part, text)

    def connect(self, db="results.db"):
        uri = (self.folder / db).as_uri() + "?mode=rw"
        return contextlib.closing(sqlite3.connect(uri, uri=True, timeout=DEADLINE, isolation_level=None))

    def rows(self, sql, *values, db="results.db"):
        with self.connect(db) as connection:
            return connection.execute(sql, values).fetchall()

    def column(self, sql, *values, db="results.db"):
        return [row[0] for row in self.rows(sql, *values, db=db)]

    def fresh_rows(self, sql, text, *words):
        """Runs an experiment on an empty database, and queries that."""
        self.run_text(text, *words, "--db", "fresh.db")
        rows = self.rows(sql, db="fresh.db")
        (self.folder / "fresh.db").unlink()
        return rows

    def configs(self, text, *words):
        """The resolved settings of each method."""
        rows = self.fresh_rows("SELECT method, config FROM runs ORDER BY id", text, *words)
        return {method: json.loads(config) for method, config in rows}

    def config(self, text, *words):
        (only,) = self.configs(text, *words).values()
        return only

    def identity(self, text, *words):
        """Each run's key and weights_hash."""
        return self.fresh_rows("SELECT key, weights_hash FROM runs ORDER BY id", text, *words)

    def wait_until(self, condition, process):
        deadline = time.monotonic() + DEADLINE
        while not condition():
            if process.poll() is not None:
                self.fail(f"clrun ended early with {process.returncode}: {process.communicate()}")
            self.assertLess(time.monotonic(), deadline, "the condition never held")
            time.sleep(0.01)
