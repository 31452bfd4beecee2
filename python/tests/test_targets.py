"""The objectives regression and multi_label."""

import pickle
import re
import warnings

import numpy as np
import pandas as pd
from sklearn import base, datasets, metrics, model_selection
from support import SOURCE, Case, small, visits

import clrun

QUICK = {"optimizer": {"name": "adam", "lr": 0.01}, "train": {"epochs": 30, "batch": 16}}


def houses(rows=120):
    x = pd.DataFrame(np.random.default_rng(rows).normal(size=(rows, 2)), columns=["area", "age"])
    return x, pd.DataFrame({"price": 4e5 + 9e4 * x.area, "wear": x.age / 1000})


class Learners(Case):
    def test_the_defaults_learn_a_raw_regression(self):
        x, x_test, y, y_test = model_selection.train_test_split(
            *datasets.load_diabetes(return_X_y=True), random_state=1
        )
        learner = clrun.Learner(objective="regression", threads=1).fit(x, y)
        self.assertTrue(base.is_regressor(learner))
        self.assertFalse(hasattr(learner, "classes_"))
        self.assertAlmostEqual(
            learner.score(x_test, y_test), metrics.r2_score(y_test, learner.predict(x_test))
        )
        self.assertGreater(learner.score(x_test, y_test), 0.3)

    def test_several_targets_go_by_name_and_may_have_gaps(self):
        x, y = houses()
        gappy = y.astype("Float64").mask(np.arange(240).reshape(120, 2) % 5 == 0)
        with self.assertWarnsRegex(clrun.ClrunWarning, "missing targets"):
            learner = small(objective="regression", **QUICK).partial_fit(x[:60], gappy[:60])
        learner.save("a.learner")
        loaded = clrun.Learner.load("a.learner").partial_fit(x[60:], y[60:])
        learner.partial_fit(x[60:], y[["wear", "price"]][60:])
        self.assert_same(pickle.loads(pickle.dumps(loaded)).predict(x), learner.predict(x))
        self.assert_same(loaded.target_names_, ["price", "wear"])
        self.assertGreater(learner.score(*houses(50)), 0.95)
        x.to_csv("x.csv", index=False)
        self.command("predict", "a.learner", "x.csv", "-o", "y.csv")
        np.testing.assert_allclose(
            pd.read_csv("y.csv").iloc[:, 1:], clrun.Learner.load("a.learner").predict(x), rtol=1e-5
        )

    def test_a_regression_has_no_methods_of_a_classifier(self):
        for name in "predict_proba", "decision_function":
            self.assertFalse(hasattr(small(objective="regression"), name))
            self.assertTrue(hasattr(small(objective="multi_label"), name))

    def test_names_with_other_forms_of_their_letters(self):
        x, y = houses()
        x.columns, y.columns = ["floor\xa0area", "a\u0302ge"], ["sale\xa0price", "usure\u0301"]
        learner = small(objective="regression").fit(x, y).partial_fit(x, y.iloc[:, ::-1])
        self.assertEqual(list(learner.target_names_), ["sale price", "usur\xe9"])
        self.assertGreater(learner.score(x, y), 0.9)

    def test_one_row_at_a_time(self):
        x, y = houses(400)
        learner = small(
            objective="regression", optimizer=QUICK["optimizer"], train={"epochs": 1}, standardize=False
        )
        for row, price in zip(x.to_numpy(), y.price):
            learner.partial_fit([row], [price])
        self.assertGreater(learner.score(x.to_numpy(), y.price), 0.9)

    def test_a_task_that_fails_leaves_it_as_it_was(self):
        x, y = houses()
        learner = small(objective="regression").fit(x, y).partial_fit(x, y)
        before = learner.predict(x)
        for targets, message in (
            (y.price, "1 targets"),
            (y * np.inf, "not a finite"),
            (y.add_suffix("s"), "prices"),
        ):
            with self.assertRaisesRegex(clrun.InputError, message):
                learner.partial_fit(x, targets)
        with self.assertRaises(clrun.DivergedError):
            learner.partial_fit(x, y * 1e9)
        self.assert_same(learner.predict(x), before)

    def test_labels_of_a_table_with_text(self):
        table = visits()
        x, y = (
            table[["door", "minutes"]],
            pd.DataFrame({"guest": table.kind == "guest", "not post": table.kind != "post"}),
        )
        warnings.simplefilter("ignore", clrun.ClrunWarning)
        learner = small(objective="multi_label", **QUICK).fit(x, y)
        self.assert_same(learner.predict(x), y)
        self.assert_same(learner.predict_proba(x) > 0.5, learner.decision_function(x) > 0)
        self.assertEqual(learner.score(x, y), 1)
        with self.assertRaisesRegex(clrun.InputError, "neither 0 nor 1"):
            learner.partial_fit(x, 2 * y)
        with self.assertRaisesRegex(clrun.InputError, "icarl is for classes"):
            small(objective="multi_label", strategy="icarl").fit(x, y)


class Runs(Case):
    def test_arrays_and_data_frames_give_the_same_results(self):
        (x, y), (x_test, y_test) = houses(), houses(50)
        settings = {"scenario": {"tasks": 2}, "model": {"name": "mlp", "hidden": [16]}, **QUICK}
        warnings.simplefilter("ignore", clrun.ClrunWarning)
        scores = []
        for form in (np.asarray, pd.DataFrame):
            dataset = {"x": form(x), "y": y, "x_test": form(x_test), "y_test": y_test[["wear", "price"]]}
            dataset.update(objective="regression", standardize=True)
            results = clrun.run({"dataset": dataset, **settings}, threads=1, quiet=True)
            scores.append(results.summary.r2[0])
        self.assertAlmostEqual(*scores, places=4)
        self.assertAlmostEqual(results.learner().score(x_test, y_test), scores[1], places=5)
        self.assertEqual(results.measures.rmse.iloc[-1], results.summary.rmse[0])
        self.assertEqual(set(results.table().metric), {"rmse"})
        self.assertIn("rmse", repr(results))

    def test_the_manual(self):
        page, names = (SOURCE / "docs/objectives.md").read_text(), {}
        for block in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
            exec(block, names)
        self.assertGreater(names["learner"].score(names["x"], names["y"]), 0.4)
