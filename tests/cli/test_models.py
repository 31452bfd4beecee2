"""Convolutional models, and weights that come from and go to safetensors files."""

import json
import struct
import unittest

import numpy as np
from support import NEED_TRANSFORMER, TINY_VIT, Case, comparing, many_runs

IMAGES = """\
dataset: {name: synthetic, classes: 4, shape: [6, 5, 3], train: 40, test: 20}
scenario: {name: split, tasks: 2}
train: {batch: 8}
"""
SMALL = """\
model:
  name: convnet
  layers: [conv: {filters: 4, kernel: [3, 2]}, batch_norm, relu, dense: {width: 7}]
"""
SHAPES = {
    "layers.0.weight": (4, 3, 3, 2),
    "layers.0.bias": (4,),
    **{f"layers.1.{part}": (4,) for part in ("weight", "bias", "running_mean", "running_var")},
    "layers.3.weight": (7, 64),
    "layers.3.bias": (7,),
    "heads.0.weight": (4, 7),
    "heads.0.bias": (4,),
}
STILL = ("optimizer.lr=0", "model.freeze=all", "model.weights=w.safetensors", "train.keep_weights=true")


def with_header(header, data=b""):
    text = header if isinstance(header, bytes) else json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + data


def safetensors(tensors, kind="F32"):
    header, data = {"__metadata__": {"format": "pt"}}, b""
    for name, values in tensors.items():
        stored = values.astype({"F16": "<f2", "F64": "<f8"}.get(kind, "<f4"))
        raw = (stored.view("<u4") >> 16).astype("<u2").tobytes() if kind == "BF16" else stored.tobytes()
        header[name] = {
            "dtype": kind,
            "shape": values.shape,
            "data_offsets": [len(data), len(data) + len(raw)],
        }
        data += raw
    return with_header(header, data)


def header_in(path):
    raw = path.read_bytes()
    (length,) = struct.unpack_from("<Q", raw)
    return json.loads(raw[8 : 8 + length]), raw[8 + length :]


def tensors_in(path):
    header, data = header_in(path)
    return {
        name: np.frombuffer(data[slice(*e["data_offsets"])], "<f4").reshape(e["shape"])
        for name, e in header.items()
        if name != "__metadata__"
    }


def drawn_weights():
    """Values that every type holds exactly."""
    rng = np.random.default_rng(0)
    tensors = {name: rng.integers(-64, 64, shape) / 64 for name, shape in SHAPES.items()}
    tensors["layers.1.running_var"] = np.array([2.0**-20, 1, 2, 512])  # the first is subnormal in F16
    return tensors


