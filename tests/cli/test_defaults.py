"""The methods' defaults give the right result on real digits, where a plausible shortcut does not."""

import re
import unittest

import numpy as np
from support import TINY, Case

SPLIT = """\
dataset: mnist_sample
scenario: {name: split, tasks: 5}
model: {name: mlp, hidden: [32]}
train: {batch: 32}
evaluate: {when: final}
"""


class Digits(Case):
    def percent(self, text, *words, measure="accuracy"):
        """By method, over its seeds."""
        return dict(
            self.fresh_rows(f"SELECT method, 100 * avg({measure}) FROM summary GROUP BY 1", text, *words)
        )

    def test_der_stores_the_logits_of_every_pass(self):
        methods = "compare: {der: {}, once: {strategy: {name: der, buffer: {passes: first}}}}"
        words = ["scenario.examples=160", "train.epochs=20", "optimizer.lr=0.03", "strategy.buffer.size=200"]
        found = self.percent(SPLIT + methods, *words)
        self.assertGreater(found["der"], found["once"] + 20)

    def test_der_learns_the_same_with_either_outputs(self):
        seen, every = self.fresh_rows(
            "SELECT weights_hash FROM runs", TINY, "strategy=der", "grid.scenario.outputs=[seen, all]"
        )
        self.assertEqual(seen, every)

    def test_a_test_in_mid_task_sees_the_task(self):
        methods = (
            "compare: {ncm: {}, slda: {model: {freeze: all}}, ranpac: {strategy: {width: 200}}, icarl: {}}"
        )
        self.run_text(SPLIT + methods, "train.batch=200", "evaluate.every=2", "scenario.tasks=3")
        worst = """SELECT method, min(a.accuracy) FROM anytime a JOIN runs ON id = run_id
                   WHERE task = during_task GROUP BY 1"""
        for method, accuracy in self.rows(worst):
            self.assertGreater(accuracy, 0.3, method)  # it would be 0

    def test_bic_leaves_its_correction_out_in_mid_task(self):
        sql = "SELECT correct FROM anytime WHERE during_task = 3 AND step < 15 ORDER BY step, task"
        words = ["optimizer.lr=0", "evaluate.every=1", "strategy=bic", "strategy.held_out.size=6"]
        fitted, plain = (
            self.fresh_rows(sql, TINY, *words, f"strategy.fit_steps={steps}") for steps in (300, 0)
        )
        self.assertTrue(plain)
        self.assertEqual(fitted, plain)

    def test_bic_learns_a_class_that_is_smaller_than_its_share_of_held_out(self):
        scenario = "scenario={name: split, tasks: 2, imbalance: 12, order: [0, 1, 2, 9]}"
        self.run_text(SPLIT, "strategy=bic", scenario, "train.epochs=20")
        self.assertGreater(min(self.column("SELECT correct FROM class_accuracy")), 60)
        # Of the 230 twos, 55 are held out. All 33 nines are trained on.
        self.assertEqual(self.column("SELECT examples FROM tasks WHERE task = 2"), [20 * (230 - 55 + 33)])

    def test_wa_keeps_the_old_classes(self):
        methods = "compare: {wa: {}, up: {strategy: {name: wa, shrink_only: false}}}"
        found = self.percent(SPLIT + methods, "train.epochs=6", "strategy.buffer.size=500")
        self.assertGreater(found["wa"], max(75, found["up"] + 10))

    def test_penalties_do_not_diverge(self):
        methods = "compare: {ewc: {strategy: {examples: 200}}, si: {}, mas: {strategy: {lambda: 1}}}"
        words = ["scenario={name: permuted, tasks: 5, examples: 1600}", "optimizer.lr=0.1"]
        for method, accuracy in self.percent(SPLIT + methods, *words).items():
            self.assertGreater(accuracy, 45, method)

    def test_the_default_rate_learns(self):
        self.assertGreater(self.percent(SPLIT, "strategy=joint")["joint"], 80)
        self.assertEqual(
            self.config(TINY, "optimizer={name: adam}", "optimizer.name=adam")["optimizer"]["lr"], 0.001
        )
        self.assertEqual(self.config("dataset: synthetic", "optimizer.momentum=0.9")["optimizer"]["lr"], 0.01)

    def test_a_strategy_that_takes_its_own_steps_gets_the_default_rate(self):
        self.assertEqual(self.config("dataset: synthetic", "strategy=la_maml")["optimizer"]["lr"], 0.1)

    def test_a_strategy_can_lower_the_default_rate_of_sgd_alone(self):
        for word, rate in {
            "optimizer=sgd": 0.01,
            "optimizer.momentum=0.9": 0.001,
            "optimizer.lr=0.1": 0.1,
            "optimizer=adam": 0.001,
            "strategy_defaults=false": 0.1,
        }.items():
            config = self.config("dataset: {name: synthetic, train: 20, test: 20}", "strategy=cope", word)
            self.assertEqual(config["optimizer"]["lr"], rate, word)

    def test_cope_learns_in_large_batches(self):
        methods = "compare: {cope: {}, plain: {strategy: {name: cope, repulsion: 1}}}"
        found = self.percent(SPLIT + methods, "train={batch: 64, epochs: 2}", "seeds=5")
        self.assertGreater(found["cope"], max(60, found["plain"]))

    def test_defaults_beat_the_papers_in_a_short_training_of_a_narrow_network(self):
        methods = """compare:
          hat: {}
          hat's paper: {strategy: {name: hat, sparsity: 0.75}}
          xdg: {}
          xdg's paper: {strategy: {name: xdg, share: 0.8}}"""
        found = self.percent(SPLIT + methods, "scenario={name: permuted, tasks: 2, setting: task}")
        for name in "hat", "xdg":
            self.assertGreater(found[name], found[f"{name}'s paper"] + 5)

    def test_redo_measures_the_whole_period(self):
        words = ["strategy={name: redo, period: 4, threshold: 0.8}", "train={batch: 300, steps: 4}"]
        default, whole, last = (
            self.fresh_rows("SELECT weights_hash FROM runs", SPLIT, *words, f"strategy.examples={count}")
            for count in ("none", 1200, 256)
        )
        self.assertEqual(default, whole)
        self.assertNotEqual(default, last)

    def test_looking_ahead_does_not_stop_learning(self):
        words = ["scenario.tasks=1", "dataset.standardize=true", "model.hidden=[32, 32]"]
        words += ["train={batch: 128, steps: 200}"]
        self.assertGreater(self.percent(SPLIT, *words, "strategy=la_maml")["la_maml"], 80)

    def test_the_key_has_the_last_batchs_weight_where_that_acts(self):
        text = "dataset: {name: synthetic, train: 100, test: 20}\nmodel: {hidden: [4]}\ntrain: {batch: 7}\n"
        text += "compare: {la_maml: {}, simplecil: {}}"
        by_size, whole = (self.identity(text, f"train.last_batch={how}") for how in ("by_size", "whole"))
        self.assertEqual([a != b for a, b in zip(by_size[0], whole[0])], [True, True])
        self.assertEqual(by_size[1], whole[1])

    def test_podnet_learns_new_classes_in_a_short_training(self):
        words = ["optimizer=adam", "train.epochs=3", "strategy={name: podnet, buffer: {size: 500}}"]
        self.assertGreater(self.percent(SPLIT, *words)["podnet"], 80)

    def test_one_more_example_changes_little(self):
        methods = "compare: {full: {scenario: {examples: 1600}}, over: {scenario: {examples: 1601}}}"
        found = self.percent(SPLIT + methods, "scenario.tasks=1", "seeds=3")
        self.assertAlmostEqual(found["over"], found["full"], delta=2)


