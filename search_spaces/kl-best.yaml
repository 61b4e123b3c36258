# Our best recipe for Kellgren-Lawrence grades on a CPU: one pretrained EfficientNet-B0 on the joint.
#   kneesearch sweep kl-best --data PATH
# Cost: up to an hour and a half on two cores, on the KL set. docs/results.md has its scores.
# Afterwards, `--set report.metric=accuracy` fits the decision rule for accuracy, and trains nothing again.
data: {image_size: 224}
model: {family: timm, name: efficientnet_b0.ra_in1k, pretrained: true, dropout: 0.3, arguments: {drop_path_rate: 0.1}}
preprocess: {joint_crop: true}
train:
  epochs: 9
  lr: 1e-3
  weight_decay: 0.05
  loss: ordinal
  select: qwk
  weight_averaging: true
  flip_averaging: true
seeds: [42]
report: {metric: qwk, endpoints: [2]}
