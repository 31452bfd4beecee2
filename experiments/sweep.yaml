# A whole results table: nine methods, two buffer sizes and five seeds on Split MNIST, in one pass of small
# batches. Each method's learning rate is chosen, for each size, on a tenth of the training data.
seeds: 5
dataset: {name: mnist, fallback: mnist_sample}
scenario: {name: split, tasks: 5, setting: class}
model: {name: mlp, hidden: [100, 100]}
optimizer: sgd
train: {epochs: 1, batch: 32}

grid: {strategy.buffer.size: [200, 500]}
tune: {optimizer.lr: [0.01, 0.03, 0.1]}

compare:
  replay: {strategy: replay}
  agem: {strategy: agem}
  gem: {strategy: gem}
  icarl: {strategy: icarl}
  der: {strategy: der}
  derpp: {strategy: derpp}
  er_ace: {strategy: er_ace}
  mir: {strategy: mir}
  gdumb: {strategy: gdumb}
