# A database of 5,000 runs of 10 tasks, for timing `clrun table` and `clrun report`.
seeds: 50
dataset: {name: synthetic, classes: 10, shape: [8], train: 100, test: 50}
scenario: {name: permuted, tasks: 10}
model: {name: mlp, hidden: [8]}
train: {batch: 20}
grid: {strategy.buffer.size: [100, 110, 120, 130, 140, 150, 160, 170, 180, 190]}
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
