"""What each release stored or promised still works. The folders in tests/released never change."""

import csv
import json
import os
import re
import shutil
import unittest

from releases import LOGGED, STOP_AT, ReleaseCase
from support import BUILD, SOURCE

RELEASES = sorted((SOURCE / "tests/released").glob("[0-9]*"))

# CHANGELOG.md has each of these.
CORRECTED_DEFAULTS = [
    "sgd: lr = 0.01",
    "wa: shrink_only = false",
    "dgr: latent = 100",
    "slda: shrinkage = 0.0001",
    "ranpac: ridge = 0.001",
    "models: normalize = none",
]
FORMER_PROTOCOL = ["dataset.standardize=all", "train.last_batch=whole", "train.draw=at_once"]
CORRECTED_METHODS = {
    "ewc",
    "si",
    "mas",
    "rwalk",
    "der",
    "derpp",
    "mir",
    "bic",
    "wa",
    "dgr",
    "slda",
    "ranpac",
    "mine",
}
# Counted from the stored rows again, or dropped where that cannot mend them.
# test_conversion.py has their values.
RESCORED = {"accuracy", "incremental_accuracy", "balanced_accuracy", "anytime_accuracy", "forward_transfer"}


class Promises(ReleaseCase):
    def assert_kept(self, name, present):
        self.assertTrue(RELEASES)
        for release in RELEASES:
            self.assertEqual(
                set((release / name).read_text().splitlines()) - set(present), set(), release.name
            )

    def test_no_symbol_is_gone(self):
        self.assert_kept("symbols.txt", self.exported_symbols())

    def test_what_the_headers_declared_still_compiles(self):
        for release in RELEASES:
            flags = ["-std=c11", "-Wall", "-Werror", "-fsyntax-only", "-I", BUILD / "include", "-x", "c"]
            self.call("cc", *flags, release / "declarations.txt")

    def test_the_symbols_are_the_functions_of_the_headers(self):
        text = "".join(path.read_text() for path in (BUILD / "include/clr").iterdir())
        declared = re.findall(r"(?m)^(?!typedef)\w[\w *]*?\b(clr_\w+)\(", text)
        self.assertEqual(self.exported_symbols(), sorted([*declared, "clr_buffer_options"]))

    def test_no_flag_option_default_or_column_is_gone(self):
        self.assert_kept("interface.txt", [*self.interface(), *CORRECTED_DEFAULTS])

    def test_keys_change_only_with_results(self):
        for release in RELEASES:
            self.clrun(release / "keys.yaml", "train.draw=at_once", "--db", f"{release.name}.db")
            now = dict(self.rows("SELECT method, key FROM runs", db=f"{release.name}.db"))
            _, *before = csv.reader((release / "keys.csv").read_text().splitlines())
            changed = {method for method, key in before if now[method] != key}
            self.assertEqual(changed, {"the dgr", *(method for method in now if method.startswith("new "))})
            former = ["train.draw=at_once", "strategy.optimizer.lr=0.001", "--only", "the dgr"]
            self.clrun(release / "keys.yaml", *former, "--db", "former.db")
            self.assertEqual(self.column("SELECT key FROM runs", db="former.db"), [dict(before)["the dgr"]])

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


