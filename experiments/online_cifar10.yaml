# Split CIFAR-10 in one pass of small batches, with the reduced ResNet-18 and a buffer of 1,000.
seeds: 3
dataset: {name: cifar10, standardize: all}
scenario: {name: split, tasks: 5, setting: class}
model: {name: resnet18, width: 20}
optimizer: {name: sgd, lr: 0.1}
train: {epochs: 1, batch: 10, augment: {crop: 4, flip: true}}
evaluate: {tasks: seen}

compare:
  naive: {strategy: naive}
  replay: {strategy: {name: replay, buffer: {size: 1000, group_by: none, select: reservoir, update: step}}}
  er_ace: {strategy: {name: er_ace, buffer: {size: 1000}}}
  derpp: {strategy: {name: derpp, buffer: {size: 1000}}, optimizer: {lr: 0.03}}
