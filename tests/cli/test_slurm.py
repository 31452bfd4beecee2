"""`clrun submit`: with a stand-in for sbatch and, if CLRUN_TEST_SLURM is set, with a Slurm of its own."""

import getpass
import ipaddress
import json
import os
import re
import shlex
import socket
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

from support import DEADLINE, TINY, Case

SWEEP = TINY + (
    "seeds: 2\n"
    "grid: {strategy.buffer.size: [6, 12]}\n"
    "tune: {optimizer.lr: [0.001, 0.1]}\n"
    "compare: {naive: {}, replay: {strategy: replay}}\n"
)
RESULTS = "SELECT key, role, method, variant, tuned, seed, status, weights_hash FROM runs ORDER BY key"
AWKWARD = 'it\'s "50%j" of $HOME `id` *'

# Keeps each call's words, SBATCH_ variables and script, and refuses the call whose number is REFUSE.
SBATCH = """\
import json, os, sys
with open(os.environ["CALLS"], "a+") as calls:
    calls.seek(0)
    number = len(calls.readlines()) + 1
    if str(number) == os.environ.get("REFUSE"):
        sys.exit("sbatch: error: invalid partition specified")
    variables = [f"{name}={value}" for name, value in os.environ.items() if name.startswith("SBATCH_")]
    print(json.dumps([sys.argv[1:] + sorted(variables), open(sys.argv[-1]).read()]), file=calls)
print(f"{100 + number};cluster")
"""
SCONTROL = """\
#!/bin/sh
[ "$*" = "${ASKED:-show config}" ] && [ "$CONFIGURATION" ] && echo "$CONFIGURATION" && exit
echo "scontrol: error: no controller" >&2
exit 1
"""


def option(words, name):
    """Its last value, which is the one that sbatch takes."""
    values = [word.split("=", 1)[1] for word in words if word.startswith(name + "=")]
    return values[-1] if values else None


class SubmitCase(Case):
    def move_into(self, name):
        self.folder /= name
        self.folder.mkdir()

    def assert_as_plain(self, *words, db="results.db"):
        self.clrun(*words, "--jobs", 1, "--db", "plain.db")
        self.assertEqual(self.rows(RESULTS, db=db), self.rows(RESULTS, db="plain.db"))

    def shard_keys(self):
        shards = self.folder.glob("*-shards/*/shard-*.db")
        return sorted(key for shard in shards for key in self.column("SELECT key FROM runs", db=shard))


