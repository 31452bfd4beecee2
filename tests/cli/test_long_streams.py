"""Long streams: testing less, the network's measures, the advice, and curves in place of matrices."""

import csv
import io
import re
import unittest
from xml.etree import ElementTree

import numpy as np
from support import TINY, Case, comparing, table_row
from test_manual import blocks
from test_models import tensors_in

ALL_MEASURES = "evaluate.measure=[dead_units, weight_magnitude, effective_rank]"
LONG = """\
dataset: {name: synthetic, classes: 3, shape: [8], train: 24, test: 60}
scenario: {name: permuted, tasks: 45}
model: {name: mlp, hidden: [8]}
optimizer: {name: sgd, lr: 0.1}
train: {batch: 2}
"""
SCORES = (
    "SELECT accuracy, mean_task_accuracy, balanced_accuracy, incremental_accuracy, forgetting FROM summary"
)


class Testing(Case):
    def test_current_gives_the_diagonal_and_claims_no_more(self):
        text = TINY + "strategy: replay\n"
        self.run_text(text, "evaluate.every=2", "--db", "all.db")
        self.run_text(text, "evaluate={tasks: current, every: 2}")
        for table, moment in ("accuracy", "after_task"), ("anytime", "during_task"):
            diagonal = self.rows(f"SELECT * FROM {table} WHERE task = {moment}", db="all.db")
            self.assertEqual(self.rows(f"SELECT * FROM {table}"), diagonal)
        self.assertEqual(self.rows(SCORES), [(None,) * 5])
        self.assertEqual(self.column("SELECT anytime_accuracy FROM summary"), [None])
        same = "SELECT learning_accuracy, online_accuracy, flops FROM summary"
        self.assertEqual(self.rows(same), self.rows(same, db="all.db"))
        self.assertAlmostEqual(self.rows(same)[0][0], np.mean(self.column("SELECT accuracy FROM accuracy")))

    def test_joint_has_just_learnt_every_task(self):
        text = TINY + "strategy: joint\n"
        self.assertEqual(
            self.fresh_rows(SCORES, text, "evaluate.tasks=current"), self.fresh_rows(SCORES, text)
        )

    def test_none_tests_nothing_and_speaks_of_online_accuracy(self):
        text = TINY + "strategy: naive\ncompare: {plain: {}, dropped: {model: {dropout: 0.5}}}\n"
        result = self.run_text(text, "evaluate.tasks=none")
        self.assertEqual(self.rows("SELECT * FROM accuracy"), [])
        online = self.column("SELECT online_accuracy FROM summary WHERE method = 'plain'")[0]
        self.assert_has(result.stderr, f"plain, seed 0: online accuracy {100 * online:.2f}% in")
        self.assertNotIn(None, self.column("SELECT online_accuracy FROM summary"))
        self.assertNotIn("Warning", result.stdout)
        self.assertEqual(
            table_row(result.stdout.split("stored in")[1], "method"), ["online %", "seconds", "n"]
        )
        self.assert_has(self.clrun("table").stdout, "online accuracy %", f"{100 * online:.2f} (1)")
        self.assert_has(self.refused_text(text, "evaluate={tasks: none, every: 5}"), "evaluate.every")

    def test_a_missing_online_accuracy_is_explained(self):
        output = self.run_text(
            LONG + "strategy: naive\n", "evaluate.tasks=current", "model.dropout=0.5"
        ).stdout
        self.assert_has(output, "learning %", "naive has no online accuracy", "evaluate.online=true")

    def test_a_run_that_learnt_nothing_shows_without_tests(self):
        text = TINY + comparing("naive", "icarl")
        output = self.run_text(text, "evaluate.tasks=none", "optimizer.lr=1e-5").stdout
        online = self.column("SELECT online_accuracy FROM summary WHERE method = 'naive'")[0]
        self.assertEqual(
            re.findall(r"Warning: (.*?%)", output), [f"naive learnt nothing. It scores {100 * online:.1f}%"]
        )

    def test_classes_stand_for_tasks_where_the_test_set_is_shared(self):
        rng = np.random.default_rng(0)
        y, y_test = np.repeat(np.arange(4), 40), np.tile(np.arange(4), 25)
        x, x_test = (np.eye(4)[labels] + rng.normal(size=(len(labels), 4)) / 3 for labels in (y, y_test))
        tasks = np.arange(160) // 20
        np.savez(self.folder / "d.npz", x_train=x, y_train=y, x_test=x_test, y_test=y_test, task_train=tasks)
        self.run_text(
            "dataset: {name: npz, path: d.npz}\nscenario: {name: given, setting: class}\n"
            "model: {hidden: [8]}\ntrain: {batch: 4}\nstrategy: {name: replay, buffer: {size: 4}}\n"
        )
        rows = self.column("SELECT 1.0 * correct / total FROM class_accuracy ORDER BY label, after_task")
        by_class = np.reshape(rows, (4, 8))
        forgetting = np.mean([a[2 * c : -1].max() - a[-1] for c, a in enumerate(by_class)])
        transfer = np.mean([a[-1] - a[2 * c + 1] for c, a in enumerate(by_class[:-1])])
        self.assertGreater(forgetting, 0.05)
        np.testing.assert_allclose(
            self.rows("SELECT forgetting, backward_transfer FROM summary"), [(forgetting, transfer)]
        )

    def write_rows(self, tasks):
        """Two classes in turn, with a day for each task."""
        rows = (f"2024-01-{task:02},{i % 2 + i / 100},{i % 2}\n" for i, task in enumerate(tasks))
        self.write("d.csv", "day,x,label\n" + "".join(rows))

    def test_a_run_that_tests_nothing_holds_nothing_out(self):
        self.write_rows([1] * 10 + [2] * 10 + [3] * 2)
        self.run_text(
            "dataset: {name: csv, path: d.csv}\nmodel: {hidden: [4]}\nevaluate: {tasks: none}\ncompare:\n"
            "  given: {dataset: {task: day}, scenario: {setting: task}}\n"
            "  periods: {dataset: {time: day}, scenario: {name: periods, every: day, setting: task}}\n"
            "  asked: {dataset: {task: day, test_fraction: 0.4}}\n"
        )
        sql = "SELECT online_examples FROM runs JOIN tasks ON run_id = id WHERE method = ? ORDER BY task"
        for method, counts in ("given", [10, 10, 2]), ("periods", [10, 10, 2]), ("asked", [6, 6, 2]):
            self.assertEqual(self.column(sql, method), counts)
        self.clrun("export", 1, "-o", "a.learner")

    def test_tasks_share_the_test_examples_if_one_has_none(self):
        self.write_rows([1] * 10 + [2] * 2 + [3] * 10 + [4] * 10)
        text = "dataset: {name: csv, path: d.csv, task: day}\nmodel: {hidden: [4]}\n"
        result = self.run_text(text, "scenario.order=[2024-01-01, 2024-01-02, 2024-01-03]")
        self.assert_has(result.stderr, "the task '2024-01-02' has no test examples")
        self.assertEqual(self.rows("SELECT task, total FROM accuracy"), [(1, 4), (2, 4), (3, 4)])
        self.assertNotIn(None, self.rows("SELECT accuracy, forgetting FROM summary")[0])
        self.assert_has(self.refused_text(text, "scenario.setting=task"), "has no test examples")

    def test_tuning_goes_by_the_online_accuracy_where_that_is_the_main_measure(self):
        text = TINY + "tune: {optimizer.lr: [0.00001, 0.2]}\nevaluate: {tasks: current}\n"
        output = self.run_text(text + comparing("naive", "joint"), "model.dropout=0.1").stdout
        self.assert_has(output, "naive: tuning chose lr=0.2 (online accuracy", "joint: tuning chose lr=0.2")

    def test_advice_comes_before_a_run_that_mostly_tests(self):
        def advice(*words):
            return self.run_text(LONG + "strategy: naive\n", *words, "--dry-run").stderr

        long = "scenario.tasks=200"
        self.assert_has(advice(long), "will test 2.4 million examples, 502 times", "evaluate.tasks=current")
        self.assert_has(advice(long, "evaluate={tasks: seen, every: 1}"), "Raise evaluate.every")
        for quiet in (
            [],
            [long, "evaluate.tasks=current"],
            [long, "evaluate.when=final"],
            [long, "train.epochs=99"],
        ):
            self.assertEqual(advice(*quiet), "")


