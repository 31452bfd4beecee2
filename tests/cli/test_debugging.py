"""Reports of crashes, and stopping in gdb."""

import resource
import shutil
import subprocess
import unittest

from support import BUILD, CLRUN, DEADLINE, TINY, Case

FAULTY = """\
#include <clr/strategy.h>
#include <signal.h>
#include <stdlib.h>
#define FIELDS(OPTION, STATE) OPTION(choice, fault, no, "", .choices = "no|empty|deep|wide|heap|bus|sum|code")
CLR_DECLARE(FIELDS);
static int *volatile nowhere;
static int descend(int depth) { volatile int kept = depth; return depth < 0 ? 0 : descend(depth + 1) + kept; }
static __attribute__((noinline)) int spread(int at) { volatile char all[40 << 20]; return all[at] = 1; }
static void commit(int fault)
{
    if (fault == 1) *nowhere = 1;
    if (fault == 2) descend(0);
    if (fault == 3) spread(fault);
    if (fault == 4) abort();
    if (fault > 4) raise(fault == 5 ? SIGBUS : fault == 6 ? SIGFPE : SIGILL);
}
static void terms(clr_self *self, clr_step *step)
{
    int rows = clr_rows(clr_step_logits(step));
    commit(self->fault + rows - 8);
}
CLR_STRATEGY(faulty, .loss = terms);
"""

CAUSES = {
    "empty": "11: Segmentation fault, through a NULL pointer",
    "deep": "7: Segmentation fault, as the stack overflowed",
    "no": None,
    "wide": "8: Segmentation fault, as the stack overflowed",
    "heap": "14: Aborted",
    "bus": "15: Bus error",
    "sum": "15: Floating point exception",
    "code": "15: Illegal instruction",
}


class FaultyCase(Case):
    def setUp(self):
        super().setUp()
        self.source = self.folder / self.write("faulty.c", FAULTY)
        self.write("e.yaml", TINY + "modules: [faulty.c]\nstrategy: faulty\n")
        # A sanitizer's own report would follow ours, and its leak check cannot run under gdb.
        self.env["ASAN_OPTIONS"] = "handle_segv=0:handle_sigbus=0:handle_sigfpe=0:detect_leaks=0"
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_STACK, (8 << 20, 8 << 20))


class Crashes(FaultyCase):
    def backtrace(self, source):
        return f"NULL pointer\n    commit at {source}:11\n    terms at {source}:20\n"

    def test_each_kind_names_the_hook_and_the_line_and_fails_its_run_alone(self):
        errors = self.clrun("e.yaml", f"grid.strategy.fault=[{', '.join(CAUSES)}]", status=1).stderr
        start = f"faulty, in `loss`: it crashed at {self.source}:"
        self.assertEqual(
            self.rows("SELECT status, error FROM runs ORDER BY id"),
            [("failed", start + cause) if cause else ("finished", None) for cause in CAUSES.values()],
        )
        self.assert_has(errors, self.backtrace(self.source), f"descend at {self.source}:7\n")

    def test_check_names_the_file_as_it_is_now_called(self):
        self.clrun("describe", "faulty", "--module", "faulty.c")
        moved = self.source.rename(self.folder / "moved.c")
        report = self.clrun("check", "moved.c", "strategy.fault=empty", "train.batch=8", status=1).stdout
        self.assert_has(report, f"FAILED: faulty, in `loss`: it crashed at {moved}:11", self.backtrace(moved))

    def test_a_library_gives_what_it_was_built_with(self):
        for flag, call in (("-g", f"commit at {self.source}:11\n"), ("-g0", "commit in ")):
            self.call("cc", flag, "-fPIC", "-shared", "-I", BUILD / "include", self.source, "-o", "m.so")
            errors = self.clrun("e.yaml", "modules=[m.so]", "strategy.fault=empty", status=1).stderr
            self.assert_has(errors, "faulty, in `loss`: it crashed", call)

    def test_the_earlier_handler_is_called_too(self):
        handler = """
            #include <unistd.h>
            static void earlier(int number) { _exit(write(2, "EARLIER", 7)); }
            __attribute__((constructor)) static void install(void) { signal(SIGSEGV, earlier); }
        """
        self.write("faulty.c", FAULTY + handler)
        errors = self.clrun("e.yaml", "strategy.fault=empty", status=1).stderr
        self.assert_has(errors, "EARLIER", self.backtrace(self.source))


class Debugger(FaultyCase):
    def session(self, *words):
        return subprocess.run(
            [CLRUN, *words],
            input="print rows\nprint self->fault\n",
            cwd=self.folder,
            env=self.env,
            capture_output=True,
            text=True,
            timeout=DEADLINE,
        ).stdout

    @unittest.skipUnless(shutil.which("gdb"), "it needs gdb")
    def test_it_stops_with_the_variables_in_sight_and_leaves_the_results_alone(self):
        output = self.session("e.yaml", "--break", "faulty.c:20", "strategy.fault=wide")
        self.assert_has(output, "commit(self->fault + rows - 8);", "$1 = 8\n", "$2 = 3\n")
        self.assertEqual(list(self.folder.glob("*.db*")), [])
        self.assert_has(self.session("check", "faulty.c", "--break=faulty.c:20"), "$1 = 16\n")

    def test_refusals(self):
        self.assert_has(self.refused("e.yaml", "--break", "terms", "--device", "cuda"), "on the CPU only")
        self.assert_has(self.refused("list", "--break", "terms"), "--break does not apply to list")
        self.env["PATH"] = str(self.folder)
        self.assert_has(self.refused("e.yaml", "--break", "terms"), "cannot run gdb")

    def test_a_module_that_is_compiled_for_it_has_the_same_key_and_bits(self):
        self.clrun("new", "mine")
        text = TINY + "modules: [mine.c]\nstrategy: mine"
        usual = self.identity(text)
        self.env["CLRUN_DEBUG"] = "1"
        self.assertEqual(self.identity(text), usual)


if __name__ == "__main__":
    unittest.main()
