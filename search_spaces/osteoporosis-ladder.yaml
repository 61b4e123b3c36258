# The SE-Transformer paper's ladder on a few hundred whole films, narrowed for a CPU, beside a pretrained ResNet.
#   kneesearch sweep osteoporosis-ladder --data PATH
# Cost: up to 90 minutes on two cores, for 372 films. docs/results.md has its results.
data: {image_size: 64, folds: 5}
model:
  family: se_transformer
  stem_widths: [32, 64]
  width: 64
  projection_stride: 2
  token_grid: 8
  feedforward: 128
  recurrent_units: 32
  dropout: 0.2
preprocess: {standard_proportions: false} # These films have their original shape. Remove this line for resized films.
train: {epochs: 20, batch_size: 16, lr: 2e-3, weight_decay: 0.05, clip_norm: 2, select: auc, weight_averaging: true, flip_averaging: true}
ablation:
  design: ladder
  components: [se, transformer, bilstm, bigru]
  baselines:
    resnet18: {model: {family: timm, name: resnet18.tv_in1k, pretrained: true}, train.epochs: 8, train.lr: 5e-4}
    original tone: {standard_tone: false, standard_sharpness: false} # Thin bone is darker, and these steps hide that.
seeds: [42, 123, 456]
report: {metric: auc, margin: 0.02}
