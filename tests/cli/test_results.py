"""What a run stores: the database's columns, the metrics' definitions, labels, costs and buffers."""

import json
import textwrap
import unittest
from statistics import mean

from support import STRATEGIES, TINY, Case, comparing, idx_files, table_row

COLUMNS = {
    "runs": "id key experiment method variant role seed status dataset device config weights_hash error "
    "started_at",
    "accuracy": "run_id after_task task correct total accuracy",
    "summary": "run_id experiment method variant seed status accuracy incremental_accuracy forgetting "
    "backward_transfer forward_transfer train_seconds eval_seconds",
    "tasks": "run_id task steps examples replayed train_seconds update_seconds eval_seconds",
    "buffer_groups": "run_id after_task label size updates resizes",
    "metrics": "run_id task step name value",
}
METRICS = ("accuracy", "incremental_accuracy", "forgetting", "backward_transfer", "forward_transfer")


def metrics_of(r, weights):
    """The definitions. r[i, j] is the accuracy on task j after task i, and each task has a weight."""
    tasks = len(weights)
    every, earlier = range(1, tasks + 1), range(1, tasks)

    def so_far(i):
        return sum(weights[j] * r[i, j + 1] for j in range(i)) / sum(weights[:i])

    return {
        "accuracy": so_far(tasks),
        "incremental_accuracy": mean(map(so_far, every)),
        "forgetting": mean(max(r[i, j] for i in range(j, tasks)) - r[tasks, j] for j in earlier),
        "backward_transfer": mean(r[tasks, j] - r[j, j] for j in earlier),
        "forward_transfer": mean(r[j, j + 1] - r[0, j + 1] for j in earlier),
    }


class Stored(Case):
    def matrix(self, run=1):
        cells = self.rows("SELECT after_task, task, accuracy FROM accuracy WHERE run_id = ?", run)
        return {(after, task): accuracy for after, task, accuracy in cells}

    def summary(self, run=1):
        """The metrics that are not NULL."""
        (values,) = self.rows(f"SELECT {', '.join(METRICS)} FROM summary WHERE run_id = ?", run)
        return {name: values[i] for i, name in enumerate(METRICS) if values[i] is not None}

    def assert_summary(self, expected, run=1):
        stored = self.summary(run)
        self.assertEqual(set(stored), set(expected))
        for name, value in expected.items():
            self.assertAlmostEqual(stored[name], value, places=12, msg=name)


class Layout(Stored):
    def test_tables_have_their_columns_and_rows(self):
        self.run_text(TINY, "strategy=replay")
        for table, columns in COLUMNS.items():
            with self.subTest(table):
                self.assertTrue(self.rows(f"SELECT {', '.join(columns.split())} FROM {table}"))
        self.assertEqual(self.column("PRAGMA user_version"), [2])
        self.assertEqual(self.column("PRAGMA integrity_check"), ["ok"])
        self.assertEqual(sorted(path.name for path in self.folder.iterdir()), ["e.yaml", "results.db"])

    def test_the_row_of_a_run(self):
        self.run_text(TINY, "strategy=replay", "seeds=[5]", "--threads", 2)
        self.assertEqual(
            self.rows("SELECT experiment, method, variant, role, seed, status, dataset, device FROM runs"),
            [("e", "replay", "", "final", 5, "finished", "synthetic", "cpu")],
        )
        self.assertEqual(self.rows("SELECT error, threads FROM runs"), [(None, 2)])
        (config,) = self.column("SELECT config FROM runs")
        self.assertEqual(json.loads(config)["model"]["hidden"], [16])
        for name in ("key", "weights_hash", "data_checksum"):
            self.assertRegex(self.column(f"SELECT {name} FROM runs")[0], "^[0-9a-f]{16,}$")
        self.assertRegex(self.column("SELECT started_at FROM runs")[0], r"^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ$")
        self.assert_has(self.clrun("--version").stdout, self.column("SELECT build FROM runs")[0])

    def test_seconds_add_up(self):
        self.run_text(TINY, "strategy=replay")
        ((training, evaluation),) = self.rows("SELECT train_seconds, eval_seconds FROM summary")
        tasks = self.rows("SELECT train_seconds + update_seconds, eval_seconds FROM tasks")
        self.assertGreater(min(training, evaluation), 0)
        self.assertAlmostEqual(training, sum(task[0] for task in tasks))
        self.assertAlmostEqual(evaluation, sum(task[1] for task in tasks))

    def test_the_loss_is_logged_and_falls(self):
        self.run_text(TINY, "train.epochs=5", "train.log_every=10")
        rows = self.rows("SELECT task, step, value FROM metrics WHERE name = 'loss' ORDER BY step")
        expected = [(t + 1, 25 * t + step) for t in range(3) for step in (10, 20, 25)]
        self.assertEqual([row[:2] for row in rows], expected)
        self.assertLess(rows[2][2], rows[0][2] / 2)


