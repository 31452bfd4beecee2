"""Sweeps and learners that are killed at random end with the same bits as those that are left alone."""

import collections
import itertools
import os
import signal
import time
import unittest

import numpy as np
from checkpoints import timm_files
from kills import KillCase
from support import DEADLINE, THOROUGH

thorough = unittest.skipUnless(THOROUGH, "it takes minutes")

# Three tasks of four steps an epoch, the last of which is short. Buffers overflow in the first.
TRAIN = {"batch": 8, "epochs": 2, "log_every": 3, "keep_weights": True}
BASE = {
    "dataset": {"name": "synthetic", "classes": 6, "shape": [4, 4, 3], "train": 84, "test": 36, "noise": 2},
    "scenario": {"name": "split", "tasks": 3},
    "model": {"name": "mlp", "hidden": [12, 8]},
    "optimizer": {"name": "adam", "lr": 0.01},
    "train": TRAIN,
    "evaluate": {"tasks": "seen"},
}
SGD = {"name": "sgd", "lr": 0.02}
IMAGES = BASE["dataset"] | {"shape": [8, 8, 3]}
VIT = {"weights": "vit"}
AUGMENT = {"crop": 1, "flip": True, "jitter": {"brightness": 0.3, "hue": 0.1}, "grey": 0.2}
MEASURES = ["dead_units", "weight_magnitude", "effective_rank"]
REGRESSION = {"name": "npz", "path": "numbers.npz", "objective": "regression", "standardize": True}
MULTI_LABEL = {"name": "npz", "path": "labels.npz", "objective": "multi_label"}
PATIENT = TRAIN | {"epochs": 6, "patience": 2, "held_out": 0.25}

# Each is run with every strategy that serves it.
SETTINGS = {
    "classes": {
        "model": BASE["model"] | {"dropout": 0.2},
        "optimizer": BASE["optimizer"] | {"schedule": "cosine", "clip": 1},
        "evaluate": {"every": 3, "online": True, "measure": MEASURES},
    },
    "heads": {
        "scenario": BASE["scenario"] | {"setting": "task"},
        "optimizer": SGD | {"momentum": 0.5, "warmup": 2, "reset": True},
        "train": TRAIN | {"first": {"epochs": 1, "batch": 5, "optimizer": {"name": "adamw"}}},
    },
    "recurring classes": {
        "scenario": BASE["scenario"] | {"recur": 0.5, "label_noise": 0.1, "order": "shuffled"},
        "train": TRAIN | {"epochs": 1, "repeats": 2},
    },
    "sparse inputs, in layers wide enough for threads": {
        "dataset": {"name": "mnist_sample", "standardize": True},
        "scenario": {"name": "permuted", "tasks": 2, "examples": 60},
        "model": {"name": "mlp", "hidden": [48]},
        "optimizer": SGD,
        "train": TRAIN | {"epochs": 1},
        "evaluate": {"tasks": "none"},
    },
    "a ResNet with augmentation": {
        "dataset": IMAGES,
        "model": {"name": "resnet18", "width": 2},
        "optimizer": SGD | {"momentum": 0.9, "weight_decay": 0.001, "clip": 1},
        "train": TRAIN | {"epochs": 1, "augment": AUGMENT},
    },
    "a pre-trained ViT with augmentation": {
        "dataset": IMAGES,
        "model": VIT,
        "train": TRAIN | {"epochs": 1, "augment": {"resized_crop": [0.3, 1]}, "recompute": True},
    },
    "convolutions with a head for each task": {
        "dataset": IMAGES,
        "scenario": BASE["scenario"] | {"setting": "task"},
        "model": {
            "name": "convnet",
            "layers": [
                {"name": "conv", "filters": 4},
                "relu",
                "max_pool",
                {"name": "dense", "width": 8},
                "relu",
            ],
        },
        "train": TRAIN | {"epochs": 1},
    },
    "cached features": {"dataset": IMAGES, "model": VIT | {"freeze": "all"}, "train": TRAIN | {"epochs": 1}},
    "early stopping": {"optimizer": {"name": "adam", "lr": 0.05}, "train": PATIENT},
    "regression": {
        "dataset": REGRESSION,
        "scenario": {"name": "given"},
        "train": PATIENT,
        "evaluate": {"every": 5},
    },
    "multi-label": {"dataset": MULTI_LABEL, "scenario": {"name": "instances", "tasks": 3}, "evaluate": {}},
    "a long stream": {
        "scenario": {"name": "rotated", "tasks": 12, "examples": 12},
        "train": TRAIN | {"epochs": 1},
        "evaluate": {"tasks": "current", "measure": MEASURES},
    },
    "drifting bits": {
        "dataset": {"name": "drifting_bits", "tasks": 20, "train": 3},
        "scenario": {"name": "given"},
        "train": TRAIN | {"epochs": 1, "batch": 1},
        "evaluate": {"tasks": "none"},
    },
    "no task boundaries": {
        "scenario": BASE["scenario"] | {"blur": 0.5},
        "train": TRAIN | {"epochs": 1, "batch": 4},
        "evaluate": {"every": 4, "online": True},
    },
}
# Every strategy serves one of these.
HOMES = ("classes", "heads", "a pre-trained ViT with augmentation")

