"""The npz source, on files that NumPy writes."""

import io
import pickle
import struct
import unittest
import warnings
import zipfile
from pathlib import Path
from unittest import mock

import numpy as np
from support import TEST_IMAGES, TEST_LABELS, TRAIN_IMAGES, TRAIN_LABELS, Case, idx

TEXT = """\
dataset: {name: npz, path: own.npz}
scenario: {tasks: 1}
model: {hidden: []}
optimizer: {lr: 0.5}
train: {batch: 8}
"""
SIZES = "SELECT DISTINCT examples, total FROM tasks, accuracy"
Y, Y_TEST = np.arange(40) % 4, np.arange(8) % 4


def examples(*shape, dtype=np.float32):
    """Arrays under Keras's keys. The values are whole numbers that every type holds."""
    x = np.random.default_rng(0).integers(0, 100, (48, *shape)).astype(dtype)
    return {"x_train": x[:40], "y_train": Y, "x_test": x[40:], "y_test": Y_TEST}


def changed(arrays, prefix, change):
    return {key: change(value) if key.startswith(prefix) else value for key, value in arrays.items()}


def renamed(arrays, keys):
    return dict(zip(keys.split(), arrays.values()))


def holding(array, index, value, dtype=np.float64):
    array = array.astype(dtype)
    array[index] = value
    return array


def npy(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return file.getvalue()


def with_header(text, values=b""):
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(text)) + text.encode() + values


def claiming(shape, descr="<f4"):
    return with_header(repr({"descr": descr, "fortran_order": False, "shape": shape}))