class StandIn(SubmitCase):
    def setUp(self):
        super().setUp()
        self.sbatch = self.folder / self.write("tools/sbatch", f"#!{sys.executable} -IS\n{SBATCH}")
        self.sbatch.chmod(0o755)
        (self.folder / self.write("tools/scontrol", SCONTROL)).chmod(0o755)
        self.env = {
            name: value for name, value in self.env.items() if not name.startswith(("SLURM", "SBATCH"))
        }
        self.log = self.folder / "calls"
        self.env.update(PATH=f"{self.sbatch.parent}:{self.env['PATH']}", CALLS=str(self.log))
        self.write("e.yaml", SWEEP)

    def calls(self):
        calls = [json.loads(line) for line in self.log.read_text().splitlines()]
        self.log.unlink()
        return calls

    def run_jobs(self):
        for words, script in self.calls():
            for index in range(int((option(words, "--array") or "0-0").split("%")[0].split("-")[1]) + 1):
                env = {**self.env, "SLURM_ARRAY_TASK_ID": str(index)}
                job = subprocess.run(
                    ["/bin/sh", "-c", script], cwd=self.sbatch.parent, env=env, capture_output=True, text=True
                )
                self.assertEqual(job.returncode, 0, script + job.stderr)

    def test_each_job_waits_for_the_one_before(self):
        out = self.clrun("submit", "e.yaml", "--shards", 3, "--", "--time=5", "--comment", "a b").stdout
        self.assert_has(out, "scancel 101 102 103 104")
        calls = [words for words, _ in self.calls()]
        self.assertEqual(
            [[option(words, name) for name in ("--job-name", "--array", "--dependency")] for words in calls],
            [
                ["clrun-trials", "0-2", None],
                ["clrun-merge-trials", None, "afterany:101"],
                ["clrun-runs", "0-2", "afterany:102"],
                ["clrun-merge-runs", None, "afterany:103"],
            ],
        )
        for words in calls:
            self.assert_has("|".join(words), "|--time=5|--comment|a b|")

    def submitted(self, *options, shards=3):
        """What sbatch gets for each job of one stage, less the words that are always there."""
        error = self.clrun("submit", "e.yaml", "tune=none", "--shards", shards, *options).stderr
        self.assertEqual(error, "")
        usual = re.compile(r"--parsable|--job-name=clrun-.*|--output=.*|.*\.sh")
        return [" ".join(word for word in words if not usual.fullmatch(word)) for words, _ in self.calls()]

    def test_a_throttle_holds_however_it_is_spelt(self):
        for words in ("--array=0-2%2", "--array 0-2%2", "-a0-2%2", "-a 0-2%2", "--arr=%2", "-a 0-2%1 -a %2"):
            with self.subTest(words):
                self.assertEqual(
                    self.submitted("--", *words.split()), ["--array=0-2%2", "--dependency=afterany:101"]
                )
        self.assertEqual(self.submitted("--", "-Ha%2"), ["-H --array=0-2%2", "-H --dependency=afterany:101"])
        self.assert_has(self.clrun("submit", "e.yaml", "--shards", 3, "--", "-a1-9%2").stderr, "not the 1-9")
        self.assertEqual([option(words, "--array") for words, _ in self.calls()], ["0-2%2", None] * 2)

    def test_a_merge_asks_for_none_of_the_shards_resources(self):
        resources = (
            "--gres=gpu:1 --gres gpu:1 -G1 -G a100:1 --gpus-per-no 2 --tres-per-task=gres/gpu:1 -c 8 -N1"
        )
        resources += (
            " --cpus-per-gpu=4 --mem 64G --mem-per-gpu=1G --exclusive -O -C a100 -w n1 -L lic --ntasks=2"
        )
        kept = "-A lab --part short -t5 --time-min=1 --comment -G1 -k --exclude=n2 --site-option x --requeue"
        self.assertEqual(
            self.submitted("--merge-options=-p cpu --mem=1G", "--", *f"{resources} {kept}".split()),
            [f"{resources} {kept} --array=0-2", f"{kept} -p cpu --mem=1G --dependency=afterany:101"],
        )

    def test_variables_count_as_options(self):
        self.env.update(SBATCH_ACCOUNT="lab", SBATCH_ARRAY_INX="0-2%1", SBATCH_GPUS="1")
        self.assertEqual(
            self.submitted(),
            [
                "--array=0-2%1 SBATCH_ACCOUNT=lab SBATCH_ARRAY_INX=0-2%1 SBATCH_GPUS=1",
                "--dependency=afterany:101 SBATCH_ACCOUNT=lab",
            ],
        )

    def test_the_largest_array_is_respected(self):
        first, second = "--array=0-1000", "--array=0-998"  # by Slurm's default, as scontrol does not answer
        self.assertEqual(
            self.submitted("--", "-d", "afterok:7", shards=2000),
            [
                f"{first} --dependency=afterok:7",
                f"{second} --dependency=afterok:7",
                "--dependency=afterany:101:102",
            ],
        )
        self.assertEqual(
            self.submitted("--", "--array=0-1999%20", "--gres=gpu:1", shards=2000),
            [
                f"--gres=gpu:1 {first}%20",
                f"--gres=gpu:1 {second}%20 --dependency=afterany:101",
                "--dependency=afterany:101:102",
            ],
        )
        self.env.update(CONFIGURATION="MaxArraySize            = 5000", ASKED="--clusters=far show config")
        self.assertEqual(self.submitted("--", "-Mfar", shards=2000)[0], "-Mfar --array=0-1999")
        self.env.update(CONFIGURATION="MaxArraySize = 0", ASKED="")
        self.assert_has(self.refused("submit", "e.yaml", "--shards", 2), "no job arrays")

    def test_several_arrays_do_each_run_once(self):
        self.env["CONFIGURATION"] = "MaxArraySize = 9\nSchedulerParameters = defer,max_array_tasks=2"
        self.clrun("submit", "e.yaml", "--shards", 3)
        calls = [json.loads(line)[0] for line in self.log.read_text().splitlines()]
        self.assertEqual([option(words, "--array") for words in calls], ["0-1", "0-0", None] * 2)
        self.assertEqual([option(words, "--dependency") for words in calls[3:5]], ["afterany:103"] * 2)
        self.run_jobs()
        self.assert_as_plain("e.yaml")
        self.assertEqual(self.shard_keys(), self.column("SELECT key FROM runs ORDER BY key", db="plain.db"))

    def test_the_file_may_be_edited_while_jobs_wait(self):
        self.write("sub/d.csv", "x,label\n" + "0,a\n1,b\n" * 5)
        text = "dataset: {name: csv, path: d.csv}\nscenario: {tasks: 1}\nseeds: 2\n"
        self.clrun("submit", self.write("sub/study.yaml", text), "--shards", 2)
        self.write("sub/study.yaml", "half written: [")
        self.run_jobs()
        self.assert_as_plain(self.write("sub/study.yaml", text))

    def test_a_database_that_jobs_use_never_has_a_log(self):
        self.run_text(TINY, "name=before")
        with self.connect() as notebook:
            notebook.execute("SELECT * FROM runs").fetchall()
            process = self.start("submit", "e.yaml", "--shards", 1)
            if self.column("PRAGMA journal_mode") == ["wal"]:
                self.assert_has(process.stderr.readline(), "waiting for another program")
                self.assertFalse(self.log.exists())
        self.finish(process)
        self.run_jobs()
        for words in (["e.yaml", "name=local"], ["delete", 1], ["merge", "results.db", "results.db"]):
            self.clrun(*words)
            self.assertEqual(self.column("PRAGMA journal_mode"), ["delete"], words)
        (shard,) = self.folder.glob("*-shards/*/shard-*.db")
        self.assertEqual(self.column("PRAGMA journal_mode", db=shard), ["delete"])

    def test_deleted_runs_do_not_come_back_from_the_shards(self):
        self.write("e.yaml", TINY + "compare: {naive: {}, replay: {}}")
        self.clrun("submit", "e.yaml", "--shards", 2)
        self.run_jobs()
        self.clrun("delete", "--method", "replay")
        self.clrun("merge", "results.db", *self.folder.glob("*-shards/*/shard-*.db"))
        self.assertEqual(
            self.column("SELECT method FROM runs UNION ALL SELECT method FROM plans"), ["naive"] * 2
        )
        self.assertEqual(self.shard_keys(), self.column("SELECT key FROM runs"))
        (folder,) = self.folder.glob("*-shards/*")
        (folder / "shard-1.db").write_text("not a database, however long it may go on")
        self.assert_has(self.clrun("delete", 1, status=1).stderr, "may still have copies", "shard-1.db")
        self.assertEqual(self.rows("SELECT id FROM runs", db=folder / "shard-0.db"), [])

    def test_without_tuning_there_is_one_stage(self):
        self.clrun("submit", "e.yaml", "optimizer.lr=0.1", "--shards", 2)
        names = [option(words, "--job-name") for words, _ in self.calls()]
        self.assertEqual(names, ["clrun-runs", "clrun-merge-runs"])

    def test_awkward_names_reach_the_shards_as_they_are(self):
        self.move_into(AWKWARD)
        self.install_copy()
        words = [self.write(f"{AWKWARD}.yaml", SWEEP), f"name={AWKWARD}", "model.hidden=[4, 4]"]
        words += ["--only", "replay"]
        self.clrun("submit", *words, "--shards", 2, "--threads", 1, "--db", f"-{AWKWARD}.db")
        first, _ = json.loads(self.log.read_text().splitlines()[0])
        log = f"{self.folder}/./-{AWKWARD}.db-shards/".replace("%", "%%")
        self.assertRegex(option(first, "--output"), f"^{re.escape(log)}\\w+/trials-%A-%a.log$")
        self.run_jobs()
        self.assert_as_plain(*words, db=f"-{AWKWARD}.db")
        self.assertEqual(self.shard_keys(), self.column("SELECT key FROM runs ORDER BY key", db="plain.db"))

    def test_finished_runs_join_a_new_grid(self):
        self.clrun("e.yaml", "grid=none", "strategy.buffer.size=6", "--only", "replay")
        self.clrun("submit", "e.yaml", "--shards", 2)
        self.run_jobs()
        self.assert_as_plain("e.yaml")
        self.assertEqual(len(self.shard_keys()), 8)

    def test_a_dry_run_changes_nothing(self):
        before = set(self.folder.iterdir())
        out = self.clrun("submit", "e.yaml", "--shards", 2, "--device", "cuda:0,1", "--dry-run").stdout
        self.assertEqual(out.count("# sbatch "), 4)
        self.assert_has(out, "--trials-only", "--device 'cuda:0,1'", '--shard "$SLURM_ARRAY_TASK_ID/2"')
        self.assertEqual(set(self.folder.iterdir()), before)

    def test_a_dry_run_shows_what_would_be_queued(self):
        words = ["submit", "e.yaml", "tune=none", "--shards", 2]
        options = ["--", "--comment", "it's mine"]
        out = self.clrun(*words, "--dry-run", *options).stdout.replace("afterany:runs", "afterany:101")
        self.clrun(*words, *options)
        shown = [job.split("\n", 1) for job in out.split("# sbatch ")[1:]]
        self.assertEqual([[shlex.split(line), script[:-1]] for line, script in shown], self.calls())

    def test_a_refusal_names_what_is_queued(self):
        self.env["REFUSE"] = "1"
        error = self.clrun("submit", "e.yaml", "--shards", 2, status=2).stderr
        self.assert_has(error, "invalid partition", "sbatch refused the job")
        self.assertNotIn("queued", error)
        self.env["REFUSE"] = "3"
        self.assert_has(self.clrun("submit", "e.yaml", "--shards", 2, status=2).stderr, "queued: 101 102")
        self.calls()
        self.env["REFUSE"] = "2"
        self.assert_has(self.clrun("submit", "e.yaml", "--shards", 2, status=2).stderr, "--merge-options")

    def test_without_sbatch(self):
        self.sbatch.unlink()
        self.env["PATH"] = str(self.sbatch.parent)
        self.assert_has(self.clrun("submit", "e.yaml", "--shards", 2, status=2).stderr, "cannot run sbatch")

    def test_mistakes_show_before_anything_is_queued(self):
        self.write("notes.txt", "not a database, however long it may go on")
        for words, cause in [
            ([], "usage"),
            (["--shards", 0], "--shards"),
            (["--shards", 2, "--force"], "does not apply"),
            (["--shards", 2, "optimizer.lrr=1"], "lrr"),
            (["--shards", 2, "scenario.tasks=7"], "scenario"),
            (["--shards", 2, "--db", "notes.txt"], "notes.txt"),
            (["--shards", 2, "--", "seeds=3"], "go before --"),
            (["--shards", 2, "--", "--array=0-1%x"], "number of shards at a time"),
        ]:
            self.assert_has(self.refused("submit", "e.yaml", *words), cause)
        self.assertFalse(self.log.exists())


