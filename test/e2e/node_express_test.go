package e2e

import (
	"path/filepath"
	"testing"
)

// watchedExpress says whether a request had Express's additions when it first reached any of the app's code.
const watchedExpress = `'use strict';
const app = require('express')();
const seen = (request) => ('accepts' in request ? 'dressed' : 'plain');
let first;
const handle = app.handle;
app.handle = (request, ...rest) => ((first ??= seen(request)), handle.call(app, request, ...rest));
app.get('/first', (request, response) => (response.send(first), (first = undefined)));
app.get('/step-in', (request, response) => {
	server.prependListener('request', (request, response) => (first = seen(request) + ' ' + typeof response.json));
	response.end();
});
const server = app.listen(3000).on('upgrade', (request, socket) => {
	request.ip = 'assigned'; // Express has only a getter for it.
	socket.end('HTTP/1.1 200 OK\r\n\r\n' + [seen(request), request.ip, request.upgrade].join(' '));
});`

func TestOnlyExpressItselfGetsRequestsWithItsPrototypes(t *testing.T) {
	t.Parallel()
	c, dir := embeddedWithNode(t), nodeSamples(t)
	save(t, filepath.Join(dir, "watched.cjs"), watchedExpress)
	app := c.deployApp(t, dir, "--entrypoint", "watched.cjs", "--kind", "app")
	wantAnswer(t, app.open(t, "GET /first", nil), 200, "dressed")
	wantAnswer(t, app.open(t, "GET /", nil, "Connection", "Upgrade", "Upgrade", "other"), 200, "plain assigned true")
	wantAnswer(t, app.open(t, "GET /step-in", nil), 200)
	wantAnswer(t, app.open(t, "GET /first", nil), 200, "plain undefined")
}
