"""From a file and a command line to runs: defaults, overrides, stacks, seeds, --only and --dry-run."""

import re
import unittest

from support import EXPERIMENTS, TINY, Case, comparing

COMPARED = (
    TINY
    + """\
compare:
  plain: {}
  small: {strategy: {name: replay, buffer: {size: 10, group_by: class}}, optimizer: {momentum: 0.5}}
  fast: {optimizer: {lr: 0.3}}
  adam: {optimizer: adam}
"""
)


class Defaults(Case):
    def test_a_file_that_names_only_its_dataset(self):
        config = self.config("dataset: synthetic\n")
        self.assertEqual((config["name"], config["seeds"]), ("e", [0]))
        names = [config[section]["name"] for section in ("scenario", "model", "optimizer", "strategy")]
        self.assertEqual(names, ["split", "mlp", "sgd", "naive"])
        self.assertEqual((config["scenario"]["setting"], config["scenario"]["outputs"]), ("class", "seen"))
        self.assertEqual((config["evaluate"]["tasks"], config["evaluate"]["when"]), ("all", "task"))
        self.assertIs(config["dataset"]["standardize"], False)

    def test_replay(self):
        strategy = self.config(TINY + "strategy: replay\n", "train.batch=6")["strategy"]
        self.assertEqual(strategy["batch"], 6)
        buffer = [strategy["buffer"][key] for key in ("size", "group_by", "select", "update")]
        self.assertEqual(buffer, [2000, "task", "random", "task"])

    def test_the_name(self):
        self.clrun(self.write("sub/my.study.yml", TINY))
        self.run_text(TINY + "name: Größe 拂\n")
        self.run_text(TINY + "name: ignored\n", "name=given")
        names = self.column("SELECT experiment FROM runs ORDER BY id")
        self.assertEqual(names, ["my.study", "Größe 拂", "given"])


