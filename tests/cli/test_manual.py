"""The manual's examples."""

import re
import shlex
import subprocess
import sys
import unittest

from support import BUILD, SOURCE, TINY, Case, comparing

PAGES = [SOURCE / "README.md", *sorted(SOURCE.glob("docs/**/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (SOURCE / "docs" / page).read_text(), re.DOTALL)


class Manual(Case):
    def setUp(self):
        super().setUp()
        self.run_text(TINY + "".join(blocks("sweeps.md", "yaml")))

    def test_the_sweep(self):
        variants = self.column("SELECT variant FROM summary")
        self.assertEqual(len(variants), 5)
        self.assertIn("batch=16, size=200", variants)

    def test_sql(self):
        counts = [len(self.rows(query)) for query in blocks("database.md", "sql")]
        self.assertEqual(counts, [5, 15, 10])
        for query, count in zip(blocks("database.md", "sql"), counts):
            self.assertEqual(len(self.clrun("query", query).stdout.splitlines()), 1 + count)

    def test_pandas(self):
        (script,) = blocks("database.md", "python")
        script += "print(len(cells))"
        output = subprocess.check_output([sys.executable, "-c", script], cwd=self.folder, text=True)
        self.assert_has(output, "naive", "replay", f"\n{5 * 3}\n")


class Pages(Case):
    def test_the_reference_of_options_is_fresh(self):
        advice = "run: clrun describe --format markdown > docs/options.md"
        self.assertEqual(
            (SOURCE / "docs/options.md").read_text(),
            self.clrun("describe", "--format", "markdown").stdout,
            advice,
        )

    def test_every_query_finds_rows(self):
        self.clrun("new", "steady")
        self.run_text(TINY + "modules: [steady.c]\nstrategy: steady\ntune: {optimizer.lr: [0.01, 0.02]}")
        # The guides' queries need the guides' own runs.
        text = "".join(page.read_text() for page in PAGES if page.parent.name != "guides")
        queries = re.findall(r"```sql\n(.*?)```", text, re.DOTALL)
        queries += [shlex.split(line)[0] for line in re.findall(r'clrun query (".*)', text)]
        self.assertGreaterEqual(len(queries), 5)
        for query in queries:
            self.assertGreater(len(self.clrun("query", query).stdout.splitlines()), 1, query)

    def test_every_link_leads_somewhere_once_installed(self):
        self.call("cmake", "--install", BUILD, "--prefix", "prefix")
        pages = [*PAGES, SOURCE / "CHANGELOG.md"]
        for page in (self.folder / "prefix/share/doc/clrun" / page.relative_to(SOURCE) for page in pages):
            for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
                path = page.parent / target if target else page
                self.assertTrue(path.exists(), f"{page.name}: {target}")
                if anchor:
                    titles = re.findall(r"(?m)^#+ (.*)", path.read_text().lower())
                    self.assertIn(
                        anchor,
                        [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles],
                        page.name,
                    )


class Data(Case):
    def test_each_form_is_learnt(self):
        subprocess.run(
            [sys.executable, "-c", "".join(blocks("data.md", "python"))], cwd=self.folder, check=True
        )
        sql = "SELECT dataset, accuracy FROM summary JOIN runs ON id = run_id"
        results = [self.fresh_rows(sql, text)[0] for text in blocks("data.md", "yaml")]
        self.assertEqual([name for name, _ in results], ["npz", "csv", "csv", "image_folder", "mnist_sample"])
        for name, accuracy in results[:-1]:
            self.assertGreater(accuracy, 0.9, name)

    def test_the_convnet(self):
        self.run_text(*blocks("models.md", "yaml"), "scenario.tasks=1", "optimizer.lr=0.1")
        self.assertGreater(*self.column("SELECT accuracy FROM summary"), 0.6)

    def test_plasticity(self):
        self.write("quietest.c", *blocks("plasticity.md", "c"))
        text = "".join(blocks("plasticity.md", "yaml")) + "modules: [quietest.c]\ncompare:\n  stack: {}\n"
        self.run_text(text + comparing("naive", "quietest").removeprefix("compare:\n"))
        self.assertGreater(*self.column("SELECT accuracy FROM summary WHERE method = 'stack'"), 0.6)
        self.assertEqual(len(set(self.column("SELECT weights_hash FROM runs"))), 3)

    def test_an_untidy_stream(self):
        self.run_text("dataset: mnist_sample\n" + blocks("scenarios.md", "yaml")[0])
        self.assertEqual(
            self.column("SELECT sum(examples) FROM tasks"),
            [sum(int(400 * 100 ** (-c / 9) + 1e-9) for c in range(10))],
        )


if __name__ == "__main__":
    unittest.main()