class Measures(Case):
    def check(self, x, model, activations):
        y = np.arange(len(x)) % 2
        np.savez(self.folder / "d.npz", x_train=x, y_train=y, x_test=x[:2], y_test=y[:2])
        text = (
            f"dataset: {{name: npz, path: d.npz}}\nscenario: {{tasks: 1}}\nmodel: {model}\nstrategy: naive\n"
        )
        self.run_text(text, ALL_MEASURES, "optimizer.lr=0", "evaluate.batch=7", "train.keep_weights=true")
        self.clrun("export", 1, "-o", "w.safetensors")
        tensors = tensors_in(self.folder / "w.safetensors")
        names = sorted(name[:-7] for name in tensors if name.endswith(".weight"))
        hidden = [name for name in names if len(tensors[name + ".bias"]) > 2]
        dead, ranks = [], []
        for name in hidden:
            weight = tensors[name + ".weight"].astype(float)
            activations = np.maximum(
                activations @ weight.reshape(len(weight), -1).T + tensors[name + ".bias"], 0
            )
            dead += list(activations.max(0) == 0)
            shares = np.linalg.svd(activations, compute_uv=False)
            shares = shares[shares > 0] / shares.sum()
            ranks.append(np.exp(-(shares * np.log(shares)).sum()))
        sizes = np.concatenate([np.abs(tensors[name + ".weight"]).ravel() for name in names])
        self.assertTrue(0 < np.mean(dead) < 1)
        found = dict(self.rows("SELECT name, value FROM metrics WHERE task = 1 AND step = 0"))
        self.assertAlmostEqual(found["dead_units"], np.mean(dead))
        self.assertAlmostEqual(found["weight_magnitude"], sizes.mean(), places=5)
        self.assertAlmostEqual(found["effective_rank"], np.mean(ranks), places=3)

    def test_dense_layers(self):
        x = np.random.default_rng(0).random((30, 6), np.float32)
        self.check(x, "{name: mlp, hidden: [12, 40]}", x)

    def test_a_convolution_has_a_unit_for_each_channel(self):
        colours = np.random.default_rng(0).random((30, 3), np.float32)
        images = np.broadcast_to(colours[:, None, None], (30, 5, 5, 3))
        for name, rest in ("joined", "relu"), ("apart", "max_pool, relu"):
            with self.subTest(name):
                self.setUp()
                self.check(
                    images, f"{{name: convnet, layers: [conv: {{filters: 16, kernel: 1}}, {rest}]}}", colours
                )

    def test_they_come_at_each_start_and_change_nothing(self):
        text = TINY + comparing("derpp", "joint")
        same = (
            "SELECT weights_hash, accuracy, flops FROM runs JOIN summary ON run_id = id ORDER BY runs.method"
        )
        self.run_text(text, "model.dropout=0.2", ALL_MEASURES)
        self.assertEqual(self.rows(same), self.fresh_rows(same, text, "model.dropout=0.2"))
        self.assertEqual(
            self.rows(
                "SELECT method, task, step FROM runs JOIN metrics ON run_id = id"
                " WHERE name = 'dead_units' ORDER BY 1, 2"
            ),
            [("derpp", 1, 0), ("derpp", 2, 5), ("derpp", 3, 10), ("joint", 3, 0)],
        )
        self.assert_has(self.refused_text(text, "evaluate.measure=[dead_unit]"), "did you mean 'dead_units'")


