"""`grid`, and runs side by side: what is run, what is skipped, and how jobs crash and stop."""

import json
import os
import signal
import time
import unittest
from pathlib import Path

from support import DEADLINE, TINY, Case, comparing

SIZES = "grid: {strategy.buffer.size: [6, 12]}\n"
CELLS = "SELECT method, variant FROM runs ORDER BY id"


class Grids(Case):
    def cells(self, text, *words):
        return self.fresh_rows(CELLS, TINY + text, *words)

    def values(self, path, text, *words):
        """Each run's variant, and its value of one setting."""
        sql = f"SELECT variant, json_extract(config, '$.{path}') FROM runs ORDER BY id"
        return self.fresh_rows(sql, TINY + text, *words)

    def test_every_combination_is_run(self):
        text = TINY + "grid: {optimizer.lr: [0.5, 0.25], model: {hidden: [[4], [4, 2]]}}"
        rows = self.fresh_rows("SELECT variant, config FROM runs ORDER BY id", text)
        configs = [(variant, json.loads(config)) for variant, config in rows]
        self.assertEqual(
            [(variant, c["optimizer"]["lr"], c["model"]["hidden"]) for variant, c in configs],
            [(f"lr={lr}, hidden={hidden}", lr, hidden) for lr in (0.5, 0.25) for hidden in ([4], [4, 2])],
        )

    def test_a_variant_is_the_run_with_those_settings(self):
        text = TINY + "strategy: replay\n"
        singly = [self.identity(text, f"strategy.buffer.size={size}")[0] for size in (6, 12)]
        self.assertEqual(self.identity(text + SIZES), singly)

    def test_a_method_without_the_option_is_run_once(self):
        self.assertEqual(
            self.cells(SIZES + comparing("naive", "replay")),
            [("naive", ""), ("replay", "size=6"), ("replay", "size=12")],
        )

    def test_a_method_adds_to_the_grid_replaces_an_axis_or_clears_it(self):
        text = """grid: {optimizer.lr: [0.5, 0.25]}
compare:
  more: {grid: {train.batch: [4]}}
  other: {grid: {optimizer.lr: [0.125]}}
  without: {grid: none}
"""
        self.assertEqual(
            self.cells(text),
            [
                ("more", "lr=0.5, batch=4"),
                ("more", "lr=0.25, batch=4"),
                ("other", "lr=0.125"),
                ("without", ""),
            ],
        )

    def test_variant_names(self):
        for grid, variant in {
            "{train.batch: [4], strategy.batch: [2]}": "train.batch=4, strategy.batch=2",
            "{optimizer.name: [adam]}": "optimizer=adam",
            "{optimizer: [{name: adam, lr: 0.01}]}": "optimizer={name: adam, lr: 0.01}",
            "{scenario.examples: [none]}": "examples=none",
        }.items():
            self.assertEqual(self.cells(f"strategy: replay\ngrid: {grid}"), [("replay", variant)])

    def test_a_component_is_chosen_before_its_options(self):
        text = "grid: {strategy.buffer.size: [6], strategy: [naive, agem]}"
        self.assertEqual(self.cells(text), [("naive", "strategy=naive"), ("agem", "strategy=agem, size=6")])

    def test_even_when_tuning_chooses_it(self):
        rows = self.values("optimizer.lr", "grid: {optimizer.lr: [0.25]}\ntune: {optimizer: [sgd, adam]}")
        self.assertEqual(rows, [("lr=0.25", 0.25)] * 3)

    def test_even_when_the_command_line_chooses_it(self):
        rows = self.values("optimizer.lr", "grid: {optimizer.lr: [0.5, 0.25]}", "optimizer=adam")
        self.assertEqual(rows, [("lr=0.5", 0.5), ("lr=0.25", 0.25)])
        rows = self.values("strategy.buffer.size", SIZES + comparing("replay"), "strategy=agem")
        self.assertEqual(rows, [("size=6", 6), ("size=12", 12)])

    def test_the_command_line_sets_an_option_of_what_the_grid_chooses(self):
        text = "grid: {optimizer: [adam], strategy: [replay, agem]}"
        self.assertEqual(
            self.values("strategy.buffer.size", text, "strategy.buffer.size=6"),
            [("optimizer=adam, strategy=replay", 6), ("optimizer=adam, strategy=agem", 6)],
        )

    def test_the_command_line_settles_replaces_or_clears_an_axis(self):
        text = "grid: {optimizer.lr: [0.5, 0.25]}"
        self.assertEqual(self.values("optimizer.lr", text, "optimizer.lr=0.125"), [("lr=0.125", 0.125)])
        self.assertEqual(self.values("optimizer.lr", text, "optimizer={lr: 0.125}"), [("lr=0.125", 0.125)])
        self.assertEqual(self.values("optimizer.lr", text, "grid.optimizer.lr=[1]"), [("lr=1", 1)])
        self.assertEqual(self.values("optimizer.lr", text, "grid=none"), [("", 0.1)])

    def test_however_the_component_is_named(self):
        for axis in ("optimizer", "optimizer.name"):
            for word in ("optimizer=adamw", "optimizer.name=adamw"):
                ((variant, name),) = self.values("optimizer.name", f"grid: {{{axis}: [sgd, adam]}}", word)
                self.assertEqual((variant, name), ("optimizer=adamw", "adamw"))

    def test_only_may_leave_no_method_with_the_option(self):
        result = self.run_text(TINY + SIZES + comparing("naive", "replay"), "--only", "naive")
        self.assert_has(result.stderr, "strategy.buffer.size is not varied")

    def test_a_dry_run_lists_them(self):
        out = self.run_text(TINY + "seeds: 2\n" + SIZES + comparing("naive", "replay"), "--dry-run").stdout
        self.assert_has(out, "replay, size=12", "6 runs")
        self.assertFalse((self.folder / "results.db").exists())