# Its count of steps is no STATE field, so a checkpoint lacks it.
FORGETFUL = """\
#include <clr/strategy.h>
#define FIELDS(OPTION, STATE)
CLR_DECLARE(FIELDS);
static int steps;
static void after_step(clr_self *self, clr_step *step) { steps++; }
static void task_end(clr_self *self, clr_task *task)
{
    clr_set_rows(clr_weights(task), 0, clr_scale(clr_weights(task), 1 - steps * 1e-6));
}
CLR_STRATEGY(forgetful, .after_step = after_step, .task_end = task_end);
"""


class DataCase(KillCase):
    def setUp(self):
        super().setUp()
        self.write_all("vit", timm_files())
        self.values = np.random.default_rng(0)
        self.save_targets("numbers.npz", float, task=np.arange(108) % 3)
        self.save_targets("labels.npz", bool)

    def save_targets(self, name, kind, **others):
        x = self.values.normal(size=(108, 6))
        y = x[:, :3] + self.values.normal(size=(108, 3))
        y = np.where(self.values.random(y.shape) < 0.1, np.nan, y > 0 if kind is bool else y)
        np.savez(self.folder / name, x=x, y=y, **others)
        return name

    def by_first_home(self, left):
        """Settings, each with the methods that no earlier one serves."""
        for name in HOMES:
            methods = list(self.serving(BASE | SETTINGS[name], left))
            left = [method for method in left if method not in methods]
            if methods:
                yield BASE | SETTINGS[name], methods
        self.assertEqual(left, [])


class Sweeps(DataCase):
    def assert_same_bits(self, settings, methods, status=0, least=1):
        """Methods are swept again, with more kills, until SIGKILL has made each resume `least` times."""
        before = self.resumes.copy()
        for pace in (12, 6, *[3] * 20):
            self.assertEqual(self.sweep_twice(BASE | settings, methods, pace, status), {})
            methods = [method for method in methods if (self.resumes - before)[method[0]] < least]
            if not methods:
                return
        self.fail(f"too few kills made these resume: {methods}")

    def tearDown(self):
        print(
            f"{self._testMethodName}: {dict(self.faults)}; {sum(self.resumes.values())} resumes after SIGKILL"
        )

    def test_a_sample(self):
        settings = BASE | {"dataset": IMAGES, "model": VIT, "train": TRAIN | {"epochs": 1}}
        methods = [self.method("dualprompt"), self.method("ease"), self.method("cls_er", "lora")]
        self.assertEqual(self.sweep_twice(settings, methods, 8), {})

    def test_an_online_error(self):
        settings = BASE | SETTINGS["regression"] | {"seeds": 2, "train": TRAIN | {"epochs": 1, "batch": 4}}
        self.assertEqual(self.sweep_twice(settings, [self.method("replay", "redo")], 8), {})

    @thorough
    def test_every_strategy(self):
        everyone, served = [self.method(name) for name in self.strategies()], collections.Counter()
        for name, settings in SETTINGS.items():
            with self.subTest(name):
                methods = list(self.serving(BASE | settings, everyone))
                served.update(label for label, _ in methods)
                self.assert_same_bits(settings, methods)
        for settings, methods in self.by_first_home([m for m in everyone if self.resumes[m[0]] < 10]):
            self.assert_same_bits(settings, methods, least=10)
        print("strategy            settings  resumes after SIGKILL")
        for label, _ in everyone:
            print(f"{label:20}{served[label]:8}{self.resumes[label]:23}")

    @thorough
    def test_every_switch(self):
        left = [self.method(name, **switch) for name in self.strategies() for switch in self.switches(name)]
        for settings, methods in self.by_first_home(left):
            self.assert_same_bits(settings, methods)

    @thorough
    def test_stacks(self):
        names = self.strategies()
        for name in HOMES:
            with self.subTest(name):
                stacks = (self.method(*self.random.sample(names, 2 + i % 2)) for i in range(200))
                methods = list(itertools.islice(self.serving(BASE | SETTINGS[name], stacks), 15))
                self.assert_same_bits(SETTINGS[name], methods)

    @thorough
    def test_every_selector(self):
        selectors = [line.split()[0] for line in self.clrun("list", "selectors").stdout.splitlines()]
        methods = [
            self.method("replay", buffer={"size": 18, "select": select, "update": update})
            for select in selectors
            for update in ("task", "step", "start")
        ]
        self.assert_same_bits({}, list(self.serving(BASE, methods)))

    @thorough
    def test_tuning_with_a_candidate_that_diverges(self):
        settings = {"seeds": 2, "optimizer": SGD, "tune": {"optimizer.lr": [0.01, 1e30, 0.05]}}
        methods = [self.method("er_ace"), self.method("lucir"), self.method("l2_init", "mas")]
        self.assert_same_bits(settings, methods, status=1)
        online = {"evaluate": {"tasks": "none"}, "tune": {"optimizer.lr": [0.001, 0.01]}}
        self.assert_same_bits(online, [self.method("upgd"), self.method("mir")])

    @thorough
    def test_state_that_is_not_saved_is_noticed(self):
        settings = BASE | {"modules": [self.write("forgetful.c", FORGETFUL)], "train": TRAIN | {"epochs": 40}}
        differences = self.sweep_twice(settings, [self.method("forgetful"), self.method("si")], 40)
        self.assertLessEqual({"runs", "weights", "learners"}, {table for table, _ in differences})
        self.assertEqual({run.split()[0] for _, run in differences}, {"forgetful"})


