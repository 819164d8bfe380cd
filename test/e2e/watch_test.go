package e2e

import (
	"fmt"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"fission.local/fission/internal/kube"
)

func succeeds[T any](t *testing.T) func(T, error) {
	return func(_ T, err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
}

func TestKindWatchTriggers(t *testing.T) {
	t.Parallel()
	c, ctx := kind.shared(t), t.Context()
	client := c.kubernetes(t)
	c.createNodeEnvironment(t)
	c.run(t, "fn", "create", "audit", "--code", writeFile(t, "audit.js",
		`module.exports = async ({ request: { body, headers } }) => {
  await fetch(process.env.FISSION_TOPICS_URL + '/' + headers['x-kubernetes-object-type'], {
    method: 'POST', headers: { 'X-Fission-Token': process.env.FISSION_TOPICS_TOKEN },
    body: [headers['x-kubernetes-event-type'], body.kind, body.metadata.name].join(' '),
  });
  return { status: 200 };
};`))
	labelled := func(name, app string) metav1.ObjectMeta {
		return metav1.ObjectMeta{Namespace: c.namespace, Name: name, Labels: map[string]string{"app": app}}
	}
	service := func(name, app string) {
		succeeds[*corev1.Service](t)(client.Services().Create(ctx, &corev1.Service{
			ObjectMeta: labelled(name, app), Spec: corev1.ServiceSpec{ClusterIP: corev1.ClusterIPNone},
		}))
	}
	await := func(topic, want string) {
		t.Helper()
		eventually(t, func() error {
			if got := c.run(t, "topic", "read", topic); !strings.HasPrefix(got, want) {
				return fmt.Errorf("the function got:\n%swant:\n%s", got, want)
			}
			return nil
		})
	}

	service("before", "web")
	service("other", "db")
	for _, watched := range []string{"pod", "service", "replicationcontroller", "job"} {
		c.run(t, "watch", "create", watched, "--function", "audit", "--type", watched, "--labels", "app=web")
	}
	service("unrelated", "db")
	succeeds[*corev1.Service](t)(client.Services().Patch(ctx, c.namespace, "before", types.MergePatchType,
		map[string]any{"metadata": labelled("before", "db")}))
	service("after", "web")
	succeeds[*corev1.Service](t)(client.Services().Patch(ctx, c.namespace, "after", types.MergePatchType,
		map[string]any{"metadata": metav1.ObjectMeta{Annotations: map[string]string{"a": "b"}}}))
	if err := client.Services().Delete(ctx, c.namespace, "after", metav1.DeleteOptions{}); err != nil {
		t.Fatal(err)
	}
	await("Service",
		"ADDED Service before\nDELETED Service before\nADDED Service after\nMODIFIED Service after\nDELETED Service after\n")

	// None of these ever runs a container.
	idle := corev1.PodTemplateSpec{ObjectMeta: labelled("", "idle"), Spec: corev1.PodSpec{
		Containers:      []corev1.Container{{Name: "idle", Image: "idle"}},
		SchedulingGates: []corev1.PodSchedulingGate{{Name: "never"}},
	}}
	succeeds[*corev1.Pod](t)(client.Pods().Create(ctx, &corev1.Pod{ObjectMeta: labelled("one", "web"), Spec: idle.Spec}))
	succeeds[*corev1.ReplicationController](t)(kube.Core[*corev1.ReplicationController](client,
		"replicationcontrollers").Create(ctx,
		&corev1.ReplicationController{
			ObjectMeta: labelled("one", "web"), Spec: corev1.ReplicationControllerSpec{Replicas: new(int32(0)), Template: &idle},
		}))
	idle.Spec.RestartPolicy = corev1.RestartPolicyNever
	succeeds[*batchv1.Job](t)(kube.For[*batchv1.Job](client, batchv1.SchemeGroupVersion.WithResource("jobs")).Create(ctx,
		&batchv1.Job{ObjectMeta: labelled("one", "web"), Spec: batchv1.JobSpec{Suspend: new(true), Template: idle}}))
	for _, kind := range []string{"Pod", "ReplicationController", "Job"} {
		await(kind, "ADDED "+kind+" one\n")
	}
	if err := client.Pods().Delete(ctx, c.namespace, "one", metav1.DeleteOptions{}); err != nil {
		t.Error(err)
	}

	c.run(t, "watch", "create", "foreign", "--function", "audit", "--ns", "kube-system")
	if got := c.run(t, "watch", "get", "foreign"); !strings.Contains(got, "NotSupported  never") {
		t.Errorf("a watch of another namespace shows as:\n%s", got)
	}
}

func TestKindIngressFollowsItsRoute(t *testing.T) {
	t.Parallel()
	c, ctx := kind.shared(t), t.Context()
	client := c.kubernetes(t)
	ingresses := kube.For[*networkingv1.Ingress](client, networkingv1.SchemeGroupVersion.WithResource("ingresses"))
	name := "web." + c.namespace
	await := func(want string) {
		t.Helper()
		eventually(t, func() error {
			got := "gone"
			if ingress, err := ingresses.Get(ctx, kube.Namespace, name); err == nil {
				rule := ingress.Spec.Rules[0]
				got = fmt.Sprint(rule.Host, rule.HTTP.Paths[0].Path, " to ", rule.HTTP.Paths[0].Backend.Service.Name, " ",
					ingress.Annotations, ingress.Spec.TLS)
			} else if !apierrors.IsNotFound(err) {
				return err
			}
			if got != want {
				return fmt.Errorf("the Ingress is %q, want %q", got, want)
			}
			return nil
		})
	}

	c.run(t, "route", "create", "--name", "web", "--function", "web", "--url", "/"+c.namespace, "--createingress",
		"--ingressrule", "a.example.com=/a", "--ingressannotation", "team=web", "--ingresstls", "certificate")
	const first = "a.example.com/a to router map[team:web] [{[a.example.com] certificate}]"
	await(first)
	eventually(t, func() error {
		route := c.run(t, "route", "get", "web", "-o", "json")
		if !strings.Contains(route, `needs the secret \"certificate\"`) {
			return fmt.Errorf("the route does not tell of the missing certificate:\n%s", route)
		}
		return nil
	})

	succeeds[*networkingv1.Ingress](t)(ingresses.Patch(ctx, kube.Namespace, name, types.JSONPatchType,
		[]map[string]string{{"op": "replace", "path": "/spec/rules/0/host", "value": "b.example.com"}}))
	await(first)
	if err := ingresses.Delete(ctx, kube.Namespace, name, metav1.DeleteOptions{}); err != nil {
		t.Fatal(err)
	}
	await(first)

	c.run(t, "route", "update", "web", "--prefix", "/"+c.namespace+"/v2", "--ingressrule", "-", "--ingressannotation",
		"-", "--ingresstls", "-")
	await("/" + c.namespace + "/v2 to router map[] []")
	c.run(t, "route", "update", "web", "--createingress=false")
	await("gone")
	c.run(t, "route", "update", "web", "--createingress")
	await("/" + c.namespace + "/v2 to router map[] []")
	c.run(t, "route", "delete", "web")
	await("gone")
}
