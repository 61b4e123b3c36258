# The full SE-Transformer from scratch, at a size that a CPU can train.
#   kneesearch sweep kl-se-transformer --data PATH
# Cost: COST
data: {image_size: 128}
model: {family: se_transformer, projection_stride: 2, dropout: 0.2}
preprocess: {joint_crop: true}
train: {epochs: 16, lr: 1.5e-3, weight_decay: 0.05, clip_norm: 2, loss: ordinal, weight_averaging: true, flip_averaging: true}
ablation: {components: []}
seeds: [42]
report: {metric: qwk, endpoints: [2]}
