"""The `after_test` hook: its measures reach `metrics`, and its test data cannot reach training."""

import signal
import unittest

from support import TINY, Case

# Stops the run at the STOP_AT-th test of this process.
MODULE = """\
#include <clr/strategy.h>
#include <signal.h>
#include <stdlib.h>
#define FIELDS(OPTION, STATE) OPTION(buffer, buffer, "kept") STATE(integer, count) STATE(tensor, kept)
CLR_DECLARE(FIELDS);
static int tests;
static void loss(clr_self *self, clr_step *step)
{{
    {loss};
}}
static void measure(clr_self *self, clr_task *task, const clr_test *test)
{{
    if (++tests == atoi(getenv("STOP_AT") ? getenv("STOP_AT") : "0"))
        raise(SIGTERM);
    clr_log_metric(task, "right", clr_dot(clr_winners(test->scores), clr_one_hot(test->examples)));
    clr_log_metric(task, "tested", clr_full(test->scores, 1, 1, test->task));
    {measure};
}}
CLR_STRATEGY(judge, .settings = CLR_IN_CLASS, .loss = loss, .after_test = measure);
"""
EXPERIMENT = TINY + "modules: [judge.c]\nstrategy: judge\nevaluate: {every: 2, batch: 7}\n"
METRICS = "SELECT task, step, name, value FROM metrics ORDER BY rowid"
STEPS = 5  # of a task


class AfterTest(Case):
    def write_module(self, measure="", loss=""):
        self.write("judge.c", MODULE.format(measure=measure, loss=loss))

    def test_each_test_is_measured_once_and_training_is_the_same(self):
        self.write_module()
        for when in ("task", "final"):
            db = f"{when}.db"
            self.run_text(EXPERIMENT, f"evaluate.when={when}", "--db", db)
            tests = self.rows(
                f"SELECT task, after_task * {STEPS}, correct FROM accuracy"
                " UNION SELECT task, step, correct FROM anytime",
                db=db,
            )
            measured = self.rows("SELECT task, step, value FROM metrics WHERE name = 'right'", db=db)
            self.assertEqual(sorted(measured), sorted(tests))
            self.assertEqual(
                self.column("SELECT DISTINCT value - task FROM metrics WHERE name = 'tested'", db=db), [0]
            )
        self.run_text(TINY)
        for sql in ("SELECT weights_hash FROM runs", "SELECT step, value FROM metrics WHERE name = 'loss'"):
            self.assertEqual(self.rows(sql), self.rows(sql, db="task.db"))

    def test_a_resumed_run_has_the_same_rows(self):
        self.write_module()
        self.run_text(EXPERIMENT, "--db", "unbroken.db")
        self.env["STOP_AT"] = "4"
        for _ in range(3):
            self.run_text(EXPERIMENT, status=-signal.SIGTERM)
        del self.env["STOP_AT"]
        self.assert_has(self.run_text(EXPERIMENT).stderr, "resuming")
        self.assertEqual(self.rows(METRICS), self.rows(METRICS, db="unbroken.db"))

    def test_it_may_change_nothing(self):
        for statement, cause in [
            ("self->count++", "changed a STATE field"),
            ("clr_keep(&self->kept, clr_inputs(test->examples))", "changed a STATE field"),
            ("clr_set_rows(clr_weights(task), 0, clr_scale(clr_weights(task), 0.5))", "changed weights"),
            ("clr_buffer_sample(self->buffer, 2)", "drew from a buffer"),
        ]:
            self.write_module(statement)
            self.assert_has(self.run_text(EXPERIMENT, status=1).stderr, "judge, in `after_test`", cause)
        self.assertRegex(self.clrun("check", "judge.c", status=1).stdout, "runs +FAILED.*drew from a buffer")

    def test_check_finds_a_leak_through_a_static_variable(self):
        self.write_module()
        self.assert_has(self.clrun("check", "judge.c").stdout, "All passed.")
        self.write_module(loss='clr_add_loss(step, "leak", tests * 1e-3, clr_mean(clr_step_logits(step)))')
        report = self.clrun("check", "judge.c", status=1).stdout
        self.assertRegex(report, "extra evaluation changes nothing +FAILED.*`after_test`")


if __name__ == "__main__":
    unittest.main()
