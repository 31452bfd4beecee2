"""Checkpoints: a run that is stopped goes on to the same bits and rows, and has one process at a time."""

import filecmp
import os
import re
import signal
import unittest

from support import TINY, Case, table_row

# Raises a signal at the STOP_AT-th step or test batch of this process, or waits there for the file `go`.
STOPPER = """\
#include <clr/strategy.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#define FIELDS(OPTION, STATE)
CLR_DECLARE(FIELDS);
static void count(void)
{
    static int events;
    if (!getenv("STOP_AT") || ++events != atoi(getenv("STOP_AT")))
        return;
    if (atoi(getenv("STOP_WITH")) == SIGKILL)
        kill(getppid(), SIGKILL);
    raise(atoi(getenv("STOP_WITH")));
    fclose(fopen("stopped", "w"));
    while (!atoi(getenv("STOP_WITH")) && access("go", F_OK) != 0)
        usleep(10000);
}
static void after_step(clr_self *self, clr_step *step) { count(); }
static clr_tensor *predict(clr_self *self, clr_task *task, const clr_batch *batch) { count(); return NULL; }
CLR_STRATEGY(stopper, .after_step = after_step, .predict = predict);
"""
# Makes the weights infinite if the file `spoil` is there.
SPOILER = """\
#include <clr/strategy.h>
#include <unistd.h>
#define FIELDS(OPTION, STATE)
CLR_DECLARE(FIELDS);
static void task_end(clr_self *self, clr_task *task)
{
    if (access("spoil", F_OK) == 0)
        clr_set_rows(clr_weights(task), 0, clr_scale(clr_scale(clr_weights(task), 1e30), 1e30));
}
CLR_STRATEGY(spoiler, .task_end = task_end);
"""
# 3 test sets, then for each of 3 tasks 10 steps and 3 test sets: 42 events.
EXPERIMENT = TINY + "modules: [stopper.c]\nstrategy: [stopper, {name: derpp, buffer: {size: 30}}, si]\n"
OPTIONS = [
    "train.epochs=2",
    "train.log_every=4",
    "model.dropout=0.2",
    "optimizer={name: adam, schedule: cosine}",
]
TABLES = [
    "SELECT key, status, weights_hash, error FROM runs ORDER BY key",
    "SELECT after_task, task, correct, total FROM accuracy",
    "SELECT task, steps, examples, replayed, buffer_bytes, state_bytes FROM tasks",
    "SELECT task, step, name, value FROM metrics ORDER BY rowid",
    "SELECT task, output, label FROM classes",
    "SELECT after_task, label, size, updates, resizes FROM buffer_groups",
    "SELECT accuracy, forgetting, forward_transfer FROM summary",
]


class ResumeCase(Case):
    def setUp(self):
        super().setUp()
        self.write("stopper.c", STOPPER)
        self.words = [self.write("e.yaml", EXPERIMENT), *OPTIONS, "--threads", 1, "--jobs", 1]
        self.checkpoints = self.folder / "results.db-checkpoints"

    def start_stopping(self, event, number, *words):
        self.env.update(STOP_AT=str(event), STOP_WITH=str(int(number)))
        process = self.start(*self.words, *words)
        del self.env["STOP_AT"]
        return process

    def stop(self, event, number=signal.SIGINT, *words):
        return self.finish(self.start_stopping(event, number, *words), -number).stderr

    def assert_as_if_unbroken(self, *words):
        self.clrun(*self.words, *words, "--db", "unbroken.db")
        for query in TABLES:
            self.assertEqual(self.rows(query), self.rows(query, db="unbroken.db"), query)
        self.assertFalse(self.checkpoints.exists())