class Mistakes(Case):
    def test_each_names_its_line(self):
        for section in ("grid", "tune"):
            for axis, cause in {
                "optimizer.lrr: [1, 2]": "'lr'",
                "strategy.buffer.size: [1, 2]": "unknown key 'buffer'",
                "optimizer.lr: [0.1, fast]": "fast",
                "optimizer.lr: [0.1, -1]": "-1",
                "optimizer.lr: []": "expected SETTING: [VALUE, ...]",
                "optimizer.lr: [0.1, 1e-1]": "same settings",
                "seeds: [1, 2]": "cannot vary",
                "validation.fraction: [0.1, 0.2]": "cannot vary",
                "scenario.tasks: [3, 7]": "scenario",
            }.items():
                with self.subTest(section=section, axis=axis):
                    self.assert_has(self.refused_text(f"{TINY}{section}:\n  {axis}\n"), "e.yaml:7", cause)

    def test_a_grid_whose_runs_would_be_one(self):
        errors = self.refused_text(TINY + "grid: {train.recompute: [false, true]}")
        self.assert_has(errors, "e.yaml", "grid", "recompute=true", "differ in nothing that changes a result")

    def test_a_list_in_place_of_the_mapping(self):
        self.assert_has(self.refused_text(TINY + "grid: [1, 2]"), "e.yaml:6", "expected SETTING")

    def test_one_setting_in_both(self):
        text = TINY + "grid: {optimizer.lr: [1]}\ntune: {optimizer: {lr: [2]}}"
        self.assert_has(self.refused_text(text), "e.yaml:7", "twice")

    def test_a_methods_own_axis_must_fit_it(self):
        text = TINY + f"compare:\n  replay: {{strategy: replay}}\n  naive:\n    {SIZES}"
        self.assert_has(self.refused_text(text), "e.yaml:9", "unknown key 'buffer'")

    def test_on_the_command_line(self):
        self.assert_has(self.refused_text(TINY, "grid.optimizer.lrr=[1]"), "command line", "lrr")

    def test_limits(self):
        many = list(range(1, 201))
        text = TINY + f"grid:\n  train.batch: {many}\n  train.epochs: {many}\n"
        self.assert_has(self.refused_text(text), "e.yaml:8", "20000 combinations")
        text = TINY + f"seeds: 1000\ngrid: {{train.batch: {many}}}"
        self.assert_has(self.refused_text(text), "200000 runs", "limit of 100000")
        text = TINY + "grid:\n" + "".join(f"  train.a{i}: [1]\n" for i in range(33))
        self.assert_has(self.refused_text(text), "e.yaml:39", "at most 32")


