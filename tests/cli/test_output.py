"""What an experiment prints, in a pipe and on a terminal."""

import errno
import fcntl
import os
import pty
import re
import select
import statistics
import struct
import termios
import unittest

from support import DEADLINE, EXPERIMENTS, TINY, Case, comparing, table_row

BAR = r"\r\[([#-]{20})\] +(\d+)%  (\S+) left  run 1/1(?:, task \d+/\d+)?: "
SHADED_CELL = r"\x1b\[48;5;(\d+);38;5;\d+m *([\d.]+)\x1b\[0m"


class Pipe(Case):
    def test_progress_is_plain_lines_on_standard_error(self):
        result = self.run_text(TINY + comparing("naive", "replay"))
        self.assertNotRegex(result.stdout + result.stderr, "[\x1b\r]")
        for run, method, accuracy in self.rows("SELECT run_id, method, accuracy FROM summary"):
            line = rf"(?m)^{method}, seed 0: accuracy {100 * accuracy:.2f}% in [\d.]+ s \(run id {run}\)$"
            self.assertRegex(result.stderr, line)

    def test_quiet_prints_the_table_alone(self):
        result = self.run_text(TINY, "seeds=2", "tune={optimizer.lr: [0.1, 0.05]}", "--quiet", "-o", "r.svg")
        self.assertEqual(result.stderr, "")
        self.assertEqual([line.split()[0] for line in result.stdout.splitlines()], ["method", "naive"])
        self.assertEqual(table_row(result.stdout, "naive")[-2], self.column("SELECT tuned FROM summary")[0])

    def test_the_output_fits_a_screen(self):
        text = TINY + f"grid: {{train.batch: {list(range(2, 15))}}}\ntune: {{optimizer.lr: [0.1]}}\n"
        lines = self.run_text(text).stdout.split("\nWarning: ")[0].splitlines()
        self.assertEqual(lines[0], "e, on synthetic; stored in results.db")
        self.assertEqual(len(lines), 13 + 3)
        whole = self.run_text(text, "--matrices").stdout
        self.assertEqual((whole.count("after each task"), whole.count("tuning chose")), (13, 13))

    def test_matrices_are_offered_only_where_there_are_any(self):
        self.assert_has(self.run_text(TINY).stdout, "Add --matrices")
        self.assertNotIn("--matrices", self.run_text(TINY, "evaluate.tasks=none").stdout)

    def test_the_matrix_is_the_mean_over_seeds(self):
        lines = self.run_text(TINY, "seeds=2", "--matrices").stdout.splitlines()
        self.assert_has(lines[0], "naive: accuracy (%)", "mean of 2 seeds")
        self.assertEqual(lines[1].split(), ["after", "1", "2", "3"])
        for after in range(4):
            means = self.column(
                "SELECT avg(accuracy) FROM accuracy WHERE after_task = ? GROUP BY task", after
            )
            self.assertEqual(lines[2 + after].split(), [str(after), *(f"{100 * m:.1f}" for m in means)])

    def test_the_table_has_means_and_sample_deviations(self):
        output = self.run_text(TINY, "seeds=3").stdout
        row = table_row(output, "naive")
        for i, metric in enumerate(("accuracy", "incremental_accuracy", "forgetting")):
            values = self.column(f"SELECT 100 * {metric} FROM summary")
            mean, deviation = map(float, row[i].split(" ± "))
            self.assertAlmostEqual(mean, statistics.mean(values), delta=0.0051)
            self.assertAlmostEqual(deviation, statistics.stdev(values), delta=0.0051)
        self.assertEqual(row[-1], "3")
        self.assert_has(output, "sample standard deviation")

    def test_one_seed_has_no_deviation_and_other_runs_are_left_out(self):
        self.run_text(TINY, "seeds=[1, 2]")
        output = self.run_text(TINY).stdout
        (accuracy,) = self.column("SELECT accuracy FROM summary WHERE seed = 0")
        row = table_row(output, "naive")
        self.assertEqual((row[0], row[-1]), (f"{100 * accuracy:.2f}", "1"))
        self.assertNotIn("±", output)

    def test_labels_cannot_steer_the_terminal(self):
        labels = 'name: "a\\x9b2J"\ncompare: {"b\\e[2J": {}, "c\\e[2J": {optimizer: {lr: 1e30}}}\n'
        result = self.run_text(TINY + labels, status=1)
        self.assertNotRegex(result.stdout + result.stderr, "[\x1b\x9b]")
        self.assert_has(result.stderr, "c [2J, seed 0: diverged")

    def test_output_that_cannot_be_written_is_an_error(self):
        with open("/dev/full", "w") as full:
            result = self.finish(self.start(self.write("e.yaml", TINY), stdout=full), status=1)
        self.assert_has(result.stderr, "cannot write the output")
        self.assertEqual(self.column("SELECT status FROM runs"), ["finished"])


