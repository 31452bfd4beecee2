"""Reading experiment files: what YAML allows, what is refused and where, and the limits."""

import json
import unittest

from support import TINY, Case

BLOCK = """\
dataset:
  name: synthetic
  classes: 6
  shape:
    - 8
  train: 120
  test: 60
scenario:
  name: split
  tasks: 3
model:
  name: mlp
  hidden: [16]
optimizer:
  name: sgd
  lr: 0.1
train:
  batch: 8
"""


class Numbers(Case):
    def test_spellings_of_a_real(self):
        for text in ("1e-3", '"0.001"', "1E-03", ".001", "+0.001", "0.000_1e1"):
            with self.subTest(text):
                self.assertEqual(self.config(TINY.replace("0.1", text))["optimizer"]["lr"], 0.001)

    def test_spellings_of_a_whole_number(self):
        for text, number in (("010", 10), ("1_000", 1000), ("1e3", 1000), ("'12'", 12), ("16.0", 16)):
            with self.subTest(text):
                config = self.config(TINY.replace("batch: 8", f"batch: {text}"))
                self.assertEqual(config["train"]["batch"], number)

    def test_spelling_does_not_change_the_key(self):
        self.assertEqual(self.identity(TINY.replace("0.1", "1e-1")), self.identity(TINY))

    def test_a_decimal_comma_is_named(self):
        for text, place in ((BLOCK, "e.yaml:16: optimizer.lr:"), (TINY, "e.yaml:4: lr:")):
            with self.subTest(place):
                message = self.refused_text(text.replace("0.1", "0,05"))
                self.assert_has(message, place, "'0,05' has a comma", "decimal point")
        self.assert_has(self.refused_text(TINY, "optimizer.lr=0,05"), "command line", "decimal point")

    def test_a_number_that_reads_two_ways(self):
        for line, cause in (
            ("grid: {optimizer.lr: [0,05]}", "e.yaml:6: '0,05' has a comma"),
            ("grid: {model.hidden: [[1,024, 512]]}", "'1,024' has a comma"),
            ("grid: {train.steps: [100,000]}", "'100,000' has a comma"),
            ("strategy: {name: replay, buffer: {size: 2.000}}", "buffer.size: 2.000 can be read in two ways"),
        ):
            with self.subTest(line):
                self.assert_has(self.refused_text(TINY + line), cause)
        words = [
            "seeds=[0,1,10, 05]",
            "scenario.order=[00,01,02,03,04,05]",
            "optimizer.lr=1.000",
            "train.batch=8.0",
        ]
        self.assert_has(self.run_text(TINY, *words, "--dry-run=settings").stdout, "4 runs")

    def test_what_cannot_be_seen_is_named(self):
        self.assert_has(self.refused_text(TINY + "\u200bseeds: 2"), "e.yaml:6", "cannot be seen (U+200B)")
        self.assert_has(self.refused_text(TINY + "seeds: 1\u202f000"), "U+202F")

    def test_only_finds_a_label_however_its_accents_are_stored(self):
        text = TINY + "compare: {cafe\u0301: {}, a: {}, b: {}}"
        self.assert_has(self.run_text(text, "--only", "caf\xe9 , b", "--dry-run=settings").stdout, "2 runs")

    def test_what_is_not_a_number(self):
        for text in ("fast", ".nan", ".inf", "nan", "0x10", "1e999", "5%", "_1", "1 000"):
            with self.subTest(text):
                message = self.refused_text(BLOCK.replace("0.1", text))
                self.assert_has(message, f"e.yaml:16: optimizer.lr: expected a number, not '{text}'")

    def test_ranges(self):
        for text, cause in (
            ("0", "must be at least 1, not 0"),
            ("2.5", "expected a whole number, not 2.5"),
            ("3000000000", "3000000000 is past the limit of 2147483647"),
            ("", "has no value"),
            ("[8]", "expected a number, not a list"),
        ):
            with self.subTest(text):
                message = self.refused_text(BLOCK.replace("batch: 8", f"batch: {text}"))
                self.assert_has(message, f"e.yaml:18: train.batch: {cause}")

    def test_spellings_of_a_flag(self):
        for text, flag in (("True", True), ("yes", True), ("off", False), ("'false'", False)):
            with self.subTest(text):
                self.assertIs(self.config(BLOCK, f"optimizer.reset={text}")["optimizer"]["reset"], flag)


