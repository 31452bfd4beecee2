"""Models from modules, and the manual's strategies that reach inside the network."""

import re
import unittest

from support import SOURCE, Case, many_runs
from test_models import tensors_in

IMAGES = """
dataset: {name: synthetic, classes: 4, shape: [8, 8, 1], train: 64, test: 32}
scenario: {name: split, tasks: 2}
train: {batch: 8}
"""
OUTCOME = "SELECT weights_hash, accuracy FROM runs JOIN summary ON run_id = id"


def blocks(page):
    return re.findall(r"```c\n(.*?)```", (SOURCE / "docs" / page).read_text(), re.DOTALL)


# It fails only where all values are zero.
PICKY = """\
#include <clr/strategy.h>
#define FIELDS(OPTION, STATE)
CLR_DECLARE(FIELDS);
static void setup(clr_self *self, clr_task *task)
{
    if (clr_item(clr_dot(clr_weights(task), clr_weights(task))) == 0)
        clr_find_sites(task, "nowhere");
}
CLR_STRATEGY(picky, .setup = setup);
"""

# It states no trait. RESULT is what its `forward` hook returns.
FORWARDER = """\
#include <clr/strategy.h>
#define FIELDS(OPTION, STATE)
CLR_DECLARE(FIELDS);
static clr_outputs forward(clr_self *self, clr_pass *pass)
{
    clr_tensor *x = clr_pass_body(pass), *negated = clr_scale(x, -1);
    return (clr_outputs){RESULT};
}
CLR_STRATEGY(mine, .forward = forward);
"""

# Nor does this one, which trains the network's two halves on the step's examples.
HALVES = """\
#include <clr/strategy.h>
#define FIELDS(OPTION, STATE) OPTION(flag, head, true, "")
CLR_DECLARE(FIELDS);
static void loss(clr_self *self, clr_step *step)
{
    clr_task *task = clr_step_task(step);
    clr_tensor *x = clr_body(task, clr_weights(task), clr_inputs(clr_step_batch(step)));
    clr_add_loss(step, "size", 0.01, clr_mean(self->head ? clr_head(task, clr_weights(task), x, 1) : x));
}
CLR_STRATEGY(halves, .loss = loss);
"""


class PassingByAForwardHook(Case):
    def stack(self, strategies, *words, status):
        text = IMAGES + f"strategy: [{strategies}]\n"
        return self.run_text(text, *words, status=status).stderr

    def forwarder(self, result):
        return "--module", self.write("mine.c", FORWARDER.replace("RESULT", result))

    def test_its_own_logits(self):
        module = self.forwarder("x, clr_head(clr_pass_task(pass), clr_pass_weights(pass), negated, 1)")
        self.stack("mine, replay", *module, status=0)
        for other in ("lwf", "dgr", "wa"):
            self.assert_has(
                self.stack(f"{other}, mine", *module, status=1), f"mine and {other} cannot be stacked"
            )

    def test_its_own_features(self):
        module = self.forwarder("negated, NULL")
        self.stack("mine, lwf", *module, status=0)
        self.assert_has(self.stack("mine, dgr", *module, status=1), "clr_body", "dgr and mine cannot be")
        self.assert_has(self.stack("pnn, dgr", "scenario.setting=task", status=1), "dgr and pnn cannot be")

    def test_a_caller_that_states_no_trait(self):
        module = "--module", self.write("halves.c", HALVES)
        self.stack("lucir, {name: halves, head: false}", *module, status=0)
        self.assert_has(self.stack("lucir, halves", *module, status=1), "clr_head", "halves and lucir cannot")


class Models(Case):
    def setUp(self):
        super().setUp()
        self.assert_has(self.clrun("new", "mine", "--model").stdout, "model=mine", "clr/model.h")
        self.source = (self.folder / "mine.c").read_text()
        self.text = IMAGES + "modules: [mine.c]\nmodel: {name: mine, width: 8}\n"

    @many_runs
    def test_the_new_model_is_listed_checked_and_shown(self):
        self.assert_has(self.clrun("describe", "mine", "--module", "mine.c").stdout, "residual blocks")
        checked = self.clrun("check", "mine.c").stdout
        self.assert_has(checked, "All passed.")
        self.assertRegex(checked, r"train.recompute changes nothing +ok\n.*gradient check +ok")
        self.assertRegex(self.run_text(self.text, "--dry-run").stdout, r"blocks.1.up +dense +8 +72\n")
        self.assertRegex(self.run_text(self.text, "--dry-run=sites").stdout, r"blocks.1.end +8\n")

    def test_a_run_is_repeated_from_its_file_and_its_key_follows_the_source(self):
        self.run_text(self.text)
        self.assertEqual(self.fresh_rows(OUTCOME, self.clrun("show", 1).stdout), self.rows(OUTCOME))
        self.write("mine.c", self.source.replace("clr_gelu", "clr_tanh"))
        self.run_text(self.text)
        self.assertEqual(self.column("SELECT count(DISTINCT weights_hash) FROM runs"), [2])

    def test_cached_features_follow_the_source(self):
        self.run_text(self.text, "train.keep_weights=true")
        self.clrun("export", 1, "-o", "w.safetensors")
        frozen = "model.weights=w.safetensors", "model.freeze=all"
        before = self.fresh_rows(OUTCOME, self.text, *frozen)
        self.write("mine.c", self.source.replace("clr_gelu", "clr_tanh"))
        self.assertNotEqual(self.fresh_rows(OUTCOME, self.text, *frozen)[0][0], before[0][0])

    @many_runs
    def test_check_finds_state_in_a_models_function(self):
        drifting = "static int calls;\nx = clr_scale(x, 1 + 0.01 * (calls++ % 7));\nx = clr_site_at("
        self.write("mine.c", self.source.replace("x = clr_site_at(", drifting))
        self.assertRegex(self.clrun("check", "mine.c", status=1).stdout, "recompute changes nothing +FAILED")

    def test_mistakes(self):
        for old, new, message in [
            (".width = self->width, .residual", ".width = 3, .residual", "give 3 and the shortcut gives 8"),
            (
                "integer, depth,",
                'integer, init, 1, "") OPTION(integer, depth,',
                "has the option init already",
            ),
            (", .forward = forward", ", .forward = 0 ? forward : 0", "has no .forward"),
        ]:
            with self.subTest(message):
                self.write("mine.c", self.source.replace(old, new))
                self.assert_has(self.refused_text(self.text), message)

    def test_a_module_named_as_the_default_model_is_used_only_where_it_is_named(self):
        module = "--module", self.write("m.c", self.source.replace("(mine,", "(mlp,"))
        self.assertEqual(self.identity(IMAGES, *module), self.identity(IMAGES))
        self.assert_has(self.run_text(IMAGES, *module, "model=mlp", "--dry-run").stdout, "blocks.1.up")


