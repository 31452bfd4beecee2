"""A Learner among scikit-learn's tools."""

import pickle

import numpy as np
import pandas as pd
from sklearn import base, datasets, exceptions, model_selection, pipeline, preprocessing
from sklearn.utils.validation import check_is_fitted
from support import Case, blobs, small

import clrun


class Conventions(Case):
    def test_the_defaults_learn_small_raw_datasets(self):
        for load in (datasets.load_iris, datasets.load_wine, datasets.load_digits):
            x, x_test, y, y_test = model_selection.train_test_split(*load(return_X_y=True), random_state=0)
            with self.subTest(load.__name__):
                self.assertGreater(clrun.Learner(threads=1).fit(x, y).score(x_test, y_test), 0.9)

    def test_the_defaults_remember(self):
        x, x_test, y, y_test = model_selection.train_test_split(
            *datasets.load_digits(return_X_y=True), random_state=0
        )
        learner = clrun.Learner(threads=1)
        for task in range(3):
            learner.partial_fit(x[y % 3 == task], y[y % 3 == task])
        self.assertGreater(learner.score(x_test, y_test), 0.9)

    def test_nested_parameters(self):
        strategy = {"name": "replay", "buffer": {"size": 50}}
        learner = clrun.Learner(strategy).set_params(
            strategy__buffer__size=9, optimizer__lr=0.01, train__batch=4
        )
        self.assertEqual(strategy["buffer"], {"size": 50})
        self.assertEqual(learner.get_params()["strategy__buffer__size"], 9)
        self.assertEqual(learner.optimizer, {"name": "adam", "lr": 0.01})
        self.assertEqual(learner.train, {"epochs": 50, "batch": 4})
        self.assertEqual(clrun.Learner().set_params(train__steps=3).train, {"steps": 3})
        stack = clrun.Learner().set_params(strategy__replay__batch=4, strategy=["replay", "ewc"])
        self.assertEqual(repr(stack), "Learner(strategy=[{'name': 'replay', 'batch': 4}, 'ewc'])")
        with self.assertRaisesRegex(ValueError, "Invalid parameter 'lr'"):
            learner.set_params(lr=1)

    def test_a_dict_keeps_the_defaults_that_it_does_not_name(self):
        x, y = blobs([0, 1])
        brief = small(optimizer={"lr": 0.01}, train={"batch": 64})
        whole = small(optimizer={"name": "adam", "lr": 0.01}, train={"epochs": 50, "batch": 64})
        self.assert_same(brief.fit(x, y).decision_function(x), whole.fit(x, y).decision_function(x))

    def test_a_clone_is_unfitted(self):
        learner = small().fit(*blobs([0, 1]))
        check_is_fitted(learner)
        clone = base.clone(learner)
        self.assertTrue(base.is_classifier(clone))
        self.assertEqual(clone.get_params(), learner.get_params())
        self.assertFalse(hasattr(clone, "classes_"))
        with self.assertRaises(exceptions.NotFittedError):
            check_is_fitted(clone)
        with self.assertRaises(exceptions.NotFittedError) as caught:
            clone.predict([[0] * 8])
        self.assertIsInstance(pickle.loads(pickle.dumps(caught.exception)), clrun.NotFittedError)

    def test_a_column_of_labels_is_taken_with_the_usual_warning(self):
        x, y = blobs([0, 1])
        with self.assertWarnsRegex(exceptions.DataConversionWarning, "A column-vector y") as caught:
            learner = small().fit(x, y[:, None])
        self.assertEqual(caught.filename, __file__)
        self.assert_same(learner.decision_function(x), small().fit(x, y).decision_function(x))

    def test_a_pipeline_of_data_frames(self):
        x, y = blobs([0, 1])
        table = pd.DataFrame(x, index=range(100, 160), columns=list("abcdefgh"))
        steps = pipeline.make_pipeline(preprocessing.MinMaxScaler(), small()).set_output(transform="pandas")
        steps = base.clone(steps).fit(table, y)
        features = steps.transform(table)
        self.assert_same(features.index, table.index)
        self.assert_same(features.columns, steps.get_feature_names_out())
        self.assert_same(
            features, steps[-1].set_output(transform="default").transform(steps[0].transform(table))
        )

    def test_a_search_over_a_pipeline_in_other_processes(self):
        x, y = blobs(["no", "yes"])
        steps = pipeline.make_pipeline(preprocessing.MinMaxScaler(), small())
        grid = {"learner__optimizer__lr": np.array([1e-9, 0.1])}
        search = model_selection.GridSearchCV(steps, grid, scoring="neg_log_loss", cv=2, n_jobs=2).fit(x, y)
        self.assertEqual(search.best_params_, {"learner__optimizer__lr": 0.1})
        self.assert_same(search.predict(x), y)
        self.assert_same(search.decision_function(x) > 0, y == "yes")
