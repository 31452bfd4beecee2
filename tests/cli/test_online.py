"""Online accuracy: each new example is tested just before it is first learnt from."""

import signal
import unittest

from support import NEED_TRANSFORMER, TINY, TINY_VIT, Case, comparing, many_runs

IMAGES = """\
dataset: {name: synthetic, classes: 4, shape: [4, 4, 1], train: 96, test: 24}
scenario: {name: split, tasks: 2}
model: {name: mlp, hidden: [16]}
optimizer: {name: sgd, lr: 0.1}
train: {batch: 5}
"""

# Counts, by a pass as in a test, the step's own examples that are right. A pass over a task has 10 steps.
WITNESS = """\
#include <clr/strategy.h>
#define FIELDS(OPTION, STATE) STATE(integer, steps)
CLR_DECLARE(FIELDS);
static void begin(clr_self *self, clr_task *task) { (void)task; self->steps = 0; }
static void count(clr_self *self, clr_step *step)
{
    clr_task *task = clr_step_task(step);
    const clr_batch *own = clr_step_batch(step);
    clr_tensor *logits = clr_frozen_logits(task, clr_detach(clr_weights(task)), own);
    clr_tensor *winners = clr_winners(clr_mask_logits(logits, clr_class_mask(own, CLR_SOFTMAX_CLASSES)));
    if (self->steps++ < 10)
        clr_log_metric(task, "right", clr_sum(clr_mul(winners, clr_one_hot(own))));
}
CLR_STRATEGY(witness, .component.summary = "Counts", .task_begin = begin, .batch = count);
"""

STOPPER = """\
#include <clr/strategy.h>
#include <signal.h>
#include <stdlib.h>
#define FIELDS(OPTION, STATE)
CLR_DECLARE(FIELDS);
static void count(clr_self *self, clr_step *step)
{
    static int steps;
    if (getenv("STOP_AT") && ++steps == atoi(getenv("STOP_AT")))
        raise(SIGTERM);
}
CLR_STRATEGY(stopper, .after_step = count);
"""

BY_TASK = "SELECT method, task, online_accuracy FROM runs JOIN tasks ON run_id = id ORDER BY 1, 2"


