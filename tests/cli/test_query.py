"""`clrun query`: its formats, and that it only reads."""

import csv
import io
import json
import unittest

from support import TINY, Case, peak_bytes

SAMPLE = "SELECT 'naive' AS method, 2 / 3.0 AS score, 7 AS n UNION ALL SELECT 'größe 拂', NULL, -10"


class Query(Case):
    def setUp(self):
        super().setUp()
        self.run_text(TINY)

    def query(self, sql, form):
        return self.clrun("query", sql, "--format", form).stdout

    def csv_rows(self, sql):
        return list(csv.reader(io.StringIO(self.query(sql, "csv"))))


class Formats(Query):
    def test_text_is_the_default_and_is_aligned(self):
        self.assertEqual(
            self.clrun("query", SAMPLE).stdout.splitlines(),
            ["method       score    n", "naive     0.666667    7", "größe 拂            -10"],
        )

    def test_markdown(self):
        self.assertEqual(
            self.query(SAMPLE, "markdown").splitlines(),
            ["| method | score | n |", "|---|---|---|", "| naive | 0.666667 | 7 |", "| größe 拂 |  | -10 |"],
        )

    def test_latex(self):
        self.assertEqual(
            self.query(SAMPLE, "latex").splitlines(),
            [
                r"\begin{tabular}{lll}",
                r"\toprule",
                r"method & score & n \\",
                r"\midrule",
                r"naive & 0.666667 & 7 \\",
                r"größe 拂 &  & $-$10 \\",
                r"\bottomrule",
                r"\end{tabular}",
            ],
        )

    def test_csv_keeps_the_digits(self):
        header, first, second = self.csv_rows(SAMPLE)
        self.assertEqual((header, second), (["method", "score", "n"], ["größe 拂", "", "-10"]))
        self.assertAlmostEqual(float(first[1]), 2 / 3, places=14)

    def test_csv_keeps_a_row_of_one_empty_cell(self):
        self.assertEqual(self.csv_rows("SELECT error FROM runs"), [["error"], [""]])

    def test_csv_carries_the_settings(self):
        self.assertEqual(self.csv_rows("SELECT config FROM runs")[1], self.column("SELECT config FROM runs"))

    def test_no_rows_gives_the_header(self):
        self.assertEqual(self.query("SELECT id, seed FROM runs WHERE 0;", "csv"), "id,seed\n")

    def test_mistakes(self):
        self.assert_has(self.refused("query", "SELECT 1", "--format", "cvs"), "did you mean 'csv'?")
        self.assert_has(self.refused("query", "SELECT acuracy FROM summary"), "no such column: acuracy")
        self.assert_has(self.refused("query", " -- nothing"), "exactly one SQL statement")


