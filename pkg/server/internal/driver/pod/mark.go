package pod

import (
	"context"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"fission.local/fission/internal/kube"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/driver/pod/podspec"
	"fission.local/fission/pkg/server/internal/store"
)

// markChosen takes the pods that hold functions out of their pool's ReplicaSet, which then
// replaces them, and puts this executor's id on them. It can take those that are loading too.
func (d *Driver) markChosen(ctx context.Context, owner store.Key, evenLoading bool) error {
	type task struct {
		member *member
		name   string
		labels object
	}
	var tasks []task
	d.locked(func() {
		for _, m := range d.owned[owner] {
			if !m.marked && !m.isLeaving() && (len(m.instances) > 0 || evenLoading && len(m.loading) > 0 && m.inDeployment()) {
				tasks = append(tasks, task{m, m.object.Name, chosenLabels(m)})
			}
		}
	})
	if len(tasks) == 0 {
		return nil
	}
	keeper, err := d.keeper(ctx, owner.Namespace)
	if err != nil {
		return err
	}
	var group errgroup.Group
	group.SetLimit(workers)
	for _, t := range tasks {
		group.Go(func() error {
			_, err := d.pods.Patch(ctx, owner.Namespace, t.name, types.MergePatchType, object{"metadata": object{
				"labels": t.labels, "annotations": object{executorAnnotation: d.id}, "ownerReferences": keeper,
			}})
			d.locked(func() { t.member.marked = err == nil })
			return unlessGone(err)
		})
	}
	return group.Wait()
}

func chosenLabels(m *member) object {
	labels := object{podspec.RoleLabel: api.RoleSpecialized, deploymentLabel: nil, appsv1.DefaultDeploymentUniqueLabelKey: nil}
	if !m.isShared() {
		for _, load := range m.loading {
			labels[functionLabel] = functionName(load.Key)
		}
		for _, held := range m.instances {
			labels[functionLabel] = functionName(held.Function)
		}
	}
	return labels
}

// keeper is the controller of a pod that no ReplicaSet has. Without one, `kubectl drain`
// would refuse the pod; and its namespace is the one object that is sure to outlive it.
func (d *Driver) keeper(ctx context.Context, name string) ([]metav1.OwnerReference, error) {
	namespace, err := kube.Core[*corev1.Namespace](d.config.Client, "namespaces").Get(ctx, "", name)
	if err != nil {
		return nil, err
	}
	return []metav1.OwnerReference{{APIVersion: "v1", Kind: "Namespace", Name: name, UID: namespace.UID, Controller: new(true)}}, nil
}
