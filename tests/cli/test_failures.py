"""Runs that diverge, are stopped or share their database, and databases that are not to be written."""

import os
import signal
import sqlite3
import unittest

from support import (
    TEST_IMAGES,
    TEST_LABELS,
    TINY,
    TRAIN_IMAGES,
    TRAIN_LABELS,
    Case,
    idx,
    table_row,
)

STATUSES = "SELECT method, status FROM runs ORDER BY id"
# The second method has short tasks, and far too many to finish.
ENDLESS = """\
dataset: {name: synthetic, classes: 2, shape: [2], train: 4, test: 4}
scenario: {tasks: 1}
model: {hidden: []}
compare:
  short: {}
  long:
    scenario: {name: permuted, tasks: 5000}
    train: {steps: 20000, log_every: 20000}
    evaluate: {tasks: seen}
  never: {}
"""


class Divergence(Case):
    def test_one_of_ten_seeds(self):
        # A seed diverges if its draw of examples has the one whose values are huge.
        values = [3e38] * 64 + [(i // 64) % 2 for i in range(64, 40 * 64)]
        files = {
            TRAIN_IMAGES: idx((40, 64), values, "f"),
            TRAIN_LABELS: idx((40,), [0, 1] * 20),
            TEST_IMAGES: idx((2, 64), [0] * 64 + [1] * 64, "f"),
            TEST_LABELS: idx((2,), [0, 1]),
        }
        self.write_all("own", files)
        text = """\
            dataset: {name: idx, path: own}
            scenario: {tasks: 1, examples: 12}
            model: {hidden: [8]}
            train: {epochs: 3, batch: 4}
            """
        self.run_text(text, "seeds=40", "--db", "survey.db", status=1)
        good, bad = (
            self.column("SELECT seed FROM runs WHERE status = ?", status, db="survey.db")
            for status in ("finished", "diverged")
        )
        seeds = good[:4] + bad[:1] + good[4:9]

        result = self.run_text(text, f"seeds={seeds}", status=1)
        statuses = self.column("SELECT status FROM runs ORDER BY id")
        self.assertEqual(statuses, ["finished"] * 4 + ["diverged"] + ["finished"] * 5)
        (error,) = self.column("SELECT error FROM runs WHERE error IS NOT NULL")
        self.assertRegex(error, r"step [1-9]\b")
        self.assert_has(result.stderr, f"naive, seed {bad[0]}: diverged: {error}")
        row = table_row(result.stdout, "naive")
        self.assertEqual(row[-1], "9 of 10")
        (average,) = self.column("SELECT avg(accuracy) FROM summary WHERE status = 'finished'")
        self.assertEqual(row[0].split()[0], f"{100 * average:.2f}")

    def test_one_of_three_methods(self):
        text = TINY + "compare: {before: {}, wild: {optimizer: {lr: 1e30}}, after: {}}\n"
        result = self.run_text(text, "--quiet", status=1)
        self.assertEqual(
            self.rows(STATUSES), [("before", "finished"), ("wild", "diverged"), ("after", "finished")]
        )
        self.assertRegex(result.stderr, r"^clrun: wild, seed 0: diverged: the loss is .* at step 2;.*\n$")
        self.assertEqual(table_row(result.stdout, "wild"), ["-", "-", "-", "-", "0 of 1"])
        before, wild, after = self.rows(
            "SELECT weights_hash, accuracy FROM runs JOIN summary ON run_id = id ORDER BY id"
        )
        self.assertEqual((wild, after), ((None, None), before))
        # It is not finished, so it is tried again.
        self.assert_has(self.run_text(text, status=1).stderr, "skipping 2 of 3", "wild, seed 0: diverged")
        self.assertEqual(self.column("SELECT count(*) FROM runs"), [3])

    def test_weights_that_overflow_in_the_last_step(self):
        words = ["scenario.tasks=1", "train.steps=1", "optimizer={lr: 1e30, weight_decay: 1e30}"]
        self.assert_has(self.run_text(TINY, *words, status=1).stderr, "not a finite number after step 1")
        self.assertEqual(self.rows(STATUSES), [("naive", "diverged")])


class Stopping(Case):
    def tasks_stored(self, run):
        try:
            return self.column("SELECT count(*) FROM tasks WHERE run_id = ?", run)[0]
        except sqlite3.OperationalError:  # there is no file or no table yet
            return 0

    def start_endless(self, run=2):
        process = self.start(self.write("endless.yaml", ENDLESS), "--threads", 1, "--jobs", 1)
        self.wait_until(lambda: self.tasks_stored(run) >= 2, process)
        return process

    def assert_rows_kept(self, status, run=2):
        self.assertEqual(self.rows(STATUSES), [("short", "finished"), ("long", status)])
        self.assertEqual(
            self.rows(
                "SELECT after_task, task, total FROM accuracy WHERE run_id = ? AND after_task < 3", run
            ),
            [(1, 1, 4), (2, 1, 4), (2, 2, 4)],
        )
        self.assertEqual(
            self.rows("SELECT status, accuracy FROM summary WHERE run_id = ?", run), [(status, None)]
        )
        self.assertEqual(self.column("PRAGMA integrity_check"), ["ok"])

    def test_a_killed_run_keeps_its_rows_and_is_not_skipped(self):
        for run in (2, 3):
            process = self.start_endless(run)
            process.kill()
            self.finish(process, -signal.SIGKILL)
            shown = self.clrun("query", "SELECT id FROM runs WHERE status = 'running'").stdout
            self.assertEqual(shown.split(), ["id", str(run)])
            self.assert_rows_kept("running", run)
        self.assertEqual(self.tasks_stored(2), 0)

    def check_interruption(self, number):
        process = self.start_endless()
        process.send_signal(number)
        self.assert_has(self.finish(process, -number).stderr, "stopped by a signal")
        self.assert_rows_kept("interrupted")

    def test_sigint_marks_the_run_interrupted(self):
        self.check_interruption(signal.SIGINT)

    def test_sigterm_marks_the_run_interrupted(self):
        self.check_interruption(signal.SIGTERM)

    def test_other_commands_use_the_database_during_a_run(self):
        self.start_endless()
        self.run_text(TINY)
        shown = self.clrun("query", STATUSES, "--format", "csv").stdout
        self.assertEqual(shown, "method,status\nshort,finished\nlong,running\nnaive,finished\n")


class Databases(Case):
    def test_an_open_reader_does_not_block_a_run(self):
        self.run_text(TINY)
        if self.column("PRAGMA journal_mode") != ["wal"]:
            with open("/proc/mounts") as mounts:
                kinds = {os.path.realpath(line.split()[1]): line.split()[2] for line in mounts}
            kind = next(kinds[str(path)] for path in self.folder.parents if str(path) in kinds)
            self.assertNotIn(kind, ("ext4", "xfs", "btrfs", "tmpfs", "overlay"))
            self.skipTest(f"{kind} is not known to be a local file system")
        with self.connect() as reader:
            reader.execute("BEGIN")
            self.assertEqual(reader.execute("SELECT count(*) FROM runs").fetchall(), [(1,)])
            self.run_text(TINY, "seeds=3")
            self.assertEqual(reader.execute("SELECT count(*) FROM runs").fetchall(), [(1,)])
        self.assertEqual(self.column("SELECT status FROM runs"), ["finished"] * 3)

    def assert_untouched(self, *causes):
        before = (self.folder / "results.db").read_bytes()
        for words in ([self.write("e.yaml", TINY), "--force"], ["query", "SELECT 1"], ["show", 1]):
            with self.subTest(words[0]):
                self.assert_has(self.refused(*words), *causes)
                self.assertEqual((self.folder / "results.db").read_bytes(), before)

    def test_another_programs_database(self):
        self.write("results.db", b"")
        self.rows("CREATE TABLE runs (id, distance)")
        self.assert_untouched("results.db: is not a clrun results database", "--db")

    def test_a_newer_format(self):
        self.run_text(TINY)
        self.rows("PRAGMA user_version = 999")
        self.assert_untouched("results.db: has format 999", "newer")

    def test_a_file_that_is_no_database(self):
        self.write("results.db", "method,accuracy\n" * 20)
        self.assert_untouched("results.db: file is not a database")

    def test_a_missing_database_or_folder(self):
        self.assert_has(
            self.refused("query", "SELECT 1"), "results.db: No such file", "run an experiment first"
        )
        self.assert_has(self.refused_text(TINY, "--db", "absent/r.db"), "absent/r.db: ", "No such file")

    def test_names_that_sqlite_treats_specially_are_plain_files(self):
        for name in (":memory:", "file:a?mode=memory"):
            self.run_text(TINY, "--db", name)
            self.assertEqual(self.rows(STATUSES, db=name), [("naive", "finished")])


if __name__ == "__main__":
    unittest.main()
