package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"fission.local/fission/pkg/server/api"
)

// storageService stands in for Fission's. It answers an id with a function that returns the id's last part.
const storageService = `
{"apiVersion":"v1","kind":"Namespace","metadata":{"name":"serverless"}}
{"apiVersion":"v1","kind":"Namespace","metadata":{"name":"shop"}}
{"apiVersion":"v1","kind":"Service","metadata":{"name":"storagesvc","namespace":"serverless"},
 "spec":{"selector":{"app":"storage"},"ports":[{"name":"http","port":80,"targetPort":8000}]}}
{"apiVersion":"apps/v1","kind":"Deployment","metadata":{"name":"storage","namespace":"serverless"},
 "spec":{"selector":{"matchLabels":{"app":"storage"}},
  "template":{"metadata":{"labels":{"app":"storage"}},"spec":{"containers":[
  {"name":"main","image":"node:22-slim","readinessProbe":{"tcpSocket":{"port":8000},"periodSeconds":1},
   "command":["node","-e",
   "require('http').createServer((q, r) => r.end('module.exports = async () => ({status: 200, body: ' + ` +
	`JSON.stringify(q.url.split('%2F').pop()) + '});\\n')).listen(8000)"]}]}}}}
{"apiVersion":"apps/v1","kind":"Deployment","metadata":{"name":"storagesvc","namespace":"serverless"},
 "spec":{"replicas":0,"selector":{"matchLabels":{"app":"none"}},
  "template":{"metadata":{"labels":{"app":"none"}},"spec":{"containers":[
  {"name":"main","image":"ghcr.io/fission/fission-bundle:v1.20.5"}]}}}}
`

const currentObjects = `
{"apiVersion":"v1","kind":"Secret","metadata":{"name":"key","namespace":"shop"},"stringData":{"key":"value"}}
{"apiVersion":"v1","kind":"Secret","metadata":{"name":"unused","namespace":"shop"}}
{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"settings","namespace":"shop"},"data":{"mode":"live"}}
{"apiVersion":"fission.io/v1","kind":"Environment","metadata":{"name":"node","namespace":"shop"},
 "spec":{"version":3,"runtime":{"image":"ghcr.io/fission/node-env"},"builder":{},"poolsize":1,
  "imagepullsecret":"","keeparchive":false,"resources":{}}}
{"apiVersion":"fission.io/v1","kind":"Package","metadata":{"name":"cart","namespace":"shop"},
 "spec":{"environment":{"name":"node","namespace":"shop"},"source":{"literal":"c291cmNl","checksum":{}},
  "deployment":{"type":"url","url":"http://storagesvc.serverless/v1/archive?id=%2Ffission%2Ffission-functions%2Fcart"}},
 "status":{"buildstatus":"succeeded","buildlog":"built long ago","lastUpdateTimestamp":"2024-01-01T00:00:00Z"}}
{"apiVersion":"fission.io/v1","kind":"Function","metadata":{"name":"cart","namespace":"shop"},
 "spec":{"environment":{"name":"node","namespace":"shop"},
  "package":{"packageref":{"name":"cart","namespace":"shop","resourceversion":"12"}},
  "secrets":[{"name":"key","namespace":"shop"}],"configmaps":[{"name":"settings","namespace":"shop"}],
  "tool":{"toolName":"cart","description":"Lists the cart"},"streaming":{"protocol":"sse"},"later":true,
  "InvokeStrategy":{"ExecutionStrategy":{"ExecutorType":"poolmgr"},"StrategyType":"execution"},"requestsPerPod":1}}
{"apiVersion":"fission.io/v1","kind":"HTTPTrigger","metadata":{"name":"cart","namespace":"shop"},
 "spec":{"relativeurl":"","prefix":"/cart","method":"","methods":["GET"],
  "functionref":{"type":"name","name":"cart"},"ingressconfig":{"host":"*"}}}
{"apiVersion":"fission.io/v1","kind":"TimeTrigger","metadata":{"name":"yearly","namespace":"shop"},
 "spec":{"cron":"0 3 1 1 *","functionref":{"name":"cart"}}}
{"apiVersion":"fission.io/v1","kind":"MessageQueueTrigger","metadata":{"name":"orders","namespace":"shop"},
 "spec":{"mqtkind":"keda","messageQueueType":"kafka","topic":"orders","functionref":{"name":"cart"}}}
{"apiVersion":"fission.io/v1","kind":"CanaryConfig","metadata":{"name":"over","namespace":"shop"},
 "spec":{"trigger":"cart","newfunction":"cart","oldfunction":"basket"},"status":{"status":"succeeded"}}
`

