# The `batch` workload with A-GEM.
dataset: {name: mnist, standardize: true}
scenario: {name: permuted, tasks: 10}
model: {name: mlp, hidden: [256, 256]}
optimizer: {name: sgd, lr: 0.1}
train: {batch: 128}
strategy: agem
