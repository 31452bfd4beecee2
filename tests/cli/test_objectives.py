"""The objectives regression and multi_label, and the measures that scikit-learn has too."""

import json
import shutil
import unittest

import numpy as np
import pandas as pd
from learners import LearnerCase
from sklearn import metrics
from support import SOURCE, TINY, comparing, table_row
from test_resume import STOPPER

SMALL = "model: {name: mlp, hidden: [16]}\ntrain: {batch: 16, epochs: 30}\noptimizer: {lr: 0.01}\n"
HOUSES = (
    "dataset: {name: csv, path: train.csv, test_path: test.csv, objective: regression,"
    " targets: [price, rooms], ignore: [a, b, tags]}\n" + SMALL
)
LABELS = (
    "dataset: {name: csv, path: train.csv, test_path: test.csv, objective: multi_label,"
    " targets: [a, b], inputs: [u, v]}\n" + SMALL
)
SERVING = ("naive", "joint", "cumulative", "replay", "agem", "der", "ewc", "si", "mas")
SERVING += ("continual_backprop", "shrink_perturb", "l2_init", "redo", "upgd")
# Logs the sum of each kind of Fisher information, at the weights that the first task ends with.
FISHER = """\
#include <clr/strategy.h>
#define FIELDS(OPTION, STATE)
CLR_DECLARE(FIELDS);
static void task_end(clr_self *self, clr_task *task)
{
    const char *names[] = {"exact", "sampled", "predicted", "empirical"};
    for (int kind = 0; kind < 4; kind++)
        clr_log_metric(task, names[kind], clr_sum(clr_fisher(task, clr_task_examples(task), kind)));
}
CLR_STRATEGY(fisher, .any_objective = true, .task_end = task_end);
"""


class Case(LearnerCase):
    def setUp(self):
        super().setUp()
        self.train, self.test = self.table("train.csv", 240), self.table("test.csv", 120)

    def table(self, name, rows):
        """The second task has other values of u, at which v has the opposite effect."""
        task = np.arange(rows) % 2 + 1
        u, v, noise = self.random.normal(size=(3, rows))
        effect = np.where(task == 1, v, -v)
        table = pd.DataFrame({"task": task, "u": u / 2 + 3 * task, "v": v})
        table["price"] = np.round(450000 + 80000 * effect + 5000 * noise)
        table["rooms"] = 4 + v
        table["a"], table["b"] = (effect + noise / 3 > 0).astype(float), (v + noise / 3 > 1).astype(float)
        table["tags"] = [", ".join(k for k in "ab" if row[k]) for _, row in table.iterrows()]
        table.loc[3::7, ["rooms", "b"]] = np.nan
        table.to_csv(self.folder / name, index=False)
        return table

    def summary(self, columns, run=1):
        return self.rows(f"SELECT {columns} FROM summary WHERE run_id = ?", run)[0]

    def by_task_and_target(self, measure, columns):
        """The mean over both, for the learner's predictions of the test file."""
        found = pd.DataFrame(self.predict("test.csv"))
        parts = [
            (self.test[target][rows], found[column][rows].astype(float))
            for target, column in columns.items()
            for rows in ((self.test.task == task) & self.test[target].notna() for task in (1, 2))
        ]
        return np.mean([measure(*part) for part in parts])


def rmse(truths, predictions):
    return metrics.mean_squared_error(truths, predictions) ** 0.5


