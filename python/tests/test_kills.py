"""A program that teaches and saves in a loop is killed at random, and ends with the same file."""

import collections
import multiprocessing
import os
import random
import resource
import signal
import time
from pathlib import Path

import numpy as np
from support import DEADLINE, Case, blobs, small, visits

import clrun

THOROUGH = os.environ.get("CLRUN_TEST_THOROUGH") == "1"
SEED = int(os.environ.get("CLRUN_TEST_SEED", "0"))
PATH = Path("kept/a.learner")
TASKS = 6
TRAIN = {"epochs": 2, "batch": 16}
IMAGES = {"model": {"name": "vit", "patch": 2, "width": 8, "depth": 2, "heads": 2}}
SMALL = {
    "bic": {"fit_steps": 5},
    "continual_backprop": {"rate": 0.05, "maturity": 2},
    "der_expand": {"steps": 4},
    "gdumb": {"epochs": 2},
    "ranpac": {"width": 24},
    "redo": {"period": 5, "threshold": 0.5},
    "slca": {"epochs": 1, "samples": 8},
}


def classes(task):
    x, y = blobs([2 * task, 2 * task + 1], each=15, seed=task)
    return x.reshape(-1, 4, 2, 1), y


def numbers(task):
    x, y = blobs([0, 1], seed=task)
    return x, x[:, 2:4] + y[:, None] * task


def labels(task):
    x, y = numbers(task)
    return x, y > 0.5


def table(task):
    rows = visits(60, seed=task)
    return rows.drop(columns=["id", "remark", "kind"]), np.char.add(list(rows["kind"]), str(task // 2))


def teach(parameters, lessons, threads):
    """The program, which goes on from its file."""
    learner = clrun.Learner.load(PATH, threads=threads) if PATH.exists() else small(**parameters)
    for x, y in lessons[getattr(learner, "n_tasks_", 0) :]:
        learner.partial_fit(x, y).save(PATH)


def die_while_writing(write, *arguments):
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))
    write(*arguments)


class Kills(Case):
    def setUp(self):
        super().setUp()
        PATH.parent.mkdir()
        self.random, self.counts = random.Random(SEED), collections.Counter()

    def fork(self, function, *arguments):
        child = multiprocessing.get_context("fork").Process(target=function, args=arguments)
        child.start()
        return child

    def kill_in_the_middle(self, write, *arguments):
        child = self.fork(die_while_writing, write, *arguments)
        child.join(DEADLINE)
        self.assertEqual(child.exitcode, -signal.SIGXFSZ)

    def others(self):
        return [path for path in PATH.parent.iterdir() if path != PATH]

    def unbroken(self, parameters, lessons):
        """The file after each task, from a learner that is never loaded."""
        learner, files = small(**parameters), []
        for x, y in lessons:
            learner.partial_fit(x, y).save("unbroken.learner")
            files.append(Path("unbroken.learner").read_bytes())
        return files

    def assert_survives(self, lesson, **parameters):
        parameters, lessons = {"train": TRAIN, **parameters}, [lesson(task) for task in range(TASKS)]
        started = time.monotonic()
        files, learnt = [None, *self.unbroken(parameters, lessons)], 0
        longest = (time.monotonic() - started) / 3
        PATH.unlink(missing_ok=True)
        while learnt < TASKS:
            child = self.fork(teach, parameters, lessons, self.random.choice([1, 1, 2]))
            child.join(self.random.uniform(0, longest))
            longest *= 1.1  # so that it ends on a machine that has become slower
            number = self.random.choices([signal.SIGKILL, signal.SIGTERM], [4, 1])[0]
            if child.is_alive():
                os.kill(child.pid, number)
            child.join(DEADLINE)
            self.assertIn(child.exitcode, (0, -number))
            file = PATH.read_bytes() if PATH.exists() else None
            self.assertTrue(file in files[learnt:], f"the file is not the unbroken one after {learnt} tasks")
            before, learnt = learnt, files.index(file)
            self.assertLessEqual(len(self.others()), learnt < TASKS)
            self.counts["kills"] += child.exitcode != 0
            self.counts["that left a part"] += bool(self.others())
            self.counts["times that it went on from its file"] += 0 < before < learnt

    def test_kinds_of_data(self):
        self.assert_survives(table)
        self.assert_survives(numbers, objective="regression", strategy=["der", "si"])
        self.assert_survives(labels, objective="multi_label", strategy=["replay", "upgd"])
        print(dict(self.counts))

    def test_every_strategy(self):
        if not THOROUGH:
            self.skipTest("it takes a minute")
        refused = []
        for name in [line.split()[0] for line in self.command("list", "strategies").splitlines()]:
            strategy = {"name": name, **SMALL.get(name, {})}
            for needs in ({}, {"setting": "task"}, IMAGES):
                try:
                    small(strategy=strategy, train=TRAIN, **needs).fit(*classes(0))
                except clrun.InputError:
                    continue
                with self.subTest(name):
                    self.assert_survives(classes, strategy=strategy, **needs)
                break
            else:
                refused.append(name)
        self.assertEqual(refused, ["joint", "cumulative"])
        print(dict(self.counts))

    def test_a_save_clears_away_what_killed_ones_left(self):
        learner = small().fit(*blobs([0, 1]))
        learner.save(PATH)
        old = PATH.read_bytes()
        learner.partial_fit(*blobs([2, 3]))
        for _ in range(3):
            self.kill_in_the_middle(learner.save, PATH)
            self.assertEqual((PATH.read_bytes(), len(self.others())), (old, 1))
        learner.save(PATH)
        self.assertEqual((clrun.Learner.load(PATH).n_tasks_, self.others()), (2, []))

    def test_so_does_an_experiment_that_copies_its_data(self):
        experiment = {"dataset": blobs([0, 1]), "scenario": {"tasks": 1}}
        for _ in range(3):
            self.kill_in_the_middle(clrun.run, experiment)
            self.assertEqual(len(list(Path("results.db-data").glob("*/*/*"))), 1)
        clrun.run(experiment, quiet=True, threads=1)
        self.assertEqual(list(Path("results.db-data").glob("*/*/*")), [])

    def test_savers_side_by_side_leave_each_other_alone(self):
        learners = [small(seed=seed).fit(*blobs([0, 1])) for seed in range(3)]
        files = []
        for learner in learners:
            learner.save(PATH)
            files.append(PATH.read_bytes())
        children = [self.fork(lambda own: [own.save(PATH) for _ in range(40)], own) for own in learners]
        for child in children:
            child.join(DEADLINE)
            self.assertEqual(child.exitcode, 0)
            self.assertTrue(PATH.read_bytes() in files)
        self.assertEqual(self.others(), [])
