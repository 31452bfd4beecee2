# Runs that start from the exports. Each export is named after its method in experiment.yaml.
seeds: [1]
dataset: {name: csv, path: data.csv, shape: [3, 3], pixels: true, standardize: true}
scenario: {name: split, tasks: 3, order: [f, e, d, c, b, a]}
optimizer: {name: sgd, lr: 0.05}
train: {batch: 4, log_every: 3}
strategy: naive

compare:
  mlp: {model: {hidden: [5], weights: exports/replay.safetensors}}
  merged: {model: {hidden: [5], weights: exports/lora.safetensors}}
  resnet: {model: {name: resnet18, width: 1, weights: exports/resnet.safetensors, freeze: all}}
  vit: {model: {weights: exports/vit/}}
  table:
    dataset:
      {path: table.csv, shape: none, pixels: none, time: sold, label: kind, inputs: [size, age, town], missing: mean}
    scenario: periods
    model: {hidden: [5], weights: exports/periods.safetensors}
