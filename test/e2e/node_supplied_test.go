package e2e

import (
	"testing"

	"github.com/coder/websocket"
)

func TestAOneFileNodeFunctionGetsTheModulesOfFissionsImage(t *testing.T) {
	t.Parallel()
	onEachBackend(t, func(t *testing.T, c *cluster) {
		c.needs(t, "npm")
		c.createNodeEnvironment(t)
		c.useIndex(t, "node", "npm", "ws@8", "underscore@1")
		c.run(t, "fn", "create", "chat", "--env", "node", "--code", writeFile(t, "chat.js",
			"module.exports = async function(ws, clients) { ws.on('message', (text) => ws.send(`${clients.size} ${text}`)) }"))
		socket, _, err := websocket.Dial(t.Context(), c.functionURL("chat"), nil)
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = socket.CloseNow() }()
		if err := socket.Write(t.Context(), websocket.MessageText, []byte("ping")); err != nil {
			t.Fatal(err)
		}
		if _, answer, err := socket.Read(t.Context()); string(answer) != "1 ping" {
			t.Errorf("got %q, %v", answer, err)
		}

		c.run(t, "fn", "create", "module", "--env", "node", "--code", writeFile(t, "a.mjs",
			"import _ from 'underscore'; export default () => _.range(3).join()"))
		c.wantAnswer(t, "module", "0,1,2")
	})
}

func TestEveryModuleOfFissionsNodeImageCanBeRequired(t *testing.T) {
	t.Parallel()
	c := embedded.shared(t)
	c.needs(t, "node", "npm")
	c.run(t, "fn", "create", "old", "--code", writeFile(t, "old.js", `
		const all = [require('request-promise-native').get, require('request').get, require('underscore').map,
			require('co').wrap, require('mz/fs').readFile, require('express').Router, require('ws').Server];
		module.exports = () => all.map((each) => typeof each).join()`))
	c.wantAnswer(t, "old", "function,function,function,function,function,function,function")
}
