# The SE-Transformer paper's ladder under its own protocol, but split by patient.
#   kneesearch sweep se-transformer-paper --data PATH
# Cost: 25 runs of 120 epochs at 224 px. It needs a GPU; --dry-run estimates the time on yours.
data: {image_size: 224, split: [0.7, 0.1, 0.2]}
model: {family: se_transformer}
preprocess: {standard_proportions: false, standard_tone: false, standard_sharpness: false}
augment: {rotation: true, flip: true, scale: false, translation: false, tone: false, sharpness: false}
train: {epochs: 120, batch_size: 32, optimizer: adam, lr: 1e-3, weight_decay: 1e-3, schedule: constant, warmup: 0}
ablation:
  design: ladder
  components: [se, transformer, bilstm, bigru]
seeds: [42, 123, 456, 789, 1011]
report: {metric: accuracy}
