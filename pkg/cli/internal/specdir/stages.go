package specdir

import (
	"cmp"
	"reflect"

	"go.yaml.in/yaml/v3"

	"fission.local/fission/pkg/cli/internal/stage"
)

// Stages reads the variables and stages of the spec directory at a path, and the name of its project.
// If there is no such directory, there are none, and the project has the name that is given.
func Stages(path, name string) (project string, _ stage.Config, _ error) {
	if path == "" || !Exists(path) {
		return name, stage.Config{}, nil
	}
	r := newReader(Options{Path: path})
	err := r.parseFiles()
	return r.Deployment.Name, r.stages, cmp.Or(err, r.problems.Err())
}

// OnlyDeclares reports whether a spec directory declares variables or stages, and has nothing to deploy.
func OnlyDeclares(path string) bool {
	r := newReader(Options{Path: path})
	return r.parseFiles() == nil && len(r.pending) == 0 && !reflect.ValueOf(r.stages).IsZero()
}

func (r *reader) addConfig(source Source, root *yaml.Node) {
	var config struct {
		Deployment
		stage.Config
	}
	decoder{reader: r, source: source}.decode(root, reflect.ValueOf(&config).Elem(), "")
	fail := func(field, message string) { r.problems = append(r.problems, source.Problem(field, "%s", message)) }
	config.Check(config.Name, fail)
	declares := !reflect.ValueOf(config.Config).IsZero()
	switch {
	case config.UID == "":
		fail("uid", "is required: it tells this deployment's objects from those of others")
	case r.identity != nil && config.UID != r.Deployment.UID:
		fail("uid", "a directory is one deployment, and "+r.identity.Place("uid")+" gives it another uid")
	case declares && !reflect.ValueOf(r.stages).IsZero():
		fail("", "another "+kindDeployment+" declares variables or stages too; keep them in one")
	case declares:
		r.stages = config.Config
		fallthrough
	default:
		r.Deployment, r.identity = config.Deployment, &source
	}
}

// enterStage makes all that is read from now on belong to the stage that the options name.
func (r *reader) enterStage() (err error) {
	if r.Stage, err = r.stages.Find(r.Deployment.Name, r.options.Stage); r.Stage.Name != "" {
		// Even an object that names a namespace moves, or a preview would overwrite it.
		r.Namespace, r.options.ForceNamespace = r.Stage.Namespace, true
	}
	if len(r.Stage.Values) > 0 {
		r.variables = r.Stage.Replacer()
	}
	return err
}

// expand replaces the variables in a scalar. That happens after parsing, so a value can never become
// a list or more fields. It is text where text is wanted, and may otherwise be a number or a boolean.
func (r *reader) expand(node *yaml.Node, wanted reflect.Kind) *yaml.Node {
	if r.variables == nil || node.Kind != yaml.ScalarNode {
		return node
	}
	expanded := &yaml.Node{Kind: yaml.ScalarNode, Value: r.variables.Replace(node.Value)}
	if expanded.Value == node.Value {
		return node
	}
	if wanted == reflect.String || expanded.ShortTag() == "!!null" {
		expanded.Tag = "!!str"
	}
	return expanded
}
