# Buzzega et al. 2020, "Dark Experience for General Continual Learning": Permuted MNIST, buffer 500.
seeds: 5
dataset: mnist
scenario: {name: permuted, tasks: 20, outputs: all}
model: {name: mlp, hidden: [100, 100], init: xavier}
train: {epochs: 1, batch: 128}
evaluate: {when: final}

compare:
  naive:
    strategy: naive
    optimizer: {name: sgd, lr: 0.2}
  replay:
    strategy: {name: replay, buffer: {size: 500, group_by: none, select: reservoir, update: step}}
    optimizer: {name: sgd, lr: 0.2}
  agem:
    strategy: {name: agem, buffer: {size: 500, group_by: task, quota: fixed}}
    optimizer: {name: sgd, lr: 0.1}
