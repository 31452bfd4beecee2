"""A copy of clrun that finds the stand-in where its CUDA plug-in would be."""

import json
import os
import shutil
import unittest

from support import STRATEGIES, TINY, Case, comparing

IMAGES = """
dataset: {name: synthetic, classes: 2, shape: [4, 4, 1], train: 16, test: 4}
scenario: {tasks: 1}
"""
VIT = "{name: vit, resize: 4, patch: 2, width: 4, depth: 1, heads: 2}"
CONVNET = "{name: convnet, layers: [conv: {filters: 4}, batch_norm]}"


class WithStandIn(Case):
    def setUp(self):
        super().setUp()
        shutil.copy(os.environ["STANDIN"], self.install_copy() / "libclr-cuda.so")

    def test_the_selftest_passes_every_op_and_strategy(self):
        report = self.clrun("selftest", "--device", "cuda").stdout
        self.assert_has(
            report, "cuda: Stand-in 0", "with the CPU", "with graphs", "streamed", " and 0 failed"
        )
        self.assert_has(report, "a save and a load", "data evicted", "tf32: true", "bf16: true")
        self.assertNotIn("skipped", report)
        for name in ("product", "gather", "herding", "compare", "log_softmax"):
            self.assertRegex(report, rf"\n  {name} +ok\n")
        for name in self.strategies():
            self.assertEqual(report.count(f"\n  {name} "), 5 + 2 * (name == "replay"))

    def test_runs_agree_with_the_cpu_and_are_kept_apart_from_it(self):
        for device in ("cpu", "auto"):
            self.run_text(TINY + comparing(*STRATEGIES), "--device", device)
        cells = """SELECT method, after_task, task, correct FROM accuracy JOIN runs ON id = run_id
                   WHERE device = ? ORDER BY 1, 2, 3"""
        self.assertEqual(len(self.rows(cells, "cuda")), 4 * 12 + 3)
        self.assertEqual(self.rows(cells, "cuda"), self.rows(cells, "cpu"))

    def test_jobs_spread_over_the_listed_gpus(self):
        self.run_text(TINY, "seeds=2", "train.epochs=100", "--device", "cuda:1,0")
        self.assertEqual(self.column("SELECT hardware FROM runs"), [f"Stand-in {i}, sm_86" for i in (1, 0)])
        self.assert_has(self.refused_text(TINY, "--device", "cuda:0,2"), "there is no GPU 2")

    def test_only_the_precision_is_part_of_the_key(self):
        plain = self.identity(TINY, "--device", "cuda")
        self.assertEqual(
            self.identity(TINY, "cuda.graphs=false", "device_memory=3MB", "--device", "cuda"), plain
        )
        keys = {plain[0][0]}
        for name in ("tf32", "bf16"):
            ((key, kernels, config),) = self.fresh_rows(
                "SELECT key, kernels, config FROM runs", TINY, f"cuda.{name}=true", "--device", "cuda"
            )
            keys.add(key)
            self.assertRegex(kernels, rf"cuBLAS \d+, cuDNN 9\d+, {name}$")
            self.assertTrue(json.loads(config)["cuda"][name])
        self.assertEqual(len(keys), 3)

    def test_without_cudnn_only_a_convnet_is_refused_and_before_any_run(self):
        self.env["STANDIN_LACKS_CUDNN"] = "there is no cuDNN"
        methods = f"compare: {{mlp: {{}}, vit: {{model: {VIT}}}"
        with_convnet = f"{IMAGES}{methods}, convnet: {{model: {CONVNET}}}}}"
        self.assertRegex(self.refused_text(with_convnet, "--device", "cuda"), "layer .*: there is no cuDNN")
        self.assertFalse(list(self.folder.rglob("*.db")))
        self.run_text(f"{IMAGES}{methods}}}", "--device", "cuda")
        self.assertEqual(
            self.column("SELECT status FROM runs WHERE kernels LIKE '%no cuDNN%'"), ["finished"] * 2
        )

    def test_a_dry_run_counts_the_workspace(self):
        convnet = f"{IMAGES}model: {CONVNET}"
        self.assertIn(
            "workspace on the GPU at most 4", self.run_text(convnet, "--dry-run", "--device", "cuda").stdout
        )
        self.assertNotIn("workspace", self.run_text(convnet, "--dry-run").stdout)

    def test_running_out_of_memory_fails_that_run_alone(self):
        methods = "compare: {wide: {model: {hidden: [100000]}}, narrow: {}}"
        errors = self.run_text(TINY + methods, "device_memory=4MB", "--device", "cuda", status=1).stderr
        self.assertRegex(errors, r"6000024 bytes wanted, 39\d{5} bytes free under device_memory; reduce")
        self.assertEqual(self.column("SELECT status FROM runs"), ["failed", "finished"])


if __name__ == "__main__":
    unittest.main()
