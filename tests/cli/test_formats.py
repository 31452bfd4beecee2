"""The same images in every format are the same dataset."""

import unittest

import numpy as np
import pandas as pd
from PIL import Image
from support import Case, idx

DATASETS = [
    "{name: idx, path: idx}",
    "{name: npz, path: d.npz}",
    "{name: npz, path: npy}",
    "{name: csv, path: train.csv, test_path: test.csv, shape: [6, 5], pixels: true}",
    "{name: image_folder, path: png}",
]


class Formats(Case):
    def test_equal_bits_and_accuracy(self):
        random = np.random.default_rng(0)
        centres, arrays = random.integers(0, 128, (4, 6, 5)), {}
        (self.folder / "npy").mkdir()
        for part, each in [("train", 30), ("test", 10)]:
            y = np.repeat([0, 1, 2, 3], each)  # a folder's images come class by class
            x = (centres[y] + random.integers(0, 128, (len(y), 6, 5))).astype("u1")
            arrays |= {f"x_{part}": x, f"y_{part}": y}
            self.write(f"idx/{part}-images-idx3-ubyte", idx(x.shape, x.ravel().tolist()))
            self.write(f"idx/{part}-labels-idx1-ubyte", idx(y.shape, y.tolist()))
            pd.DataFrame(x.reshape(len(y), -1)).assign(label=y).to_csv(self.folder / f"{part}.csv")
            for i, (image, label) in enumerate(zip(x, y)):
                folder = self.folder / "png" / part / str(label)
                folder.mkdir(parents=True, exist_ok=True)
                Image.fromarray(image).save(folder / f"{i}.png")
        np.savez_compressed(self.folder / "d.npz", **arrays)
        for key, array in arrays.items():
            np.save(self.folder / "npy" / key, array)

        methods = "".join(f"  m{i}: {{dataset: {dataset}}}\n" for i, dataset in enumerate(DATASETS))
        self.run_text(
            f"scenario: {{tasks: 2}}\nstrategy: replay\ntrain: {{batch: 4, epochs: 10}}\ncompare:\n{methods}"
        )
        rows = self.rows("SELECT data_checksum, weights_hash, accuracy FROM runs JOIN scores ON run_id = id")
        self.assertEqual(rows, rows[:1] * len(DATASETS))
        self.assertGreater(rows[0][2], 0.8)


if __name__ == "__main__":
    unittest.main()
