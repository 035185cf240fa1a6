#!/usr/bin/env bash
# Installs the OpenClaw release that this suite was written against into a scratch folder (about 900 MB).
set -euo pipefail

release=2026.9.6
folder=${1:?usage: install.sh FOLDER}
mkdir -p "$folder/bin"
folder=$(cd "$folder" && pwd)

recent_node() {
  "$1" -e 'const [a, b] = process.versions.node.split(".").map(Number); process.exit(a * 1000 + b >= 24016 ? 0 : 1)' 2>/dev/null
}

if ! recent_node "$folder/bin/node"; then
  if recent_node node; then
    ln -sf "$(command -v node)" "$folder/bin/node"
  elif command -v micromamba >/dev/null; then
    micromamba create --yes --quiet --prefix "$folder/node" --override-channels --channel conda-forge 'nodejs=24'
    ln -sf "$folder/node/bin/node" "$folder/bin/node"
  else
    echo "OpenClaw needs Node 24.16 or later. Put it, or micromamba, on PATH." >&2
    exit 2
  fi
fi

if [ ! -e "$folder/installed-$release" ]; then
  PATH="$folder/node/bin:$PATH" npm install --prefix "$folder/host" --ignore-scripts --no-audit --no-fund "openclaw@$release"
  ln -sf "$folder/host/node_modules/.bin/openclaw" "$folder/bin/openclaw"
  touch "$folder/installed-$release"
fi
