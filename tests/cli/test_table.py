"""`clrun table` and `clrun report`, on results whose values the tests set."""

import csv
import html.parser
import io
import os
import re
import shutil
import subprocess
import unittest
import xml.etree.ElementTree as ET

from support import TINY, Case, comparing, table_row

SVG = "{http://www.w3.org/2000/svg}"
LABELS = ["<b>a_b & 5%</b>", "=1+1", "</script><i>\\x{~^#$|*[", 'say "hi", twice']
HOSTILE = TINY + "name: <u>e</u>\ncompare:\n" + "".join(f"  '{label}': {{}}\n" for label in LABELS)
GRID = TINY + "seeds: 3\ngrid: {strategy.buffer.size: [6, 12]}\n" + comparing("naive", "replay", "agem")


class Page(html.parser.HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)

    def handle_data(self, data):
        self.texts.append(data)


class TableCase(Case):
    def table(self, *words):
        return self.clrun("table", *words).stdout

    def records(self, *words):
        return list(csv.DictReader(io.StringIO(self.table("--format", "csv", *words))))

    def set_scores(self, method, values, column="accuracy"):
        for seed, value in enumerate(values):
            run = "SELECT id FROM runs WHERE method = ? AND seed = ?"
            self.rows(f"UPDATE scores SET {column} = ? WHERE run_id IN ({run})", value, method, seed)


