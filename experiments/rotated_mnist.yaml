# Ten tasks, each turning MNIST's digits by its own random angle, learnt in one pass.
seeds: 3
dataset: {name: mnist, fallback: mnist_sample}
scenario: {name: rotated, tasks: 10, max_angle: 180}
model: {name: mlp, hidden: [100, 100]}
optimizer: {name: sgd, lr: 0.1}
train: {epochs: 1, batch: 128}

compare:
  naive: {strategy: naive}
  replay: {strategy: {name: replay, buffer: {size: 2000}}}
  agem: {strategy: {name: agem, buffer: {size: 2000}}}
  joint: {strategy: joint}
