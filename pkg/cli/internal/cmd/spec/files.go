package spec

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"fission.local/fission/pkg/cli/internal/cmdutil"
	"fission.local/fission/pkg/cli/internal/plan"
	"fission.local/fission/pkg/cli/internal/specdir"
	"fission.local/fission/pkg/server/api"
)

// Redirect is the Factory's hook that gives commands --spec and --dry.
func Redirect(f *cmdutil.Factory) func(*cobra.Command) func() (plan.Destination, error) {
	return func(cmd *cobra.Command) func() (plan.Destination, error) {
		d := &files{location: location{Factory: f}}
		save := cmd.Flags().Bool("spec", false, "Write to the spec directory, not to the cluster")
		cmd.Flags().BoolVar(&d.dry, "dry", false, "Print the YAML, and write nothing")
		d.addPathFlag(cmd)
		cmdutil.Hide(cmd.Flags(), "specdir")
		return func() (plan.Destination, error) {
			if !*save && !d.dry {
				if cmd.Flags().Changed("specdir") {
					return nil, cmdutil.Usagef("--specdir needs --spec")
				}
				return nil, nil
			}
			return d, d.read()
		}
	}
}

// Files is the Factory's hook for commands that choose the spec directory themselves.
func Files(f *cmdutil.Factory) func(path, deployment string, dry bool) (plan.Destination, error) {
	return func(path, deployment string, dry bool) (plan.Destination, error) {
		d := &files{location: location{Factory: f, where: specdir.Options{Path: path}}, dry: dry}
		err := d.read()
		if _, missing := os.Lstat(path); missing != nil {
			d.newDeployment, err = deployment, nil
		} else if !specdir.Exists(path) && !dry {
			err = fmt.Errorf("%s holds something other than specs\nName another folder with --specdir", path)
		}
		return d, err
	}
}

// files is the Destination that is a spec directory or, when dry, standard output.
type files struct {
	location
	dry       bool
	directory *specdir.Directory
	// newDeployment is the name of the deployment to begin with the first write, if there is no directory yet.
	newDeployment string
	// unsaved holds the uploads that Archive has made up, until a package that names them is saved.
	unsaved []*specdir.Upload
}

func (d *files) read() (err error) {
	d.directory, err = specdir.Read(d.options())
	if d.dry {
		return nil // The specs only lend their objects to Get.
	}
	return err
}

func (d *files) Live() bool { return false }

func (d *files) find(kind api.Kind, namespace, name string) (*specdir.Document, error) {
	var names []string
	for _, document := range d.directory.Documents {
		if key := api.KeyOf(document.Object); key.Kind == kind && key.Namespace == namespace {
			if key.Name == name {
				return document, nil
			}
			names = append(names, key.Name)
		}
	}
	missing := apierrors.NewNotFound(kind.Resource().GroupResource(), name)
	missing.ErrStatus.Message = fmt.Sprintf("%s %q of namespace %q is not in %s.%s",
		kind.Noun(), name, namespace, d.where.Path, cmdutil.DidYouMean(name, names))
	return nil, missing
}

func (d *files) Get(_ context.Context, kind api.Kind, namespace, name string) (api.Object, error) {
	document, err := d.find(kind, namespace, name)
	if err != nil {
		return nil, err
	}
	return document.Object.DeepCopyObject().(api.Object), nil
}

// saving is what one Write does to the files, and what it prints.
type saving struct {
	specdir.Edit
	values []any
	lines  []string
}

func (d *files) Write(_ context.Context, steps ...*plan.Step) error {
	var s saving
	for _, step := range steps {
		obj := step.Object
		if step.Action == api.Create && (d.ChosenNamespace() != "" || obj.GetNamespace() == d.Namespace()) {
			obj.SetNamespace(d.ChosenNamespace())
		}
		key, err := d.check(obj)
		if err != nil {
			return err
		}
		switch existing, err := d.find(key.Kind, key.Namespace, key.Name); {
		case step.Action == api.Update && err != nil:
			return err
		case step.Action == api.Update:
			d.replace(&s, existing, obj)
			s.lines = append(s.lines, savingLine(key.Kind, key.Namespace+"/"+key.Name, existing.File))
		case existing != nil && !d.dry:
			return fmt.Errorf("%s is in the specs already, at %s", key.Unquoted(), existing.Place("metadata.name"))
		default:
			file := filepath.Join(d.where.Path, fileName(obj, steps))
			d.appendUploads(&s, file, obj)
			s.Append(file, obj)
			s.values = append(s.values, obj)
			s.lines = append(s.lines, savingLine(key.Kind, key.Namespace+"/"+key.Name, file))
		}
	}
	return d.finish(&s)
}

func (d *files) appendUploads(s *saving, file string, obj api.Object) {
	for _, upload := range d.takeUploads(obj) {
		s.Append(file, upload)
		s.values, s.lines = append(s.values, upload), append(s.lines, savingLine("ArchiveUploadSpec", upload.Name, file))
	}
}

// replace also removes the uploads that only the old form of the object named.
func (d *files) replace(s *saving, document *specdir.Document, changed api.Object) {
	s.Replace(document, changed)
	d.appendUploads(s, document.File, changed)
	used := slices.DeleteFunc(slices.Clone(d.directory.Uploads), func(upload *specdir.Upload) bool {
		return !d.directory.Uses(upload)
	})
	document.Object = changed
	for _, upload := range slices.DeleteFunc(used, d.directory.Uses) {
		s.Remove(upload.Source)
	}
	s.values = append(s.values, document.AsWritten(changed))
}

// check validates an object as it will be read back.
func (d *files) check(obj api.Object) (api.Key, error) {
	obj = obj.DeepCopyObject().(api.Object)
	if obj.GetNamespace() == "" {
		obj.SetNamespace(d.Namespace())
	}
	api.Default(obj)
	return api.KeyOf(obj), specdir.Validate(obj)
}

func (d *files) finish(s *saving) error {
	if d.dry {
		text, err := specdir.Marshal(s.values...)
		if err != nil {
			return err
		}
		return d.IO.Copy(bytes.NewReader(text))
	}
	if d.newDeployment != "" {
		if err := specdir.Init(d.where.Path, specdir.Deployment{Name: d.newDeployment}); err != nil {
			return err
		}
	}
	if err := s.Write(); err != nil {
		return err
	}
	d.IO.Linef("%s", strings.Join(s.lines, "\n"))
	return nil
}

func savingLine(kind api.Kind, name, file string) string {
	return fmt.Sprintf("Saving %s '%s' to '%s'", kind, name, file)
}

// fileName is Fission's. A package that comes with a function goes in that function's file.
func fileName(obj api.Object, together []*plan.Step) string {
	prefixes := map[api.Kind]string{
		api.KindEnvironment: "env", api.KindHTTPTrigger: "route", api.KindKubernetesWatchTrigger: "kubewatch",
		api.KindMessageQueueTrigger: "mqtrigger", api.KindCanaryConfig: "canary",
	}
	for _, other := range together {
		if function, ok := other.Object.(*api.Function); ok && api.KindOf(obj) == api.KindPackage {
			obj = function
		}
	}
	prefix, short := prefixes[api.KindOf(obj)]
	if !short {
		prefix = strings.ToLower(string(api.KindOf(obj)))
	}
	return prefix + "-" + obj.GetName() + ".yaml"
}