class Manual(Case):
    @many_runs
    def test_the_transformer_learns_and_comes_back_from_its_export(self):
        self.write("vit.c", *blocks("models.md"))
        text = IMAGES + "modules: vit.c\nmodel: small_vit\n"
        self.run_text(
            text, "strategy=[joint, ewc]", "optimizer=adam", "train.epochs=15", "train.keep_weights=true"
        )
        (accuracy,) = self.column("SELECT accuracy FROM summary")
        self.assertGreater(accuracy, 0.9)
        self.clrun("export", 1, "-o", "w.safetensors")
        ((_, again),) = self.fresh_rows(OUTCOME, text, "model.weights=w.safetensors", "optimizer.lr=0")
        self.assertEqual(again, accuracy)

    def test_strategies_for_the_built_in_vit_say_what_this_one_lacks(self):
        self.write("vit.c", *blocks("models.md"))
        text = IMAGES + "modules: vit.c\nmodel: small_vit\n"
        for strategy, lack in {
            "l2p": "every token at the site norm.output",
            "dualprompt": "the sites blocks.*.attn.keys and blocks.*.attn.values,",
            "coda_prompt": "the sites blocks.*.attn.keys and",
            "adapter": "the site blocks.*.middle,",
            "inflora": "the sites *.attn.k.input and",
        }.items():
            self.assert_has(
                self.refused_text(text, f"strategy={strategy}"), f"{strategy} needs {lack}", "small_vit"
            )

    def test_a_dry_run_fails_where_the_run_must_and_not_for_lack_of_values(self):
        result = self.run_text(IMAGES, "strategy={name: ranpac, adapter: true}", "--dry-run", status=2)
        self.assert_has(result.stderr, "ranpac, seed 0 would fail", "no site matches 'blocks.*.middle'")
        self.assertNotIn("valid", result.stdout)
        text = IMAGES + f"modules: {self.write('picky.c', PICKY)}\nstrategy: picky\n"
        self.assert_has(self.run_text(text, "--dry-run").stdout, "Peak memory is not known", "are valid")

    @many_runs
    def test_the_strategies(self):
        for number, source in enumerate(blocks("inside.md")):
            self.assert_has(self.clrun("check", self.write(f"{number}.c", source)).stdout, "All passed.")
        self.run_text(IMAGES + "modules: 1.c\nstrategy: low_rank", "train.keep_weights=true")
        self.assert_has(self.refused("export", 1, "-o", "w.safetensors"), "low_rank", "--network-only")
        self.clrun("export", 1, "-o", "w.safetensors", "--network-only")
        self.run_text(IMAGES, "model.weights=w.safetensors")

    def test_an_export_holds_the_updates_of_lora_and_refuses_adapters(self):
        text = IMAGES + "model: {name: vit, width: 16, depth: 1, freeze: all}\noptimizer: adam\n"
        self.run_text(text + "grid: {strategy: [[lora, replay], adapter]}", "train.keep_weights=true")
        self.assert_has(self.refused("export", 2, "-o", "bare.safetensors"), "adapter", "--network-only")
        self.clrun("export", 2, "-o", "bare.safetensors", "--network-only")
        self.clrun("export", 1, "-o", "w.safetensors")
        bare, merged = (tensors_in(self.folder / f"{name}.safetensors") for name in ("bare", "w"))
        self.assertEqual(bare.keys(), merged.keys())
        changed = {name for name in bare if (bare[name] != merged[name]).any()}
        self.assertEqual(changed, {"blocks.0.attn.qkv.weight", "head.weight", "head.bias"})
        ((_, again),) = self.fresh_rows(OUTCOME, text, "model.weights=w.safetensors", "optimizer.lr=0")
        self.assertEqual([again], self.column("SELECT accuracy FROM summary WHERE run_id = 1"))

    def test_the_low_rank_update_reaches_frozen_stages(self):
        self.write("low_rank.c", blocks("inside.md")[1])
        frozen = IMAGES + "modules: low_rank.c\nmodel: {name: mlp, freeze: all}\n"
        self.run_text(frozen + "grid: {strategy: [naive, low_rank]}")
        self.assertEqual(self.column("SELECT count(DISTINCT weights_hash) FROM runs"), [2])


if __name__ == "__main__":
    unittest.main()
