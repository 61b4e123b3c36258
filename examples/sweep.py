"""A whole study from Python, and its best model on a new image."""

import numpy as np

import kneesearch

result = kneesearch.sweep("demo", out="sweeps/example", overrides={"data.path": "phantoms:60", "tune": None})
print(result.contrasts[["variant", "reference", "difference", "ci_low", "ci_high", "verdict"]])
print(result.runs.groupby("variant").test_macro_f1.mean())
print(result.report)

# An image is a path, the content of a file, or an array. This one stands in for a radiograph.
print(result.best_model.predict(np.random.default_rng(0).integers(256, size=(300, 300), dtype=np.uint8)))
