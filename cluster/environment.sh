# Sourced on every node before Ray starts. Sweeps inherit these variables.
export PATH="$HOME/.kneesearch/venv/bin:$PATH"
export KNEESEARCH_TRACKING_URI=http://127.0.0.1:5001
export RAY_AUTH_MODE=token
export RAY_USAGE_STATS_REPORT_URL=http://127.0.0.1:9/ # Ray sends one report even when told to send none.
export RAY_worker_niceness=0
export RAY_worker_maximum_startup_concurrency=64 # Ray warns of four times this many processes, and a slot has six.
export RAY_preload_python_modules=kneesearch.quick_start
export HF_HUB_DISABLE_TELEMETRY=1
ulimit -n "$(ulimit -Hn)"

serve_mlflow() {
  setsid --fork nohup kneesearch cluster mlflow "$KNEESEARCH_HOME" --head </dev/null >>~/.kneesearch/mlflow.log 2>&1
}
