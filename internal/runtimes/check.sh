#!/bin/sh
# Lints and type-checks the source of the Node and Python runtimes. Needs ruff, mypy and npm.
set -eu
cd "$(dirname "$0")"

# The tools stay out of the tree, where Go would take some of their files for packages.
tools=${XDG_CACHE_HOME:-$HOME/.cache}/fission-check
npm install --prefix "$tools" --prefer-offline --silent --no-audit --no-fund \
	eslint@9 @eslint/js@9 globals@16 typescript@5.9 @types/node@18

ruff check --no-cache python
ruff format --no-cache --diff --quiet python
mypy --strict --cache-dir "$tools/mypy" python
NODE_PATH=$tools/node_modules "$tools/node_modules/.bin/eslint" node
"$tools/node_modules/.bin/tsc" --typeRoots "$tools/node_modules/@types"