class Overrides(Case):
    def optimizers(self, *words):
        optimizers = {label: c["optimizer"] for label, c in self.configs(COMPARED, *words).items()}
        return {label: (o["name"], o["lr"], o.get("momentum")) for label, o in optimizers.items()}

    def test_a_method_merges_key_by_key_unless_the_name_changes(self):
        self.assertEqual(
            self.optimizers(),
            {
                "plain": ("sgd", 0.1, 0),
                "small": ("sgd", 0.1, 0.5),
                "fast": ("sgd", 0.3, 0),
                "adam": ("adam", 0.001, None),
            },
        )

    def test_the_command_line_wins_and_its_last_word_wins(self):
        self.assertEqual(
            self.optimizers("optimizer.lr=0.2", "optimizer.lr=0.05"),
            {
                "plain": ("sgd", 0.05, 0),
                "small": ("sgd", 0.05, 0.5),
                "fast": ("sgd", 0.05, 0),
                "adam": ("adam", 0.05, None),
            },
        )

    def test_the_same_name_keeps_the_options(self):
        self.assertEqual(self.config(TINY, "optimizer=sgd")["optimizer"]["lr"], 0.1)

    def test_nested_keys_keep_their_siblings(self):
        buffer = self.config(COMPARED, "strategy.buffer.size=7", "--only", "small")["strategy"]["buffer"]
        self.assertEqual((buffer["size"], buffer["group_by"]), (7, "class"))

    def test_values_are_yaml(self):
        config = self.config(TINY, "model.hidden=[4, 5]", "scenario={name: permuted, tasks: 2}")
        self.assertEqual(config["model"]["hidden"], [4, 5])
        self.assertEqual([config["scenario"][key] for key in ("name", "tasks")], ["permuted", 2])

    def test_an_override_gives_the_run_of_the_edited_file(self):
        self.assertEqual(self.identity(TINY, "optimizer.lr=0.05"), self.identity(TINY.replace("0.1", "0.05")))

    def test_of_two_exclusive_options_the_later_layer_stands(self):
        steps = "SELECT steps FROM tasks"
        self.assertEqual(self.fresh_rows(steps, TINY, "scenario.classes=[4, 2]"), [(10,), (5,)])
        text = TINY.replace("batch: 8", "batch: 8, steps: 3")
        self.assertEqual(self.fresh_rows(steps, text), [(3,)] * 3)
        self.assertEqual(self.fresh_rows(steps, text, "train.epochs=2"), [(10,)] * 3)
        message = self.refused_text(TINY, "train={epochs: 1, steps: 3}")
        self.assert_has(message, "give 'epochs' or 'steps', not both")

    def test_setting_the_strategy_drops_compare(self):
        for words in (["strategy=agem", "strategy.batch=5"], ["strategy.batch=5", "strategy.name=agem"]):
            with self.subTest(words):
                configs = self.configs(COMPARED, *words)
                self.assertEqual(list(configs), ["agem"])
                self.assertEqual(configs["agem"]["strategy"]["batch"], 5)
                self.assertEqual(configs["agem"]["optimizer"]["momentum"], 0)

    def test_an_override_that_does_not_fit_a_method_names_it(self):
        message = self.refused_text(COMPARED, "strategy.buffer.size=7")
        self.assert_has(message, "command line (strategy.buffer.size=7)", "the method 'plain'", "--only")

    def test_mistakes(self):
        for word, expected in (
            ("optimizer.rl=1", "command line (optimizer.rl=1): optimizer: unknown key 'rl' for sgd"),
            ("strategy=reply", "did you mean 'replay'?"),
            ("lr", "'lr': after the file come KEY=VALUE"),
            ("=1", "expected KEY=VALUE"),
            ("optimizer.lr=", "optimizer.lr: has no value"),
            ("model.hidden=4,4", "expected a list in brackets"),
            ("model.hidden=[4", "command line (model.hidden=[4): "),
            ("compare.a={}", "compare is set in the file"),
        ):
            with self.subTest(word):
                self.assert_has(self.refused_text(TINY, word), expected)

    def test_a_label_chooses_the_strategy_that_it_names(self):
        methods = (
            "compare: {plain: {}, AGEM: {}, replay: {strategy: {batch: 3}}, ewc: {strategy: [ewc, lwf]}}\n"
        )
        found = {method: config["strategy"] for method, config in self.configs(TINY + methods).items()}
        self.assertEqual([found[method]["name"] for method in ("plain", "AGEM")], ["naive", "agem"])
        self.assertEqual((found["replay"]["name"], found["replay"]["batch"]), ("replay", 3))
        self.assertEqual(len(found["ewc"]), 2)

    def test_a_label_may_be_spelt_as_in_papers(self):
        found = self.configs(
            TINY + "compare: {A-GEM: {}, DER++: {strategy: {alpha: 1}}, ER ACE: {}, ER: {}}\n"
        )
        self.assertEqual(
            [c["strategy"]["name"] for c in found.values()], ["agem", "derpp", "er_ace", "replay"]
        )

    def test_a_mistyped_label_does_not_run_naive(self):
        for only in (), ("--only", "replya"):
            message = self.refused_text(TINY + "compare:\n  ewc: {}\n  replya: {}\n", *only)
            self.assert_has(message, "e.yaml:8", "no strategy 'replya'; did you mean 'replay'?")
        self.assert_has(
            self.refused_text(TINY + "compare: {naive: {}, replya: {}}\n"), "did you mean 'replay'?"
        )

    def test_a_strategy_spelt_as_in_papers_is_named(self):
        self.assert_has(self.refused_text(TINY, "strategy=er"), "did you mean 'replay'?")
        self.assert_has(self.refused_text(TINY + "strategy: {name: DER++}\n"), "did you mean 'derpp'?")

    def test_a_label_that_may_have_been_meant_as_a_strategy_is_pointed_out(self):
        for methods, warned in {
            "naive: {}, no_replay: {}": ["no_replay"],
            "base: {}, replay: {}, no_replay: {}": ["base", "no_replay"],
            "ewc: {}, foster: {}": ["foster"],
            "ewc: {}, naive_2: {}, replya: {strategy: naive}": [],
            "plain: {}, replay: {strategy: replay}": [],
        }.items():
            notes = self.run_text(TINY + f"compare: {{{methods}}}\n", "--dry-run=settings").stderr
            self.assertEqual(re.findall(r"'(\w+)' names no strategy, so it runs naive", notes), warned)

    def test_a_label_that_names_an_unused_strategy_is_pointed_out(self):
        result = self.run_text(TINY + "strategy: naive\ncompare: {naive: {}, agem: {}}\n", "--dry-run")
        self.assertEqual(result.stderr.count("does not use that strategy"), 1)
        self.assert_has(result.stderr, "add strategy: agem")


