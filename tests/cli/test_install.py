"""An installed clrun whose prefix has been moved, and programs and modules that are built against it."""

import re
import runpy
import shlex
import unittest

from support import BUILD, LIBRARY, SOURCE, TINY, Case, compile_command, flags_in, table_row


class Installed(Case):
    def setUp(self):
        super().setUp()
        self.call("cmake", "--install", BUILD, "--prefix", "first")
        self.prefix = (self.folder / "first").rename(self.folder / "moved")
        self.program = str(self.prefix / "bin/clrun")
        self.libraries = self.prefix / LIBRARY.parent.relative_to(BUILD)
        self.examples = self.prefix / "share/doc/clrun/examples"

    def test_the_main_job_and_a_new_module(self):
        self.assertIn(str(self.prefix), self.call("ldd", self.program))
        main_job = self.prefix / "share/clrun/experiments/permuted_mnist.yaml"
        output = self.clrun(
            main_job, "scenario.tasks=2", "model.hidden=[32]", "--only", "naive,replay"
        ).stdout
        self.assertGreater(float(table_row(output, "replay")[0].split()[0]), 60)
        self.clrun("new", "mine")
        self.run_text(TINY, "--module", "mine.c", "strategy=mine")
        self.assertTrue(self.rows("SELECT * FROM metrics WHERE name = 'drift'"))

    def test_the_python_package_finds_its_prefix(self):
        found = runpy.run_path(self.prefix / "lib/python3/dist-packages/clrun/_locations.py")
        self.assertEqual(str(found["PROGRAM"]), self.program)
        self.assertEqual(found["LIBRARY"], self.libraries / "libclr.so.1")
        self.assertEqual(found["EXPERIMENTS"], self.prefix / "share/clrun/experiments")

    def test_no_text_file_names_a_folder_of_the_build(self):
        for path in self.prefix.rglob("*"):
            if path.is_file() and not (content := path.read_bytes()).startswith(b"\x7fELF"):
                for folder in (SOURCE, BUILD, self.folder):
                    self.assertNotIn(bytes(folder) + b"/", content, path)

    def test_a_cmake_project_builds_a_module_and_a_trainer(self):
        compiler, *flags = compile_command()
        options = [f"-DCMAKE_C_COMPILER={compiler}", f"-DCMAKE_C_FLAGS={' '.join(flags)}"]
        self.call("cmake", "-S", self.examples, "-B", "b", f"-DCMAKE_PREFIX_PATH={self.prefix}", *options)
        self.call("cmake", "--build", "b")
        self.write("e.yaml", TINY + "modules: [b/libconfident.so]\nstrategy: [confident, si]\n")

        printed = self.call(self.folder / "b/train", "e.yaml", "seeds=[3]").splitlines()
        self.clrun("e.yaml", "seeds=[3]", "train.keep_weights=true")
        self.clrun("export", 1, "-o", "expected.safetensors")
        final = self.column("SELECT accuracy FROM accuracy WHERE after_task = 3 ORDER BY task")
        self.assertEqual(printed[2:], ["after task 3 of 3: " + " ".join(f"{value:.4f}" for value in final)])
        self.assertEqual(
            *((self.folder / f"{name}.safetensors").read_bytes() for name in ("weights", "expected"))
        )

    def test_pkg_config_builds_a_trainer_that_reports_errors(self):
        self.env.update(
            PKG_CONFIG_PATH=str(self.libraries / "pkgconfig"), LD_LIBRARY_PATH=str(self.libraries)
        )
        flags = shlex.split(self.call("pkg-config", "--cflags", "--libs", "clrun"))
        self.call(*compile_command(), self.examples / "train.c", *flags, "-o", "train")
        self.write("e.yaml", TINY)
        self.assertEqual(self.call("./train", "e.yaml", "strategy=joint").count("after task 3 of 3"), 1)
        self.assert_has(
            self.call("./train", "e.yaml", "strategy=ncm", status=1), "clr_trainer_export_network"
        )
        self.write("d.csv", "x,label\n" + "1,café\n2,thé\n" * 5)
        self.call("./train", "e.yaml", "dataset={name: csv, path: d.csv}", "scenario.tasks=1")
        for words, cause in [
            (["absent.yaml"], "absent.yaml: cannot be read: No such file"),
            (["e.yaml", "seeds=2"], "more than one run"),
            (["e.yaml", "optimizer.rl=1"], "did you mean 'lr'"),
            (["e.yaml", "optimizer.lr=1e30"], "at step 2"),
        ]:
            self.assertRegex(self.call("./train", *words, status=1), f"^train: .*{cause}")

    def test_the_man_page_has_all_that_the_help_has(self):
        page = (self.prefix / "share/man/man1/clrun.1").read_text().replace("\\-", "-")
        helps = self.helps()
        explained = re.findall(r"\.TP\n(.*)", page.split(".SH OPTIONS")[1])
        self.assertEqual(
            set(re.findall(r"--[a-z-]+", " ".join(explained))),
            {"--help", "--version"}.union(*map(flags_in, helps.values())),
        )
        rows = dict(re.findall(r"\.TP\n\.B (\S+)\n(--.*)", page.split(".SH OPTIONS BY COMMAND")[1]))
        for name, text in helps.items():
            row = rows.pop("FILE.yaml" if name == "run" else name, "")
            self.assertEqual({*row.replace(",", "").split(), "--quiet"}, flags_in(text), name)
        self.assertFalse(rows)
        for word in [*list(helps)[1:], *re.findall(r"CLRUN_\w+", self.clrun("--help").stdout)]:
            self.assertRegex(page, rf'\.TP\n\.B\w? "?{word}\b')

    def completions(self, *words):
        script = 'source "$0"; COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)); _clrun "$1" "${@: -1}" "${@: -2:1}"'
        source = self.prefix / "share/bash-completion/completions/clrun"
        return set(
            self.call("bash", "-c", script + '; echo "${COMPREPLY[@]}"', source, self.program, *words).split()
        )

    def test_completion(self):
        helps = self.helps()
        self.write("mine.yaml", "")
        self.assertEqual(self.completions(""), set(helps) - {"run"} | {"mine.yaml"})
        self.assertEqual(self.completions("help", ""), set(helps))
        self.assertEqual(self.completions("mine.yaml", "--"), flags_in(helps["run"]) | {"--help"})
        self.assertEqual(
            self.completions("--db", "a.db", "table", "--"), flags_in(helps["table"]) | {"--help"}
        )
        self.assertEqual(self.completions("mine.yaml", "strategy", "=", "de"), {"der", "derpp", "der_expand"})
        self.assertEqual(self.completions("data", "fetch", "cif"), {"cifar10", "cifar100"})
        self.assertEqual(self.completions("list", "sel"), {"selectors"})


if __name__ == "__main__":
    unittest.main()