class Features(Case):
    def store(self, scale, train=24):
        """Four classes in 96 features, whose noise has a few strong directions."""
        random = np.random.default_rng(0)
        y = np.arange(4 * train + 400) % 4
        noise = random.normal(size=(len(y), 96)) + 2 * random.normal(size=(len(y), 4)) @ random.normal(
            size=(4, 96)
        )
        x = scale * (0.3 * random.normal(size=(4, 96))[y] + noise).astype(np.float32)
        x[:, 0] = 0
        np.savez(self.folder / "x.npz", x_train=x[:-400], y_train=y[:-400], x_test=x[-400:], y_test=y[-400:])

    def accuracy(self, strategy):
        text = "dataset: {name: npz, path: x.npz}\nscenario: {tasks: 2}\n"
        return self.fresh_rows("SELECT accuracy FROM summary", text, f"strategy={strategy}")[0][0]

    def test_shrinkage_follows_the_scale(self):
        found = set()
        for scale in (2**-20, 1, 2**20):
            self.store(scale)
            found.add(self.accuracy("slda"))
        self.assertEqual(len(found), 1)

    def test_a_feature_in_large_units_does_not_drown_the_others(self):
        self.store(1)
        strategies = "slda", "{name: ranpac, width: 200}"
        plain = [self.accuracy(strategy) for strategy in strategies]
        units = np.ones(96, np.float32)
        units[1] = 300
        self.store(units)
        for strategy, before in zip(strategies, plain):
            self.assertGreater(self.accuracy(strategy), before - 0.1, strategy)

    def test_regularisation_suits_few_examples(self):
        self.store(1)
        slight = self.accuracy("{name: slda, shrinkage: 0.0001}")
        self.assertGreater(self.accuracy("slda"), max(slight, self.accuracy("ncm")) + 0.05)
        self.store(1, train=150)
        slight = self.accuracy("{name: ranpac, width: 600, ridge: 0.001}")
        self.assertGreater(self.accuracy("{name: ranpac, width: 600}"), slight + 0.05)


