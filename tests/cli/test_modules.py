"""Strategies and selectors from users' files: `new`, `--module`, `modules:` and the manual's example."""

import os
import re
import shlex
import subprocess
import unittest
from pathlib import Path

from support import CLRUN, EXPERIMENTS, TINY, Case, many_runs, table_row

SOURCE = EXPERIMENTS.parent
HEADERS = Path(CLRUN).parent / "include"


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", (SOURCE / "docs/strategies.md").read_text(), re.DOTALL)


class ModuleCase(Case):
    def new(self, name="mine"):
        self.clrun("new", name)
        return (self.folder / f"{name}.c").read_text()

    def build(self, source, library, *flags):
        command = ["cc", "-fPIC", "-shared", "-I", HEADERS, source, "-o", library, *flags]
        subprocess.run(command, cwd=self.folder, check=True)


class Manual(ModuleCase):
    @many_runs
    def test_from_an_empty_folder_to_the_table(self):
        self.write("mine.yaml", blocks("yaml")[0])
        commands = [shlex.split(line)[1:] for block in blocks("sh") for line in block.splitlines()]
        _, check, run, query = (self.clrun(*words).stdout for words in commands)
        self.assert_has((self.folder / "steady.c").read_text(), blocks("c")[0])
        self.assert_has(check, "All passed.")
        accuracy = {name: float(table_row(run, name)[0].split()[0]) for name in ("naive", "steady")}
        self.assertGreater(accuracy["steady"], accuracy["naive"] + 40)
        self.assertEqual([line.split()[1] for line in query.splitlines()], ["task", "2", "3", "4", "5"])

    def test_a_warning_reaches_the_user_once(self):
        self.write(
            "wary.c",
            """#include <clr/strategy.h>
#define FIELDS(OPTION, STATE) STATE(integer, unused)
CLR_DECLARE(FIELDS);
static void warn(clr_self *self, clr_task *task) { (void)self; clr_warn(task, "Mind the gap."); }
CLR_STRATEGY(wary, .component.summary = "Warns", .task_begin = warn);
""",
        )
        done = self.run_text(TINY, "--module", "wary.c", "strategy=wary")
        self.assertEqual(done.stderr.count("Mind the gap."), 1)

    @many_runs
    def test_the_skeleton(self):
        self.write("tiny.c", blocks("c")[1])
        self.assert_has(self.clrun("check", "tiny.c").stdout, "All passed.")

    @many_runs
    def test_the_selector(self):
        self.write("farthest.c", blocks("c")[2])
        self.assert_has(self.clrun("list", "selectors", "--module", "farthest.c").stdout, "farthest")
        self.assert_has(self.clrun("check", "farthest.c").stdout, "All passed.")
        words = ["--module", "farthest.c", "strategy=replay", "strategy.buffer.size=6"]
        ((key, weights),) = self.identity(TINY, *words, "strategy.buffer.select=farthest")
        self.write("farthest.c", blocks("c")[2].replace("(distances)", "(clr_scale(distances, -1))"))
        ((edited_key, nearest),) = self.identity(TINY, *words, "strategy.buffer.select=farthest")
        self.assertNotEqual(key, edited_key)
        self.assertNotEqual(weights, nearest)
        self.assertEqual(nearest, self.identity(TINY, *words, "strategy.buffer.select=closest")[0][1])


