"""The plots of `clrun report`, and reports that are made during a sweep. test_table.py has their escaping."""

import os
import re
import threading
import unittest
import xml.etree.ElementTree as ET

from support import DEADLINE, TINY, Case, comparing

SVG = "{http://www.w3.org/2000/svg}"
GRID = TINY + "seeds: 3\ngrid: {strategy.buffer.size: [6, 12]}\n" + comparing("naive", "replay", "agem")


def texts_of(plot):
    return [text.text for text in plot.iter(SVG + "text")]


def scale_of(plot, axis):
    """From places in the picture to values, by the first and the last tick of a linear axis."""
    anchor, offset = ("middle", 0) if axis == "x" else ("end", 4)
    ticks = [
        (float(text.get(axis)) - offset, float(text.text))
        for text in plot.iter(SVG + "text")
        if text.get("text-anchor") == anchor and re.fullmatch(r"-?[\d.]+", text.text)
    ]
    (a, low), (b, high) = ticks[0], ticks[-1]
    return lambda place: low + (high - low) * (place - a) / (b - a)


def lines_of(plot):
    """Each series' corners in the picture, by its name in the legend."""
    lines, names = {}, {}
    for group in plot.iter(SVG + "g"):
        if group.find(SVG + "text") is not None:
            names[group.get("data-series")] = " ".join(texts_of(group))
        else:
            corners = re.findall(r"([\d.]+),([\d.]+)", group[0].get("d"))
            lines[group.get("data-series")] = [(float(x), float(y)) for x, y in corners]
    return {names[series]: corners for series, corners in lines.items()}


def looks_of(plot):
    """The colour and the dashes of each line in the legend."""
    keys = [group[1] for group in plot.iter(SVG + "g") if group[0].tag == SVG + "rect"]
    return [(key.get("stroke"), key.get("stroke-dasharray")) for key in keys]


def values_of(plot, name, axis="y", digits=0):
    scale = scale_of(plot, axis)
    return [round(scale(corner[axis == "y"]), digits) for corner in lines_of(plot)[name]]


class ReportCase(Case):
    def page(self):
        self.clrun("report", "-o", "out/r.html", "--plots", "plots")
        text = (self.folder / "out/r.html").read_text()
        self.assertNotRegex(text, r"(?i)\b(nan|inf)\b")
        return text

    def plots(self):
        self.page()
        return {path.stem: ET.parse(path) for path in (self.folder / "plots").iterdir()}


