package e2e

import (
	"path/filepath"
	"testing"
)

const readsKeyedState = `module.exports = async () => {
	const own = JSON.parse(require('fs').readFileSync(process.env.FISSION_STATE_TOKEN_PATH));
	const found = await fetch(process.env.FISSION_STATE_URL + '/v1/state/k', {headers: {
		Authorization: 'Bearer ' + own.token,
		'X-Fission-State-Namespace': own.namespace, 'X-Fission-State-Keyspace': own.keyspace}});
	return {status: 200, body: found.headers.get('X-Fission-State-Version') + ' ' + await found.text()};
};`

func TestKindKeyedStateFromEmbeddedReachesForeignImages(t *testing.T) {
	t.Parallel()
	c := kind.shared(t)
	source := embedded.shared(t).in(c.namespace)
	code, dump := writeFile(t, "fn.js", readsKeyedState), filepath.Join(t.TempDir(), "state.tgz")
	source.needs(t, "node")
	source.run(t, "fn", "create", "first", "--code", code, "--state", "--state-keyspace", "moved",
		"--annotation", "fission.io/state-retain=true")
	source.run(t, "fn", "state", "set", "first", "--key", "k", "--value", "old")
	source.run(t, "fn", "state", "set", "first", "--key", "k", "--value", "new", "--ttl", "1h")
	source.run(t, "fn", "delete", "first")
	source.run(t, "dump", "-n", c.namespace, "--file", dump)
	c.run(t, "restore", "--file", dump)

	c.createEnvironment(t, "foreign",
		`{poolsize: 1, runtime: {image: fission/node-env, container: {securityContext: {runAsUser: 1234}}}}`)
	for _, executor := range []string{"poolmgr", "newdeploy"} {
		c.run(t, "fn", "create", executor, "--env", "foreign", "--code", code, "--executortype", executor,
			"--state", "--state-keyspace", "moved")
		c.wantAnswer(t, executor, "2 new")
	}
	c.awaitOutput(t, "fn state get poolmgr --key k -o json", `"expires"`)
	c.createEnvironment(t, "many",
		`{poolsize: 0, allowedFunctionsPerContainer: infinite, runtime: {image: fission/node-env}}`)
	c.mustRefuse(t, "fn create shared --env many --state --code "+code, "many functions in one process")

	c.mustKubectl(t, "", "delete", "functions.fission.io", "poolmgr", "newdeploy", "-n", c.namespace)
	c.awaitOutput(t, "fn state keyspaces -o json", "[]")
}