class SameRun(Case):
    def test_other_ways_to_save_the_file(self):
        plain = self.identity(TINY)
        windows = BLOCK.replace("\n", "\r\n")
        for name, content in {
            "block style": BLOCK,
            "byte-order mark": BLOCK.encode("utf-8-sig"),
            "CRLF": windows.encode(),
            "both": windows.encode("utf-8-sig"),
            "UTF-16": windows.encode("utf-16"),
            "no final newline": BLOCK.rstrip(),
            "document markers": f"%YAML 1.1\n---\n{BLOCK}...\n",
            "an empty second document": BLOCK + "---\n",
            "comments": BLOCK.replace("\n", "  # größe: 5\n"),
            "capitals": BLOCK.upper(),
            "another order": "".join(reversed(TINY.splitlines(keepends=True))),
            "JSON": json.dumps(self.config(TINY), indent=2),
        }.items():
            with self.subTest(name):
                self.assertEqual(self.identity(content), plain)

    def test_anchors_and_merges(self):
        plain = """\
compare:
  a: {strategy: {name: replay, batch: 4, buffer: {size: 10}}}
  b: {strategy: {name: replay, batch: 2, buffer: {size: 10}}}
  c: {strategy: {name: agem, batch: 4, buffer: {size: 10}}}
"""
        anchored = """\
compare:
  a: {strategy: &base {name: replay, batch: &four 4, buffer: {size: 10}}}
  b:
    strategy:
      batch: 2
      <<: *base
  c: {strategy: {<<: [{name: agem}, *base], batch: *four}}
"""
        windows = (TINY + anchored).replace("\n", "\r\n").encode("utf-8-sig")
        expected = self.identity(TINY + plain)
        self.assertEqual(len({weights for _, weights in expected}), 3)
        self.assertEqual(self.identity(TINY + anchored), expected)
        self.assertEqual(self.identity(windows), expected)


class Mistakes(Case):
    def test_a_duplicate_key_gives_both_lines(self):
        self.assert_has(
            self.refused_text(TINY + "model: mlp\n"), "e.yaml:6: duplicate key 'model', first on line 3"
        )
        self.assert_has(
            self.refused_text(BLOCK + "  Batch: 4\n"), "e.yaml:19: duplicate key 'Batch', first on line 18"
        )

    def test_a_misspelt_word_gives_the_nearest(self):
        for right, wrong, place, nearest in (
            ("optimizer", "optimiser", "14: unknown key 'optimiser'", "optimizer"),
            ("lr", "learning_rate", "16: optimizer: unknown key 'learning_rate' for sgd", "lr"),
            ("batch", "batch_size", "18: train: unknown key 'batch_size'", "batch"),
            ("split", "spilt", "9: scenario: unknown scenario 'spilt'", "split"),
            ("tasks: 3", "setting: clas", "10: scenario.setting: unknown choice 'clas'", "class"),
        ):
            with self.subTest(wrong):
                message = self.refused_text(BLOCK.replace(right, wrong))
                self.assert_has(message, f"e.yaml:{place}", f"did you mean '{nearest}'?")

    def test_another_word_for_name(self):
        message = self.refused_text(BLOCK.replace("name: sgd", "type: adam"))
        self.assert_has(message, "e.yaml:15: optimizer: unknown key 'type'", "write name: adam")

    def test_a_mistake_in_the_last_method_stops_the_first(self):
        text = TINY + "compare:\n  naive: {}\n  replay:\n    strategy: {name: replay, buffer: {siez: 5}}\n"
        self.assert_has(
            self.refused_text(text), "e.yaml:9: strategy.buffer: unknown key 'siez'", "did you mean 'size'?"
        )

    def test_settings_that_do_not_fit_the_data_stop_every_method(self):
        text = TINY + "compare:\n  fits: {}\n  too_many: {scenario: {tasks: 7}}\n"
        self.assert_has(self.refused_text(text), "e.yaml:8: scenario.tasks: 6 classes cannot make 7 tasks")

    def test_a_mistake_is_reported_even_if_overridden(self):
        message = self.refused_text(BLOCK.replace("lr", "rl"), "optimizer=adam")
        self.assert_has(message, "e.yaml:16: optimizer: unknown key 'rl'")

    def test_a_tab(self):
        text = BLOCK.replace("  tasks", "\ttasks")
        for name, content in (("LF", text), ("CRLF", text.replace("\n", "\r\n"))):
            with self.subTest(name):
                self.assert_has(self.refused_text(content.encode()), "e.yaml:10: a tab is used")

    def test_a_second_document(self):
        self.assert_has(self.refused_text(f"{TINY}---\n{TINY}"), "e.yaml:6: a second document")

    def test_a_no_break_space(self):
        for old, new in (
            ("lr: ", "lr:\xa0"),
            ("  lr", "\xa0\xa0lr"),
            ("0.1", "0.1\xa0"),
            ("name: sgd", "name:\xa0sgd"),
            ("batch: ", "batch:\xa0"),
            ("train:\n", "compare:\n  a:\xa0{}\ntrain:\n"),
            ("train:\n", "seeds:\xa02\ntrain:\n"),
            ("train:\n", "seeds: 2\xa0\ntrain:\n"),
        ):
            with self.subTest(new):
                message = self.refused_text(BLOCK.replace(old, new))
                self.assertRegex(message, r"e\.yaml:1[5-8]: ")
                self.assert_has(message, "no-break space (U+00A0)")

    def test_a_markdown_fence(self):
        text = f"```yaml\n{TINY}```\n"
        for name, content, line in (
            ("both", text, 1),
            ("after a byte-order mark", text.encode("utf-8-sig"), 1),
            ("the last alone", TINY + "```\n", 6),
        ):
            with self.subTest(name):
                self.assert_has(self.refused_text(content), f"e.yaml:{line}: ``` is a Markdown fence")

    def test_other_causes(self):
        for content, expected in (
            ("", "e.yaml:1: the file is empty"),
            ("# nothing\n", "e.yaml:1: the file is empty"),
            ("- mnist\n", "e.yaml:1: expected lines of KEY: VALUE"),
            (TINY.replace("lr: ", "lr:"), "with a space after the colon"),
            (TINY.replace("0.1}", "0.1"), "that starts on line 4"),
            (TINY.encode() + "name: größe\n".encode("latin-1"), "save the file as UTF-8"),
            (TINY + "strategy: *missing\n", "e.yaml:6: *missing refers to no finished &missing"),
            (TINY + "strategy: &self [*self]\n", "e.yaml:6: *self refers to no finished &self"),
            (TINY + "strategy: !Replay {}\n", "e.yaml:6: tags such as !Replay are not supported"),
            (TINY + "evaluate: {<<: 3}\n", "e.yaml:6: <<: only mappings can be merged"),
            (TINY + 'name: "a\\0b"\n', "e.yaml:6: a value holds a NUL"),
            (TINY + "[a]: 1\n", "e.yaml:6: a key must be a name"),
            (TINY + "compare: [naive, replay]\n", "e.yaml:6: compare: expected a line for each method"),
            (TINY + "compare: {a: {seeds: 2}}\n", "e.yaml:6: a: 'seeds' belongs at the top"),
        ):
            with self.subTest(expected):
                self.assert_has(self.refused_text(content), expected)

    def test_a_file_that_cannot_be_read(self):
        self.assert_has(self.refused("absent.yaml"), "absent.yaml: cannot be read: No such file")
        (self.folder / "folder.yaml").mkdir()
        self.assert_has(self.refused("folder.yaml"), "folder.yaml: cannot be read: Is a directory")

    def test_a_message_cannot_steer_the_terminal(self):
        message = self.refused_text(TINY + '"\\e[2Jseeds": 1\n')
        self.assert_has(message, "e.yaml:6: unknown key ' [2Jseeds'")


