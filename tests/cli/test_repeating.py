"""A run's identity: skipping, --force, `show`, and the same weights with any number of threads."""

import json
import shutil
import unittest

import yaml
from support import STRATEGIES, TINY, Case, comparing, idx_files

RUNS = "SELECT id, key, weights_hash FROM runs ORDER BY id"
OWN_DATA = "dataset: {name: idx, path: own}\nscenario: {tasks: 2}\nmodel: {hidden: [4]}\n"


class Skipping(Case):
    def test_finished_runs_are_skipped_and_still_reported(self):
        first = self.run_text(TINY, "seeds=2")
        before = self.rows("SELECT * FROM runs")
        second = self.run_text(TINY, "seeds=2", "--threads", 3)
        self.assertEqual(second.stderr, "skipping 2 of 2 runs, which are finished; --force repeats them\n")
        self.assertEqual(second.stdout, first.stdout)
        self.assertEqual(self.rows("SELECT * FROM runs"), before)

    def test_more_seeds_add_only_the_new_runs(self):
        self.run_text(TINY, "seeds=2")
        self.assert_has(self.run_text(TINY, "seeds=3").stderr, "skipping 2 of 3 runs")
        self.assertEqual(self.rows("SELECT id, seed FROM runs ORDER BY id"), [(1, 0), (2, 1), (3, 2)])

    def test_force_replaces_the_rows(self):
        tables = ("accuracy", "tasks", "metrics", "summary", "buffer_groups", "classes")

        def rows_by_run():
            return [self.rows(f"SELECT run_id, count(*) FROM {table} GROUP BY 1") for table in tables]

        self.run_text(TINY, "strategy=replay")
        ((_, *identity),), before = self.rows(RUNS), rows_by_run()
        self.run_text(TINY, "strategy=replay", "--force")
        self.assertEqual(self.rows(RUNS), [(2, *identity)])
        self.assertEqual(rows_by_run(), [[(2, count)] for ((_, count),) in before])

    def test_whatever_decides_the_result_is_in_the_key(self):
        self.run_text(TINY)
        words = ("name=other", "seeds=[1]", "optimizer.lr=0.10000000000000002", "dataset.seed=1")
        for word in words:
            self.run_text(TINY, word)
        self.run_text(TINY + "compare: {relabelled: {}}\n")
        self.assertEqual(self.column("SELECT count(DISTINCT key) FROM runs"), [len(words) + 2])

    def test_the_key_follows_the_data_and_not_its_path(self):
        self.write_all("own", idx_files([0, 1, 2, 3] * 3, [0, 1, 2, 3]))
        self.run_text(OWN_DATA)
        shutil.copytree(self.folder / "own", self.folder / "moved")
        self.assert_has(self.run_text(OWN_DATA, "dataset.path=moved").stderr, "skipping 1 of 1")
        self.write_all("own", idx_files([0, 1, 2, 3] * 3, [3, 2, 1, 0]))
        self.run_text(OWN_DATA)
        self.assertEqual(self.column("SELECT count(DISTINCT data_checksum) FROM runs"), [2])


class Show(Case):
    def assert_shown_runs_repeat(self, count):
        runs = self.rows(RUNS)
        self.assertEqual(len(runs), count)
        for run, key, weights in runs:
            with self.subTest(run):
                self.assertEqual(self.identity(self.clrun("show", run).stdout), [(key, weights)])

    def test_every_strategy(self):
        self.clrun(self.write("study.yaml", TINY + comparing(*STRATEGIES)), "seeds=[7]", "model.dropout=0.1")
        self.assert_shown_runs_repeat(len(STRATEGIES))

    def test_unusual_settings_and_labels(self):
        text = r"""
name: "a: b # \"c\" \\ größe \t \x85 \x9b \u2028 \uffff"
compare:
  "null": {strategy: [replay, {name: agem, batch: 3}]}
  "- [x], {y}": {scenario: {classes: [3, 1], order: [5, 0, 2, 1]}, model: {hidden: []}}
  "010": {optimizer: {name: adamw, lr: 0.0012345678901234567, clip: 1e-7, schedule: cosine}}
  1e3: {train: {steps: 3}}
"""
        self.clrun(self.write("study.yaml", TINY + text))
        self.assert_shown_runs_repeat(4)

    def test_other_readers_get_the_same_types(self):
        texts = "no On Y null ~ 1e3 010 0o17 0x1F 1_000 12:30 2024-01-01 .inf -.5 = 1.0 true".split()
        names = json.dumps([*texts, "plain"])
        words = [
            "optimizer.lr=0.00001",
            "optimizer.clip=1e20",
            "optimizer.weight_decay=2.5e-7",
            "name='12:30'",
        ]
        words += ["dataset.classes=18", f"dataset.class_names={names}", "train.keep_weights=yes"]
        self.run_text(TINY + "compare: {'off': {}}", *words)
        shown = self.clrun("show", 1).stdout
        (config,) = self.column("SELECT config FROM runs")
        self.assert_has(config, '"lr": 1e-05')
        self.assertEqual(yaml.safe_load(shown), {**json.loads(config), "compare": {"off": {}}})
        self.assert_has(shown, "lr: 1.0e-05", *(f'"{text}"' for text in texts), " plain]")
        self.assert_shown_runs_repeat(1)

    def test_paths_work_from_another_folder(self):
        self.write_all("sub/own", idx_files([0, 1, 2, 3] * 3, [0, 1, 2, 3]))
        self.clrun(self.write("sub/study.yaml", OWN_DATA))
        self.assert_shown_runs_repeat(1)

    def test_a_fallback_is_shown_as_the_dataset(self):
        self.run_text(
            "dataset: {name: mnist, standardize: true, fallback: synthetic}\nmodel: {hidden: [4]}\n"
        )
        self.assertNotIn("mnist", self.clrun("show", 1).stdout)
        self.assert_shown_runs_repeat(1)

    def test_an_unknown_run(self):
        self.run_text(TINY)
        for word in ("2", "one", "0 OR 1"):
            self.assert_has(self.refused("show", word), f"results.db: has no run '{word}'")


class Threads(Case):
    def test_results_do_not_depend_on_threads(self):
        # Products of this size are shared among threads. Mostly-zero inputs take another kernel.
        text = """\
dataset: mnist_sample
scenario: {name: permuted, tasks: 2, examples: 300}
model: {hidden: [200, 150], dropout: 0.1}
optimizer: {lr: 0.05, momentum: 0.9}
train: {batch: 128}
evaluate: {when: final}
"""
        results = (
            "SELECT method, key, weights_hash, accuracy FROM runs JOIN summary USING (method) ORDER BY id"
        )
        for standardize in ("false", "true"):
            words = [text + comparing(*STRATEGIES), f"dataset.standardize={standardize}", "--threads"]
            alone = self.fresh_rows(results, *words, 1)
            self.assertEqual([row[0] for row in alone], list(STRATEGIES))
            for threads in (2, 3):
                with self.subTest(standardize=standardize, threads=threads):
                    self.assertEqual(self.fresh_rows(results, *words, threads), alone)


if __name__ == "__main__":
    unittest.main()
