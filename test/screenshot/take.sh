#!/bin/bash
# Rewrites docs/ui.svg from the real "fission ui" under traffic. It needs tmux, curl, Node and Python.
set -euo pipefail
cd "$(dirname "$0")/../.."
work=$(mktemp -d)
export FISSION_HOME=$work/home PATH=$work:$PATH
terminal() { tmux -u -S "$work/tmux" "$@"; }
trap 'terminal kill-server; fission down --delete --yes; rm -rf "$work"' EXIT

go build -o "$work/fission" ./cmd/fission
fission up --driver embedded
router=$(fission status -o json | sed -n 's/.*"routerURL": "\(.*\)".*/\1/p')
echo 'module.exports = async () => { await new Promise(done => setTimeout(done, 20 + 60 * Math.random()));
	return {status: 200, body: "ok"} }' >"$work/orders.js"
printf 'import random\ndef main():\n    return "ok", random.choice([200] * 30 + [500])\n' >"$work/search.py"
fission fn create orders --code "$work/orders.js" --url /orders --requestsperpod 4
fission fn create search --code "$work/search.py" --url /search
fission fn create report --code "$work/search.py" --secret ledger

terminal new-session -d -x 100 -y 17 'TERM=xterm-256color fission ui'
for wave in 1 2 4 7 8 6 3 2 4 6 8 8; do
	curl -s -Z --parallel-immediate --parallel-max "$wave" \
		"$router/orders?[1-$((wave * 16))]" "$router/search?[1-$((wave * 9))]" >/dev/null 2>&1
done &
sleep 11
terminal capture-pane -e -p >"$work/screens"
terminal send-keys 2
terminal resize-window -x 100 -y 10
sleep 0.3
{ echo; terminal capture-pane -e -p; } >>"$work/screens"
wait
go run ./test/screenshot <"$work/screens" >docs/ui.svg
