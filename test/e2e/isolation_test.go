package e2e

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"fission.local/fission/pkg/server/api"
)

// climb is an object that an admin may store and a deployer may not, with a part of the refusal.
type climb struct {
	kind       api.Kind
	text, says string
}

func podClimbs() (climbs []climb) {
	for says, pod := range map[string]string{
		"hostPath":                     `volumes: [{name: v, hostPath: {path: /}}]`,
		"persistentVolumeClaim":        `volumes: [{name: v, persistentVolumeClaim: {claimName: theirs}}]`,
		"serviceAccountToken":          `volumes: [{name: v, projected: {sources: [{serviceAccountToken: {path: t}}]}}]`,
		"csi":                          `volumes: [{name: v, csi: {driver: d}}]`,
		"must be created first":        `volumes: [{name: v, secret: {secretName: hidden}}]`,
		"hostNetwork":                  `hostNetwork: true`,
		"hostPID":                      `hostPID: true`,
		"hostIPC":                      `hostIPC: true`,
		"serviceAccountName":           `serviceAccountName: strong`,
		"podspec.serviceAccount":       `serviceAccount: strong`,
		"automountServiceAccountToken": `automountServiceAccountToken: true`,
		"nodeName":                     `nodeName: control`,
		"tolerations":                  `tolerations: [{operator: Exists}]`,
		"priorityClassName":            `priorityClassName: system-node-critical`,
		"sysctls":                      `securityContext: {sysctls: [{name: a, value: b}]}`,
		"initContainers.securityCon":   `initContainers: [{name: i, image: i, securityContext: {privileged: true}}]`,
		"ephemeralContainers":          `ephemeralContainers: [{name: e, image: i}]`,
	} {
		climbs = append(climbs,
			climb{api.KindEnvironment, `spec: {runtime: {builtin: node, podspec: {` + pod + `}}}`, says},
			climb{api.KindEnvironment, `spec: {runtime: {builtin: node}, builder: {podspec: {` + pod + `}}}`, says},
			climb{api.KindFunction, `spec: {$CODE, podspec: {` + pod + `}}`, says},
			climb{api.KindFunctionRevision, `spec: {$REVISION, function: {$CODE, podspec: {` + pod + `}}}`, says})
	}
	for says, container := range map[string]string{
		"privileged":       `securityContext: {privileged: true}`,
		"capabilities.add": `securityContext: {capabilities: {add: [NET_BIND_SERVICE, SYS_ADMIN]}}`,
		"seccompProfile":   `securityContext: {seccompProfile: {type: Unconfined}}`,
		"hostPort":         `ports: [{containerPort: 80, hostPort: 80}]`,
		"httpGet.host":     `livenessProbe: {httpGet: {host: node.example, port: 80}}`,
		"volumeMounts":     `volumeMounts: [{name: fission-program, mountPath: /p}]`,
	} {
		climbs = append(climbs,
			climb{api.KindEnvironment, `spec: {runtime: {builtin: node, container: {` + container + `}}}`, says},
			climb{api.KindEnvironment, `spec: {runtime: {builtin: node}, builder: {container: {` + container + `}}}`, says})
	}
	return climbs
}

