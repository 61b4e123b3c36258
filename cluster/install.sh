# Installs the checkout that `ray up` has copied to this node.
set -euo pipefail
cd ~/.kneesearch
python3 -m venv venv
venv/bin/pip install --quiet --constraint source/cluster/constraints.txt ./source

# `ray up`, `ray down` and the autoscaler look for `ray` in a login shell.
line='export PATH="$PATH:$HOME/.kneesearch/venv/bin"'
grep -qsxF "$line" ~/.bashrc || printf '\n%s\n' "$line" >>~/.bashrc
