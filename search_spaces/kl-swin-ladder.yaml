# The Swin-O-NETS paper's ladder, ViT > Swin > +MHCSA > +fusion > +FELN, on Kellgren-Lawrence grades.
# All are pretrained and tuned. The Swin is the first four blocks of Swin-T.
#   kneesearch sweep kl-swin-ladder --data PATH
# Cost: 20 epochs for each backbone, or about 85 minutes on two slow cores, on the KL set.
# docs/results.md has its results.
data: {image_size: 32}
model: {family: swin_o_nets, pretrained: true, depths: [2, 2], drop_path: 0.05}
preprocess: {joint_crop: true}
train: {epochs: 3, lr: 8e-4, weight_decay: 0.05, clip_norm: 2, loss: ordinal, weight_averaging: true, flip_averaging: true}
ablation:
  design: ladder
  components: [mhcsa, fusion, feln]
  baselines:
    vit: {model: {family: timm, name: vit_tiny_patch16_224.augreg_in21k_ft_in1k, pretrained: true, arguments: {patch_size: 8}}}
tune:
  trials_per_variant: 3
  min_epochs: 1
  space:
    train.lr: {log_uniform: [1e-4, 2e-3]}
seeds: [42, 123, 456, 789]
report:
  metric: qwk
  margin: 0.02
  endpoints: [2]
  contrasts: [[base, vit], [mhcsa, base], [mhcsa+fusion, mhcsa], [full, mhcsa+fusion]]