SLURM_CONF = """\
ClusterName=clrun
SlurmctldHost={host}({address})
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthType=auth/munge
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=1,batch_sched_delay=0,sched_min_interval=0
SlurmdParameters=config_overrides
ReturnToService=2
MaxArraySize=2
Licenses=card:1
NodeName=node NodeHostname={host} NodeAddr={address} CPUs=2
PartitionName=all Nodes=node Default=YES State=UP
"""

# While there is a file `hold`, shard 1 waits in a run's 7th step for SIGTERM, and then passes that on.
WAITER = """\
#include <clr/strategy.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#define FIELDS(OPTION, STATE)
CLR_DECLARE(FIELDS);
static volatile sig_atomic_t came;
static void note(int number) { came = number; }
static void after_step(clr_self *self, clr_step *step)
{
    static int steps;
    if (++steps != 7 || access("hold", F_OK) != 0 || atoi(getenv("SLURM_ARRAY_TASK_ID")) != 1)
        return;
    struct sigaction own = {.sa_handler = note}, usual;
    sigaction(SIGTERM, &own, &usual);
    fclose(fopen("waiting", "w"));
    while (!came)
        usleep(10000);
    sigaction(SIGTERM, &usual, NULL);
    raise(came);
}
CLR_STRATEGY(waiter, .after_step = after_step);
"""


