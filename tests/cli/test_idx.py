"""The IDX reader, and where datasets are looked for."""

import gzip
import os
import struct
import unittest

from support import (
    TEST_IMAGES,
    TEST_LABELS,
    TRAIN_IMAGES,
    TRAIN_LABELS,
    Case,
    gzipped,
    idx,
    idx_files,
)

TRAIN, TEST = [0, 1, 2, 3] * 10, [0, 1, 2, 3] * 2
FILES = idx_files(TRAIN, TEST)
TEXT = """\
dataset: {name: idx, path: own}
scenario: {tasks: 1}
model: {hidden: []}
optimizer: {lr: 0.5}
train: {batch: 4}
"""
SCORE = "SELECT correct, total FROM accuracy WHERE after_task = 1"


class Reading(Case):
    def test_plain_files_are_learnt(self):
        self.write_all("own", FILES)
        self.run_text(TEXT)
        self.assertEqual(self.rows(SCORE), [(8, 8)])
        self.assertEqual(self.rows("SELECT dataset, examples FROM runs, tasks"), [("idx", 40)])

    def test_other_forms_give_the_same_run(self):
        self.write_all("own", FILES)
        plain = self.identity(TEXT)
        strays = ("README.txt", ".DS_Store", "._" + TRAIN_IMAGES, TRAIN_IMAGES + ":Zone.Identifier")
        for folder, files in {
            "gzip": gzipped(FILES),
            "MNIST/raw": {**FILES, **gzipped(FILES)},  # torchvision keeps both
            "gzip with no suffix": {name: gzip.compress(content) for name, content in FILES.items()},
            "unpacked by a browser": {name + ".gz": content for name, content in FILES.items()},
            "dots": {name.replace("-idx", ".idx"): content for name, content in FILES.items()},
            "emnist": {"emnist-" + name.replace("t10k", "test"): content for name, content in FILES.items()},
            "folders of one file": {**FILES, TRAIN_IMAGES + ".d/x": b""},
            "stray files": {**FILES, **dict.fromkeys(strays, b"stray")},
            "wide labels": idx_files(TRAIN, TEST, "i"),
            "real labels": idx_files(TRAIN, TEST, "d"),
        }.items():
            with self.subTest(folder):
                self.write_all(folder, files)
                self.assertEqual(self.identity(TEXT, f"dataset.path={folder}"), plain)

    def test_every_type_of_value(self):
        weights = set()
        for kind in "bhifd":
            files = dict(FILES)
            for name, labels in ((TRAIN_IMAGES, TRAIN), (TEST_IMAGES, TEST)):
                values = [2 if i == label else -1 for label in labels for i in range(4)]
                files[name] = idx((len(labels), 4), values, kind)
            self.write_all("own", files)
            ((correct, result),) = self.fresh_rows(
                "SELECT correct, weights_hash FROM runs, accuracy WHERE after_task = 1", TEXT
            )
            self.assertEqual(correct, 8, kind)
            weights.add(result)
        self.assertEqual(len(weights), 1)

    def test_negative_and_large_labels(self):
        labels = [-1, 5, 300, 70000]
        self.write_all("own", idx_files(labels * 10, labels, "i"))
        self.run_text(TEXT)
        self.assertEqual(self.column("SELECT label FROM classes ORDER BY output"), list(map(str, labels)))

    def test_without_a_test_part_a_share_is_held_out(self):
        self.write_all("own", {name: FILES[name] for name in (TRAIN_IMAGES, TRAIN_LABELS)})
        sizes = "SELECT DISTINCT examples, total FROM tasks, accuracy"
        self.assertEqual(self.fresh_rows(sizes, TEXT), [(32, 8)])
        self.assertEqual(self.fresh_rows(sizes, TEXT, "dataset.test_fraction=0.5"), [(20, 20)])

    def test_a_path_is_relative_to_where_it_is_written(self):
        self.write_all("sub/own", FILES)
        self.write_all("own", idx_files(TRAIN, TEST * 2))
        self.write_all("home/own", idx_files(TRAIN, TEST * 3))
        self.write("sub/e.yaml", TEXT)
        for words in ([], ["dataset.path=own"], ["dataset.path=~/own"]):
            self.clrun("sub/e.yaml", *words)
        self.assertEqual(self.rows(SCORE + " ORDER BY run_id"), [(8, 8), (16, 16), (24, 24)])