class Online(Case):
    def by_method(self, db="results.db"):
        found = {}
        for method, _, value in self.rows(BY_TASK, db=db):
            found.setdefault(method, []).append(value)
        return found

    def test_it_is_what_a_test_before_each_first_update_gives(self):
        free = {
            "plain": "strategy: witness",
            "joined": "strategy: [witness, replay]",
            "all trained": "strategy: [witness, er_ace]",
            "all outputs": "strategy: witness, scenario: {outputs: all}",
            "heads": "strategy: [witness, replay], scenario: {setting: task}",
            "epochs": "strategy: witness, train: {epochs: 3}",
        }
        costly = {
            "dropout": "strategy: witness, model: {dropout: 0.5}",
            "statistics": "strategy: [witness, replay], model: {name: resnet18, width: 2}",
        }
        methods = "".join(f"  {label}: {{{text}}}\n" for label, text in (free | costly).items())
        text = f"{IMAGES}modules: [{self.write('witness.c', WITNESS)}]\ncompare:\n{methods}"
        self.run_text(text, "train.log_every=1", "--db", "free.db")
        self.run_text(text, "train.log_every=1", "evaluate.online=true")
        witnessed = self.rows(
            "SELECT method, task, sum(value) / 48 FROM runs JOIN metrics ON run_id = id"
            " WHERE name = 'right' GROUP BY 1, 2 ORDER BY 1, 2"
        )
        self.assertEqual(self.rows(BY_TASK), witnessed)
        self.assertGreater(len({row[2] for row in witnessed}), 4)
        asked = self.by_method()
        self.assertEqual(
            self.by_method("free.db"),
            {label: asked[label] for label in free} | {label: [None, None] for label in costly},
        )
        hashes = "SELECT method, weights_hash FROM runs ORDER BY 1"
        self.assertEqual(self.rows(hashes), self.rows(hashes, db="free.db"))
        for method, value in self.rows("SELECT method, online_accuracy FROM summary"):
            self.assertAlmostEqual(value, sum(asked[method]) / 2)

    def test_a_repeated_batch_is_judged_before_its_first_step(self):
        text = f"{IMAGES}modules: [{self.write('witness.c', WITNESS.replace('< 10', '% 3 == 0'))}]"
        self.run_text(text, "strategy=witness", "train.repeats=3", "train.log_every=1")
        witnessed = self.column("SELECT sum(value) / 48 FROM metrics WHERE name = 'right' GROUP BY task")
        self.assertEqual(self.by_method()["witness"], witnessed)

    def test_examples_are_tested_as_they_are_and_not_augmented(self):
        text = IMAGES + "compare: {plain: {}, cropped: {train: {augment: {crop: 2}}}}\nstrategy: naive\n"
        self.run_text(text, "optimizer.lr=0", "--db", "free.db")
        self.run_text(text, "optimizer.lr=0", "evaluate.online=true")
        plain = self.by_method()["plain"]
        self.assertEqual(self.by_method("free.db"), {"plain": plain, "cropped": [None, None]})
        self.assertEqual(self.by_method()["cropped"], plain)

    def test_the_summary_weighs_every_example_the_same(self):
        self.run_text(TINY + "strategy: naive\n", "scenario={name: split, classes: [2, 4]}")
        (first, few), (second, many) = self.rows("SELECT online_accuracy, online_examples FROM tasks")
        self.assertEqual((few, many), (40, 80))
        self.assertAlmostEqual(
            self.column("SELECT online_accuracy FROM summary")[0], (first + 2 * second) / 3
        )

    def test_own_predictors_and_training_sets(self):
        text = TINY + comparing("naive", "cumulative", "joint", "ncm", "icarl", "gdumb")
        self.run_text(text, "--db", "free.db")
        self.run_text(text, "evaluate.online=true")
        free, asked = self.by_method("free.db"), self.by_method()
        self.assertEqual({name for name in free if None not in free[name]}, {"naive", "cumulative"})
        self.assertEqual(free["cumulative"], asked["cumulative"])
        self.assertEqual(free["cumulative"][0], free["naive"][0])
        self.assertEqual(asked["joint"], [None])
        # Its first batch is of classes that it has not met. iCaRL meets a task's classes all at once.
        self.assertTrue(all(0.5 < value <= 0.8 for value in asked["ncm"][1:]), asked)
        self.assertEqual(asked["icarl"][1:], [0, 0])
        counted = (
            "SELECT DISTINCT online_examples FROM runs JOIN tasks ON run_id = id WHERE method <> 'joint'"
        )
        self.assertEqual(self.column(counted), [40])

    def test_a_resumed_run_counts_each_example_and_measure_once(self):
        self.write(
            "e.yaml", f"{TINY}modules: [{self.write('stopper.c', STOPPER)}]\nstrategy: [stopper, replay]\n"
        )
        queries = "SELECT task, online_accuracy, online_examples, flops FROM tasks", "SELECT * FROM metrics"
        for name, more in ("free", "model.dropout=0"), ("further", "model.dropout=0.2"):
            words = [
                "e.yaml",
                "train.epochs=2",
                "evaluate={tasks: none, online: true, measure: dead_units}",
                more,
            ]
            self.env.pop("STOP_AT", None)
            self.clrun(*words, "--db", f"{name}-unbroken.db")
            # In a first pass, at a task's end, and in a second pass.
            for steps in 3, 7, 7:
                self.env["STOP_AT"] = str(steps)
                self.clrun(*words, "--db", f"{name}.db", status=-signal.SIGTERM)
            del self.env["STOP_AT"]
            self.assert_has(self.clrun(*words, "--db", f"{name}.db").stderr, "resuming after step 17")
            for query in queries:
                self.assertEqual(
                    self.rows(query, db=f"{name}.db"), self.rows(query, db=f"{name}-unbroken.db")
                )

    @many_runs
    def test_further_passes_change_nothing_else(self):
        apart = dict.fromkeys(("packnet", "xdg", "hat", "pnn"), "scenario: {setting: task}")
        apart |= dict.fromkeys(NEED_TRANSFORMER, f"model: {TINY_VIT}")
        names = [name for name in self.strategies() if name not in ("dgr", "ranpac")]  # which are slow
        methods = "".join(f"  {name}: {{strategy: {name}, {apart.get(name, '')}}}\n" for name in names)
        query = "SELECT weights_hash, accuracy, flops FROM runs JOIN summary ON run_id = id ORDER BY 1, 2, 3"
        text = f"{IMAGES.replace('96', '24')}compare:\n{methods}"
        self.run_text(
            text, "evaluate={online: true, measure: [dead_units, weight_magnitude, effective_rank]}"
        )
        self.assertEqual(self.rows(query), self.fresh_rows(query, text))
        self.assertEqual(self.column("SELECT method FROM summary WHERE online_accuracy IS NULL"), ["joint"])


if __name__ == "__main__":
    unittest.main()
