# Our best recipe for Kellgren-Lawrence grades on a CPU: one pretrained EfficientNet-B0 on the joint.
#   kneesearch sweep kl-best --data PATH
# Cost: about an hour on one core, on the KL set, and less on more cores. docs/models.md has its scores.
data: {image_size: 224}
model: {family: timm, name: efficientnet_b0.ra_in1k, pretrained: true, dropout: 0.3, arguments: {drop_path_rate: 0.1}}
preprocess: {joint_crop: true}
train:
  epochs: 9
  lr: 1e-3
  weight_decay: 0.05
  loss: ordinal
  weight_averaging: true
  flip_averaging: true
seeds: [42]
report: {metric: qwk, endpoints: [2]}
