"""Follows each guide as a reader does, on small stand-ins for what would be downloaded."""

import re
import sys
import unittest

import numpy as np
from checkpoints import timm_files
from PIL import Image
from support import BUILD, EXPERIMENTS, SOURCE, Case

GUIDES = SOURCE / "docs/guides"
VIT = "models--timm--vit_tiny_patch16_224.augreg_in21k_ft_in1k"
SAMPLE = {"dataset: mnist\n": "dataset: mnist_sample\n"}

# Runs a job, or all jobs of an array, at once.
SBATCH = """\
#!/bin/sh
last=0
for word; do case $word in --array=*) last=${word##*-};; esac; done
for index in $(seq 0 "$last"); do SLURM_ARRAY_TASK_ID=$index sh "$word" >&2 || exit; done
echo 1
"""


def words(line):
    return re.findall(r"[A-Za-z_]{2,}", line)


class Guides(Case):
    def setUp(self):
        super().setUp()
        self.env["PATH"] = f"{self.folder}/tools:{BUILD}:{self.env['PATH']}"
        self.env["PYTHONPATH"] = str(BUILD / "python")

    def shrunk(self, text, changes):
        for large, small in changes.items():
            self.assertIn(large, text)
            text = text.replace(large, small)
        return text

    def follow(self, guide, changes=None):
        """Saves each file under the name in its first line, and runs each script. The first line of any
        output that the guide shows must be in that of the commands before it. An excerpt of C, which is
        indented, must be in a file that is there by then."""
        text, output = self.shrunk((GUIDES / f"{guide}.md").read_text(), changes or {}), ""
        for language, block in re.findall(r"(?ms)^```(\w+)\n(.*?)^```", text):
            if language == "sh":
                output = self.call("bash", "-e", "-o", "pipefail", "-c", block)
            elif language == "python":
                output = self.call(sys.executable, "-B", "-c", block)
            elif language == "text":
                self.assertIn(words(block.splitlines()[0]), list(map(words, output.splitlines())), output)
            elif block.startswith(" "):
                self.assertIn(block, "".join(path.read_text() for path in self.folder.glob("*.c")))
            else:
                self.write(block.split()[1], block)

    def accuracies(self, experiment, measure="accuracy"):
        sql = f"SELECT method, avg({measure}) FROM summary WHERE experiment = ? GROUP BY method"
        return dict(self.rows(sql, experiment))

    def add_photos_and_a_vit(self):
        random = np.random.default_rng(0)
        for label, picture in enumerate(random.integers(0, 256, (10, 3, 3, 3), dtype=np.uint8)):
            (self.folder / f"photos/{label}").mkdir(parents=True)
            for i in range(10):
                Image.fromarray(picture).resize((20 + i, 24)).save(self.folder / f"photos/{label}/{i}.png")
        repository, commit = f"home/.cache/huggingface/hub/{VIT}", "a" * 40
        self.write(f"{repository}/refs/main", commit)
        self.write_all(f"{repository}/snapshots/{commit}", timm_files())

    def test_every_guide_is_followed(self):
        for page in GUIDES.iterdir():
            self.assertTrue(hasattr(self, "test_" + page.stem.replace("-", "_")), page)

    def test_concepts(self):
        self.follow("../concepts", {"seeds: 3\n": "seeds: 1\n"})
        table = self.accuracies("first")
        self.assertGreater(table["small"], table["naive"] + 0.2)

    def test_reproduce(self):
        paper = (EXPERIMENTS / "papers/der_split_mnist.yaml").read_text()
        self.write(
            "experiments/papers/der_split_mnist.yaml", self.shrunk(paper, SAMPLE | {"seeds: 5": "seeds: 2"})
        )
        self.follow("reproduce", SAMPLE | {"seeds: 3": "seeds: 2", "[100, 100]": "[20]"})
        self.assertGreater(min(self.accuracies("buffers").values()), 0.6)
        self.assert_has((self.folder / "table.tex").read_text(), r"\toprule", "derpp", "5120", "orgetting")

    def test_own_data(self):
        self.add_photos_and_a_vit()
        self.follow("own-data", {"seeds: 3": "seeds: 1"})
        table = self.accuracies("machines")
        self.assertGreater(table["replay"], table["naive"] + 0.1)
        self.assertGreater(self.accuracies("photos")["simplecil"], 0.5)

    def test_method(self):
        self.follow("method", {"seeds: 3": "seeds: 2", "[200]": "[40]"})
        first = self.accuracies("mine")
        self.assertGreater(first["steady"], first["naive"] + 0.3)
        self.assert_has(self.clrun("table").stdout, "steady (version 1)", "steady (version 2)")
        self.assertEqual(
            self.column("SELECT count(DISTINCT weights_hash) FROM runs WHERE method = 'sparse'"), [6]
        )

    def test_pretrained(self):
        self.add_photos_and_a_vit()
        photos = {"dataset: cifar100": "dataset: {name: image_folder, path: photos}", ", examples: 200": ""}
        self.follow("pretrained", photos | {"resize: 96}": "resize: 12}"})
        self.assertEqual(len(self.accuracies("vit")), 3)
        self.assertTrue((self.folder / "tuned/model.safetensors").exists())

    def test_plasticity(self):
        self.follow("plasticity", SAMPLE | {"tasks: 200, examples: 2000": "tasks: 40, examples: 200"})
        self.assertGreater(min(self.accuracies("plasticity", "online_accuracy").values()), 0.2)
        self.assertIn("continual_backprop", (self.folder / "dead_units.csv").read_text())

    def test_deploy(self):
        self.follow("deploy", {"clrun learn digits": "rm today.csv\nclrun learn digits"})
        answers, truth = (
            np.loadtxt(self.folder / name, delimiter=",", skiprows=1)
            for name in ("answers.csv", "unseen.csv")
        )
        self.assertGreater(np.mean(answers[:, 1] == truth[:, -1]), 0.8)
        self.clrun("predict", "digits-python.learner", "unseen.csv", "-o", "python.csv")
        self.assertEqual(*((self.folder / name).read_text() for name in ("python.csv", "answers.csv")))

    def test_cluster(self):
        for name, script in {"sbatch": SBATCH, "scontrol": "#!/bin/sh\nexit 1\n"}.items():
            (self.folder / self.write(f"tools/{name}", script)).chmod(0o755)
        small = {"fetch mnist": "fetch mnist_sample", "[100, 100]": "[10]", "seeds: 3": "seeds: 1"}
        self.follow("cluster", SAMPLE | small)
        sql = "SELECT key, weights_hash FROM runs WHERE role = 'final' AND status = 'finished' ORDER BY key"
        self.assertEqual(len(self.rows(sql)), 4)
        self.assertEqual(self.rows(sql), self.rows(sql, db="all.db"))


if __name__ == "__main__":
    unittest.main()
