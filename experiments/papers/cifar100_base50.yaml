# CIFAR-100 on ResNet-32: 50 classes, and then five tasks of 10, with 20 exemplars of each class.
# The figures are average incremental accuracies. Those with a deviation are means over three class orders.
# It needs a GPU, and has not been run.
published: {source: "Douillard et al. 2020, PODNet, table 1", incremental: true}
dataset: cifar100
scenario: {name: split, classes: [50, 10, 10, 10, 10, 10], order_seed: 1993}
model:
  name: resnet32
  shortcut: padding
  normalize: {mean: [0.5071, 0.4867, 0.4408], std: [0.2675, 0.2565, 0.2761]}
optimizer: {name: sgd, lr: 0.1, momentum: 0.9, weight_decay: 0.0005, reset: true}
train: {epochs: 160, batch: 128, last_batch: whole, augment: {crop: 4, flip: true}}
evaluate: {tasks: seen}

compare:
  # That code has a rate of 2 and a decay of 0.00005, on a mean over the classes so far, where icarl sums.
  # These settings take the same steps at 50 classes, and at 80.
  icarl:
    strategy: {name: icarl, buffer: {size: 2000, quota: fixed}}
    optimizer: {lr: 0.025, weight_decay: 0.004, schedule: {name: step, milestones: [49, 63], gamma: 0.2}}
    train: {epochs: 70, first: {optimizer: {lr: 0.04, weight_decay: 0.0025}}}
    published: {accuracy: 58.08, deviation: 0.59}
  lucir:
    strategy: {name: lucir, scale: 1, buffer: {size: 2000, quota: fixed}}
    model:
      shortcut: conv
      end: linear
      normalize: {mean: [0.5071, 0.4866, 0.4409], std: [0.2009, 0.1984, 0.2023]}
    optimizer: {schedule: {name: step, milestones: [80, 120]}}
    published: {accuracy: 63.42, source: "Hou et al. 2019, Learning a Unified Classifier Incrementally via Rebalancing"}
  # The authors' network has no ReLU after any block, and their run ends each task with balanced fine-tuning.
  podnet:
    strategy: {name: podnet, spatial: 5, scale: 1, buffer: {size: 2000, quota: fixed}}
    model: {end: linear}
    optimizer: {schedule: {name: cosine, unit: epoch}}
    train: {augment: {jitter: {brightness: 0.247}}}
    published: {accuracy: 64.48, deviation: 1.32}
