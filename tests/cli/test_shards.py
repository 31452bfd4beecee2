"""`--shard`, `--known` and `clrun merge`: however the runs are shared out, the results are the same."""

import os
import shutil
import unittest

from support import TINY, Case, comparing

GRID = TINY + "seeds: 2\nevaluate: {every: 4}\ngrid: {strategy.buffer.size: [6, 12]}\n"
SWEEP = GRID + "tune: {optimizer.lr: [0.001, 0.1]}\n" + comparing("naive", "replay")
UNREPEATABLE = {"id", "run_id", "started_at", "ended_at", "asked_at", "threads", "peak_bytes"}
KEYS = "SELECT key FROM runs ORDER BY key"


class ShardCase(Case):
    def contents(self, db):
        """Every table's rows, with a run's key in place of its id and without what the machine decides."""
        tables = {}
        for table in self.column("SELECT name FROM sqlite_master WHERE type = 'table'", db=db):
            names = self.column("SELECT name FROM pragma_table_info(?)", table, db=db)
            kept = ", ".join(f"t.{n}" for n in names if n not in UNREPEATABLE and not n.endswith("seconds"))
            sql = f"SELECT {kept} FROM {table} t"
            if "run_id" in names:
                sql = f"SELECT key, {kept} FROM {table} t LEFT JOIN runs ON id = run_id"
            tables[table] = sorted(self.rows(sql, db=db), key=repr)
        del tables["sqlite_sequence"]
        return tables

    def dump(self, db):
        with self.connect(db) as connection:
            return list(connection.iterdump())

    def shards(self, count, *words, status=0):
        names = [f"{i}.db" for i in range(count)]
        for i, name in enumerate(names):
            self.clrun("e.yaml", "--shard", f"{i}/{count}", "--db", name, *words, status=status)
        return names


class Sharing(ShardCase):
    def setUp(self):
        super().setUp()
        self.write("e.yaml", SWEEP.replace("train: {", "train: {keep_weights: true, "))

    def plain(self):
        self.clrun("e.yaml", "--jobs", 1, "--db", "plain.db")
        return self.contents("plain.db")

    def test_jobs_and_shards_merged_twice_give_the_plain_results(self):
        plain = self.plain()
        self.assertEqual(
            [table for table, rows in plain.items() if not rows], ["measures", "target_measures", "deletions"]
        )
        self.clrun("e.yaml", "--jobs", 2)
        self.assertEqual(self.contents("results.db"), plain)
        names = self.shards(3)
        self.clrun("merge", "merged.db", *names)
        once = self.dump("merged.db")
        self.assertEqual(self.clrun("merge", "merged.db", *names).stdout.count(": 0 runs copied"), 3)
        self.assertEqual(self.dump("merged.db"), once)
        self.assertEqual(self.contents("merged.db"), plain)
        self.assert_has(self.clrun("e.yaml", "--db", "merged.db").stderr, "6 of 6 trials", "6 of 6 runs")

    def test_the_measures_of_targets_are_merged(self):
        self.write("e.yaml", "seeds: 2\ndataset: {name: drifting_bits, tasks: 2, train: 40}\n")
        plain = self.plain()
        self.assertTrue(plain["measures"] and plain["target_measures"])
        self.clrun("merge", "merged.db", *self.shards(2))
        self.assertEqual(self.contents("merged.db"), plain)

    def test_in_two_stages_everything_is_done_once(self):
        self.clrun("merge", "results.db", *self.shards(4, "--trials-only"))
        self.assertEqual(self.column("SELECT role FROM runs"), ["trial"] * 6)
        names = self.shards(4, "--known", "results.db")
        self.clrun("merge", "results.db", *names)
        self.assertEqual(self.contents("results.db"), self.plain())
        self.assertEqual(sorted(key for db in names for key in self.column(KEYS, db=db)), self.column(KEYS))

    def test_no_winner_comes_from_part_of_the_trials(self):
        words = ["e.yaml", "--only", "naive", "scenario.setting=task", "--shard", "0/2"]
        self.clrun(*words, "--trials-only", "--db", "part.db")
        self.assertEqual(self.column("SELECT tuned FROM runs", db="part.db"), ["lr=0.001"])
        self.clrun(*words, "--known", "part.db")
        self.assertEqual(
            self.rows("SELECT role, tuned FROM runs ORDER BY id"), [("trial", "lr=0.1"), ("final", "lr=0.1")]
        )

    def test_a_known_divergence_is_not_repeated(self):
        self.write("e.yaml", TINY + "seeds: 2\ntune: {optimizer.lr: [1e30, 0.1]}")
        self.clrun("e.yaml", "--trials-only", status=1)
        for db in self.shards(2, "--known", "results.db", status=1):
            self.assertEqual(self.rows("SELECT role, status FROM runs", db=db), [("final", "finished")])

    def test_a_shard_does_only_the_trials_that_it_needs(self):
        out = self.clrun("e.yaml", "--shard", "3/8").stdout
        self.assert_has(out, "shard 3/8: 1 of 1 runs are finished")
        self.assertEqual(self.rows("SELECT method, variant FROM runs"), [("replay", "size=6")] * 3)
        self.assert_has(self.clrun("e.yaml", "--shard", "7/8", "--db", "idle.db").stdout, "0 of 0 runs")
        self.assert_has(self.clrun("merge", "results.db", "idle.db").stdout, "0 runs copied")

    def test_mistakes(self):
        for shard in ("2/2", "1", "0/0", "a/b", "-1/2", "0/2/4"):
            self.assert_has(self.refused("e.yaml", "--shard", shard), "--shard")
        self.assert_has(self.refused("e.yaml", "--known", "e.yaml"), "e.yaml", "not a database")

    def test_a_missing_known_database_is_announced(self):
        self.assert_has(self.run_text(TINY, "--known", "nowhere.db").stderr, "--known nowhere.db")
        self.assertFalse((self.folder / "nowhere.db").exists())


