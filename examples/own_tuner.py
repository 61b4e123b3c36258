"""Your own Tuner chooses the settings. kneesearch logs its trials, then does the final runs and the statistics."""

from ray import tune
from ray.tune.schedulers import ASHAScheduler

import kneesearch
import kneesearch.tune

spec = kneesearch.load_spec("demo", data="phantoms:60", overrides={"ablation.components": ["se"], "train.epochs": 4})
space = kneesearch.tune.param_space(spec) | {"train.lr": tune.loguniform(1e-3, 1e-2)}
results = tune.Tuner(
    kneesearch.tune.trainable(spec),
    param_space=space,
    tune_config=tune.TuneConfig(
        metric="val_macro_f1", mode="max", num_samples=2, scheduler=ASHAScheduler(grace_period=2), reuse_actors=True
    ),
    run_config=tune.RunConfig(callbacks=[kneesearch.tune.MLflowCallback(spec, "sweeps/own-tuner")], verbose=0),
).fit()
print(results.get_best_result().config)

print(kneesearch.tune.final_runs(spec, "sweeps/own-tuner").contrasts)
