"""--device where there is no GPU, device_memory, and the self-test on the CPU."""

import unittest

from support import STRATEGIES, TINY, Case, many_runs


class WithoutGpu(Case):
    def setUp(self):
        super().setUp()
        self.env["CUDA_VISIBLE_DEVICES"] = ""

    def test_asking_for_a_gpu_says_what_is_missing(self):
        for command in (["selftest"], [self.write("e.yaml", TINY)]):
            self.assertRegex(
                self.refused(*command, "--device", "cuda"), "--device cuda: .*(plug-in|NVIDIA driver)"
            )

    def test_a_missing_or_damaged_plug_in_is_named(self):
        plug_in = self.install_copy() / "libclr-cuda.so"
        self.assert_has(self.refused_text(TINY, "--device", "cuda"), f"{plug_in} is missing")
        plug_in.write_text("not a library")
        self.assert_has(self.refused_text(TINY, "--device", "cuda:0"), "cannot be loaded", str(plug_in))

    def test_auto_uses_the_cpu_and_says_why(self):
        self.assert_has(self.run_text(TINY, "--device", "auto").stderr, "using the CPU, because")
        self.assertEqual(self.rows("SELECT device, status FROM runs"), [("cpu", "finished")])

    def test_a_misspelt_device_is_refused(self):
        self.assert_has(self.refused_text(TINY, "--device", "cdua"), "did you mean 'cuda'")
        self.assert_has(self.refused_text(TINY, "--device", "cuda:"), "as in cuda:0,1")
        self.assert_has(self.refused_text(TINY, "--device", "cuda:-1"), "at least 0")

    def test_device_memory_takes_units(self):
        sizes = {
            "8 GB": 8 * 10**9,
            "1.5gib": 3 << 29,
            "512M": 1 << 29,
            "2e9": 2 * 10**9,
            "3_000_000 B": 3 * 10**6,
        }
        for text, size in sizes.items():
            self.assertEqual(self.config(TINY + f"device_memory: {text}")["device_memory"], size)
        for text, cause in {
            "8": "add a unit",
            "1,5 GB": "has a comma",
            "lots": "such as 8 GB",
            "8 GX": "8 GX",
        }.items():
            self.assert_has(
                self.refused_text(TINY + f"device_memory: {text}"), "e.yaml:6: device_memory", cause
            )

    def test_the_cpu_ignores_the_gpu_settings(self):
        self.assertEqual(self.identity(TINY, "cuda.tf32=true", "device_memory=1MB"), self.identity(TINY))

    @many_runs
    def test_the_selftest_passes_on_the_cpu(self):
        report = self.clrun("selftest", "--threads", 1).stdout
        self.assert_has(
            report, "\ncpu: ", " and 0 failed", "GFLOP/s", *(f"\n  {name} " for name in STRATEGIES)
        )
        self.assertRegex(report, r"\n  convolution of .* ok, \d+ GFLOP/s\n")


if __name__ == "__main__":
    unittest.main()
