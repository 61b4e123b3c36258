# Swin-O-NETS against its paper's baselines, all from pretrained weights and under the paper's protocol.
#   kneesearch sweep swin-o-nets-baselines --data PATH
# Cost: 35 runs of 200 epochs at 224 px, and five downloads of pretrained weights. It needs a GPU.
data: {image_size: 224, split: [0.6, 0.1, 0.3]}
model: {family: swin_o_nets, pretrained: true}
preprocess: {denoise: true, equalize: true, standard_proportions: false, standard_tone: false, standard_sharpness: false}
augment: {tone: false, sharpness: false}
train: {epochs: 200, batch_size: 32, optimizer: adam, lr: 1e-5, weight_decay: 0, schedule: constant, warmup: 0}
ablation:
  components: []
  baselines:
    cnn: {model: {family: cnn}}
    vgg19: {model: {family: timm, name: vgg19.tv_in1k, pretrained: true}}
    resnet34: {model: {family: timm, name: resnet34.a1_in1k, pretrained: true}}
    resnet34_cbam: {model: {family: resnet_cbam, name: resnet34.a1_in1k, pretrained: true}}
    densenet121: {model: {family: timm, name: densenet121.tv_in1k, pretrained: true}}
    vit: {model: {family: timm, name: vit_small_patch16_224.augreg_in21k_ft_in1k, pretrained: true}}
report: {metric: accuracy}