class Flops(Case):
    def flops(self, text, *words):
        return dict(self.fresh_rows("SELECT method, flops FROM summary", text, *words))

    def test_products_of_training_are_counted(self):
        body, head = 2 * 8 * 16, 2 * 16 * 6
        step = 2 * body + 3 * head  # the inputs need no gradient
        text = TINY + comparing("naive", "lwf", "cumulative")
        text += "  frozen: {strategy: naive, model: {freeze: all}}\n"
        self.assertEqual(
            self.flops(text, "evaluate={every: 2, online: true}"),
            {
                "naive": 120 * step,
                "lwf": 120 * step + 80 * (body + head + 3 * head),  # the teacher, and the old outputs again
                "cumulative": 240 * step,
                "frozen": 120 * (body + 2 * head),
            },
        )

    def test_convolutions_and_attention_however_they_are_computed(self):
        text = """\
            dataset: {name: synthetic, classes: 2, shape: [4, 4, 1], train: 6, test: 2}
            scenario: {tasks: 1}
            strategy: naive
            compare:
              whole: {model: {name: vit, patch: 2, width: 8, depth: 2, heads: 2}}
              cached: {model: {name: vit, patch: 2, width: 8, depth: 2, heads: 2, freeze: all}}
            """
        patches, head = 2 * 4 * 4 * 8, 2 * 8 * 2
        # Keys and values of 5 tokens, then all else for each query. The last block has one query.
        encoder = sum(2 * 5 * 2 * 8 * 8 + queries * (2 * 10 * 8 * 8 + 4 * 5 * 8) for queries in (5, 1))
        found = self.flops(text, "train.epochs=2")
        self.assertEqual(found, self.flops(text, "train={epochs: 2, recompute: true}"))
        self.assertEqual(found["whole"], 12 * (2 * patches + 3 * encoder + 3 * head))
        self.assertEqual(found["cached"], 12 * (patches + encoder + 2 * head))