class Regression(Case):
    def test_the_measures_are_scikit_learns(self):
        self.run_text(HOUSES, "strategy=joint")
        self.export()
        columns = {"price": "prediction_price", "rooms": "prediction_rooms"}
        wanted = [self.by_task_and_target(measure, columns) for measure in (rmse, metrics.r2_score)]
        np.testing.assert_allclose(self.summary("rmse, r2"), wanted, rtol=1e-6)
        self.assertGreater(wanted[1], 0.9)
        self.assertEqual(self.summary("objective, accuracy, score = rmse"), ("regression", None, 1))

    def test_the_strategies_and_which_way_is_better(self):
        output = self.run_text(HOUSES + comparing(*SERVING), "--jobs", 1, "--threads", 1).stdout
        errors = dict(self.rows("SELECT method, rmse FROM summary WHERE status = 'finished'"))
        self.assertEqual(set(errors), set(SERVING))
        for method in ("joint", "cumulative", "replay", "agem", "der"):
            self.assertLess(errors[method], errors["naive"], method)
        forgetting = dict(self.rows("SELECT method, forgetting FROM summary"))
        for method in ("ewc", "si", "mas"):
            self.assertLess(forgetting[method], forgetting["naive"], method)
        cells = {
            row[:2]: row[2]
            for row in self.rows("SELECT after_task, task, rmse FROM measures WHERE run_id = 1")
        }
        rise = cells[2, 1] - cells[1, 1]
        self.assertGreater(rise, 10000)
        np.testing.assert_allclose(
            self.summary("forgetting, backward_transfer, forward_transfer"),
            [rise, -rise, cells[0, 2] - cells[1, 2]],
        )
        self.assertIn(f"{errors['naive']:.0f}", table_row(output.split("stored in")[1], "naive"))
        table = self.clrun("table").stdout
        self.assertIn("*", table_row(table, min(errors, key=errors.get))[0])
        self.assertIn("forgetting in RMSE", self.clrun("table", "--metric", "forgetting").stdout)
        self.assertGreater(
            float(table_row(self.clrun("table", "--by", "class").stdout, "price")[0].split()[0]), 10000
        )
        self.clrun("report", "-o", "r.html")
        page = (self.folder / "r.html").read_text()
        self.assert_has(page, "RMSE over tasks", "<h3>Targets</h3>", "<tr><td>price</td>")
        self.assertNotIn("accuracy", page.lower())

    def test_tuning_takes_the_least_error_or_the_metric(self):
        for metric, order in (("rmse", "ASC"), ("r2", "DESC")):
            words = [f"name={metric}", *(["validation.metric=rmse"] if metric == "rmse" else [])]
            result = self.run_text(HOUSES + "tune: {optimizer.lr: [0.00001, 0.01]}", "strategy=joint", *words)
            self.assert_has(result.stdout, f"tuning chose lr=0.01 ({metric.upper()} ")
            self.assert_has(result.stderr, "'price' has", "times the range of 'rooms'")
            sql = "SELECT tuned FROM runs JOIN scores ON run_id = id WHERE experiment = ? AND role = 'trial'"
            sql += f" ORDER BY {metric} {order}"
            self.assertEqual(self.column(sql, metric), ["lr=0.01", "lr=0.00001"])
        self.assertEqual(self.column("SELECT tuned FROM summary"), ["lr=0.01"] * 2)

    def test_forgetting_on_one_test_set(self):
        self.test[self.test.task == 1].to_csv(self.folder / "test.csv", index=False)
        self.run_text(HOUSES)
        first, last = self.column("SELECT rmse FROM measures ORDER BY after_task")
        self.assertGreater(last, 2 * first)
        self.assertAlmostEqual(*self.summary("forgetting"), last - first)

    def test_the_online_error_is_that_before_the_update(self):
        """With one batch for each task and the training rows as the test, it is the test before the task."""
        self.write("same.csv", (self.folder / "train.csv").read_bytes())
        self.run_text(
            HOUSES,
            "dataset={test_path: same.csv, targets: [price], inputs: [u, v], ignore: []}",
            "train.batch=120",
        )
        wanted = self.column("SELECT rmse * rmse FROM measures WHERE task = after_task + 1 ORDER BY task")
        np.testing.assert_allclose(self.column("SELECT online_mse FROM tasks"), wanted, rtol=1e-5)
        np.testing.assert_allclose(self.summary("online_mse"), np.mean(wanted), rtol=1e-5)

    def test_a_learner_goes_on_as_the_run_does(self):
        self.train[self.train.task == 2].to_csv(self.folder / "second.csv", index=False)
        for run, order in enumerate(("[1, 2]", "[1]"), 1):
            self.run_text(HOUSES, "strategy={name: replay, buffer: {size: 30}}", f"scenario.order={order}")
            self.export(run, name=f"{run}.learner")
        self.assertIn("120 examples of 2 targets", self.clrun("learn", "2.learner", "second.csv").stdout)
        self.assertEqual(*(self.predict("test.csv", learner=f"{run}.learner") for run in (1, 2)))
        self.test[["u", "v"]].to_csv(self.folder / "bare.csv", index=False)
        self.assertEqual(*(self.predict(data, learner="1.learner") for data in ("test.csv", "bare.csv")))
        self.assertIn("lacks the target 'price'", self.refused("learn", "1.learner", "bare.csv"))

    def test_exported_weights_keep_the_targets_scale(self):
        self.run_text(HOUSES, "strategy=joint", "train.keep_weights=true")
        self.clrun("export", 1, "-o", "w.safetensors")
        self.train.assign(price=self.train.price + 1e6).to_csv(self.folder / "train.csv", index=False)
        self.run_text(HOUSES, "model.weights=w.safetensors", "train.epochs=1")
        sql = "SELECT rmse FROM measures WHERE run_id = ? AND after_task = ? ORDER BY task"
        np.testing.assert_allclose(self.column(sql, 2, 0), self.column(sql, 1, 2), rtol=1e-4)

    def test_a_stopped_run_goes_on_to_the_same_rows(self):
        self.write("stopper.c", STOPPER.replace("(stopper,", "(stopper, .any_objective = true,"))
        text = HOUSES + "modules: [stopper.c]\nstrategy: [stopper, der]\nevaluate: {every: 50}"
        self.run_text(text, "--db", "whole.db")
        self.env.update(STOP_AT="300", STOP_WITH="2")
        self.run_text(text, status=-2)
        del self.env["STOP_AT"]
        self.assertIn("resuming", self.run_text(text).stderr)
        for sql in ("weights_hash FROM runs", "* FROM measures", "* FROM metrics", "online_mse FROM tasks"):
            self.assertEqual(self.rows(f"SELECT {sql}"), self.rows(f"SELECT {sql}", db="whole.db"))

    def test_the_fisher_information_of_a_linear_model(self):
        x = self.random.normal(size=(50, 3))
        y = np.asfortranarray(self.random.normal(size=(50, 2)))
        y[:20, 1] = np.nan
        np.savez(self.folder / "a.npz", x_train=x, y_train=y, x_test=x, y_test=y)
        self.write("fisher.c", FISHER)
        self.run_text(
            "dataset: {name: npz, path: a.npz, objective: regression, standardize_targets: false}\n"
            "scenario: {tasks: 1}\nmodel: {name: mlp, hidden: []}\nmodules: [fisher.c]\nstrategy: fisher"
        )
        self.export(1, "--module", "fisher.c")
        outputs = pd.DataFrame(self.predict("a.npz", "--module", "fisher.c")).iloc[:50, 1:].to_numpy(float)
        sizes = 1 + (x**2).sum(1, keepdims=True)
        found = dict(self.rows("SELECT name, value FROM metrics"))
        for kind in ("exact", "sampled", "predicted"):
            self.assertAlmostEqual(found[kind], (sizes * ~np.isnan(y)).sum() / 50, places=4)
        self.assertAlmostEqual(found["empirical"], np.nansum(sizes * (outputs - y) ** 2) / 50, places=3)

    def test_a_row_of_totals_is_no_example(self):
        self.run_text(HOUSES, "train.epochs=1")
        self.export()
        totals = self.train[["u", "v", "price", "rooms"]].sum().round(1).to_frame().T.assign(task=2)
        pd.concat([self.train, totals]).to_csv(self.folder / "train.csv", index=False)
        for message in self.refused_text(HOUSES), self.refused("learn", "a.learner", "train.csv"):
            self.assert_has(message, "train.csv: the last row seems to hold totals", "'price'")

    def test_rows_with_no_target_are_left_out_and_a_constant_one_waits(self):
        self.train.loc[self.train.task == 1, "price"] = 7.0
        self.train.loc[:9, "price"] = np.nan
        self.train.to_csv(self.folder / "train.csv", index=False)
        words = "dataset={label: price, inputs: [u, v], ignore: []}", "evaluate.tasks=current"
        self.assertIn("neither learnt nor tested: 10", self.run_text(HOUSES, *words).stderr)
        self.assertEqual(self.column("SELECT online_examples FROM tasks"), [115, 115])
        self.assertGreater(*self.column("SELECT r2 FROM measures WHERE task = 2"), 0.9)

    def test_refusals(self):
        for words, part in (
            (["strategy=icarl"], "icarl is for classes, and cannot serve the objective regression"),
            (["strategy=[replay, lwf]"], "lwf is for classes"),
            (["strategy={name: replay, buffer: {group_by: class}}"], "class needs classes"),
            (["scenario=split"], "use given, periods or instances"),
            (["scenario.setting=class"], "use domain or task"),
            (["scenario.label_noise=0.1"], "needs classes"),
            (["tune={optimizer.lr: [1, 2]}", "validation.metric=auc"], "choose from rmse, r2"),
            (["dataset={targets: [tags], ignore: []}"], "is not a number, as a target must be"),
            (["dataset.objective=multi_label"], "train.csv:2: column 4 ('price')"),
            (["dataset.objective=class"], "needs objective: regression"),
            (["dataset={name: synthetic, objective: regression}"], "synthetic has classes"),
        ):
            with self.subTest(words):
                self.assertIn(part, self.refused_text(HOUSES, *words))