class Layers(Case):
    def test_every_strategy_trains_a_resnet(self):
        names = [name for name in self.strategies() if name not in NEED_TRANSFORMER]
        self.train_all("{name: resnet18, width: 2}", names)

    def test_every_strategy_trains_a_vit(self):
        self.train_all(TINY_VIT, self.strategies())

    @many_runs
    def test_the_deeper_resnets_have_torchvisions_sizes(self):
        for name, parameters in {
            "resnet34": "21797672 parameters",
            "resnet50": "25557032 parameters",
        }.items():
            words = f"model={{name: {name}, stem: imagenet}}", "dataset.classes=1000", "dataset.train=1000"
            more = "dataset.test=1000", "scenario.tasks=1", "--dry-run"
            self.assert_has(self.run_text(IMAGES, *words, *more).stdout, parameters)

    def train_all(self, model, strategies):
        text = IMAGES + f"model: {model}\nevaluate: {{when: final}}\n" + comparing(*strategies)
        for name, settings in {
            "packnet": "packnet, scenario: {setting: task}",
            "xdg": "xdg, scenario: {setting: task}",
            "hat": "hat, scenario: {setting: task}",
            "pnn": "pnn, scenario: {setting: task}",
            "der_expand": "{name: der_expand, steps: 5}",
            "gdumb": "{name: gdumb, epochs: 2}",
            "ranpac": "{name: ranpac, width: 20, use: features}",
            "dgr": "{name: dgr, hidden: [8]}",
            "bic": "{name: bic, held_out: {size: 8}}",
        }.items():
            text = text.replace(f"{{strategy: {name}}}", f"{{strategy: {settings}}}")
        self.run_text(text, "train.augment={crop: 1, flip: true}")
        self.assertEqual(self.column("SELECT status FROM runs"), ["finished"] * len(strategies))

    @many_runs
    def test_a_convnet_learns_digits_with_either_head(self):
        self.run_text("""
            dataset: mnist_sample
            scenario: {name: split, tasks: 1}
            model:
              name: convnet
              layers: [conv: {filters: 16, kernel: 6, stride: 3}, batch_norm, relu, max_pool]
            optimizer: {name: sgd, lr: 0.05}
            train: {batch: 32}
            grid: {model.head: [linear, cosine]}
        """)
        self.assertEqual(
            [accuracy > 0.85 for accuracy in self.column("SELECT accuracy FROM summary")], [True] * 2
        )

    def test_shrinking_sees_every_pixel(self):
        y = np.arange(20) % 2
        x = np.zeros((20, 32, 32), np.uint8)
        x[y == 1, :, ::8] = 255
        np.savez(self.folder / "d.npz", x=x, y=y)
        self.run_text("""
            dataset: {name: npz, path: d.npz}
            scenario: {name: split, tasks: 1}
            model: {name: mlp, hidden: [], resize: 4}
            strategy: {name: ncm, use: features}
        """)
        self.assertEqual(self.column("SELECT accuracy FROM summary"), [1])

    def test_ways_to_write_a_list_agree_and_show_repeats_it(self):
        flow = "model: {name: convnet, layers: [conv: {filters: 3, padding: 1}, residual: {layers: [relu]}]}"
        block = "model:\n  name: convnet\n  layers:\n  - name: Conv\n    filters: 3\n    padding: [1]\n"
        block += "  - residual:\n      layers:\n      - ReLU:\n"
        expected = self.identity(IMAGES + flow)
        self.assertEqual(self.identity(IMAGES + block), expected)
        self.run_text(IMAGES + flow)
        self.assertEqual(self.identity(self.clrun("show", 1).stdout), expected)

    def test_the_dry_run_shows_layers_and_memory(self):
        words = "model={name: resnet18, stem: imagenet, resize: 224, freeze: layer3}", "--dry-run"
        thousand = "dataset={name: synthetic, classes: 1000, shape: [2, 2, 3], train: 1000, test: 1000}"
        output = self.run_text(IMAGES, thousand, *words).stdout
        self.assertRegex(output, r"stem \(frozen\) +conv1 +conv 7 x 7 +112 x 112 x 64 +9408\n")
        self.assertRegex(output, r"layer4 +layer4.1.bn2 +batch_norm +7 x 7 x 512 +1024\n")
        self.assert_has(output, "11689512 parameters, of which 8906728 train", "Peak memory")

    def test_the_dry_run_shows_each_need_once(self):
        grid = "grid={train.batch: [4, 8], optimizer.lr: [0.1, 0.2]}"
        output = self.run_text(IMAGES + SMALL, grid, "model.freeze=1", "--dry-run").stdout
        self.assertEqual([output.count(words) for words in ("The network of", "cached features")], [1, 2])

    @many_runs
    def test_check_is_not_misled_by_a_deep_networks_kinks(self):
        self.clrun("check", "derpp", "model={name: resnet18, width: 2}", "train.augment={crop: 1}")

    def test_mistakes_name_their_layer(self):
        for layers, words in {
            "[relu, conf]": "model.layers.1: unknown layer 'conf'; did you mean 'conv'",
            "[conv: {filter: 3}]": "model.layers.0: unknown key 'filter' for conv",
            "[conv: 3]": "model.layers.0: expected a mapping",
            "[{conv: , filters: 3}]": "indented further",
            "conv": "expected a list",
            "[conv, conv, conv]": "layers.2: a kernel that spans 3 does not fit its input, of 2 x 1 x 3",
            "[conv: {kernel: [1, 2, 3]}]": "model.layers.0.kernel: needs 1 number, or 2",
            "[conv: {kernel: []}]": "needs 1 number, or 2",
            "[conv: {groups: 2}]": "groups (2) must divide both the input's channels (3)",
            "[group_norm]": "groups (32) must divide the input's channels (3)",
            "[max_pool: {padding: 2}]": "at most half of the kernel",
            "[global_pool, conv]": "needs images or volumes, and gets vectors of 3",
            "[flatten, batch_norm]": "cannot follow flatten",
            "[residual: {layers: [conv]}]": "layers.0: the layers give 4 x 3 x 3 and the shortcut gives 6",
            "[conv: {filters: 999999, padding: 99}]": "past the limit",
        }.items():
            with self.subTest(layers):
                self.assert_has(
                    self.refused_text(IMAGES + f"model: {{name: convnet, layers: {layers}}}"),
                    "e.yaml:4",
                    words,
                )

    def test_settings_that_do_not_fit(self):
        for words, message in {
            ("model.freeze=3",): "a number up to 2, or the last stage to freeze (layers.0, layers.3)",
            ("model.resize=[1, 2, 3]",): "one number, or [H, W]",
            ("model.normalize=imagenet", "dataset.standardize=true"): "dataset.standardize must be false",
            ("model.normalize=imagenet", "dataset.shape=[6, 5, 2]"): "needs 1 or 3 channels",
            ("train.augment.crop=32",): "the padding on each side",
            ("train.augment.flip=true", "model=mlp", "dataset.shape=[8]"): "needs images",
        }.items():
            with self.subTest(words):
                self.assert_has(self.refused_text(IMAGES + SMALL, *words), message)


