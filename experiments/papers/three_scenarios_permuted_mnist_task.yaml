# Permuted MNIST padded to 32 x 32, in the task setting.
published: {source: "van de Ven and Tolias 2019, Three Scenarios for Continual Learning"}
dataset: {name: mnist, pad: 2}
scenario: {name: permuted, tasks: 10, setting: task}
model: {name: mlp, hidden: [1000, 1000]}
optimizer: {name: adam, lr: 0.0001}
train: {steps: 5000, batch: 128}
evaluate: {when: final}

compare:
  # Their code gates a unit before it adds the bias.
  xdg: {strategy: {name: xdg, share: 0.55, spare_bias: true}, published: {accuracy: 91.40, deviation: 1.0}}
