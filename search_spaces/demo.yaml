# A whole study on synthetic knee phantoms: a ladder of three variants, five seeds, tuning and a report.
#   kneesearch sweep demo
# Needs no data, GPU or network. Cost: about two minutes on two cores.
#
# Moderate and severe phantoms differ only in whether a bright spot lies above or below the joint. Only the
# transformer knows positions, so it should help. Squeeze-and-excitation (se) should then add nothing.
name: demo
data:
  path: "phantoms:450:spots"
  image_size: 48
  split: [0.45, 0.15, 0.4]
  find_knees: false # The spots lie beside the knee, so a crop would lose them.
model:
  family: se_transformer
  bilstm: false
  bigru: false
  stem_widths: [8, 16]
  width: 32
  feedforward: 64
  token_grid: 2
  dense_units: 32
  dropout: 0.1
# The phantoms all look alike, so they need none of the steps for another hospital.
preprocess: {standard_tone: false, standard_sharpness: false}
augment: {tone: false, sharpness: false}
train: {epochs: 10, batch_size: 16, lr: 5e-3}
ablation:
  design: ladder
  components: [transformer, se]
tune:
  trials_per_variant: 3
  min_epochs: 3
  space:
    train.lr: {log_uniform: [1e-3, 2e-2]}
    train.weight_decay: {log_uniform: [1e-3, 1e-1]}
seeds: [1, 2, 3, 4, 5]
report: {metric: qwk, margin: 0.05, subgroups: [side]}
