# iCaRL on Split MNIST: one pass, 2,000 exemplars, and all five test sets after every task.
dataset: {name: mnist, standardize: all}
scenario: {name: split, tasks: 5}
model: {name: mlp, hidden: [256, 256]}
optimizer: {name: sgd, lr: 0.1}
train: {batch: 128}
strategy: {name: icarl, buffer: {size: 2000}}