class Stored(ReleaseCase):
    def test_each_release(self):
        for release in RELEASES:
            with self.subTest(release.name):
                self.setUp()
                shutil.copytree(release, self.folder, dirs_exist_ok=True)
                stored = self.finished_rows()
                self.check_reading()
                self.check_resuming()
                for query, rows in stored.items():
                    self.assertEqual(self.rows(query), rows, query)
                self.check_later_measures()

    def check_later_measures(self):
        """Those that its rows can give are there, and the others are not made up, nor for a resumed run."""
        shared = "SELECT DISTINCT runs.method, forgetting IS NULL FROM runs JOIN summary ON run_id = id"
        self.assertEqual(self.rows(shared + " WHERE one_test_set"), [("instances", 0)])
        known = "SELECT count(*), count(learning_accuracy), count(online_accuracy), count(flops) FROM summary"
        self.assertEqual(self.rows(known + " WHERE method = 'naive'"), [(2, 2, 0, 0)])

    def finished_rows(self):
        """By query, all that the database has of the finished runs, in the columns that it has them in."""
        ids = ", ".join(map(str, self.column("SELECT id FROM runs WHERE status = 'finished'")))
        found = {}
        for table in self.column("SELECT name FROM sqlite_master WHERE type IN ('table', 'view')"):
            columns = self.column("SELECT name FROM pragma_table_info(?)", table)
            if table in ("scores", "summary"):
                columns = [column for column in columns if column not in RESCORED]
                # It was not defined where the tasks share one test set.
                shared = "run_id IN (SELECT id FROM runs WHERE method = 'instances')"
                columns[columns.index("forgetting")] = f"CASE WHEN NOT {shared} THEN forgetting END"
            for owner in {"id", "run_id"} & set(columns):
                listed = ", ".join(column if " " in column else f'"{column}"' for column in columns)
                query = f"SELECT {listed} FROM {table} WHERE {owner} IN ({ids}) ORDER BY {listed}"
                found[query] = self.rows(query)
                self.assertTrue(found[query], table)
        return found

    def check_reading(self):
        ((run, accuracy),) = self.rows(
            "SELECT run_id, accuracy FROM summary WHERE method = 'convnet' AND seed = 0"
        )
        self.assertRegex(self.clrun("table").stdout, rf"\nconvnet +{100 * accuracy:.2f}")
        self.write("shown.yaml", self.clrun("show", run).stdout)
        self.clrun("shown.yaml", "--db", "shown.db")
        key = self.column("SELECT key FROM runs WHERE id = ?", run)
        self.assertEqual(self.column("SELECT key FROM runs", db="shown.db"), key)
        self.clrun("report", "-o", "report.html")
        self.clrun("export", run, "-o", "weights.safetensors")
        self.clrun("merge", "merged.db", "results.db")
        self.assertEqual(
            self.column("SELECT accuracy FROM summary WHERE method = 'convnet' AND seed = 0", db="merged.db"),
            [accuracy],
        )

    def check_resuming(self):
        methods = self.column("SELECT DISTINCT method FROM runs")
        kept = len(set(methods) - CORRECTED_METHODS)
        errors = self.clrun("experiment.yaml", *FORMER_PROTOCOL).stderr
        self.assert_has(errors, f"skipping {kept} of {2 * len(methods)}")
        self.assertEqual(errors.count(f"seed 1: resuming after step {STOP_AT}\n"), kept, errors)
        # Format 1 did not measure STATE, and these runs learnt at least one task in it.
        old = "SELECT DISTINCT state_bytes, kept_bytes FROM summary WHERE method IN ('lwf', 'ncm')"
        self.assertEqual(self.rows(old), [(None, None)])
        # A corrected method's runs are done again, beside the old ones and their checkpoints.
        self.assertEqual(
            set(self.column("SELECT method FROM runs WHERE status <> 'finished'")), CORRECTED_METHODS
        )
        self.assertEqual(len(list(self.folder.glob("results.db-checkpoints/*"))), len(CORRECTED_METHODS))
        # Another build or processor rounds differently.
        found = {tuple(map(str, row[:-1])): row[-1] for row in self.rows(LOGGED)}
        _, *rows = csv.reader((self.folder / "unbroken.csv").read_text().splitlines())
        rows = [row for row in rows if row[0] not in CORRECTED_METHODS]
        self.assertGreater(len(rows), kept)
        for *place, value in rows:
            self.assertAlmostEqual(
                found[tuple(place)], float(value), delta=1e-3 * (1 + float(value)), msg=place
            )


if __name__ == "__main__":
    unittest.main()
