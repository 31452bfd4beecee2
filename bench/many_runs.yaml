# A database of 5,000 runs of 10 tasks, for timing `clrun table` and `clrun report`.
seeds: 50
dataset: {name: synthetic, classes: 10, shape: [8], train: 100, test: 50}
scenario: {name: permuted, tasks: 10}
model: {name: mlp, hidden: [8]}
train: {batch: 20}
grid: {strategy.buffer.size: [10, 20, 30, 40, 50, 60, 70, 80, 90, 100]}
compare:
  replay: {strategy: replay}
  agem: {strategy: agem}
  gem: {strategy: gem}
  icarl: {strategy: icarl}
  der: {strategy: der}
  derpp: {strategy: derpp}
  er_ace: {strategy: er_ace}
  mir: {strategy: mir}
  gdumb: {strategy: {name: gdumb, epochs: 1}}
  balanced replay: {strategy: {name: replay, buffer: {sample: balanced}}}
