"""Kills clrun at random moments until its work is done, and compares what it stored with unbroken work."""

import collections
import contextlib
import functools
import hashlib
import itertools
import json
import os
import random
import re
import shutil
import signal
import time
from pathlib import Path

from support import DEADLINE, Case

SEED = int(os.environ.get("CLRUN_TEST_SEED", "0"))
SECONDS_BETWEEN_LOOKS = 0.0005

# Options that make a strategy quick, and make it use all of its state within a few steps.
SMALL = {
    "bic": {"fit_steps": 5, "held_out": {"size": 12}},
    "continual_backprop": {"rate": 0.05, "maturity": 2},
    "der_expand": {"steps": 4},
    "dgr": {"hidden": [8], "latent": 3},
    "gdumb": {"epochs": 2},
    "inflora": {"rank": 2},
    "ranpac": {"width": 24},
    "redo": {"period": 4, "threshold": 0.5, "examples": 16},
    "rwalk": {"interval": 3},
    "slca": {"epochs": 1, "samples": 8},
}
# Columns that tell when and how a run was done, and not what came of it.
CIRCUMSTANCES = re.compile(r"id|run_id|threads|peak_bytes|\w+_at|\w+_seconds")


def files_in(folder):
    """It changes whenever a file is made or replaced."""
    try:
        with os.scandir(folder) as entries:
            return {(entry.name, entry.inode()) for entry in entries}
    except FileNotFoundError:
        return set()


def kill_a_worker(process, choose):
    """Says whether there was one."""
    listing = Path(f"/proc/{process.pid}/task/{process.pid}/children")
    with contextlib.suppress(ProcessLookupError, FileNotFoundError, IndexError):
        worker = choose(listing.read_text().split())
        with os.fdopen(os.pidfd_open(int(worker))) as handle:
            if worker in listing.read_text().split():  # so the number has not passed to another process
                signal.pidfd_send_signal(handle.fileno(), signal.SIGKILL)
                return True
    return False


