"""A database that others get at while it is in use: moved, deleted, locked, or on a network's file system."""

import errno
import os
import shutil
import signal
import unittest

from support import TINY, Case, compile_command
from test_resume import ResumeCase

GONE = "was moved, deleted or replaced"


class Moving(ResumeCase):
    def hold(self, *words):
        """Starts a sweep whose first run stays in its second task until the file `go` is there."""
        for name in ("go", "stopped"):
            (self.folder / name).unlink(missing_ok=True)
        process = self.start_stopping(20, 0, "seeds=3", "checkpoint_every=0", *words)
        self.wait_until((self.folder / "stopped").exists, process)
        return process

    def assert_stops(self, process, cause=GONE):
        self.write("go", "")
        result = self.finish(process, 1)
        self.assert_has(result.stderr, cause)
        self.assertNotIn("stored in", result.stdout)
        self.assertNotIn("seed 2", result.stderr)

    def test_a_moved_file_has_what_was_committed(self):
        process = self.hold()
        (self.folder / "results.db").rename(self.folder / "moved.db")
        self.assert_stops(process)
        self.assertFalse((self.folder / "results.db").exists())
        self.assertEqual(self.column("SELECT task FROM tasks", db="moved.db"), [1])
        (self.folder / "moved.db").rename(self.folder / "results.db")
        self.assert_has(self.clrun(*self.words).stderr, "resuming")
        self.assert_as_if_unbroken()

    def test_a_deleted_file_or_folder_is_not_made_again(self):
        for remove in (lambda path: path.unlink(), lambda path: shutil.rmtree(path.parent)):
            path = self.folder / "out/r.db"
            path.parent.mkdir(exist_ok=True)
            process = self.hold("--db", "out/r.db")
            remove(path)
            self.assert_stops(process)
            self.assertFalse(path.exists())
        self.assertFalse(path.parent.exists())

    def test_a_moved_folder(self):
        (self.folder / "out").mkdir()
        process = self.hold("--db", "out/r.db")
        (self.folder / "out").rename(self.folder / "moved")
        self.assert_stops(process)
        self.assertFalse((self.folder / "out").exists())
        self.assert_has(self.clrun(*self.words, "--db", "moved/r.db").stderr, "resuming")

    def test_another_database_in_its_place_stays_as_it_is(self):
        self.clrun(self.write("other.yaml", TINY), "--db", "other.db")
        other = (self.folder / "other.db").read_bytes()
        process = self.hold()
        (self.folder / "other.db").rename(self.folder / "results.db")
        self.assert_stops(process)
        self.assertEqual(self.rows("SELECT experiment, status FROM runs"), [("other", "finished")])
        self.assertEqual((self.folder / "results.db").read_bytes(), other)

    def test_a_finished_run_that_is_lost(self):
        process = self.hold()
        self.rows("CREATE TRIGGER lose AFTER INSERT ON runs BEGIN DELETE FROM runs WHERE id = 1; END")
        self.write("go", "")
        self.assert_has(self.finish(process, 1).stderr, "has lost the run", "seed 0")


class Locks(ResumeCase):
    def assert_waits_and_stops(self, process):
        self.assert_has(process.stderr.readline(), "results.db: waiting for another program")
        process.send_signal(signal.SIGINT)
        self.assertNotIn("for a minute", self.finish(process, -signal.SIGINT).stderr)

    def test_every_command_says_that_it_waits_and_stops_at_a_signal(self):
        self.clrun(*self.words)
        self.clrun(*self.words, "name=other", "--db", "other.db")
        commands = [
            [*self.words, "--quiet"],
            ["table"],
            ["merge", "results.db", "other.db"],
            ["merge", "other.db", "results.db"],
        ]
        with self.connect() as holder:
            holder.execute("PRAGMA locking_mode = EXCLUSIVE")
            holder.execute("BEGIN EXCLUSIVE")
            for process in [self.start(*words) for words in commands]:
                self.assert_waits_and_stops(process)

    def test_in_the_middle_of_a_run(self):
        process = self.start_stopping(20, 0, "checkpoint_every=0")
        self.wait_until((self.folder / "stopped").exists, process)
        with self.connect() as holder:
            holder.execute("BEGIN IMMEDIATE")
            self.write("go", "")
            self.assert_waits_and_stops(process)
        self.assert_has(self.clrun(*self.words).stderr, "resuming")
        self.assert_as_if_unbroken()


# Makes every file system look like NFS, counts syncs in the file `syncs` and,
# with LOCK_ERROR, refuses every lock.
NETWORK = """\
#define _GNU_SOURCE
#include <errno.h>
#include <linux/fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>
int statfs(const char *path, long *type) { return *type = 0x6969, 0; }
int statfs64(const char *path, long *type) { return statfs(path, type); }
int fsync(int file)
{
    FILE *count = fopen("syncs", "a");
    fputc('.', count);
    return fclose(count);
}
int fdatasync(int file) { return fsync(file); }
int fcntl(int file, int command, void *argument)
{
    if (getenv("LOCK_ERROR") && (command == F_SETLK || command == F_GETLK || command >= F_OFD_GETLK))
        return errno = atoi(getenv("LOCK_ERROR")), -1;
    return syscall(SYS_fcntl, file, command, argument);
}
int fcntl64(int file, int command, void *argument) { return fcntl(file, command, argument); }
"""
DAWDLER = """\
#include <clr/strategy.h>
#include <unistd.h>
#define FIELDS(OPTION, STATE)
CLR_DECLARE(FIELDS);
static void after_step(clr_self *self, clr_step *step) { usleep(60000); }
CLR_STRATEGY(dawdler, .after_step = after_step);
"""


class Network(Case):
    def setUp(self):
        super().setUp()
        self.write("e.yaml", TINY + f"modules: [{self.write('dawdler.c', DAWDLER)}]\nstrategy: dawdler\n")
        self.clrun("e.yaml", "--dry-run")  # compiles the module
        self.call(
            compile_command()[0], "-shared", "-fPIC", self.write("network.c", NETWORK), "-o", "network.so"
        )
        options = self.env.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"
        self.env.update(LD_PRELOAD=str(self.folder / "network.so"), ASAN_OPTIONS=options)

    def test_a_run_syncs_a_few_times(self):
        self.clrun("e.yaml", "train.log_every=1")
        self.assertEqual(self.column("PRAGMA journal_mode"), ["delete"])
        self.assertEqual(self.column("SELECT count(*) FROM metrics"), [15])
        # Four for each commit: the plan, the run's start and its end.
        self.assertIn(len((self.folder / "syncs").read_text()), range(3, 13))

    def test_without_locks_the_message_says_what_to_do(self):
        for error in (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP):
            self.env["LOCK_ERROR"] = str(error)
            message = self.clrun("e.yaml", status=2).stderr
            self.assert_has(message, "does not support locks", os.strerror(error), "local disk with --db")
            self.assertNotIn("waiting", message)


if __name__ == "__main__":
    unittest.main()