class Mistakes(Case):
    def test_a_bad_file_is_named_with_its_cause(self):
        images = FILES[TRAIN_IMAGES]
        packed = gzip.compress(images)
        for name, content, cause in (
            (TRAIN_IMAGES, b"", "is cut short: it ends inside its header"),
            (TRAIN_IMAGES, images[:10], "is cut short: it ends inside its header"),
            (TRAIN_IMAGES, images[:-1], "is cut short: it ends inside its values"),
            (TEST_LABELS, FILES[TEST_LABELS][:-1], "is cut short: it ends inside its values"),
            (TRAIN_IMAGES, packed[: len(packed) // 2], "the gzip stream is cut short"),
            (TRAIN_IMAGES, packed[:-4], "the gzip stream is cut short"),
            (TRAIN_IMAGES, packed[:-8] + bytes(4) + packed[-4:], "the gzip stream is damaged"),
            (TRAIN_IMAGES, images + b"\0", "has more data than the 40 examples"),
            (TRAIN_IMAGES, b"\1" + images[1:], "is not an IDX file: its first bytes are wrong"),
            (TRAIN_IMAGES, b"\0\0\x0a" + images[3:], "is not an IDX file: its first bytes are wrong"),
            (TRAIN_IMAGES, b"<!DOCTYPE html>", "it looks like a web page"),
            (TRAIN_IMAGES, images[:4] + struct.pack("<3I", 40, 4, 4), "IDX is big-endian"),
            (TRAIN_IMAGES, idx((1, 2**32 - 1, 2**32 - 1), []), "past the limits"),
            (TRAIN_IMAGES, idx((0, 4, 4), []), "is empty"),
            (TRAIN_IMAGES, idx((1,) * 5, [0]), "has 5 dimensions"),
            (TRAIN_LABELS, idx((39,), TRAIN[1:]), "has 39 labels, but"),
            (TRAIN_LABELS, images, "has 16 values for each example"),
            (TRAIN_LABELS, idx((40,), [0, 1.5] * 20, "f"), "label 2 is 1.5"),
            (TEST_IMAGES, idx((8, 2, 8), [0] * 128), "differ in shape or type"),
        ):
            with self.subTest(cause):
                self.write_all("own", {**FILES, name: content})
                self.assert_has(self.refused_text(TEXT), "e.yaml:1: dataset: ", f"own/{name}: ", cause)

    def test_a_value_that_is_not_finite(self):
        images = idx((40, 2), [0] * 5 + [float("nan")] + [0] * 74, "f")
        self.write_all("own", {TRAIN_IMAGES: images, TRAIN_LABELS: FILES[TRAIN_LABELS]})
        self.assert_has(self.refused_text(TEXT), f"{TRAIN_IMAGES}: example 3 holds nan")

    def test_missing_and_surplus_files(self):
        self.assert_has(self.refused_text(TEXT), "e.yaml:1: dataset: cannot open the folder", "No such file")
        self.assert_has(self.refused_text("dataset: idx\n"), "e.yaml:1: dataset.path: is required")
        self.write_all("own", {name: FILES[name] for name in FILES if name != TEST_LABELS})
        self.assert_has(self.refused_text(TEXT), f"has no file named like {TEST_LABELS}")
        self.write_all("own", {**FILES, "other-" + TEST_LABELS: FILES[TEST_LABELS]})
        self.assert_has(self.refused_text(TEXT), "keep one dataset in a folder")

    def test_a_fallback_covers_missing_data_and_not_damaged_data(self):
        self.run_text(TEXT, "dataset.fallback=synthetic")
        self.assertEqual(self.column("SELECT dataset FROM runs"), ["synthetic"])
        self.write_all("own", {**FILES, TRAIN_IMAGES: b"damaged"})
        self.assert_has(self.refused_text(TEXT, "dataset.fallback=synthetic"), "is not an IDX file")


class Places(Case):
    """Files that are found under MNIST's names but are not MNIST fail their checksum, which shows where."""

    def assert_found_in(self, folder, files=FILES):
        self.write_all(folder, files)
        message = self.refused("data", "fetch", "mnist")
        self.assert_has(message, f"{self.folder / folder}/train-", "has the wrong checksum", "name: idx")

    def test_the_data_folder(self):
        self.assert_found_in("cache/mnist", gzipped(FILES))

    def test_torchvisions_layout(self):
        self.assert_found_in("cache/MNIST/raw")

    def test_the_default_data_folder(self):
        del self.env["CLRUN_DATA"]
        self.assert_found_in("home/.cache/clrun/mnist")
        self.env["XDG_CACHE_HOME"] = str(self.folder / "xdg")
        self.assert_found_in("xdg/clrun/mnist")

    def test_the_sample_needs_no_files(self):
        output = self.clrun("data", "fetch", "mnist_sample").stdout
        self.assertEqual(output, "mnist_sample is ready: 4000 training and 1000 test examples, 10 classes\n")

    @unittest.skipUnless(os.path.isdir("/usr/share/datasets/fashion-mnist"), "needs dataset-fashion-mnist")
    def test_debians_fashion_mnist(self):
        output = self.clrun("data", "fetch", "fashion_mnist").stdout
        self.assert_has(output, "60000 training and 10000 test examples, 10 classes")
        self.assertFalse(self.data.exists())


if __name__ == "__main__":
    unittest.main()
