"""An exported learner predicts what its run was scored on."""

import shutil
import unittest

import numpy as np
from learners import NAMES, ZOO, LearnerCase
from support import NEED_TRANSFORMER, TINY_VIT, many_runs, setting_for

SMALL = {
    "dgr": ", hidden: [8], latent: 2",
    "ranpac": ", width: 32",
    "bic": ", fit_steps: 3",
}
SCENARIOS = {
    "shuffled": ("{name: split, tasks: 3, order: shuffled}", False),
    "uneven": ("{name: split, classes: [3, 1], order: [fox, ant, dog, bee, cat]}", False),
    "all_outputs": ("{name: split, tasks: 3, outputs: all}", False),
    "heads": ("{name: split, classes: [4, 2], order: shuffled, setting: task}", True),
    "shared_outputs": ("{name: split, tasks: 3, order: shuffled, setting: domain}", True),
    "recurring": ("{name: split, tasks: 3, recur: 0.5, label_noise: 0.2, imbalance: 2}", False),
    "blurred": ("{name: split, tasks: 3, blur: 0.5}", False),
    "instances": ("{name: instances, tasks: 2}", False),
    "instances_with_heads": ("{name: instances, tasks: 2, setting: task}", True),
    "permuted": ("{name: permuted, tasks: 2}", True),
    "permuted_classes": ("{name: permuted, tasks: 2, setting: class}", True),
    "rotated_with_heads": ("{name: rotated, tasks: 2, setting: task}", True),
}
REPLAY = "strategy: {name: replay, buffer: {size: 30, group_by: class, update: step}}\n"