class Learners(DataCase):
    def assert_survives(self, *words):
        """The command replaces kept/a.learner, and is killed until it has done so."""
        path = self.folder / "kept/a.learner"

        def content():
            return path.read_bytes() if path.exists() else None

        old, started = content(), time.monotonic()
        self.clrun(*words, "-o", "unbroken.learner", "--threads", 1)
        new, seconds = (self.folder / "unbroken.learner").read_bytes(), time.monotonic() - started
        self.assertNotEqual(old, new)
        while content() != new:
            threads = self.random.choice([1, 1, 2])
            process = self.start(*words, "-o", path, "--threads", threads, start_new_session=True)
            if self.random.random() < 0.5:
                self.wait_for_changes(process, path.parent, 1)
            else:
                time.sleep(self.random.uniform(0, seconds))
            seconds *= 1.2  # so that it ends on a machine that has become slower
            number = self.strike(process)
            errors = process.communicate(timeout=DEADLINE)[1]
            self.assertIn(process.returncode, (0, -number), errors)
            self.assertTrue(content() in ((old, new) if process.returncode else (new,)), errors)
            others = set(os.listdir(path.parent)) - {path.name}
            self.assertLessEqual(len(others), content() != new, others)
            self.faults[signal.Signals(number).name] += process.returncode != 0
            self.faults["that left a part"] += bool(others)

    def assert_taught_alike(self, settings, methods, lessons):
        (self.folder / "kept").mkdir(exist_ok=True)
        (self.folder / "results.db").unlink(missing_ok=True)
        settings = BASE | settings
        settings["train"] = settings["train"] | {"keep_weights": False}  # so that an export trains
        self.clrun(self.write_experiment(settings, methods), "--jobs", 1, "--threads", 1)
        for run, method in self.rows("SELECT id, method FROM runs"):
            with self.subTest(method):
                self.assert_survives("export", run)
                if "it can learn no more" not in self.clrun("show", "kept/a.learner").stdout:
                    for lesson in lessons:
                        self.assert_survives("learn", "kept/a.learner", lesson)

    def save_classes(self, dataset, first):
        x = self.values.integers(256, size=(30, *dataset["shape"]), dtype=np.uint8)
        np.savez(self.folder / f"from-{first}.npz", x=x, y=first + np.arange(30) % 2)
        return f"from-{first}.npz"

    def tearDown(self):
        print(f"{self._testMethodName}: {dict(self.faults)}")

    def test_a_sample(self):
        lessons = [self.save_classes(BASE["dataset"], first) for first in (6, 8)]
        self.assert_taught_alike({}, [self.method("derpp", "redo")], lessons)

    @thorough
    def test_every_strategy(self):
        for settings, methods in self.by_first_home([self.method(name) for name in self.strategies()]):
            lessons = [self.save_classes(settings["dataset"], first) for first in (6, 8)]
            self.assert_taught_alike(settings, methods, lessons)

    @thorough
    def test_targets(self):
        for name, kind in (("regression", float), ("multi-label", bool)):
            methods = [self.method("replay", "ewc"), self.method("der", "upgd")]
            self.assert_taught_alike(SETTINGS[name], methods, [self.save_targets("more.npz", kind)])


if __name__ == "__main__":
    unittest.main()
