"""`clrun.run`, `clrun.open` and their results."""

import contextlib
import io
import os
import pickle
import pty
import shutil
import signal
import sqlite3
from pathlib import Path

import numpy as np
import pandas as pd
from support import DEADLINE, SMALL, SOURCE, TRAIN, Case, blobs, visits

import clrun

DATASET = {"name": "synthetic", "classes": 6, "shape": [8], "train": 120, "test": 60}
TINY = {**SMALL, "train": TRAIN, "dataset": DATASET, "scenario": {"name": "split", "tasks": 3}}
BOTH = {**TINY, "seeds": 2, "compare": {"naive": {}, "replay": {}}}


def run(experiment, **options):
    return clrun.run(experiment, **{"threads": 1, "quiet": True, **options})


def hashes(results):
    return list(results.query("SELECT weights_hash FROM runs ORDER BY id")["weights_hash"])


class Running(Case):
    def test_a_dict_is_run_as_its_file_is(self):
        Path("experiment.yaml").write_text(
            "dataset: {name: synthetic, classes: 6, shape: [8], train: 120, test: 60}\n"
            "scenario: {name: split, tasks: 3}\nmodel: {name: mlp, hidden: [16]}\n"
            "train: {epochs: 5, batch: 8}"
        )
        self.command("experiment.yaml", "--db", "command.db")
        sql = "SELECT key, weights_hash FROM runs"
        wanted = clrun.open("command.db").query(sql)
        pd.testing.assert_frame_equal(run(TINY).query(sql), wanted)
        pd.testing.assert_frame_equal(run(Path("experiment.yaml"), db="file.db").query(sql), wanted)

    def test_the_frames(self):
        results = run(BOTH)
        self.assertEqual(list(results.summary["method"]), ["naive", "naive", "replay", "replay"])
        self.assertEqual(results.summary["stability_gap"].dtype, float)
        self.assertEqual((len(results.accuracy), len(results.tasks)), (4 * 4 * 3, 4 * 3))
        self.assertIn("loss", set(results.metrics["name"]))
        final = results.accuracy.query("after_task == 3").groupby("run_id")["accuracy"].mean()
        np.testing.assert_allclose(final, results.summary["accuracy"])
        means = results.summary.groupby("method")["accuracy"].mean()
        np.testing.assert_allclose(results.table()["mean"], means, rtol=1e-5)
        self.assertIn("difference", results.table("forgetting", baseline="naive"))
        chosen = results.table(["accuracy", "loss"], only="replay", latest=True)
        self.assertEqual(list(chosen.method + " " + chosen.metric), ["replay accuracy", "replay loss:last"])
        self.assertIn("after each task", results.output)
        self.assertIn("\\toprule", results.table(format="latex"))
        for shown in (repr(results), results._repr_html_(), results.output):
            self.assertIn(f"{100 * means['replay']:.2f}", shown)
        self.assertEqual(len(pickle.loads(pickle.dumps(results)).summary), 4)

    def test_results_are_of_the_runs_that_were_asked_for(self):
        first = run(BOTH)
        self.assertEqual(
            list(run(BOTH, overrides={"optimizer.lr": 0.05}, only=["replay"]).summary.run_id), [5, 6]
        )
        self.assertEqual(list(run(BOTH, overrides=["seeds=1"]).summary.run_id), [1, 3])
        self.assertEqual(set(first.tasks.run_id), {1, 2, 3, 4})
        self.assertEqual(len(clrun.open().summary), 6)
        self.assertEqual(list(run(TINY, force=True).summary.run_id), [7])

    def test_trials_are_no_results(self):
        results = run({**TINY, "tune": {"optimizer.lr": np.array([0.05, 0.1])}})
        self.assertEqual(
            (len(hashes(results)), len(results.summary), results.tasks.run_id.nunique()), (3, 1, 1)
        )

    def test_text_stays_text(self):
        label = "<b>'é😀\"--"
        results = run({**TINY, "name": "a, b", "compare": {label: {}}}, db="a ?#%.db")
        self.assertEqual(list(results.summary.method), [label])
        self.assertEqual(list(results.table().method), [label])
        self.assertNotIn("<b>", results._repr_html_())

    def test_bad_settings(self):
        with self.assertRaisesRegex(clrun.InputError, "^strategy: .*replay"):
            run({**TINY, "strategy": "repaly"})
        with self.assertRaisesRegex(ValueError, "absent.yaml"):
            run("absent.yaml")
        self.assertEqual(os.listdir(), [])

    def test_divergence(self):
        wild = {"optimizer": {"lr": 1e30}}
        with self.assertRaisesRegex(clrun.DivergedError, "naive, seed 0: diverged") as caught:
            run({**TINY, **wild})
        self.assertEqual(list(caught.exception.results.summary.status), ["diverged"])
        with self.assertWarnsRegex(clrun.ClrunWarning, "wild, seed 0: diverged"):
            results = run({**TINY, "compare": {"naive": {}, "wild": wild}})
        self.assertEqual(list(results.summary.status), ["finished", "diverged"])

    def test_a_run_that_fails_is_an_error_beside_one_that_finishes(self):
        self.command("new", "steady")
        source = Path("steady.c").read_text()
        Path("steady.c").write_text(
            source.replace("if (!self->teacher", "__builtin_trap();\nif (!self->teacher", 1)
        )
        with self.assertRaisesRegex(clrun.RunError, "steady, seed 0: failed") as caught:
            run({**TINY, "modules": ["steady.c"], "compare": {"naive": {}, "steady": {}}})
        self.assertEqual(list(caught.exception.results.summary.status), ["finished", "failed"])

    def test_a_run_that_learnt_nothing_is_a_warning_at_the_callers_line(self):
        with self.assertWarnsRegex(clrun.ClrunWarning, "naive learnt nothing") as caught:
            run(TINY, overrides={"optimizer.lr": 0})
        self.assertEqual(caught.filename, __file__)

    def test_progress_takes_one_line_and_an_interrupt_leaves_a_checkpoint(self):
        ours, theirs = pty.openpty()
        self.addCleanup(os.close, ours)
        child = self.script(
            f"""
            try:
                clrun.run({TINY}, overrides=["train.steps=2000000000"], threads=1)
            except KeyboardInterrupt:
                print(*clrun.open().summary.status, len(list(Path("results.db-checkpoints").iterdir())))
            """,
            stderr=theirs,
            env={**os.environ, "TERM": "xterm"},
        )
        os.close(theirs)
        shown = b""
        while shown.count(b"run 1/1") < 2:
            shown += os.read(ours, 1000)
        child.send_signal(signal.SIGINT)  # to Python alone, as a notebook may
        self.assertEqual(child.communicate(timeout=DEADLINE)[0], "interrupted 1\n")
        self.assertNotIn(b"\n", shown)


