"""The archive's check of a machine. clrun is real, on tiny workloads; PyTorch and the sanitizer are mocks."""

import shutil
import subprocess
import sys
from pathlib import Path

from archive import unpacked
from support import DEADLINE, Case, gzipped, idx_files

SMALL_CLRUN = """\
    #!/bin/sh
    small="dataset={name: synthetic, classes: 4, shape: [64], train: 4000, test: 40}"
    echo "$@" >>"$(dirname "$0")/../commands"
    for word; do shift; [ "$word" = cuda ] && word=cpu; set -- "$@" "$word"; done
    case $1 in
    *conv.yaml) exec "$REAL" "$@" model.width=2 train.steps=1 --threads 1 ;;
    *features.yaml | *prompts.yaml)
        small="model.depth=1 model.resize=16 model.width=12 dataset.train=32 train.steps=1"
        exec "$REAL" "$@" $small --threads 1 ;;
    *.yaml) exec "$REAL" "$@" "$small" scenario.tasks=2 train.epochs=3 --threads 1 ;;
    selftest) eval "$SELFTEST" ;;
    *) exec "$REAL" "$@" ;;
    esac
    """
# It is slow in single precision, very quick with tf32, and then fails.
PEER = """\
    import sys
    print("fp32", *([12.5, 0.934] if sys.argv[3] == "mlp" else [5000]))
    if "tf32" in sys.argv[2]:
        print("tf32 1e-9", *[0.9] * (sys.argv[3] == "mlp"))
        sys.exit("no bfloat16 here")
    """
SANITIZER = "Self-test under compute-sanitizer"


class Check(Case):
    def setUp(self):
        super().setUp()
        self.bench = shutil.copytree(unpacked() / "share/clrun", self.folder / "share/clrun") / "bench"
        self.executable("bin/clrun", SMALL_CLRUN)
        self.env.update(REAL=str(unpacked() / "bin/clrun"), PATH=f"{self.folder}/bin:{self.env['PATH']}")
        self.env["SELFTEST"] = 'exec "$REAL" "$@" --threads 1'
        self.write_all("cache/mnist", gzipped(idx_files([0, 1], [0, 1])))
        self.write(self.bench / "torch.py", "raise ImportError('there is no | PyTorch')")

    def executable(self, name, text):
        (self.folder / self.write(name, text)).chmod(0o755)

    def check(self, *words, status):
        """The table: the other cells of each row, by its first."""
        command = [sys.executable, self.bench / "check_device.py", *words]
        done = subprocess.run(
            command, cwd=self.folder, env=self.env, capture_output=True, text=True, timeout=DEADLINE
        )
        self.assertEqual(done.returncode, status, done.stdout + done.stderr)
        _, _, *rows = (line[2:-2].split(" | ") for line in done.stdout.strip().splitlines())
        self.assertEqual({len(row) for row in rows}, {6})
        return {first: rest for first, *rest in rows}

    def test_a_sound_machine(self):
        mock = "from unittest.mock import MagicMock\nones, __version__ = MagicMock(), '2.0'"
        self.write(self.bench / "torch.py", mock)
        self.write(self.bench / "peers/at_precisions.py", PEER)
        table = self.check("--device", "cpu", status=0)
        self.assertEqual(table["Version"][1], "2.0")
        self.assert_has(table["Self-test"][0], " and 0 failed")
        self.assertRegex(table["Self-test's convolution of 20 x 8 x 8 x 80"][0], r"\d GFLOP/s")
        self.assertRegex(table["Main job"][4], "naive .*, replay .*, agem .*, icarl ")
        self.assertEqual(table["`online`, fp32"][1], "12.50 s")
        self.assert_has(table["`online`, fp32"][4], "PyTorch: accuracy 93.4")
        ours, theirs, ratio, target, _ = table["`conv`, width 64, batch 64, fp32"]
        self.assertEqual((theirs, target), ("5000.00 ms", ""))
        self.assertAlmostEqual(float(ratio) * float(ours.split()[0]), 5000, delta=50)
        for kind in "features", "prompts":
            self.assertRegex(table[f"`{kind}`, width 192, batch 16, fp32"][0], r"\d ms")
        self.assertEqual(table[SANITIZER][0], "skipped")

    def test_each_precision_meets_or_misses_its_target(self):
        shutil.rmtree(self.data)
        self.env["SELFTEST"] = "exit 1"
        self.executable("bin/compute-sanitizer", "#!/bin/sh\nexit 1")
        self.write(self.bench / "peers/at_precisions.py", PEER)
        table = self.check(status=1)
        for row, target in ("`conv`, width 20, batch 20", 2), ("`prompts`, width 768, batch 16", 1):
            fates = [table[f"{row}, {precision}"][3] for precision in ("fp32", "tf32", "bf16")]
            self.assertEqual(fates, [f"{target}: {word}" for word in ("met", "**missed**", "not measured")])
            self.assert_has(table[f"{row}, bf16"][4], "PyTorch: no bfloat16 here")
        self.assertEqual(table["`online`, fp32"][3], "5: not measured")
        self.assertIn("cuda.bf16=true", (self.folder / "commands").read_text())

    def test_parts_that_hang_or_fail_cost_only_their_own_cells(self):
        self.env["SELFTEST"] = "echo '  sum   ok'; sleep 1000 & echo $! >$CHILD; wait"
        self.env["CHILD"] = str(self.folder / "child")
        shutil.rmtree(self.data)
        table = self.check("--device", "cpu", "--seconds", "20", status=1)
        self.assert_has(table["Self-test"][4], "stopped at its deadline")
        self.assertEqual(table["Self-test"][0], "**unfinished**: 1 passed and 0 failed")
        child = Path("/proc", (self.folder / "child").read_text().strip(), "cmdline")
        self.assertFalse(child.exists() and child.read_text())
        self.assert_has(table["Main job"][4], "is missing; `clrun data fetch mnist`")
        ours, theirs, ratio, _, note = table["`conv`, width 20, batch 20, fp32"]
        self.assertRegex(ours, r"\d ms")
        self.assertEqual((theirs, ratio), ("**failed**", ""))
        self.assert_has(note, r"there is no \| PyTorch")

    def test_the_verdicts_of_the_selftest_and_the_sanitizer(self):
        shutil.rmtree(self.data)
        self.env["REAL"] = "false"  # the workloads do not matter here
        self.env["SELFTEST"] = "printf '  sum   FAILED: at [1, 2]\\n9 passed and 1 failed\\n'; exit 1"
        for said, status, cell, note in [
            ("ERROR SUMMARY: 0 errors", 0, "no errors in 1 lines", ""),
            ("Invalid __global__ write of size 4 bytes", 9, "**failed**", "Invalid __global__ write"),
            ("Error: Target application terminated before first instrumented API call", 255, "skipped", ""),
            ("Error: Device not supported. Please", 9, "skipped", "does not work here"),
        ]:
            script = (
                f"#!/bin/sh\necho '========= COMPUTE-SANITIZER\n  sum   ok\n========= {said}'; exit {status}"
            )
            self.executable("bin/compute-sanitizer", script)
            table = self.check(status=1)
            self.assert_has(table[SANITIZER][0], cell)
            self.assert_has(table[SANITIZER][4], note)
        self.assertEqual(table["Self-test"], ["9 passed and 1 failed", "", "", "", "sum FAILED: at [1, 2]"])