class Table(TableCase):
    def test_mean_deviation_and_best(self):
        self.run_text(TINY + "seeds: 3\n" + comparing("naive", "replay"))
        for column in ("accuracy", "forgetting"):
            self.set_scores("naive", [0.01, 0.02, 0.03], column)
            self.set_scores("replay", [0.5, 0.5, 0.8], column)
        text = self.table()
        self.assert_has(text, "accuracy %, mean ± SD (n)", "sample standard deviation")
        self.assertEqual(table_row(text, "naive"), ["2.00 ± 1.00 (3)"])
        self.assertEqual(table_row(text, "replay"), ["* 60.00 ± 17.32 (3)"])
        self.assertEqual(table_row(self.table("--metric", "forgetting"), "naive"), ["* 2.00 ± 1.00 (3)"])
        self.assert_has(self.table("--format", "markdown"), "| replay | **60.00 ± 17.32 (3)** |")
        self.assert_has(
            self.table("--format", "latex"), "SD (n = 3) &", r"replay & \textbf{60.00 $\pm$ 17.32} \\"
        )
        naive = self.records()[0]
        self.assertEqual([naive[key] for key in ("mean", "std", "n", "best")], ["0.02", "0.01", "3", "0"])

    def test_one_seed_has_no_deviation(self):
        self.run_text(TINY)
        self.set_scores("naive", [0.25])
        self.assertEqual(table_row(self.table(), "naive"), ["25.00 (1)"])
        self.assertEqual(self.records()[0]["std"], "")
        self.assertEqual(
            table_row(self.table("--metric", "stability_gap"), "naive"), ["- (0 of 1; 1 not defined)"]
        )

    def test_paired_differences_use_students_t(self):
        self.run_text(TINY + "seeds: 6\n" + comparing("naive", "replay"))
        self.set_scores("naive", [0.1, 0.5, 0.2, 0.4, 0.3, 0.6])
        self.set_scores("replay", [0.11, 0.53, 0.22, 0.42, 0.32, 0.62])
        # The differences' mean is 2 points throughout, and their sum of squares about it is 2.
        for pairs, t in ((6, 2.570582), (5, 2.776445), (4, 3.182446), (3, 4.302653), (2, 12.706205)):
            self.rows("UPDATE runs SET status = 'failed' WHERE method = 'naive' AND seed = ?", pairs)
            replay = self.records("--baseline", "naive")[1]
            self.assertEqual(replay["pairs"], str(pairs))
            self.assertAlmostEqual(float(replay["difference"]), 0.02)
            self.assertAlmostEqual(
                float(replay["ci_high"]), 0.02 + 0.01 * t * (2 / (pairs - 1) / pairs) ** 0.5
            )
        self.assertEqual(
            table_row(self.table("--baseline", "naive"), "replay")[-1], "+2.00 [-10.71, +14.71] (2 pairs)"
        )
        self.rows("UPDATE runs SET seed = seed + 10 WHERE method = 'naive'")
        self.assertEqual(table_row(self.table("--baseline", "naive"), "replay")[-1], "- (no seed in common)")

    def test_a_mean_is_rounded_alike_in_every_table(self):
        text = TINY + "seeds: [2, 0, 3, 1]"
        self.run_text(text)
        for scores in (
            [0.209, 0.194, 0.194, 0.19],
            [0.192, 0.193, 0.194, 0.194],
        ):  # halfway between two digits
            self.set_scores("naive", scores)
            after_the_run = table_row(self.run_text(text).stdout, "naive")[0]
            self.assertEqual(table_row(self.table(), "naive"), [f"{after_the_run} (4)"])

    def test_a_zero_has_no_sign(self):
        self.run_text(TINY + "seeds: 2")
        self.set_scores("naive", [0.5, -0.50002])
        self.assertRegex(table_row(self.table(), "naive")[0], r"^0\.00 ")

    def test_each_experiment_has_its_own_main_measure(self):
        self.run_text(TINY)
        self.run_text(TINY, "name=stream", "evaluate={tasks: none, measure: [dead_units]}")
        self.assertEqual(
            [(row["metric"], row["n"]) for row in self.records()],
            [("accuracy", "1"), ("online_accuracy", "1")],
        )
        self.assertRegex(self.table(), r"e \(accuracy %\) +stream \(online accuracy %\)")
        self.assert_has(self.table("--metric", "dead_units", "--baseline", "naive"), "last dead units %")

    def test_grid_values_and_experiments_go_across(self):
        self.run_text(GRID)
        self.assertEqual(self.table().splitlines()[0].split()[-2:], ["size=6", "size=12"])
        first, second = (cell.strip("* ") for cell in table_row(self.table(), "naive"))
        self.assertEqual(first, second)
        self.run_text(TINY, "name=other")
        self.assertRegex(self.table(), "e, size=6 +e, size=12 +other\n")
        self.assertEqual(table_row(self.table(), "replay")[-1], "-")
        self.assertEqual([row["method"] for row in self.records("--experiment", "other")], ["naive"])

    def test_failed_and_missing_runs_show(self):
        text = TINY + "seeds: 4\ncompare: {tame: {}, wild: {optimizer: {lr: 1e30}}}"
        self.run_text(text, "--shard", "0/2", status=1)
        self.rows("UPDATE runs SET status = 'interrupted' WHERE method = 'tame' AND seed = 2")
        self.assertRegex(table_row(self.table(), "tame")[0], r"^[\d.]+ \(1 of 4; 1 unfinished; 2 missing\)$")
        self.assertEqual(table_row(self.table(), "wild"), ["- (0 of 4; 2 diverged; 2 missing)"])
        self.rows("DELETE FROM runs WHERE method = 'wild'")
        self.assertEqual(table_row(self.table(), "wild"), ["- (0 of 4; 4 missing)"])

    def test_runs_whose_settings_differ_are_kept_apart(self):
        self.run_text(TINY, "seeds=2")
        self.run_text(TINY, "seeds=3", "optimizer.lr=0.02")
        self.assertEqual(
            [(row["version"], row["n"], row["missing"]) for row in self.records()],
            [("optimizer.lr=0.1", "2", "0"), ("optimizer.lr=0.02", "3", "0")],
        )
        self.assert_has(self.table("--baseline", "naive (optimizer.lr=0.1)"), "naive (optimizer.lr=0.02)")
        self.assert_has(
            self.refused("table", "--baseline", "naive"),
            "more than one version",
            "'naive (optimizer.lr=0.1)'",
        )

    def test_an_edited_module_is_a_new_version(self):
        self.clrun("new", "mine")
        for _ in range(2):
            self.run_text(TINY, "--module", "mine.c", "strategy=mine")
            self.write("mine.c", (self.folder / "mine.c").read_text() + "\n")
        self.assertEqual([row["version"] for row in self.records()], ["version 1", "version 2"])
        self.assert_has(self.clrun("show", 1).stdout, "only if its modules are as they were")

    def test_mistakes(self):
        self.assert_has(self.refused("table"), "results.db", "run an experiment first")
        self.run_text(TINY)
        self.assert_has(self.refused("table", "--metric", "acuracy"), "did you mean 'accuracy'")
        self.assert_has(self.refused("table", "--experiment", "f"), "--experiment: there is no 'f'")
        self.assert_has(self.refused("table", "--baseline", "niave"), "did you mean 'naive'")
        self.assert_has(self.refused("table", "--formt=latex"), "did you mean '--format'")
        self.assert_has(self.refused("report"), "-o FILE.html")
        self.assert_has(self.refused("report", "-o", "results.db"), "-o FILE.html")


