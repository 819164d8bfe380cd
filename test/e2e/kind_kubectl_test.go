package e2e

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"fission.local/fission/internal/testutil/kindtest"
)

// This is how Fission's command line writes specs, with the fields of older releases too.
const fissionYAML = `
apiVersion: fission.io/v1
kind: Environment
metadata: {creationTimestamp: null, name: nodejs}
spec:
  TerminationGracePeriod: 5
  builder: {container: {name: "", resources: {}}}
  documentationurl: ""
  imagepullsecret: ""
  keeparchive: false
  poolsize: 1
  resources: {}
  runtime:
    container: {name: "", resources: {}}
    functionendpointport: 0
    image: fission/node-env
    loadendpointpath: ""
    loadendpointport: 0
    podspec: {containers: []}
  version: 3
---
apiVersion: fission.io/v1
kind: Package
metadata: {creationTimestamp: null, name: hello}
spec:
  deployment: {checksum: {}, type: literal, literal: %[2]s}
  environment: {name: nodejs, namespace: ""}
  source: {checksum: {}}
status: {buildstatus: none, lastUpdateTimestamp: null}
---
apiVersion: fission.io/v1
kind: Function
metadata: {creationTimestamp: null, name: hello}
spec:
  Concurrency: 7
  InvokeStrategy:
    ExecutionStrategy: {ExecutorType: poolmgr, MaxScale: 0, MinScale: 0,
      SpecializationTimeout: 120, TargetCPUPercent: 0}
    StrategyType: execution
  configmaps: null
  environment: {name: nodejs, namespace: ""}
  functionTimeout: 60
  idletimeout: 120
  package: {packageref: {name: hello, namespace: ""}}
  requestsPerPod: 1
  resources: {}
  secrets: null
---
apiVersion: fission.io/v1
kind: HTTPTrigger
metadata: {creationTimestamp: null, name: hello}
spec:
  createingress: false
  functionref: {functionweights: null, name: hello, type: name}
  host: ""
  ingressconfig: {annotations: null, host: "*", path: /%[1]s/hello, tls: ""}
  method: ""
  methods: [GET]
  prefix: ""
  relativeurl: /%[1]s/hello
`

const invalidYAML = `
apiVersion: fission.io/v1
kind: HTTPTrigger
metadata: {name: bad-path}
spec: {functionref: {name: hello, type: name}, methods: [GET], relativeurl: "/{open"}
---
apiVersion: fission.io/v1
kind: Environment
metadata: {name: bad-podspec}
spec: {version: 3, poolsize: 1, runtime: {builtin: node, podspec: {containers: none}}}
`

func TestKindTakesObjectsFromKubectl(t *testing.T) {
	t.Parallel()
	c := kind.shared(t)
	kindtest.Engine(t)
	apply := []string{"apply", "--namespace", c.namespace, "-f", "-"}
	code := base64.StdEncoding.EncodeToString([]byte("module.exports = async () => ({status: 200, body: 'applied'});\n"))
	c.mustKubectl(t, "", "create", "namespace", c.namespace)
	c.mustKubectl(t, invalidYAML, apply...)
	for range 2 { // The second time, kubectl sends a patch.
		c.mustKubectl(t, fmt.Sprintf(fissionYAML, c.namespace, code), apply...)
	}
	eventually(t, func() error {
		return answersOver(&http.Transport{}, c.routerURL+"/"+c.namespace+"/hello", http.StatusOK, "applied")
	})
	if function := c.run(t, "fn", "list", "-o", "json"); !strings.Contains(function, `"concurrency": 7`) {
		t.Errorf("the old spelling is not honoured:\n%s", function)
	}

	for object, cause := range map[string]string{
		"httptrigger/bad-path":    "never closed",
		"environment/bad-podspec": "podspec.containers",
	} {
		eventually(t, func() error {
			condition := c.mustKubectl(t, "", "get", object, "--namespace", c.namespace,
				`-o=jsonpath={.status.conditions[?(@.type=="Accepted")]}`)
			if !strings.Contains(condition, `"status":"False"`) || !strings.Contains(condition, cause) {
				return fmt.Errorf("%s has the condition %q", object, condition)
			}
			return nil
		})
	}

	_, err := c.kubectl(t, strings.ReplaceAll(invalidYAML, "poolsize", "poolsise"), apply...)
	if err == nil || !strings.Contains(err.Error(), "poolsise") {
		t.Errorf("with a misspelt field: %v", err)
	}
}
