"""`tune`: trials on validation data, and the choice of a winner."""

import json
import random
import unittest

from support import (
    TEST_IMAGES,
    TEST_LABELS,
    TINY,
    TRAIN_IMAGES,
    TRAIN_LABELS,
    Case,
    comparing,
    idx,
    idx_files,
)

RATES = "tune: {optimizer.lr: [0.00001, 0.1, 0.0001]}\n"
TUNED = TINY.replace("tasks: 3", "tasks: 3, setting: task") + RATES
TRIALS = """SELECT tuned, seed, accuracy, weights_hash FROM runs JOIN scores ON run_id = id
    WHERE role = 'trial' ORDER BY id"""
FINALS = "SELECT tuned, seed, weights_hash FROM runs WHERE role = 'final' ORDER BY id"

# Appends the one feature of each example that it trains or is tested on to a file.
SPY = """\
#include <clr/strategy.h>
#include <stdio.h>
#define FIELDS(OPTION, STATE)
CLR_DECLARE(FIELDS);
static void note(const char *name, const clr_batch *batch)
{
    FILE *file = fopen(name, "a");
    for (int i = 0; i < clr_batch_size(batch); i++)
        fprintf(file, "%.0f\\n", clr_item(clr_sum(clr_inputs(clr_batch_slice(batch, i, 1)))));
    fclose(file);
}
static void after_step(clr_self *self, clr_step *step) { note("trained", clr_step_batch(step)); }
static clr_tensor *predict(clr_self *self, clr_task *task, const clr_batch *batch)
{
    note("tested", batch);
    return NULL;
}
CLR_STRATEGY(spy, .after_step = after_step, .predict = predict);
"""
FAILING = """\
#include <clr/strategy.h>
#include <unistd.h>
#define FIELDS(OPTION, STATE) OPTION(flag, fragile, false, "exits if there is a file `fault`")
CLR_DECLARE(FIELDS);
static void after_step(clr_self *self, clr_step *step)
{
    if (self->fragile && access("fault", F_OK) == 0)
        _exit(3);
}
CLR_STRATEGY(failing, .after_step = after_step);
"""


class Choosing(Case):
    def test_the_best_mean_goes_on_to_the_seeds(self):
        out = self.run_text(TUNED, "seeds=[5, 7]", "validation.seeds=2").stdout
        trials = self.rows(TRIALS)
        names = ["lr=0.00001", "lr=0.1", "lr=0.0001"]
        self.assertEqual([trial[:2] for trial in trials], [(name, s) for name in names for s in (0, 1)])
        means = {name: sum(trial[2] for trial in trials if trial[0] == name) / 2 for name in names}
        self.assertEqual(max(means, key=means.get), "lr=0.1")
        self.assert_has(out, f"tuning chose lr=0.1 ({100 * means['lr=0.1']:.2f}% on the validation data)")
        self.assertEqual(
            self.rows("SELECT key, weights_hash FROM runs WHERE role = 'final' ORDER BY id"),
            self.identity(TUNED, "seeds=[5, 7]", "optimizer.lr=0.1"),
        )

    def test_trials_stay_out_of_the_summary(self):
        self.run_text(TUNED, "seeds=2")
        self.assertEqual(self.column("SELECT role FROM runs ORDER BY id"), ["trial"] * 3 + ["final"] * 2)
        self.assertEqual(
            self.rows("SELECT run_id, tuned FROM summary ORDER BY 1"), [(4, "lr=0.1"), (5, "lr=0.1")]
        )

    def test_the_first_of_equals_wins(self):
        self.run_text(TINY + "tune: {train.log_every: [3, 2, 4]}")
        self.assertEqual(self.column("SELECT tuned FROM summary"), ["log_every=3"])

    def test_each_variant_of_each_method_has_its_own_trials(self):
        text = TINY + "grid: {strategy.buffer.size: [6, 12]}\ntune: {strategy.batch: [2, 4]}\n"
        self.run_text(text + comparing("naive", "replay"))
        self.assertEqual(
            self.rows(
                "SELECT method, variant, sum(role = 'trial'), sum(role = 'final') FROM runs GROUP BY 1, 2"
            ),
            [("naive", "", 0, 1), ("replay", "size=12", 2, 1), ("replay", "size=6", 2, 1)],
        )

    def test_a_new_candidate_or_seed_repeats_nothing(self):
        self.run_text(TUNED)
        self.run_text(TUNED.replace("0.0001]", "0.0001, 0.000001]"), "seeds=2")
        self.assertEqual(
            self.rows("SELECT id, tuned, seed FROM runs WHERE id > 4"),
            [(5, "lr=0.000001", 0), (6, "lr=0.1", 1)],
        )

    def test_trials_only(self):
        self.assert_has(self.run_text(TUNED, "--trials-only").stdout, "3 of 3 trials are finished")
        self.assertEqual(self.rows(FINALS), [])
        self.assert_has(self.run_text(TUNED).stderr, "skipping 3 of 3 trials")

    def test_a_dry_run_counts_them(self):
        self.assert_has(self.run_text(TUNED, "seeds=2", "--dry-run").stdout, "5 runs;", "Trials are 3 of")

    def test_mistakes(self):
        for setting, cause in {
            "tasks: 4": "only 3 tasks",
            "fraction: 1": "fraction",
            "seeds: 0": "seeds",
        }.items():
            self.assert_has(self.refused_text(TUNED + f"validation: {{{setting}}}"), "e.yaml:7", cause)