def zipped(members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of a name that repeats
        for name, content in members:
            archive.writestr(name, content)
    return file.getvalue()


PLAIN = examples(6)
WHOLE = {"x": PLAIN["x_train"], "y": Y}
MEDMNIST = "train_images train_labels test_images test_labels val_images val_labels"


class Arrays(Case):
    def setUp(self):
        super().setUp()
        self.count = 0

    def name(self):
        self.count += 1
        return f"own{self.count}"

    def npz(self, arrays, save=np.savez):
        path = self.name() + ".npz"
        save(self.folder / path, **arrays)
        return path

    def npys(self, arrays):
        folder = self.name()
        (self.folder / folder).mkdir()
        for key, array in arrays.items():
            np.save(self.folder / folder / key, array)
        return folder

    def results(self, forms):
        """Runs each form, a path and any options, as one method. Returns the checksums and weights."""
        lines = (f"  m{i}: {{dataset: {{path: {form}}}}}\n" for i, form in enumerate(forms))
        db = self.name() + ".db"
        self.notes = self.run_text(TEXT + "compare:\n" + "".join(lines), "--db", db).stderr
        rows = self.rows("SELECT method, data_checksum, weights_hash FROM runs", db=db)
        by_method = {method: tuple(result) for method, *result in rows}
        return [by_method[f"m{i}"] for i in range(len(forms))]

    def assert_same(self, *forms):
        results = self.results(forms)
        self.assertEqual(dict(zip(forms, results)), dict.fromkeys(forms, results[0]))

    def classes(self, arrays, *words):
        sql = "SELECT label FROM classes ORDER BY output"
        return [label for (label,) in self.fresh_rows(sql, TEXT, f"dataset.path={self.npz(arrays)}", *words)]

    def assert_refused(self, path, *parts, options=""):
        with self.subTest(parts[0]):
            text = TEXT.replace("own.npz", f"{path}, {options}")
            self.assert_has(self.refused_text(text), "e.yaml:1: dataset", *parts)


class Values(Arrays):
    def test_the_same_data_as_idx_files(self):
        for dtype, kind, shape in (
            (np.uint8, "B", (5, 6, 3)),
            (np.float32, "f", (5, 6)),
            (np.int16, "h", ()),
        ):
            arrays, folder = examples(*shape, dtype=dtype), self.name()
            for name, (key, array) in zip(
                (TRAIN_IMAGES, TRAIN_LABELS, TEST_IMAGES, TEST_LABELS), arrays.items()
            ):
                self.write(
                    f"{folder}/{name}", idx(array.shape, array.ravel(), kind if key[0] == "x" else "B")
                )
            self.assert_same(f"{folder}, name: idx", self.npz(arrays), self.npys(arrays))

    def test_every_container(self):
        members = [(key + ".npy", npy(array)) for key, array in PLAIN.items()]
        with mock.patch("zipfile.ZIP64_LIMIT", 10):
            zip64 = [self.npz(PLAIN), self.npz(PLAIN, np.savez_compressed)]
        self.assertIn(b"PK\6\6", (self.folder / zip64[0]).read_bytes())
        for version in (2, 3):
            self.write_all(f"v{version}", {k + ".npy": npy(a, (version, 0)) for k, a in PLAIN.items()})
        folder = self.npys(PLAIN)
        self.write_all(folder, dict.fromkeys(("README.txt", "._x_train.npy", "stray.npy"), b"stray"))
        self.assert_same(
            self.npz(PLAIN),
            self.npz(PLAIN, np.savez_compressed),
            *zip64,
            self.write("zipped.bin", zipped([("empty/", b""), *members, ("README.txt", b"stray")])),
            "v2",
            "v3",
            folder,
            folder + "/x_train.npy",
        )

    def test_the_header_of_another_writer(self):
        """Its values are not aligned, so they cannot be mapped."""
        folder = self.npys(PLAIN)
        header = with_header('{"shape":(40L,6L),"fortran_order":False,"descr":"<f4"}\n')
        self.assertNotEqual(len(header) % 4, 0)
        self.write(folder + "/x_train.npy", header + PLAIN["x_train"].tobytes())
        self.assert_same(self.npz(PLAIN), folder)

    def test_every_type_and_byte_order(self):
        for kinds, change in (
            ("i1 <i2 >i2 <i4 >i4 <i8 >i8 <f2 >f2 >f4 <f8 >f8", lambda x: x - 50),
            ("<u2 >u2 <u4 >u4 <u8 >u8", lambda x: x * 512),
            ("?", lambda x: x % 2),
        ):
            plain = changed(PLAIN, "x", change)
            typed = [
                {key: a.astype(kind) for key, a in plain.items() if key[0] == "x"} for kind in kinds.split()
            ]
            mapped = [self.npys({**plain, **x}) for x in typed if x["x_test"].dtype.str in (">f4", "|b1")]
            self.assert_same(self.npz(plain), *(self.npz({**plain, **x}) for x in typed), *mapped)

    def test_every_float16_and_the_rounding_of_float64(self):
        halves = np.arange(1 << 16).astype(np.uint16).view(np.float16)
        for values in (halves[np.isfinite(halves)], np.random.default_rng(0).normal(size=800)):
            x = np.resize(values, (40, len(values) // 40 + 1))
            self.assert_same(self.npz({"x": x, "y": Y}), self.npz({"x": x.astype(np.float32), "y": Y}))

    def test_fortran_order_and_channels_first(self):
        """The images take several chunks, which end inside rows."""
        for dtype, shape in ((np.uint8, (23, 29, 3)), (np.float64, (13, 11, 2)), (np.float32, (5, 6, 7, 2))):
            last = examples(*shape, dtype=dtype)
            first = changed(last, "x", lambda x: np.moveaxis(x, -1, 1).copy())
            fortran = [changed(arrays, "x", np.asfortranarray) for arrays in (last, first)]
            mixed = changed(last, "x_test", np.asfortranarray)
            self.assert_same(
                self.npz(last),
                self.npz(first, np.savez_compressed),
                *map(self.npz, fortran),
                *map(self.npys, (first, mixed)),
            )
            self.assert_has(self.notes, f"x_train {first['x_train'].shape} is read with its channels first")
        self.assert_same(self.npz(PLAIN), self.npz(changed(PLAIN, "x", np.asfortranarray)))

    def test_bad_inputs(self):
        x = PLAIN["x_train"]
        nan = holding(x, (17, 3), np.nan, np.float32)
        for array, *parts in (
            (nan, "x_train[17] holds nan", "drop such rows"),
            (np.asfortranarray(nan), "x_train[17] holds nan"),
            (holding(x, (39, 5), -np.inf, ">f2"), "x_train[39] holds -inf"),
            (holding(x, (0, 0), 1e39), "x_train[0] holds 1e+39", "scale them down"),
            (x.astype(object), "x_train holds Python objects", ".astype(np.float32)"),
            (x.astype(complex), "x_train holds complex numbers", "np.abs"),
            (x.astype(str), "x_train holds texts"),
            (Y.astype("M8[D]"), "x_train holds dates"),
            (np.zeros(40, "f4,i4"), "x_train is a structured array"),
            (np.zeros(40, "V2"), "x_train has the type '|V2', which is not supported"),
            (x[:0], "x_train is empty: its shape is (0, 6)"),
            (np.float32(1), "x_train is a single value"),
            (x.reshape(40, 1, 1, 1, 1, 6), "x_train has 6 axes"),
            (x.T, "y_train is shaped (40,), and x_train (6, 40)"),
            (x.reshape(40, 2, 3), "x_test is shaped (8, 6), and x_train (40, 2, 3)"),
            (x.astype(np.uint8), "x_test has the type '<f4', and x_train '|u1'", "save both in one type"),
        ):
            path = self.npz({**PLAIN, "x_train": array})
            self.assert_refused(path, *parts, f"{path}: ")
        self.assert_refused(self.npys({**PLAIN, "x_train": nan}), "/x_train.npy: x_train[17] holds nan")


class Shapes(Arrays):
    def test_each_layout_is_the_shape_that_rows_can_be_given(self):
        for shape, layout, meaning in (
            ((5, 6), "none", "[5, 6]"),
            ((1, 5, 6), "none", "[5, 6]"),
            ((5, 6, 4), "none", "[5, 6, 4]"),
            ((5, 5, 5), "none", "[5, 5, 5, 1]"),
            ((5, 6, 7, 2), "none", "[5, 6, 7, 2]"),
            ((5, 6, 7), "volume", "[5, 6, 7, 1]"),
            ((5, 6, 7), "channels_last", "[5, 6, 7]"),
            ((3, 5, 6), "flat", "none"),
        ):
            with self.subTest(shape=shape, layout=layout):
                arrays = examples(*shape)
                rows = changed(arrays, "x", lambda x: x.reshape(len(x), -1))
                self.assert_same(
                    f"{self.npz(rows)}, shape: {meaning}", f"{self.npz(arrays)}, layout: {layout}"
                )
                self.assertEqual("is read as volumes" in self.notes, shape == (5, 5, 5))

    def test_many_channels_first(self):
        first = examples(7, 5, 6)
        last = changed(first, "x", lambda x: np.moveaxis(x, 1, -1))
        self.assert_same(
            self.npz(first) + ", layout: channels_first", self.npz(last) + ", layout: channels_last"
        )

    def test_medmnists_keys_mean_volumes(self):
        arrays = examples(5, 6, 7, dtype=np.uint8)
        path = self.npz(renamed({**arrays, "a": arrays["x_test"], "b": Y_TEST}, MEDMNIST))
        self.assert_same(path + ", layout: volume", path)

    def test_the_image_options_apply_to_mapped_files(self):
        pixels = examples(5, 6, dtype=np.uint8)
        padded = changed(pixels, "x", lambda x: np.pad(x, ((0, 0), (1, 1), (1, 1))))
        self.assert_same(
            self.npz(padded),
            self.npys(pixels) + ", pad: 1",
            self.npys(examples(5, 6)) + ", pixels: true, pad: 1",
        )

    def test_an_unclear_or_impossible_layout(self):
        for shape in ((3, 8, 3), (5, 6, 7), (3, 3, 3), (5, 5, 5, 5)):
            self.assert_refused(
                self.npz(examples(*shape)), f"x_train is shaped {(40, *shape)}", "set layout to"
            )
        self.assert_refused(
            self.npz(PLAIN), "dataset.layout: volume needs", "(40, 6)", options="layout: volume"
        )
        self.assert_refused(
            self.npz(examples(3, 5, 6)), "dataset.shape: is for rows of numbers", options="shape: [3, 5, 6]"
        )


class Labels(Arrays):
    def test_every_form(self):
        forms = (
            lambda y: y[:, None].astype(np.uint8),
            lambda y: y.astype(">i2"),
            lambda y: y.astype(np.float16),
            lambda y: np.eye(4)[y],
            lambda y: np.asfortranarray(np.eye(4, dtype=bool)[y]),
            lambda y: y.astype(">U3"),
            lambda y: y[:, None].astype("S"),
        )
        self.assert_same(self.npz(PLAIN), *(self.npz(changed(PLAIN, "y", form)) for form in forms))

    def test_the_users_labels_come_through(self):
        for labels in (["ant", "bee", "été", "猫🐈"], [-1, 5, 300, 2**31 - 1], ["1", "2", "3", str(2**60)]):
            self.assertEqual(self.classes({**WHOLE, "y": np.array(labels)[Y]}), list(map(str, labels)))
        self.assertEqual(self.classes({**WHOLE, "y": np.array([b"a", "é".encode()])[Y % 2]}), ["a", "é"])
        self.assertEqual(self.classes({**WHOLE, "y": Y > 1}), ["0", "1"])

    def test_an_array_of_class_names(self):
        names = ["zebra", "ant", "été", "bee"]
        self.assertEqual(self.classes({**PLAIN, "class_names": names}), names)
        self.assertEqual(
            self.classes({**PLAIN, "Classes": names}, "dataset.class_names=[a,b,c,d]"), list("abcd")
        )
        self.assertEqual(self.classes({**PLAIN, "classes": list("aabb")}), list("0123"))
        self.assertEqual(self.classes({**WHOLE, "y": np.array(names)[Y], "classes": names}), sorted(names))

    def test_bad_labels(self):
        one_hot = np.eye(14)[Y]
        several = holding(one_hot, (17, 9), 1)
        for labels, *parts in (
            (several, "y[17] has several ones", "(40, 14)", "save one of the columns"),
            (np.asfortranarray(several), "y[17] has several ones"),
            (holding(one_hot, 5, 0), "y[5] is all zeros", "drop such rows"),
            (holding(one_hot, (6, 2), 0.9), "y[6] holds 0.9", "argmax"),
            (holding(Y, 3, 1.5), "y[3] is 1.5", "whole numbers"),
            (holding(Y, 4, np.nan), "y[4] is nan", "drop such rows"),
            (holding(Y, 4, np.nan).astype(str), "y[4] is 'nan'", "missing value"),
            (holding(Y, 5, "<NA>", "U4"), "y[5] is '<NA>'", "missing value"),
            (holding(Y, 7, 2**32, np.uint64), "y[7] is 4294967296", ".astype(str)"),
            (holding(Y, 8, "", "U2"), "y[8] is empty"),
            (holding(Y, 9, b"\xe9", "S2"), "y[9] is not UTF-8"),
            (holding(Y, 10, "a\0b", "U3"), "y[10] holds a zero or an invalid character"),
            (holding(Y, 11, "\ud800", "U3"), "y[11] holds a zero or an invalid character"),
            (Y.astype("S5000"), "y holds texts 5000 characters wide, past the limit"),
            (Y.astype(str).astype(object), "y holds Python objects", ".astype(str)"),
            (np.zeros((40, 2, 3)), "y is shaped (40, 2, 3); save one value for each example"),
            (Y[1:], "y is shaped (39,), and x (40, 6)"),
        ):
            path = self.npz({**WHOLE, "y": labels})
            self.assert_refused(path, *parts, f"{path}: ")
        for labels in (np.eye(4)[Y_TEST], Y_TEST.astype(str)):
            self.assert_refused(
                self.npz({**PLAIN, "y_test": labels}), "y_test is (8,", "and y_train is (40,)"
            )


class Keys(Arrays):
    def test_usual_keys_and_options(self):
        usual = (
            "X_train Y_train X_test Y_test",
            "train_x train_y test_x test_y",
            "trainX trainY testX testY",
            "train_images train_labels test_images test_labels",
            "features targets test_features test_targets",
            "x y x_test y_test",
        )
        unnamed = renamed(PLAIN, "arr_0 arr_1 arr_2 arr_3")
        self.assert_same(
            self.npz(PLAIN),
            *(self.npz(renamed(PLAIN, keys)) for keys in usual),
            self.npz(unnamed) + ", x: arr_0, y: ARR_1, x_test: arr_2, y_test: arr_3",
            self.npys(unnamed) + "/arr_0.npy, y: arr_1.npy, x_test: arr_2, y_test: arr_3",
            self.npz({**PLAIN, "x": Y, "y": Y}) + ", x: x_train, y: y_train",
        )
        self.assert_has(self.notes, "arr_0.npy: read with the files beside it: arr_1 (40,), arr_2 (8, 6)")

    def test_without_a_test_part_a_share_is_held_out(self):
        self.assertEqual(self.fresh_rows(SIZES, TEXT, f"dataset.path={self.npz(WHOLE)}"), [(32, 8)])
        self.assert_same(self.npz(WHOLE), self.npz(PLAIN) + ", x_test: ignore")

    def test_tuning_uses_medmnists_validation_part(self):
        arrays = examples(5, 6, dtype=np.uint8)
        arrays = changed(
            {**arrays, "x_val": arrays["x_train"][:12], "y_val": Y[:12]}, "y", lambda y: y[:, None]
        )
        medmnist = self.npz(renamed(arrays, MEDMNIST), np.savez_compressed)
        self.assert_same(medmnist, self.npys(arrays))
        sql = """SELECT DISTINCT role, examples, total FROM runs JOIN tasks ON tasks.run_id = id
            JOIN accuracy ON accuracy.run_id = id ORDER BY role"""
        rows = self.fresh_rows(sql, TEXT + "tune: {optimizer.lr: [0.1, 0.2]}\n", f"dataset.path={medmnist}")
        self.assertEqual(rows, [("final", 40, 8), ("trial", 40, 12)])

    def test_tasks(self):
        tasks = {"task_train": np.arange(40) // 20, "task_test": np.arange(8) // 4}
        self.assert_same(
            self.npz({**PLAIN, **tasks}),
            self.npz({**PLAIN, **changed(renamed(tasks, "t t_test"), "t", lambda t: t.astype(str))}),
            self.npz({**PLAIN, **renamed(tasks, "a b")}) + ", task: a, task_test: b",
        )
        self.assert_has(self.notes, "t is read as the examples' tasks")
        both = self.npz({**PLAIN, **tasks})
        forms = (self.npz(PLAIN), both + ", task: ignore", both, both + ", task_test: ignore")
        plain, left_out, *others = (checksum for checksum, _ in self.results(forms))
        self.assertEqual(left_out, plain)
        self.assertEqual(len({plain, *others}), 3)

    def test_unused_arrays_are_noted(self):
        extra = {"test_a": PLAIN["x_test"], "test_b": Y_TEST, "about": np.array({"a": 1})}
        self.assert_same(self.npz(WHOLE), self.npz({**WHOLE, **extra}))
        self.assert_has(
            self.notes,
            "what looks like a test part is not used: test_a (8, 6), test_b (8,). The options x_test",
            "arrays not used: about ()",
        )

    def test_unclear_keys(self):
        x = PLAIN["x_train"]
        for arrays, options, *parts in (
            (renamed(WHOLE, "arr_0 arr_1"), "", "the options x and y", "arr_0 (40, 6), arr_1 (40,)"),
            ({**WHOLE, "images": x}, "", "both x and images could be the training inputs", "option x."),
            ({**WHOLE, "X": x}, "", "both x and X"),
            ({"x": x, "kind": Y}, "", "no training labels to go with x", "option y.", "kind (40,)"),
            ({**WHOLE, "x_test": x}, "", "no test labels to go with x_test", "option y_test."),
            ({**WHOLE, "y_val": Y}, "", "no validation inputs to go with y_val", "option x_validation."),
            ({**PLAIN, "task_test": Y_TEST}, "", "no training tasks to go with task_test"),
            (
                {**WHOLE, "task": Y, "x_val": x, "y_val": Y},
                "",
                "no validation tasks",
                "option task_validation.",
            ),
            ({**PLAIN, "coarse": Y // 2}, "y: coarse", "y_test may belong to y_train and not to coarse"),
            (WHOLE, "y: z", "dataset.y: there is no array 'z'", "x (40, 6), y (40,)"),
        ):
            self.assert_refused(self.npz(arrays), *parts, options=options)
        alone = self.npys({"a": x}) + "/a.npy"
        self.assert_refused(alone, "no training labels", "an .npy file in the same folder")
        self.assert_refused(alone, "dataset.x: path names the inputs already", options="x: a")


class Files(Arrays):
    def test_a_file_of_another_kind(self):
        for content, cause in (
            (b"", "it is empty"),
            (pickle.dumps(PLAIN), "it looks like a Python pickle"),
            (b"\x89HDF\r\n\x1a\n", "it is an HDF5 file"),
            (b"\n<!DOCTYPE html>", "it looks like a web page"),
            (b"1,2,3\n", "its first bytes are wrong"),
            (zipped([("archive/data.pkl", b"")]), "is a PyTorch file"),
            (zipped([]), "holds no arrays"),
        ):
            self.assert_refused(self.write("own.npz", content), cause, "own.npz: ")

    def test_a_damaged_npz(self):
        arrays = examples(600)
        stored = (self.folder / self.npz(arrays)).read_bytes()
        packed = (self.folder / self.npz(arrays, np.savez_compressed)).read_bytes()
        x, y = ("x.npy", npy(WHOLE["x"])), ("y.npy", npy(Y))
        huge = zipped([x, y]).replace(
            struct.pack("<2I", *[len(x[1])] * 2), struct.pack("<2I", *[1 << 30] * 2)
        )
        for content, *parts in (
            (stored[:90001] + b"\1" + stored[90002:], "x_train.npy is damaged", "CRC"),
            (packed[:9000] + bytes(8) + packed[9008:], "x_train.npy is damaged"),
            (stored[: stored.index(b"x_test.npy") - 30], "the ZIP file is damaged (it is cut short"),
            (packed[:-1], "it is cut short"),
            (zipped([("x.npy", x[1][:-1]), y]), "x is cut short: its 959 bytes are too few for (40, 6)"),
            (zipped([("x.npy", x[1] + b"\0"), y]), "x has more data than its shape"),
            (zipped([x, y, y]), "two arrays are called y"),
            (huge, "x.npy claims 1073741824 bytes"),
            (zipped((f"a{i}.npy", b"") for i in range(1001)), "more than 1000 arrays"),
        ):
            self.assert_refused(self.write("own.npz", content), *parts, "own.npz: ")

    def test_a_damaged_npy(self):
        folder, good = self.npys(WHOLE), npy(WHOLE["x"])
        for content, cause in (
            (b"text", "is not in NumPy's format"),
            (good[:9], "is cut short: it ends inside its header"),
            (good[:100], "is cut short: it ends inside its header"),
            (good[:-1], "is cut short: its 959 bytes"),
            (good + good, "has more data than its shape (40, 6) holds"),
            (good[:6] + b"\4" + good[7:], "is in version 4.0"),
            (
                good[:6] + b"\2\0\xff\xff\xff\xff" + good[12:],
                "has a header of 4294967307 bytes, past the limit",
            ),
            (good.replace(b"False", b"Maybe"), "has a damaged header"),
            (good.replace(b"(40, 6)", b"(40  6)"), "has a damaged header"),
            (with_header("{'descr': '<f4', 'shape': (1,)}", bytes(4)), "has a damaged header"),
            (claiming((40, -6)), "has a damaged header"),
            (claiming((2**32, 2**32)), "is cut short: its 0 bytes"),
            (claiming((40,), "<f16"), "holds long doubles"),
        ):
            self.write(folder + "/x.npy", content)
            self.assert_refused(folder, f"{folder}/x.npy: x {cause}")

    def test_the_limits_are_checked_before_anything_is_read(self):
        folder = self.npys({"y": Y[:2]})
        np.lib.format.open_memmap(self.folder / folder / "x.npy", "w+", np.int8, (2, 2**24 + 1))
        self.assert_refused(folder, "2 examples of 16777217 values are past the limits")

    def test_a_fallback_covers_missing_data_and_not_damaged_data(self):
        self.assert_refused("own.npz", "cannot open", "own.npz: No such file")
        sql = "SELECT dataset FROM runs"
        self.assertEqual(self.fresh_rows(sql, TEXT, "dataset.fallback=synthetic"), [("synthetic",)])
        self.assert_refused(self.write("own.npz", b"damaged"), "is neither", options="fallback: synthetic")


class Memory(Arrays):
    def while_training(self, path):
        """The program's mappings, and its peak memory in bytes, once it has loaded the data."""
        db = self.name() + ".db"
        words = (f"dataset.path={path}", "train.steps=100000000", "--db", db, "--threads", 1)
        process = self.start(self.write("e.yaml", TEXT), *words)
        self.wait_until((self.folder / db).exists, process)
        maps, status = (Path(f"/proc/{process.pid}/{name}").read_text() for name in ("maps", "status"))
        process.kill()
        return maps, int(status.split("VmHWM:")[1].split()[0]) * 1024

    def test_files_in_the_stored_form_are_mapped(self):
        for arrays, is_mapped in (
            (examples(1, 5, 6, dtype=np.uint8), True),
            (PLAIN, True),
            (examples(3, 5, 6), False),
            (changed(PLAIN, "x_test", np.float64), False),
        ):
            folder = self.npys(arrays)
            maps, _ = self.while_training(folder)
            files = {
                Path(line.split()[-1]).name: line.split()[1] for line in maps.splitlines() if ".npy" in line
            }
            self.assertEqual(files, {"x_train.npy": "r--p", "x_test.npy": "r--p"} if is_mapped else {})

    def test_an_npz_takes_the_room_of_one_copy(self):
        x = np.zeros((8000, 3, 32, 32), np.uint8, order="F")
        _, least = self.while_training(self.npz({"x": x[:40], "y": Y}))
        _, peak = self.while_training(self.npz({"x": x, "y": np.resize(Y, len(x))}))
        self.assertLess(peak - least, 1.5 * x.nbytes)


if __name__ == "__main__":
    unittest.main()