def until(condition, what):
    deadline = time.monotonic() + DEADLINE
    while not condition():
        if time.monotonic() > deadline:
            raise AssertionError(f"gave up waiting for {what}")
        time.sleep(0.1)


@unittest.skipUnless(os.environ.get("CLRUN_TEST_SLURM"), "set CLRUN_TEST_SLURM=1 to start a private Slurm")
class RealSlurm(SubmitCase):
    @classmethod
    def setUpClass(cls):
        host = socket.gethostname()
        address = socket.gethostbyname(host)  # the daemons listen there
        if not ipaddress.ip_address(address).is_loopback:
            raise unittest.SkipTest(f"Slurm would listen on {address}; map {host} to 127.0.0.1 in /etc/hosts")
        scratch = tempfile.TemporaryDirectory(prefix="clrun-slurm-")
        cls.addClassCleanup(scratch.cleanup)
        cls.scratch = folder = Path(scratch.name)
        folder.chmod(0o711)  # munged insists that all can reach its socket
        with socket.socket() as one, socket.socket() as other:
            one.bind((address, 0))
            other.bind((address, 0))
            ports = one.getsockname()[1], other.getsockname()[1]
        facts = {"host": host.split(".")[0], "address": address, "ports": ports, "user": getpass.getuser()}
        (folder / "slurm.conf").write_text(SLURM_CONF.format(folder=folder, **facts))
        (folder / "munge.key").touch(0o600)
        (folder / "munge.key").write_bytes(os.urandom(128))
        (folder / "state").mkdir()
        (folder / "spool").mkdir()
        cls.slurm_env = {"PATH": os.environ["PATH"] + ":/usr/sbin", "SLURM_CONF": str(folder / "slurm.conf")}
        cls.daemons = []
        files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed")]
        cls.daemon("munged", "--foreground", f"--socket={folder}/munge.socket", *files)
        cls.await_daemons((folder / "munge.socket").exists)
        cls.daemon("slurmctld", "-D")
        cls.daemon("slurmd", "-D", "-N", "node")
        cls.await_daemons(lambda: cls.slurm("sinfo", "-h", "-o", "%t", check=False).strip() == "idle")

    @classmethod
    def daemon(cls, *words):
        with open(cls.scratch / f"{words[0]}.log", "w") as log:
            process = subprocess.Popen(words, env=cls.slurm_env, cwd=cls.scratch, stdout=log, stderr=log)
        cls.daemons.append(process)
        cls.addClassCleanup(process.kill)  # these three run from the last to the first
        cls.addClassCleanup(process.wait, DEADLINE)
        cls.addClassCleanup(process.terminate)

    @classmethod
    def await_daemons(cls, condition):
        def ready():
            for process in cls.daemons:
                if process.poll() is not None:
                    raise AssertionError((cls.scratch / f"{process.args[0]}.log").read_text())
            return condition()

        until(ready, "Slurm to start")

    @classmethod
    def slurm(cls, *words, check=True):
        return subprocess.run(words, env=cls.slurm_env, check=check, capture_output=True, text=True).stdout

    def setUp(self):
        super().setUp()
        self.env = {k: v for k, v in self.env.items() if not k.startswith(("SLURM", "SBATCH"))}
        self.env.update(self.slurm_env)
        self.addCleanup(self.drain)
        self.addCleanup(self.slurm, "scancel", "--partition=all")

    def drain(self):
        until(lambda: not self.slurm("squeue", "-h"), "the queue to empty")

    def submit(self, *words):
        return re.findall(r"job (\d+)", self.clrun("submit", *words).stdout)

    def logs(self):
        text = "".join(path.read_text() for path in sorted(self.folder.glob("*-shards/*/*.log")))
        self.assertNotRegex(text, "Sanitizer|runtime error:")
        return text

    def test_a_tuned_sweep_gives_the_plain_results(self):
        self.move_into(AWKWARD)
        db = f"{AWKWARD}.db"
        self.assertEqual(len(self.submit(self.write("e.yaml", SWEEP), "--shards", 2, "--db", db)), 4)
        self.drain()
        self.assert_as_plain("e.yaml", db=db)
        self.assertEqual(self.shard_keys(), self.column("SELECT key FROM runs ORDER BY key", db=db))
        self.assertEqual(len(re.findall(r"trial of .*: accuracy", self.logs())), 6)
        again = self.clrun("merge", db, *self.folder.glob("*-shards/*/shard-*.db")).stdout
        self.assertEqual(again.count(": 0 runs copied"), 2)
        self.assert_as_plain("e.yaml", db=db)

    def test_a_cancelled_shard_goes_on_when_submitted_again(self):
        self.move_into("back\\slash %j")
        self.write("waiter.c", WAITER)
        self.write("hold", "")
        self.write("e.yaml", TINY + "seeds: 4\nmodules: [waiter.c]\nstrategy: [waiter, replay]\n")
        array, _ = self.submit("e.yaml", "--shards", 2, "--jobs", 1)
        until((self.folder / "waiting").exists, "the shard to start")
        self.slurm("scancel", f"{array}_1")
        self.drain()
        self.assertEqual(
            self.rows("SELECT seed, status FROM runs ORDER BY seed"),
            [(0, "finished"), (1, "interrupted"), (2, "finished")],
            self.logs(),
        )
        (self.folder / "hold").unlink()
        self.submit("e.yaml", "--shards", 2)
        self.drain()
        self.assert_has(self.logs(), "seed 1: resuming after step 7")
        self.assertEqual(self.logs().count(": accuracy"), 4)
        self.assert_as_plain("e.yaml")

    def test_more_shards_than_an_array_takes(self):
        self.write("e.yaml", TINY + "seeds: 3")
        jobs = self.submit("e.yaml", "--shards", 3, "--", "-Ha", "0-2%1", "--lic", "card", "-c2")
        queue = self.slurm("squeue", "-h", "--sort=i", "-o", "%K %W %C").splitlines()
        self.assertEqual(queue, ["0-1%1 card 2", "0%1 card 2", "N/A (null) 1"])
        self.slurm("scontrol", "release", ",".join(jobs))
        self.drain()
        self.assert_as_plain("e.yaml")

    def test_a_refusal(self):
        self.write("e.yaml", TINY)
        error = self.clrun("submit", "e.yaml", "--shards", 2, "--", "-p", "nowhere", status=2).stderr
        self.assert_has(error, "nowhere", "sbatch refused the job")


if __name__ == "__main__":
    unittest.main()
