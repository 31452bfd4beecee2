# Buzzega et al. 2020, "Dark Experience for General Continual Learning": Split MNIST, buffer 500.
seeds: 5
dataset: mnist
scenario: {name: split, tasks: 5, setting: class, outputs: all}
model: {name: mlp, hidden: [100, 100], init: xavier}
train: {epochs: 1, batch: 10}
evaluate: {when: final}

compare:
  naive:
    strategy: naive
    optimizer: {name: sgd, lr: 0.03}
  replay:
    strategy: {name: replay, buffer: {size: 500, group_by: none, select: reservoir, update: step}}
    optimizer: {name: sgd, lr: 0.1}
