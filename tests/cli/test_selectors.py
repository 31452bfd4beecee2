"""Selectors with options and scores, and strategies that rewrite a buffer's columns."""

import unittest

from support import TINY, Case

# A new example's score is the likeness of its gradient to the stored ones'. The least alike stay.
SELECTOR = """
#include <clr/strategy.h>

#define SELECTOR_FIELDS(OPTION, STATE) OPTION(real, alpha, 1, "weight of the likeness", .range = "[-9, 9]")
CLR_DECLARE_SELECTOR(SELECTOR_FIELDS);

static void choose(clr_selection *s)
{
    const clr_batch *all = clr_candidates(s);
    clr_tensor *stored = clr_batch_gradient(s->task, s->stored ? clr_batch_slice(all, 0, s->stored) : all);
    for (int i = s->stored; i < s->count; i++) {
        const clr_batch *one = clr_batch_slice(all, i, 1);
        clr_tensor *likeness = clr_dot(clr_batch_gradient(s->task, one), stored);
        clr_write_column(one, "score", clr_scale(likeness, -s->options->alpha));
    }
    clr_rank_candidates(s, clr_descending_order(clr_column(clr_candidates(s), "score")));
}

CLR_SELECTOR(mine, .select = choose);
"""

# It stores logits in each step, rewrites those that it draws, and rewrites all at a task's end.
STRATEGY = """
#define FIELDS(OPTION, STATE) \\
    OPTION(buffer, buffer, "kept", .preset = "size=9 update=step select=mine") \\
    OPTION(real, rate, 0.5, "of the rewriting")
CLR_DECLARE(FIELDS);

static void rehearse(clr_self *self, clr_step *step)
{
    clr_store_column(step, "logits", clr_step_logits(step));
    const clr_batch *stored = clr_buffer_sample(self->buffer, 4);
    if (clr_batch_size(stored) > 0 && clr_has_column(stored, "logits"))
        clr_add_loss(step, "logits", 0.1, clr_mse(clr_logits(step, stored), clr_column(stored, "logits")));
}

static void rewrite(clr_self *self, clr_task *task, const clr_batch *stored)
{
    if (clr_batch_size(stored) > 0)
        clr_write_column(stored, "logits",
                         clr_scale(clr_frozen_logits(task, clr_weights(task), stored), self->rate));
}

static void rewrite_some(clr_self *self, clr_step *step)
{
    rewrite(self, clr_step_task(step), clr_buffer_sample(self->buffer, 2));
}

static void rewrite_all(clr_self *self, clr_task *task)
{
    rewrite(self, task, clr_buffer_examples(self->buffer));
}

CLR_STRATEGY(mine, .loss = rehearse, .after_step = rewrite_some, .task_end = rewrite_all);
"""

REPLAY = TINY + "modules: [mine.c]\nstrategy: {name: replay, buffer: {size: 9, select: %s}}\n"
SELECT = "SELECT json_extract(config, '$.strategy.buffer.select') FROM runs ORDER BY id"


class Options(Case):
    def setUp(self):
        super().setUp()
        self.write("mine.c", SELECTOR)

    def test_each_spelling_is_one_run_and_the_value_counts(self):
        (run,) = self.identity(REPLAY % "{name: mine, alpha: -1}")
        self.assertEqual(self.identity(REPLAY % "mine", "strategy.buffer.select.alpha=-1"), [run])
        (default,) = self.identity(REPLAY % "{name: fifo}", "strategy.buffer.select=mine")
        self.assertNotEqual(default[0], run[0])
        self.assertNotEqual(default[1], run[1])
        self.run_text(REPLAY % "{name: mine, alpha: -1}")
        self.assertEqual(self.column(SELECT), ['{"name":"mine","alpha":-1}'])
        self.assertEqual(self.identity(self.clrun("show", 1).stdout), [run])
        self.write("mine.c", SELECTOR + "\n")
        self.assertNotEqual(self.identity(REPLAY % "{name: mine, alpha: -1}")[0][0], run[0])

    def test_a_selector_without_options_is_stored_as_its_name(self):
        self.run_text(REPLAY % "{name: herding}")
        self.run_text(REPLAY % "{name: mine, alpha: 2}", "strategy.buffer.select=herding")
        self.assertEqual(self.column(SELECT), ["herding"])

    def test_a_grid_varies_the_options_of_the_selector_that_has_them(self):
        grid = "grid: {strategy.buffer.select: [fifo, mine], strategy.buffer.select.alpha: [1, -1, 2]}"
        self.run_text(REPLAY % "random" + grid)
        self.assertEqual(
            self.column("SELECT variant FROM summary ORDER BY run_id"),
            ["select=fifo", *(f"select=mine, alpha={alpha}" for alpha in (1, -1, 2))],
        )
        many = f"{list(range(1, 7001))}"
        self.assert_has(
            self.refused_text(REPLAY % "random" + grid, f"grid.train.batch={many}"), "past the limit"
        )

    def test_mistakes(self):
        causes = {
            "{name: mine, alpha: 10}": "e.yaml:7: strategy.buffer.select.alpha: must be",
            "{name: mine, alhpa: 1}": "unknown key 'alhpa' for mine",
            "{name: fifo, alpha: 1}": "unknown key 'alpha' for fifo; it has no options",
        }
        for select, cause in causes.items():
            self.assert_has(self.refused_text(REPLAY % select), cause)
        self.write("mine.c", SELECTOR.replace(") OPTION(real", ") STATE(integer, calls) OPTION(real"))
        self.assert_has(self.refused_text(REPLAY % "mine"), "the field calls, but can have no STATE")

    def test_check_takes_a_selector_by_its_name(self):
        self.assert_has(self.clrun("check", "fifo").stdout, "The selector fifo", "All passed.")


class BesideAStrategy(Case):
    def setUp(self):
        super().setUp()
        self.write("mine.c", SELECTOR + STRATEGY)

    def test_both_are_described(self):
        text = self.clrun("describe", "mine", "--module", "mine.c").stdout
        self.assert_has(
            text, "mine (strategy)", "of the rewriting", "mine (selector)", "weight of the likeness"
        )

    def test_both_resume_exactly(self):
        report = self.clrun("check", "mine.c", "strategy.rate=0.9", "strategy.buffer.select.alpha=2").stdout
        self.assertRegex(report, "(?s)resumes exactly.*The selector mine.*resumes exactly.*All passed")

    def test_rewriting_reaches_later_draws_with_any_update(self):
        text = TINY + "modules: [mine.c]\nstrategy: mine\n"
        text += "grid: {strategy.buffer.update: [step, task, start], strategy.rate: [0.5, 1]}"
        self.assertEqual(len({weights for _, weights in self.identity(text)}), 6)


if __name__ == "__main__":
    unittest.main()
