package project

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"fission.local/fission/internal/buildvars"
	"fission.local/fission/internal/runtimes/frameworks"
	"fission.local/fission/pkg/cli/internal/edit"
	"fission.local/fission/pkg/cli/internal/session"
	"fission.local/fission/pkg/cli/internal/specdir"
	"fission.local/fission/pkg/local"
	"fission.local/fission/pkg/server/api"
)

// These annotations keep --dockerfile, as a path from the app's folder, and --registry for the next deploy.
const dockerfileAnnotation, registryAnnotation = "fission.io/dockerfile", "fission.io/registry"

// defaultPort is for an image that exposes none, and so is expected to read PORT.
const defaultPort = 8080

// ImageFlags say that an app is built as an image, and where that goes. Each is nil if it was not given, and empty
// to undo an earlier one.
type ImageFlags struct{ Dockerfile, Registry *string }

func foundDockerfile(dir string) string {
	found, _ := frameworks.Sign{Files: "Dockerfile Containerfile dockerfile"}.In(dir)
	return found.File
}

// chooseDockerfile prefers the flags, then what the function runs now, and then a built-in runtime that starts the app.
func (a *App) chooseDockerfile(existing *api.Function, exists bool) error {
	asCode := a.Environment != "" || a.Start != StartFlags{}
	switch given := a.Image.Dockerfile; {
	case given != nil && *given != "" && (asCode || a.file != ""):
		return session.Usagef("--dockerfile builds a folder, and takes no --env, --entrypoint, --command or --kind")
	case given != nil && *given != "":
		return a.findDockerfile(*given)
	case given != nil || asCode || a.file != "":
	case exists:
		if existing.Spec.Executor() == api.Container {
			a.dockerfile = existing.Annotations[dockerfileAnnotation]
		}
	case a.needsImage:
		a.dockerfile = foundDockerfile(a.dir)
	}
	if a.dockerfile == "" && a.Image.Registry != nil {
		return session.Usagef("--registry is for an app that is built with --dockerfile")
	}
	if file := foundDockerfile(a.dir); file != "" && a.dockerfile == "" && !exists && a.file == "" && a.unknown == nil {
		a.deployer.IO.Notef("The %s is not used; to build that, add --dockerfile %s", file, filepath.Join(a.shown, file))
	}
	return nil
}

// findDockerfile looks in the app's folder, and then in the current one.
func (a *App) findDockerfile(given string) error {
	fromHere, _ := filepath.Abs(given)
	for _, path := range []string{filepath.Join(a.dir, given), fromHere} {
		if isFile(path) {
			relative, err := filepath.Rel(a.dir, path)
			a.dockerfile = relative
			return err
		}
	}
	return fmt.Errorf("--dockerfile: there is no file %s", given)
}

// prepareImage refuses a cluster that could not get or run the image, before that is built.
func (a *App) prepareImage(ctx context.Context, existing *api.Function) error {
	a.registry = existing.Annotations[registryAnnotation]
	if a.Image.Registry != nil {
		a.registry = strings.TrimSuffix(*a.Image.Registry, "/")
	}
	if !a.deployer.To.Live() {
		return errors.New("specs cannot build a Dockerfile\n" +
			"Push its image yourself, and state that with: fission fn run-container --image IMAGE --spec")
	}
	status, err := a.deployer.Status(ctx)
	switch {
	case err != nil:
		return err
	case status.Driver == local.Embedded:
		return fmt.Errorf("%sits %s makes an image, and an embedded cluster cannot run containers\n"+
			"Use a cluster that can: fission up --driver kind", a.whyImage(), filepath.Base(a.dockerfile))
	case a.registry == "" && (status.Driver != local.Kind || status.Server != ""):
		return fmt.Errorf("the cluster must pull the image that %s makes\n"+
			"Name a registry that you can push to and it can pull from, as in: --registry ghcr.io/acme", a.dockerfile)
	}
	return nil
}

func (a *App) whyImage() string {
	if a.foreign != "" {
		return "there is no runtime for " + a.foreign + "; "
	}
	return a.shown + ": "
}

// loadImage is Load for an app with a Dockerfile, which becomes a container function and a route.
func (a *App) loadImage(ctx context.Context) (*specdir.Directory, error) {
	directory := &specdir.Directory{Root: a.dir, Namespace: a.deployer.Namespace(), Deployment: a.owner(), Stage: a.Stage}
	// Nothing is uploaded. This only names what to watch.
	defer func() { directory.Uploads = []*specdir.Upload{{Name: a.Name, Include: []string{"."}, Project: true}} }()
	existing, _, err := lookUp[*api.Function](ctx, a.deployer, a.Name)
	if err != nil {
		return directory, err
	}
	fn := &api.Function{ObjectMeta: statedMeta(a.Name, existing), Spec: existing.Spec}
	a.Writes.ApplyTo(fn)
	if err := a.applyState(fn); err != nil {
		return directory, err
	}
	a.makeContainer(fn)
	a.skipProcesses(fn)
	route, err := a.route(ctx, true)
	if err == nil && a.EditRoute != nil {
		err = a.EditRoute(route)
	}
	if err == nil && a.EditFunction != nil {
		err = a.EditFunction(fn)
	}
	if err == nil {
		err = a.buildImage(ctx, &fn.Spec)
	}
	if err != nil {
		return directory, err
	}
	for _, obj := range []api.Object{fn, route} {
		obj.SetNamespace(directory.Namespace)
		a.Stage.Mark(obj)
		api.Default(obj)
		directory.Documents = append(directory.Documents, &specdir.Document{Object: obj})
	}
	return directory, directory.Check(false)
}