class Growing(Case):
    def test_only_new_cells_are_run(self):
        def added(text):
            before = self.rows("SELECT id, key FROM runs ORDER BY id")
            self.run_text(TINY + text)
            self.assertEqual(self.rows("SELECT id, key FROM runs ORDER BY id")[: len(before)], before)
            return self.rows("SELECT method, variant, seed FROM runs ORDER BY id")[len(before) :]

        self.run_text(TINY + "strategy: {name: replay, buffer: {size: 6}}")
        self.assertEqual(added(SIZES + comparing("replay")), [("replay", "size=12", 0)])
        self.assertEqual(self.column("SELECT variant FROM runs WHERE id = 1"), ["size=6"])
        self.assertEqual(added(SIZES + comparing("naive", "replay")), [("naive", "", 0)])
        wider = SIZES.replace("6, ", "6, 9, ") + comparing("naive", "replay")
        self.assertEqual(added(wider), [("replay", "size=9", 0)])
        self.assertEqual([seed for _, _, seed in added(wider + "seeds: 2")], [1] * 4)
        self.assertEqual(added(wider + "seeds: 2"), [])

    def test_a_part_of_the_grid_keeps_its_names(self):
        self.run_text(TINY + "strategy: replay\ngrid: {strategy.buffer.size: [6, 12], train.batch: [4, 8]}")
        before = self.rows(CELLS)
        for words in (["train.batch=4"], ["train.batch=8", "strategy.buffer.size=6"]):
            self.clrun("e.yaml", *words)
            self.assertEqual(self.rows(CELLS), before)
            self.assertNotIn("missing", self.clrun("table").stdout)

    def test_a_run_outlasts_its_grid(self):
        self.run_text(TINY + "grid: {train.batch: [4, 8]}")
        self.run_text(TINY)
        self.assertEqual(self.rows(CELLS), [("naive", "batch=4"), ("naive", "")])
        self.assertNotIn("missing", self.clrun("table").stdout)


# In its 7th step a run crashes or exits, if its option says so. Otherwise, while there is a file `hold`, it
# leaves its process's id in `waiting` and waits.
TROUBLE = """\
#include <clr/strategy.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>
#define FIELDS(OPTION, STATE) OPTION(integer, signal, 0, "to die of; -1 exits", .range = "[-1, 64]")
CLR_DECLARE(FIELDS);
static volatile sig_atomic_t came;
static void note(int number) { came = number; }
static void after_step(clr_self *self, clr_step *step)
{
    static int steps;
    if (++steps != 7)
        return;
    if (self->signal < 0)
        _exit(0);
    if (self->signal) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        signal(self->signal, SIG_DFL); /* not a sanitizer's handler */
        raise(self->signal);
    }
    if (access("hold", F_OK) != 0)
        return;
    struct sigaction own = {.sa_handler = note}, usual;
    sigaction(SIGINT, &own, &usual);
    sigaction(SIGTERM, &own, NULL);
    char name[64];
    snprintf(name, sizeof name, "waiting/%d", getpid());
    fclose(fopen(name, "w"));
    while (!came && access("hold", F_OK) == 0)
        usleep(5000);
    sigaction(SIGINT, &usual, NULL);
    sigaction(SIGTERM, &usual, NULL);
    raise(came);
}
CLR_STRATEGY(trouble, .after_step = after_step);
"""
RESULTS = "SELECT seed, status, weights_hash FROM runs ORDER BY seed"


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


