"""`clrun delete` and `clrun cache`."""

import os
import pty
import signal
import subprocess
import unittest

from support import DEADLINE, TINY, Case, comparing, table_row
from test_resume import STOPPER

STUDY = TINY + "seeds: 2\n" + comparing("naive", "replay")
ENDLESS = ["name=long", "scenario.tasks=1", "train={steps: 2e9, log_every: 2e9}", "--threads", 1]
HASH = "0123456789abcdef" * 2


class Delete(Case):
    def ids(self):
        return self.column("SELECT id FROM runs ORDER BY id")

    def rows_by_run(self):
        tables = self.column("SELECT name FROM sqlite_master WHERE type = 'table' AND sql LIKE '%run_id%'")
        return {table: self.rows(f"SELECT run_id, * FROM {table}") for table in tables}

    def test_it_removes_all_of_those_runs_and_gives_the_space_back(self):
        self.run_text(STUDY, "train.keep_weights=true", "model.hidden=[2000]")
        keys = self.column("SELECT key FROM runs ORDER BY id")
        for name in (keys[0], keys[1], keys[2] + "-replacement"):
            self.write(f"results.db-checkpoints/{name}.ckpt", "")
        before, size = self.rows_by_run(), (self.folder / "results.db").stat().st_size
        self.assert_has(self.clrun("delete", 1, 3, "--dry-run").stdout, "deletes 2 runs")
        self.assertEqual(self.rows_by_run(), before)

        output = self.clrun("delete", 3, 1, 3).stdout
        self.assertRegex(output, r"\ne +naive +1 +0 +1 of 1 .*\ne +replay +3 +0 .*\nDeleted 2 runs")
        self.assertEqual(self.ids(), [2, 4])
        kept = {table: [row for row in rows if row[0] in (2, 4)] for table, rows in before.items()}
        self.assertEqual(self.rows_by_run(), kept)
        self.assertTrue(kept["weights"] and kept["learners"])
        self.assertEqual(os.listdir(self.folder / "results.db-checkpoints"), [keys[1] + ".ckpt"])
        self.assertLess((self.folder / "results.db").stat().st_size, 0.7 * size)
        self.assert_has(self.clrun("table").stdout, "(1 of 2; 1 missing)")
        self.clrun("delete", 4)
        self.run_text(STUDY, "--only", "replay", "seeds=1")
        self.assertEqual(self.ids(), [2, 5])  # an id is never used again

    def test_a_slip_deletes_nothing(self):
        self.assert_has(self.refused("delete", 1), "run an experiment first")
        self.run_text(STUDY)
        self.run_text(TINY, "name=other")
        for line, expected in (
            ("", "usage: clrun delete"),
            ("1 44", "no run '44'"),
            ("1.0", "not a run's id"),
            ("1-3", "not a run's id"),
            ("1 --method replay", "does not apply"),
            ("--method replay,rep", "no 'rep'"),
            ("--method Replay", "did you mean 'replay'"),
            ("--method %", "no '%'"),
            ("--method ,", "no ''"),
            ("--method naive", "choose with --experiment e,other"),
            ("--experiment other --method replay", "no 'replay'"),
            ("--experiment oth", "no 'oth'"),
            ("1 --dryrun", "did you mean '--dry-run'"),
        ):
            with self.subTest(line):
                self.assert_has(self.refused("delete", *line.split()), expected)
        self.assertEqual(self.ids(), [1, 2, 3, 4, 5])

    def test_methods_versions_and_experiments(self):
        self.run_text(STUDY)
        self.assert_has(self.clrun("delete", "--outdated").stdout, "nothing to delete")
        self.run_text(STUDY, "optimizer.lr=0.05", "--only", "naive")
        self.run_text(STUDY, "optimizer.lr=0.05", "--only", "replay", "seeds=1")
        self.assert_has(self.clrun("delete", "--outdated").stderr, "replay, optimizer.lr=0.1 stays")
        self.assertEqual(self.ids(), [3, 4, 5, 6, 7])
        self.clrun("delete", "--method", "replay (optimizer.lr=0.05)")
        self.assertEqual(self.ids(), [3, 4, 5, 6])

        self.run_text(STUDY, "name=tuned", "tune={optimizer.lr: [0.1]}", "seeds=1")
        self.assert_has(self.clrun("delete", "--method", "replay", "--experiment", "tuned").stdout, "trial")
        self.assertEqual(self.column("SELECT method FROM runs WHERE experiment = 'tuned'"), ["naive"] * 2)
        self.clrun("delete", "--experiment", "e")
        self.assertEqual(self.rows("SELECT experiment, method FROM plans"), [("tuned", "naive")])
        self.assertEqual(len(self.ids()), 2)

    def test_it_works_where_a_table_would_be_too_large(self):
        self.run_text(TINY)
        with self.connect() as database:
            database.execute(
                "WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1500)"
                " INSERT INTO plans SELECT 'wide', 'm' || i, 'x=' || i, 0, i, i FROM n"
            )
        self.assert_has(self.refused("table"), "past the limit")
        self.clrun("delete", "--experiment", "wide")
        self.assertEqual(len(table_row(self.clrun("table").stdout, "naive")), 1)

    def rates_after_deleting_outdated(self, db="results.db"):
        self.clrun("delete", "--outdated", "--db", db)
        return self.column(
            "SELECT json_extract(config, '$.optimizer.lr') FROM runs WHERE role = 'final'", db=db
        )

    def test_going_back_to_finished_runs_makes_them_the_newest(self):
        text = TINY + "grid: {train.epochs: [1, 2]}\n"
        for words in (
            [],
            ["optimizer.lr=0.05"],
            [],
            ["train.epochs=1"],
        ):  # the last leaves a cell out of the plan
            self.run_text(text, *words)
        self.assert_has(self.clrun("table", "--latest").stderr, "naive is naive (optimizer.lr=0.1)")
        self.assertEqual(self.rates_after_deleting_outdated(), [0.1, 0.1])

    def test_so_does_going_back_to_an_earlier_winner(self):
        for rate in 0.1, 0.05, 0.1:
            self.run_text(TINY + f"tune: {{optimizer.lr: [{rate}]}}")
        self.assertEqual(self.rates_after_deleting_outdated(), [0.1])

    def test_a_merge_keeps_the_latest_request_in_any_order(self):
        self.run_text(TINY, "--db", "first.db")
        self.run_text(TINY, "optimizer.lr=0.05", "--db", "second.db")
        self.run_text(TINY, "--shard", "0/1", "--known", "first.db", "--db", "shard.db")
        self.assertEqual(self.rows("SELECT id FROM runs", db="shard.db"), [])
        self.clrun("merge", "a.db", "shard.db", "first.db", "second.db")
        self.assertEqual(self.rates_after_deleting_outdated("a.db"), [0.1])
        self.clrun("merge", "b.db", "second.db", "first.db")
        self.assertEqual(self.rates_after_deleting_outdated("b.db"), [0.05])

    def test_at_a_terminal_it_asks(self):
        self.run_text(TINY, "seeds=2")
        for words, answer, status, left in (
            ([1], "", 2, [1, 2]),
            ([1], "y", 0, [2]),
            ([2, "--yes"], "n", 0, []),
        ):
            ours, theirs = pty.openpty()
            self.addCleanup(os.close, ours)
            self.addCleanup(os.close, theirs)
            os.write(ours, f"{answer}\n".encode())
            command = [self.program, "delete", *map(str, words)]
            done = subprocess.run(
                command, cwd=self.folder, env=self.env, stdin=theirs, capture_output=True, timeout=DEADLINE
            )
            self.assertEqual((done.returncode, self.ids()), (status, left), done.stderr)

    def test_a_run_that_is_being_trained_stays(self):
        self.run_text(TINY, "seeds=2")
        process = self.start("e.yaml", *ENDLESS)
        self.wait_until(lambda: self.ids() == [1, 2, 3], process)
        self.assert_has(self.clrun("delete", 1, 3, status=2).stderr, "run 3 is being trained")
        self.assert_has(self.clrun("delete", 2).stderr, "keeps its size")
        process.terminate()
        self.finish(process, -signal.SIGTERM)
        self.assertEqual(self.rows("SELECT id, status FROM runs"), [(1, "finished"), (3, "interrupted")])
        self.assertTrue((self.folder / "results.db-checkpoints").exists())
        self.clrun("delete", 3)
        self.assertFalse((self.folder / "results.db-checkpoints").exists())


