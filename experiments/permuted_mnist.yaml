# Ten tasks, each with its own shuffle of MNIST's pixels, learnt in one pass.
dataset: {name: mnist, standardize: true, fallback: mnist_sample}
scenario: {name: permuted, tasks: 10}
model: {name: mlp, hidden: [256, 256]}
optimizer: {name: sgd, lr: 0.1}
train: {epochs: 1, batch: 128}

compare:
  naive: {strategy: naive}
  replay: {strategy: {name: replay, buffer: {size: 2000}}}
  agem: {strategy: {name: agem, buffer: {size: 2000}}}
  icarl: {strategy: {name: icarl, buffer: {size: 2000}}}
