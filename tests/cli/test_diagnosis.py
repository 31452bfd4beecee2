"""A run that learnt nothing is pointed out, with the likely cause. A healthy one is not."""

import random
import unittest

from support import TINY, Case

HEALTHY = TINY.replace("batch: 8", "batch: 8, epochs: 5")
TABLE = """\
dataset: {name: csv, path: data.csv, standardize: false}
scenario: {name: instances, tasks: 1}
model: {hidden: [8]}
optimizer: {name: sgd, lr: 0.1}
train: {batch: 16, epochs: 5}
"""


class Diagnosis(Case):
    def warnings(self, text, *words):
        return self.run_text(text, "--quiet", *words).stderr.split("\nWarning: ")[1:]

    def assert_warns(self, text, words, *parts):
        (warning,) = self.warnings(text, *words)
        self.assert_has(warning, *parts)

    def write_table(self, row):
        """`row` gives two inputs and a label, from a source of random numbers and the row's number."""
        noise = random.Random(0)
        rows = ("{},{},{}\n".format(*row(noise, i)) for i in range(600))
        self.write("data.csv", "x,y,label\n" + "".join(rows))

    def test_targets_that_are_never_tested(self):
        text = TABLE + "evaluate: {tasks: none}\n"

        def unrelated(noise, _):
            return noise.random(), noise.random(), noise.randrange(2)

        def related(noise, i):
            return i % 2 + noise.random() / 4, noise.random(), i % 2

        for objective, constant in (("regression", "each task's mean"), ("multi_label", "commonest labels")):
            words = [
                f"dataset.objective={objective}",
                "dataset.targets=[label]",
                "scenario={name: instances, tasks: 1}",
            ]
            with self.subTest(objective):
                self.write_table(unrelated)
                self.assert_warns(text, words, "naive learnt nothing", constant, "labels may be unrelated")
                self.write_table(related)
                self.assertEqual(self.warnings(text, *words), [])

    def test_settings_that_prevent_learning(self):
        for words, *parts in [
            (["optimizer.lr=0"], "naive learnt nothing", "is 0", "optimizer.lr"),
            (["optimizer.lr=0", "evaluate.when=final"], "learnt nothing", "is 0"),
            (["optimizer.lr=1e-6"], "learnt nothing", "too low", "optimizer.lr=0.1"),
            (["optimizer={name: adam, lr: 1e-8}"], "too low", "optimizer.lr=0.001"),
            (["optimizer.lr=1e-6", "scenario.tasks=6"], "learnt nothing", "too low"),
            (["optimizer.clip=1e-6"], "learnt nothing", "optimizer.clip"),
            (["train={batch: 1000, epochs: 1}"], "only 3 steps", "holds a whole task", "train.batch"),
            (["train.steps=1"], "only 3 steps", "train.steps"),
            (["model={hidden: [1], freeze: all}", "scenario.tasks=1"], "model.freeze"),
        ]:
            with self.subTest(words):
                self.assert_warns(HEALTHY, words, *parts)

    def test_a_network_that_dies_on_the_way(self):
        module = """#include <clr/strategy.h>
            #define FIELDS(OPTION, STATE)
            CLR_DECLARE(FIELDS);
            static void kill(clr_self *self, clr_task *task) {
                clr_tensor *weights = clr_weights(task);
                if (self && clr_task_number(task) == 3)
                    clr_set_rows(weights, 0, clr_scale(weights, 0));
            }
            CLR_STRATEGY(dying, .task_begin = kill);"""
        words = ["--module", self.write("dying.c", module), "strategy=dying", "dataset.test=300"]
        self.assert_warns(HEALTHY, words, "dying stopped learning")

    def test_data_that_prevents_learning(self):
        for row, *parts in [
            (lambda r, i: (r.random(), r.random(), "ab"[i % 2]), "labels may be unrelated", "50.0%"),
            (lambda r, i: (r.random(), r.random(), "ab"[i % 10 == 0]), "labels may be unrelated", "90.0%"),
            (lambda r, i: (1e4 + r.random(), i % 2, "ab"[i % 2]), "not scaled", "dataset.standardize"),
            (lambda r, i: (1e-6 * r.random(), 1e-6 * (i % 2), "ab"[i % 2]), "not scaled"),
        ]:
            with self.subTest(parts):
                self.write_table(row)
                self.assert_warns(TABLE, [], "learnt nothing", *parts)
        self.assertEqual(self.warnings(TABLE, "dataset.standardize=true"), [])

    def test_one_message_for_each_method_and_again_when_its_runs_are_skipped(self):
        text = HEALTHY + "seeds: 3\ncompare:\n  good: {}\n  idle: {optimizer: {lr: 0}}\n"
        text += "  mixed: {grid: {optimizer.lr: [0.1, 0, 1e-9]}}\n"
        idle, mixed = first = self.warnings(text)
        self.assertRegex(idle, r"^idle learnt nothing\. ")
        self.assertRegex(mixed, r"^mixed learnt nothing \(6 of its 9 runs, such as lr=0, seed 0\)")
        self.assertEqual(self.warnings(text), first)
        self.assertEqual(len(self.warnings(text, "--shard", "0/2")), 2)

    def test_of_a_dataset_that_has_left_memory(self):
        text = HEALTHY + f"compare:\n  many: {{grid: {{dataset.seed: {list(range(33))}}}}}\n"
        text += "  idle: {optimizer: {lr: 1e-9}, grid: {dataset.seed: [100, 101]}}\n"
        self.assert_warns(text, ["evaluate.tasks=seen"], "idle learnt nothing", "too low")

    def test_healthy_runs(self):
        methods = """\
compare:
  forgets: {}
  tested at the end: {evaluate: {when: final}}
  one class a task: {scenario: {tasks: 6}}
  one class and tested at the end: {scenario: {tasks: 6}, evaluate: {when: final}}
  joint: {strategy: joint}
  keeps the first task: {strategy: {name: ewc, lambda: 1000}, optimizer: {clip: 1}}
  ncm: {strategy: ncm, train: {batch: 1000, epochs: 1}, optimizer: {lr: 0}}
  slda: {strategy: slda, train: {batch: 1000, epochs: 1}}
  few but enough:
    {scenario: {setting: task}, model: {hidden: []}, optimizer: {lr: 2}, train: {steps: 3, batch: 40}}
  a step a task: {scenario: {name: instances, tasks: 120}, train: {epochs: 1}}
  a trial that loses: {tune: {optimizer.lr: [0, 0.1]}}
"""
        self.assertEqual(self.warnings(HEALTHY + methods), [])

    def test_finding_a_rare_class_counts_though_accuracy_falls(self):
        self.write_table(lambda r, i: (r.gauss(2 * (i % 10 == 0), 1), r.random(), "ab"[i % 10 == 0]))
        self.assertEqual(self.warnings(TABLE, "strategy=ncm"), [])
        self.assertLess(self.column("SELECT accuracy FROM summary")[0], 0.9)


if __name__ == "__main__":
    unittest.main()
