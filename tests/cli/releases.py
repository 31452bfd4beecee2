"""What a release promises, as lines of text. As a program, it stores a release's fixtures:

    CLRUN=build/clrun python3 tests/cli/releases.py tests/released/VERSION

The folder must hold experiment.yaml, the files that it names, and keys.yaml.
"""

import re
import shutil
import signal
import sys
from pathlib import Path

from support import BUILD, LIBRARY, Case, flags_in

STOP_AT = 8  # a step within the second task
LOGGED = "SELECT method, task, step, metrics.name, value FROM metrics JOIN runs ON id = run_id WHERE seed = 1"


def declarations(folder):
    """C that compiles only while the headers keep these functions, members, constants and macros."""
    headers = sorted(folder.glob("*.h"))
    text = re.sub(r"(?s)/\*.*?\*/", "", "".join(path.read_text() for path in headers))
    lines = [f"#include <clr/{path.name}>" for path in headers]
    lines.append(
        "#define HAS(owner, name, member)"
        " _Static_assert(__builtin_types_compatible_p("
        "__typeof__(((owner *)0)->name), __typeof__(((struct { member; } *)0)->name)), #name)"
    )
    lines += re.findall(r"(?m)^(?!typedef)\w[\w *]*?\bclr_\w+\([^;{]*\);", text)
    for body, owner in re.findall(r"typedef struct \{([^}]*)\} (clr_\w+);", text):
        for member in body.split(";")[:-1]:
            if hook := re.search(r"\(\*(\w+)\)", member):
                lines.append(f"HAS({owner}, {hook[1]}, {member.strip()});")
            elif kind := re.match(r"\s*((?:const |struct )*\w+) ", member):
                for part in member[kind.end() :].split(","):
                    name = re.findall(r"[a-z_]\w*", part)[-1]
                    lines.append(f"HAS({owner}, {name}, {kind[1]} {part.strip()});")
    for body in re.findall(r"enum \{([^}]*)\}", text):
        lines += [f'_Static_assert(sizeof {name}, "");' for name in re.findall(r"CLR_\w+", body)]
    lines = [" ".join(line.split()) for line in lines]
    macros = re.findall(r"(?m)^#define (CLR_\w*[^\W_])[( ]", text)
    return "\n".join([*lines, *(f"#ifndef {name}\n#error {name}\n#endif" for name in macros), ""])


class ReleaseCase(Case):
    def exported_symbols(self):
        return sorted(self.call("nm", "-D", "--defined-only", "--format=just-symbols", LIBRARY).split())

    def interface(self):
        """Commands, flags and variables; components, options, defaults and choices; tables and columns."""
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
        columns = "SELECT t.name || '.' || c.name FROM sqlite_master t, pragma_table_info(t.name) c"
        return sorted({*lines, *self.column(columns, db="new.db")})

    def store(self, release):
        shutil.copytree(release, self.folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("*.db*"))
        self.clrun("experiment.yaml", "seeds=[0]")
        self.clrun("experiment.yaml", "--db", "unbroken.db")
        self.env["STOP_AT"] = str(STOP_AT)
        for method in self.column("SELECT method FROM runs ORDER BY id"):
            self.clrun("experiment.yaml", "--only", method, status=-signal.SIGINT)
        # Only the modules' paths tell of the machine.
        self.rows("UPDATE runs SET config = replace(config, ?, '')", f"{self.folder}/")
        self.rows("VACUUM")
        shutil.copy(self.folder / "results.db", release)
        shutil.copytree(self.folder / "results.db-checkpoints", release / "results.db-checkpoints")
        logged = self.clrun("query", LOGGED, "--db", "unbroken.db", "--format", "csv").stdout
        (release / "unbroken.csv").write_text(logged)
        self.clrun("keys.yaml", "--db", "keys.db")
        keys = self.clrun(
            "query", "SELECT method, key FROM runs", "--db", "keys.db", "--format", "csv"
        ).stdout
        (release / "keys.csv").write_text(keys)
        (release / "interface.txt").write_text("\n".join(self.interface()) + "\n")
        (release / "declarations.txt").write_text(declarations(BUILD / "include/clr"))
        (release / "symbols.txt").write_text("\n".join(self.exported_symbols()) + "\n")


if __name__ == "__main__":
    case = ReleaseCase()
    case.setUp()
    case.store(Path(sys.argv[1]))
    case.doCleanups()