class Limits(Case):
    def test_size(self):
        full = TINY + "#" * (2**20 - len(TINY))
        self.assert_has(self.run_text(full, "--dry-run").stdout, "1 run;")
        self.assert_has(self.refused_text(full + "#"), "e.yaml: is larger than 1048576 bytes")

    def test_depth(self):
        for opening in ("[", "{a: "):
            with self.subTest(opening):
                message = self.refused_text(TINY + "name: " + opening * 2000)
                self.assert_has(message, "e.yaml:6: values are nested more than 32 deep")

    def test_depth_through_aliases(self):
        nest = "[" * 20 + "{}" + "]" * 20
        message = self.refused_text(f"a: &a {nest.format(1)}\nb: {nest.format('*a')}\n")
        self.assert_has(message, "e.yaml:2: values are nested more than 32 deep")

    def test_aliases_that_multiply(self):
        lines = ["a0: &a0 x"] + [f"a{i + 1}: &a{i + 1} [{f'*a{i}, ' * 10}]" for i in range(9)]
        message = self.refused_text("\n".join(lines))
        self.assert_has(message, "e.yaml:7: with aliases expanded, there are more than 500000 values")

    def test_keys_and_anchors(self):
        message = self.refused_text("".join(f"{i}k: 1\n" for i in range(5001)))
        self.assert_has(message, "e.yaml:5001: a mapping has more than 5000 keys")
        message = self.refused_text("".join(f"- &a{i} 1\n" for i in range(5001)))
        self.assert_has(message, "e.yaml:5001: there are more than 5000 anchors")

    def test_runs(self):
        self.assert_has(self.refused_text(TINY, "seeds=10001"), "seeds: expected a count from 1 to 10000")
        text = TINY + "seeds: 10000\ncompare:\n" + "".join(f"  m{i}: {{}}\n" for i in range(11))
        self.assert_has(self.refused_text(text), "its 110000 runs are past the limit of 100000")

    def test_data(self):
        message = self.refused_text(TINY, "dataset.shape=[100000, 100000, 3]")
        self.assert_has(message, "dataset.shape: 30000000000 values are past the limit")
        self.assert_has(
            self.refused_text(TINY, "dataset.train=2e9"), "2000000060 examples", "past the limits"
        )


if __name__ == "__main__":
    unittest.main()
