# The views that `kneesearch ui` saves and links to. These words stand for the names that each sweep has:
#   {metric}      its primary metric
#   {select}      the validation metric that chooses epochs and trials
#   {component}   each component
#   {tuned}       each tuned setting
# `best_first` is the metric by which a table is sorted. It is always one of validation data.
Variants:
  roles: [variant]
  best_first: "{metric}"
  metrics: ["test_{metric}", "test_{metric}_sd", "val_selected_{metric}"]
  params: ["{component}"]
Final runs:
  roles: [run]
  best_first: "{metric}"
  metrics: ["test_{metric}", "val_selected_{metric}"]
  params: ["{component}", "{tuned}", best_epoch]
Tuning trials:
  roles: [trial]
  best_first: "{select}"
  metrics: ["val_selected_{select}", val_first_pause_loss, epochs_trained]
  params: ["{tuned}", "{component}"]
  tags: [kneesearch.state]
Learning curves:
  roles: [trial, run]
  charts: [train_loss, val_loss, "val_{select}"]