class Namesakes(ModuleCase):
    RUNS = "SELECT key, weights_hash, config FROM runs ORDER BY id"

    def rename(self, text, old, new, file):
        return ["--module", self.write(file, text.replace(f"({old},", f"({new},"))]

    def test_a_strategy_takes_a_built_in_name(self):
        source = self.new()
        module = self.rename(source, "mine", "ewc", "m.c")
        error = self.run_text(TINY, *module, "strategy={name: EWC, alpha: 2}", "--quiet").stderr
        self.assert_has(
            error, f"the strategy 'ewc' of the module {self.folder}/m.c is used instead of the built-in"
        )
        self.assertEqual(self.column("SELECT count(*) > 0 FROM metrics WHERE name = 'replay'"), [1])
        self.assertEqual(self.fresh_rows(self.RUNS, self.clrun("show", 1).stdout), self.rows(self.RUNS))
        self.assertEqual(self.strategies(), [line.split()[0] for line in self.listed(*module)])
        self.assert_has(self.clrun("describe", "ewc", *module).stdout, "alpha")
        self.assert_has(self.clrun("describe", "builtin:ewc", *module).stdout, "lambda")
        self.assert_has(
            self.refused_text(TINY, *module, "strategy=[ewc, builtin:ewc]"), "two members are named ewc"
        )
        twin = self.rename(source + "\n", "mine", "EWC", "twin.c")
        self.assert_has(self.refused_text(TINY, *module, *twin), f"'EWC' is taken by {self.folder}/m.c")

    def listed(self, *words):
        return self.clrun("list", "strategies", *words).stdout.splitlines()

    def test_a_copy_of_a_built_in_strategy_has_its_bits_and_another_key(self):
        module = ["--module", self.write("m.c", (SOURCE / "strategies/replay/replay.c").read_text())]
        text = TINY + "strategy: {name: replay, buffer: {size: 9}}"
        (plain,), (copy,) = (self.fresh_rows(self.RUNS, text, *words) for words in ([], module))
        self.assertNotEqual(copy[0], plain[0])
        self.assertEqual(copy[1], plain[1])
        self.assertEqual(
            self.fresh_rows(self.RUNS, text.replace("replay", "builtin:replay"), *module), [plain]
        )

    def test_defaults_keep_the_built_in_ones(self):
        modules = self.rename(self.new(), "mine", "naive", "naive.c")
        for name in ("herding", "random"):
            modules += self.rename(blocks("c")[2], "farthest", name, f"{name}.c")
        text = TINY + "grid: {strategy.buffer.size: [6]}\n"
        text += "compare: {plain: {}, replay: {strategy: replay}, icarl: {strategy: icarl}}"
        self.assertEqual(self.fresh_rows(self.RUNS, text, *modules), self.fresh_rows(self.RUNS, text))
        self.write("farthest.c", blocks("c")[2])
        words = ["--only", "icarl", "--module", "farthest.c", *modules]
        farthest, named, default = (
            self.identity(text, *words, f"strategy.buffer.select={name}")[0]
            for name in ("farthest", "herding", "builtin:herding")
        )
        self.assertEqual(named[1], farthest[1])
        self.assertNotEqual(named[0], default[0])
        self.assertNotEqual(named[1], default[1])

    def test_a_modules_own_default_is_its_own_selector(self):
        strategy = blocks("c")[1].replace('"the examples kept"', '"kept", .preset = "size=6 select=fifo"')
        module = self.rename(strategy + blocks("c")[2], "farthest", "fifo", "m.c")
        own, named, built_in = (
            self.identity(TINY, *module, "strategy=tiny", *words)
            for words in ([], ["strategy.buffer.select=fifo"], ["strategy.buffer.select=builtin:fifo"])
        )
        self.assertEqual(own, named)
        self.assertNotEqual(own[0][0], built_in[0][0])
        self.assertNotEqual(own[0][1], built_in[0][1])

    @many_runs
    def test_check_compares_with_the_built_in_ones(self):
        self.rename(blocks("c")[1], "tiny", "naive", "naive.c")
        self.assertRegex(self.clrun("check", "naive.c").stdout, "differs from naive +ok")
        bare = "#include <clr/strategy.h>\n#define FIELDS(OPTION, STATE)\nCLR_DECLARE(FIELDS);\n"
        module = ["--module", self.write("m.c", bare + "CLR_STRATEGY(replay, .settings = CLR_IN_CLASS);")]
        self.assertRegex(
            self.clrun("check", "replay", *module, status=1).stdout, "differs from naive +FAILED"
        )
        self.rename(blocks("c")[2], "farthest", "fifo", "fifo.c")
        self.assert_has(self.clrun("check", "fifo.c", *module).stdout, "All passed.")


