package source

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"fission.local/fission/internal/kube"
	"fission.local/fission/pkg/cli/internal/backup/legacy"
	"fission.local/fission/pkg/cli/internal/backup/snapshot"
	"fission.local/fission/pkg/server/api"
)

// Cluster is a Fission as the Kubernetes API shows it. TPRs and CRDs have the same URLs there.
type Cluster struct {
	Client *kube.Client
	// FissionNamespace is where Fission itself is installed. It is looked for if it is "".
	FissionNamespace string

	storage []*corev1.Service
}

// ErrOwnCluster says that a cluster runs this program, whose archives only its controller serves.
var ErrOwnCluster = errors.New(
	"the cluster runs this program, not one of Fission's own releases; leave out --from-cluster")

// Document tells TPRs by how their kinds are spelt.
func (c *Cluster) Document(ctx context.Context, namespace string) (*legacy.Document, error) {
	if _, _, err := c.list(ctx, api.KindFunctionRevision.Resource().Resource, namespace); err == nil {
		return nil, ErrOwnCluster
	}
	d := legacy.NewDocument()
	for _, kind := range append(legacy.Kinds(), api.KindCanaryConfig, api.KindWorkflow) {
		listKind, objects, err := c.list(ctx, kind.Resource().Resource, namespace)
		if apierrors.IsNotFound(err) {
			continue
		} else if err != nil {
			return nil, fmt.Errorf("listing %s at %s: %w", kind.Resource().Resource, c.Client.Host(), err)
		}
		d.Objects[kind] = objects
		d.Old = d.Old || listKind != string(kind)+"List" && strings.EqualFold(listKind, string(kind)+"List")
	}
	if len(d.Objects) == 0 {
		return nil, fmt.Errorf(
			"the cluster at %s has no fission.io/v1 kinds; choose another with --kubeconfig or --kube-context", c.Client.Host())
	}
	if _, tenants, _ := c.list(ctx, "fissiontenants", ""); len(tenants) > 0 {
		d.Warnings = append(d.Warnings,
			fmt.Sprintf("%d FissionTenants are not in the dump: every namespace can hold functions without one", len(tenants)))
	}
	if _, runs, _ := c.list(ctx, "workflowruns", namespace); len(runs) > 0 {
		d.Warnings = append(d.Warnings,
			fmt.Sprintf("%d WorkflowRuns are not in the dump: let those that are unfinished end where they are", len(runs)))
	}
	c.inspect(ctx, d)
	return d, nil
}

func (c *Cluster) resource(plural string) kube.Resource[*unstructured.Unstructured] {
	return kube.For[*unstructured.Unstructured](c.Client, api.KindFunction.Resource().GroupVersion().WithResource(plural))
}

func (c *Cluster) list(
	ctx context.Context, plural, namespace string,
) (listKind string, objects []json.RawMessage, _ error) {
	for next := ""; ; {
		request := c.resource(plural).Request(http.MethodGet, namespace, "").Param("limit", "500").Timeout(requestTimeout)
		if next != "" {
			request.Param("continue", next)
		}
		result := request.Do(ctx)
		text, _ := result.Raw()
		var page struct {
			Kind     string
			Metadata metav1.ListMeta
			Items    []json.RawMessage
		}
		if err := cmp.Or(result.Error(), json.Unmarshal(text, &page)); err != nil {
			return "", nil, err
		}
		objects = append(objects, page.Items...)
		if next = page.Metadata.Continue; next == "" {
			return page.Kind, objects, nil
		}
		if err := snapshot.CheckObjects(len(objects), 0); err != nil {
			return "", nil, err
		}
	}
}

const storageName = "storagesvc"

// inspect finds the storage service, and takes the release from its image's tag. A user
// who may not see either still gets a dump.
func (c *Cluster) inspect(ctx context.Context, d *legacy.Document) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	c.storage, _, _ = c.Client.Services().List(ctx, c.FissionNamespace,
		metav1.ListOptions{FieldSelector: "metadata.name=" + storageName})
	if d.Old {
		return // Fission may have been upgraded already, over TPRs that have not.
	}
	deployment, err := c.Client.Deployments().Get(ctx, c.storageNamespace(), storageName)
	if err == nil && len(deployment.Spec.Template.Spec.Containers) > 0 {
		image, _, _ := strings.Cut(deployment.Spec.Template.Spec.Containers[0].Image, "@")
		if _, tag, ok := strings.Cut(image, "fission-bundle:"); ok && tag != "latest" {
			d.Release = tag
		}
	}
}

func (c *Cluster) storageNamespace() string {
	if len(c.storage) > 0 {
		return c.storage[0].Namespace
	}
	return cmp.Or(c.FissionNamespace, "fission")
}

// Get reads a Secret or a ConfigMap.
func (c *Cluster) Get(ctx context.Context, id snapshot.ID) (api.Object, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return kube.Decoding(c.Client, id.Kind.Resource(), func(text []byte) (api.Object, error) {
		obj := id.Kind.New()
		return obj, json.Unmarshal(text, obj)
	}).Get(ctx, id.Namespace, id.Name)
}

// Storage reaches the storage service through the API server's proxy.
func (c *Cluster) Storage(ctx context.Context, address *url.URL) (io.ReadCloser, error) {
	namespace, service := c.storageNamespace(), storageName
	if host := strings.Split(address.Hostname(), "."); len(host) > 1 && host[0] == storageName &&
		c.FissionNamespace == "" {
		namespace = host[1]
	}
	// The proxy needs to be told a port that has a name.
	at := slices.IndexFunc(c.storage, func(s *corev1.Service) bool {
		return s.Namespace == namespace && len(s.Spec.Ports) > 0
	})
	if at >= 0 && c.storage[at].Spec.Ports[0].Name != "" {
		service += ":" + c.storage[at].Spec.Ports[0].Name
	}
	body, err := c.Client.Services().Request(http.MethodGet, namespace, service).
		SubResource("proxy").Suffix("v1", "archive").Param("id", address.Query().Get("id")).Stream(ctx)
	if err != nil {
		return nil, fmt.Errorf("through the Service %s/%s: %w", namespace, storageName, err)
	}
	return body, nil
}

// DeleteTPRs deletes the definitions that exist, and fails if there is none.
func (c *Cluster) DeleteTPRs(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	definitions := kube.For[*unstructured.Unstructured](c.Client,
		schema.GroupVersionResource{Group: "extensions", Version: "v1beta1", Resource: "thirdpartyresources"})
	failure := fmt.Errorf("the cluster at %s has none of Fission's ThirdPartyResources; nothing was deleted",
		c.Client.Host())
	for _, kind := range legacy.Kinds() {
		name := strings.ToLower(string(kind)) + ".fission.io"
		if err := definitions.Delete(ctx, "", name, metav1.DeleteOptions{}); err == nil {
			failure = nil
		} else if !apierrors.IsNotFound(err) {
			return fmt.Errorf("deleting the ThirdPartyResource %s: %w", name, err)
		}
	}
	return failure
}