class Plots(ReportCase):
    def test_it_stands_alone_and_has_every_plot(self):
        self.run_text(GRID, "evaluate.every=2")
        plots = self.plots()
        kinds = [
            "accuracy",
            "online",
            "anytime",
            "forgetting",
            "loss",
            "time",
            "buffer-2-replay",
            "buffer-3-agem",
        ]
        kinds += ["matrix-1-naive", "matrix-2-replay", "matrix-3-agem"]
        expected = {f"{column}-{kind}" for column in ("1-size_6", "2-size_12") for kind in kinds}
        self.assertEqual(set(plots), {"grid-1-size", *expected})
        text = (self.folder / "out/r.html").read_text()
        self.assertEqual(text.count("<svg"), len(plots))
        self.assertNotRegex(text, r"\b(src|href)=|url\(|@import")
        self.assert_has(text, "size: 12", "<strong>")
        self.assertEqual(len(list(plots["1-size_6-accuracy"].iter(SVG + "polygon"))), 3)

    def test_plots_show_the_stored_values(self):
        self.run_text(TINY, "strategy=replay", "strategy.buffer.size=12")
        self.rows("UPDATE accuracy SET accuracy = (10 * after_task + task) / 100.0")
        plots = self.plots()
        texts = texts_of(plots["1-e-matrix-1-replay"])
        self.assertEqual(
            [text for text in texts if len(text) == 2 and text.isdigit()],
            "11 12 13 21 22 23 31 32 33".split(),
        )

        self.assertEqual(values_of(plots["1-e-accuracy"], "replay", digits=1), [11, 21.5, 32])

        bars = (
            re.match(r"M[\d.]+,([\d.]+)h[\d.]+V([\d.]+)", path.get("d"))
            for path in plots["1-e-buffer-1-replay"].iter(SVG + "path")
        )
        heights = [float(bar[1]) - float(bar[2]) for bar in bars if bar]
        self.assertEqual([round(12 * height / heights[0]) for height in heights], [12, 6, 6, 4, 4, 4])

    def test_unusual_runs(self):
        methods = """\
compare:
  joint: {strategy: joint}
  one task: {scenario: {tasks: 1}}
  no loss: {strategy: ncm}
  long: {scenario: {name: instances, tasks: 120}, strategy: replay}
  wild: {optimizer: {lr: 1e30}}
"""
        self.run_text(TINY + methods, status=1)
        self.assertEqual(sum("matrix" in name for name in self.plots()), 3)  # one test set gives none

    def test_many_methods_differ_in_more_than_colour_and_get_panels(self):
        long = "a label that is far too long for one line of a legend, and that differs only at its end: "
        names = [f"m{i}" for i in range(6)] + [long + "first", long + "second"]
        self.run_text(TINY + "seeds: 2\ncompare:\n" + "".join(f"  '{name}': {{}}\n" for name in names))
        plots = self.plots()
        self.assertEqual(list(lines_of(plots["1-e-accuracy"])), names)
        keys = [group for group in plots["1-e-accuracy"].iter(SVG + "g") if group[0].tag == SVG + "rect"]
        looks = {(key[1].get("stroke-dasharray"), key[2].get("d").partition("m")[2]) for key in keys}
        self.assertEqual(len(looks), len(names))
        for name in ("1-e-accuracy-apart", "1-e-loss"):
            axes = [path for path in plots[name].iter(SVG + "path") if path.get("stroke") == "#000"]
            self.assertEqual(len({path.get("d") for path in axes}), len(names))
            self.assert_has(" ".join(texts_of(plots[name])), "m5", "end: first", "end: second")

    def test_losses_and_logged_metrics_line_up_by_task(self):
        self.run_text(TINY + comparing("ewc", "cumulative", "joint"), "train.log_every=5")
        self.rows("UPDATE metrics SET value = 10 * task WHERE name = 'ewc'")
        plots = self.plots()
        loss = plots["1-e-loss"]
        self.assertEqual(values_of(loss, "ewc", "x", 1), [1, 2, 3])
        self.assertEqual(values_of(loss, "cumulative", "x", 1), [1, 1.5, 2, 2.3, 2.7, 3])
        self.assertEqual(values_of(loss, "joint", "x", 1), [1, 2, 3])
        self.assertNotIn("m", "".join(path.get("d") for path in loss.iter(SVG + "path")), "it has markers")
        self.assertEqual([name for name in plots if "logged" in name], ["1-e-logged-1-ewc"])
        self.assertEqual(values_of(plots["1-e-logged-1-ewc"], "ewc"), [20, 30])

    def test_every_point_of_a_trace_is_a_mean_over_all_seeds(self):
        """Seeds that stop early take different numbers of steps, so their points lie at different places."""
        self.run_text(TINY, "seeds=4", "train.log_every=1")
        self.rows("UPDATE tasks SET steps = 2 + run_id")
        self.rows("DELETE FROM metrics")
        for run in range(1, 5):
            steps = 2 + run
            for done in range(3 * steps):
                task, within = divmod(done, steps)
                value = 10 * run + 12 * (within + 1) / steps
                self.rows("INSERT INTO metrics VALUES (?, ?, ?, 'm', ?)", run, task + 1, done + 1, value)
        self.rows("INSERT INTO metrics VALUES (4, 1, 1, 'rare', 1)")
        plots = self.plots()
        self.assertIn("1-e-logged-2-rare", plots)
        plot = plots["1-e-logged-1-m"]
        places, values = values_of(plot, "naive", "x", 3), values_of(plot, "naive", digits=3)
        self.assertEqual(len(places), 3 * 12)
        for x, y in zip(places, values):
            part = (x - 0.01) % 1 + 0.01  # of its task; before a seed's first point there, that one holds
            expected = 25 + sum(12 * max(part, 1 / steps) for steps in (3, 4, 5, 6)) / 4
            self.assertAlmostEqual(y, expected, delta=0.05)

    def test_a_long_streams_forgetting_leaves_out_no_task(self):
        self.run_text(TINY)
        self.rows("UPDATE runs SET task_count = 300")
        self.rows("DELETE FROM accuracy")
        cells = [(task, task, 0.3 + 0.2 * (task % 2) + task / 1000) for task in range(1, 300)]
        cells += [(300, task, 0.1) for task in range(1, 301)]
        rows = ",".join(
            f"(1, {after}, {task}, {round(1000 * x)}, 1000, {x}, {x})" for after, task, x in cells
        )
        self.rows(f"INSERT INTO accuracy VALUES {rows}")
        plot = self.plots()["1-e-forgetting"]
        self.assertIn("task (means of 2)", texts_of(plot))
        values = values_of(plot, "naive", digits=2)
        self.assertEqual(len(values), 150)
        for span, value in enumerate(values[:-1]):
            self.assertAlmostEqual(value, 30 + (2 * span + 1.5) / 10, delta=0.05)
        self.assert_has(self.page(), "Only some evenly spaced tasks")

    def test_axes_name_a_logarithmic_scale_and_keep_one_unit(self):
        self.run_text(TINY, "strategy=ewc")
        self.rows("UPDATE metrics SET value = iif(name = 'loss', 1 << 4 * task, 4000 * task)")
        plots = self.plots()
        self.assertIn("loss (log scale)", texts_of(plots["1-e-loss"]))
        self.assertLessEqual({"value", "8k", "10k", "12k"}, set(texts_of(plots["1-e-logged-1-ewc"])))

    def test_no_two_lines_look_the_same(self):
        self.run_text(TINY + "compare:\n" + "".join(f"  m{i}: {{}}\n" for i in range(13)))
        self.run_text(TINY + "name: f\ncompare: {m0: {}, m12: {}, m3: {}}")
        plots = self.plots()
        first, second = looks_of(plots["1-e-accuracy"]), looks_of(plots["2-f-loss"])
        self.assertEqual(len(set(first)), 13)
        self.assertEqual(second, [first[0], first[3], first[1]])

    def test_a_plot_has_one_objective(self):
        self.run_text(TINY)
        self.run_text("dataset: {name: drifting_bits, tasks: 3, train: 20}\nmodel: {hidden: [5]}")
        plot = next(plot for name, plot in self.plots().items() if name.endswith("-score"))
        self.assertEqual((texts_of(plot)[0], len(lines_of(plot))), ("RMSE over tasks", 1))
        self.assert_has(self.page(), "these leave out 1.")
        self.assert_has(self.refused("report", "-o", "r.svg"), "one objective", "--latest")

    def test_each_buffer_is_plotted_and_its_tasks_are_named(self):
        self.run_text(TINY, "strategy=[agem, {name: replay, buffer: {group_by: class}}]")
        plots = self.plots()
        by_task, by_class = (plot for name, plot in sorted(plots.items()) if "buffer" in name)
        self.assert_has(texts_of(by_task)[0], ": agem.buffer")
        self.assertEqual(texts_of(by_task)[-3:], ["task 1", "task 2", "task 3"])
        self.assertEqual(texts_of(by_class)[-6:], list("012345"))

    def test_the_settings_name_what_tuning_chose(self):
        self.run_text(TINY + "tune: {optimizer.lr: [0, 0.1]}")
        self.assert_has(self.page(), "<summary>naive, tuned to lr=0.1</summary>")

    def test_a_buffer_of_a_hundred_classes(self):
        data = "dataset={name: synthetic, classes: 100, shape: [8], train: 800, test: 100}"
        self.run_text(TINY, data, "scenario.tasks=4", "strategy={name: icarl, buffer: {size: 200}}")
        plot = self.plots()["1-e-buffer-1-icarl"]
        for name, classes, size in (
            ("after task 1", 25, 8),
            ("after task 2", 50, 4),
            ("after task 4", 100, 2),
        ):
            self.assertEqual(values_of(plot, name), [0] + [size] * 2 * classes + [0])
            self.assertAlmostEqual(values_of(plot, name, "x", 1)[-1], classes + 0.5, delta=0.15)