class Data(Case):
    def test_test_labels_have_no_say(self):
        train, test = [0, 1, 2, 3] * 20, [0, 1, 2, 3] * 10
        self.write_all("plain", idx_files(train, test))
        scrambled = idx((40,), random.Random(0).sample(test, 40))
        self.write_all("scrambled", {**idx_files(train, test), TEST_LABELS: scrambled})
        text = TUNED.replace("tasks: 3", "tasks: 2")
        for name in ("plain", "scrambled"):
            self.run_text(
                text, f"dataset={{name: idx, path: {name}, standardize: true}}", "--db", name + ".db"
            )
        for query in (TRIALS, FINALS):
            self.assertEqual(self.rows(query, db="plain.db"), self.rows(query, db="scrambled.db"))
        score = "SELECT accuracy FROM summary"
        self.assertGreater(self.column(score, db="plain.db"), self.column(score, db="scrambled.db"))

    def test_validation_examples_are_held_out_of_the_training_part(self):
        files = {
            TRAIN_IMAGES: idx((80, 1), range(80), "f"),
            TRAIN_LABELS: idx((80,), [0, 1, 2, 3] * 20),
            TEST_IMAGES: idx((8, 1), range(80, 88), "f"),
            TEST_LABELS: idx((8,), [0, 1, 2, 3] * 2),
        }
        self.write_all("own", files)
        self.write("spy.c", SPY)
        text = """\
            modules: [spy.c]
            dataset: {name: idx, path: own}
            model: {hidden: []}
            train: {batch: 8}
            tune: {optimizer.lr: [0.001, 0.002]}
            validation: {fraction: 0.25, seeds: 2}
            """

        def seen(*words):
            self.run_text(text, "--jobs", 1, *words)
            paths = [self.folder / name for name in ("trained", "tested")]
            examples = [set(map(int, path.read_text().split())) for path in paths]
            for path in paths:
                path.unlink()
            return examples

        for scenario, strategy in (("split", "replay"), ("permuted", "joint"), ("instances", "naive")):
            words = [f"scenario={{name: {scenario}, tasks: 2}}", f"strategy=[spy, {strategy}]"]
            trained, tested = seen(*words, "--trials-only")
            self.assertEqual(sorted([*trained, *tested]), list(range(80)))
            self.assertEqual(sorted(example % 4 for example in tested), sorted([0, 1, 2, 3] * 5))
            self.assertEqual(seen(*words), [set(range(80)), set(range(80, 88))])

    def test_on_the_first_tasks(self):
        for strategy, steps in (("replay", [(1, 5), (2, 5)]), ("joint", [(2, 9)])):
            words = ["validation.tasks=2", f"strategy={strategy}", "--db", f"{strategy}.db"]
            self.run_text(TUNED, *words)
            db = words[-1]
            self.assertEqual(self.rows("SELECT task, steps FROM tasks WHERE run_id = 2", db=db), steps)
            cells = self.rows(
                "SELECT after_task, task, total, accuracy FROM accuracy WHERE run_id = 2", db=db
            )
            self.assertEqual([cell[:3] for cell in cells], [(2, 1, 4), (2, 2, 4)])
            self.assertAlmostEqual(self.rows(TRIALS, db=db)[1][2], (cells[0][3] + cells[1][3]) / 2)
            self.assertEqual(self.rows("SELECT tuned, steps FROM summary", db=db), [("lr=0.1", 15)])
            (config,) = self.column("SELECT config FROM runs WHERE role = 'final'", db=db)
            self.assertNotIn("validation", json.loads(config))