// defineKinds replaces the cluster's fission.io kinds by ones that take any object.
func defineKinds(t *testing.T, bare *cluster, kinds []string) {
	var definitions strings.Builder
	for _, kind := range kinds {
		fmt.Fprintf(&definitions, `{"apiVersion":"apiextensions.k8s.io/v1","kind":"CustomResourceDefinition",
			"metadata":{"name":"%[2]ss.fission.io"},
			"spec":{"group":"fission.io","scope":"Namespaced","names":{"kind":%[1]q,"plural":"%[2]ss"},
			"versions":[{"name":"v1","served":true,"storage":true,
			"schema":{"openAPIV3Schema":{"type":"object","x-kubernetes-preserve-unknown-fields":true}}}]}}`,
			kind, strings.ToLower(kind))
	}
	bare.mustKubectl(t, definitions.String(), "delete", "--ignore-not-found", "-f", "-")
	bare.mustKubectl(t, definitions.String(), "create", "-f", "-")
	bare.mustKubectl(t, definitions.String(), "wait", "--for", "condition=Established", "-f", "-")
}

func dumpFromARealAPIServer(t *testing.T, kubeconfig string) {
	bare := &cluster{kubeconfig: kubeconfig}
	source := []string{"--from-cluster", "--kubeconfig", bare.kubeconfig}
	embedded.unstarted(t).mustRefuse(t, "dump --file - "+strings.Join(source, " "), "has no fission.io/v1 kinds")
	bare.mustKubectl(t, storageService, "apply", "-f", "-")
	bare.mustKubectl(t, "", "rollout", "status", "-n", "serverless", "deployment/storage", "--timeout", patience.String())
	apply := func(t *testing.T, objects string) {
		bare.mustKubectl(t, objects, "apply", "--cache-dir", "/tmp/"+t.Name(), "--validate=false", "-f", "-")
	}

	t.Run("OldSpellings", func(t *testing.T) {
		old, answers := tprDays(t)
		var kinds, objects []string
		for key, kind := range oldKinds {
			kinds = append(kinds, kind.kind)
			for _, raw := range old.objects[key] {
				obj := map[string]any{"apiVersion": "fission.io/v1", "kind": kind.kind}
				_ = json.Unmarshal(raw, &obj)
				delete(obj["metadata"].(map[string]any), "resourceVersion")
				objects = append(objects, jsonText(obj))
			}
		}
		defineKinds(t, bare, kinds)
		apply(t, strings.Join(objects, "\n"))
		c := embedded.private(t)
		c.needs(t, "node", "python3")
		file := c.dump(t, source...)
		wantText(t, dumpedObjects(t, file), "the kind Httptrigger is now HTTPTrigger", `"cron":"0 0 3 1 1 *"`)
		c.restore(t, file)
		c.wantAnswers(t, answers...)
		c.mustRefuse(t, "tpr2crd delete --yes --file "+file+" "+strings.Join(source, " "),
			"has none of Fission's ThirdPartyResources")
	})

	t.Run("Current", func(t *testing.T) {
		defineKinds(t, bare, strings.Fields("Package Function Environment HTTPTrigger MessageQueueTrigger "+
			"TimeTrigger KubernetesWatchTrigger CanaryConfig"))
		apply(t, currentObjects)
		c := embedded.private(t)
		c.needs(t, "node")
		file := c.dump(t, append(source, "--secrets")...)
		objects := dumpedObjects(t, file)
		wantText(t, objects, `"cron":"0 3 1 1 *"`, "no equivalent: spec.later", `"mode":"live"`,
			`"toolName":"cart"`, api.CanaryOutcomeAnnotation)
		results := c.restore(t, file)
		if len(results["created"]) != 8 || !slices.Equal(results["converted"], []string{"Function/cart"}) {
			t.Errorf("got %v", results)
		}
		c.wantAnswers(t, routeAnswer{"GET", "/cart/items", "", "cart"})
		c.wantNothingToRestore(t, file)
		wantText(t, dumpedObjects(t, c.dump(t)), "built long ago", "ghcr.io/fission/node-env")
	})
}
