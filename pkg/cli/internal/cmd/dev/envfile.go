package dev

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"fission.local/fission/internal/runtimes/descriptor"
	"fission.local/fission/pkg/cli/internal/plan"
	"fission.local/fission/pkg/cli/internal/specdir"
	"fission.local/fission/pkg/cli/internal/variables"
	"fission.local/fission/pkg/server/api"
)

// addEnvFile gives the apps of a directory the values of its .env. They go in a Secret of their own, so that those of
// "deploy --env-file" are still there for the next deploy.
func addEnvFile(directory *specdir.Directory) error {
	name, path := variables.DevSecretOf(specdir.Label(directory.Deployment.Name, "app")), directory.Root
	isApp := slices.ContainsFunc(directory.Uploads, func(upload *specdir.Upload) bool { return upload.Project })
	if packages := specdir.Objects[*api.Package](directory); directory.Path == "" && len(packages) > 0 {
		isApp, path = true, filepath.Join(path, packages[0].Spec.Directory)
	}
	path = filepath.Join(path, ".env")
	var functions []*api.Function
	for _, fn := range specdir.Objects[*api.Function](directory) {
		variables.Exclude(&fn.Spec, name)
		if isApp && fn.Namespace == directory.Namespace {
			functions = append(functions, fn)
		}
	}
	if len(functions) == 0 || descriptor.IsFolder(path) { // A virtualenv may have that name.
		return nil
	}
	file, err := variables.ReadOwnEnvFile(path, directory.Deployment.Name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	for _, fn := range functions {
		variables.Include(&fn.Spec, name)
	}
	directory.DevSecret = file.Plain(functions[0], name)
	directory.UseEnvFile(path)
	return nil
}

// envFileStep is nil if there is nothing to write.
func (s *session) envFileStep(ctx context.Context, wanted *corev1.Secret) (*plan.Step, error) {
	client, err := s.Client(ctx)
	if err != nil || wanted == nil {
		return nil, err
	}
	stored, err := api.Of[*corev1.Secret](client).Get(ctx, wanted.Namespace, wanted.Name)
	switch {
	case apierrors.IsNotFound(err):
		return plan.Creating(wanted, ""), nil
	case err != nil || maps.EqualFunc(stored.Data, wanted.Data, bytes.Equal):
		return nil, err
	case stored.Annotations[api.OwnerAnnotation] == "":
		return nil, fmt.Errorf("the values of .env would replace secret %q, which dev did not make\n"+
			"Remove it with: fission secret delete %[1]s -n %s", stored.Name, stored.Namespace)
	}
	stored.Data = wanted.Data
	return plan.Updating(stored, ""), nil
}