class Data(Case):
    def test_arrays_are_kept_once_and_learnt_as_their_file_is(self):
        (x, y), (x_test, y_test) = blobs(list("abcd")), blobs(list("abcd"), 5, seed=1)
        np.savez("data.npz", x=x, y=y, x_test=x_test, y_test=y_test)
        base = {**SMALL, "train": TRAIN, "scenario": {"tasks": 2}}
        wanted = hashes(run({**base, "dataset": {"name": "npz", "path": "data.npz"}}, db="file.db"))
        for inputs, labels in [(x, y), (np.asfortranarray(x), pd.Series(y, dtype=object)), (x, list(y))]:
            results = run({**base, "dataset": {"x": inputs, "y": labels, "x_test": x_test, "y_test": y_test}})
            self.assertEqual(hashes(results), wanted)
        self.assertEqual(len(set(os.listdir("results.db-data")) - {".lock"}), 1)
        self.assertEqual(results.accuracy.query("after_task == 2").total.sum(), 20)

    def test_each_method_may_have_its_own(self):
        compare = {str(n): {"dataset": blobs(range(n))} for n in (2, 4)}
        results = run({**SMALL, "train": TRAIN, "scenario": {"tasks": 1}, "compare": compare})
        self.assertEqual(list(results.tasks.examples), [5 * 48, 5 * 96])

    def test_a_spreadsheet_runs_month_by_month(self):
        table = visits()
        before = table.copy()
        for given in (table, table.set_index("day")):
            dataset = {"data": given, "label": "kind", "time": "day"}
            experiment = {**SMALL, "train": TRAIN, "dataset": dataset}
            with contextlib.redirect_stderr(io.StringIO()) as notes:
                results = run({**experiment, "scenario": {"name": "periods", "every": "month"}}, quiet=False)
            self.assertIn("remark", notes.getvalue())
            self.assertEqual(len(results.tasks), 3)
            self.assertGreater(results.summary.accuracy[0], 0.95)
        pd.testing.assert_frame_equal(table, before)

    def test_a_frame_with_its_labels_apart_and_test_data(self):
        (x, y), (x_test, y_test) = blobs([3, 5]), blobs([3, 5], 4, seed=1)
        train, test = pd.DataFrame(x, index=range(100, 160)), pd.DataFrame(x_test).iloc[:, ::-1]
        apart = {"x": train, "y": pd.Series(y), "x_test": test, "y_test": y_test}
        train, test = train.copy(), test.copy()
        train[8], test[8] = y, y_test
        for dataset in (apart, {"data": train, "test": test, "label": 8}):
            results = run({**SMALL, "train": TRAIN, "dataset": dataset, "scenario": {"tasks": 1}})
            self.assertEqual(results.accuracy.iloc[-1][["correct", "total"]].tolist(), [8, 8])

    def test_a_categorical_column_is_no_quantity(self):
        codes = np.arange(90) % 3
        table = pd.DataFrame({"spare": codes, "code": codes, "label": 1 * (codes == 1)}).astype("category")
        linear = {**SMALL, "model": {"name": "mlp", "hidden": []}, "train": TRAIN, "scenario": {"tasks": 1}}
        for options in ({"ignore": ["spare"]}, {"inputs": ["code"], "label": -1}):
            self.assertEqual(run({**linear, "dataset": {"data": table, **options}}).summary.accuracy[0], 1)

    def test_bad_data(self):
        x, y = blobs(["a", "b"])
        for dataset, message in [
            (x, "by name"),
            ({"y": y}, "training data is missing"),
            ({"x": x, "y": [None, *y[1:]]}, "row 1 has no value"),
            ({"x": x, "y": y[1:]}, "59"),
            ({"x": pd.DataFrame(x), "y": y[1:]}, "60 rows"),
            ({"images": x}, "goes under x"),
        ]:
            with self.subTest(message), self.assertRaisesRegex(clrun.InputError, message):
                run({"dataset": dataset})

    def test_a_runs_learner_predicts_what_the_run_scored(self):
        (x, y), (x_test, y_test) = blobs(range(4)), blobs(range(4), seed=1)
        x_test += np.random.default_rng(0).normal(0, 4, x_test.shape).astype(np.float32)
        dataset = {"x": x, "y": y, "x_test": x_test, "y_test": y_test}
        run({**BOTH, "dataset": dataset, "scenario": {"tasks": 2}})
        results = clrun.open()
        with self.assertRaisesRegex(clrun.InputError, r"2 finished runs match.*4 \(replay, seed 1\)"):
            results.learner("replay")
        learner = results.learner("replay", seed=1, quiet=True)
        self.assertAlmostEqual(learner.score(x_test, y_test), results.summary.accuracy[3])
        self.assertEqual(learner.classes_.tolist(), [0, 1, 2, 3])


