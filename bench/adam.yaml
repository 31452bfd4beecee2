# Split MNIST with Adam: 10,000 steps of 128 new and, after the first task, 128 replayed examples.
dataset: {name: mnist, standardize: all}
scenario: {name: split, tasks: 5, outputs: all}
model: {name: mlp, hidden: [400, 400]}
optimizer: {name: adam, lr: 0.001}
train: {batch: 128, steps: 2000}
strategy: replay