func otherClimbs() []climb {
	const pkg, route = `spec: {environment: {name: hello}, `, `spec: {functionref: {name: hello}, `
	return []climb{
		{api.KindPackage, pkg + `deployment: {url: "fission://archives/$ARCHIVE"}}`, "use archive"},
		{api.KindPackage, pkg + `source: {url: "fission://archives/$ARCHIVE"}}`, "use archive"},
		{api.KindPackage, pkg + `deployment: {url: "$URL"}}`, "fetch a URL"},
		{api.KindPackage, pkg + `deployment: {url: "$URL", checksum: {sum: "$ARCHIVE"}}}`, "fetch a URL"},
		{api.KindPackage, pkg + `debugSource: /etc, deployment: {literal: eA==}}`, "debugSource"},
		{api.KindPackage, `spec: {environment: {name: hello, namespace: $OTHER}, deployment: {literal: eA==}}`, "$OTHER"},
		{api.KindFunction, `spec: {environment: {name: hello, namespace: $OTHER}, package: {packageref: {name: hello}}}`,
			"$OTHER"},
		{api.KindFunction, `spec: {environment: {name: hello}, package: {packageref: {name: hello, namespace: $OTHER}}}`,
			"$OTHER"},
		{api.KindFunction, `spec: {$CODE, debug: {port: 9229, source: /etc}}`, "spec.debug"},
		{api.KindFunction, `spec: {$CODE, tool: {description: d, toolName: $OTHER}}`, "MCP tool"},
		{api.KindFunction, `spec: {$CODE, InvokeStrategy: {ExecutionStrategy: {ExecutorType: newdeploy}},
  envFrom: [{secretRef: {name: hidden, optional: true}}]}`, "must be created first"},
		{api.KindFunction, "metadata: {labels: {fission.io/lost: x}}\nspec: {$CODE}", "fission.io/lost"},
		{api.KindFunction, "metadata: {annotations: {fission.io/target: x}}\nspec: {$CODE}", "fission.io/target"},
		{api.KindFunction, "metadata: {annotations: {iam.example.com/role: x}}\nspec: {$CODE}", "iam.example.com/role"},
		{api.KindFunction, "metadata: {finalizers: [example.com/stay]}\nspec: {$CODE}", "finalizers"},
		{api.KindSecret, `metadata: {annotations: {copier.example.com/from: $OTHER/hello}}`, "copier.example.com"},
		{api.KindSecret, `type: kubernetes.io/service-account-token`, "service-account-token"},
		{api.KindFunctionRevision, `spec: {$REVISION, function: {$CODE},
  package: {deployment: {url: "fission://archives/$ARCHIVE"}}}`, "use archive"},
		{api.KindFunctionRevision, `spec: {$REVISION, function: {environment: {name: hello},
  package: {packageref: {name: hello, namespace: $OTHER}}}}`, "$OTHER"},
		{api.KindFunctionRevision, `metadata: {annotations: {fission.io/serving:
  '{"environment": {"runtime": {"podspec": {"hostPID": true}}}}'}}` +
			"\nspec: {$REVISION, function: {$CODE}}", "hostPID"},
		{api.KindKubernetesWatchTrigger, route + `namespace: $OTHER}`, "would watch"},
		{api.KindKubernetesWatchTrigger, route + `namespace: kube-system}`, "would watch"},
		{api.KindHTTPTrigger, route + `host: $OTHER.example, relativeurl: /login}`, "uses the host"},
		{api.KindHTTPTrigger, route + `host: $OTHER.EXAMPLE, prefix: /}`, "uses the host"},
		{api.KindHTTPTrigger, route + `relativeurl: /$OTHER/login}`, "serves requests within"},
		{api.KindHTTPTrigger, route + `relativeurl: "/$OTHER/{rest:.*}"}`, "serves requests within"},
		{api.KindHTTPTrigger, route + `prefix: /$OTHER, methods: [PATCH]}`, "serves requests within"},
		{api.KindHTTPTrigger, route + `relativeurl: "/{all:.*}"}`, "the router itself"},
		{api.KindHTTPTrigger, route + `relativeurl: /mcp, methods: [POST]}`, "the router itself"},
		{api.KindHTTPTrigger, route + `host: localhost, prefix: /$OTHER}`, "serves requests within"},
		{api.KindHTTPTrigger, route + `host: 127.0.0.1, prefix: /$OWN-x}`, "address of the installation"},
		{api.KindHTTPTrigger, route + `prefix: /$OWN-x, createingress: true, ingressconfig: {host: "*.example"}}`, "Ingress"},
		{api.KindHTTPTrigger, route + `host: $OWN.example, prefix: /, routeConfig: {tls: tokens}}`, "Ingress"},
	}
}

