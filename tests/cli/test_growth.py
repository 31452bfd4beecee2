"""What a sweep costs as it grows, and each run's own memory."""

import os
import unittest

from support import TINY, Case, peak_bytes

PEAKS = "SELECT method, peak_bytes FROM summary"
ROWS = "x,label\n" + "".join(f"{i % 2 + i / 100},{'ab'[i % 2]}\n" for i in range(40))
MANY_DATASETS = f"""\
dataset: {{name: csv, path: d.csv}}
scenario: {{tasks: 1}}
model: {{hidden: []}}
grid: {{dataset.split_seed: {list(range(34))}}}
"""
# Its runs add a row to the data.
EDITOR = """\
#include <clr/strategy.h>
#include <stdio.h>
#define FIELDS(OPTION, STATE)
CLR_DECLARE(FIELDS);
static void edit(clr_self *self, clr_task *task)
{
    FILE *file = fopen("d.csv", "a");
    fputs("0.5,a\\n", file);
    fclose(file);
}
CLR_STRATEGY(editor, .setup = edit);
"""


def rates(count):
    return [(10000 + i) / 1e6 for i in range(count)]


class Growth(Case):
    def setUp(self):
        super().setUp()
        self.keep_no_freed_memory()

    def planned_bytes(self, text):
        """The peak once every run is planned. A full pipe holds the command up as it lists them."""
        process = self.start(self.write("e.yaml", text), "--dry-run", f"name={'x' * 200}")
        process.stdout.read(1)
        return peak_bytes(process)

    def test_a_planned_run_takes_little_memory(self):
        for section in ("grid: {optimizer.lr: %s}", "tune: {optimizer.lr: %s}", "grid: {dataset.noise: %s}"):
            with self.subTest(section):
                few, many = (self.planned_bytes(TINY + section % rates(count)) for count in (500, 2000))
                self.assertLess((many - few) / 1500, 8000 if os.environ.get("CLRUN_TEST_CFLAGS") else 5000)

    def test_an_oversized_sweep_is_refused_before_any_expansion(self):
        grid = f"grid: {{optimizer.lr: {[0.5, 'wrong', *rates(148)]}, train.batch: {list(range(1, 101))}}}\n"
        self.assert_has(self.refused_text(TINY + grid), "not 'wrong'")  # which expansion soon meets
        self.assert_has(self.refused_text(TINY + grid + "compare: {a: {}, b: {}}"), "20000 combinations")
        self.assert_has(self.refused_text(TINY + grid, "seeds=7"), "its 105000 runs")
        tuned = TINY + grid.replace("grid", "tune") + "validation: {seeds: 7}\nseeds: 2"
        self.assert_has(self.refused_text(tuned), "its 105002 runs")

    def test_settings_that_a_method_lacks_do_not_count(self):
        axes = f"strategy: [naive, replay], strategy.buffer.size: {list(range(1, 11))}"
        text = TINY + f"grid: {{{axes}}}\ntune: {{strategy.batch: [2, 4, 8]}}\nseeds: 10000"
        self.assert_has(self.refused_text(text), f"its {11 * 10000 + 10 * 3} runs")


class OwnMemory(Case):
    def test_it_is_the_same_alone_in_a_grid_and_beside_other_data(self):
        self.keep_no_freed_memory()
        text = TINY + "compare:\n  small: {}\n  large: {dataset: {shape: [5000], train: 1500}}\n"
        words = ["train.steps=1", "model.hidden=[]", "--threads", 1]
        alone = dict(
            self.fresh_rows(PEAKS, text, *words, "--only", method)[0] for method in ("small", "large")
        )
        self.assertGreater(alone["large"] - alone["small"], 4 * 5000 * 1500)
        others = self.fresh_rows(PEAKS, text, *words)
        grid = f"grid.optimizer.lr={rates(3000)}"
        others += self.fresh_rows(PEAKS, text, *words, grid, "--only", "small", "--shard", "0/3000")
        self.assertEqual(len(others), 3)
        for method, peak in others:
            self.assertAlmostEqual(peak, alone[method], delta=3e6 + 0.1 * alone[method])


class ManyDatasets(Case):
    def setUp(self):
        super().setUp()
        self.write("d.csv", ROWS)

    def test_those_that_are_read_again_give_the_same_runs(self):
        text = MANY_DATASETS + "tune: {optimizer.lr: [0.1, 0.2]}"
        sql = "SELECT key, weights_hash FROM runs WHERE variant = 'split_seed=32' ORDER BY id"
        self.assert_has(self.run_text(text, "--dry-run").stdout, "102 runs")
        alone = self.fresh_rows(sql, text, "dataset.split_seed=32")
        self.assertEqual(len(alone), 3)
        self.assertEqual(self.fresh_rows(sql, text, "--shard", "32/34"), alone)

    def test_a_change_meanwhile_fails_the_run(self):
        self.write("editor.c", EDITOR)
        words = ["--module", "editor.c", "strategy=editor", "--shard", "0/32", "--jobs", 1]
        error = self.run_text(MANY_DATASETS, *words, status=1).stderr
        self.assert_has(
            error, "split_seed=32, seed 0: failed", "dataset: has changed since the command began"
        )
        self.assertEqual(self.rows("SELECT variant, status FROM runs"), [("split_seed=0", "finished")])


if __name__ == "__main__":
    unittest.main()
