"""What each release stored or promised still works. The folders in tests/released never change."""

import re
import shutil
import tempfile
import unittest
from typing import NamedTuple

from releases import COLUMNS, LOGGED, RELEASED, STOP_AT, ReleaseCase, read_rows
from support import BUILD, many_runs


class Changes(NamedTuple):
    """What later releases have changed for the users of one. CHANGELOG.md has each of these."""

    defaults: tuple = ()  # lines of its interface.txt
    protocol: tuple = ()  # overrides under which experiment.yaml does what it did
    methods: frozenset = frozenset()  # of experiment.yaml, which get new keys even so
    keys_protocol: tuple = ()  # the same for keys.yaml
    new_keys: tuple = ()  # how those methods' labels start
    rescored: dict = {}  # columns of `summary`, each with a condition on the runs whose values changed
    answers: dict = {}  # queries and their rows, once experiment.yaml has finished


CHANGES = {
    "1.0": Changes(
        defaults=(
            "sgd: lr = 0.01",
            "wa: shrink_only = false",
            "dgr: latent = 100",
            "slda: shrinkage = 0.0001",
            "ranpac: ridge = 0.001",
            "models: normalize = none",
        ),
        protocol=("dataset.standardize=all", "train.last_batch=whole", "train.draw=at_once"),
        methods=frozenset("ewc si mas rwalk der derpp mir bic wa dgr slda ranpac mine".split()),
        keys_protocol=("train.draw=at_once",),
        new_keys=("new ", "the dgr"),
        # test_conversion.py has their values.
        rescored={
            "accuracy": "true",
            "incremental_accuracy": "true",
            "balanced_accuracy": "true",
            "anytime_accuracy": "true",
            "forward_transfer": "true",
            "forgetting": "run_id IN (SELECT id FROM runs WHERE method = 'instances')",
        },
        # Later measures are there if its rows give them. Others are not made up, nor for a resumed run.
        answers={
            "SELECT DISTINCT runs.method, forgetting IS NULL FROM runs JOIN summary ON run_id = id"
            " WHERE one_test_set": [("instances", 0)],
            "SELECT count(*), count(learning_accuracy), count(online_accuracy), count(flops) FROM summary"
            " WHERE method = 'naive'": [(2, 2, 0, 0)],
            "SELECT DISTINCT state_bytes, kept_bytes FROM summary WHERE method IN ('lwf', 'ncm')": [
                (None, None)
            ],
        },
    ),
}
RELEASES = {folder: CHANGES.get(folder.name, Changes()) for folder in sorted(RELEASED.glob("[0-9]*"))}


class Release:
    """The tests of one release. Each folder gets a class that sets `release` and `changes`."""

    @classmethod
    def setUpClass(cls):
        cls.cache = tempfile.mkdtemp(prefix="clrun-test-")  # so that each module is compiled once
        cls.addClassCleanup(shutil.rmtree, cls.cache)

    def assert_as_stored(self, found, name, without=()):
        """Each row ends in a value. Another build or processor rounds those that are numbers differently."""
        found = {tuple(map(str, row[:-1])): row[-1] for row in found}
        rows = [row for row in read_rows(self.release / name) if row[0] not in without]
        self.assertTrue(rows)
        for *place, value in rows:
            now = found[tuple(place)]
            if re.fullmatch(r"-?\d[\d.e+-]*", value):
                self.assertAlmostEqual(
                    float(now), float(value), delta=1e-3 * (1 + abs(float(value))), msg=place
                )
            else:
                self.assertEqual(now or "", value, place)

    def take_files(self, *needed):
        if not all((self.release / name).exists() for name in needed):
            self.skipTest(f"it stored no {needed[0]}")
        shutil.copytree(self.release, self.folder, dirs_exist_ok=True)
        self.env["XDG_CACHE_HOME"] = self.cache

    def test_what_the_headers_declared_still_compiles(self):
        flags = ["-std=c11", "-Wall", "-Werror", "-fsyntax-only", "-I", BUILD / "include", "-x", "c"]
        self.call("cc", *flags, self.release / "declarations.txt")

    @many_runs
    def test_keys_change_only_with_results(self):
        now = self.keys(self.release, *self.changes.keys_protocol)
        self.assertEqual(
            {method for method, key in read_rows(self.release / "keys.csv") if now[method] != key},
            {method for method in now if method.startswith(self.changes.new_keys)},
        )

    def test_its_exports_load(self):
        self.take_files("exports")
        self.assert_as_stored(self.logged_after_loading(), "loading.csv")

    @many_runs
    def test_its_learners_predict_as_they_did(self):
        self.take_files("predictions.csv")
        self.assert_as_stored(self.predictions(), "predictions.csv")

    def test_its_database_is_read_and_its_checkpoints_resume(self):
        self.take_files()
        stored = self.finished_rows()
        self.check_reading()
        self.check_resuming()
        for query, rows in (stored | self.changes.answers).items():
            self.assertEqual(self.rows(query), rows, query)
        self.assertEqual(self.column(COLUMNS), self.column(COLUMNS, db="shown.db"))  # which is a new one

    def finished_rows(self):
        """By query, all that the database has of the finished runs, in the columns that it has them in."""
        ids = ", ".join(map(str, self.column("SELECT id FROM runs WHERE status = 'finished'")))
        found = {}
        for table in self.column("SELECT name FROM sqlite_master WHERE type IN ('table', 'view')"):
            columns = self.column("SELECT name FROM pragma_table_info(?)", table)
            rescored = self.changes.rescored if table in ("scores", "summary") else {}
            listed = ", ".join(
                f'CASE WHEN NOT {rescored.get(column, "false")} THEN "{column}" END' for column in columns
            )
            for owner in {"id", "run_id"} & set(columns):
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
        methods, corrected = self.column("SELECT DISTINCT method FROM runs"), self.changes.methods
        kept = len(set(methods) - corrected)
        errors = self.clrun("experiment.yaml", *self.changes.protocol).stderr
        self.assert_has(errors, f"skipping {kept} of {2 * len(methods)} runs")
        self.assertEqual(errors.count(f"seed 1: resuming after step {STOP_AT}\n"), kept, errors)
        # A corrected method's runs are done again, beside the old ones and their checkpoints.
        self.assertEqual(set(self.column("SELECT method FROM runs WHERE status <> 'finished'")), corrected)
        self.assertEqual(len(list(self.folder.glob("results.db-checkpoints/*"))), len(corrected))
        self.assert_as_stored(self.rows(LOGGED), "unbroken.csv", without=corrected)


class Names(ReleaseCase):
    def test_no_symbol_name_or_default_is_gone(self):
        self.assertTrue(RELEASES)
        present = {*self.exported_symbols(), *self.interface()}
        for release, changes in RELEASES.items():
            promised = (release / "symbols.txt").read_text() + (release / "interface.txt").read_text()
            self.assertEqual(set(promised.splitlines()) - present, set(changes.defaults), release.name)

    def test_the_symbols_are_the_functions_of_the_headers(self):
        text = "".join(path.read_text() for path in (BUILD / "include/clr").iterdir())
        declared = re.findall(r"(?m)^(?!typedef)\w[\w *]*?\b(clr_\w+)\(", text)
        self.assertEqual(self.exported_symbols(), sorted([*declared, "clr_buffer_options"]))


for folder, changes in RELEASES.items():
    name = "Release_" + folder.name.replace(".", "_")
    globals()[name] = type(name, (Release, ReleaseCase), {"release": folder, "changes": changes})
    if changes == Changes():  # then its files take the same code as new ones do
        many_runs(globals()[name])

if __name__ == "__main__":
    unittest.main()
