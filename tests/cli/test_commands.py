"""`list`, `describe`, --help, --version, and mistakes on the command line."""

import re
import shlex
import unittest

from support import STRATEGIES, TINY, Case, flags_in, many_runs, table_row

FAMILIES = {
    "strategies": STRATEGIES,
    "datasets": ("mnist", "mnist_sample", "fashion_mnist", "idx", "synthetic"),
    "scenarios": ("permuted", "rotated", "split", "instances"),
    "models": ("mlp",),
    "optimizers": ("sgd", "adam", "adamw"),
    "selectors": ("reservoir", "random", "fifo", "herding", "closest", "gss"),
}


class Catalog(Case):
    def listed(self, family):
        return [line.split()[0] for line in self.clrun("list", family).stdout.splitlines()]

    def test_list(self):
        everything = self.clrun("list").stdout
        sections = {
            text.split()[0]: re.findall(r"(?m)^  (\S+)  +\S", text) for text in everything.split("\n\n")
        }
        for family, names in FAMILIES.items():
            with self.subTest(family):
                self.assertLessEqual(set(names), set(sections[family]))
                self.assertEqual(self.listed(family), sections[family])

    @many_runs
    def test_everything_listed_is_described(self):
        for name in re.findall(r"(?m)^  (\S+)", self.clrun("list").stdout):
            with self.subTest(name):
                self.assertRegex(self.clrun("describe", name).stdout, rf"^{name} \(\w+\): \S")

    def test_describe_gives_options_defaults_and_paper(self):
        output = self.clrun("describe", "agem").stdout
        self.assert_has(output, "Chaudhry et al. 2019")
        self.assertEqual(table_row(output, "  batch")[0], "train.batch")
        self.assert_has(table_row(output, "  buffer.group_by")[1], "(none|class|task|task_class)")
        self.assertEqual(table_row(self.clrun("describe", "idx").stdout, "  path")[0], "required")
        self.assertEqual(table_row(self.clrun("describe", "train").stdout, "  epochs")[0], "1")
        self.assert_has(self.clrun("describe", "naive").stdout, "It has no options.")

    def test_described_defaults_are_the_real_ones(self):
        for section, name in (("strategy", "agem"), ("strategy", "icarl"), ("optimizer", "adamw")):
            with self.subTest(name):
                rows = re.findall(r"(?m)^  (\S+)  +(\S+)  +\S", self.clrun("describe", name).stdout)[1:]
                words = [f"{section}.{key}={value}" for key, value in rows if value != "train.batch"]
                self.assertGreater(len(words), 5)
                named = f"{section}={name}"
                self.assertEqual(self.config(TINY, named, *words), self.config(TINY, named))

    def test_describe_covers_sections_families_and_options(self):
        for name, row in (
            ("buffer", "group_by"),
            ("strategy.buffer", "size"),
            ("augment", "train.augment.jitter.hue"),
            ("optimizers", "clip"),
            ("selector", "herding"),
            ("optimizer.lr", "adam.lr"),
            ("icarl.buffer", "icarl.buffer.select"),
            ("grid", "grid"),
            ("checkpoint_every", "checkpoint_every"),
        ):
            with self.subTest(name):
                self.assertTrue(table_row(self.clrun("describe", name).stdout, f"  {row}"))
        everything = self.clrun("describe").stdout
        self.assert_has(everything, "\nbuffer: ")
        for key in self.refused_text("zzz: 1").split("valid: ")[1].strip().split(", "):
            self.assertIn(f"\n  {key}  ", everything)

    def test_a_search_gives_the_most_general_match_first(self):
        def found(name):
            return [line.split()[0] for line in self.clrun("describe", name).stdout.splitlines()[1:]]

        self.assertEqual(found("lr")[:2], ["optimizer.lr", "sgd.lr"])
        self.assertIn("der_expand.lr", found("lr"))
        self.assertEqual(found("optimizer.lr"), ["optimizer.lr", "sgd.lr", "adam.lr", "adamw.lr"])
        self.assertEqual(found("momentum"), ["sgd.momentum", "cope.momentum"])
        self.assertEqual(found("epochs")[0], "train.epochs")
        self.assertIn("split.tasks", found("tasks"))
        self.assertEqual(found("size"), ["strategy.buffer.size", "image_folder.size"])

    def test_no_text_goes_on_from_its_name_or_from_the_row_above(self):
        page = self.clrun("describe", "--format", "markdown").stdout
        self.assertEqual(re.findall(r"(?m)^\| \S+ \| [^|]* \| (?:or|of|that|its|then|times) .*", page), [])

    def test_unknown_names(self):
        self.assert_has(self.refused("describe", "banana"), "'banana'; `clrun list` names")
        self.assert_has(self.refused_text("strategy: banana"), "'banana'; valid: naive, ", "inflora")
        self.assert_has(self.refused("list", "strategys"), "did you mean 'strategies'?")
        self.assert_has(self.refused("describe", "a-gem"), "did you mean 'agem'?")