class LabelsStayText(Query):
    def assert_written(self, form, expected, cells):
        """`expected` gives each method label's cell, and `cells` finds them in the output's lines."""
        methods = "".join(f"  {json.dumps(label)}: {{}}\n" for label in expected)
        self.run_text(TINY + "compare:\n" + methods)
        output = self.query("SELECT method FROM runs WHERE id > 1 ORDER BY id", form)
        self.assertEqual(cells(output.splitlines(keepends=True)), list(expected.values()))

    def test_csv(self):
        formulas = ("=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", '=A1&",x"', "-inf", "-nan(A1)", "-0x1p3", "-")
        formulas += (" =x", "\n+x", "\xa0\u3000@x", "\u200b-x", "\uff1dx")
        plain = ('a,"b"', "two\nlines", "a;=1", "-1", "-0.5", "a=b", " -1", " a")
        expected = {**{label: "'" + label for label in formulas}, **{label: label for label in plain}}
        expected |= {"a\x1b[2J\x9b\x7f\rb": "a [2J   b", "\x1b=y": "' =y", "a\uffff": "a\ufffd"}
        self.assert_written("csv", expected, lambda lines: [cell for (cell,) in csv.reader(lines[1:])])

    def test_markdown(self):
        expected = {
            "a|b": r"a\|b",
            "a\\|b": r"a\\\|b",
            "<b>x</b> &amp;": r"\<b\>x\</b\> \&amp;",
            "![x](y)": r"!\[x\](y)",
            "*a* _b_ `c` ~d~ $e$": r"\*a\* \_b\_ \`c\` \~d\~ \$e\$",
            "two\nlines": "two lines",
            "plain_name": "plain_name",
        }
        self.assert_written("markdown", expected, lambda lines: [line[2:-3] for line in lines[2:]])

    def test_latex(self):
        expected = {
            r"\input{x}": r"\textbackslash{}input\{x\}",
            "a_b & 5% #1 $": r"a\_b \& 5\% \#1 \$",
            "^^5c ~": r"\textasciicircum{}\textasciicircum{}5c \textasciitilde{}",
            "<a|b>": r"\textless{}a\textbar{}b\textgreater{}",
            "[1cm]": "{[}1cm]",
            "*": "{*}",
            "two\n\nlines": "two  lines",
            "a--b !`c''": r"a-{}-b !\textasciigrave{}c'{}'",
            "a\uffff\x85b": "a? b",
        }
        self.assert_written("latex", expected, lambda lines: [line[:-4] for line in lines[4:-2]])

    def test_text(self):
        expected = {
            "\x1b[2Jx": " [2Jx",
            "two\nlines": "two lines",
            "%s%n": "%s%n",
            "a\u202eb\u2028c": "a b c",
        }
        self.assert_written("text", expected, lambda lines: [line[:-1] for line in lines[1:]])

    def test_headers_too(self):
        self.assertEqual(self.query('SELECT 1 AS "=x"', "csv"), "'=x\n1\n")


def counting(rows):
    numbers = f"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT {rows})"
    return f"{numbers} SELECT i, printf('%.1000c', 'x') AS wide, 'end' AS last FROM n"


class Streaming(Query):
    def test_rows_come_at_once_and_a_reader_may_leave(self):
        for form in ("text", "markdown", "csv", "latex"):
            with self.subTest(form):
                process = self.start("query", counting(-1), "--format", form)  # it has no end
                self.assertIn("xxx", process.stdout.read(10000))
                process.stdout.close()
                self.assertEqual(self.finish(process).stderr, "")
                self.assertEqual(
                    sorted(path.name for path in self.folder.iterdir()), ["e.yaml", "results.db"]
                )

    def test_memory_does_not_follow_the_rows(self):
        self.keep_no_freed_memory()

        def peak_after(rows):
            process = self.start("query", counting(-1))
            for number in range(rows + 1):
                self.assertEqual(process.stdout.readline().split()[0], str(number or "i"))
            return peak_bytes(process)

        self.assertLess(peak_after(40000) - peak_after(1), 10e6)


class ReadOnly(Query):
    def test_nothing_can_be_written(self):
        before = (self.folder / "results.db").read_bytes()
        for sql, cause in (
            ("DELETE FROM runs", "read-only"),
            ("UPDATE runs SET seed = 9", "read-only"),
            ("WITH x AS (SELECT 1) DELETE FROM accuracy", "read-only"),
            ("DROP VIEW summary", "read-only"),
            ("CREATE TABLE t (x)", "read-only"),
            ("PRAGMA user_version = 9", "read-only"),
            ("PRAGMA journal_mode = DELETE", "read-only"),
            ("VACUUM INTO 'copy.db'", "read-only"),
            ("ATTACH 'other.db' AS other", "attached databases"),
            ("SELECT 1; DELETE FROM runs", "exactly one SQL statement"),
        ):
            with self.subTest(sql):
                self.assert_has(self.refused("query", sql), cause)
                self.assertEqual((self.folder / "results.db").read_bytes(), before)

    def test_reading_leaves_no_files(self):
        self.assertEqual(self.csv_rows("SELECT count(*) AS n FROM accuracy"), [["n"], ["12"]])
        self.assertEqual(self.csv_rows("PRAGMA user_version"), [["user_version"], ["2"]])
        self.assertEqual(sorted(path.name for path in self.folder.iterdir()), ["e.yaml", "results.db"])


if __name__ == "__main__":
    unittest.main()