class MultiLabel(Case):
    def test_the_measures_are_scikit_learns(self):
        self.run_text(LABELS, "strategy=joint")
        self.export()
        columns = {"a": "probability_a", "b": "probability_b"}
        measures = (lambda truths, found: metrics.f1_score(truths, found > 0.5), metrics.roc_auc_score)
        wanted = [self.by_task_and_target(measure, columns) for measure in measures]
        np.testing.assert_allclose(self.summary("macro_f1, auc"), wanted, rtol=1e-6)
        self.assertGreater(wanted[1], 0.9)
        found = pd.DataFrame(self.predict("test.csv"))
        right = [found.prediction.str.contains(k).eq(self.test[k] == 1) | self.test[k].isna() for k in "ab"]
        self.assertAlmostEqual(self.summary("accuracy")[0], (right[0] & right[1]).mean())

    def test_a_column_of_lists_is_as_columns_of_labels(self):
        for name, table in (("train.csv", self.train), ("test.csv", self.test)):
            table.assign(b=table.tags.str.contains("b")).to_csv(self.folder / name, index=False)
        for words in ([], ["dataset.label=tags"]):
            self.run_text(LABELS, "train.epochs=2", *words)
        first, second = self.column("SELECT weights_hash FROM runs")
        self.assertEqual(first, second)
        self.export(2)
        self.assertIn("Learnt task 3", self.clrun("learn", "a.learner", "test.csv").stdout)
        self.assertIn(
            "the label 'c', which is new",
            self.refused("learn", "a.learner", self.write("new.csv", "u,v,tags\n1,2,a|c\n")),
        )

    def test_listed_labels_that_are_spelt_in_two_ways(self):
        tags = np.resize(["sea view|Pool", "pool", "sea\xa0view"], len(self.train))
        for name in "train.csv", "test.csv":
            self.train.assign(tags=tags).to_csv(self.folder / name, index=False)
        words = "train.epochs=1", "dataset.label=tags"
        self.assertIn("'Pool' and 'pool' differ in letter case", self.refused_text(LABELS, *words))
        for run, (rule, labels) in enumerate((("keep", ["Pool", "pool"]), ("merge", ["Pool"])), 1):
            self.run_text(LABELS, *words, f"dataset.letter_case={rule}")
            sql = "SELECT label FROM classes WHERE run_id = ? AND task = 1 ORDER BY output"
            self.assertEqual(self.column(sql, run), [*labels, "sea view"])
        self.export(2)
        self.clrun("learn", "a.learner", self.write("new.csv", "u,v,tags\n1,2,POOL\n"))

    def test_several_targets_month_by_month(self):
        self.train.assign(day=self.train.task.map("2024-{:02}-01".format)).to_csv(self.folder / "d.csv")
        self.run_text(
            "dataset: {name: csv, path: d.csv, targets: [a, b], inputs: [u, v], time: day,"
            " objective: regression}\n"
            "model: {hidden: [4]}\ngrid: {dataset.objective: [multi_label, regression]}",
            "scenario=periods",
        )
        self.assertEqual(self.column("SELECT name FROM tasks"), ["2024-01", "2024-02"] * 2)

    def test_a_rare_label_is_both_learnt_and_tested(self):
        y = np.zeros((200, 13))
        y[:100, 0] = 1
        y[np.arange(24) * 8, 1 + np.arange(24) % 12] = 1
        np.savez(self.folder / "a.npz", x=y, y=y)
        self.run_text(
            "dataset: {name: npz, path: a.npz, objective: multi_label}\nscenario: {tasks: 1}\n" + SMALL
        )
        self.assertEqual(self.column("SELECT auc > 0.5 FROM target_measures"), [1] * 13)


