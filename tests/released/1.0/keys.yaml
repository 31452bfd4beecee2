# keys.csv has the keys that release 1.0.0 gave these runs. A method whose label starts with "new" has other results
# since, and so another key. All others keep theirs.
dataset: mnist_sample
scenario: {name: split, tasks: 2, examples: 16}
model: {name: mlp, hidden: [4]}
optimizer: {name: sgd, lr: 0.05}
train: {batch: 8}
evaluate: {when: final}
strategy: naive

compare:
  plain: {}
  small task: {train: {batch: 64}}
  steps: {train: {batch: 5, steps: 4}}
  new short batch: {train: {batch: 5}}
  momentum: {optimizer: {momentum: 0.9, nesterov: true, clip: 1, schedule: cosine}}
  adamw: {optimizer: {name: adamw, schedule: step}}
  permuted: {scenario: {name: permuted, tasks: 2}, dataset: {standardize: true}, train: {steps: 2}}
  rotated: {scenario: {name: rotated, tasks: 2, examples: 16}}
  instances: {scenario: {name: instances, tasks: 2, examples: 16}}
  new standardised: {dataset: {standardize: true}}
  resnet: {model: {name: resnet18, width: 1}, train: {augment: {crop: 1}}}
  new enlarged: {model: {resize: 30}}
  new shrunk: {model: {resize: 7}}
  enlarged floats: {model: {resize: 30}, dataset: {standardize: all}}
  the joint: {strategy: joint}
  the cumulative: {strategy: cumulative}
  the replay: {strategy: replay, train: {epochs: 2}}
  the agem: {strategy: agem}
  the gem: {strategy: gem}
  the lwf: {strategy: lwf}
  the er_ace: {strategy: er_ace, train: {epochs: 2}}
  the dgr: {strategy: {name: dgr, latent: 2}}
  the packnet: {strategy: packnet, scenario: {setting: task}}
  the ncm: {strategy: ncm, evaluate: {every: 1}}
  ncm with a short batch: {strategy: ncm, train: {batch: 5}}
  new bic with a scarce class:
    {strategy: {name: bic, fit_steps: 2}, train: {steps: 2}, scenario: {examples: none, imbalance: 100}}
  the icarl: {strategy: icarl, train: {steps: 2}}
  new icarl in mid-task: {strategy: icarl, train: {steps: 2}, evaluate: {every: 1}}
  new bic: {strategy: {name: bic, fit_steps: 2}, train: {steps: 2}}
  the der: {strategy: der, scenario: {outputs: all}}
  new der with epochs: {strategy: der, scenario: {outputs: all}, train: {epochs: 2}}
  new derpp with unseen outputs: {strategy: derpp}
  ewc with adam: {strategy: ewc, optimizer: {name: adam}}
  mas with adam: {strategy: mas, optimizer: {name: adam}}
  new ewc: {strategy: {name: ewc, lambda: 1e5}}
  new si: {strategy: si}
  new rwalk: {strategy: rwalk}
  new mir: {strategy: mir}
  new wa: {strategy: wa}
  shrinking wa: {strategy: {name: wa, shrink_only: true}}
  new slda: {strategy: slda, model: {freeze: all}}
  slda with its shrinkage: {strategy: {name: slda, shrinkage: 0.0001}, model: {freeze: all}}
  new ranpac: {strategy: {name: ranpac, width: 8}}
  ranpac with its ridge: {strategy: {name: ranpac, width: 8, ridge: 0.001}}
