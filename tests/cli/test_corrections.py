"""Runs keep the keys of release 1.0.0 unless their results were corrected, and tables tell the two apart."""

import csv
import json
import os
import shutil
import unittest

from releases import RELEASED, ReleaseCase, read_rows

FIRST = RELEASED / "1.0"


class Keys(ReleaseCase):
    def test_a_former_default_gives_the_former_key(self):
        former = ["train.draw=at_once", "strategy.optimizer.lr=0.001", "--only", "the dgr"]
        self.assertEqual(self.keys(FIRST, *former)["the dgr"], dict(read_rows(FIRST / "keys.csv"))["the dgr"])

    def test_drawing_by_task_changes_the_key_where_it_changes_the_weights(self):
        images = "dataset: {name: synthetic, classes: 6, shape: [3, 3, 1], train: 36, test: 12}"
        flip = "train: {augment: {flip: true}}"
        changed = {
            "split": "",
            "uneven heads": "scenario: {classes: [2, 4], setting: task}",
            "a late class": "scenario: {classes: [2, 4], setting: domain}",
            "a named head": "scenario: {tasks: 1, setting: task}, model: {name: resnet18, width: 1}",
            "augmented": f"scenario: {{setting: domain}}, {flip}",
        }
        kept = {
            "even heads": "scenario: {setting: task}",
            "one task": f"scenario: {{tasks: 1}}, {flip}",
            "all outputs": f"scenario: {{outputs: all}}, {flip}",
            "blurred": "scenario: {blur: 0.5}",
            "permuted": f"scenario: {{name: permuted, tasks: 2, setting: class}}, {flip}",
            "instances": f"scenario: {{name: instances, tasks: 9}}, {flip}",
            "once": "strategy: joint",
            "logits": "strategy: der",
            "no head": "strategy: ncm",
        }
        methods = "".join(f"  {label}: {{{settings}}}\n" for label, settings in (changed | kept).items())
        text = f"{images}\nmodel: {{hidden: [4]}}\nstrategy: naive\ncompare:\n{methods}"
        self.run_text(text)
        self.run_text(text, "train.draw=at_once", "--db", "former.db")
        for column in "key", "weights_hash":
            query = f"SELECT method, {column} FROM runs"
            differing = dict(set(self.rows(query)) - set(self.rows(query, db="former.db")))
            self.assertEqual(set(differing), set(changed), column)

    def test_the_default_rate_leaves_the_key_of_a_run_with_no_optimizer(self):
        text = "dataset: synthetic\nstrategy: ncm\n"
        self.assertEqual(self.identity(text), self.identity(text, "optimizer.lr=0.01"))


class BesideOldRuns(ReleaseCase):
    def setUp(self):
        super().setUp()
        shutil.copytree(FIRST, self.folder, dirs_exist_ok=True)

    def test_versions_are_named_by_what_was_corrected(self):
        self.clrun("experiment.yaml", "seeds=1", "--only", "naive")
        self.rows(
            "UPDATE runs SET config = replace(config, ?, '')", f"{self.folder}/"
        )  # as in the stored runs
        table = self.clrun("table", "--only", "naive", "--format", "csv").stdout
        self.assertEqual(
            [row["version"] for row in csv.DictReader(table.splitlines())],
            [
                "dataset.standardize=all, train.last_batch=whole, train.draw=at_once",
                "dataset.standardize=true, train.last_batch=by_size, train.draw=by_task",
            ],
        )

    def test_show_spells_out_the_former_protocol(self):
        for method in "der", "mine":
            (run,) = self.column("SELECT id FROM runs WHERE method = ? AND seed = 0", method)
            shown = self.clrun("show", run).stdout
            self.assert_has(shown, "standardize: all", "last_batch: whole", "draw: at_once", "passes: first")


class SettingsAsText(ReleaseCase):
    """A key hashes the settings' JSON, so its spelling never changes. These keys are release 1.0.0's."""

    SETTINGS = "scenario: {name: instances, tasks: 1}\nmodel: {name: mlp, hidden: [2]}\ntrain: {batch: 1}\n"

    def stored(self, column="b", *words, name="e"):
        """The key and the JSON of a run that leaves `column` out."""
        quoted = column.replace('"', '""')
        self.write(f"{name}/d.csv", (f'a,"{quoted}",y\n' + "1,2,0\n3,4,1\n" * 5).encode())
        spelt = "".join(f"\\U{ord(character):08X}" for character in column)
        dataset = f'dataset: {{name: csv, path: d.csv, ignore: ["{spelt}"]}}\n'
        self.clrun(self.write(f"{name}/{name}.yaml", dataset + self.SETTINGS), *words)
        return self.rows("SELECT key, CAST(config AS BLOB) FROM runs ORDER BY id")[-1]

    def test_odd_characters(self):
        for column, text, expected in [
            (
                "b\x01\b\t\n\f\r\x1b.",
                r"b\u0001\u0008\u0009\u000a\u000c\u000d\u001b.",
                "8d7f358733ee4e92a18a0f8559e0ffd6",
            ),
            (
                "b\x7f\x85\u2028\u2029\ufffe\uffff",
                r"b\u007f\u0085\u2028\u2029\ufffe\uffff",
                "a56d1754236f56083915deee6afaa8e3",
            ),
            ('b"\\/', r"b\"\\/", "28697af3dee4f26a0871ea23bd1d5e73"),
            ("é\u00a0e\u0301猫🐈", "é\u00a0e\u0301猫🐈", "13f79a292ad8a398ca8812f7e0c3b147"),
        ]:
            with self.subTest(text):
                key, config = self.stored(column)
                self.assertIn(f'"ignore": ["{text}"]'.encode(), config)
                self.assertEqual(json.loads(config)["dataset"]["ignore"], [column])
                self.assertEqual(key, expected)

    def test_bytes_that_are_not_utf8(self):
        key, config = self.stored(name=os.fsdecode(b"caf\xe9\xed\xa0\x80"))
        self.assertIn(b'/caf\xe9\xed\xa0\x80/d.csv"', config)
        self.assertEqual(key, "7a78daa449260db90bfe1e6c2dcdd359")

    def test_numbers(self):
        for given, text, expected in [
            (".10", "0.1", "9d2638fd515be3c922aa4d7d09d5d3c7"),
            ("1E-7", "1e-07", "c08b25359015f7795bf4c41de784dc0c"),
            ("0.30000000000000004", "0.30000000000000004", "bc7b2bf3b86e57ab8721400f38c4bb87"),
            ("1.0", "1", "a6d697b4a2606eefdfa9f9baf4a05946"),
        ]:
            with self.subTest(given):
                key, config = self.stored("b", f"optimizer.lr={given}")
                self.assertIn(f'"lr": {text},'.encode(), config)
                self.assertEqual(key, expected)


if __name__ == "__main__":
    unittest.main()