class Metrics(Stored):
    def test_definitions(self):
        # Tasks of unequal size tell a mean over tasks from a mean over examples.
        data = ["dataset.classes=9", "dataset.train=360", "dataset.test=180", "dataset.noise=1"]
        text = TINY + comparing("naive", "replay", "agem", "icarl")
        self.run_text(text, *data, "scenario.classes=[3, 2, 2, 2]", "seeds=2", "train.draw=at_once")
        peaks_later = False
        for run in range(1, 9):
            r = self.matrix(run)
            self.assertEqual(set(r), {(i, j) for i in range(5) for j in range(1, 5)})
            expected = metrics_of(r, [60, 40, 40, 40])
            self.assert_summary(expected, run)
            peaks_later |= expected["forgetting"] + expected["backward_transfer"] > 1e-6
        self.assertTrue(peaks_later, "no run tells forgetting from backward transfer")
        for task, correct, total, accuracy in self.rows(
            "SELECT task, correct, total, accuracy FROM accuracy"
        ):
            self.assertEqual((total, accuracy), (60 if task == 1 else 40, correct / total))

    def test_the_evaluation_batch_changes_nothing(self):
        cells = "SELECT after_task, task, correct FROM accuracy"
        self.assertEqual(self.fresh_rows(cells, TINY, "evaluate.batch=7"), self.fresh_rows(cells, TINY))

    def test_one_task(self):
        self.run_text(TINY, "scenario.tasks=1")
        final = self.matrix()[1, 1]
        self.assert_summary({"accuracy": final, "incremental_accuracy": final})

    def test_evaluating_less_leaves_out_cells_and_what_needs_them(self):
        self.run_text(
            TINY + "compare: {all: {}, seen: {evaluate: {tasks: seen}}, final: {evaluate: {when: final}}}\n"
        )
        r = self.matrix(1)
        expected = metrics_of(r, [1, 1, 1])
        self.assertEqual(self.matrix(2), {(i, j): r[i, j] for i, j in r if j <= i})
        self.assert_summary({name: expected[name] for name in METRICS[:4]}, run=2)
        self.assertEqual(self.matrix(3), {(i, j): r[i, j] for i, j in r if i == 3})
        self.assert_summary({"accuracy": expected["accuracy"]}, run=3)
        self.assertEqual(self.column("SELECT count(DISTINCT weights_hash) FROM runs"), [1])

    def test_joint_is_evaluated_once(self):
        self.run_text(TINY, "strategy=joint", "train.epochs=10")
        r = self.matrix()
        self.assertEqual(set(r), {(3, 1), (3, 2), (3, 3)})
        self.assert_summary({"accuracy": mean(r.values())})
        self.assertGreater(min(r.values()), 0.8)
        self.assertEqual(self.rows("SELECT task, steps, examples, replayed FROM tasks"), [(3, 150, 1200, 0)])

    def test_instances_has_one_row_for_each_evaluation(self):
        self.run_text(TINY, "scenario={name: instances, tasks: 4}")
        self.assertEqual(
            self.rows("SELECT after_task, task, total FROM accuracy"), [(t, t, 60) for t in range(1, 5)]
        )
        r = self.matrix()
        query = "SELECT 1.0 * correct / total FROM class_accuracy WHERE label = ? ORDER BY after_task"
        by_class = [self.column(query, str(label)) for label in range(6)]
        forgetting = mean([max(values[:-1]) - values[-1] for values in by_class])
        self.assert_summary(
            {"accuracy": r[4, 4], "incremental_accuracy": mean(r.values()), "forgetting": forgetting}
        )
        self.assertEqual(self.column("SELECT examples FROM tasks"), [30] * 4)

    def test_replay_keeps_what_naive_forgets(self):
        self.run_text(TINY + comparing("naive", "replay"), "train.epochs=20")
        self.assertGreater(self.summary(1)["forgetting"], 0.5)
        self.assertGreater(self.summary(2)["accuracy"], 0.85)