class Curves(Case):
    def test_the_manual(self):
        words = "dataset={name: synthetic, train: 60, test: 20}", "scenario.tasks=2"
        self.assert_has(self.run_text(*blocks("streams.md", "yaml"), *words).stdout, "effective rank")

    def test_a_regression_has_its_own_measure(self):
        text = (
            "dataset: {name: drifting_bits, tasks: 14, train: 20}\nmodel: {hidden: [5]}\ntrain: {batch: 2}\n"
        )
        output = self.run_text(text + "strategy: naive\n", "evaluate.tasks=current").stdout
        self.assert_has(output, "online squared error, as a mean over 2 tasks", "learning RMSE, as a mean")
        last = self.column("SELECT online_mse FROM tasks WHERE task = 14")[0]
        shown = table_row(self.clrun("table", "--by=task").stdout, "task 14")[0]
        self.assertAlmostEqual(float(shown.split()[0]) / last, 1, places=2)
        self.clrun("report", "-o", "r.svg")
        self.assert_has((self.folder / "r.svg").read_text(), "Online squared error over tasks")

    def test_the_terminal_the_table_and_the_report(self):
        text = LONG + "seeds: 2\nevaluate: {tasks: current}\n" + comparing("naive", "ewc")
        self.assert_has(self.run_text(text, "-o", "results.db", status=2).stderr, "FILE.svg")
        self.assertFalse((self.folder / "results.db").exists())
        output = self.run_text(text, ALL_MEASURES, "--matrices", "-o", "of_the_run.svg").stdout
        brief = self.run_text(text, ALL_MEASURES).stdout
        self.assertTrue(brief.startswith("online accuracy %"))
        self.assertLessEqual(len(brief.splitlines()), 30)
        query = "SELECT online_accuracy FROM runs JOIN tasks ON run_id = id WHERE method = 'ewc'"
        online = np.reshape(self.column(query + " ORDER BY seed, task"), (2, 45))
        spans = 100 * online.reshape(2, 9, 5).mean(2)

        self.assertNotIn("after each task", output)
        self.assert_has(output, "learning accuracy %", "dead units %", "weight magnitude", "effective rank")
        block = output.split("online accuracy %, as a mean over 5 tasks at a time\n")[1].split("\n\n")[0]
        self.assertEqual(table_row(block, "up to task"), [str(task) for task in range(5, 46, 5)])
        np.testing.assert_allclose(np.array(table_row(block, "ewc"), float), spans.mean(0), atol=0.051)

        mean, deviation = re.findall(
            r"[\d.]+", table_row(self.clrun("table", "--by", "task").stdout, "tasks 6 to 10")[1]
        )[:2]
        np.testing.assert_allclose(
            [float(mean), float(deviation)], [spans[:, 1].mean(), spans[:, 1].std(ddof=1)], atol=0.0051
        )
        records = list(csv.DictReader(io.StringIO(self.clrun("table", "--by=task", "--format=csv").stdout)))
        np.testing.assert_allclose(
            [float(r["mean"]) for r in records if r["method"] == "ewc"], online.mean(0)
        )
        self.assert_has(
            self.clrun("table", "--metric", "dead_units").stdout, "dead units %", "tasks 41 to 45"
        )
        self.assert_has(self.refused("table", "--by=task", "--metric=forgetting"), "no value for each task")

        self.clrun("report", "-o", "r.html")
        self.clrun("report", "-o", "r.svg")
        self.assertEqual((self.folder / "r.svg").read_text(), (self.folder / "of_the_run.svg").read_text())
        picture = ElementTree.parse(self.folder / "r.svg")
        titles = [title.text for title in picture.iterfind(".//{*}title")]
        self.assertEqual(
            titles,
            [
                "Online accuracy",
                "Accuracy on the task just learnt",
                "Dead units",
                "Weight magnitude",
                "Effective rank",
            ],
        )
        page = (self.folder / "r.html").read_text()
        self.assert_has(page, *titles)
        self.assertNotRegex(page, "matrices|<h3>Classes|Accuracy over tasks")


if __name__ == "__main__":
    unittest.main()
