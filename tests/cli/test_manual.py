"""The manual's queries and sweeps, on a small database."""

import importlib.util
import re
import subprocess
import sys
import unittest

from support import EXPERIMENTS, TINY, Case


def blocks(page, language):
    return re.findall(
        rf"```{language}\n(.*?)```", (EXPERIMENTS.parent / "docs" / page).read_text(), re.DOTALL
    )


class Manual(Case):
    def setUp(self):
        super().setUp()
        self.run_text(TINY + "".join(blocks("sweeps.md", "yaml")))

    def test_the_sweep(self):
        variants = self.column("SELECT variant FROM summary")
        self.assertEqual(len(variants), 5)
        self.assertIn("batch=16, size=200", variants)

    def test_sql(self):
        counts = [len(self.rows(query)) for query in blocks("results.md", "sql")]
        self.assertEqual(counts, [5, 15, 10])
        for query, count in zip(blocks("results.md", "sql"), counts):
            self.assertEqual(len(self.clrun("query", query).stdout.splitlines()), 1 + count)

    @unittest.skipUnless(importlib.util.find_spec("pandas"), "needs pandas")
    def test_pandas(self):
        (script,) = blocks("results.md", "python")
        script += "print(len(cells))"
        output = subprocess.check_output([sys.executable, "-c", script], cwd=self.folder, text=True)
        self.assert_has(output, "naive", "replay", f"\n{5 * 6}\n")


if __name__ == "__main__":
    unittest.main()
