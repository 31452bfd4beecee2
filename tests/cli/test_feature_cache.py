"""The feature cache, judged by how many examples a model's function is given."""

import fcntl
import os
import pty
import re
import select
import signal
import unittest

from support import Case

# It logs a byte for each example. Once a process has met SIGNAL_AT of them, it raises SIGNAL and slows down.
MODEL = """\
#include <clr/model.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>
#define FIELDS(OPTION, STATE)
CLR_DECLARE_MODEL(FIELDS);
static int number(const char *name) { return getenv(name) ? atoi(getenv(name)) : 0; }
static clr_tensor *forward(const clr_model_options *self, clr_pass *pass, clr_tensor *x)
{
    static char bytes[10000];
    static int met;
    if (!clr_block(pass, "only"))
        return x;
    int log = open("computed", O_WRONLY | O_APPEND | O_CREAT, 0666);
    met += write(log, bytes, clr_pass_examples(pass));
    close(log);
    if (number("SIGNAL") && met >= number("SIGNAL_AT") && raise(number("SIGNAL")) == 0)
        usleep(1600000);
    usleep(clr_pass_examples(pass) * number("DELAY"));
    return clr_scale(clr_dense(pass, "layer", x, .width = 6), 1 + number("OTHER_BITS"));
}
CLR_MODEL(counted, .forward = forward);
"""
# It meets a task's examples all at once, at its end.
STRATEGY = """\
#include <clr/sites.h>
#include <clr/strategy.h>
#define FIELDS(OPTION, STATE) OPTION(real, gain, none, "hooks") STATE(tensor, sum) STATE(integer, tasks)
CLR_DECLARE(FIELDS);
static void setup(clr_self *self, clr_task *task)
{
    if (self->gain != 0)
        clr_hook_sites(task, clr_find_sites(task, "features"));
}
static clr_tensor *site(clr_self *self, clr_pass *pass, const clr_site *site, clr_tensor *x)
{
    return clr_scale(x, self->gain);
}
static void step(clr_self *self, clr_step *step) {}
static void task_end(clr_self *self, clr_task *task)
{
    clr_tensor *sum = clr_sum(clr_settled_features(task, clr_weights(task), clr_task_examples(task)));
    clr_keep(&self->sum, self->tasks++ ? clr_add(self->sum, sum) : sum);
}
static clr_tensor *predict(clr_self *self, clr_task *task, const clr_batch *batch)
{
    clr_tensor *features = clr_settled_features(task, clr_weights(task), batch);
    return clr_mul(clr_row_sums(features), clr_full(features, clr_rows(features), clr_output_count(task), 1));
}
CLR_STRATEGY(summing, .setup = setup, .site = site, .site_reads_only_weights = true, .step = step,
             .task_end = task_end, .predict = predict);
"""
TEXT = """\
modules: [counted.c, summing.c]
dataset: {name: synthetic, classes: 4, shape: [8], train: 4000, test: 100}
scenario: {name: split, tasks: 2, examples: 600}
model: {name: counted}
strategy: summing
"""
ROWS, NEEDED, GROUP = 4100, 1300, 64
FROZEN = ("model.weights=w.safetensors", "model.freeze=all")
OUTCOME = "SELECT weights_hash FROM runs ORDER BY id"