class Opening(Case):
    def test_it_creates_and_changes_nothing(self):
        with self.assertRaisesRegex(clrun.InputError, "absent.db"):
            clrun.open("absent.db")
        self.assertEqual(os.listdir(), [])
        run(TINY)
        before = {path: path.read_bytes() for path in self.folder.iterdir() if path.is_file()}
        results = clrun.open("results.db")
        for sql in (
            "DELETE FROM runs",
            "ATTACH 'new.db' AS new",
            "VACUUM INTO 'new.db'",
            "SELECT 1; SELECT 2",
        ):
            with self.subTest(sql), self.assertRaises(clrun.InputError):
                results.query(sql)
        self.assertEqual(results.query("SELECT count(*) FROM tasks WHERE task > ?", [1]).iat[0, 0], 2)
        self.assertEqual(
            {path: path.read_bytes() for path in self.folder.iterdir() if path.is_file()}, before
        )

    def test_one_experiment(self):
        for name in ("first", "second"):
            run({**TINY, "name": name})
        self.assertEqual(list(clrun.open(experiment="second").table().experiment), ["second"])
        with self.assertRaisesRegex(clrun.InputError, "no experiment 'third'"):
            clrun.open(experiment="third")

    def test_an_older_format_is_read_as_the_command_reads_it(self):
        old = SOURCE / "tests/released/1.0/results.db"
        shutil.copy(old, "old.db")
        sql = "SELECT run_id, mean_task_accuracy FROM summary ORDER BY run_id"
        wanted = pd.read_csv(io.StringIO(self.command("query", sql, "--db=old.db", "--format=csv")))
        pd.testing.assert_frame_equal(clrun.open("old.db").summary[wanted.columns], wanted)
        self.assertEqual(Path("old.db").read_bytes(), old.read_bytes())

    def test_another_programs_database(self):
        with contextlib.closing(sqlite3.connect("other.db")) as other:
            other.execute("CREATE TABLE runs (key)")
        with self.assertRaisesRegex(clrun.InputError, "not a clrun results database"):
            clrun.open("other.db")
