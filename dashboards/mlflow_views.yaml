# The views that `kneesearch ui` saves and links to. Each lists one role's runs, best on validation data first.
# `{metric}` is the sweep's primary metric. The components are added as columns.
Variants:
  role: variant
  metrics: ["test_{metric}", "test_{metric}_sd", "val_selected_{metric}"]
  params: []
Final runs:
  role: run
  metrics: ["test_{metric}", "val_selected_{metric}", train_total_seconds]
  params: [seed, best_epoch]
Tuning trials:
  role: trial
  metrics: ["val_selected_{metric}"]
  params: [train.lr, train.weight_decay]