class Merging(ShardCase):
    def setUp(self):
        super().setUp()
        self.run_text(TINY + "strategy: replay", "--db", "whole.db")

    def altered(self, name, *statements):
        shutil.copy(self.folder / "whole.db", self.folder / name)
        for sql in statements:
            self.rows(sql, db=name)
        return name

    def cut_short(self, name, status, tasks):
        return self.altered(
            name,
            f"UPDATE runs SET status = '{status}', weights_hash = NULL, ended_at = '2999-01-01T00:00:00Z'",
            f"DELETE FROM tasks WHERE task > {tasks}",
            "DELETE FROM scores",
        )

    def assert_wins(self, winner, loser):
        for order in ([winner, loser], [loser, winner]):
            self.clrun("merge", "out.db", *order, *order)
            self.assertEqual(self.contents("out.db"), self.contents(winner))
            (self.folder / "out.db").unlink()

    def test_a_finished_run_wins_in_either_order(self):
        for status in ("running", "interrupted", "failed", "diverged"):
            self.assert_wins("whole.db", self.cut_short("part.db", status, 3))

    def test_otherwise_the_one_that_got_further(self):
        self.assert_wins(
            self.cut_short("two.db", "interrupted", 2), self.cut_short("one.db", "interrupted", 1)
        )

    def test_other_weights_are_announced_and_not_taken(self):
        before = self.dump("whole.db")
        other = self.altered("other.db", "UPDATE runs SET weights_hash = 'other'")
        self.assert_has(self.clrun("merge", "whole.db", other).stderr, "other.db: 1 runs have other weights")
        self.assertEqual(self.dump("whole.db"), before)

    def test_ids_are_local_and_the_inputs_stay_as_they_are(self):
        self.run_text(TINY, "name=another")
        own, theirs, before = self.contents("results.db"), self.contents("whole.db"), self.dump("whole.db")
        self.clrun("merge", "results.db", "./results.db", "whole.db")
        self.assertEqual(self.rows("SELECT id, experiment FROM runs ORDER BY id"), [(1, "another"), (2, "e")])
        both = {table: sorted(own[table] + theirs[table], key=repr) for table in own}
        self.assertEqual(self.contents("results.db"), both)
        self.assertEqual(self.dump("whole.db"), before)

    def test_bad_sources_are_named_and_the_others_merge(self):
        self.run_text(TINY, "name=another")
        self.clrun("merge", "both.db", "whole.db", "results.db")
        self.write("empty.db", "")
        self.altered("foreign.db", "PRAGMA application_id = 7")
        self.altered("newer.db", "PRAGMA user_version = 999")
        whole = (self.folder / "whole.db").read_bytes()
        self.write("cut.db", whole[: len(whole) // 2])
        # This one opens, and its damage shows only when some of its rows have been copied.
        (size,) = self.column("PRAGMA page_size")
        (page,) = self.column("SELECT rootpage FROM sqlite_master WHERE name = 'tasks'")
        self.write("damaged.db", whole[: size * (page - 1)] + b"?" * size + whole[size * page :])
        bad = ["damaged.db", "missing.db", "empty.db", "foreign.db", "newer.db", "cut.db", "e.yaml", "."]
        errors = self.clrun("merge", "out.db", *bad[:4], "whole.db", *bad[4:], "results.db", status=1).stderr
        self.assert_has(
            errors, *(f"not merged: {name}: " for name in bad), "empty.db: is empty", "8 of the 10"
        )
        self.assertEqual(self.contents("out.db"), self.contents("both.db"))
        self.assert_has(self.refused("merge", "new.db", *bad[1:]), "no source could be read")

    def test_a_bad_output_is_refused(self):
        self.altered("foreign.db", "PRAGMA application_id = 7")
        foreign = self.dump("foreign.db")
        self.assert_has(self.refused("merge", "foreign.db", "whole.db"), "not a clrun results database")
        self.assertEqual(self.dump("foreign.db"), foreign)
        self.assert_has(self.refused("merge", "whole.db"), "usage")

    def test_any_name_is_a_files(self):
        name = self.altered("file:it's 50%20?mode=memory#.db")
        self.clrun("merge", "out.db", name)
        self.assertEqual(self.contents("out.db"), self.contents("whole.db"))

    def test_from_a_read_only_folder(self):
        self.install_copy()
        self.folder.chmod(0o777)
        (self.folder / "theirs").mkdir()
        name = self.altered("theirs/50%20?.db")
        (self.folder / name).chmod(0o444)
        (self.folder / "theirs").chmod(0o555)
        self.addCleanup((self.folder / "theirs").chmod, 0o755)
        unprivileged = {"user": 65534} if os.geteuid() == 0 else {}
        self.finish(self.start("merge", "out.db", name, **unprivileged))
        self.assertEqual(self.contents("out.db"), self.contents("whole.db"))


if __name__ == "__main__":
    unittest.main()
