# Every subset of the parts of Swin-O-NETS, from pretrained weights, each backbone tuned with the same budget.
#   kneesearch sweep swin-o-nets-tuned --data PATH
# Cost: 240 trials, of which 20 train for all 27 epochs at 224 px and give the 40 runs. It needs a GPU.
data: {image_size: 224}
model: {family: swin_o_nets, pretrained: true}
train: {epochs: 27, lr: 1e-4, weight_decay: 0.05, clip_norm: 5, weight_averaging: true}
ablation:
  design: factorial
  components: [mhcsa, fusion, feln]
tune:
  trials_per_variant: 12
  space:
    train.lr: {log_uniform: [1e-5, 5e-4]}
    train.weight_decay: {log_uniform: [1e-3, 2e-1]}
    model.drop_path: {uniform: [0, 0.3]}
    augment.max_degrees: {uniform: [0, 20]}
