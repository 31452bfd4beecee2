"""Folders of timm and transformers as `model.weights`, the defaults that follow from them, and exports."""

import json
import unittest

import numpy as np
from checkpoints import (
    PROCESSOR,
    SIDE,
    TIMM_CONFIG,
    as_in_transformers,
    features,
    timm_files,
    timm_weights,
    transformers_files,
)
from PIL import Image
from support import SOURCE, Case, many_runs
from test_models import safetensors, tensors_in

DATA = "dataset: {name: npz, path: d.npz}\nscenario: {name: split, tasks: 1}\nevaluate: {tasks: seen}\n"
FROM_FOLDER = DATA + "model: {weights: net, freeze: all}\n"
IMAGES = np.random.default_rng(0).integers(0, 256, (6, 9, 9, 3), np.uint8)
DINOV2 = {"model_type": "dinov2", "mlp_ratio": 4}


def resized(side, method):
    return np.stack([Image.fromarray(image).resize((side, side), method) for image in IMAGES]) / 255


class Checkpoint(Case):
    def setUp(self):
        super().setUp()
        labels = np.arange(len(IMAGES)) % 2
        np.savez(self.folder / "d.npz", x_train=IMAGES, y_train=labels, x_test=IMAGES, y_test=labels)
        self.write_all("net", timm_files())

    def features(self, *words, text=FROM_FOLDER):
        module = SOURCE / "bench" / "record_features.c"
        self.run_text(text, "--module", module, "strategy=record_features", "--force", *words)
        found = np.loadtxt(self.folder / "features.txt")[:, :-2]
        (self.folder / "features.txt").unlink()
        return found

    def exported(self, *words, to="out.safetensors"):
        self.run_text(FROM_FOLDER, "train.keep_weights=true", "--force", *words)
        self.clrun("export", max(self.column("SELECT id FROM runs")), "-o", to)
        return tensors_in(self.folder / (to + "model.safetensors" * to.endswith("/")))


class Features(Checkpoint):
    def test_of_timm(self):
        images = (resized(16, Image.BICUBIC)[:, 2:14, 2:14] - [0.4, 0.5, 0.6]) / [0.2, 0.3, 0.4]
        np.testing.assert_allclose(self.features(), features(timm_weights(), images), atol=2e-5)

    def test_of_transformers_with_and_without_a_prefix(self):
        expected = features(timm_weights(), resized(SIDE, Image.BILINEAR) * 2 - 1, 1e-12)
        for prefix in "", "vit.":
            self.write_all("net", transformers_files(prefix=prefix))
            np.testing.assert_allclose(self.features(), expected, atol=2e-5)

    def test_of_dinov2_whose_crop_rounds_down(self):
        weights = timm_weights(layer_scale=True)
        processor = PROCESSOR | {"size": {"shortest_edge": 15}, "crop_size": SIDE}
        self.write_all("net", transformers_files(weights, processor, **DINOV2))
        expected = features(weights, resized(15, Image.BICUBIC)[:, 1:13, 1:13] * 2 - 1)
        np.testing.assert_allclose(self.features(), expected, atol=2e-5)

    def test_auto_goes_back_to_the_checkpoints_colours(self):
        np.testing.assert_equal(
            self.features("model.normalize=none", "model.normalize=auto"), self.features()
        )

    def test_resize_drops_the_crop_and_normalize_can_be_set(self):
        found = self.features(f"model.resize={SIDE}", "model.normalize=none")
        np.testing.assert_allclose(found, features(timm_weights(), resized(SIDE, Image.BICUBIC)), atol=2e-5)

    def test_positions_are_interpolated_as_each_library_does(self):
        """The values are PyTorch's, with and without antialiasing."""
        weights = timm_weights()
        weights["pos_embed"][0, :, 0] = [7, *np.arange(9) ** 2]
        for files, name, expected in [
            (timm_files, "pos_embed", [1.9165, 3.5167, 6.9386, 10.0371, 26.3313, 32.9742, 43.7412, 51.8823]),
            (
                transformers_files,
                "vit.embeddings.position_embeddings",
                [0.9356, 2.0083, 4.9692, 7.6845, 29.3485, 36.2583, 48.3443, 56.8966],
            ),
        ]:
            self.write_all("net", files(weights))
            found = self.exported("model.resize=[8, 16]")[name]
            np.testing.assert_allclose(found[0, :, 0], [7, *expected], atol=1e-4)