class Grids(ReportCase):
    def test_two_settings(self):
        grid = "grid: {strategy.buffer.size: [30, 6, 12], optimizer.lr: [0.001, 0.01, 0.1]}\n"
        self.run_text(TINY + grid + comparing("naive", "replay", "agem"))
        self.rows(
            "UPDATE scores SET accuracy = (SELECT coalesce(json_extract(config, '$.strategy.buffer.size'), 0)"
            " / 100.0 + json_extract(config, '$.optimizer.lr') FROM runs WHERE id = run_id)"
        )
        plots = {texts_of(plot)[0]: plot for name, plot in self.plots().items() if name.startswith("grid")}
        self.assertEqual(len(plots), 6)
        over_size = plots["Accuracy over size, with lr=0.1"]
        self.assertEqual(values_of(over_size, "agem"), [16, 22, 40])
        self.assertEqual(values_of(over_size, "agem", "x"), [6, 12, 30])
        self.assertEqual(values_of(over_size, "naive"), [10, 10])
        over_lr = plots["Accuracy over lr, with size=12"]
        self.assertEqual(values_of(over_lr, "replay"), [12, 13, 22])
        self.assertEqual(values_of(over_lr, "naive"), [0, 1, 10])
        left, middle, right = (x for x, _ in lines_of(over_lr)["replay"])
        self.assertAlmostEqual(middle - left, right - middle, delta=0.2)
        self.assertIn("lr (log scale)", texts_of(over_lr))

    def test_one_method_with_zero_and_lists(self):
        grid = "grid: {strategy.lambda: [0, 1, 10, 100], model.hidden: [[4], [4, 4]]}\n"
        self.run_text(TINY + grid, "strategy=l2_init", "optimizer.lr=0.001")
        plots = {name.split("-")[2]: plot for name, plot in self.plots().items() if name.startswith("grid")}
        self.assertEqual(set(plots), {"hidden", "lambda"})
        self.assertLessEqual({"[4]", "[4, 4]"}, set(texts_of(plots["hidden"])))
        lines = lines_of(plots["lambda"])
        self.assertEqual(list(lines), ["l2_init, hidden=[4]", "l2_init, hidden=[4, 4]"])
        zero, one, ten, _ = (x for x, _ in lines["l2_init, hidden=[4]"])
        self.assertAlmostEqual(one - zero, ten - one, delta=0.2)

    def test_long_names_stay_whole_and_level_lines_do_not_crowd_a_plot(self):
        names = ["relu", "leaky_relu", "elu", "gelu", "silu", "tanh", "sigmoid"]
        methods = "compare: {naive: {}, si: {strategy: si, grid: {train.batch: [8, 20]}}}"
        self.run_text(TINY + f"grid: {{model.activation: {names}}}\n" + methods)
        plots = {texts_of(plot)[0]: plot for name, plot in self.plots().items() if name.startswith("grid")}
        self.assertEqual(list(lines_of(plots["Accuracy over batch, with activation=elu"])), ["naive", "si"])
        ticks = list(plots["Accuracy over activation, with batch=8"].iter(SVG + "text"))[1:8]
        self.assertEqual([tick.text for tick in ticks], names)
        self.assertEqual(len({tick.get("y") for tick in ticks}), 2)

    def test_a_large_grid_leaves_room_for_the_next_experiment(self):
        self.run_text(TINY)
        self.run_text(TINY + "name: later")
        self.rows(
            "INSERT INTO plans SELECT 'e', 'naive', 'batch=' || value, 0, 0, value FROM json_each(?)",
            str(list(range(1, 46))),
        )
        self.assertIn("47-later-accuracy", self.plots())
        self.assertEqual(self.page().count('<details class="column"'), 40)


