"""What a release stores and promises. As a program, it stores the fixtures of the build's own release:

    CLRUN=build/clrun python3 tests/cli/releases.py

Their folder, tests/released/MAJOR.MINOR, must hold experiment.yaml, loading.yaml, keys.yaml and the files
that those name. For each table NAME.csv, the learners predict the rows of new_NAME.csv.
"""

import csv
import json
import re
import shutil
import signal
from pathlib import Path

from public_names import declarations, python_names
from support import BUILD, LIBRARY, SOURCE, Case, flags_in

RELEASED = SOURCE / "tests/released"
STOP_AT = 8  # a step within the second task
LOGGED = "SELECT method, task, step, metrics.name, value FROM metrics JOIN runs ON id = run_id WHERE seed = 1"
COLUMNS = "SELECT t.name || '.' || c.name FROM sqlite_master t, pragma_table_info(t.name) c ORDER BY 1"
STORED = ("results.db", "results.db-checkpoints", "exports")


def read_rows(path):
    """Those of a CSV file, without its header."""
    return list(csv.reader(path.read_text().splitlines()))[1:]


def write_rows(path, header, rows):
    with path.open("w") as file:
        csv.writer(file, lineterminator="\n").writerows([header.split(), *rows])


class ReleaseCase(Case):
    def exported_symbols(self):
        return sorted(self.call("nm", "-D", "--defined-only", "--format=just-symbols", LIBRARY).split())

    def interface(self):
        """Commands, flags and variables; components, options, defaults and choices; tables and columns;
        the built-in models' sites; and the Python package's names."""
        lines = re.findall(r"(?<=  )clrun [a-z]+|--[a-z-]+|CLRUN_\w+", self.clrun("--help").stdout)
        lines += [flag for text in self.helps().values() for flag in flags_in(text)]
        for line in self.clrun("describe", "--format", "markdown").stdout.splitlines():
            if line.startswith("##"):
                section = line.lstrip("# ")
                lines.append(section)
            elif row := re.fullmatch(r"\| (\S+) \| (.+?) \| .*?(?:\(([\w\\|]+)\))? \|", line):
                choices = row[3].split("\\|") if row[3] else []
                lines += [f"{section}: {row[1]} = {row[2]}"] * (row[1] != "option")
                lines += [f"{section}: {row[1]} may be {choice}" for choice in choices if "." not in row[1]]
        self.run_text("dataset: synthetic", "--db", "new.db")
        lines += self.column(COLUMNS, db="new.db")
        header = self.clrun("table", "--db", "new.db", "--format", "csv").stdout.split()[0]
        lines += [f"table's column {place}: {name}" for place, name in enumerate(header.split(","), 1)]
        for model in "mlp", "resnet18, width: 1", "vit, depth: 1, width: 4":
            text = f"dataset: {{name: synthetic, shape: [4, 4, 1]}}\nmodel: {{name: {model}}}"
            sites = re.findall(r"(?m)^  (\S+)  ", self.run_text(text, "--dry-run=sites").stdout)[1:]
            lines += [f"{model.split(',')[0]} has the site {site}" for site in sites]
        return sorted({*lines, *python_names(SOURCE / "python/clrun")})

    def keys(self, release, *words):
        """By method, those of the runs of its keys.yaml."""
        self.clrun(release / "keys.yaml", *words, "--db", "keys.db")
        found = dict(self.rows("SELECT method, key FROM runs ORDER BY method", db="keys.db"))
        (self.folder / "keys.db").unlink()
        return found

    def logged_after_loading(self):
        self.clrun("loading.yaml", "--db", "loading.db")
        return self.rows(LOGGED, db="loading.db")

    def predictions(self):
        """Of each learner that results.db holds: the method, a row, a column and what the learner wrote."""
        found = []
        sql = "SELECT method, config, bytes FROM runs JOIN learners ON run_id = id WHERE role = 'final'"
        for method, config, whole in self.rows(sql + " AND seed = 0"):
            settings = json.loads(config)
            modules = [word for path in settings["modules"] for word in ("--module", path)]
            words = self.write("a.learner", whole), "new_" + settings["dataset"]["path"], *modules
            output = self.clrun("predict", *words, "--task", 2, "--threads", 1).stdout
            for row in csv.DictReader(output.splitlines()):
                example = row.pop("example")
                found += [(method, example, *cell) for cell in row.items()]
        return found

    def store_runs(self):
        """Seed 0 finishes, and seed 1 is stopped."""
        self.clrun("experiment.yaml", "seeds=[0]")
        self.clrun("experiment.yaml", "seeds=[1]", "--db", "unbroken.db")
        self.env["STOP_AT"] = str(STOP_AT)
        for method in self.column("SELECT method FROM runs WHERE role = 'final' ORDER BY id"):
            self.clrun("experiment.yaml", "--only", method, status=-signal.SIGINT)
        del self.env["STOP_AT"]
        # Only the paths tell of the machine.
        self.rows("UPDATE runs SET config = replace(config, ?, '')", f"{self.folder}/")
        self.rows("VACUUM")

    def store_exports(self):
        (self.folder / "exports").mkdir()
        for path, method in re.findall(r"(exports/(\w+)[\w./]+)", (self.folder / "loading.yaml").read_text()):
            (run,) = self.column("SELECT run_id FROM summary WHERE method = ? AND seed = 0", method)
            self.clrun("export", run, "-o", path)

    def store(self):
        release = RELEASED / re.match(r"clrun (\d+\.\d+)", self.clrun("--version").stdout)[1]
        shutil.copytree(release, self.folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns(*STORED))
        self.store_runs()
        self.store_exports()
        for name in STORED[1:]:
            shutil.rmtree(release / name, ignore_errors=True)
            shutil.copytree(self.folder / name, release / name)
        shutil.copy(self.folder / "results.db", release)
        logged = "method task step name value"
        write_rows(release / "unbroken.csv", logged, self.rows(LOGGED, db="unbroken.db"))
        write_rows(release / "loading.csv", logged, self.logged_after_loading())
        write_rows(release / "predictions.csv", "method example column value", self.predictions())
        write_rows(release / "keys.csv", "method key", self.keys(release).items())
        (release / "interface.txt").write_text("\n".join(self.interface()) + "\n")
        (release / "declarations.txt").write_text(declarations(BUILD / "include/clr"))
        (release / "symbols.txt").write_text("\n".join(self.exported_symbols()) + "\n")
        for path in filter(Path.is_file, release.rglob("*")):
            for folder in self.folder, SOURCE:
                self.assertFalse(bytes(folder) in path.read_bytes(), f"{path} names {folder}")


if __name__ == "__main__":
    case = ReleaseCase()
    case.setUp()
    try:
        case.store()
    finally:
        case.doCleanups()
