# Loss of plasticity: 100 permutations of MNIST, one example at a time. Read from the paper's plot at this width, plain
# SGD's online accuracy is 92.1, 93.3, 92.2, 90.8, 89.7 and 88.1 in the tasks 1, 2, 10, 25, 50 and 100.
# The paper tries its remedies at width 2,000 alone. The first three here have settings from its files, and the others
# clrun's defaults. None is tuned for this width.
published: {source: "Dohare et al. 2024, Loss of Plasticity in Deep Continual Learning"}
dataset: mnist
scenario: {name: permuted, tasks: 100}
model: {name: mlp, hidden: [100, 100, 100], init: he_uniform}
optimizer: {name: sgd, lr: 0.003}
train: {epochs: 1, batch: 1, log_every: 10000}
evaluate: {tasks: none, measure: [dead_units, weight_magnitude, effective_rank]}

compare:
  naive:
    strategy: naive
  continual_backprop:
    strategy: {name: continual_backprop, rate: 0.00001}
  weight_decay:
    strategy: naive
    optimizer: {weight_decay: 0.0001}
  shrink_perturb: # the shrinking of that decay, and noise with a deviation near 0.00001
    strategy: {name: shrink_perturb, shrink: 0.0000003, noise: 0.0001}
  l2_init:
    strategy: l2_init
  redo:
    strategy: {name: redo, examples: 256}