class Loading(ModuleCase):
    def test_a_built_in_strategy_gives_the_same_bits_as_a_module(self):
        for name in ("dgr", "ewc", "lwf", "slda"):  # a buffer's draws would depend on its strategy's name
            text = next(SOURCE.glob(f"strategies/*/{name}.c")).read_text()
            self.write("copy.c", re.sub(r"CLR_STRATEGY\(\s*\w+", "CLR_STRATEGY(copy", text))
            methods = f"modules: copy.c\ncompare: {{a: {{strategy: {name}}}, b: {{strategy: copy}}}}"
            query = "SELECT weights_hash, accuracy FROM runs JOIN summary ON run_id = id"
            built_in, module = self.fresh_rows(query, TINY + methods, "train.draw=by_task")
            self.assertEqual(built_in, module)

    def test_every_public_function_can_be_called(self):
        headers = [path for path in HEADERS.glob("clr/*.h") if path.name != "embed.h"]
        text = "".join(path.read_text() for path in headers)
        names = set(re.findall(r"(?m)^(?!typedef)\w[\w *]*?\b(clr_\w+)\(", text)) - {"clr_table"}
        self.assertGreater(len(names), 100)
        uses = "".join(f"(void (*)(void)){name}," for name in names)
        includes = "".join(f"#include <clr/{path.name}>\n" for path in headers)
        self.write("all.c", f"{self.new()}{includes}__attribute__((used)) void (*all[])(void) = {{{uses}}};")
        self.assert_has(self.clrun("describe", "mine", "--module", "all.c").stdout, "alpha", "buffer.size")

    def test_only_an_edit_repeats_its_runs(self):
        source = self.new()
        self.write(
            "own dir#$/mine.c", '#include "own header.h"\n' + source.replace('"replay", 1,', '"replay", W,')
        )
        text = TINY + "modules: ['own dir#$/mine.c']\ncompare: {naive: {}, mine: {strategy: mine}}"
        for weight, runs in ((1, 2), (1, 2), (2, 3), (1, 3)):
            self.write("own dir#$/own header.h", f"#define W {weight}\n")
            self.run_text(text)
            self.assertEqual(self.column("SELECT count(DISTINCT weights_hash) FROM runs"), [runs])
        cache = self.folder / "home/.cache/clrun/modules"
        self.assertEqual([path.suffix for path in cache.iterdir()], [".so", ".so"])

    def test_the_key_does_not_depend_on_the_path_and_show_repeats_the_run(self):
        self.write("elsewhere/other.c", self.new())
        here = self.identity(TINY, "--module", "mine.c", "strategy=mine")
        self.assertEqual(self.identity(TINY, "modules=[elsewhere/other.c, mine.c]", "strategy=mine"), here)
        self.run_text(TINY, "--module", "mine.c", "strategy=mine")
        self.assertEqual(self.identity(self.clrun("show", 1).stdout), here)

    def test_reading_results_loads_no_code(self):
        self.write(
            "mine.c",
            self.new()
            + '#include <stdio.h>\n__attribute__((constructor)) static void hello(void) { puts("LOADED"); }',
        )
        self.assert_has(self.run_text(TINY, "--module", "mine.c", "strategy=mine").stdout, "LOADED")
        for words in (["show", 1], ["query", "SELECT * FROM summary"], ["e.yaml"]):
            self.assertNotIn("LOADED", self.clrun(*words).stdout)

    def test_a_built_library_needs_no_compiler(self):
        self.new()
        expected = self.identity(TINY, "--module", "mine.c", "strategy=mine")[0][1]
        self.build("mine.c", "mine.so")
        self.env["CC"] = "no-such-compiler"
        self.assertEqual(self.identity(TINY, "--module", "mine.so", "strategy=mine")[0][1], expected)
        self.assert_has(
            self.refused_text(TINY, "--module", "mine.c"), "cannot run the compiler no-such-compiler"
        )

    def test_a_built_library_may_be_overwritten_while_it_runs(self):
        """Its own hook empties it, as `cp` would. It also needs a library that lies beside it."""
        self.write("empty.c", '#include <stdio.h>\nvoid empty(void) { fclose(fopen("mine.so", "w")); }')
        self.write(
            "mine.c",
            """
            #include <clr/strategy.h>
            #define FIELDS(OPTION, STATE) STATE(integer, unused)
            CLR_DECLARE(FIELDS);
            void empty(void);
            static void begin(clr_self *self, clr_task *task) { empty(); }
            CLR_STRATEGY(mine, .task_begin = begin);
            """,
        )
        self.build("empty.c", "libempty.so")
        self.build("mine.c", "mine.so", "-L.", "-lempty", "-Wl,-rpath,$ORIGIN")
        self.run_text(TINY, "--module", "mine.so", "strategy=mine", "seeds=2", "--jobs", 1)
        self.assertEqual((self.folder / "mine.so").stat().st_size, 0)
        self.assertEqual(self.column("SELECT status FROM runs"), ["finished"] * 2)


