package variables

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/validation"

	"fission.local/fission/internal/textfile"
	"fission.local/fission/pkg/cli/internal/plan"
	"fission.local/fission/pkg/server/api"
)

// EnvFile is a dotenv file whose values an app reads from a Secret.
type EnvFile struct {
	// Secret is the name of that Secret.
	Secret string
	// Version is for the functions that read it, as their EnvFileVersion. Step sets it, unless the Secret has none.
	Version string
	values  map[string][]byte
}

// SecretOf names the Secret that holds the values of an app's dotenv file.
func SecretOf(app string) string { return app + "-env" }

// DevSecretOf names the Secret in which "fission dev" keeps the values of an app's .env.
func DevSecretOf(app string) string { return app + "-dotenv" }

// Plain returns the values as a Secret that has no versions, and goes when a function does.
func (f *EnvFile) Plain(owner *api.Function, name string) *corev1.Secret {
	return &corev1.Secret{Data: f.values, ObjectMeta: metav1.ObjectMeta{
		Namespace: owner.Namespace, Name: name, Annotations: map[string]string{api.OwnerAnnotation: owner.Name},
	}}
}

// Exclude undoes Include.
func Exclude(spec *api.FunctionSpec, secret string) {
	spec.EnvFrom = slices.DeleteFunc(spec.EnvFrom, func(from corev1.EnvFromSource) bool {
		return from.SecretRef != nil && from.SecretRef.Name == secret
	})
}

// ReadEnvFile reads an app's dotenv file.
func ReadEnvFile(path, app string) (*EnvFile, error) { return readEnvFile(textfile.ReadEnv, path, app) }

// ReadOwnEnvFile reads a project's .env as its framework would, with ${NAME} expanded.
func ReadOwnEnvFile(path, app string) (*EnvFile, error) {
	return readEnvFile(textfile.ReadExpandedEnv, path, app)
}

func readEnvFile(read func(path string) (map[string]string, error), path, app string) (*EnvFile, error) {
	values, err := read(path)
	if err != nil {
		return nil, err
	}
	file := &EnvFile{Secret: SecretOf(app), values: map[string][]byte{}}
	for name, value := range values {
		// A broken line may have part of a value for its name, so the name is not shown.
		if len(validation.IsEnvVarName(name)) > 0 {
			return nil, fmt.Errorf(`%s has a name that no variable can have: start with a letter or "_"`, path)
		}
		file.values[name] = []byte(value)
	}
	return file, nil
}

// Reads reports whether a function takes all keys of a Secret as variables.
func Reads(spec *api.FunctionSpec, secret string) bool {
	return slices.ContainsFunc(spec.EnvFrom, func(from corev1.EnvFromSource) bool {
		return from.SecretRef != nil && from.SecretRef.Name == secret
	})
}

// Include makes a function take all keys of a Secret as variables, unless it does already.
func Include(spec *api.FunctionSpec, secret string) {
	if !Reads(spec, secret) {
		spec.EnvFrom = append(spec.EnvFrom, allKeys(api.KindSecret, secret))
	}
}

// ApplyTo gives a function the file's variables, in place of plain ones of the same names, which would win.
func (f *EnvFile) ApplyTo(spec *api.FunctionSpec) {
	Include(spec, f.Secret)
	spec.Env = slices.DeleteFunc(spec.Env, func(variable api.EnvVar) bool {
		_, replaced := f.values[variable.Name]
		return replaced && variable.ValueFrom == nil
	})
}

// Step writes the Secret, with this metadata if it is new. It is nil if the Secret has these values already.
// It replaces a Secret only if one of the app's own functions reads that already, or if a dotenv file wrote it and
// nothing reads it.
func (f *EnvFile) Step(
	ctx context.Context, client *api.Client, meta metav1.ObjectMeta, own func(*api.Function) bool,
) (*plan.Step, error) {
	meta.Name = f.Secret
	secret, err := api.Of[*corev1.Secret](client).Get(ctx, meta.Namespace, meta.Name)
	if apierrors.IsNotFound(err) {
		return plan.Creating(f.fill(&corev1.Secret{ObjectMeta: meta}), ""), nil
	} else if err != nil {
		return nil, err
	}
	if maps.EqualFunc(secret.Data, f.values, bytes.Equal) {
		f.Version = secret.Annotations[api.EnvFileVersionAnnotation]
		return nil, nil
	}
	readers, err := api.Of[*api.Function](client).Using(ctx, secret)
	if err != nil {
		return nil, err
	}
	abandoned := len(readers) == 0 && secret.Annotations[api.EnvFileVersionAnnotation] != ""
	if !abandoned && !slices.ContainsFunc(readers, own) {
		return nil, fmt.Errorf("--env-file would replace secret %q, which the app does not read yet\n"+
			"To use it as it is, leave out --env-file and, if there are no specs, give --env-from-secret %[1]s\n"+
			"Or remove it with: fission secret delete %[1]s -n %[2]s",
			meta.Name, meta.Namespace)
	}
	return plan.Updating(f.fill(secret), ""), nil
}

// fill gives a Secret the file's values, as a new version.
func (f *EnvFile) fill(secret *corev1.Secret) *corev1.Secret {
	f.Version = rand.String(10)
	metav1.SetMetaDataAnnotation(&secret.ObjectMeta, api.EnvFileVersionAnnotation, f.Version)
	secret.Data = f.values
	return secret
}
