# The strategies of the class setting on Split MNIST: one pass, and a buffer of 500 where there is one.
seeds: 3
dataset: {name: mnist, fallback: mnist_sample}
scenario: {name: split, tasks: 5, setting: class}
model: {name: mlp, hidden: [100, 100]}
optimizer: {name: sgd, lr: 0.1}
train: {epochs: 1, batch: 32}

compare:
  naive: {strategy: naive}
  cumulative: {strategy: cumulative}
  replay: {strategy: {name: replay, buffer: {size: 500}}}
  er_ace: {strategy: {name: er_ace, buffer: {size: 500}}}
  mir: {strategy: {name: mir, buffer: {size: 500}}}
  gdumb: {strategy: {name: gdumb, buffer: {size: 500}}}
  bic: {strategy: {name: bic, buffer: {size: 450}, held_out: {size: 50}}}
  wa: {strategy: {name: wa, buffer: {size: 500}}}
  ncm: {strategy: ncm}
  slda: {strategy: slda}
  ranpac: {strategy: ranpac, train: {batch: 512}}