class Classes(LearnerCase):
    def assert_f1_is_scikit_learns(self):
        for run, setting, found in self.rows(
            "SELECT id, setting, macro_f1 FROM runs JOIN scores ON run_id = id"
        ):
            parts = {}
            for task, *pair, count in self.rows(
                "SELECT task, output, predicted_output, count FROM confusion WHERE run_id = ?", run
            ):
                parts.setdefault(0 if setting == "class" else task, []).extend([pair] * count)
            wanted = np.mean([metrics.f1_score(*zip(*pairs), average="macro") for pairs in parts.values()])
            self.assertAlmostEqual(found, wanted)

    def test_macro_f1(self):
        self.run_text(TINY + "grid: {scenario.setting: [class, task]}", "dataset.noise=2")
        self.assertEqual(len(self.column("SELECT 1 FROM summary WHERE macro_f1 < 0.99")), 2)
        self.assert_f1_is_scikit_learns()

    def test_a_released_database_gains_it(self):
        shutil.copyfile(SOURCE / "tests/released/1.0/results.db", self.folder / "results.db")
        before = self.rows("SELECT run_id, accuracy, 'class' FROM summary ORDER BY 1")
        self.clrun("merge", "results.db", "results.db")
        sql = "SELECT run_id, score, objective FROM summary ORDER BY 1"
        self.assertEqual(self.rows(sql), before)
        self.assertGreater(len(before), 0)
        self.assert_f1_is_scikit_learns()

    def test_the_auc_of_two_classes(self):
        y = (self.random.random(200) < 0.2).astype(int)
        x = self.random.integers(3, size=(200, 2)) + y[:, None] * 1.0  # with many ties
        np.savez(self.folder / "a.npz", x_train=x, y_train=y, x_test=x, y_test=y)
        np.save(self.folder / "x.npy", x)
        self.run_text("dataset: {name: npz, path: a.npz}\nscenario: {tasks: 1}\n" + SMALL)
        self.export()
        chances = [
            float(r["confidence"]) if r["prediction"] == "1" else 1 - float(r["confidence"])
            for r in self.predict("x.npy")
        ]
        self.assertAlmostEqual(*self.column("SELECT auc FROM summary"), metrics.roc_auc_score(y, chances))


