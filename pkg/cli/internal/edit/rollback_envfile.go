package edit

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"fission.local/fission/pkg/cli/internal/plan"
	"fission.local/fission/pkg/server/api"
)

// planEnvFiles gives the Secrets of "deploy --env-file" the values that the targets ran with.
// One that other functions read too goes back only with the whole project.
func planEnvFiles(
	ctx context.Context, reversals []reversal, wholeProject bool,
) (steps []*plan.Step, warnings []string, _ error) {
	// A function that joined its project later has no version for the values that it found, so the others go first.
	reversals = slices.SortedStableFunc(slices.Values(reversals), func(a, b reversal) int {
		return cmp.Compare(len(b.target.Spec.Function.EnvFileVersion), len(a.target.Spec.Function.EnvFileVersion))
	})
	planned := map[api.Reference]bool{}
	for _, r := range reversals {
		version := r.target.Spec.Function.EnvFileVersion
		secret, err := r.envFile(ctx)
		if err != nil {
			return nil, nil, err
		}
		if secret == nil {
			if version != "" && version != r.fn.Spec.EnvFileVersion {
				warnings = append(warnings, r.keepsValues("its secret has been deleted since"))
			}
			continue
		}
		name := api.Reference{Namespace: secret.Namespace, Name: secret.Name}
		done := planned[name]
		planned[name] = true
		if done || secret.Annotations[api.EnvFileVersionAnnotation] == version {
			continue
		}
		earlier, why, err := r.earlierValues(ctx, secret, wholeProject)
		if err != nil {
			return nil, nil, err
		} else if earlier == nil {
			warnings = append(warnings, r.keepsValues(why))
			continue
		}
		secret.Data, secret.Annotations[api.EnvFileVersionAnnotation] = earlier.Data, version
		steps = append(steps, plan.Updating(secret, ""))
	}
	return steps, warnings, nil
}

func (r reversal) keepsValues(why string) string {
	return fmt.Sprintf("function %q does not get back the values of its earlier --env-file: %s", r.fn.Name, why)
}

// envFile returns the Secret that the target reads and the function's own deploys have written, or nil.
func (r reversal) envFile(ctx context.Context) (*corev1.Secret, error) {
	for _, source := range r.target.Spec.Function.EnvFrom {
		if source.SecretRef == nil {
			continue
		}
		secret, err := get[*corev1.Secret](ctx, r.deployer, api.Reference{Name: source.SecretRef.Name})
		if apierrors.IsNotFound(err) {
			continue
		} else if err != nil {
			return nil, err
		}
		version, isEnvFile := secret.Annotations[api.EnvFileVersionAnnotation]
		hasIt := func(revision *api.FunctionRevision) bool { return revision.Spec.Function.EnvFileVersion == version }
		if isEnvFile && (version == r.fn.Spec.EnvFileVersion || slices.ContainsFunc(r.revisions, hasIt)) {
			return secret, nil
		}
	}
	return nil, nil
}

// earlierValues returns the copy that holds the target's values, or else why they cannot be had.
func (r reversal) earlierValues(
	ctx context.Context, secret *corev1.Secret, wholeProject bool,
) (_ *corev1.Secret, why string, _ error) {
	client, err := r.deployer.Client(ctx)
	if err != nil {
		return nil, "", err
	}
	readers, err := api.Of[*api.Function](client).Using(ctx, secret)
	if err != nil {
		return nil, "", err
	}
	readers = slices.DeleteFunc(readers, func(fn *api.Function) bool { return fn.Name == r.fn.Name })
	if len(readers) > 0 && !wholeProject {
		return nil, fmt.Sprintf("secret %q is shared with %s; \"fission rollback\" takes back a whole deploy",
			secret.Name, someNames(readers)), nil
	}
	name := api.EarlierEnvFile(secret.Name, r.target.Spec.Function.EnvFileVersion)
	earlier, err := get[*corev1.Secret](ctx, r.deployer, api.Reference{Name: name})
	if apierrors.IsNotFound(err) {
		return nil, "they are no longer kept", nil
	}
	return earlier, "", err
}
