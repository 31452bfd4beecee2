# The `batch` workload: 128 new and 128 replayed examples a step, and all ten test sets after every task.
dataset: {name: mnist, standardize: true}
scenario: {name: permuted, tasks: 10}
model: {name: mlp, hidden: [256, 256]}
optimizer: {name: sgd, lr: 0.1}
train: {batch: 128}
strategy: replay
