"""`clrun learn`, and a learner's file."""

import fcntl
import os
import signal
import struct
import unittest

import numpy as np
from learners import NAMES, ZOO, LearnerCase
from support import many_runs

TABLE = """\
dataset: {name: csv, path: train.csv, test_path: test.csv, label: label, missing: mean}
model: {name: mlp, hidden: [8]}
optimizer: {name: adam, lr: 0.02}
train: {batch: 8, epochs: 2}
"""
STRATEGIES = (
    "{name: replay, buffer: {size: 20}}",
    "[ewc, {name: er_ace, buffer: {size: 20}}]",
    "{name: icarl, buffer: {size: 20}}",
    "slda",
)


class OneAtATime(LearnerCase):
    def task(self, number, count):
        """Three classes, two of them new; gaps, an offset, a late column, a late change and categories."""
        return [
            {
                "task": number + 1,
                "size": "" if i % 7 == 3 else f"{self.random.normal(label):.3f}",
                "stamp": f"{1.7e9 + number * (label + self.random.normal()):.3f}",
                "late": f"{self.random.normal(40 + label):.3f}" if number and i % 5 else "",
                "colour": ["red", "green", "blue", "grey"][(i // 3) % (2 + number)],
                "label": NAMES[label],
            }
            for i in range(count)
            for label in [2 * number + i % 3]
        ]

    def outcome(self, *task):
        rows = self.predict("asked.csv", "--features", "f.npy", *task)
        return rows, np.load(self.folder / "f.npy").tobytes()

    @many_runs
    def test_it_gives_one_runs_bits(self):
        train, test = ([self.task(number, count) for number in range(3)] for count in (48, 12))
        self.write_table("asked.csv", sum(test, []))
        cases = [(strategy, "class", ()) for strategy in STRATEGIES] + [("lwf", "task", ("--task", 2))]
        for strategy, setting, task in cases:
            with self.subTest(strategy):
                words = f"strategy={strategy}", f"scenario.setting={setting}"
                outcomes = []
                for known in 3, 1:
                    self.write_table("train.csv", sum(train[:known], []))
                    self.write_table("test.csv", sum(test[:known], []))
                    self.run_text(TABLE, *words)
                    self.export()
                    for name in "train.csv", "test.csv", "results.db":
                        (self.folder / name).unlink()
                    for rows in train[known:]:
                        self.clrun("learn", "a.learner", self.write_table("next.csv", rows))
                    outcomes.append(self.outcome(*task))
                self.assertEqual(*outcomes)
                self.assertGreater(len({row["confidence"] for row in outcomes[0][0]}), 20)


class Files(LearnerCase):
    def setUp(self):
        super().setUp()
        self.save_zoo()
        self.path = self.folder / "a.learner"

    def make(self, *words):
        self.run_text(ZOO, "strategy={name: replay, buffer: {size: 30}}", *words)
        return self.export()

    def test_bad_files(self):
        whole = self.make()
        middle = len(whole) // 2
        cases = {
            "is empty": b"",
            "is not a learner": b"a,b\n1,2\n",
            "Git LFS": b"version https://git-lfs.github.com/spec/v1\n",
            "cut short, after 20 bytes": whole[:20],
            f"cut short, after {middle} bytes": whole[:middle],
            "checksum is wrong": whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle + 1 :],
            "is damaged": whole[:8] + struct.pack("<q", 2) + whole[16:],
        }
        for words, content in cases.items():
            self.write("bad.learner", content)
            for command in ("predict", "bad.learner", "test.npy"), ("learn", "bad.learner", "more.npz"):
                self.assert_has(self.refused(*command), "bad.learner: ", words)
        self.assert_has(self.refused("predict", "absent.learner", "test.npy"), "cannot read absent.learner")
        self.assert_has(self.refused("learn", "a.learner", "more.npz", "-o", "more.npz"), "ends in .learner")

    def test_show(self):
        self.make()
        words = "tasks     3\n", "6: ant, bee", "4 x 4 x 1 8-bit", "30 training examples", "name: replay"
        self.assert_has(self.clrun("show", "a.learner").stdout, *words)

    def test_a_fixed_quota_goes_on_as_an_adaptive_one(self):
        """These runs end with the same buffers."""
        buffer = "{size: 7, group_by: task, quota: %s}"
        for strategy in "agem", "gem", "replay":
            files = []
            for quota in "fixed", "adaptive":
                words = f"strategy={{name: {strategy}, buffer: {buffer % quota}}}", "scenario.tasks=1"
                self.run_text(ZOO, *words)
                self.export(*self.column("SELECT max(id) FROM runs"))
                self.clrun("learn", "a.learner", "more.npz")
                files.append(self.path.read_bytes())
            self.assertEqual(*files, strategy)

    def test_a_full_buffer_with_a_fixed_quota_makes_room(self):
        self.make("strategy=[{name: agem, buffer: {size: 8}}, si]")
        self.clrun("learn", "a.learner", "more.npz")
        self.assert_has(self.clrun("show", "a.learner").stdout, "8 training examples", "quota: adaptive")

    def test_a_packed_network_goes_on_only_with_free_weights(self):
        words = "strategy=packnet", "scenario.setting=task"
        self.run_text(ZOO, *words)
        whole = self.export()
        message = self.refused("learn", "a.learner", "more.npz")
        self.assert_has(message, "leaves none for further ones", "strategy.prune=0.5")
        self.assertEqual(self.path.read_bytes(), whole)
        self.assertTrue(self.predict("test.npy", "--task", 3))
        for prune, is_full in (0.5, False), (0.0001, True):
            self.run_text(ZOO, *words, f"strategy.prune={prune}")
            self.export(*self.column("SELECT max(id) FROM runs"))
            before = [row["prediction"] for row in self.predict("test.npy", "--task", 3)]
            said = self.clrun("learn", "a.learner", "more.npz").stderr
            self.assertEqual("only the new head learns" in said, is_full)
            self.assertEqual([row["prediction"] for row in self.predict("test.npy", "--task", 3)], before)

    def test_a_task_that_fails_leaves_the_learner_whole(self):
        np.savez(self.folder / "zoo.npz", x=self.x.reshape(60, 16) / 255, y=NAMES[self.y])
        whole = self.make()
        np.savez(self.folder / "huge.npz", x=np.full((40, 16), 1e30), y=NAMES[np.arange(40) % 7])
        self.assert_has(
            self.clrun("learn", "a.learner", "huge.npz", status=1).stderr, "a.learner is as it was"
        )
        np.savez(self.folder / "wide.npz", x=np.zeros((4, 17)), y=NAMES[:4])
        self.assert_has(self.refused("learn", "a.learner", "wide.npz"), "wide.npz", "17")
        self.assert_has(self.refused("learn", "a.learner", "test.npy"), "test.npy")
        self.assertEqual(self.path.read_bytes(), whole)

    def test_a_signal_leaves_it_whole_and_free(self):
        whole = self.make("train={steps: 100000000, first: {steps: 1}}", "scenario.tasks=1")
        for number in signal.SIGINT, signal.SIGKILL:
            process = self.start("learn", "a.learner", "more.npz", "--threads", 1)
            self.wait_until(self.is_claimed, process)
            process.send_signal(number)
            self.finish(process, -number)
            self.assertFalse(self.is_claimed())
        self.assertEqual(self.path.read_bytes(), whole)

    def is_claimed(self):
        with self.path.open() as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
        return False

    def test_two_at_once_both_count_through_a_link(self):
        self.make()
        self.path.chmod(0o640)
        (self.folder / "link.learner").symlink_to("a.learner")
        with self.path.open() as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            both = [self.start("learn", name, "more.npz") for name in ("a.learner", "link.learner")]
            for process in both:
                self.assertIn("waiting for another", process.stderr.readline())
        self.assertEqual(
            sorted(self.finish(process).stdout[:13] for process in both), ["Learnt task 4", "Learnt task 5"]
        )
        self.assertTrue((self.folder / "link.learner").is_symlink())
        self.assertEqual(self.path.stat().st_mode & 0o777, 0o640)
        self.assertFalse([name for name in os.listdir(self.folder) if name.endswith(".part")])
        whole = self.path.read_bytes()
        self.assertIn("Learnt task 6", self.clrun("learn", "a.learner", "more.npz", "-o", "b.learner").stdout)
        self.assertEqual(self.path.read_bytes(), whole)

    def test_a_module_must_be_named_again(self):
        self.clrun("new", "steady")
        module = "--module", "steady.c"
        self.run_text(ZOO, "strategy=steady", "train.keep_weights=false", *module)
        self.assert_has(self.refused("export", 1, "-o", "a.learner"), "--module", "steady.c")
        self.assertNotIn(bytes(self.folder), self.export(1, *module))
        self.assert_has(self.refused("predict", "a.learner", "test.npy"), "'steady'", "steady.c", "--module")
        same = self.clrun("predict", "a.learner", "test.npy", *module)
        self.assertNotIn("has changed", same.stderr)
        self.write("steady.c", (self.folder / "steady.c").read_bytes() + b"\nint edited;\n")
        edited = self.clrun("predict", "a.learner", "test.npy", *module)
        self.assert_has(edited.stderr, "steady.c has changed")
        self.assertEqual(edited.stdout, same.stdout)


if __name__ == "__main__":
    unittest.main()
