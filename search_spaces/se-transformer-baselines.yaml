# The SE-Transformer against its paper's 2-D baselines, all under the paper's protocol.
#   kneesearch sweep se-transformer-baselines --data PATH
# Cost: 30 runs of 120 epochs at 224 px, and four downloads of pretrained weights. It needs a GPU.
data: {image_size: 224, split: [0.7, 0.1, 0.2]}
model: {family: se_transformer}
preprocess: {standard_proportions: false, standard_tone: false, standard_sharpness: false}
augment: {rotation: true, flip: true, scale: false, translation: false, tone: false, sharpness: false}
train: {epochs: 120, batch_size: 32, optimizer: adam, lr: 1e-3, weight_decay: 1e-3, schedule: constant, warmup: 0}
ablation:
  components: []
  baselines:
    cnn: {model: {family: cnn}}
    # The usual rate for fine-tuning is a tenth of the paper's.
    vgg16: {model: {family: timm, name: vgg16.tv_in1k, pretrained: true}, train.lr: 1e-4}
    vgg19: {model: {family: timm, name: vgg19.tv_in1k, pretrained: true}, train.lr: 1e-4}
    resnet50: {model: {family: timm, name: resnet50.a1_in1k, pretrained: true}, train.lr: 1e-4}
    densenet121: {model: {family: timm, name: densenet121.tv_in1k, pretrained: true}, train.lr: 1e-4}
  ensembles:
    ensemble: [cnn, resnet50, densenet121]
seeds: [42, 123, 456, 789, 1011]
report: {metric: accuracy}