class Resuming(ResumeCase):
    def test_stopped_at_every_step_and_test_set(self):
        for event in range(38):  # a signal in a task's last test set is seen after the next step
            self.stop(1, (signal.SIGINT, signal.SIGTERM)[event % 2])
            self.assertEqual(self.rows("SELECT id, status FROM runs"), [(1, "interrupted")])
        self.assert_has(self.clrun(*self.words).stderr, "resuming after step 30")
        self.assert_as_if_unbroken()

    def test_between_the_steps_on_one_batch(self):
        self.stop(5, signal.SIGINT, "train.repeats=3")
        self.assert_has(self.clrun(*self.words, "train.repeats=3").stderr, "resuming after step 2")
        self.assert_as_if_unbroken("train.repeats=3")

    def test_a_kill_goes_back_to_the_last_checkpoint(self):
        self.stop(8, signal.SIGKILL, "checkpoint_every=0")
        self.assert_has(self.clrun(*self.words).stderr, "resuming after step 4")
        self.assert_as_if_unbroken()

    def test_rows_after_the_checkpoint_are_dropped(self):
        self.stop(9)
        (checkpoint,) = self.checkpoints.iterdir()
        early = checkpoint.read_bytes()
        self.stop(25)
        checkpoint.write_bytes(early)
        self.assert_has(self.clrun(*self.words).stderr, "resuming after step 6")
        self.assert_as_if_unbroken()

    def test_around_a_first_task_with_settings_of_its_own(self):
        first = "{steps: 4, batch: 5, optimizer: {name: sgd, momentum: 0.5, rates: {body: 0}}}"
        words = f"train.first={first}", "optimizer.rates.head=0.5", "optimizer.warmup=3"
        for _ in range(14):
            self.stop(1, signal.SIGINT, *words)
        self.assert_has(self.clrun(*self.words, *words).stderr, "resuming after step 10")
        self.assert_as_if_unbroken(*words)

    def test_joint_and_instances(self):
        for words in (["strategy=[stopper, joint]"], ["scenario={name: instances, tasks: 3}"]):
            self.stop(11, signal.SIGINT, *words)
            self.assert_has(self.clrun(*self.words, *words).stderr, "resuming")
            self.assert_as_if_unbroken(*words)

    def test_a_short_run_writes_no_checkpoint(self):
        self.stop(40, signal.SIGKILL)
        self.assertFalse(self.checkpoints.exists())

    def test_a_checkpoint_that_outlives_its_run_is_removed(self):
        self.stop(9)
        (checkpoint,) = self.checkpoints.iterdir()
        saved = checkpoint.read_bytes()
        self.clrun(*self.words)
        self.write(checkpoint, saved)
        self.assert_has(self.clrun(*self.words).stderr, "skipping 1 of 1")
        self.assertFalse(self.checkpoints.exists())

    def test_what_a_killed_compiler_left_is_removed_after_a_day(self):
        old, new = (
            self.folder / self.write(f"home/.cache/clrun/modules/partial-{n}", "")
            for n in ("before", "lately")
        )
        os.utime(old, (0, 0))
        self.clrun(*self.words, "--dry-run")
        self.assertEqual((old.exists(), new.exists()), (False, True))

    def test_going_on_elsewhere_is_recorded(self):
        self.stop(9)
        self.assertNotIn("another build", self.stop(9))
        (here,) = self.column("SELECT hardware FROM runs")
        self.rows("UPDATE runs SET hardware = 'abacus'")
        self.assert_has(self.clrun(*self.words).stderr, "began with another build or processor")
        self.assertEqual(self.column("SELECT hardware FROM runs"), [f"abacus; then {here}"])

    def test_force_starts_again(self):
        self.stop(20)
        self.assertNotIn("resuming", self.clrun(*self.words, "--force").stderr)
        self.assert_as_if_unbroken()


class LearnersOfResumedRuns(ResumeCase):
    def assert_same_learner(self, event, before, after):
        """The run has `before` until it is stopped, which is after its last step."""
        self.stop(event, signal.SIGINT, *before)
        self.assert_has(self.clrun(*self.words, *after).stderr, "resuming after step 30")
        self.clrun(*self.words, *after, "--db", "unbroken.db")
        for name in ("results", "unbroken"):
            self.clrun("export", 1, "--db", f"{name}.db", "--module", "stopper.c", "-o", f"{name}.learner")
        self.assertTrue(filecmp.cmp(self.folder / "results.learner", self.folder / "unbroken.learner", False))

    def test_it_keeps_the_weights_that_resets_go_back_to(self):
        self.run_text(TINY, "train.keep_weights=true", "--db", "first.db")
        self.clrun("export", 1, "--db", "first.db", "-o", "w.safetensors")
        self.write("e.yaml", EXPERIMENT)
        words = "model.weights=w.safetensors", "train.keep_weights=true"
        words += ("strategy=[stopper, {name: gdumb, epochs: 2, buffer: {size: 40}}]",)
        self.assert_same_learner(40, words, words)

    def test_it_lacks_no_work_that_was_spared_before_it_was_asked_for(self):
        words = ("strategy=[stopper, ewc]",)
        self.assert_same_learner(40, words, (*words, "train.keep_weights=true"))