class Labels(Stored):
    def setUp(self):
        super().setUp()
        test = [3] * 1 + [7] * 2 + [42] * 4 + [100] * 8
        self.write_all("own", idx_files([3, 7, 42, 100] * 10, test))
        self.text = """\
            dataset: {name: idx, path: own}
            scenario: {name: split, tasks: 2, order: [42, 3, 100, 7]}
            model: {hidden: []}
            optimizer: {lr: 0.5}
            train: {epochs: 10, batch: 4}
            strategy: {name: replay, buffer: {size: 8, group_by: class}}
            """

    def test_the_database_shows_the_users_labels(self):
        self.run_text(self.text)
        self.assertEqual(
            self.rows("SELECT task, output, label FROM classes"),
            [(1, 0, "42"), (1, 1, "3"), (2, 2, "100"), (2, 3, "7")],
        )
        self.assertCountEqual(
            self.rows("SELECT after_task, label, size FROM buffer_groups"),
            [(1, "42", 4), (1, "3", 4), (2, "42", 2), (2, "3", 2), (2, "100", 2), (2, "7", 2)],
        )

    def test_training_and_testing_agree_on_the_mapping(self):
        final = "SELECT task, correct, total FROM accuracy WHERE after_task = 2"
        for setting in ("class", "task", "domain"):
            with self.subTest(setting):
                scores = self.fresh_rows(final, self.text, f"scenario.setting={setting}")
                self.assertEqual(scores, [(1, 5, 5), (2, 10, 10)])

    def test_an_order_with_an_unknown_label(self):
        message = self.refused_text(self.text.replace("100", "10"))
        self.assert_has(message, "e.yaml:2: scenario.order: idx has no class '10'", "did you mean '100'?")


