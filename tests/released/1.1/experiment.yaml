# Every strategy, scenario and objective. In results.db the seed 0 has finished, and the seed 1 was interrupted.
modules: [stopper.c, inside.c, mixer.c]
seeds: 2
dataset: {name: csv, path: data.csv, shape: [3, 3], pixels: true, standardize: true}
scenario: {name: split, tasks: 3}
model: {name: mlp, hidden: [5]}
optimizer: {name: sgd, lr: 0.05}
train: {batch: 4, log_every: 5, keep_weights: true}
evaluate: {tasks: seen}
strategy: stopper

compare:
  naive: {strategy: [stopper, naive]}
  joint: {strategy: [stopper, joint]}
  cumulative: {strategy: [stopper, cumulative]}
  ewc: {strategy: [stopper, ewc]}
  si: {strategy: [stopper, si]}
  mas: {strategy: [stopper, mas]}
  lwf: {strategy: [stopper, lwf]}
  ncm: {strategy: [stopper, ncm]}
  slda: {strategy: [stopper, slda]}
  simplecil: {strategy: [stopper, simplecil]}
  fecam: {strategy: [stopper, fecam]}
  shrink_perturb: {strategy: [stopper, shrink_perturb]}
  l2_init: {strategy: [stopper, l2_init]}
  upgd: {strategy: [stopper, upgd]}
  replay: {strategy: [stopper, {name: replay, buffer: {size: 12}}]}
  agem: {strategy: [stopper, {name: agem, buffer: {size: 12}}]}
  gem: {strategy: [stopper, {name: gem, buffer: {size: 12}}]}
  icarl: {strategy: [stopper, {name: icarl, buffer: {size: 12}}]}
  der: {strategy: [stopper, {name: der, buffer: {size: 12}}]}
  derpp: {strategy: [stopper, {name: derpp, buffer: {size: 12}}]}
  er_ace: {strategy: [stopper, {name: er_ace, buffer: {size: 12}}]}
  mir: {strategy: [stopper, {name: mir, buffer: {size: 12}}]}
  wa: {strategy: [stopper, {name: wa, buffer: {size: 12}}]}
  cls_er: {strategy: [stopper, {name: cls_er, buffer: {size: 12}}]}
  lucir: {strategy: [stopper, {name: lucir, buffer: {size: 12}}]}
  rwalk: {strategy: [stopper, {name: rwalk, interval: 2}]}
  gdumb: {strategy: [stopper, {name: gdumb, buffer: {size: 24}, epochs: 3}]}
  bic: {strategy: [stopper, {name: bic, buffer: {size: 12}, held_out: {size: 6}, fit_steps: 5}]}
  dgr: {strategy: [stopper, {name: dgr, hidden: [4], latent: 2}]}
  ranpac: {strategy: [stopper, {name: ranpac, width: 12}]}
  gpm: {strategy: [stopper, {name: gpm, examples: 12}]}
  la_maml: {strategy: [stopper, {name: la_maml, buffer: {size: 12}, inner_steps: 2}]}
  cope: {strategy: [stopper, {name: cope, buffer: {size: 12}, width: 4, temperature: 0.5}]}
  scr: {strategy: [stopper, {name: scr, buffer: {size: 12}, batch: 6, width: 4}]}
  der_expand: {strategy: [stopper, {name: der_expand, buffer: {size: 12}, steps: 4}]}
  continual_backprop: {strategy: [stopper, {name: continual_backprop, rate: 0.05, maturity: 2}]}
  redo: {strategy: [stopper, {name: redo, period: 3, threshold: 0.5}]}
  slca: {strategy: [stopper, {name: slca, samples: 8, epochs: 1}]}
  lora: {strategy: [stopper, {name: lora, rank: 2}]}
  packnet: {strategy: [stopper, packnet], scenario: {setting: task}}
  xdg: {strategy: [stopper, xdg], scenario: {setting: task}}
  hat: {strategy: [stopper, hat], scenario: {setting: task}}
  pnn: {strategy: [stopper, pnn], scenario: {setting: task}}
  podnet:
    model: {name: convnet, layers: [conv: {filters: 3, kernel: 2}, tanh]}
    strategy: [stopper, {name: podnet, buffer: {size: 12}, proxies: 2, sites: "*.end"}]
  resnet: {model: {name: resnet18, width: 1, freeze: all}}
  vit: {model: &vit {name: vit, resize: 4, patch: 2, width: 4, hidden: 4, depth: 2, heads: 2}}
  l2p: {model: *vit, strategy: [stopper, {name: l2p, pool: 4, length: 2, top: 2}]}
  dualprompt:
    model: *vit
    strategy: [stopper, {name: dualprompt, general_blocks: 1, expert_blocks: 1, length: 2}]
  coda_prompt: {model: *vit, strategy: [stopper, {name: coda_prompt, components: 3, length: 2, blocks: 1}]}
  adapter: {model: *vit, strategy: [stopper, {name: adapter, width: 2}]}
  aper: {model: *vit, train: {epochs: 2}, strategy: [stopper, {name: aper, width: 2}]}
  ease: {model: *vit, strategy: [stopper, {name: ease, width: 2}]}
  inflora: {model: *vit, strategy: [stopper, {name: inflora, rank: 1}]}
  adapted ranpac: {model: *vit, strategy: [stopper, {name: ranpac, width: 12, adapter: true, bottleneck: 2}]}
  gss: {strategy: [stopper, {name: replay, buffer: {size: 12, group_by: none, select: gss, update: step}}]}
  inside:
    strategy: [stopper, {name: inside, buffer: {select: {name: by_loss, easy: false}}}]
    evaluate: {every: 4}
  mixer: {model: mixer}
  permuted: {scenario: {name: permuted, tasks: 2, examples: 24}, optimizer: {name: adam, schedule: cosine}}
  rotated: {scenario: {name: rotated, tasks: 2, examples: 24}, optimizer: {name: adamw, warmup: 2}}
  instances: {scenario: {name: instances, tasks: 3}, optimizer: {momentum: 0.5, rates: {body: 0.5}}}
  given: {scenario: given, model: {dropout: 0.2, head: cosine, cosine_scale: 2}, evaluate: {tasks: all}}
  untidy: {scenario: {recur: 0.3, imbalance: 2, label_noise: 0.1, blur: 0.5}}
  online: {evaluate: {tasks: none, measure: [dead_units, weight_magnitude, effective_rank]}}
  patient: {train: {epochs: 3, patience: 1, held_out: 0.25, first: {epochs: 1}}}
  tuned: {tune: {optimizer.lr: [0.1, 0]}, validation: {fraction: 0.25, tasks: 1}}
  periods:
    dataset: &table
      {path: table.csv, shape: none, pixels: none, time: sold, label: kind, inputs: [size, age, town], missing: mean}
    scenario: periods
  regression: {dataset: {<<: *table, label: price, objective: regression}, scenario: periods}
  multi_label: {dataset: {<<: *table, label: tags, objective: multi_label}, scenario: periods}
  convnet:
    model:
      name: convnet
      layers:
        - conv: {filters: 2, padding: 1}
        - batch_norm
        - residual: {layers: [conv: {kernel: 1}, layer_norm, gelu]}
        - average_pool
    train: {augment: {crop: 1, flip: true, resized_crop: [0.5, 1]}}
