"""The names under which a sweep is found in MLflow."""

FORMAT = 2

# Tags
ROLE = "kneesearch.role"
SWEEP = "kneesearch.sweep"
VARIANT = "kneesearch.variant"
KEY = "kneesearch.key"
WHOLE = "kneesearch.whole"
"""A digest of the entry, set last. An entry without it was cut short."""
METRIC = "kneesearch.metric"
COMPONENTS = "kneesearch.components"
FINGERPRINT = "kneesearch.fingerprint"
CONTENT = "kneesearch.content"
"""A digest of a sweep's artifacts, which change as it goes on."""
STATE = "kneesearch.state"
TRIAL = "kneesearch.trial"
EXPERIMENT = "kneesearch.experiment"
"""The name that the spec gave the experiment, by which it is known after a user has renamed it."""

# Artifacts. A report reads `results`, and so never downloads weights.
REPORT = "report/report.html"
RESULTS = "results"
DESCRIPTION = f"{RESULTS}/sweep.json"
SUBGROUPS = f"{RESULTS}/subgroups.csv"
SHORTCUTS = f"{RESULTS}/shortcuts.csv"
RECORD = f"{RESULTS}/record.json"
PREDICTIONS = f"{RESULTS}/predictions.csv"
VALIDATION = f"{RESULTS}/validation.csv"
PICTURES = f"{RESULTS}/pictures"