class FirstMistakes(Case):
    def test_an_option_outside_its_section(self):
        self.assert_has(self.refused_text(TINY, "lr=0.1"), "unknown key 'lr'", "as in optimizer.lr")
        self.assert_has(self.refused_text(TINY + "epochs: 3\n"), "e.yaml:6", "train: {epochs: ...}")
        self.assert_has(
            self.refused_text(TINY + "compare: {replay: {buffer: {size: 5}}}\n"), "strategy: {buffer: ...}"
        )
        self.assert_has(self.refused_text(TINY + "seed: 3\n"), "did you mean 'seeds'?")

    def test_data_in_place_of_a_name_or_of_the_experiment(self):
        self.write("photos/rose/notes.txt", "")
        for path, reader in {
            self.write("a.csv", ",x\n"): "csv",
            "a.npz": "npz",
            "photos": "image_folder",
        }.items():
            advice = f"{{name: {reader}, path: {path}}}"
            self.assert_has(self.refused(path), "is not an experiment file", advice)
            for dataset in path, f"{{path: {path}}}":
                self.assert_has(self.refused_text(f"dataset: {dataset}\n"), "e.yaml:1", advice)

    def test_a_folder_with_a_dataset_s_name_changes_nothing(self):
        self.write("synthetic/notes.txt", "")
        self.run_text("dataset: synthetic\n", "--dry-run=settings")

    def test_weights_in_place_of_a_model(self):
        self.assert_has(self.refused_text(TINY, "model=hf:timm/a"), "{weights: hf:timm/a}")

    def test_missing_weights_are_named_before_the_data_is_read(self):
        text = "dataset: {name: image_folder, path: missing}\nmodel: {weights: timm/a}\n"
        self.assert_has(self.refused_text(text), "e.yaml:2: model.weights", "write hf:OWNER/NAME")


class Stacks(Case):
    STACKED = TINY + "strategy: [replay, {name: agem, batch: 3}]\n"

    def test_both_members_act(self):
        replayed = self.fresh_rows(
            "SELECT method, replayed FROM tasks JOIN runs ON id = run_id", self.STACKED
        )
        self.assertEqual(replayed, [("replay+agem", count) for count in (0, 5 * (8 + 3), 5 * (8 + 3))])

    def test_an_override_reaches_one_member(self):
        stack = self.config(self.STACKED, "strategy.agem.buffer.size=9")["strategy"]
        members = [(member["name"], member["batch"], member["buffer"]["size"]) for member in stack]
        self.assertEqual(members, [("replay", 8, 2000), ("agem", 3, 9)])

    def test_a_stack_of_one_is_its_member(self):
        self.assertEqual(self.identity(TINY, "strategy=[replay]"), self.identity(TINY, "strategy=replay"))

    def test_mistakes(self):
        for word, expected in (
            ("strategy.batch=2", "as in strategy.replay.batch"),
            ("strategy.icarl.buffer.size=2", "icarl is not in use"),
            ("strategy=[replay, replay]", "replay is in the stack twice"),
            ("strategy=[]", "a stack has 1 to 16 members"),
            ("strategy=[{batch: 2}]", "each member of a stack needs a name"),
            ("strategy=[joint, icarl]", "joint and icarl cannot be stacked"),
        ):
            with self.subTest(word):
                self.assert_has(self.refused_text(self.STACKED, word), expected)


