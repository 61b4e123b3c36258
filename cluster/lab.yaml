# A kneesearch cluster on a lab's own Linux machines. Each needs sshd, rsync and the same Python, 3.11 or later.
# Fill in the addresses and the login. Then, from the checkout's top folder:
#   ray up cluster/lab.yaml --disable-usage-stats
#   ray attach cluster/lab.yaml -p 8265 -p 5001         the tunnel to Ray and MLflow
cluster_name: kneesearch-lab

provider:
  type: local
  head_ip: HEAD_ADDRESS
  worker_ips: [WORKER_ADDRESS]

auth:
  ssh_user: YOUR_LOGIN
  ssh_private_key: ~/.ssh/kneesearch  # Ray copies it to the head, so make one for this cluster alone.

file_mounts:
  ~/.kneesearch/source/kneesearch: kneesearch
  ~/.kneesearch/source/search_spaces: search_spaces
  ~/.kneesearch/source/dashboards: dashboards
  ~/.kneesearch/source/cluster: cluster
  ~/.kneesearch/source/pyproject.toml: pyproject.toml
  ~/.kneesearch/source/README.md: README.md
rsync_exclude: ["**/__pycache__"]

setup_commands:
  - bash ~/.kneesearch/source/cluster/install.sh

# With version 2 of Ray's autoscaler, the local provider's workers never join.
head_start_ray_commands:
  - ray stop
  - >-
    export KNEESEARCH_HOME=~ RAY_enable_autoscaler_v2=0 && source ~/.kneesearch/source/cluster/environment.sh &&
    serve_mlflow && ray start --head --port=6379 --dashboard-host=127.0.0.1 --disable-usage-stats
    --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - source ~/.kneesearch/source/cluster/environment.sh && ray start --address=$RAY_HEAD_IP:6379 --disable-usage-stats