class Refusals(Case):
    MANY = "dataset: {name: synthetic, classes: 300, shape: [4], train: 1500, test: 300}\n"
    MANY += "scenario: {classes: [200, 100]}\nmodel: {hidden: []}\n"

    def test_a_buffer_must_serve_every_group(self):
        for strategy, cause in [
            ("{name: icarl, buffer: {size: 200}}", "200 places cannot serve 300 classes"),
            ("{name: gdumb, buffer: {size: 299}}", "at least 300"),
            ("{name: bic, held_out: {size: 200}}", "strategy.held_out.size"),
            ("{name: wa, buffer: {size: 200}}", "strategy.buffer.size"),
            ("{name: gem, buffer: {size: 1}}", "cannot serve 2 tasks"),
        ]:
            self.assert_has(self.refused_text(self.MANY, f"strategy={strategy}"), cause)

    def test_bic_holds_out_every_class_by_default(self):
        self.run_text(self.MANY, "strategy={name: bic, fit_steps: 1}")
        sizes = self.column("SELECT size FROM buffer_groups WHERE buffer = 'bic.held_out' AND after_task = 2")
        self.assertEqual(sizes, [2] * 300)
        self.assert_has(self.clrun("show", 1).stdout, "held_out: {size: 600")

    def test_an_option_that_would_be_ignored(self):
        for word, cause in [
            ("optimizer.nesterov=true", "needs a momentum"),
            ("model.cosine_scale=4", "does nothing without head: cosine"),
            ("strategy={name: dgr, temperature: 3}", "does nothing without distill: true"),
            ("strategy={name: replay, buffer: {passes: all}}", "does nothing without update: step"),
        ]:
            self.assert_has(self.refused_text(TINY, word), cause)
        self.run_text(TINY, "model.cosine_scale=4", "grid.model.head=[linear, cosine]", "--dry-run=settings")

    def test_scores_that_are_not_numbers_are_a_divergence(self):
        words = ["scenario.tasks=1", "train.steps=1", "optimizer.lr=1e30"]
        self.run_text(TINY, *words, status=1)
        self.assertEqual(self.rows("SELECT status, accuracy FROM summary"), [("diverged", None)])
        # Taking each class's best prototype must not hide them.
        self.run_text(TINY, *words, "strategy=icarl", "model.hidden=[8, 8]", status=1)
        self.assertEqual(self.column("SELECT status FROM runs"), ["diverged"] * 2)