func TestADeployerCannotClimbOut(t *testing.T) {
	t.Parallel()
	onEachBackend(t, func(t *testing.T, c *cluster) {
		c.needs(t, "node")
		c.emptyAfterwards(t, "other-"+c.namespace[1:])
		own, other := furnish(t, c, c.namespace), furnish(t, c, "other-"+c.namespace[1:])
		c.in(other.namespace).run(t, "route", "create", "any", "--function", "hello", "--prefix", "/"+other.namespace)
		c.in(other.namespace).run(t, "fn", "update", "hello", "--expose-as-mcp", "--tool-description", "Greets",
			"--tool-name", other.namespace)
		var fetches atomic.Int64
		files := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { fetches.Add(1) }))
		defer files.Close()
		fill := strings.NewReplacer("$OWN", own.namespace, "$OTHER", other.namespace, "$ARCHIVE", other.archive,
			"$URL", files.URL, "$CODE", "environment: {name: hello}, package: {packageref: {name: hello}}",
			"$REVISION", "functionName: climb, revision: 1").Replace
		store := func(client *api.Client, kind api.Kind, text string, options ...api.WriteOption) error {
			name := "climb"
			if kind == api.KindFunctionRevision {
				name = "climb.v1"
			}
			_, err := client.Objects(kind).Create(t.Context(), objectOf(t, kind, own.namespace, name, fill(text)), options...)
			return err
		}
		root, deployer := c.client(t), c.member(t, api.Deployer, own.namespace)
		climbs := append(podClimbs(), otherClimbs()...)
		for _, climb := range climbs {
			err := store(deployer, climb.kind, climb.text, api.Force)
			if !apierrors.IsForbidden(err) || !strings.Contains(err.Error(), fill(climb.says)) {
				t.Fatalf("%s %s: want a refusal with %q, got %v", climb.kind, climb.text, climb.says, err)
			}
		}
		if fetches.Load() > 0 {
			t.Error("the server fetched a deployer's URL")
		}
		for _, climb := range climbs {
			if err := store(root, climb.kind, climb.text, api.DryRun); apierrors.IsForbidden(err) {
				t.Errorf("%s %s, by root: %v", climb.kind, climb.text, err)
			}
		}

		// These have no field for another namespace, and none is read out of a name.
		for _, climb := range []climb{
			{kind: api.KindFunction, text: `spec: {$CODE, secrets: [{name: hello, namespace: $OTHER}]}`},
			{kind: api.KindFunction, text: `spec: {$CODE, async: {onSuccess: {function: $OTHER/hello}}}`},
			{kind: api.KindHTTPTrigger, text: `spec: {functionref: {name: ../$OTHER/hello}, prefix: /$OWN-x}`},
			{kind: api.KindTimeTrigger, text: `spec: {functionref: {name: $OTHER/hello}, cron: "@daily"}`},
			{kind: api.KindMessageQueueTrigger, text: `spec: {functionref: {name: $OTHER/hello}, topic: t}`},
			{kind: api.KindCanaryConfig, text: `spec: {trigger: $OTHER/hello, oldfunction: a, newfunction: b}`},
		} {
			if err := store(deployer, climb.kind, climb.text); !apierrors.IsInvalid(err) {
				t.Errorf("%s %s: %v", climb.kind, climb.text, err)
			}
		}

		must(t, store(deployer, api.KindEnvironment, `spec: {runtime: {builtin: node, podspec: {
  volumes: [{name: v, secret: {secretName: hello}}], containers: [{name: climb, securityContext: {runAsUser: 1000},
  volumeMounts: [{name: v, mountPath: /v}]}]}}}`, api.DryRun))
		checkGrantsStayAsGiven(t, root, deployer, own)
		checkARouteForAnyHostYields(t, c, deployer, other)
	})
}

func checkGrantsStayAsGiven(t *testing.T, root, deployer *api.Client, own *furnished) {
	given := objectOf(t, api.KindEnvironment, own.namespace, "given",
		`spec: {runtime: {builtin: node, podspec: {serviceAccountName: given}}}`)
	_, err := root.Objects(api.KindEnvironment).Create(t.Context(), given)
	must(t, err)
	change := func(edit func(*api.EnvironmentSpec)) error {
		_, err := api.Of[*api.Environment](deployer).Modify(t.Context(), own.namespace, "given",
			func(environment *api.Environment) error { edit(&environment.Spec); return nil })
		return err
	}
	must(t, change(func(spec *api.EnvironmentSpec) { spec.TerminationGracePeriod = 7 }))
	if err := change(func(spec *api.EnvironmentSpec) { spec.Runtime.Image = "other" }); !apierrors.IsForbidden(err) {
		t.Errorf("another image got the service account: %v", err)
	}
}

func checkARouteForAnyHostYields(t *testing.T, c *cluster, deployer *api.Client, other *furnished) {
	path := "/" + c.namespace + "/login"
	route := objectOf(t, api.KindHTTPTrigger, c.namespace, "any", `spec: {functionref: {name: hello}, prefix: `+path+`}`)
	_, err := deployer.Objects(api.KindHTTPTrigger).Create(t.Context(), route)
	must(t, err)
	for host, want := range map[string]int{"": 200, c.namespace + ".example": 200, other.namespace + ".example": 404} {
		request, err := http.NewRequest(http.MethodGet, c.routerURL+path, nil)
		must(t, err)
		request.Host = host
		answer, err := http.DefaultClient.Do(request)
		must(t, err)
		text, _ := io.ReadAll(answer.Body)
		answer.Body.Close()
		if answer.StatusCode != want {
			t.Errorf("on the host %q: want %d, got %s %s", host, want, answer.Status, text)
		}
	}
}
