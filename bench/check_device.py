#!/usr/bin/env python3
"""Tests clrun on this machine's GPU, times it beside PyTorch, and prints one Markdown table.

Run it with a Python that has PyTorch. It needs no network. It exits with 1 if a part failed.
"""

import argparse
import csv
import importlib.util
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Optional

sys.dont_write_bytecode = True

from peers.workloads import WORKLOADS  # noqa: E402
from timing import BENCH, cores, data_folder, print_header, print_row, resnet_settings, unpack_mnist  # noqa: E402

LEAST_REPLAY_ACCURACY = 92
PRECISIONS = {"cpu": ["fp32"], "cuda": ["fp32", "tf32", "bf16"]}
MLP_TARGET = 5  # times PyTorch's speed, on a GPU
SANITIZER_CANNOT_WORK = "Error: (Device not supported|Failed to initialize|Target .* before first)"
TORCH_VERSION = """
import sys, torch
torch.ones(1, device=sys.argv[1]).item()
print(torch.__version__)
"""


class Steps(NamedTuple):
    """A workload that is timed by the step."""

    kind: str
    width: int
    batch: int
    steps: int
    target: Optional[int] = None


STEPPED = {
    "cuda": [
        Steps("conv", 20, 20, 200, target=2),
        Steps("conv", 64, 64, 100, target=1),
        Steps("features", 768, 128, 8),
        Steps("prompts", 768, 16, 60, target=1),
    ],
    "cpu": [
        Steps("conv", 20, 20, 30),
        Steps("conv", 64, 64, 3),
        Steps("features", 192, 16, 2),
        Steps("prompts", 192, 16, 3),
    ],
}


class Failure(Exception):
    pass


class Result(NamedTuple):
    """One cell of the table, and what goes with it."""

    text: str
    note: str = ""
    duration: Optional[float] = None
    failed: bool = False


class Process(NamedTuple):
    status: Optional[int]  # None if it was stopped at its deadline
    output: str
    seconds: float

    def succeeded(self) -> "Process":
        if self.status is None:
            raise Failure(f"stopped at its deadline, after {self.seconds:.0f} s")
        if self.status != 0:
            lines = self.output.strip().splitlines()
            causes = [line for line in lines if line.startswith("clrun: ")] or lines[-1:]
            raise Failure(causes[0].removeprefix("clrun: ") if causes else f"exit status {self.status}")
        return self

    def last_words(self) -> list[str]:
        return self.succeeded().output.strip().splitlines()[-1].split()


def pip_library_folders() -> list[str]:
    """With these, clrun finds PyTorch's cuBLAS and cuDNN even if its environment is not activated."""
    package = importlib.util.find_spec("nvidia")
    roots = (package and package.submodule_search_locations) or []
    patterns = ("*/lib/libcublas.so.*", "*/lib/libcudnn.so.*")
    return [str(path.parent) for root in roots for pattern in patterns for path in Path(root).glob(pattern)]


def find_sanitizer() -> Optional[str]:
    toolkits = [*map(Path, filter(None, [os.environ.get("CUDA_HOME")])), *Path("/usr/local").glob("cuda*")]
    folders = [*os.get_exec_path(), *(str(toolkit / "bin") for toolkit in toolkits)]
    return shutil.which("compute-sanitizer", path=os.pathsep.join(folders))


