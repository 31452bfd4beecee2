# Five tasks of two digits each. At test time the network must choose among all digits seen so far.
seeds: 3
dataset: {name: mnist, fallback: mnist_sample}
scenario: {name: split, tasks: 5, setting: class}
model: {name: mlp, hidden: [256, 256]}
optimizer: {name: sgd, lr: 0.1}
train: {epochs: 1, batch: 32}

compare:
  naive: {strategy: naive}
  replay: {strategy: {name: replay, buffer: {size: 500, group_by: class}}}
  agem: {strategy: {name: agem, buffer: {size: 500}}}
  icarl: {strategy: {name: icarl, buffer: {size: 500}}}
  joint: {strategy: joint}
