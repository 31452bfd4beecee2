"""`clrun export --tensorboard`, read by a parser of TFRecords and protocol buffers that is the test's own."""

import collections
import struct
import unittest

import yaml
from support import TINY, Case, comparing


def crc32c(data):
    """By long division of the whole message, and not byte by byte as clrun does it."""
    bits = int("".join(f"{byte:08b}"[::-1] for byte in data), 2) << 32 ^ 0xFFFFFFFF << 8 * len(data)
    while bits >> 32:
        bits ^= 0x11EDC6F41 << bits.bit_length() - 33
    return int(f"{bits:032b}"[::-1], 2) ^ 0xFFFFFFFF


def masked_crc(data):
    crc = crc32c(data)
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


def varint(data, at):
    end = next(i for i in range(at, len(data)) if data[i] < 128) + 1
    return sum((byte & 127) << 7 * i for i, byte in enumerate(data[at:end])), end


def fields(data):
    """Each field's values, by its number."""
    found, at = collections.defaultdict(list), 0
    while at < len(data):
        key, at = varint(data, at)
        if key % 8 in (0, 2):
            value, at = varint(data, at)
            if key % 8 == 2:
                value, at = data[at : at + value], at + value
        else:
            form = {1: "<d", 5: "<f"}[key % 8]
            value, at = struct.unpack_from(form, data, at)[0], at + struct.calcsize(form)
        found[key // 8].append(value)
    assert at == len(data)
    return found


def inside(data, *numbers):
    for number in numbers:
        (data,) = fields(data)[number]
    return data


class TensorBoard(Case):
    def export(self, *words):
        self.clrun("export", *words, "--tensorboard", "tb")
        return sorted(path for path in (self.folder / "tb").rglob("*") if path.is_file())

    def events(self, path):
        data, events = path.read_bytes(), []
        while data:
            end = 12 + struct.unpack_from("<Q", data)[0]
            self.assertEqual(data[8:12], masked_crc(data[:8]))
            self.assertEqual(data[end : end + 4], masked_crc(data[12:end]))
            events.append(data[12:end])
            data = data[end + 4 :]
        self.assertEqual(inside(events[0], 3), b"brain.Event:2")
        if len(events) > 1:
            self.assertEqual(inside(events[1], 7, 1), 1)  # the session starts
        return events[2:]

    def scalars(self, path):
        curves = collections.defaultdict(list)
        for event in self.events(path):
            value = fields(inside(event, 5, 1))
            if value[2]:
                curves[value[1][0].decode()].append((inside(event, 2), value[2][0]))
        return curves

    def assert_curve(self, curve, sql):
        rows = self.rows(sql)
        self.assertTrue(rows)
        self.assertEqual(
            curve, [(step, *struct.unpack("f", struct.pack("f", value))) for step, value in rows]
        )

    def test_curves_and_settings(self):
        self.assertEqual(crc32c(b"123456789"), 0xE3069283)
        self.run_text(TINY, "strategy=ewc", "train.log_every=2", "evaluate.every=3", "train.epochs=10")
        (path,) = self.export()
        self.assertRegex(str(path), r"/tb/e/ewc/seed=0_[0-9a-f]{12}/events\.out\.tfevents\.")
        curves = self.scalars(path)
        for tag, sql in {
            "by_task/accuracy": "SELECT after_task, accuracy FROM accuracy_so_far",
            "by_task/online_accuracy": "SELECT task, online_accuracy FROM tasks",
            "by_step/accuracy": "SELECT step, accuracy FROM anytime_so_far",
            "each_task/task_2": "SELECT after_task, accuracy FROM accuracy WHERE task = 2",
            "logged_by_step/loss": "SELECT step, value FROM metrics WHERE name = 'loss'",
            "logged_by_task/ewc": "SELECT task, avg(value) FROM metrics WHERE name = 'ewc' GROUP BY task",
        }.items():
            with self.subTest(tag):
                self.assert_curve(curves[tag], sql + " ORDER BY 1")

        text, table = (inside(event, 5, 1) for event in self.events(path)[:2])
        self.assertEqual((inside(text, 9, 1, 1), inside(table, 9, 1, 1)), (b"text", b"hparams"))
        self.assertEqual(yaml.safe_load(inside(text, 8, 8))["optimizer"]["lr"], 0.1)
        settings = {inside(entry, 1): inside(entry, 2) for entry in fields(inside(table, 9, 1, 2, 3))[1]}
        self.assertEqual(inside(settings[b"train.log_every"], 2), 2)
        self.assertEqual(inside(settings[b"strategy.name"], 3), b"ewc")

    def test_a_regression(self):
        self.run_text(
            "dataset: {name: drifting_bits, tasks: 3, train: 20}\nmodel: {hidden: [5]}\nstrategy: naive"
        )
        curves = self.scalars(*self.export())
        self.assert_curve(curves["by_task/rmse"], "SELECT after_task, rmse FROM measures_so_far ORDER BY 1")
        self.assertNotIn("accuracy", "".join(curves))

    def test_exporting_again_replaces_only_its_own_files(self):
        self.run_text(TINY + comparing("naive", "replay"))
        first, second = self.export()
        others = [first.with_name(name) for name in ("notes", "events.out.tfevents.0000000002.clrun")]
        for path in others:
            path.write_text("somebody's")
        self.assertEqual(self.export(), sorted([first, second, *others]))

        before = self.scalars(first)
        self.rows("UPDATE metrics SET value = 7 WHERE run_id = 1")
        (new,) = set(self.export()) - {first, second, *others}
        self.assertEqual(self.events(first), [])
        self.assertGreater(new.name, first.name)  # or a running TensorBoard would not read it
        self.assertEqual(self.scalars(new)["logged_by_step/loss"], [(5, 7), (10, 7), (15, 7)])
        self.assertEqual(self.scalars(new)["by_task/accuracy"], before["by_task/accuracy"])
        for value in range(4):
            self.rows("UPDATE metrics SET value = ? WHERE run_id = 1", value)
            ours = sorted(set(self.export()) - {second, *others})
        self.assertEqual([bool(self.events(path)) for path in ours], [False, False, False, True])
        self.assertEqual([path.read_text() for path in others], ["somebody's"] * 2)

    def test_names_are_safe_and_kept_apart(self):
        labels = ["..", "../../x", "/a b", "?a*b", "-rf", "é" * 200]
        text = "name: ..\ngrid: {model.hidden: [[4, 4]]}\ncompare:\n" + "".join(
            f"  '{x}': {{}}\n" for x in labels
        )
        self.run_text(TINY + text)
        files = self.export()
        self.assertEqual(len({path.parent for path in files}), len(labels))
        self.assertEqual(sorted(self.folder.rglob("events*")), files)
        for path in files:
            self.assertRegex(str(path.relative_to(self.folder)), r"^tb(/\w[\w.=,+-]{0,100}){5}$")

    def test_trials_are_exported_by_id(self):
        self.run_text(TINY + "tune: {optimizer.lr: [0.1, 0.2]}")
        self.assertEqual(len(self.export()), 1)
        self.assertEqual(sum("/trial,lr=0.1/" in str(path) for path in self.export(1)), 1)

    def test_mistakes(self):
        self.assert_has(self.refused("export", "--tensorboard", "tb"), "run an experiment first")
        self.run_text(TINY)
        self.assert_has(self.refused("export"), "usage", "--tensorboard")
        self.assert_has(self.refused("export", 9, "--tensorboard", "tb"), "has no run '9'")
        self.assert_has(self.refused("export", 1, "--tensorboard", "tb", "-o", "a.learner"), "--output")
        self.assert_has(self.refused("export", "--tensorboard", "results.db"), "Not a directory")
        self.assertFalse((self.folder / "tb").exists())


if __name__ == "__main__":
    unittest.main()
