# The SE-Transformer's ladder and leave-one-out, each variant tuned with the same budget.
#   kneesearch sweep se-transformer-tuned --data PATH
# Cost: 480 trials, of which 40 train for all 60 epochs at 224 px and become the runs. It needs a GPU.
data: {image_size: 224}
model: {family: se_transformer, dropout: 0.3}
train: {epochs: 60, lr: 1e-3, clip_norm: 2, weight_averaging: true}
ablation:
  design: [ladder, leave_one_out]
  components: [se, transformer, bilstm, bigru]
tune:
  trials_per_variant: 12
  space:
    train.lr: {log_uniform: [1e-4, 5e-3]}
    train.weight_decay: {log_uniform: [1e-4, 1e-1]}
    model.dropout: {uniform: [0, 0.5]}
    model.token_grid: {choice: [null, 7]}
    model.depth: {int: [1, 3], when: {transformer: true}}
    model.position_encoding: {choice: [sinusoidal, learned, none], when: {transformer: true}}