class Refusals(ModuleCase):
    def test_a_compile_error_has_its_line(self):
        source = self.new()
        line = source[: source.index("clr_mse")].count("\n") + 1
        self.write("mine.c", source.replace("clr_mse", "clr_mes"))
        errors = self.refused_text(TINY + "modules: [mine.c]")
        self.assert_has(
            errors, f"mine.c:{line}:", "clr_mes", "e.yaml:6: modules: mine.c: it does not compile"
        )

    def test_files_that_are_no_module(self):
        self.write_all(".", {"empty.c": "int x;", "text.so": "words", "mine.py": ""})
        os.mkdir(self.folder / "folder.c")
        causes = {
            "missing.c": "No such file",
            "folder.c": "Is a directory",
            "empty.c": "neither a CLR_STRATEGY nor a CLR_SELECTOR",
            "text.so": "cannot be loaded",
            "mine.py": "a .c or a .so file",
        }
        for name, cause in causes.items():
            self.assert_has(self.refused_text(TINY, "--module", name), f"--module: {name}: ", cause)

    def test_another_abi(self):
        self.write(
            "old.c", self.new().replace("CLR_STRATEGY(", "#undef CLR_ABI\n#define CLR_ABI 99\nCLR_STRATEGY(")
        )
        self.build("old.c", "old.so")
        self.assert_has(self.refused_text(TINY, "--module", "old.so"), "old.so", "another version", "ABI 99")

    def test_name_clashes(self):
        source = self.new()
        self.write("twin.c", source + "\n")
        errors = self.refused_text(TINY, "--module", "mine.c", "--module", "twin.c")
        self.assert_has(errors, "twin.c", f"'mine' is taken by {self.folder}/mine.c")

    def test_options_are_checked(self):
        self.new()
        errors = self.refused_text(TINY + "strategy: {name: mine, alpha: -1}", "--module", "mine.c")
        self.assert_has(errors, "e.yaml:6: strategy.alpha: must be at least 0")

    def test_faults_in_the_list_of_fields(self):
        causes = {
            'choice, a, x, ""': "is a choice, so it needs .choices",
            'real, a, 1, "", .range = "0..1"': "has the .range '0..1'",
            'real, a, 1, "", .range = "[0, 1"': "has the .range '[0, 1'",
            'integer, a, 1, "", .inherits = "train.bach"': ".inherits 'train.bach', which is not a setting",
        }
        for option, cause in causes.items():
            fields = f"#define FIELDS(OPTION, STATE) OPTION({option})\nCLR_DECLARE(FIELDS);\n"
            self.write("bad.c", f"#include <clr/strategy.h>\n{fields}CLR_STRATEGY(bad, .settings = 0);\n")
            self.assert_has(self.refused_text(TINY, "--module", "bad.c"), f"bad.c: the option a {cause}")

    def test_mistakes_that_the_compiler_cannot_see(self):
        for option, cause in [
            ('buffer, a, "", .allowed = "updates=step"', ".allowed names 'updates'"),
            ('optimizer, a, adamm, ""', "default, 'adamm', is no optimizer"),
        ]:
            fields = f"#define FIELDS(OPTION, STATE) OPTION({option})\nCLR_DECLARE(FIELDS);\n"
            self.write("bad.c", f"#include <clr/strategy.h>\n{fields}CLR_STRATEGY(bad, .settings = 0);\n")
            self.assert_has(self.run_text(TINY, "--module", "bad.c", "strategy=bad", status=2).stderr, cause)

    def test_new_never_overwrites(self):
        self.write("mine.c", "my work")
        self.assert_has(self.refused("new", "mine"), "mine.c", "exists")
        self.assertEqual((self.folder / "mine.c").read_text(), "my work")
        self.assert_has(self.refused("new", "ewc"), "built-in")
        self.assert_has(self.refused("new", "my-method"), "letters, digits or _")

    def test_conflicts_and_settings_are_refused_by_name(self):
        cases = {
            "[agem, gem]": "agem and gem cannot be stacked: both project",
            "[icarl, er_ace]": "icarl and er_ace cannot be stacked: both define the base loss",
            "[der_expand, lwf]": "der_expand and lwf cannot be stacked: one acts on the network's heads",
            "[dgr, lucir]": "dgr and lucir cannot be stacked: one acts on the network's heads",
            "[slda, ewc]": "slda and ewc cannot be stacked: one replaces the whole step",
            "[replay, packnet]": "packnet cannot serve the class setting; set scenario.setting to task",
        }
        for stack, cause in cases.items():
            self.assert_has(self.refused_text(TINY + f"strategy: {stack}"), "e.yaml:6", cause)


if __name__ == "__main__":
    unittest.main()
