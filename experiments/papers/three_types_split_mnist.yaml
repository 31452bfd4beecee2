# Split MNIST with the softmax over all classes. The paper gives standard errors over 20 seeds; the deviations
# here are converted from those.
published: {source: "van de Ven, Tuytelaars and Tolias 2022, Three Types of Incremental Learning"}
seeds: 5
dataset: mnist
scenario: {name: split, tasks: 5, order: shuffled, setting: class, outputs: all}
model: {name: mlp, hidden: [400, 400]}
optimizer: {name: adam, lr: 0.001}
train: {steps: 2000, batch: 128}
evaluate: {when: final}

compare:
  naive:
    strategy: naive
    published: {accuracy: 19.89, deviation: 0.09}
  joint:
    strategy: joint
    published: {accuracy: 98.17, deviation: 0.18}
  replay:
    strategy: {name: replay, weight: by_task, buffer: {size: 1000, group_by: class, quota: fixed}}
    published: {accuracy: 88.79, deviation: 0.89}
  naive (task):
    scenario: {setting: task}
    strategy: naive
    published: {accuracy: 84.32, deviation: 4.4}
  ewc (task):
    scenario: {setting: task}
    strategy: {name: ewc, lambda: 1e5, fisher: exact}
    published: {accuracy: 99.06, deviation: 0.67}
  lwf (task):
    scenario: {setting: task}
    strategy: {name: lwf, alpha: 1}
    published: {accuracy: 99.60, deviation: 0.13}
