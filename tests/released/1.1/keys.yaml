# keys.csv has the keys that release 1.1.0 gave these runs. Unlike those of experiment.yaml, they use no module.
dataset: {name: synthetic, classes: 4, shape: [4, 4, 3], train: 32, test: 8}
scenario: {name: split, tasks: 2}
model: {name: mlp, hidden: [4]}
train: {batch: 8}
evaluate: {when: final}
strategy: naive

compare:
  plain: {}
  former protocol: {train: {batch: 5, last_batch: whole, draw: at_once}, dataset: {standardize: all}}
  short batch: {train: {batch: 5}}
  standardised: {dataset: {standardize: true}}
  momentum: {optimizer: {momentum: 0.9, warmup: 1, schedule: quarter_cosine}}
  repeats: {train: {repeats: 2, first: {epochs: 2}}}
  augmented: {train: {augment: {resized_crop: [0.5, 1], jitter: {brightness: 0.1}, grey: 0.1}}}
  task setting: {scenario: {name: split, tasks: none, setting: task}}
  shuffled: {scenario: {order: shuffled}}
  tanh: {model: {activation: tanh, bias: false}}
  resized: {model: {resize: 3, interpolation: bicubic, normalize: imagenet}}
  resnet: {model: {name: resnet32, width: 1, shortcut: padding}}
  table: {dataset: {name: csv, path: table.csv, label: kind, time: sold, missing: mean}, scenario: periods}
  drifting bits: {dataset: {name: drifting_bits, tasks: 2, train: 8, test: 4}, scenario: given}
  digits: {dataset: mnist_sample, scenario: {examples: 16}}
  der with epochs: {strategy: der, train: {epochs: 2}}
  ewc with sgd: {strategy: ewc}
  icarl in mid-task: {strategy: icarl, evaluate: {every: 1}}
  ncm with no optimizer: {strategy: ncm}
  ranpac on numbers: {strategy: {name: ranpac, width: 8}, dataset: {shape: [6]}}
  a stack: {strategy: [replay, lwf]}
  l2p with its defaults:
    model: {name: vit, weights: exports/vit/}
    dataset: {shape: [3, 3, 1], standardize: true}
    strategy: l2p
