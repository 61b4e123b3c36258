# The Swin-O-NETS paper's ladder, ViT > Swin > +MHCSA > +fusion > +FELN, under its own protocol. The paper
# has no validation set and no seeds: here a tenth of the images, taken from its 70%, validates.
#   kneesearch sweep swin-o-nets-paper --data PATH
# Cost: 25 runs from 20 trainings of 200 epochs at 224 px. It needs a GPU; --dry-run estimates the time on yours.
data: {image_size: 224, split: [0.6, 0.1, 0.3]}
model: {family: swin_o_nets, attention: replace}
preprocess: {denoise: true, equalize: true, standard_proportions: false, standard_tone: false, standard_sharpness: false}
augment: {tone: false, sharpness: false}
train: {epochs: 200, batch_size: 32, optimizer: adam, lr: 1e-5, weight_decay: 0, schedule: constant, warmup: 0}
ablation:
  design: ladder
  components: [mhcsa, fusion, feln]
  baselines:
    vit: {model: {family: timm, name: vit_small_patch16_224}}
report:
  metric: accuracy
  contrasts: [[base, vit], [mhcsa, base], [mhcsa+fusion, mhcsa], [full, mhcsa+fusion]]
