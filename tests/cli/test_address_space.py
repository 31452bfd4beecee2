"""Under `ulimit -v`, clrun and programs that embed it work or say that memory is short. They never hang."""

import os
import unittest

from support import BUILD, CLRUN, LIBRARY, TINY, Case, compile_command

# Its first layer is large enough for many threads.
WIDE = """\
dataset: {name: synthetic, classes: 2, shape: [512], train: 512, test: 4}
scenario: {name: split, tasks: 1}
model: {name: mlp, hidden: [1024]}
train: {batch: 512}
"""

HOST = r"""
#define _GNU_SOURCE
#include <clr/embed.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void describe(void)
{
    char line[4096];
    FILE *status = fopen("/proc/self/status", "r");
    while (fgets(line, sizeof line, status))
        if (sscanf(line, "Threads: %d", &(int){0}) == 1 || sscanf(line, "Cpus_allowed: %c", &(char){0}) == 1)
            fputs(line, stdout);
    fclose(status);
    for (char **variable = environ; *variable; variable++)
        puts(*variable);
    puts("====");
}

int main(int argc, char **argv)
{
    describe();
    clr_trainer *trainer = clr_trainer_new("e.yaml", NULL, "cpu", atoi(argv[1]));
    clr_trainer_learn(trainer);
    describe();
    puts(clr_trainer_error(trainer) ? clr_trainer_error(trainer) : "learnt");
    clr_trainer_free(trainer);
}
"""


@unittest.skipIf(os.environ.get("CLRUN_TEST_CFLAGS"), "the address sanitizer reserves terabytes")
class Limited(Case):
    def limited(self, megabytes, *command, status=0):
        script = f'ulimit -s 8192; ulimit -v {megabytes * 1000}; exec "$@"'
        return self.call("sh", "-c", script, "sh", *command, status=status)

    def test_the_version_and_a_small_run_fit_in_200_mb(self):
        self.env["OPENBLAS_NUM_THREADS"] = "8"
        self.assert_has(self.limited(200, CLRUN, "--version"), "CPU kernels: ")
        self.limited(200, CLRUN, self.write("e.yaml", TINY), "--threads", 1)
        self.assertEqual(self.column("SELECT status FROM runs"), ["finished"])

    def test_a_solve_needs_one_buffer(self):
        run = [CLRUN, self.write("e.yaml", TINY), "strategy=slda", "--threads", 1]
        self.assert_has(self.limited(170, *run, status=1), "OpenBLAS needs 135 MB", "ulimit -v")
        self.limited(300, *run)

    def test_a_host_program_is_left_as_it_was_and_gets_the_error(self):
        source, folder = self.write("host.c", HOST), LIBRARY.parent
        self.call(*compile_command(), source, f"-I{BUILD}/include", LIBRARY, f"-Wl,-rpath,{folder}")
        self.write("e.yaml", WIDE)
        before, after, outcome = self.limited(1000, "./a.out", 1).split("====\n")
        self.assertRegex(before, r"Threads:\s+1\n")
        self.assertEqual((after, outcome), (before, "learnt\n"))
        self.assert_has(self.limited(200, "./a.out", 64), "cannot start 64 threads")


if __name__ == "__main__":
    unittest.main()
