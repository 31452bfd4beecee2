# The strategies that store no examples, on Permuted MNIST with a head for each task.
seeds: 3
dataset: {name: mnist, fallback: mnist_sample}
scenario: {name: permuted, tasks: 5, setting: task}
model: {name: mlp, hidden: [100, 100]}
optimizer: {name: sgd, lr: 0.1}
train: {epochs: 1, batch: 32}

compare:
  naive: {strategy: naive}
  ewc: {strategy: ewc}
  online ewc: {strategy: {name: ewc, online: true}}
  si: {strategy: si}
  mas: {strategy: mas}
  rwalk: {strategy: rwalk}
  lwf: {strategy: lwf}
  packnet: {strategy: packnet}
