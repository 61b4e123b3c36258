# Swin-O-NETS with all of its parts, on the first six blocks of a pretrained Swin-T, which a CPU can train.
#   kneesearch sweep kl-swin-o-nets --data PATH
# Cost: about 50 minutes on one core, on the KL set. docs/models.md has its scores.
data: {image_size: 112}
model: {family: swin_o_nets, pretrained: true, depths: [2, 2, 2], drop_path: 0.05}
preprocess: {joint_crop: true}
train: {epochs: 4, lr: 3e-4, weight_decay: 0.05, clip_norm: 5, loss: ordinal, weight_averaging: true, flip_averaging: true}
ablation: {components: []}
seeds: [42]
report: {metric: qwk, endpoints: [2]}
