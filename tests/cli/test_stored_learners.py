"""Learners that were saved earlier still open. With --store it adds those of a new format."""

import csv
import shutil
import struct
import sys
import unittest

import numpy as np
from learners import LearnerCase
from releases import RELEASED

STORED = RELEASED / "learners"
TABLE = """\
dataset: {name: csv, path: table.csv, label: label, missing: mean}
model: {name: mlp, hidden: [3]}
train: {batch: 4, epochs: 5}
"""
RUNS = {
    "derpp": (
        "scenario.tasks=2",
        "strategy={name: derpp, buffer: {size: 4}}",
        "optimizer={name: adam, lr: 0.03}",
    ),
    "icarl": ("scenario.tasks=2", "strategy=[{name: icarl, buffer: {size: 8}}, si]"),
    "permuted": ("scenario={name: permuted, tasks: 2, setting: task}", "strategy=ewc"),
    "shared": ("scenario={tasks: 2, setting: domain}", "strategy=ncm"),
}


class Stored(LearnerCase):
    def setUp(self):
        super().setUp()
        shutil.copy(STORED / "table.csv", self.folder)

    def test_they_predict_as_they_did_and_learn_on(self):
        paths = sorted(STORED.glob("format*/*.learner"))
        self.assertGreaterEqual(len(paths), len(RUNS))
        for path in paths:
            with self.subTest(str(path.relative_to(STORED))):
                found = self.predict("table.csv", "--task", 2, learner=path)
                wanted = list(csv.DictReader(path.with_suffix(".csv").read_text().splitlines()))
                self.assertEqual(*([row["prediction"] for row in rows] for rows in (found, wanted)))
                np.testing.assert_allclose(
                    *([float(row["confidence"]) for row in rows] for rows in (found, wanted)), rtol=1e-4
                )
                self.assertIn(
                    "Learnt task 3", self.clrun("learn", path, "table.csv", "-o", "b.learner").stdout
                )

    def test_a_newer_one_is_refused(self):
        self.assert_has(
            self.refused("show", STORED / "newer.learner"), "a newer clrun wrote it", "format 1000"
        )

    def test_runs_of_the_first_release_export(self):
        shutil.copytree(RELEASED / "1.0", self.folder, dirs_exist_ok=True)
        (run,) = self.column("SELECT id FROM runs WHERE method = 'replay' AND status = 'finished'")
        modules = "--module", "stopper.c", "--module", "mine.c"
        self.export(run, *modules)
        self.assertIn("Learnt task 4", self.clrun("learn", "a.learner", "data.csv", *modules).stdout)

    def store(self):
        """It replaces no file. To amend a format that is not yet released, delete its folder first."""
        for run, (name, words) in enumerate(RUNS.items(), 1):
            self.run_text(TABLE, *words)
            whole = self.export(run)
            folder = STORED / "format{}.{}".format(*struct.unpack("<2q", whole[8:24]))
            folder.mkdir(exist_ok=True)
            with (folder / f"{name}.learner").open("xb") as file:
                file.write(whole)
            self.clrun("predict", "a.learner", "table.csv", "--task", 2, "-o", folder / f"{name}.csv")


if __name__ == "__main__":
    unittest.main(argv=[sys.argv[0], "Stored.store"] if "--store" in sys.argv else None)