class DuringASweep(Case):
    def delete_meanwhile(self, sweep, *words):
        """Deletes the first run while a later one, which takes longer, waits at its 40th step or test."""
        self.write("stopper.c", STOPPER)
        self.env.update(STOP_AT="40", STOP_WITH="0")
        text = TINY + "modules: [stopper.c]\nstrategy: stopper\n" + sweep
        process = self.start(self.write("e.yaml", text), *words, "--jobs", 1)
        self.wait_until((self.folder / "stopped").exists, process)
        self.clrun("delete", 1)
        self.write("go", "")
        result = self.finish(process)
        self.assert_has(result.stderr, "`clrun delete` has removed 1 of the runs")
        self.assertNotIn(1, self.column("SELECT id FROM runs"))
        return result.stdout

    def test_the_sweep_goes_on_without_the_run(self):
        output = self.delete_meanwhile("grid: {train.epochs: [1, 4]}")
        self.assertEqual(table_row(output, "stopper, epochs=1")[-1], "0 of 1")
        self.assertEqual(table_row(output, "stopper, epochs=4")[-1], "1")

    def test_a_deleted_trial_can_still_win(self):
        output = self.delete_meanwhile("tune: {train.batch: [8, 1]}", "optimizer.lr=0")
        self.assertRegex(output, r"tuning chose batch=8 \([1-9]")  # in a tie, the first wins