class Costs(Stored):
    def test_replay_takes_the_same_steps_in_every_task(self):
        self.run_text(TINY + comparing("replay", "agem"), "scenario={name: permuted, tasks: 5}")
        for run in (1, 2):
            costs = self.rows("SELECT steps, examples, replayed FROM tasks WHERE run_id = ?", run)
            self.assertEqual(costs, [(15, 120, 0)] + [(15, 120, 120)] * 4)

    def test_a_buffer_is_updated_once_for_each_task(self):
        self.run_text(TINY, "scenario.tasks=2", "strategy={name: replay, buffer: {size: 100}}")
        self.assertCountEqual(
            self.rows("SELECT after_task, label, size, updates, resizes FROM buffer_groups"),
            [(1, "1", 60, 1, 1), (2, "1", 50, 1, 1), (2, "2", 50, 1, 1)],
        )

    def test_every_strategy_runs_in_every_scenario(self):
        text = TINY.replace("[8]", "[4, 4, 1]") + comparing(*STRATEGIES)
        for scenario in ("permuted", "rotated", "split", "instances"):
            with self.subTest(scenario):
                words = [f"scenario={{name: {scenario}, tasks: 2}}", "train.epochs=10"]
                scores = self.fresh_rows("SELECT method, accuracy FROM summary", text, *words)
                self.assertEqual([method for method, _ in scores], list(STRATEGIES))
                self.assertGreater(min(accuracy for _, accuracy in scores), 0.3)  # chance is 1 in 6

    def test_ten_thousand_tasks_of_one_example(self):
        stream = ["dataset.train=10000", "scenario={name: instances, tasks: 10000}", "evaluate.when=final"]
        result = self.run_text(TINY, *stream, "strategy={name: replay, buffer: {size: 50, group_by: class}}")
        self.assertEqual(
            self.rows("SELECT steps, examples, count(*) FROM tasks GROUP BY 1, 2"), [(1, 1, 10000)]
        )
        self.assertEqual(list(self.matrix()), [(10000, 10000)])
        self.assertGreater(self.summary()["accuracy"], 0.8)
        self.assertEqual(self.column("SELECT sum(size) FROM buffer_groups WHERE after_task = 10000"), [50])
        self.assertEqual(self.column("SELECT count(DISTINCT buffer_bytes) FROM tasks WHERE task > 200"), [1])
        self.assertLess(len(result.stdout), 2000)


class Published(Case):
    def test_the_table_shows_the_papers_figure_beside_ours(self):
        self.run_text(TINY)
        ((ours, mean),) = self.rows(
            "SELECT round(100 * accuracy, 2), 100 * incremental_accuracy FROM summary"
        )
        text = f"""\
            published: {{source: "Someone 2020"}}
            compare:
              near: {{published: {{accuracy: {ours + 1.4}}}}}
              far: {{published: {{accuracy: {ours - 1.6}, deviation: 0.1}}}}
              noisy: {{published: {{accuracy: {ours + 3.9}, deviation: 2}}}}
              averaged: {{published: {{accuracy: {mean}, incremental: true}}}}
              mistaken: {{published: {{accuracy: {ours}, incremental: true}}}}
              new: {{}}
            """
        output = self.run_text(TINY + textwrap.dedent(text)).stdout
        self.assertEqual(table_row(output, "near")[-2:], [f"{ours + 1.4:.2f}", "yes"])
        self.assertEqual(table_row(output, "far")[-2:], [f"{ours - 1.6:.2f} ± 0.10", "no"])
        self.assertEqual(table_row(output, "noisy")[-1], "yes")
        self.assertEqual(table_row(output, "averaged")[-2:], [f"{mean:.2f} incremental", "yes"])
        self.assertEqual(table_row(output, "mistaken")[-1], "no")
        self.assertEqual(table_row(output, "new")[-2:], ["-", "-"])
        self.assertEqual(output.count("Source: Someone 2020"), 1)
        self.assertEqual(self.identity(TINY, "published.accuracy=50"), self.identity(TINY))

    def test_there_is_no_verdict_for_other_settings_than_the_files(self):
        text = TINY + "published: {accuracy: 1}\ngrid: {train.epochs: [1, 2]}\n"

        def verdict(epochs, *words):
            output = self.run_text(text, f"train.epochs={epochs}", *words).stdout
            found = table_row(output, f"naive, epochs={epochs}")[-1]
            self.assertEqual("No verdict is given, as" in output, found == "-", output)
            return found

        self.assertEqual(
            verdict(2, "seeds=2", "optimizer.lr=0.1", "train.recompute=true", "evaluate.batch=9"), "no"
        )
        self.assertEqual(verdict(3), "-")
        self.assertEqual(verdict(2, "optimizer.lr=0.05"), "-")
        self.assertEqual(verdict(2, "optimizer.lr=0.05", "published.accuracy=2"), "no")
        text = text.replace("dataset: {name: s", "dataset: {name: mnist, fallback: {name: s").replace(
            "60}", "60}}"
        )
        self.assertEqual(verdict(1), "-")


if __name__ == "__main__":
    unittest.main()