class Weights(Case):
    def exported(self, run=1):
        self.clrun("export", run, "-o", "out.safetensors")
        return tensors_in(self.folder / "out.safetensors")

    def test_each_type_comes_back_exactly(self):
        tensors = drawn_weights()
        for run, kind in enumerate(["F32", "F16", "BF16"], 1):
            self.write(
                "w.safetensors", safetensors({**tensors, "layers.1.num_batches_tracked": np.array(3)}, kind)
            )
            self.run_text(IMAGES + SMALL, *STILL)  # the file's contents make it a new run
            np.testing.assert_equal(self.exported(run), tensors)

    def test_layouts_are_pytorchs(self):
        w = {**drawn_weights(), "layers.1.running_var": np.ones(4), "heads.0.bias": np.zeros(4)}
        x = np.random.default_rng(1).normal(size=(200, 3, 6, 5))
        windows = np.lib.stride_tricks.sliding_window_view(x, (3, 2), axis=(2, 3))
        y = np.einsum("nchwij,fcij->nhwf", windows, w["layers.0.weight"]) + w["layers.0.bias"]
        y = (y - w["layers.1.running_mean"]) / np.sqrt(1 + 1e-5) * w["layers.1.weight"] + w["layers.1.bias"]
        y = (
            np.maximum(y, 0).transpose(0, 3, 1, 2).reshape(200, -1) @ w["layers.3.weight"].T
            + w["layers.3.bias"]
        )
        w["heads.0.bias"] = -(y @ w["heads.0.weight"].T).mean(0)
        labels = (y @ w["heads.0.weight"].T + w["heads.0.bias"]).argmax(1)
        np.savez(self.folder / "d.npz", x_train=x, y_train=labels, x_test=x, y_test=labels)
        self.write("w.safetensors", safetensors(w))
        self.run_text(IMAGES + SMALL, *STILL, "dataset={name: npz, path: d.npz}")
        self.assertEqual(self.column("SELECT accuracy FROM summary"), [1])

    def test_a_head_for_other_classes_is_drawn_anew(self):
        other = {"heads.0.weight": np.ones((9, 7)), "heads.0.bias": np.ones(9)}
        self.write("w.safetensors", safetensors({**drawn_weights(), **other}))
        self.assert_has(self.run_text(IMAGES + SMALL, *STILL, "--dry-run").stdout, "the head is new")
        self.run_text(IMAGES + SMALL, *STILL)
        self.assertLess(abs(self.exported()["heads.0.weight"]).max(), 7**-0.5)

    def test_bad_files(self):
        good = drawn_weights()
        entry = {"dtype": "F32", "shape": [4, 3, 3, 2], "data_offsets": [0, 4]}
        for content, words in [
            ({k: v for k, v in good.items() if k != "layers.1.bias"}, "has no tensor 'layers.1.bias'"),
            ({"module." + k: v for k, v in good.items()}, "it has 'module.layers.0.weight'"),
            (
                {**good, "layers.3.weight": np.ones((64, 7))},
                "'layers.3.weight' is [64, 7], and the model needs [7, 64]",
            ),
            ({**good, "heads.0.weight": np.ones((4, 8))}, "'heads.0.weight' is [4, 8]"),
            ({**good, "layers.4.weight": np.ones(1)}, "no place for 'layers.4.weight'"),
            ({**good, "layers.0.bias": np.array([0, np.nan, 0, 0])}, "value 2 of 'layers.0.bias'"),
            ({**good, "layers.1.running_var": -np.ones(4)}, "negative variance"),
            ({k: v for k, v in good.items() if k != "heads.0.bias"}, "its head is not linear"),
            (safetensors(good, "F64"), "is F64; it must be F32, F16 or BF16"),
            (safetensors(good)[:-1], "is cut short: 'heads.0.bias'"),
            (safetensors(good)[:50], "is cut short"),
            (
                with_header({"layers.0.weight": entry}, bytes(4)),
                "has 4 bytes, which is not [4, 3, 3, 2] of F32",
            ),
            (with_header({"a": {**entry, "shape": [-1]}}, bytes(4)), "'a' needs a dtype"),
            (with_header(b"{" + b'"a":[' * 9999), "its header is damaged"),
            (b"PK\3\4" + bytes(40), "if torch.save wrote it"),
            (b"version https://git-lfs.example/spec/v1\n", "Git LFS"),
            (b"", "is not a safetensors file"),
        ]:
            with self.subTest(words):
                self.write("w.safetensors", safetensors(content) if isinstance(content, dict) else content)
                self.assert_has(self.refused_text(IMAGES + SMALL, *STILL), "w.safetensors: ", words)
        self.assert_has(self.refused_text(IMAGES + SMALL, "model.weights=no"), "model.weights: cannot read")
        self.assert_has(self.refused_text(IMAGES + SMALL, "model.weights=."), "has no config.json")
        self.assert_has(
            self.refused_text(IMAGES + SMALL, "model.weights=/dev/null"), "must be one .safetensors"
        )

    def test_export_trains_again_or_says_what_is_missing(self):
        self.run_text(IMAGES + SMALL)
        trained_again = self.exported(1)
        self.assert_has(self.refused("export", 2, "-o", "w.safetensors"), "has no run '2'")
        self.assert_has(self.refused("export", 1, "-o", "results.db"), "-o FILE.safetensors")
        self.run_text(IMAGES + SMALL, "train.keep_weights=true", "--force")
        self.assertEqual({name: values.shape for name, values in self.exported(2).items()}, SHAPES)
        np.testing.assert_equal(trained_again, self.exported(2))

    def test_the_feature_cache_is_shared_and_never_trusted(self):
        self.write("w.safetensors", safetensors(drawn_weights()))
        text = IMAGES + SMALL + "seeds: 2\n" + comparing("ncm", "replay")
        words = "model.weights=w.safetensors", "model.freeze=1", "optimizer.lr=0.00001", "--jobs", 2
        expected = sorted(self.identity(text, *words))
        (cache,) = (self.folder / "home/.cache/clrun/features").iterdir()
        whole, written = cache.read_bytes(), cache.stat().st_mtime_ns
        self.assertEqual(sorted(self.identity(text, *words)), expected)
        self.assertEqual(cache.stat().st_mtime_ns, written)
        cache.write_bytes(whole[:-1006] + b"damage" + whole[-1000:-700])
        self.assertEqual(sorted(self.identity(text, *words)), expected)
        self.assertEqual(cache.read_bytes(), whole)
        cache.unlink()
        cache.symlink_to("/dev/full")
        self.assertEqual(sorted(self.identity(text, *words)), expected)


if __name__ == "__main__":
    unittest.main()