class Seeds(Case):
    RESULTS = "SELECT seed, weights_hash FROM runs ORDER BY id"

    def test_a_count_and_a_list(self):
        counted = self.fresh_rows(self.RESULTS, TINY + "seeds: 3\n")
        self.assertEqual([seed for seed, _ in counted], [0, 1, 2])
        self.assertEqual(len({weights for _, weights in counted}), 3)
        listed = self.fresh_rows(self.RESULTS, TINY + "seeds: 3\n", "seeds=[2, 0]")
        self.assertEqual(listed, [counted[2], counted[0]])

    def test_mistakes(self):
        for text, expected in (
            ("0", "expected a count from 1"),
            ("[]", "expected a count from 1"),
            ("[1, 1]", "1 is listed twice"),
            ("[-1]", "must be at least 0, not -1"),
            ("1, 2", "expected a list in brackets"),
        ):
            with self.subTest(text):
                self.assert_has(self.refused_text(f"{TINY}seeds: {text}\n"), f"e.yaml:6: seeds: {expected}")


class Only(Case):
    def test_chosen_methods_give_the_runs_of_the_whole_file(self):
        whole = self.identity(COMPARED)
        self.assertEqual(self.identity(COMPARED, "--only", "adam,small"), [whole[1], whole[3]])

    def test_a_label_with_a_comma(self):
        text = TINY + "compare: {a: {}, b: {}, 'a,b': {}}\n"
        self.assertEqual(list(self.configs(text, "--only", "a,b")), ["a,b"])
        self.assertEqual(list(self.configs(text, "--only", "a, b")), ["a", "b"])

    def test_an_unknown_label(self):
        message = self.refused_text(COMPARED, "--only", "smal")
        self.assert_has(message, "--only: there is no method 'smal'", "did you mean 'small'?")


class DryRun(Case):
    def test_it_lists_the_runs_and_writes_nothing(self):
        lines = self.run_text(
            TINY + comparing("naive", "agem"), "seeds=[4, 7]", "--dry-run"
        ).stdout.splitlines()
        self.assertEqual(
            [line.split()[:5] for line in lines[1 : lines.index("")]],
            [["e", method, seed, "synthetic", "split"] for method in ("naive", "agem") for seed in "47"],
        )
        self.assert_has(lines[-1], "4 runs; the settings and the data are valid")
        self.assertEqual([path.name for path in self.folder.iterdir()], ["e.yaml"])

    def test_settings_alone_need_no_data(self):
        for word, cause in (("dataset=mnist", "CLRUN_OFFLINE"), ("scenario.tasks=7", "cannot make 7 tasks")):
            with self.subTest(word):
                self.assert_has(self.refused_text(TINY, word, "--dry-run"), cause)
                result = self.run_text(TINY, word, "--dry-run=settings")
                self.assert_has(result.stdout, "1 run; the settings are valid")

    def test_settings_are_still_checked(self):
        self.assert_has(self.refused_text(TINY, "train.batch=0", "--dry-run=settings"), "must be at least 1")
        self.assert_has(self.refused_text(TINY, "--dry-run=setings"), "did you mean 'settings'?")

    def test_every_shipped_experiment(self):
        paths = sorted(EXPERIMENTS.rglob("*.yaml"))
        self.assertLessEqual({"permuted_mnist", "split_mnist", "rotated_mnist"}, {p.stem for p in paths})
        for path in paths:
            with self.subTest(path.name):
                result = self.clrun(path, "--dry-run=settings")
                self.assertRegex(result.stdout, r"\n[1-9]\d* runs?; the settings are valid")
                self.assertEqual(result.stderr, "")

    def test_the_benchmark_of_many_runs_fits_its_data(self):
        self.clrun(EXPERIMENTS.parent / "bench/many_runs.yaml", "seeds=1", "--only", "icarl,gem", "--dry-run")


if __name__ == "__main__":
    unittest.main()