class FeatureCache(Case):
    def setUp(self):
        super().setUp()
        self.write("counted.c", MODEL)
        self.write("summing.c", STRATEGY)
        self.run_text(TEXT, "strategy=naive", "train.keep_weights=true", "--db", "first.db")
        self.clrun("export", 1, "-o", "w.safetensors", "--db", "first.db")
        self.cache = self.folder / "home/.cache/clrun/features"
        self.computed()

    def computed(self):
        """Since the last call."""
        log = self.folder / "computed"
        count = log.stat().st_size
        log.write_bytes(b"")
        return count

    def measured(self, *words):
        """The results, and the examples that were computed for them."""
        return self.fresh_rows(OUTCOME, TEXT, *words), self.computed()

    def emptied(self):
        """The results, the examples that probes and checks take, and the cache's file, which is emptied."""
        self.measured(*FROZEN)
        expected, overhead = self.measured(*FROZEN)
        (file,) = self.cache.iterdir()
        file.write_bytes(b"")
        return expected, overhead, file

    def test_only_what_the_run_uses_is_computed_and_only_once(self):
        self.run_text(TEXT, *FROZEN, "--dry-run")
        self.assertFalse(self.cache.exists())
        expected, overhead, _ = self.emptied()
        self.assertLess(overhead, GROUP)
        self.assertEqual(self.measured(*FROZEN), (expected, overhead + NEEDED))
        self.assertEqual(self.measured(*FROZEN, "strategy=naive")[1], overhead)

    def test_jobs_divide_the_examples_and_say_once_where_they_go(self):
        self.env["DELAY"] = "200"
        words = *FROZEN, "grid={strategy: [summing, naive]}", "seeds=2", "--jobs", 4
        said = self.run_text(TEXT, *words).stderr
        first = self.computed()
        self.assertEqual(said.count(f"features are kept in {self.cache}: 0.1 MB for {NEEDED} examples"), 1)
        self.assertNotIn("kept in", self.run_text(TEXT, *words, "--db", "again.db").stderr)
        (file,) = self.cache.iterdir()
        self.assertEqual(first - self.computed(), sum(file.read_bytes()[:ROWS]))
        self.assertEqual(self.rows(OUTCOME), self.rows(OUTCOME, db="again.db"))

    def test_a_stop_in_the_middle_of_a_hook_loses_at_most_a_group(self):
        expected, overhead, file = self.emptied()
        for number, status, lost in (signal.SIGKILL, 1, GROUP), (signal.SIGINT, -signal.SIGINT, 0):
            with self.subTest(number.name):
                file.write_bytes(b"")
                self.env.update(SIGNAL=str(number.value), SIGNAL_AT="800")
                self.run_text(TEXT, *FROZEN, "--db", f"{number.name}.db", status=status)
                before = self.computed() - overhead
                self.assertLess(before, 800 + 3 * GROUP)
                del self.env["SIGNAL"]
                self.run_text(TEXT, *FROZEN, "--db", f"{number.name}.db")
                self.assertEqual(before + self.computed() - overhead, NEEDED + lost)
                self.assertEqual(self.rows(OUTCOME, db=f"{number.name}.db"), expected)

    def test_a_run_waits_only_for_claimed_rows_and_shows_how_far_it_is(self):
        expected, overhead, file = self.emptied()
        terminal, its_end = pty.openpty()
        self.addCleanup(os.close, terminal)
        self.addCleanup(os.close, its_end)
        shown = bytearray()

        def shows_all_that_is_there():
            if select.select([terminal], [], [], 0)[0]:
                shown.extend(os.read(terminal, 1 << 16))
            marks = os.pread(claimant.fileno(), ROWS, 0)
            line = rf"[1-9]\d?%  \d:\d\d left .* features {sum(marks)}/{NEEDED}"
            return sum(marks) > 3 * GROUP and re.search(line, shown.decode())

        with open(file, "r+b") as claimant:
            fcntl.lockf(claimant, fcntl.LOCK_EX, 2000)
            process = self.start("e.yaml", *FROZEN, stderr=its_end)
            self.wait_until(shows_all_that_is_there, process)
            self.assertEqual(sum(os.pread(claimant.fileno(), 2000, 0)), 0)
        self.finish(process)
        self.assertEqual((self.rows(OUTCOME), self.computed()), (expected, overhead + NEEDED))

    def test_code_that_gives_other_bits_gets_another_file(self):
        before, _ = self.measured(*FROZEN)
        self.env["OTHER_BITS"] = "1"
        self.assertNotEqual(self.measured(*FROZEN)[0], before)
        self.assertEqual(len(list(self.cache.iterdir())), 2)

    def test_without_a_disk_they_are_still_computed_once(self):
        expected, overhead, file = self.emptied()
        file.unlink()
        file.symlink_to("/dev/full")
        said = self.run_text(TEXT, *FROZEN).stderr
        self.assert_has(said, "(No space left on device), so they are kept in memory")
        self.assertEqual((self.rows(OUTCOME), self.computed()), (expected, overhead + NEEDED))

    def test_settled_features_are_shared_until_a_hook_changes(self):
        hooked = "model.weights=w.safetensors", "strategy.gain=2"
        expected, first = self.measured(*hooked)
        self.assertEqual(self.measured(*hooked), (expected, first - NEEDED))
        self.assertEqual(self.measured(*hooked, "strategy.gain=3")[1], first)
        self.write("summing.c", STRATEGY + "/* edited */\n")
        self.assertEqual(self.measured(*hooked), (expected, first))
        self.write("summing.c", STRATEGY.replace("weights = true", "weights = false"))
        self.assertEqual(self.measured(*hooked)[0], expected)
        self.assertEqual(len(list(self.cache.iterdir())), 3)

    def test_check_finds_a_hook_that_reads_more_than_weights(self):
        words = "check", "summing.c", "strategy.gain=2"
        self.assertRegex(self.clrun(*words).stdout, "reads only weights +ok")
        self.write("summing.c", STRATEGY.replace("x, self->gain", "x, self->gain + self->tasks"))
        self.assertRegex(self.clrun(*words, status=1).stdout, "reads only weights +FAILED")


if __name__ == "__main__":
    unittest.main()