class Photos(Checkpoint):
    TEXT = FROM_FOLDER.replace("npz, path: d.npz", "image_folder, path: photos")
    SIZES = (22, 30), (31, 22), (20, 24), (27, 20), (9, 11), (20, 22)

    def save(self, sizes):
        """Each class has half of them, for training and again for testing."""
        random = np.random.default_rng(0)
        photos = [Image.fromarray(random.integers(0, 256, (*size, 3), np.uint8)) for size in sizes]
        for i, photo in enumerate(photos):
            for part in "train", "test":
                (self.folder / f"photos/{part}/{i // 3}").mkdir(parents=True, exist_ok=True)
                photo.save(self.folder / f"photos/{part}/{i // 3}/{i}.png")
        return photos

    @staticmethod
    def middles(photos, shorter, rounded):
        for photo in photos:
            width, height = (shorter * side // min(photo.size) for side in photo.size)
            top, left = rounded((height - SIDE) / 2), rounded((width - SIDE) / 2)
            yield (
                np.asarray(photo.resize((width, height), Image.BICUBIC))[top : top + SIDE, left : left + SIDE]
                / 255
            )

    def assert_features(self, weights, images, epsilon=1e-6):
        expected = features(weights, images, epsilon)
        np.testing.assert_allclose(self.features(text=self.TEXT), expected, atol=2e-5)

    def test_each_is_resized_once_as_its_library_does(self):
        photos = self.save(self.SIZES)
        images = np.stack(list(self.middles(photos, 16, round)))
        self.assert_features(timm_weights(), (images - [0.4, 0.5, 0.6]) / [0.2, 0.3, 0.4])

        self.write_all("net", transformers_files())
        images = np.stack([photo.resize((SIDE, SIDE), Image.BILINEAR) for photo in photos]) / 255
        self.assert_features(timm_weights(), images * 2 - 1, 1e-12)

        weights = timm_weights(layer_scale=True)
        processor = PROCESSOR | {"size": {"shortest_edge": 15}, "crop_size": SIDE}
        self.write_all("net", transformers_files(weights, processor, **DINOV2))
        self.assert_features(weights, np.stack(list(self.middles(photos, 15, int))) * 2 - 1)

    def test_images_of_one_size_are_stored_in_the_smaller_size(self):
        for size, stored in ((9, 11), "9 x 11"), ((20, 30), "16 x 16"):
            self.save([size] * 6)
            self.assert_has(self.clrun("data", "inspect", self.write("e.yaml", self.TEXT)).stdout, stored)

    def test_an_export_and_a_learner_read_them_as_the_run_did(self):
        self.save(self.SIZES)
        processor = PROCESSOR | {"size": {"shortest_edge": 15}, "crop_size": SIDE}
        self.write_all("net", transformers_files(timm_weights(layer_scale=True), processor, **DINOV2))
        self.run_text(self.TEXT)
        self.clrun("export", 1, "-o", "w.safetensors")
        self.run_text(self.TEXT, "model.weights=w.safetensors")
        self.assertEqual(self.column("SELECT count(DISTINCT data_checksum) FROM runs"), [1])

        self.clrun("export", 1, "-o", "m.learner")
        photo = Image.open(self.folder / "photos/test/0/2.png").resize((18, 15), Image.BICUBIC)
        photo.crop((2, 0, 17, 15)).save(self.folder / "cut.png")  # whose middle is that of the whole
        whole, cut = (
            self.clrun("predict", "m.learner", name).stdout.split(".png")[1]
            for name in ("photos/test/0/2.png", "cut.png")
        )
        self.assertEqual(whole, cut)


class Settings(Checkpoint):
    def test_the_name_may_come_later_or_not_at_all(self):
        keys = [self.identity(FROM_FOLDER, *words) for words in ([], ["model.name=vit"], ["model.heads=2"])]
        self.assertEqual(keys, keys[:1] * 3)

    def test_the_name_may_follow_an_exported_file_too(self):
        self.exported()
        text = DATA + "model: {weights: out.safetensors}\n"
        self.assertEqual(self.identity(text, "model.name=vit"), self.identity(text))
        self.assertNotIn("weights", self.config(text, "model=mlp")["model"])

    def test_a_network_made_for_another_size_is_given_that_size(self):
        for size, resize, crop in (6, [8], [6, 6]), ([12, 6], [16, 8], [12, 6]):
            arguments = TIMM_CONFIG["model_args"] | {"img_size": size, "patch_size": 2}
            weights = timm_weights()
            weights["patch_embed.proj.weight"] = weights["patch_embed.proj.weight"][..., :2, :2].copy()
            self.write_all("net", timm_files(weights, model_args=arguments))
            model = self.config(FROM_FOLDER)["model"]
            self.assertEqual((model["resize"], model["crop"]), (resize, crop))

    def test_joint_is_refused_with_those_that_learn_the_tasks_in_turn(self):
        for other in (
            "ease",
            "inflora",
            "slca",
            "dualprompt",
            "coda_prompt",
            "l2p",
            "{name: ranpac, adapter: true}",
        ):
            for stack in f"[{other}, joint]", f"[joint, {other}]":
                self.assert_has(self.refused_text(FROM_FOLDER, f"strategy={stack}"), "the tasks in turn")
        for other in "{name: l2p, mask: false}", "ranpac", "lora":
            self.run_text(FROM_FOLDER, f"strategy=[{other}, joint]", "--dry-run=settings")

    def test_two_strategies_cannot_both_add_adapters(self):
        output = self.run_text(FROM_FOLDER, "strategy=[adapter, ease]", "--dry-run", status=2).stderr
        self.assert_has(output, "stack only one strategy that adds them")

    def test_a_blurred_stream_says_how_to_undo_a_strategys_defaults(self):
        words = ["strategy={name: l2p, mask: false}", "scenario.blur=0.2", "--dry-run=settings"]
        for setting, value in ("train.epochs", 1), ("optimizer.reset", "false"):
            self.assert_has(self.refused_text(FROM_FOLDER, *words), setting, f"set it to {value}")
            words.append(f"{setting}={value}")
        self.run_text(FROM_FOLDER, *words)

    def test_another_model_starts_afresh(self):
        self.assertNotIn("weights", self.config(FROM_FOLDER, "model=mlp")["model"])

    def test_a_strategy_has_defaults_for_a_pretrained_network(self):
        text = DATA + "model: {weights: net}\nstrategy: l2p\n"
        config = self.config(text, "train.epochs=1", "optimizer.lr=0.01")
        self.assertEqual((config["model"]["freeze"], config["train"]["batch"]), ("all", 16))
        self.assertEqual((config["optimizer"]["name"], config["optimizer"]["lr"]), ("adam", 0.01))
        self.assertEqual(config["train"]["epochs"], 1)
        for words in ["strategy_defaults=false"], ["model={name: vit, weights: none, patch: 3}"]:
            config = self.config(text, *words)
            self.assertEqual((config["optimizer"]["name"], config["model"].get("freeze")), ("sgd", None))

    def test_only_the_defaults_that_are_taken_are_announced(self):
        def note(*words):
            lines = self.run_text(
                DATA + "model: {weights: net}", *words, "--dry-run=sites"
            ).stderr.splitlines()
            return [line.split("network: ")[1] for line in lines if "its own defaults" in line]

        self.assertEqual(note("strategy=simplecil"), ["{model: {freeze: all}}"])
        self.assertEqual(note("strategy=simplecil", "model.freeze=all"), [])
        self.assertEqual(
            note("strategy=adapter", "model.freeze=all", "train.steps=2", "optimizer.lr=0.001"),
            ["{model: {zero_head: true}, optimizer: {name: adam}, train: {batch: 16}}"],
        )
        self.assertEqual(
            note("strategy={name: ranpac, width: 9, adapter: true}", "optimizer=adam", "train.epochs=1"),
            ["{strategy: {search: upward}, model: {freeze: all}, train: {batch: 48, recompute: true}}"],
        )

    def test_ranpac_has_defaults_for_its_options_and_for_its_adapter(self):
        text = DATA + "model: {weights: net}\nstrategy: ranpac\n"
        config = self.config(text, "strategy.width=10")
        self.assertEqual((config["strategy"]["search"], config["train"]["epochs"]), ("upward", 1))
        config = self.config(text, "strategy.width=10", "strategy.search=off", "strategy.adapter=true")
        self.assertEqual((config["strategy"]["search"], config["train"]["epochs"]), ("off", 20))
        self.assertEqual((config["optimizer"]["lr"], config["optimizer"]["momentum"]), (0.01, 0.9))

    def test_rates_take_dotted_names_in_files_overrides_and_grids(self):
        text = DATA + "model: {weights: net}\noptimizer: {rates: {blocks.0: 2, blocks.1: 2}}\n"
        text += "grid: {optimizer.rates.blocks.1: [0, 3]}\n"
        found = self.fresh_rows(
            "SELECT variant, json_extract(config, '$.optimizer.rates') FROM runs ORDER BY id",
            text,
            "optimizer.rates.*.norm*=4",
            "optimizer.rates.blocks.0=none",
        )
        self.assertEqual(found, [(f"rates.blocks.1={x}", f'{{"blocks.1":{x},"*.norm*":4}}') for x in (0, 3)])

    def test_a_new_head_may_start_at_zero(self):
        for words, is_zero in ([], False), (["model.zero_head=true"], True):
            found = self.exported("optimizer.lr=0", *words)
            self.assertEqual([found[f"head.{end}"].any() for end in ("weight", "bias")], [not is_zero] * 2)

    def test_show_repeats_a_run_that_unset_a_default(self):
        words = "strategy=l2p", "train.epochs=1", "optimizer.clip=none", "model.resize=8"
        self.run_text(FROM_FOLDER, *words)
        again = self.identity(self.clrun("show", 1).stdout)
        self.assertEqual(again, self.rows("SELECT key, weights_hash FROM runs"))

    def test_a_bare_file_needs_what_it_does_not_tell(self):
        bare = DATA + "model: {name: vit, weights: net/model.safetensors, width: 8, depth: 2, patch: 4}\n"
        self.assert_has(self.refused_text(bare, "model.resize=12"), "how its inputs were prepared")
        words = ["model.normalize=none", "dataset={name: synthetic, shape: [8, 8, 3]}"]
        self.assert_has(self.refused_text(bare, *words), "does not tell its architecture")
        self.assert_has(self.refused_text(bare, *words, "model.heads=2"), "is for images of 12 x 12")
        self.run_text(bare, *words, "model.heads=2", "model.resize=8", "--dry-run")

    def test_a_strategy_that_needs_a_transformer_says_so(self):
        self.assert_has(self.refused_text(DATA, "strategy=l2p"), "l2p needs a vision transformer")


class Refusals(Checkpoint):
    def test_settings_that_contradict_the_checkpoint(self):
        for setting, words in {
            "model.heads=4": "model.heads: is 4, and",
            "model.name=resnet18": "holds a vit, and model.name is resnet18",
            "model.resize=10": "patches of 4 do not tile images of 10 x 10",
            "model.weights=timm/vit": "write hf:OWNER/NAME",
        }.items():
            with self.subTest(setting):
                self.assert_has(self.refused_text(FROM_FOLDER, setting), words)

    def test_folders(self):
        good, weights = timm_files(), timm_weights()
        config = {"config.json": good["config.json"]}
        for number, (files, words) in enumerate(
            [
                (timm_files(architecture="convnext_tiny"), "does not have the architecture 'convnext_tiny'"),
                (timm_files(architecture="vit_base_patch16_siglip_224"), "does not have the architecture"),
                (timm_files(architecture="vit_giant_patch14_dinov2"), "does not have the architecture"),
                (timm_files(global_pool="avg"), "its global_pool is 'avg'"),
                (timm_files(model_args={"act_layer": "silu"}), "nothing like 'act_layer'"),
                (timm_files(model_args={"depth": "two"}), "'depth' must be a number"),
                (timm_files(pretrained_cfg={"input_size": [12, 12]}), "'input_size' must be three"),
                (timm_files(model_args={"img_size": "12"}), "'img_size' must be one whole number"),
                (timm_files(model_args={}), "is [8, 3, 4, 4], and the model needs [192, 3, 16, 16]"),
                (transformers_files(model_type="bert"), "does not have the architecture 'bert'"),
                (transformers_files(hidden_act="gelu_new"), "its hidden_act is 'gelu_new'"),
                (transformers_files(processor=PROCESSOR | {"resample": 1}), "its resample is 1"),
                (transformers_files(**DINOV2, use_swiglu_ffn=True), "use_swiglu_ffn"),
                (config | {"pytorch_model.bin": b"PK\3\4"}, "only as pytorch_model.bin. That is a pickle"),
                (config | {"model.safetensors.index.json": b"{}"}, "in several files"),
                (config, "has no model.safetensors"),
                ({"model.safetensors": good["model.safetensors"]}, "has no config.json"),
                (good | {"model.safetensors": good["model.safetensors"][:-9]}, "is cut short"),
                (good | {"config.json": good["config.json"][:-9]}, "config.json:1: is not JSON"),
                (good | {"config.json": b"[]"}, "has neither"),
                (timm_files(weights | {"dist_token": weights["cls_token"]}), "no place for 'dist_token'"),
            ]
        ):
            with self.subTest(words):
                self.write_all(f"net{number}", files)
                size = ["model.resize=48"] if "192" in words else []
                self.assert_has(self.refused_text(FROM_FOLDER, f"model.weights=net{number}", *size), words)

    def test_without_its_processor_a_folder_asks_how_to_normalise(self):
        self.write_all("net", transformers_files())
        (self.folder / "net" / "preprocessor_config.json").unlink()
        self.assert_has(self.refused_text(FROM_FOLDER), "model.normalize: {mean: 0.5, std: 0.5}")
        self.assertEqual(self.config(FROM_FOLDER, "model.normalize=none")["model"]["resize"], [SIDE, SIDE])


class Exports(Checkpoint):
    def test_they_have_the_names_that_the_run_started_from(self):
        weights, scaled = timm_weights(), timm_weights(layer_scale=True)
        for files, expected, head in [
            (timm_files(), weights, "head"),
            (transformers_files(), as_in_transformers(weights, "vit."), "classifier"),
            (
                transformers_files(scaled, PROCESSOR | {"crop_size": SIDE}, **DINOV2),
                as_in_transformers(scaled),
                "head",
            ),
        ]:
            self.write_all("net", files)
            found = self.exported()
            self.assertEqual([found.pop(f"{head}.{end}").shape for end in ("weight", "bias")], [(2, 8), (2,)])
            body = {k: v for k, v in expected.items() if not k.startswith(("head", "classifier"))}
            np.testing.assert_equal(found, body)

    def test_a_file_or_a_folder_is_all_that_another_run_needs(self):
        expected = self.features("model.resize=[8, 16]")
        for to in "out.safetensors", "out/":
            self.exported("model.resize=[8, 16]", to=to)
            np.testing.assert_equal(self.features(f"model.weights={to}"), expected)
        self.assert_has(
            self.run_text(FROM_FOLDER, "model.weights=out", "--dry-run").stdout, "2 of the 2 outputs"
        )

    @many_runs
    def test_a_folders_config_alone_gives_the_same_network(self):
        processor = PROCESSOR | {"size": {"shortest_edge": 14}, "crop_size": SIDE}
        dinov2 = transformers_files(timm_weights(layer_scale=True), processor, **DINOV2)
        for number, files in enumerate([timm_files(), transformers_files(), dinov2]):
            self.write_all("net", files)
            self.write(f"out{number}/model.safetensors", safetensors(self.exported(to=f"out{number}/")))
            np.testing.assert_equal(self.features(f"model.weights=out{number}"), self.features())
        config = json.loads((self.folder / "out0" / "config.json").read_text())
        self.assertEqual((config["num_classes"], config["label_names"]), (2, ["0", "1"]))

    def test_what_a_folder_cannot_hold(self):
        self.run_text(FROM_FOLDER, "train.keep_weights=true", "model.head=cosine")
        self.assert_has(self.refused("export", 1, "-o", "out/"), "one linear head", "--network-only")
        self.assert_has(self.refused("export", 1, "-o", "net", "--network-only"), "that clrun did not write")
        self.assertEqual(json.loads((self.folder / "net" / "config.json").read_text()), TIMM_CONFIG)
        self.clrun("export", 1, "-o", "out/", "--network-only")
        self.assertNotIn("head.weight", tensors_in(self.folder / "out" / "model.safetensors"))
        self.run_text(DATA, "train.keep_weights=true")
        self.assert_has(self.refused("export", 2, "-o", "other/"), "only a vit or a ResNet")


if __name__ == "__main__":
    unittest.main()
