# The SE-Transformer with all of its parts, from scratch, narrowed so that a CPU can train it for long enough.
#   kneesearch sweep kl-se-transformer --data PATH
# Cost: about 10 minutes on one core, on the KL set. docs/models.md has its scores.
data: {image_size: 96}
model:
  family: se_transformer
  stem_widths: [32, 64]
  width: 96
  projection_stride: 2
  token_grid: 12
  feedforward: 192
  recurrent_units: 32
  dropout: 0.2
preprocess: {joint_crop: true}
train: {epochs: 24, lr: 2e-3, weight_decay: 0.05, clip_norm: 2, loss: ordinal, weight_averaging: true, flip_averaging: true}
ablation: {components: []}
seeds: [42]
report: {metric: qwk, endpoints: [2]}
