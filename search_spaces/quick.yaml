# A tuned SE-Transformer ladder, narrowed to fit a laptop. For centred images of one knee, such as the KL set's.
#   kneesearch sweep quick --data PATH
# Cost: about 7 minutes on two cores, on the KL set.
data: {image_size: 64}
model:
  family: se_transformer
  stem_widths: [32, 64]
  width: 96
  projection_stride: 2
  token_grid: 8
  feedforward: 192
  recurrent_units: 32
  dropout: 0.2
preprocess: {joint_crop: true}
train: {epochs: 4, lr: 3e-3, clip_norm: 2, weight_averaging: true, flip_averaging: true}
ablation:
  design: ladder
  components: [se, transformer, bilstm, bigru]
tune:
  trials_per_variant: 3
  reduction_factor: 4
  space:
    train.lr: {log_uniform: [1e-3, 1e-2]}
seeds: [42, 123, 456]