class Jobs(Case):
    def setUp(self):
        super().setUp()
        self.write("trouble.c", TROUBLE)
        self.write("e.yaml", TINY + "modules: [trouble.c]\nstrategy: trouble\n")
        (self.folder / "waiting").mkdir()

    def waiting(self):
        return [int(path.name) for path in (self.folder / "waiting").iterdir()]

    def start_holding(self, count, *words):
        """Starts clrun in a process group of its own, and returns once `count` runs in all have been held."""
        self.write("hold", "")
        process = self.start("e.yaml", *words, start_new_session=True)
        self.wait_until(lambda: len(self.waiting()) == count, process)
        return process

    def test_a_crash_fails_its_run_alone(self):
        grid = f"grid.strategy.signal=[{signal.SIGSEGV:d}, 0, {signal.SIGKILL:d}, -1]"
        for jobs in (1, 2):
            error = self.clrun("e.yaml", grid, "--jobs", jobs, "--force", status=1).stderr
            rows = self.rows("SELECT status, error FROM runs ORDER BY id")
            self.assertEqual([status for status, _ in rows], ["failed", "finished", "failed", "failed"])
            for (_, cause), words in zip(
                rows, ("Segmentation fault", None, "killed", "exited with status 0")
            ):
                if words:
                    self.assert_has(cause, words)
                    self.assert_has(error, cause)

    def test_a_run_that_is_killed_beside_others_goes_on_with_fewer(self):
        self.clrun("e.yaml", "--db", "alone.db")
        if self.column("SELECT threads FROM runs", db="alone.db") == [1]:
            self.skipTest("needs two cores")
        process = self.start_holding(2, "seeds=2", "checkpoint_every=0")
        os.kill(self.waiting()[0], signal.SIGKILL)
        (self.folder / "hold").unlink()
        self.assert_has(self.finish(process).stderr, "going on with 1 at a time", "resuming after step 6")
        self.clrun("e.yaml", "seeds=2", "--db", "unbroken.db")
        self.assertEqual(self.rows(RESULTS), self.rows(RESULTS, db="unbroken.db"))
        always = ["seeds=2", f"strategy.signal={signal.SIGKILL:d}"]
        self.assertEqual(
            self.clrun("e.yaml", *always, status=1).stderr.count("failed: its process was killed"), 2
        )

    def assert_all_jobs_save(self, number, send):
        process = self.start_holding(2, "seeds=3", "--jobs", 2)
        send(process.pid)
        self.finish(process, -number)
        self.assertEqual(self.rows(RESULTS), [(0, "interrupted", None), (1, "interrupted", None)])
        (self.folder / "hold").unlink()
        self.assertEqual(self.clrun("e.yaml", "seeds=3").stderr.count("resuming after step 7"), 2)
        self.clrun("e.yaml", "seeds=3", "--db", "unbroken.db")
        self.assertEqual(self.rows(RESULTS), self.rows(RESULTS, db="unbroken.db"))

    def test_control_c(self):
        self.assert_all_jobs_save(signal.SIGINT, lambda pid: os.killpg(pid, signal.SIGINT))

    def test_a_signal_to_the_parent_alone(self):
        self.assert_all_jobs_save(signal.SIGTERM, lambda pid: os.kill(pid, signal.SIGTERM))

    def test_two_signals_at_once_as_timeout_sends_them(self):
        def send(pid):
            os.kill(pid, signal.SIGTERM)
            os.killpg(pid, signal.SIGTERM)

        self.assert_all_jobs_save(signal.SIGTERM, send)

    def test_no_child_outlives_the_parent(self):
        process = self.start_holding(2, "seeds=3", "--jobs", 2)
        process.kill()
        deadline = time.monotonic() + DEADLINE
        while any(map(is_alive, self.waiting())):
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.01)
        self.assertEqual(self.column("SELECT status FROM runs"), ["running"] * 2)

    def test_two_forced_commands_keep_each_others_runs(self):
        self.clrun("e.yaml", "seeds=2")
        before = self.rows(RESULTS)
        first = self.start_holding(1, "seeds=2", "--force", "--jobs", 1)
        second = self.start_holding(2, "seeds=2", "--force", "--jobs", 1)
        (self.folder / "hold").unlink()
        self.assertEqual([self.finish(each).stderr.count(": accuracy") for each in (first, second)], [1, 1])
        self.assertEqual(self.column("SELECT id FROM runs ORDER BY id"), [3, 4])
        self.assertEqual(self.rows(RESULTS), before)


class Cores(Case):
    def test_slurms_allotment_bounds_the_threads(self):
        self.env["SLURM_CPUS_PER_TASK"] = "1"
        self.assertEqual(self.fresh_rows("SELECT threads FROM runs", TINY), [(1,)])
        self.assertEqual(self.fresh_rows("SELECT threads FROM runs", TINY, "--threads", 2), [(2,)])


if __name__ == "__main__":
    unittest.main()
