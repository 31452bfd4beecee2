# The `online` workload: a smaller network, and 10 new and 10 replayed examples a step.
dataset: {name: mnist, standardize: true}
scenario: {name: permuted, tasks: 10}
model: {name: mlp, hidden: [100, 100]}
optimizer: {name: sgd, lr: 0.01}
train: {batch: 10}
strategy: replay