class DuringASweep(ReportCase):
    def test_it_says_what_has_no_result(self):
        self.run_text(TINY)
        self.assertNotIn("no result", self.page())
        methods = """\
compare:
  done: {}
  wild: {optimizer: {lr: 1e30}}
  <slow>: {train: {epochs: 100000000}}
  later: {}
"""
        sweep = self.start(self.write("s.yaml", TINY + methods), "--jobs=1", "--threads=1")
        logged = "SELECT count(*) FROM metrics JOIN runs ON id = run_id WHERE method = '<slow>'"
        self.wait_until(lambda: self.column(logged)[0], sweep)
        self.assert_has(
            self.page(),
            "3 of 5 runs had no result: 1 unfinished, 1 not started, 1 diverged.",
            "s, wild, seed 0, diverged: the loss is",
            "s, &lt;slow&gt;, seed 0, has learnt 0 of 3 tasks",
            "s, later: 1 not started",
        )
        self.assert_has(self.clrun("export", "--tensorboard", "events").stdout, "Wrote 4 runs")
        before = self.column(logged)[0]
        self.wait_until(lambda: self.column(logged)[0] > before, sweep)
        sweep.terminate()
        sweep.communicate()

    def test_it_shows_one_moment(self):
        self.run_text(TINY + "seeds: 2\n" + comparing("naive", "replay", "agem"))
        changed, done = threading.Event(), threading.Event()

        def keep_changing():
            with self.connect() as database:
                database.execute("PRAGMA synchronous = OFF")
                percent = 0
                while not done.wait(0.0005):
                    percent = (percent + 1) % 80
                    database.execute("BEGIN IMMEDIATE")
                    for table in ("scores", "accuracy"):
                        database.execute(f"UPDATE {table} SET accuracy = ?", [(10 + percent) / 100])
                    database.execute("COMMIT")
                    changed.set()

        writer = threading.Thread(target=keep_changing)
        writer.start()
        self.addCleanup(writer.join)
        self.addCleanup(done.set)
        self.assertTrue(changed.wait(DEADLINE))
        for _ in range(3):
            plots = self.plots()
            table = (self.folder / "out/r.html").read_text().partition("</table>")[0]
            cells = [text for name in plots if "matrix" in name for text in texts_of(plots[name])]
            shown = re.findall(r"(\d\d)\.00 ±", table) + [
                text for text in cells if re.fullmatch(r"\d\d", text)
            ]
            self.assertGreaterEqual(len(shown), 3 + 3 * 6)
            self.assertEqual(len(set(shown)), 1, shown)

    def test_it_holds_no_lock_while_it_writes(self):
        """With the journal of network file systems, a reader's lock stops every commit."""
        self.run_text(TINY)
        self.rows("PRAGMA journal_mode = DELETE")
        (self.folder / "plots").mkdir()
        os.mkfifo(self.folder / "plots/1-e-online.svg.part")  # as a disk that does not answer
        report = self.start("report", "-o", "r.html", "--plots", "plots")
        self.wait_until((self.folder / "plots/1-e-accuracy.svg").exists, report)
        with self.connect() as database:
            database.execute("PRAGMA busy_timeout = 0")
            self.assertEqual(database.execute("UPDATE runs SET threads = 9").rowcount, 1)
        self.assertIsNone(report.poll())


if __name__ == "__main__":
    unittest.main()