def settings_for(work: Steps) -> dict[str, Any]:
    """The first of two tasks warms up. peers/prompted_vit.py has the ViT's workloads for PyTorch."""
    settings = resnet_settings(work.width, work.batch, work.steps, tasks=2)
    if work.kind == "conv":
        return settings
    vit = {"name": "vit", "resize": 224, "interpolation": "bilinear", "patch": 16, "depth": 12}
    settings["model"] = {**vit, "width": work.width, "heads": work.width // 64, "freeze": "all"}
    # With no tests, a pass for online accuracy would compute the features, outside the time of training.
    settings["evaluate"] = {"tasks": "current"}
    if work.kind == "features":
        settings["dataset"].update(classes=4, train=2 * work.batch * work.steps)
        return {**settings, "strategy": "simplecil", "train": {"batch": work.batch}}
    settings["dataset"].update(classes=4, train=4 * work.batch)  # so few that their queries hardly count
    return {**settings, "strategy": "l2p", "optimizer": {"name": "adam", "clip": 1}}


class Check:
    def __init__(self, arguments: argparse.Namespace, scratch: Path) -> None:
        self.program, self.device = arguments.clrun.absolute(), arguments.device
        self.data, self.logs, self.scratch = arguments.data, arguments.logs, scratch
        libraries = [*filter(None, [os.environ.get("LD_LIBRARY_PATH")]), *pip_library_folders()]
        self.environment = {
            **os.environ,
            "CLRUN_DATA": str(scratch),
            "CLRUN_OFFLINE": "1",
            "LD_LIBRARY_PATH": os.pathsep.join(libraries),
        }
        self.name, self.deadline = "", 0.0  # of the present part
        self.selftest_output = ""
        self.has_mnist = False
        self.peers: dict[tuple[object, ...], Process] = {}

    def run(self, *command: object) -> Process:
        """At the deadline the command is killed, with all that it started."""
        start = time.monotonic()
        if start >= self.deadline:
            raise Failure("no time was left")
        with open(self.logs / f"{self.name}.log", "w+", errors="replace") as log:
            process = subprocess.Popen(
                list(map(str, command)),
                cwd=BENCH,
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
            try:
                with suppress(subprocess.TimeoutExpired):
                    process.wait(self.deadline - start)
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
            log.seek(0)
            return Process(process.returncode, log.read(), time.monotonic() - start)

    def experiment(self, path: Path, sql: str, precision: str = "fp32") -> tuple[Process, list[list[str]]]:
        database = str(self.scratch / f"{self.name}.db")
        words = [] if precision == "fp32" else [f"cuda.{precision}=true"]
        process = self.run(self.program, path, *words, "--device", self.device, "--quiet", "--db", database)
        process.succeeded()
        query = [str(self.program), "query", sql, "--format", "csv", "--db", database]
        return process, list(csv.reader(subprocess.check_output(query, text=True, timeout=5).splitlines()))[
            1:
        ]

    def python(self, *words: object) -> Process:
        return self.run(sys.executable, "-B", "-W", "ignore", *words)

    def peer(self, precisions: list[str], precision: str, *words: object) -> list[float]:
        """PyTorch is slow to start, so one process serves all precisions."""
        if words not in self.peers:
            command = "-m", "peers.at_precisions", self.device, ",".join(precisions), *words
            self.peers[words] = self.python(*command)
        line = re.search(rf"(?m)^{precision} (.*)", self.peers[words].output)
        if not line:
            self.peers[words].succeeded()
            raise Failure("it printed no result")
        return list(map(float, line[1].split()))

    def need_mnist(self) -> None:
        """Without this, the main job would fall back on the built-in sample."""
        if not self.has_mnist:
            unpack_mnist(self.data, self.scratch)
            self.has_mnist = True

    def version(self) -> Result:
        return Result(self.run(self.program, "--version").succeeded().output.splitlines()[0])

    def torch_version(self) -> Result:
        return Result(self.python("-c", TORCH_VERSION, self.device).last_words()[0])

    def selftest(self) -> Result:
        process = self.run(self.program, "selftest", "--device", self.device)
        self.selftest_output = process.output
        failures = [" ".join(line.split()) for line in process.output.splitlines() if "FAILED: " in line]
        total = re.search(r"(?m)^\d+ passed and .*", process.output)
        notes = re.findall(rf"(?m)^{self.device}: (.*)", process.output) + failures[:2]
        if process.status is None:
            so_far = f"**unfinished**: {lines_passed(process)} passed and {len(failures)} failed"
            return Result(so_far, "; ".join([*notes, "stopped at its deadline"]), failed=True)
        if not (total and failures):
            process.succeeded()
        if not total:
            raise Failure("it printed no total")
        return Result(total[0], "; ".join(notes), failed=bool(failures))

    def sanitizer(self) -> Result:
        tool = find_sanitizer()
        if self.device == "cpu" or not tool:
            return Result("skipped", "it needs a GPU" if self.device == "cpu" else "it is not installed")
        # clrun checks the status of its own calls, and cuBLAS makes some that are meant to fail.
        options = "--target-processes all --report-api-errors no --print-limit 20 --error-exitcode 9"
        process = self.run(tool, *options.split(), self.program, "selftest", "--device", self.device)
        said = re.findall(r"========= (?!COMPUTE-SANITIZER|ERROR SUMMARY: 0 |Warning)(\S.*)", process.output)
        if refusals := [line for line in said if re.match(SANITIZER_CANNOT_WORK, line)]:
            return Result("skipped", f"it does not work here: {refusals[0]}")
        said += re.findall(r"(?m)^clrun: .*|FAILED: .*", process.output)
        if said:
            raise Failure(said[0])
        passed = lines_passed(process)
        if process.status is None and passed:
            return Result(f"no errors in the first {passed} lines", "the time ran out before the rest")
        process.succeeded()
        return Result(f"no errors in {passed} lines, in {process.seconds:.0f} s")

    def main_job(self) -> Result:
        self.need_mnist()
        process, rows = self.experiment(
            BENCH.parent / "experiments/permuted_mnist.yaml",
            "SELECT method, 100 * accuracy FROM summary ORDER BY run_id",
        )
        accuracy = {method: float(value) for method, value in rows}
        note = "accuracy: " + ", ".join(f"{method} {value:.1f}" for method, value in accuracy.items())
        if not accuracy["replay"] > LEAST_REPLAY_ACCURACY:
            raise Failure(f"replay should pass {LEAST_REPLAY_ACCURACY}; {note}")
        return Result(f"{process.seconds:.1f} s", note)

    def our_mlp(self, name: str, precision: str) -> Result:
        self.need_mnist()
        sql = "SELECT seconds, accuracy FROM summary"
        process, [row] = self.experiment(BENCH / f"{name}.yaml", sql, precision)
        result = mlp_result("clrun", *map(float, row))
        return result._replace(note=f"{result.note}, and {process.seconds:.1f} s with start-up")

    def torch_mlp(self, name: str, precisions: list[str], precision: str) -> Result:
        self.need_mnist()
        threads = cores() if self.device == "cpu" and WORKLOADS[name].threads > 1 else 1
        return mlp_result("PyTorch", *self.peer(precisions, precision, "mlp", self.scratch, name, threads))

    def our_steps(self, work: Steps, precision: str) -> Result:
        path = self.scratch / f"{work.kind}.yaml"
        path.write_text(json.dumps(settings_for(work)))
        sql = "SELECT 1e3 * train_seconds / steps FROM tasks WHERE task = 2"
        _, [[mean]] = self.experiment(path, sql, precision)
        return step_result(float(mean))

    def torch_steps(self, work: Steps, precision: str) -> Result:
        sizes = work.width, work.batch, work.steps
        return step_result(*self.peer(PRECISIONS[self.device], precision, work.kind, *sizes))


def lines_passed(selftest: Process) -> int:
    return len(re.findall(r"(?m) ok(, .*)?$", selftest.output))


def mlp_result(program: str, seconds: float, accuracy: float) -> Result:
    return Result(f"{seconds:.2f} s", f"{program}: accuracy {100 * accuracy:.1f}", seconds)


def step_result(milliseconds: float) -> Result:
    return Result(f"{milliseconds:.2f} ms", duration=milliseconds)


class Part(NamedTuple):
    row: str
    column: str
    share: float  # of the time, in seconds when the whole has the default length
    work: Callable[..., Result]
    target: Optional[int] = None  # of the row's ratio


def side_by_side(ours: Part, theirs: Part, precisions: list[str]) -> list[Part]:
    """A row for each precision, which the work is given. PyTorch's first needs the time of all of its."""
    parts = []
    for precision in precisions:
        for part in ours, theirs:
            share = part.share * (precision == precisions[0] if part is theirs else 1 / len(precisions))
            row = f"{part.row}, {precision}"
            parts.append(part._replace(row=row, share=share, work=partial(part.work, precision)))
    return parts


def plan(check: Check) -> list[Part]:
    parts = [
        Part("Version", "clrun", 5, check.version),
        Part("Self-test", "clrun", 110, check.selftest),
        Part("Main job", "clrun", 25, check.main_job),
        Part("Version", "PyTorch", 20, check.torch_version),
    ]
    precisions = PRECISIONS[check.device]
    target = MLP_TARGET if check.device == "cuda" else None
    # PyTorch is too slow at `online` to be run three times.
    for name, chosen, share in ("batch", precisions, 25), ("online", precisions[:1], 45):
        parts += side_by_side(
            Part(f"`{name}`", "clrun", 15, partial(check.our_mlp, name), target),
            Part(f"`{name}`", "PyTorch", share, partial(check.torch_mlp, name, chosen)),
            chosen,
        )
    for work in STEPPED[check.device]:
        row = f"`{work.kind}`, width {work.width}, batch {work.batch}"
        parts += side_by_side(
            Part(
                row, "clrun", 15 if work.kind == "conv" else 30, partial(check.our_steps, work), work.target
            ),
            Part(row, "PyTorch", 20, partial(check.torch_steps, work)),
            precisions,
        )
    # It is the slowest, so it comes last and has all the time that the others leave.
    return [*parts, Part("Self-test under compute-sanitizer", "clrun", 20, check.sanitizer)]


def attempt(check: Check, part: Part) -> Result:
    check.name = "-".join(re.findall(r"\w+", f"{part.row} {part.column}")).lower()
    print(f"{part.row}, {part.column}: ", end="", file=sys.stderr, flush=True)
    try:
        result = part.work()
    except Exception as error:  # no fault of one part may cost the results of the others
        result = Result("**failed**", f"{part.column}: {str(error)[:300]}", failed=True)
    print(result.text, result.note, file=sys.stderr, flush=True)
    return result


def run_parts(check: Check, parts: list[Part], seconds: float) -> dict[str, dict[str, Result]]:
    """Each part has its share of the time, and whatever the earlier ones did not use."""
    table: dict[str, dict[str, Result]] = {part.row: {} for part in parts}
    for part in parts:
        table[part.row][part.column] = Result("not run", failed=True)
    check.deadline = time.monotonic()
    with suppress(KeyboardInterrupt):
        for part in parts:
            check.deadline += seconds * part.share / sum(other.share for other in parts)
            table[part.row][part.column] = attempt(check, part)
    return table


def verdict(ratio: Optional[float], target: int) -> str:
    return f"{target}: " + ("not measured" if ratio is None else "met" if ratio >= target else "**missed**")


def print_table(table: dict[str, dict[str, Result]], targets: dict[str, int], selftest: str) -> None:
    print_header("Part", "clrun", "PyTorch", "Ratio", "Target", "Notes")
    for row, results in table.items():
        ours, theirs = results["clrun"], results.get("PyTorch", Result(""))
        ratio = round(theirs.duration / ours.duration, 2) if ours.duration and theirs.duration else None
        fate = verdict(ratio, targets[row]) if row in targets else ""
        notes = "; ".join(filter(None, [ours.note, theirs.note]))
        cells = row, ours.text, theirs.text, "" if ratio is None else f"{ratio:.2f}", fate, notes
        print_row(*(" ".join(cell.split()).replace("|", "\\|") for cell in cells))
    previous = ""
    for indent, name, timing in re.findall(r"(?m)^  ( *)(\S.*?) +ok, (.*)", selftest):
        previous = f"{previous}, {name}" if indent else name
        print_row(f"Self-test's {previous}", timing, "", "", "", "")


def main() -> bool:
    installed, built = BENCH.parent.parent.parent / "bin/clrun", BENCH.parent / "build/clrun"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda", choices=["cuda", "cpu"], help="default: cuda")
    parser.add_argument("--data", type=Path, default=data_folder(), help="holds MNIST; default: as for clrun")
    parser.add_argument("--logs", type=Path, default=Path("clrun-check"), help="gets each part's output")
    parser.add_argument("--seconds", type=float, default=450, help="the limit for the whole; default: 450")
    parser.add_argument(
        "--clrun", type=Path, default=built if built.exists() else installed, help="the program"
    )
    arguments = parser.parse_args()
    try:
        arguments.logs.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        parser.error(f"--logs: {error}")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with tempfile.TemporaryDirectory() as scratch:
        check = Check(arguments, Path(scratch))
        parts = plan(check)
        table = run_parts(check, parts, arguments.seconds)
        print(f"Each part's output is in {arguments.logs}", file=sys.stderr, flush=True)
        targets = {part.row: part.target for part in parts if part.target}
        print_table(table, targets, check.selftest_output)
    return any(result.failed for results in table.values() for result in results.values())


if __name__ == "__main__":
    sys.exit(main())
