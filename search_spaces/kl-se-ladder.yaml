# The SE-Transformer paper's ladder on Kellgren-Lawrence grades, tuned and narrowed for a CPU.
#   kneesearch sweep kl-se-ladder --data PATH
# Cost: 44 epochs for each variant, or about an hour on two slow cores, on the KL set.
# docs/results.md has its results.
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
train: {epochs: 9, lr: 3e-3, weight_decay: 0.05, clip_norm: 2, loss: ordinal, weight_averaging: true, flip_averaging: true}
ablation:
  design: ladder
  components: [se, transformer, bilstm, bigru]
tune:
  trials_per_variant: 3
  min_epochs: 1
  space:
    train.lr: {log_uniform: [5e-4, 1e-2]}
seeds: [42, 123, 456, 789]
report: {metric: qwk, margin: 0.02, endpoints: [2]}