class KillCase(Case):
    def setUp(self):
        super().setUp()
        self.random = random.Random(f"{SEED} {self._testMethodName}")
        self.faults = collections.Counter()
        self.resumes = collections.Counter()  # from a checkpoint after SIGKILL, by method

    @functools.cached_property
    def descriptions(self):
        text = self.clrun("describe", "--format", "markdown").stdout
        sections = text.split("\n## strategies")[1].split("\n## ")[0].split("\n### ")[1:]
        return {section.split()[0]: section for section in sections}

    def method(self, *names, **options):
        """The label and the settings of a stack with small buffers. Its first strategy gets `options`."""
        stack = [{"name": name, **SMALL.get(name, {})} for name in names]
        for strategy in stack:
            if "| buffer.size |" in self.descriptions.get(strategy["name"], ""):
                strategy["buffer"] = {"size": 18}
        stack[0] |= options
        return "+".join([*names, *re.findall(r"\w+", json.dumps(options))]), {"strategy": stack}

    def switches(self, name):
        """For a strategy's options that are true, false or a choice: each value but the default."""
        rows = re.findall(r"^\| (\w+) \| (\w+) \| (.*) \|$", self.descriptions[name], re.M)
        for option, default, meaning in rows:
            choices = re.search(r"\((\w+(\\\|\w+)+)\)$", meaning)
            if default in ("true", "false"):
                yield {option: default == "false"}
            elif choices and option != "optimizer":
                yield from ({option: value} for value in choices[1].split("\\|") if value != default)

    def write_experiment(self, settings, methods):
        return self.write("e.yaml", json.dumps({**settings, "compare": dict(methods)}))

    def serving(self, settings, methods):
        """Those that clrun does not refuse under the settings."""
        for method in methods:
            process = self.start(self.write_experiment(settings, [method]), "--dry-run")
            errors = process.communicate(timeout=DEADLINE)[1]
            self.assertIn(process.returncode, (0, 2), errors)
            if process.returncode == 0:
                yield method

    def wait_for_changes(self, process, folder, count):
        """Or for the process to end."""
        seen, deadline = files_in(folder), time.monotonic() + DEADLINE
        while count > 0 and process.poll() is None:
            self.assertLess(time.monotonic(), deadline, "it neither ends nor writes")
            time.sleep(SECONDS_BETWEEN_LOOKS)
            before, seen = seen, files_in(folder)
            count -= bool({file for file in seen - before if not file[0].endswith(".ckpt.part")})

    def strike(self, process):
        """Signals the process, or its whole group as a terminal or a scheduler does. Returns the signal."""
        number = self.random.choices([signal.SIGKILL, signal.SIGINT, signal.SIGTERM], [8, 1, 1])[0]
        send = self.random.choice([os.kill, os.killpg])
        if process.poll() is None:
            send(process.pid, number)
        return number

    def stored(self, db):
        """All of a database but the circumstances: rows in their order, by table and run."""
        found = collections.defaultdict(list)
        with self.connect(db) as connection:
            self.assertEqual(connection.execute("PRAGMA integrity_check").fetchall(), [("ok",)])
            names = "printf('%s (%s%s), %s of seed %d', method, variant, tuned, role, seed)"
            runs = dict(connection.execute(f"SELECT id, {names} FROM runs"))
            tables = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'"
            for (table,) in connection.execute(tables).fetchall():
                rows = connection.execute(f"SELECT * FROM {table} NOT INDEXED")
                for values in rows:
                    row = {column[0]: value for column, value in zip(rows.description, values)}
                    if "config" in row:
                        row["config"] = re.sub(r'"checkpoint_every": \d+', "", row["config"])
                    if "bytes" in row:
                        row["bytes"] = hashlib.sha256(row["bytes"]).hexdigest()
                    kept = {
                        name: repr(value) for name, value in row.items() if not CIRCUMSTANCES.fullmatch(name)
                    }
                    found[table, runs.get(row.get("run_id", row.get("id")), "")].append(kept)
        return found

    def differences(self):
        """For each table and run, the columns in which the first unequal rows differ."""
        unbroken, killed = self.stored("unbroken.db"), self.stored("killed.db")
        found = {}
        for place in sorted({*unbroken, *killed}):
            for a, b in itertools.zip_longest(unbroken[place], killed[place], fillvalue={}):
                if a != b:
                    found.setdefault(place, {c: (a.get(c), b.get(c)) for c in a | b if a.get(c) != b.get(c)})
        return found

    def start_anyhow(self, experiment):
        """With a checkpoint at every chance, any jobs and threads, and now and then no cached features."""
        if self.random.random() < 0.3:
            shutil.rmtree(self.folder / "home/.cache/clrun/features", ignore_errors=True)
        jobs, threads = self.random.choice([(1, 1), (1, 1), (1, 2), (1, 3), (2, 1), (2, 1), (2, 2)])
        words = "checkpoint_every=0", "--db", "killed.db", "--jobs", jobs, "--threads", threads
        return self.start(experiment, *words, start_new_session=True)

    def kill_until_done(self, experiment, status, pace):
        """A kill comes soon after one of the next `pace` checkpoints, or before the first.

        Moments go by the work and not by the clock, so that any machine gives each run its share of kills.
        """
        folder = self.folder / "killed.db-checkpoints"
        start_seconds, cause, counted = 0.0, None, set()
        while True:
            before, started = files_in(folder), time.monotonic()
            process, has_lost_a_worker = self.start_anyhow(experiment), False
            if self.random.random() < 0.15:
                time.sleep(self.random.uniform(0, start_seconds))
            else:
                self.wait_for_changes(process, folder, 1)
                start_seconds = time.monotonic() - started
                for is_last in [False] * (self.random.random() < 0.15) + [True]:
                    self.wait_for_changes(process, folder, self.random.randrange(pace))
                    time.sleep(self.random.uniform(0, 0.003))
                    if not is_last and process.poll() is None:
                        has_lost_a_worker = kill_a_worker(process, self.random.choice)
            number = self.strike(process)
            errors = process.communicate(timeout=DEADLINE)[1]
            self.assertIn(process.returncode, (-number, 1 if has_lost_a_worker else status, status), errors)
            self.assertNotRegex(errors, "starting again|cannot write|failed: (?!its process was killed)")
            for resume in (
                set(re.findall(r"^(?:clrun: )?([^ ,]+)(.*resuming after.*)", errors, re.M)) - counted
            ):
                self.resumes[resume[0]] += cause == signal.SIGKILL
                counted.add(resume)
            self.faults["a worker"] += has_lost_a_worker
            if process.returncode == -number:
                self.faults[number.name] += 1
                cause = number if files_in(folder) != before else cause
            elif not has_lost_a_worker:
                return

    def sweep_twice(self, settings, methods, pace, status=0):
        """Once left alone and with no checkpoint, and once with kills. Returns the differences."""
        self.assertTrue(methods)
        experiment = self.write_experiment(settings, methods)
        for path in self.folder.glob("*.db*"):
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        self.clrun(experiment, "--db", "unbroken.db", "--jobs", 1, "--threads", 1, status=status)
        self.kill_until_done(experiment, status, pace)
        self.assertEqual(files_in(self.folder / "killed.db-checkpoints"), set())
        return self.differences()