func (a *App) makeContainer(fn *api.Function) {
	fn.Annotations[dockerfileAnnotation], fn.Annotations[registryAnnotation] = a.dockerfile, a.registry
	if a.registry == "" {
		delete(fn.Annotations, registryAnnotation)
	}
	delete(fn.Annotations, detectedAnnotation)
	spec := &fn.Spec
	if spec.Kind = api.App; spec.Executor() == api.Container {
		return
	}
	spec.Environment, spec.Package, spec.Command, spec.Site = api.Reference{}, api.FunctionPackage{}, "", nil
	if !spec.KeepsData() && a.Writes.Writes == "" {
		spec.Writes = ""
	}
	spec.InvokeStrategy.ExecutionStrategy.ExecutorType = api.Container
	spec.PodSpec = &corev1.PodSpec{
		Containers:                    []corev1.Container{{Name: a.Name, Ports: []corev1.ContainerPort{{Name: "http-env"}}}},
		TerminationGracePeriodSeconds: new(int64(edit.DefaultGracePeriod)),
	}
}

// leaveContainer makes a function that ran an image fit to run code.
func leaveContainer(fn *api.Function) {
	if fn.Spec.Executor() == api.Container {
		fn.Spec.PodSpec, fn.Spec.Kind, fn.Spec.InvokeStrategy = nil, "", api.InvokeStrategy{}
		delete(fn.Annotations, dockerfileAnnotation)
		delete(fn.Annotations, registryAnnotation)
	}
}

func (a *App) buildImage(ctx context.Context, spec *api.FunctionSpec) error {
	copiesAll := frameworks.Sign{Files: a.dockerfile, Pattern: `(?i)^\s*(?:COPY|ADD)\s+(?:--[^f]\S+\s+)*\./?\s`}
	ignores := frameworks.Sign{Files: ".dockerignore .containerignore *.dockerignore", Pattern: `\.env|^\.?\*$`}
	if isFile(filepath.Join(a.dir, ".env")) && copiesAll.Shows(a.dir) && !ignores.Shows(a.dir) {
		return fmt.Errorf("%s would copy .env into the image\n"+
			"Add the line .env to .dockerignore, and give its values with --env-file", a.dockerfile)
	}
	a.deployer.IO.Notef("Building %s", filepath.Join(a.shown, a.dockerfile))
	log, finish := a.buildLog()
	image, ports, err := a.deployer.Home.BuildImage(ctx, local.ImageBuild{
		Namespace: a.deployer.Namespace(), Name: a.Name, Dir: a.dir, Dockerfile: filepath.Join(a.dir, a.dockerfile),
		Arguments: buildArguments(spec), Registry: a.registry, InUse: a.imagesInUse(ctx), Log: log,
	})
	if finish(); err != nil {
		return err
	}
	// The Dockerfile's own line goes before what its base image exposes.
	exposed := frameworks.Sign{Files: a.dockerfile, Pattern: `(?is).*^\s*EXPOSE\s+(\d+)(?:/tcp)?\s`}.Value(a.dir)
	port, _ := strconv.Atoi(exposed)
	if !slices.Contains(ports, port) {
		port = append(ports, defaultPort)[0]
	}
	container := &spec.PodSpec.Containers[0]
	container.Env = slices.DeleteFunc(container.Env, func(v corev1.EnvVar) bool { return v.Name == "PORT" })
	if at := slices.IndexFunc(spec.Env, func(v api.EnvVar) bool { return v.Name == "PORT" }); at >= 0 {
		stated, _ := strconv.Atoi(spec.Env[at].Value)
		port = cmp.Or(stated, port)
	} else {
		container.Env = append(container.Env, corev1.EnvVar{Name: "PORT", Value: strconv.Itoa(port)})
	}
	container.Image, container.Ports[0].ContainerPort = image, int32(port)
	a.deployer.IO.Notef("Requests go to the image's port %d", port)
	return nil
}

func buildArguments(spec *api.FunctionSpec) (arguments []string) {
	public := slices.DeleteFunc(slices.Clone(spec.Env), func(variable api.EnvVar) bool {
		return variable.ValueFrom != nil || !buildvars.IsPublic(variable.Name)
	})
	for _, variable := range append(public, spec.BuildEnv...) {
		arguments = append(arguments, variable.Name+"="+variable.Value)
	}
	return arguments
}

// buildLog shows what is written to it as lines that cannot control the terminal.
func (a *App) buildLog() (log io.Writer, finish func()) {
	reader, writer := io.Pipe()
	done := make(chan struct{})
	go func() {
		defer close(done)
		for lines := bufio.NewScanner(reader); lines.Scan(); {
			a.deployer.IO.Notef("%s", strings.TrimRight(lines.Text(), "\r"))
		}
		_, _ = io.Copy(io.Discard, reader) // A line may be too long to show.
	}()
	return writer, func() {
		writer.Close()
		<-done
	}
}

// imagesInUse lists those of all functions and revisions, since a promotion takes an image to another namespace.
// It is nil if they cannot be read.
func (a *App) imagesInUse(ctx context.Context) []string {
	client, err := a.deployer.Client(ctx)
	if err != nil {
		return nil
	}
	functions, err := api.Of[*api.Function](client).List(ctx, "")
	revisions, revisionsErr := api.Of[*api.FunctionRevision](client).List(ctx, "")
	if cmp.Or(err, revisionsErr) != nil {
		return nil
	}
	images := []string{}
	add := func(spec *api.FunctionSpec) {
		if spec.PodSpec != nil && len(spec.PodSpec.Containers) > 0 {
			images = append(images, spec.PodSpec.Containers[0].Image)
		}
	}
	for _, fn := range functions {
		add(&fn.Spec)
	}
	for _, revision := range revisions {
		add(&revision.Spec.Function)
	}
	return images
}
