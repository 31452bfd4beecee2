"""CIFAR-10 and CIFAR-100, from small files in the published form."""

import gzip
import io
import random
import tarfile
import unittest

from support import TEST_IMAGES, TEST_LABELS, TRAIN_IMAGES, TRAIN_LABELS, Case, idx
from test_downloads import Mirror

REST = "scenario: {tasks: 1}\nmodel: {hidden: []}\ntrain: {steps: 1, batch: 2}\n"
CHECKSUM = "SELECT data_checksum FROM runs"
ADDRESS = "https://www.cs.toronto.edu/~kriz/"
RANDOM = random.Random(0)


def examples(labels):
    """Pairs of a label and pixels, channels last."""
    return [(label, RANDOM.randbytes(3072)) for label in labels]


def batch(pairs, coarse=False):
    return b"".join(
        bytes([label // 5] * coarse + [label]) + pixels[0::3] + pixels[1::3] + pixels[2::3]
        for label, pixels in pairs
    )


def packed(folder, files, compression=1):
    """The members are in another order than that of their examples, as in the published archive."""
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w") as archive:
        for name, member in reversed({**files, "readme.html": b"<html>"}.items()):
            entry = tarfile.TarInfo(f"{folder}/{name}")
            entry.size = len(member)
            archive.addfile(entry, io.BytesIO(member))
    return gzip.compress(content.getvalue(), compression)


NAMES = "airplane automobile bird cat deer dog frog horse ship truck".split()
TRAIN, TEST = examples([6, 9, 4, 1, 2, 7, 8, 3, 5, 0]), examples([3, 8, 0])
FILES = {
    **{f"data_batch_{i + 1}.bin": batch(TRAIN[2 * i : 2 * i + 2]) for i in range(5)},
    "test_batch.bin": batch(TEST),
    "batches.meta.txt": "\n".join(NAMES).encode() + b"\n\n",
}
FOLDER, ARCHIVE = "cifar-10-batches-bin", "cifar-10-binary.tar.gz"
PACKED = packed(FOLDER, FILES)


class Reading(Case):
    def checksum_as_idx(self, train, test, names):
        for pairs, images, labels in ((train, TRAIN_IMAGES, TRAIN_LABELS), (test, TEST_IMAGES, TEST_LABELS)):
            self.write(f"idx/{images}", idx((len(pairs), 32, 32, 3), b"".join(pixels for _, pixels in pairs)))
            self.write(f"idx/{labels}", idx((len(pairs),), [label for label, _ in pairs]))
        text = f"dataset: {{name: idx, path: idx, class_names: [{', '.join(names)}]}}\n"
        return self.fresh_rows(CHECKSUM, text + REST)

    def test_cifar10_in_each_place_equals_the_same_pixels_as_idx(self):
        expected = self.checksum_as_idx(TRAIN, TEST, NAMES)
        unpacked = {f"{FOLDER}/{name}": content for name, content in FILES.items()}
        for number, (place, files) in enumerate(
            (place, files) for place in (".", "cifar10") for files in (unpacked, {ARCHIVE: PACKED})
        ):
            self.write_all(f"data{number}/{place}", {**files, "cifar-10-batches-py/data_batch_1": b"pickled"})
            self.env["CLRUN_DATA"] = str(self.folder / f"data{number}")
            self.assertEqual(self.fresh_rows(CHECKSUM, "dataset: cifar10\n" + REST), expected)

    def test_cifar100_has_100_classes_from_the_second_byte(self):
        train, test = examples(reversed(range(100))), examples([99, 20, 7])
        names = [f"kind_{i}" for i in range(100)]
        files = {
            "train.bin": batch(train, coarse=True),
            "test.bin": batch(test, coarse=True),
            "coarse_label_names.txt": b"group\n" * 20,
            "fine_label_names.txt": "\r\n".join(names).encode(),
        }
        self.write("cache/cifar-100-binary.tar.gz", packed("cifar-100-binary", files))
        self.run_text("dataset: cifar100\n" + REST)
        self.assertEqual(self.column("SELECT label FROM classes ORDER BY output"), names)
        self.assertEqual(self.rows(CHECKSUM), self.checksum_as_idx(train, test, names))
        self.write_all("cache/cifar-100-binary", {**files, "test.bin": b"\x63\x13" + bytes(3072)})
        self.assert_has(self.refused("data", "fetch", "cifar100"), "record 1 has the coarse label 99")

    def test_without_names_the_classes_are_numbers_and_other_data_is_noted(self):
        self.write_all(f"cache/{FOLDER}", {name: FILES[name] for name in FILES if name.endswith(".bin")})
        notes = self.run_text("dataset: cifar10\n" + REST).stderr
        self.assert_has(notes, f"{FOLDER} is not the published one (it has 10 training and 3 test examples")
        self.assertEqual(self.column("SELECT label FROM classes ORDER BY output"), list("0123456789"))


class Mistakes(Case):
    def assert_refused(self, culprit, *parts):
        message = self.refused_text("dataset: {name: cifar10, fallback: synthetic}\n")
        self.assert_has(
            message, *parts, f"Delete {self.data / culprit} to download it again", ADDRESS + ARCHIVE
        )

    def test_a_bad_batch(self):
        last = FILES["data_batch_5.bin"]
        for name, content, cause in (
            ("data_batch_5.bin", last[:-1], "is cut short or of another kind: it has 6145 bytes"),
            ("test_batch.bin", b"", "is cut short"),
            ("test_batch.bin", batch(TEST, coarse=True), "is cut short or of another kind"),
            ("data_batch_5.bin", last[:3073] + b"\x0a" + last[3074:], "record 2 has the label 10"),
            ("batches.meta.txt", b"cat\ndog\n", "has 2 names, for 10 classes"),
            ("batches.meta.txt", b"cat\n" * 10, "name 2 is listed twice"),
        ):
            with self.subTest(cause):
                self.write_all(f"cache/{FOLDER}", {**FILES, name: content})
                self.assert_refused(FOLDER, f"{FOLDER}/{name}: {cause}")
        (self.data / FOLDER / "data_batch_3.bin").unlink()
        self.assert_refused(FOLDER, "lacks data_batch_3.bin")

    def test_a_bad_archive(self):
        stored, tar = packed(FOLDER, FILES, compression=0), gzip.decompress(PACKED)
        at = stored.index(FILES["test_batch.bin"][100:120])
        for content, cause in (
            (b"", "cannot be unpacked"),
            (b"<!DOCTYPE html>", "is not an archive: it looks like a web page"),
            (PACKED[: len(PACKED) // 2], "cannot be unpacked: the gzip stream is cut short"),
            (PACKED[:-4], "cannot be unpacked: the gzip stream is cut short"),
            (stored[:at] + bytes(20) + stored[at + 20 :], "cannot be unpacked: the gzip stream is damaged"),
            (gzip.compress(tar[: len(tar) // 2]), "cannot be unpacked"),
            (packed("cifar-10-batches-py", {"data_batch_1": b"pickled"}), "lacks data_batch_1.bin"),
            (packed(FOLDER, {**FILES, "old/test_batch.bin": batch(TRAIN)}), "holds test_batch.bin twice"),
            (packed(FOLDER, {**FILES, "test_batch.bin": b"\0"}), "test_batch.bin: is cut short"),
        ):
            with self.subTest(cause):
                self.write(f"cache/{ARCHIVE}", content)
                self.assert_refused(ARCHIVE, f"{ARCHIVE}: {cause}")

    def test_only_torchvisions_copy(self):
        for name, pickled, archive in (
            ("cifar10", "cifar-10-python.tar.gz", ARCHIVE),
            ("cifar10", "cifar-10-batches-py/data_batch_1", ARCHIVE),
            ("cifar100", "cifar-100-python.tar.gz", "cifar-100-binary.tar.gz"),
            ("cifar100", "cifar-100-python/train", "cifar-100-binary.tar.gz"),
        ):
            self.write(f"cache/{pickled}", b"pickled")
            message = self.refused("data", "fetch", name)
            found = f"{pickled.split('/')[0]} is torchvision's pickled copy"
            self.assert_has(message, "CLRUN_OFFLINE forbids", found, f"put {ADDRESS}{archive} in {self.data}")
        result = self.run_text("dataset: {name: cifar10, fallback: synthetic}\n", "--dry-run")
        self.assert_has(result.stderr, "its fallback synthetic is used", "pickled copy")


class Downloads(Mirror):
    def test_a_bad_download_is_named_and_not_kept(self):
        cases = (
            (PACKED[:500], None, "it has 500 bytes of 170052171, and may be cut short"),
            (b"<!DOCTYPE html><title>Sign in to the network</title>", None, "it looks like a web page"),
            (PACKED, None, "has the wrong checksum"),
        )
        answers = iter(cases)
        requests = self.serve(lambda handler: handler.send(*next(answers)[:2]))
        for *_, cause in cases:
            message = self.refused("data", "fetch", "cifar10")
            self.assert_has(message, f"{self.env['CLRUN_MIRROR']}/cifar10/{ARCHIVE}: ", cause)
            self.assertNotIn("pickled", message)
            self.assertEqual(self.kept(), [])
        self.assertEqual(requests, [f"/sets/cifar10/{ARCHIVE}"] * len(cases))

    def test_a_pickled_copy_does_not_hold_up_the_download(self):
        requests = self.serve(lambda handler: handler.send_error(404))
        self.write("cache/cifar-100-python/train", b"pickled")
        self.assert_has(self.refused("data", "fetch", "cifar100"), "404", "is torchvision's pickled copy")
        self.assertEqual(requests, ["/sets/cifar100/cifar-100-binary.tar.gz"])


if __name__ == "__main__":
    unittest.main()