class Memory(Case):
    def test_the_estimate_has_the_strategy(self):
        text = "dataset: {name: synthetic, classes: 4, shape: [32, 32, 3], train: 4000, test: 8}\n"
        text += "scenario: {tasks: 2}\nmodel: {name: resnet18, width: 20}\ntrain: {batch: 10, steps: 1}\n"
        text += "compare: {naive: {}, gem: {}, agem: {strategy: {batch: 1000}}}\n"
        output = self.run_text(text, "--dry-run").stdout
        naive, gem, agem = map(float, re.findall(r"Peak memory: ([\d.]+) MB", output))
        # The 1,000 stored examples of the first task: agem takes them at once, and gem in pieces.
        self.assertGreater(agem, 10 * naive)
        self.assertTrue(naive + 50 < gem < agem / 5, output)

    def estimate(self, text):
        return float(re.search(r"Peak memory: ([\d.]+) MB", self.run_text(text, "--dry-run").stdout)[1])

    def test_pnns_activations_grow_with_its_columns_and_not_their_square(self):
        text = "dataset: {name: synthetic, classes: 2, shape: [4], train: 2000, test: 2}\n"
        text += "scenario: {name: permuted, setting: task}\nmodel: {hidden: [32, 32]}\nstrategy: pnn\n"
        text += "train: {batch: 2000}\ngrid: {scenario.tasks: [10, 20]}\n"
        output = self.run_text(text, "--dry-run").stdout
        ten, twenty = map(float, re.findall(r"activations and gradients ([\d.]+) MB", output))
        self.assertLess(twenty, 2.3 * ten)

    def test_a_strategy_that_factorises_has_an_estimate(self):
        # Ten factors of 1,000 x 1,000.
        text = "dataset: {name: synthetic, classes: 10, shape: [4], train: 40, test: 20}\n"
        self.assertGreater(self.estimate(text + "model: {hidden: [1000]}\nstrategy: slca"), 10 * 4)

    def test_the_estimate_has_the_work_at_a_tasks_end(self):
        # Herding holds a class's 10,000 x 1,000 features, and those again at length 1.
        text = "dataset: {name: synthetic, classes: 2, shape: [4], train: 20000, test: 20}\n"
        text += "scenario: {tasks: 1}\nmodel: {hidden: [1000]}\nstrategy: {name: icarl, buffer: {size: 4}}"
        self.assertGreater(self.estimate(text), 2 * 40)
        # The fit holds over ten tensors of 2,000 held-out examples by 1,000 classes.
        text = "dataset: {name: synthetic, classes: 1000, shape: [4], train: 6000, test: 1000}\n"
        text += "scenario: {tasks: 2}\nmodel: {hidden: []}\nstrategy: bic"
        self.assertGreater(self.estimate(text), 10 * 8)


MODULE = """\
#include <clr/strategy.h>
#define FIELDS(OPTION, STATE) STATE(tensor, unset)
CLR_DECLARE(FIELDS);
static clr_tensor *criterion(clr_self *self, clr_step *step)
{
    clr_task *task = clr_step_task(step);
    const clr_batch *batch = clr_step_batch(step);
    clr_tensor *weights = clr_weights(task), *logits = clr_step_logits(step);
    (void)self, (void)weights;
    %s;
    return clr_cross_entropy(logits, batch);
}
CLR_STRATEGY(mine, .criterion = criterion);
"""


class Modules(Case):
    def run_with(self, statement, *words, status=0):
        self.write("mine.c", MODULE % statement)
        return self.run_text(TINY, "--module", "mine.c", *words, status=status).stderr

    def test_weights_derived_by_ops_learn(self):
        derived = "weights = clr_scale(weights, 1); logits = clr_head(task, weights, "
        derived += "clr_body(task, weights, clr_inputs(batch)), clr_task_number(task))"
        self.run_with(derived, "grid.strategy=[naive, mine]", "scenario.setting=task")
        naive, mine = self.column("SELECT weights_hash FROM runs")
        self.assertEqual(mine, naive)

    def test_errors_name_the_hook(self):
        for statement, cause in [
            ("logits = clr_frozen_logits(task, weights, batch)", "'the base loss' reaches no weight"),
            ("logits = clr_add(logits, self->unset)", "clr_add: 'x' is [8, 6] and 'y' is NULL"),
            ("logits = clr_relu(self->unset)", "clr_relu: 'x' is NULL"),
            ("logits = clr_matmul(logits, logits)", "clr_matmul: the shapes [8, 6] and [8, 6] do not fit"),
        ]:
            self.assert_has(
                self.run_with(statement, "strategy=mine", status=1), f"mine, in `criterion`: {cause}"
            )


if __name__ == "__main__":
    unittest.main()