class Online(Case):
    TEXT = TINY + "tune: {optimizer.lr: [0.01]}\nevaluate: {tasks: none}\n"
    SQL = "SELECT seed, count(*) FROM runs JOIN tasks ON run_id = id WHERE role = 'trial' GROUP BY id"

    def test_trials_have_other_seeds_and_only_the_beginning_of_fixed_examples(self):
        words = "scenario={name: instances, tasks: 11}", "seeds=[0, 1000001]", "validation.seeds=2"
        result = self.run_text(self.TEXT, *words)
        self.assertEqual(self.rows(self.SQL), [(1000000, 3), (1000002, 3)])
        for output in result.stdout, result.stderr:
            self.assert_has(output, "on the first 3 of 11 tasks, with other seeds")

    def test_how_many_tasks(self):
        bits = "dataset={name: drifting_bits, tasks: 4, train: 20%s}"
        for words, tasks in (
            (["validation.tasks=3"], 3),
            (["scenario={name: permuted, tasks: 4}"], 4),
            ([bits % "", "scenario=given"], 4),
            ([bits % ", seed: 1", "scenario=given"], 2),
        ):
            self.assertEqual(self.fresh_rows(self.SQL, self.TEXT, *words), [(1000000, tasks)], words)


class Losing(Case):
    def test_a_candidate_that_diverges_loses_once(self):
        text = TINY + "tune: {optimizer.lr: [1e30, 0.00001]}"
        expected = [(1, "lr=1e30", "diverged"), (2, "lr=0.00001", "finished"), (3, "lr=0.00001", "finished")]
        for _ in range(2):
            self.assert_has(self.run_text(text, status=1).stdout, "tuning chose lr=0.00001")
            self.assertEqual(self.rows("SELECT id, tuned, status FROM runs ORDER BY id"), expected)

    def test_if_all_diverge_the_other_methods_go_on(self):
        text = TINY + "compare: {wild: {tune: {optimizer.lr: [1e30, 1e31]}}, calm: {}}"
        for _ in range(2):
            self.assert_has(self.run_text(text, status=1).stderr, "wild: not run, as tuning has no winner")
            self.assertEqual(self.rows("SELECT method, status FROM summary"), [("calm", "finished")])

    def test_a_failed_trial_holds_back_the_winner(self):
        self.write("failing.c", FAILING)
        self.write("fault", "")
        text = TINY + "modules: [failing.c]\nstrategy: failing\ntune: {strategy.fragile: [false, true]}"
        self.assert_has(self.run_text(text, status=1).stderr, "no winner")
        self.assertEqual(self.column("SELECT status FROM runs ORDER BY id"), ["finished", "failed"])
        (self.folder / "fault").unlink()
        self.assert_has(self.run_text(text).stderr, "skipping 1 of 2 trials")
        self.assertEqual(len(self.rows(FINALS)), 1)


if __name__ == "__main__":
    unittest.main()