class ForPapers(TableCase):
    def test_several_measures_each_with_its_own_best(self):
        self.run_text(TINY + "seeds: 2\n" + comparing("naive", "replay"))
        for column in ("accuracy", "forgetting"):
            self.set_scores("naive", [0.1, 0.1], column)
            self.set_scores("replay", [0.5, 0.5], column)
        words = ["--metric", "accuracy", "--metric", "forgetting"]
        text = self.table(*words)
        self.assertEqual(text, self.table("--metric", "accuracy, forgetting"))
        self.assertEqual(table_row(text, "mean ± SD (n)"), ["accuracy %", "forgetting %"])
        self.assertEqual(table_row(text, "naive"), ["10.00 ± 0.00 (2)", "* 10.00 ± 0.00 (2)"])
        self.assert_has(
            self.table(*words, "--format", "markdown"), "**50.00 ± 0.00 (2)** | 50.00 ± 0.00 (2) |"
        )
        self.assertEqual(
            [(row["metric"], row["best"]) for row in self.records(*words)],
            [("accuracy", "0"), ("forgetting", "1"), ("accuracy", "1"), ("forgetting", "0")],
        )
        self.clrun("report", "-o", "r.html", *words)
        self.assert_has(
            (self.folder / "r.html").read_text(), "<strong>10.00 ± 0.00 (2)", "<strong>50.00 ± 0.00 (2)"
        )
        for by in ("method", "task", "class"):
            self.assertEqual(
                re.findall(r"\((?:n = )?\d\)", self.table("--format", "latex", "--by", by)), ["(n = 2)"]
            )
        self.rows("UPDATE runs SET status = 'diverged' WHERE id = 1")
        self.assert_has(self.table("--format", "latex"), "SD (n) &", "(1 of 2; 1 diverged)", "0.00 (2)")

    def test_logged_metrics(self):
        self.run_text(TINY + comparing("naive", "replay", "agem"))
        name = "it's: odd"
        for run, task, step, value in ((1, 1, 5, 9), (1, 1, 15, 1), (1, 2, 15, 5), (2, 1, 5, 4)):
            self.rows("INSERT INTO metrics VALUES (?, ?, ?, ?, ?)", run, task, step, name, value)
        text = self.table(
            "--metric", ",".join(name + end for end in ("", ":mean", ":min:lower", ":max:higher"))
        )
        self.assertEqual(
            table_row(text, "mean ± SD (n)"), [f"{which} {name}" for which in ("last", "mean", "min", "max")]
        )
        self.assertEqual(table_row(text, "naive"), ["3.000 (1)", "5.000 (1)", "* 1.000 (1)", "* 9.000 (1)"])
        self.assertEqual(table_row(text, "agem"), ["-"] * 4)
        by_task = self.records("--metric", f"{name},{name}:max", "--by", "task", "--only", "naive")
        self.assertEqual([row["mean"] for row in by_task], ["1", "5", "9", "5"])
        self.assert_has(self.refused("table", "--metric", "los"), "did you mean 'loss'")
        self.assert_has(self.refused("table", "--metric", "loss:min:max"), "either :min or :max")
        self.assert_has(self.refused("table", "--metric", "accuracy:max"), "takes no ending")

    def test_only_and_latest(self):
        text = TINY + comparing("naive", "replay", "agem")
        self.run_text(text)
        self.run_text(text, "--only", "replay", "optimizer.lr=0.05", "seeds=2")

        def rows(*words):
            return [(row["method"], row["version"], row["n"]) for row in self.records(*words)]

        self.assertEqual(
            rows("--latest", "--only", "replay", "--only", "naive"), [("replay", "", "2"), ("naive", "", "1")]
        )
        self.assertEqual(rows("--only", "replay (optimizer.lr=0.1)"), [("replay", "optimizer.lr=0.1", "1")])
        self.assertEqual(len(rows("--only", "replay")), 2)
        self.assert_has(self.clrun("table", "--latest", "--baseline", "replay").stderr, "optimizer.lr=0.05")
        self.assert_has(self.refused("table", "--only", "replai"), "did you mean 'replay'")

    def test_latest_says_where_only_part_of_a_row_is_new(self):
        text = TINY + "grid: {train.epochs: [1, 2]}"
        self.run_text(text)
        self.run_text(text, "train.epochs=2", "optimizer.lr=0.05")
        self.assertEqual(
            self.clrun("table", "--latest").stderr, "--latest: naive, epochs=2 is naive (optimizer.lr=0.05)\n"
        )

    def differences(self, baseline):
        """The method and variant of each cell's baseline, whose difference must be that of the means."""
        rows = self.records("--baseline", baseline)
        means = {f"{row['method']}, {row['variant']}": float(row["mean"]) for row in rows}
        for row in filter(lambda row: row["baseline"], rows):
            self.assertAlmostEqual(float(row["difference"]), float(row["mean"]) - means[row["baseline"]])
        return [row["baseline"] for row in rows]

    def test_the_baseline_of_an_ablation(self):
        self.run_text(TINY + "grid: {model.hidden: [[4, 4], [8]], train.batch: [4, 8]}")
        self.rows("UPDATE scores SET accuracy = run_id * run_id / 20.0")
        first, second, third, _ = self.column("SELECT 'naive, ' || variant FROM runs ORDER BY id")
        self.assertEqual(self.differences("naive"), ["", first, first, first])
        self.assertEqual(self.differences("batch=4"), ["", first, "", third])
        self.assertEqual(self.differences("hidden=[4, 4]"), ["", "", first, second])
        self.assertEqual(self.differences(third), [third, third, "", third])
        self.assertEqual(table_row(self.table("--baseline", "batch=4"), "naive")[2], "+15.00")
        self.assert_has(self.refused("table", "--baseline", "batch=5"), "no 'batch=5'", "batch=8")

    def test_repeating_part_of_a_grid_moves_no_column(self):
        text = TINY + "grid: {train.epochs: [1, 2, 3]}"
        for words in ([], ["train.epochs=2", "seeds=2"], ["train.epochs=3", "optimizer.lr=0.05"]):
            self.run_text(text, *words)
            self.assertRegex(self.table(), "epochs=1 +epochs=2 +epochs=3\n")

    def test_a_method_with_a_smaller_grid_fills_the_columns_that_have_its_values(self):
        own = "compare: {naive: {}, replay: {grid: {strategy.batch: [4, 8]}}}\n"
        self.run_text(TINY + "grid: {train.epochs: [1, 2]}\n" + own)
        self.rows("UPDATE scores SET accuracy = run_id / 10.0")
        means = {(row["method"], row["variant"]): float(row["mean"]) for row in self.records()}
        columns = [f"epochs={epochs}, batch={batch}" for epochs in (1, 2) for batch in (4, 8)]
        self.assertEqual(
            set(means), {(method, column) for method in ("naive", "replay") for column in columns}
        )
        first, second = self.column("SELECT accuracy FROM summary WHERE method = 'naive' ORDER BY variant")
        self.assertEqual([means["naive", column] for column in columns], [first, first, second, second])
        for row in self.records("--baseline", "naive"):
            if row["method"] == "replay":
                self.assertAlmostEqual(
                    float(row["difference"]), float(row["mean"]) - means["naive", row["variant"]]
                )