class Predicting(LearnerCase):
    def setUp(self):
        super().setUp()
        self.save_zoo()

    def runs(self):
        return self.rows("SELECT id, method FROM runs ORDER BY id")

    @many_runs
    def test_every_strategy(self):
        text = ZOO + "compare:\n"
        for name in self.strategies():
            model = f", model: {TINY_VIT}" if name in (*NEED_TRANSFORMER, "lora") else ""
            strategy = f"{{name: {name}{SMALL.get(name, '')}}}"
            text += f"  {name}: {{strategy: {strategy}, scenario: {{setting: {setting_for(name)}}}{model}}}\n"
        self.run_text(text)
        for run, name in self.runs():
            with self.subTest(name):
                self.assert_predicts_as_run(run, by_task=setting_for(name) == "task")
                refusal = {
                    "joint": "trains once",
                    "cumulative": "all earlier data",
                    "packnet": "`prune`",
                }.get(name)
                result = self.clrun(
                    "learn", "a.learner", "more.npz", "--threads", 1, status=2 * bool(refusal)
                )
                self.assertIn(refusal or "Learnt task 4", result.stderr + result.stdout)

    def test_every_scenario(self):
        methods = "".join(f"  {name}: {{scenario: {text}}}\n" for name, (text, _) in SCENARIOS.items())
        self.run_text(ZOO + REPLAY + "compare:\n" + methods)
        for run, name in self.runs():
            with self.subTest(name):
                self.assert_predicts_as_run(run, by_task=SCENARIOS[name][1])
                self.assertRegex(self.clrun("learn", "a.learner", "more.npz").stdout, "7 classes. New: .*gnu")
                (tasks,) = self.column("SELECT task_count FROM runs WHERE id = ?", run)
                labels = {
                    row["prediction"].split("/")[-1] for row in self.predict("test.npy", "--task", tasks + 1)
                }
                self.assertLessEqual({part for label in labels for part in label.split("|")}, set(NAMES))

    def test_shared_outputs_have_all_their_labels_and_a_head_needs_its_task(self):
        self.run_text(ZOO + "grid: {scenario.setting: [domain, task]}")
        np.savez(self.folder / "labelled.npz", x=self.x, y=NAMES[self.y])
        domain, task = self.column("SELECT id FROM runs ORDER BY setting")
        self.export(domain)
        self.assertEqual(
            {row["prediction"] for row in self.predict("test.npy")}, {"ant|cat|elk", "bee|dog|fox"}
        )
        (correct,) = self.column(
            "SELECT sum(correct) FROM accuracy WHERE run_id = ? AND after_task = 3", domain
        )
        self.assertIn(f"({correct} of 60)", self.clrun("predict", "a.learner", "labelled.npz").stderr)
        self.export(task)
        self.assert_has(self.refused("predict", "a.learner", "test.npy"), "--task, from 1 to 3")
        self.assert_has(self.refused("predict", "a.learner", "test.npy", "--task", 4), "--task", "3")

    def test_a_run_that_kept_nothing_gives_the_same_file(self):
        text = ZOO + "strategy: [ewc, derpp]"
        self.run_text(text, "--db", "kept.db")
        self.run_text(text, "train.keep_weights=false")
        before = self.rows("SELECT * FROM runs")
        self.assertEqual(self.export(1), self.export(1, "--db", "kept.db"))
        self.assertEqual(self.rows("SELECT * FROM runs"), before)

    def test_a_run_that_cannot_be_repeated_says_why(self):
        self.run_text(ZOO, "train.keep_weights=false")
        with self.connect() as database:
            database.execute("UPDATE runs SET weights_hash = 'other', build = 'clrun 0.9'")
        message = self.refused("export", 1, "-o", "a.learner")
        self.assert_has(message, "other weights", "made by clrun 0.9", "keep_weights=true")
        self.save_zoo()
        self.assert_has(self.refused("export", 1, "-o", "a.learner"), "its data has changed")
        self.assertFalse((self.folder / "a.learner").exists())

    def test_a_pretrained_network_needs_its_file_no_more(self):
        self.run_text(ZOO, "model=" + TINY_VIT, "model.normalize={mean: 0.4, std: 0.2}", "--db", "first.db")
        self.clrun("export", 1, "-o", "net/w.safetensors", "--db", "first.db")
        methods = (
            "compare: {a: {strategy: simplecil}, b: {strategy: l2p}, c: {strategy: {name: gdumb, epochs: 2}}}"
        )
        self.run_text(ZOO + methods, "model={name: vit, weights: net/w.safetensors}")
        shutil.rmtree(self.folder / "net")
        for run, name in self.runs():
            with self.subTest(name):
                self.assert_predicts_as_run(run)
                self.assertIn("Learnt task 4", self.clrun("learn", "a.learner", "more.npz").stdout)

    @many_runs
    def test_gaps_and_offsets_are_as_in_the_run(self):
        def table(count):
            y = np.arange(count) % 4
            stamps = 1.7e12 + 10 * y + self.random.normal(0, 4, count)
            sizes = [
                f"{size:.3f}" if size % 0.1 > 0.03 else "" for size in y + self.random.normal(5, 1, count)
            ]
            return [{"volts": f"{a:.2f}", "size": b, "label": NAMES[c]} for a, b, c in zip(stamps, sizes, y)]

        self.write_table("train.csv", table(200))
        test = table(80)
        self.write_table("test.csv", test)
        self.y = np.arange(80) % 4
        text = (
            "dataset: {name: csv, path: train.csv, test_path: test.csv, missing: mean}\ntrain: {epochs: 30}\n"
        )
        grid = "grid: {dataset.standardize: [true, all]}"
        self.run_text(text + "scenario: {tasks: 2}\nstrategy: replay\n" + grid)
        self.write_table("turned.csv", [{"size": row["size"], "volts": row["volts"]} for row in test])
        for run, _ in self.runs():
            self.assert_predicts_as_run(run, data="turned.csv")
            (correct,) = self.column(
                "SELECT sum(correct) FROM accuracy WHERE run_id = ? AND after_task = 2", run
            )
            self.assertGreater(correct, 50)
            self.assertIn(f"({correct} of 80)", self.clrun("predict", "a.learner", "test.csv").stderr)
        self.write_table("short.csv", [{"size": 1, "other": 2}])
        self.assert_has(self.refused("predict", "a.learner", "short.csv"), "short.csv", "volts")

    def test_confidence_follows_accuracy_for_scores_of_any_size(self):
        y = np.arange(1600) % 4
        x = (self.random.normal(size=(4, 6))[y] + self.random.normal(size=(1600, 6)) * 1.2) * 300
        np.savez(self.folder / "zoo.npz", x_train=x[:800], y_train=y[:800], x_test=x[800:], y_test=y[800:])
        np.save(self.folder / "test.npy", x[800:])
        methods = "grid: {strategy: [ncm, simplecil, {name: ranpac, width: 40}]}"
        self.run_text(ZOO + methods, "scenario.tasks=2")
        for run, name in self.runs():
            self.export(run)
            rows = self.predict("test.npy")
            right = np.array([int(row["prediction"]) for row in rows]) == y[800:]
            confidence = np.array([float(row["confidence"]) for row in rows])
            self.assertAlmostEqual(confidence.mean(), right.mean(), delta=0.1, msg=name)
            self.assertGreater(confidence[right].mean(), confidence[~right].mean() + 0.05, name)

    def test_the_output_files(self):
        labels = np.array(["=1+1", 'a,"b"', "007", "-3"])
        np.savez(self.folder / "zoo.npz", x=np.eye(4)[np.arange(40) % 4], y=labels[np.arange(40) % 4])
        np.save(self.folder / "test.npy", np.eye(4))
        self.run_text(ZOO, "scenario.tasks=1", "train.epochs=40")
        self.export()
        rows = self.predict("test.npy", "--features", "f.npy")
        self.assertEqual([row["example"] for row in rows], ["1", "2", "3", "4"])
        self.assertEqual([row["prediction"] for row in rows], ["'=1+1", 'a,"b"', "007", "-3"])
        features = np.load(self.folder / "f.npy")
        self.assertEqual((features.shape, features.dtype, features.min()), ((4, 12), np.float32, 0))
        self.assertEqual(self.clrun("predict", "a.learner", "test.npy", "-o", "out/p.csv").stdout, "")
        self.assertEqual(
            (self.folder / "out/p.csv").read_text(), self.clrun("predict", "a.learner", "test.npy").stdout
        )
        self.assertEqual(self.clrun("predict", "a.learner", "test.npy", "-o", "/dev/null").stdout, "")
        self.assertEqual(self.predict("test.npy", "-o", "/dev/stdout"), rows)
        for target in "p.npy", "b.learner":
            self.assert_has(self.refused("predict", "a.learner", "test.npy", "-o", target), "written as CSV")
        for target in "a.learner", "./test.npy":
            self.assert_has(self.refused("predict", "a.learner", "test.npy", "-o", target), "would destroy")


if __name__ == "__main__":
    unittest.main()
