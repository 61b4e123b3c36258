# Controls for the verdicts, on real training. `shuffled` should be called worse. `twin` differs from `original`
# only in its random streams, and should not be.
#   kneesearch sweep benchmarks/controls.yaml --data PATH --out DIR
#   kneesearch sweep benchmarks/controls.yaml --data PATH --out DIR2 --set tune=null
data: {image_size: 48}
model: {family: cnn, widths: [16, 32, 64]}
preprocess: {joint_crop: true}
train: {epochs: 3, lr: 5e-3}
ablation:
  variants:
    original: {}
    twin: {train.stream: 1}
    shuffled: {train.shuffle_labels: true}
tune:
  trials_per_variant: 4
  space:
    train.lr: {log_uniform: [1e-3, 3e-2]}
report: {metric: qwk}