class Labels(TableCase):
    def setUp(self):
        super().setUp()
        self.run_text(HOSTILE, "seeds=2")

    def test_text_markdown_and_csv(self):
        for label in LABELS:
            self.assertEqual(len(table_row(self.table(), label)), 1)
        self.assert_has(self.table("--format", "markdown"), r"| \<b\>a_b \& 5%\</b\> |")
        self.assertEqual([row["method"] for row in self.records()], [LABELS[0], "'=1+1", *LABELS[2:]])

    @unittest.skipUnless(
        shutil.which("pdflatex") and shutil.which("pdftotext"), "needs pdflatex and pdftotext"
    )
    def test_latex_compiles(self):
        self.run_text(HOSTILE, "seeds=2", "name=a_% λ≤1 − ℓ₂ αβ")
        words = ["--format", "latex", "--baseline", LABELS[0], "--metric", "accuracy,loss"]
        self.write("table.tex", self.table(*words).encode())
        self.write(
            "paper.tex",
            r"\documentclass{article}\usepackage{booktabs}\pdfpagewidth=60cm\begin{document}\tiny\input{table}\end{document}",
        )
        quiet = {"cwd": self.folder, "check": True, "capture_output": True, "text": True}
        subprocess.run(["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper"], **quiet)
        self.assert_has(subprocess.run(["pdftotext", "paper.pdf", "-"], **quiet).stdout, "b & 5%</b>", "=1+1")

    def test_latex_leaves_greek_words_to_the_document(self):
        self.run_text(TINY, "name=γάτα ≥ 2")
        self.assert_has(self.table("--format", "latex"), r"γάτα $\geq$ 2")

    def test_the_report_and_its_plots(self):
        self.clrun("report", "-o", "r.html", "--plots", "plots")
        page = Page((self.folder / "r.html").read_text())
        self.assertEqual({"b", "i", "u"} & set(page.tags), set())
        self.assertEqual(page.tags.count("script"), 1)
        plot = ET.parse(self.folder / "plots/1-_u_e__u_-accuracy.svg")
        for label in LABELS:
            self.assertIn(label, page.texts)
            self.assertIn(label, [text.text for text in plot.iter(SVG + "text")])


