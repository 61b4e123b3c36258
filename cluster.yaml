# A kneesearch cluster on AWS. From this folder:
#   kneesearch cluster init --allow YOUR_ADDRESS/32     fills in every value that says "unset"
#   ray up cluster.yaml --disable-usage-stats
#   ray attach cluster.yaml -p 8265 -p 5001             the tunnel to Ray and MLflow
# docs/clusters.md has the rest. For a lab's own machines, see cluster/lab.yaml.
cluster_name: kneesearch
max_workers: 8
upscaling_speed: 8
idle_timeout_minutes: 3

provider:
  type: aws
  region: us-east-1
  cache_stopped_nodes: false  # Terminate nodes, so that no disk with images stays behind.

auth:
  ssh_user: ubuntu

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0}  # It drives sweeps and serves MLflow, and trains nothing.
    node_config:
      InstanceType: r6i.xlarge # 32 GB, since each slot needs about 1.2 GB on the head.
      ImageId: unset
      IamInstanceProfile: {Arn: unset}
      SecurityGroupIds: [unset]
      MetadataOptions: {HttpTokens: required}
      BlockDeviceMappings:
        - DeviceName: /dev/sda1
          Ebs: {VolumeSize: 300, VolumeType: gp3, Encrypted: true, DeleteOnTermination: true}
  gpu:
    min_workers: 0
    max_workers: 8
    resources: {}
    node_config:
      InstanceType: g5.xlarge
      InstanceMarketOptions: {MarketType: spot}
      ImageId: unset
      IamInstanceProfile: {Arn: unset}
      SecurityGroupIds: [unset]
      MetadataOptions: {HttpTokens: required}
      BlockDeviceMappings:
        - DeviceName: /dev/sda1
          Ebs: {VolumeSize: 150, VolumeType: gp3, Encrypted: true, DeleteOnTermination: true}

# Named one by one, so that no sweep folder or data set in the checkout is sent along.
file_mounts:
  ~/.kneesearch/source/kneesearch: kneesearch
  ~/.kneesearch/source/search_spaces: search_spaces
  ~/.kneesearch/source/dashboards: dashboards
  ~/.kneesearch/source/cluster: cluster
  ~/.kneesearch/source/pyproject.toml: pyproject.toml
  ~/.kneesearch/source/README.md: README.md
rsync_exclude: ["**/__pycache__"]

setup_commands:
  - sudo cloud-init status --wait || true
  - sudo apt-get update -qq && sudo apt-get -o DPkg::Lock::Timeout=600 install -y -qq python3-venv
  - bash ~/.kneesearch/source/cluster/install.sh
head_setup_commands: []
worker_setup_commands: []

head_start_ray_commands:
  - ray stop
  - >-
    export KNEESEARCH_HOME=s3://unset && source ~/.kneesearch/source/cluster/environment.sh && serve_mlflow &&
    ray start --head --port=6379 --dashboard-host=127.0.0.1 --disable-usage-stats
    --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - source ~/.kneesearch/source/cluster/environment.sh && ray start --address=$RAY_HEAD_IP:6379 --disable-usage-stats
