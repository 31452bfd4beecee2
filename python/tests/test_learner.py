"""What a Learner takes, learns and saves."""

import copy
import io
import pickle
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse
from support import SMALL, TRAIN, Case, blobs, small, visits

import clrun


def copies(learner):
    learner.save("saved.learner")
    loaded = clrun.Learner.load("saved.learner", threads=1)
    return [loaded, pickle.loads(pickle.dumps(learner)), copy.deepcopy(learner)]


def quietly(function, *arguments):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", clrun.ClrunWarning)
        return function(*arguments)


class Learning(Case):
    def test_later_tasks_bring_classes(self):
        x, y = blobs(["pear", "plum", "apple", "fig"])
        first = np.isin(y, ["pear", "plum"])
        learner = small().partial_fit(x[first], y[first]).partial_fit(x[~first], y[~first])
        self.assertEqual(learner.classes_.tolist(), ["apple", "fig", "pear", "plum"])
        self.assertEqual((learner.n_tasks_, learner.n_features_in_), (2, 8))
        self.assertGreater(learner.score(x, y), 0.95)
        chances, scores = learner.predict_proba(x), learner.decision_function(x)
        self.assert_same(learner.classes_[chances.argmax(1)], learner.predict(x))
        np.testing.assert_allclose(chances, np.exp(scores) / np.exp(scores).sum(1, keepdims=True), atol=1e-5)
        self.assertEqual(learner.transform(x).shape, (120, 16))
        self.assertEqual(learner.predict_proba(x[:0]).shape, (0, 4))
        self.assertEqual(learner.fit(x[first], y[first]).classes_.tolist(), ["pear", "plum"])

    def test_it_reaches_a_runs_bits(self):
        x, y = blobs(range(4))
        settings = {
            **SMALL,
            "train": TRAIN,
            "strategy": "replay",
            "scenario": {"name": "given", "setting": "class"},
        }
        dataset = {"x": x, "y": y, "task": y // 2, "x_test": x, "y_test": y, "task_test": y // 2}
        ran = clrun.run({**settings, "dataset": dataset}, quiet=True).learner(quiet=True)
        learner = small(standardize=False)
        for task in range(2):
            learner.partial_fit(x[y // 2 == task], y[y // 2 == task])
        self.assert_same(learner.decision_function(x), ran.decision_function(x))

    def test_declared_classes(self):
        x, y = blobs([2, 7])
        learner = small().partial_fit(x, y, classes=[7, 5, 2])
        for each in [learner, *copies(learner)]:
            self.assertEqual(each.classes_.tolist(), [2, 5, 7])
            self.assert_same(each.predict_proba(x)[:, 1], 0)
            self.assert_same(each.predict(x), y)
        with self.assertRaisesRegex(ValueError, "label 7, which is not in `classes`"):
            learner.partial_fit(x, y, classes=[2, 5])

    def test_the_task_setting(self):
        x, y = blobs(["b", "c"])
        swapped = np.where(y == "b", "c", "a")
        learner = small(setting="task").partial_fit(x, y).partial_fit(x, swapped)
        for each in [learner, *copies(learner)]:
            self.assertEqual(each.classes_.tolist(), ["a", "b", "c"])
            self.assertEqual((each.score(x, y, task=1), each.score(x, swapped, task=2)), (1, 1))
            self.assert_same(each.predict_proba(x, task=2)[:, 1], 0)
        for task in (None, 3):
            with self.assertRaisesRegex(clrun.InputError, "task"):
                learner.predict(x, task)

    def test_a_failure_leaves_it_as_it_was(self):
        x, y = blobs([0, 1])
        learner = small(standardize=False).fit(x, y)
        before = learner.decision_function(x)
        with self.assertRaises(clrun.DivergedError):
            learner.partial_fit(x * 1e30, y + 2)
        for method in (learner.fit, learner.partial_fit):
            with self.assertRaises(clrun.InputError):
                method(x * np.inf, y + 2)
        self.assertEqual((learner.classes_.tolist(), learner.n_tasks_), ([0, 1], 1))
        self.assert_same(learner.decision_function(x), before)

    def test_bad_settings(self):
        for parameters, message in [
            ({"strategy": "repaly"}, "replay"),
            ({"strategy": "joint"}, "joint"),
            ({"seed": 2**32}, "seed"),
            ({"device": "tpu"}, "tpu"),
            ({"model": object()}, "not a object"),
        ]:
            with self.subTest(message), self.assertRaisesRegex(clrun.InputError, message):
                small(**parameters).fit(*blobs([0, 1]))

    def test_settings_cannot_change_between_tasks(self):
        learner = small().fit(*blobs([0, 1])).set_params(optimizer__lr=0.01)
        with self.assertRaisesRegex(clrun.InputError, "optimizer has changed"):
            learner.partial_fit(*blobs([0, 1]))


class Labels(Case):
    def test_they_keep_their_type(self):
        for labels in [
            np.array([10, -3, 9]),
            np.array([200, 7, 1], np.uint8),
            np.array([2**62 + 1, 2**62, 0]),
            np.array([2.0, 1.0, 10.0]),
            np.array([True, False]),
            np.array(["10", "9", "007"]),
            np.array(["1.0", "1", "+1"]),
            np.array(["Cat", "cat", " cat", "cafe\u0301", "a\xa0b", "nan"]),
        ]:
            x, y = blobs(labels)
            learner = small().fit(x, y)
            for each in [learner, *copies(learner)]:
                with self.subTest(labels=labels):
                    self.assert_same(each.classes_, np.sort(labels))
                    self.assertEqual((each.classes_.dtype, each.predict(x).dtype), (labels.dtype,) * 2)
                    self.assert_same(each.predict(x), y)

    def test_a_later_label_may_need_a_wider_type(self):
        x, y = blobs(np.array([1, 2], np.int8))
        self.assertEqual(
            small().fit(x, y).partial_fit(x, y.astype(int) * 300).classes_.tolist(), [1, 2, 300, 600]
        )

    def test_bad_ones(self):
        x, _ = blobs([0, 1], 1)
        learner = small().fit(x, [0, 1])
        for y, message in [
            (["0", "1"], "Mix of label"),
            ([0.5, 1], "continuous"),
            ([0, np.nan], "row 2"),
            (["a", np.nan], "row 2"),
            (pd.Series([1, None], dtype=object), "row 2"),
            ([[0, 1], [1, 0]], "one label for each row"),
            ([0], "2 rows and y has 1"),
        ]:
            with self.subTest(message), self.assertRaisesRegex(clrun.InputError, message):
                learner.partial_fit(x, y)
        with self.assertRaisesRegex(clrun.InputError, "Mix of label"):
            learner.score(x, ["0", "1"])
        for y, message in [
            (["a\0b", "a"], "NUL"),
            (["café", "cafe\u0301"], "one class"),
            (["", "a"], "empty"),
        ]:
            with self.subTest(message), self.assertRaisesRegex(clrun.InputError, message):
                small().fit(x, y)


class Inputs(Case):
    def test_every_form_of_an_array_gives_the_same_bits(self):
        x, y = blobs([0, 1])
        x = np.abs(x * 10).round()
        wanted = small().fit(x, y).decision_function(x)
        frozen = x.copy()
        frozen.flags.writeable = False
        forms = [x.tolist(), np.asfortranarray(x), np.repeat(x, 2, 1)[:, ::2], frozen, pd.DataFrame(x)]
        forms += [x.astype(kind) for kind in (">f4", np.float16, float, int, np.uint8, object)]
        for i, form in enumerate([*forms, pd.DataFrame(x).astype("Int64")]):
            with self.subTest(i):
                self.assert_same(small().fit(form, list(y)).decision_function(x), wanted)
                self.assert_same(small().fit(x, y).decision_function(form), wanted)

    def test_bad_arrays(self):
        x, y = blobs([0, 1])
        learner = small().fit(x, y)
        for bad, message in [
            (x[0], "Reshape your data"),
            (x[:, :7], "7 features, but Learner is expecting 8"),
            (scipy.sparse.csr_matrix(x), "toarray"),
            (x * 1j, "Complex"),
            ([["a"] * 8], "Text needs a DataFrame"),
        ]:
            with self.subTest(message), self.assertRaisesRegex(clrun.InputError, message):
                learner.predict(bad)

    def test_images(self):
        y = np.arange(60) % 3
        images = np.random.default_rng(0).integers(60, size=(60, 8, 8, 3), dtype=np.uint8)
        images[np.arange(60), :, :, y] += 190
        # Under a falling rate, the stored batch statistics catch up with the weights.
        settings = {"model": {"name": "resnet18", "width": 4}, "train": {"epochs": 15, "batch": 12}}
        settings["optimizer"] = {"name": "sgd", "lr": 0.05, "schedule": "cosine"}
        learner = small(**settings).fit(images, y)
        self.assertEqual((learner.score(images, y), learner.n_features_in_), (1, 192))
        for same in (images.transpose(0, 3, 1, 2), images.tolist()):
            self.assert_same(learner.decision_function(same), learner.decision_function(images))
        scaled = small(**settings).fit(images / 255, y)
        self.assertEqual(scaled.score(images / 255, y), 1)
        for each, other in ((learner, images / 255), (scaled, images)):
            with self.assertRaisesRegex(clrun.InputError, "8-bit pixels"):
                each.predict(other)

    def test_a_table_as_it_is(self):
        table, later = visits(), visits(seed=1)
        with self.assertWarns(clrun.ClrunWarning) as caught:
            learner = clrun.Learner(threads=1).fit(table.drop(columns="kind"), table["kind"])
        self.assertIn("remark", " ".join(str(each.message) for each in caught.warnings))
        self.assertEqual(
            {"id", "door", "minutes", "remark"} & set(learner.feature_names_in_), {"door", "minutes"}
        )
        for each in [learner, *copies(learner)]:
            self.assertGreater(each.score(later.iloc[:, ::-1], later["kind"]), 0.95)
        row = {"day": "2024-02-01", "door": "süd", "minutes": None}
        self.assertEqual(learner.predict([row]).tolist(), ["post"])
        with self.assertWarnsRegex(clrun.ClrunWarning, "west"):
            learner.predict([{**row, "door": "west"}])
        with self.assertRaisesRegex(clrun.InputError, "door"):
            learner.predict(later.drop(columns="door"))
        for bad, message in [
            (row, r"\[X\] for one row"),
            (later.iloc[0], "iloc"),
            (later.to_numpy(), "DataFrame"),
        ]:
            with self.subTest(message), self.assertRaisesRegex(clrun.InputError, message):
                learner.predict(bad)

    def test_advice_on_a_column_is_for_a_data_frame(self):
        for cells, advice in [
            (["1", "2", "3", "tbd"], "astype"),
            (["1.5 kg", "2.5 kg", "3 kg", "4 kg"], "astype"),
            (["1,5", "2,5", "1,5", "2,5"], "astype"),
            (["01/02/2024", "02/03/2024"] * 2, "to_datetime"),
        ]:
            table, y = pd.DataFrame({"cells": cells * 5}), [0, 1] * 10
            with (
                self.subTest(cells[0]),
                self.assertRaisesRegex(clrun.InputError, f"^[^`]*cells[^`]*{advice}"),
            ):
                small().fit(table, y)
            self.assertEqual(small().fit(table.astype("category"), y).n_features_in_, 1)

    def test_columns_of_numbers_are_matched_by_name(self):
        x, y = blobs([0, 1])
        table = pd.DataFrame(x.round(2).astype(float), columns=list("abcdefgh"))
        table.iloc[3] = np.nan
        learner = small().fit(table, y)
        self.assertEqual(learner.feature_names_in_.tolist(), list("abcdefgh"))
        wanted = learner.decision_function(table.to_numpy())
        for same in (table, table.iloc[:, ::-1], table.assign(more="text")):
            self.assert_same(quietly(learner.decision_function, same), wanted)
        self.assertFalse(hasattr(small().fit(x, y), "feature_names_in_"))

    def test_a_categorical_column_is_no_quantity(self):
        codes = np.arange(90) % 3
        table = pd.DataFrame({"code": pd.Categorical(codes)})
        linear = small(model={"name": "mlp", "hidden": []})
        self.assertEqual(linear.fit(table, codes == 1).score(table, codes == 1), 1)


class Files(Case):
    def test_a_copy_goes_on_as_the_original_does(self):
        x, y = blobs(range(4))
        learner = small(optimizer="adam", seed=3).fit(x[y < 2], y[y < 2])
        others = copies(learner)
        wanted = learner.partial_fit(x[y >= 2], y[y >= 2]).decision_function(x)
        for other in others:
            self.assertEqual((other.get_params(), other.n_tasks_), (learner.get_params(), 1))
            self.assert_same(other.partial_fit(x[y >= 2], y[y >= 2]).decision_function(x), wanted)

    def test_an_unfitted_one(self):
        learner = pickle.loads(pickle.dumps(copy.deepcopy(small(seed=4))))
        self.assertEqual(learner.get_params(), small(seed=4).get_params())
        with self.assertRaises(clrun.NotFittedError):
            learner.save("none.learner")

    def test_the_command_reads_ours(self):
        x, y = blobs([5, 10, 15, 20])
        table = pd.DataFrame(x.astype(float).round(2), columns=list("abcdefgh"))
        learner = small().fit(table[y < 15], y[y < 15])
        learner.save("ours.learner")
        table[y >= 15].assign(label=y[y >= 15]).to_csv("more.csv", index=False)
        self.command("learn", "ours.learner", "more.csv")
        learner.partial_fit(table[y >= 15], y[y >= 15])
        loaded = clrun.Learner.load("ours.learner")
        self.assertEqual(loaded.classes_.tolist(), [5, 10, 15, 20])
        self.assert_same(loaded.decision_function(table), learner.decision_function(table))
        table.to_csv("all.csv", index=False)
        predicted = pd.read_csv(io.StringIO(self.command("predict", "ours.learner", "all.csv")))
        self.assert_same(predicted["prediction"], learner.predict(table))

    def test_we_read_the_commands(self):
        for labels in ([9, 10, -1], ["a", "10", "9"], ["07", "7", "b"], [True, False]):
            x, y = blobs(labels)
            table = pd.DataFrame(x, columns=list("abcdefgh"))
            dataset = {"data": table.assign(label=y)}
            experiment = {**SMALL, "train": TRAIN, "dataset": dataset, "scenario": {"tasks": 1}}
            learner = clrun.run(experiment, quiet=True).learner(quiet=True)
            with self.subTest(labels=labels):
                self.assertEqual(repr(learner.classes_.tolist()), repr(sorted(labels)))
                self.assert_same(learner.partial_fit(table, y).predict(table), y)
                self.assertEqual(len(learner.classes_), len(labels))
        self.assertEqual((learner.model["hidden"], learner.standardize), ([16], True))
        self.assertEqual(clrun.Learner(**learner.get_params(False)).fit(x, y).score(x, y), 1)

    def test_a_module_must_be_named_again(self):
        self.command("new", "steady")
        x, y = blobs([0, 1])
        learner = small(strategy="steady", modules="steady.c").fit(x, y)
        learner.save("steady.learner")
        with self.assertRaisesRegex(clrun.InputError, "steady"):
            clrun.Learner.load("steady.learner")
        for other in (
            clrun.Learner.load("steady.learner", modules=[Path("steady.c")]),
            copy.deepcopy(learner),
        ):
            self.assert_same(other.decision_function(x), learner.decision_function(x))

    def test_bad_files(self):
        learner = small().fit(*blobs([0, 1]))
        learner.save("cut.learner")
        Path("cut.learner").write_bytes(Path("cut.learner").read_bytes()[:-9])
        for name in ("cut.learner", "absent.learner"):
            with self.assertRaisesRegex(clrun.InputError, name):
                clrun.Learner.load(name)
        with self.assertRaisesRegex(clrun.Error, "cut.learner/within"):
            learner.save("cut.learner/within")