class UnprintableNames(TableCase):
    def test_every_output_is_well_formed(self):
        labels = r'compare: {"a\uffff\ufdd0\U0001fffe": {}, "b\e[2J\x9b\u202e": {strategy: replay}}'
        self.clrun(self.write(os.fsdecode(b"caf\xe9\xed\xa0\x80.yaml"), TINY + labels))
        self.clrun("report", "-o", "r.html", "--plots", "plots")
        plots = list((self.folder / "plots").iterdir())
        texts = {text.text for plot in plots for text in ET.parse(plot).iter(SVG + "text")}
        self.assertLessEqual({"a\ufffd\ufffd\ufffd", "b [2J  "}, texts)
        commands = [("table", "--format", form) for form in ("text", "markdown", "csv", "latex")]
        commands += [("query", "SELECT * FROM runs", *words[1:]) for words in commands]
        for number, words in enumerate(commands):
            with open(self.folder / f"{number}.out", "wb") as out:
                self.finish(self.start(*words, stdout=out))
        for path in (self.folder / "r.html", *plots, *self.folder.glob("*.out")):
            with self.subTest(path.name):
                self.assertNotRegex(path.read_bytes().decode(), "[\x1b\x9b\u202e\uffff\ufdd0\U0001fffe]")
        self.assert_has(self.clrun("show", 1).stdout, "name: caf\ufffd")


if __name__ == "__main__":
    unittest.main()