class Cache(Case):
    def setUp(self):
        super().setUp()
        del self.env["CLRUN_DATA"]  # so that datasets share the folder
        self.cache = self.folder / "home/.cache"

    def files(self):
        return {str(path.relative_to(self.cache)) for path in self.cache.rglob("*") if path.is_file()}

    def test_it_shows_all_and_cleans_only_its_own(self):
        self.assertEqual(table_row(self.clrun("cache").stdout, "features")[0], "empty")
        own = [f"features/{HASH}", f"images/{HASH}.pixels", f"modules/{HASH}.so", "debugging/results.db"]
        others = [
            "clrun/mnist/train.gz",
            "clrun/images/cat/1.png",
            "clrun/features/mine.npy",
            "huggingface/hub/m/blobs/b",
        ]
        self.write_all(
            "home/.cache", dict.fromkeys([f"clrun/{name}" for name in own] + others, os.urandom(1 << 20))
        )
        (self.cache / "clrun/features" / ("f" * 32)).symlink_to(self.cache / others[0])
        others.append("clrun/features/" + "f" * 32)
        shown = self.clrun("cache").stdout
        places = {name: f"clrun/{name}" for name in ("features", "images", "modules", "debugging")}
        for name, place in {**places, "datasets": "clrun", "huggingface": "huggingface/hub"}.items():
            size, _, where = table_row(shown, name)
            self.assertRegex(size, r"^1\.[01] MB$")
            self.assertEqual(where, str(self.cache / place))
        self.assert_has(self.refused("cache", "clean", "images", "datasets"), "'datasets' is not a cache")
        self.assert_has(self.refused("cache", "clear"), "usage: clrun cache")
        self.clrun("cache", "clean", "images")
        self.assertEqual(len(self.files()), len(own + others) - 1)
        self.clrun("cache", "clean")
        self.assertEqual(self.files(), set(others))

    def test_it_leaves_what_a_run_is_using(self):
        self.run_text(TINY, "train.keep_weights=true")
        self.clrun("export", 1, "-o", "w.safetensors")
        self.clrun("new", "mine")
        frozen = ["model={weights: w.safetensors, freeze: 1}", "--module", "mine.c"]
        process = self.start("e.yaml", *frozen, *ENDLESS)
        self.wait_until(
            lambda: any(path.stat().st_size for path in self.cache.glob("clrun/features/*")), process
        )
        used = self.files()
        self.assertEqual(self.clrun("cache", "clean").stdout.count("a running command is using"), 2)
        self.assertEqual(self.files(), used)
        process.terminate()
        self.finish(process, -signal.SIGTERM)
        self.clrun("cache", "clean")
        self.assertEqual(self.files(), set())


if __name__ == "__main__":
    unittest.main()