class DriftingBits(LearnerCase):
    def test_it_is_learnt_online_and_drifts(self):
        self.run_text(
            "dataset: {name: drifting_bits, tasks: 3, train: 1500, flip: all}\n"
            "model: {name: mlp, hidden: [20]}\n"
            "optimizer: {name: sgd, lr: 0.01}\ntrain: {batch: 1}"
        )
        self.assertGreater(min(self.column("SELECT r2 FROM measures WHERE task = after_task")), 0.2)
        self.assertGreater(*self.column("SELECT forgetting FROM summary"), 0)
        dataset = json.loads(*self.column("SELECT config FROM runs"))["dataset"]
        self.assertEqual((dataset["objective"], dataset["standardize_targets"]), ("regression", False))
        # At batch 1 and with the targets as they are, the loss is the online error.
        sql = "SELECT online_mse, (SELECT avg(value) FROM metrics m WHERE m.task = t.task) FROM tasks t"
        np.testing.assert_allclose(*zip(*self.rows(sql)), rtol=1e-5)

    def test_each_seed_has_its_own_problem_unless_one_is_chosen(self):
        self.run_text(
            "dataset: {name: drifting_bits, tasks: 2, train: 50}\nmodel: {hidden: [5]}\nseeds: [3]\n"
            "compare: {own: {}, same: {dataset: {seed: 3}}, other: {dataset: {seed: 0}}}"
        )
        hashes = dict(self.rows("SELECT method, weights_hash FROM runs"))
        self.assertEqual(hashes["own"], hashes["same"])
        self.assertNotEqual(hashes["own"], hashes["other"])
        self.export(*self.column("SELECT id FROM runs WHERE method = 'own'"))


if __name__ == "__main__":
    unittest.main()
