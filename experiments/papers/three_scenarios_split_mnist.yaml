# Split MNIST with the softmax over the classes seen so far.
published: {source: "van de Ven and Tolias 2019, Three Scenarios for Continual Learning"}
seeds: 5
dataset: mnist
scenario: {name: split, tasks: 5, order: shuffled, setting: class, outputs: seen}
model: {name: mlp, hidden: [400, 400]}
optimizer: {name: adam, lr: 0.001}
train: {steps: 2000, batch: 128}
evaluate: {when: final}

compare:
  cumulative:
    strategy: cumulative
    published: {accuracy: 97.93}
  icarl:
    strategy: {name: icarl, temperature: 2, buffer: {size: 2000}}
    published: {accuracy: 94.57}
  dgr:
    strategy: {name: dgr, latent: 100, optimizer: {lr: 0.001}}
    published: {accuracy: 90.79}
  si (task):
    scenario: {setting: task}
    strategy: {name: si, c: 50, xi: 0.1}
    published: {accuracy: 99.09}
