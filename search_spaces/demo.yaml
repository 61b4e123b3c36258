# A whole study on synthetic knee phantoms: tuning, a ladder of three variants, three seeds and a report.
#   kneesearch sweep demo
# Needs no data, GPU or network. Cost: about a minute on two cores.
name: demo
data: {path: "phantoms:240", image_size: 48}
model:
  family: se_transformer
  bilstm: false
  bigru: false
  stem_widths: [16, 32]
  width: 48
  feedforward: 96
  token_grid: 6
  dense_units: 48
  dropout: 0.1
train: {epochs: 9, batch_size: 16, lr: 3e-3}
ablation:
  design: ladder
  components: [se, transformer]
tune:
  trials_per_variant: 4
  min_epochs: 3
  space:
    train.lr: {log_uniform: [5e-4, 1e-2]}
    train.weight_decay: {log_uniform: [1e-3, 1e-1]}
seeds: [1, 2, 3]
report: {metric: macro_f1, subgroups: [side]}