class Usage(Case):
    def test_help(self):
        result = self.clrun("--help")
        self.assertEqual(result.stderr, "")
        self.assert_has(result.stdout, "clrun FILE.yaml", "Exit status", "CLRUN_DATA", "CLRUN_OFFLINE")
        self.assertLessEqual(len(result.stdout.splitlines()), 40)
        self.assertLessEqual(max(map(len, result.stdout.splitlines())), 80)
        self.assertEqual(self.clrun("help").stdout, result.stdout)
        self.assert_has(self.refused(), result.stdout)

    def test_a_command_has_its_own_help(self):
        table = self.clrun("table", "--help").stdout
        self.assertRegex(table, r"^usage: clrun table .*\n")
        self.assertRegex(table, r"\n  --format F +text \(default\), markdown, csv or latex\n")
        self.assertNotIn("--force", table)
        self.assertEqual(self.clrun("-h", "table", "--latest").stdout, table)
        self.assertEqual(self.clrun("help", "table").stdout, table)
        self.assertEqual(self.clrun("absent.yaml", "--help").stdout, self.clrun("help", "run").stdout)
        self.assert_has(self.refused("tabel", "--help"), "did you mean 'table'?")

    def test_the_help_has_just_the_accepted_options(self):
        valid = re.findall(r"--[a-z-]+", self.refused("--nonsense").split("valid:")[1])
        helps = self.helps()
        self.assertEqual({"--help", "--version"}.union(*map(flags_in, helps.values())), set(valid))
        text = "".join(helps.values())
        given = {
            flag: f"{flag}=1" if re.search(rf"(?m)^  (-., )?{flag} \S", text) else flag for flag in valid
        }
        for name, own in helps.items():
            with self.subTest(name):
                self.assertLessEqual(max(map(len, own.splitlines())), 80)
                examples = re.findall(r"(?m)^  clrun (.*)", own)
                self.assertTrue(examples)
                for words in map(shlex.split, examples):
                    words = words[: words.index("--")] if "--" in words else words
                    self.assertLessEqual({word for word in words if word.startswith("--")}, flags_in(own))
                # Options are checked in the order of `valid`, so those before the refused one were accepted.
                absent = [flag for flag in valid[:-2] if flag not in flags_in(own)][-1]
                words = ["e.yaml" if name == "run" else name, *map(given.get, [*flags_in(own), absent])]
                self.assert_has(self.refused(*words), f"{absent} does not apply")

    def test_version(self):
        self.assertRegex(self.clrun("--version").stdout, r"^clrun \d+\.\d+\.\d+ \(")

    def test_options_go_anywhere(self):
        self.clrun("--db=a.db", self.write("e.yaml", TINY), "--device", "cpu", "seeds=2", "--quiet")
        self.assertEqual(self.column("SELECT seed FROM runs ORDER BY id", db="a.db"), [0, 1])

    def test_repeated_lists_add_up(self):
        text = TINY + "compare: {a: {}, 'b, c': {}, d: {}, e: {}}"
        self.run_text(text, "--only", "b, c", "--only", "e,a", "--quiet", "--quiet")
        self.assertEqual(self.column("SELECT method FROM runs ORDER BY id"), ["a", "b, c", "e"])

    def test_mistakes(self):
        self.write("e.yaml", TINY)
        for line, expected in (
            ("qeury x", "did you mean 'query'?"),
            ("e.yaml --thread 2", "unknown option '--thread'; did you mean '--threads'?"),
            ("e.yaml --db a.db --db b.db", "--db is given twice, as 'a.db' and as 'b.db'"),
            ("report -o a.html --output b.html", "--output is given twice"),
            ("e.yaml -x", "unknown option '-x'"),
            ("e.yaml --seeds 3", "write KEY=VALUE with no dashes"),
            ("run e.yaml", "To run an experiment, give its file alone"),
            ("e.yaml --db", "--db needs a value"),
            ("e.yaml --force=yes", "--force takes no value"),
            ("e.yaml --threads 0", "--threads: must be at least 1"),
            ("e.yaml --threads two", "--threads: expected a number, not 'two'"),
            ("e.yaml --format csv", "--format does not apply"),
            ("list --force", "--force does not apply to list"),
            ("describe a b", "usage: clrun describe [NAME]"),
            ("query SELECT 1", "usage: clrun query"),
            ("data get mnist", "usage: clrun data"),
            ("data fetch minst", "did you mean 'mnist'?"),
        ):
            with self.subTest(line):
                self.assert_has(self.refused(*line.split()), expected)


if __name__ == "__main__":
    unittest.main()