class Replacing(ResumeCase):
    def setUp(self):
        super().setUp()
        self.clrun(*self.words, "train.keep_weights=true")
        self.before = self.everything()

    def everything(self):
        with self.connect() as connection:
            return [
                line
                for line in connection.iterdump()
                if not re.search('sqlite_sequence|INTO "requests"', line)
            ]

    def test_the_finished_run_stays_however_its_replacement_stops(self):
        table = self.clrun("table").stdout
        for number in (signal.SIGINT, signal.SIGKILL):
            self.stop(9, number, "--force", "checkpoint_every=0")
            self.assertEqual(self.everything(), self.before)
        crashed = self.finish(self.start_stopping(1, signal.SIGABRT, "--force"), 1)
        self.assertEqual(table_row(crashed.stdout, "stopper+derpp+si")[-1], "1")
        self.assertEqual(self.everything(), self.before)
        self.assertEqual(self.clrun("table").stdout, table)
        self.assert_has(self.clrun(*self.words).stderr, "skipping 1 of 1")

    def test_or_diverges(self):
        self.write("spoiler.c", SPOILER)
        words = [*self.words, "modules=[stopper.c, spoiler.c]", "strategy=spoiler"]
        self.clrun(*words)
        before = self.everything()
        self.write("spoil", "")
        self.assert_has(self.clrun(*words, "--force", status=1).stderr, "diverged", "finished run 2 stays")
        self.assertEqual(self.everything(), before)

    def test_nobody_sees_two_runs_meanwhile(self):
        forced = self.start_stopping(20, 0, "--force", "checkpoint_every=0")
        self.wait_until((self.folder / "stopped").exists, forced)
        self.assertEqual(self.everything(), self.before)
        self.assert_has(self.clrun(*self.words).stderr, "skipping 1 of 1")
        self.assert_has(self.clrun("merge", "out.db", "results.db").stdout, "1 runs copied")
        self.write("go", "")
        self.finish(forced)
        self.assertEqual(self.rows("SELECT id, status FROM runs"), [(2, "finished")])

    def test_the_same_command_resumes_and_the_same_weights_stay(self):
        weights = self.column("SELECT bytes FROM weights")
        self.assert_has(self.stop(9, signal.SIGINT, "--force"), "finished run 1 stays")
        self.stop(16, signal.SIGINT, "--force")
        self.assert_has(self.clrun(*self.words, "--force").stderr, "resuming after step 19")
        self.assert_as_if_unbroken()
        self.assertEqual(self.rows("SELECT run_id, bytes FROM weights"), [(4, *weights)])

    def test_other_weights_do_not_pass_to_the_replacement(self):
        self.rows("UPDATE runs SET weights_hash = 'of another processor'")
        self.clrun(*self.words, "--force")
        self.assertEqual(self.rows("SELECT * FROM weights"), [])


class BadCheckpoints(ResumeCase):
    def test_a_damaged_one_is_reported_and_not_trusted(self):
        def flip(data):
            return data[:999] + bytes([data[999] ^ 1]) + data[1000:]

        damages = [
            (flip, "checksum"),
            (lambda data: data[:-100], "checksum"),
            (lambda data: b"", "does not start"),
        ]
        for damage, cause in damages:
            (self.folder / "results.db").unlink(missing_ok=True)
            self.stop(20)
            (checkpoint,) = self.checkpoints.iterdir()
            checkpoint.write_bytes(damage(checkpoint.read_bytes()))
            self.assert_has(
                self.clrun(*self.words).stderr, "starting again", str(checkpoint), "damaged", cause
            )
            self.assert_as_if_unbroken()

    def test_another_runs(self):
        self.stop(20)
        (first,) = self.checkpoints.iterdir()
        self.stop(20, signal.SIGINT, "seeds=[5]")
        (second,) = set(self.checkpoints.iterdir()) - {first}
        second.rename(first)
        self.assert_has(self.clrun(*self.words).stderr, "starting again", "another run's")

    def test_one_whose_database_is_gone(self):
        self.stop(20)
        (self.folder / "results.db").unlink()
        self.assert_has(self.clrun(*self.words).stderr, "starting again", "the database lacks rows")
        self.assert_as_if_unbroken()

    def test_a_run_goes_on_if_it_cannot_save(self):
        self.checkpoints.write_text("in the way")
        self.assertEqual(
            self.clrun(*self.words, "checkpoint_every=0").stderr.count("cannot write the checkpoint"), 1
        )
        self.checkpoints.unlink()
        self.assert_as_if_unbroken()


class TwoProcesses(ResumeCase):
    def hold_the_first_seed(self):
        first = self.start_stopping(20, 0, "seeds=2", "checkpoint_every=0")
        self.wait_until((self.folder / "stopped").exists, first)
        second = self.start(*self.words, "seeds=2")
        while "seed 0: waiting for another process" not in (line := second.stderr.readline()):
            self.assertTrue(line)
        self.assertEqual(self.rows("SELECT seed, status FROM runs"), [(0, "running"), (1, "finished")])
        return first, second

    def test_they_share_the_runs(self):
        first, second = self.hold_the_first_seed()
        self.write("go", "")
        self.assertNotIn("seed 1: accuracy", self.finish(first).stderr)
        self.assertNotIn("seed 0: accuracy", self.finish(second).stderr)
        self.assertEqual(self.column("SELECT id FROM runs WHERE status = 'finished'"), [1, 2])

    def test_one_takes_over_when_the_other_dies(self):
        first, second = self.hold_the_first_seed()
        first.kill()
        self.assert_has(self.finish(second).stderr, "seed 0: resuming after step 13")
        self.assertEqual(self.column("SELECT id FROM runs WHERE status = 'finished'"), [1, 2])


if __name__ == "__main__":
    unittest.main()