class Terminal(Case):
    def screen(self, text, *words, columns=100, until=None):
        """What clrun writes to a terminal, up to its end or to a match of `until`."""
        ours, theirs = pty.openpty()
        self.addCleanup(os.close, ours)
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
        process = self.start(self.write("e.yaml", text), *words, stdout=theirs, stderr=theirs)
        os.close(theirs)
        written = b""
        while not (until and re.search(until.encode(), written)):
            self.assertTrue(select.select([ours], [], [], DEADLINE)[0], written)
            try:
                written += os.read(ours, 65536)
            except OSError as error:
                self.assertEqual(error.errno, errno.EIO)  # the other end is closed
                self.finish(process)
                break
        return written.decode()

    def test_the_bar_shows_the_share_done_and_the_time_left(self):
        words = ["scenario.tasks=1", "train={steps: 2e9, log_every: 2e9}", "--threads", 1]
        screen = self.screen(TINY, *words, until=r"\d left[^\r]*\x1b\[K")
        bar, percent, left = re.findall(BAR + "naive, seed 0\x1b\\[K", screen)[-1]
        self.assertEqual(bar.count("#"), int(percent) // 5)
        self.assertRegex(left, r"^\d+(:\d\d){1,2}$")
        self.assertNotEqual(left, "0:00")
        self.assertNotIn("\n", screen)

    def test_the_bar_is_erased_and_the_matrix_is_shaded(self):
        screen = self.screen(TINY, "train.epochs=20", "--matrices")
        self.assertRegex(screen, BAR)
        self.assert_has(screen, "\r\x1b[Knaive, seed 0: accuracy")
        cells = re.findall(SHADED_CELL, screen)
        stored = self.column("SELECT accuracy FROM accuracy ORDER BY after_task, task")
        self.assertEqual([value for _, value in cells], [f"{100 * accuracy:.1f}" for accuracy in stored])
        shades = [shade for shade, _ in sorted(cells, key=lambda cell: float(cell[1]))]
        self.assertNotEqual(shades[0], shades[-1])

    def test_the_bar_fits_a_narrow_terminal(self):
        for columns in (20, 71, 72, 73):  # the last three end in each byte of a character
            with self.subTest(columns):
                screen = self.screen(TINY + f"compare: {{{'€' * 40}: {{}}}}\n", "--force", columns=columns)
                bars = re.findall(r"\r(\[.*?)\x1b\[K", screen)
                self.assertTrue(bars)
                self.assertLess(max(map(len, bars)), columns)

    def test_no_color_keeps_the_bar(self):
        self.env["NO_COLOR"] = "1"
        screen = self.screen(TINY)
        self.assertRegex(screen, BAR)
        self.assertNotRegex(screen, SHADED_CELL)

    def test_a_dumb_terminal_gets_plain_lines(self):
        self.env["TERM"] = "dumb"
        screen = self.screen(TINY)
        self.assert_has(screen, "naive, seed 0: accuracy")
        self.assertNotIn("\x1b", screen)

    def test_quiet_has_no_bar(self):
        self.assertTrue(self.screen(TINY, "--quiet").startswith("method "))


class MainExperiment(Case):
    def test_without_mnist_it_says_so_and_uses_the_sample(self):
        smaller = ["model.hidden=[32]", "scenario.tasks=2", "train.batch=64", "evaluate.when=final"]
        result = self.clrun(EXPERIMENTS / "permuted_mnist.yaml", *smaller)
        self.assertEqual(result.stderr.count("mnist is not available"), 1)
        self.assert_has(result.stderr, "its fallback mnist_sample is used instead", "CLRUN_OFFLINE")
        self.assert_has(result.stdout, "permuted_mnist, on mnist_sample;")
        self.assertEqual(
            self.rows("SELECT method, dataset, status FROM runs ORDER BY id"),
            [(method, "mnist_sample", "finished") for method in ("naive", "replay", "agem", "icarl")],
        )
        self.assertEqual(self.column("SELECT DISTINCT total FROM accuracy"), [1000])
        self.assertGreater(min(self.column("SELECT accuracy FROM summary")), 0.6)
        self.assertFalse(self.data.exists())


if __name__ == "__main__":
    unittest.main()
