# A small SE-Transformer with and without the steps that carry a model to another hospital. Follow it with `evaluate`.
#   kneesearch sweep kl-across-sites --data PATH
# Cost: 15 to 25 minutes on two cores, on the KL set. docs/results.md has its results.
data: {image_size: 64}
model:
  family: se_transformer
  stem_widths: [32, 64]
  width: 64
  token_grid: 8
  feedforward: 128
  recurrent_units: 32
  dropout: 0.2
preprocess: {joint_crop: true}
train: {epochs: 10, lr: 3e-3, weight_decay: 0.05, clip_norm: 2, loss: ordinal, weight_averaging: true, flip_averaging: true}
ablation:
  variants:
    original images: {standard_proportions: false, standard_tone: false, standard_sharpness: false, tone: false, sharpness: false}
    standardised images: {}
seeds: [42, 123, 456]
report: {metric: qwk, margin: 0.01, hypothesis: non_inferiority, endpoints: [2]}
