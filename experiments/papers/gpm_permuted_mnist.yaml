# Permuted MNIST with one head and no biases. The paper's bases have 81, 60 and 41 directions after the first task.
published: {source: "Saha et al. 2021, Gradient Projection Memory for Continual Learning"}
dataset: {name: mnist, standardize: true}
scenario: {name: permuted, tasks: 10, examples: 54000}
model: {name: mlp, hidden: [100, 100], bias: false}
optimizer: {name: sgd, lr: 0.01}
train: {epochs: 5, batch: 10}
evaluate: {when: final}

compare:
  gpm:
    strategy: {name: gpm, energy: [0.95, 0.99, 0.99], examples: 300}
    published: {accuracy: 93.91, deviation: 0.16}
