package e2e

import "fmt"

// model is what a user may expect of one project and its cluster. It never looks at the cluster.
type model struct {
	// name is that of the app and its folder. All that the whole cluster shares, such as a path, starts with it.
	name, namespace string
	// shared is set if other tests use the cluster too.
	shared bool
	// numbers counts versions, secrets and jobs, so that no two are alike.
	numbers int
	// todo is the commands of the step that is being taken.
	todo []modelCommand

	folder  modelFolder
	stages  map[string]*modelStage
	dev     modelDev
	work    modelWork
	user    modelUser
	site    modelSite
	journal modelJournal
	notes   modelNotes
	tally   modelTally
	trips   modelTrips
	// lambda is set once there is a Lambda handler.
	lambda bool
	// bundles are the stages of an app whose build has a public variable.
	bundles map[string]modelBundle
	// closedBy is "routes-only" or "login", if "up" was given that.
	closedBy string
	// https is set once "up" was given that.
	https bool
}

// modelFolder is the app's source.
type modelFolder struct {
	version int
	// quality is a key of modelReleases.
	quality string
	// declared is set if the stage "staging" is declared, and so no preview.
	declared bool
	// specs is set once they say what is deployed, and specsFront is what their route does to a stranger.
	specs      bool
	specsFront verdict
	privateKey bool
}

// modelStage is one copy of the app.
type modelStage struct {
	name, namespace, host string
	// version is the one that serves, or 0 if there is no function.
	version int
	// earlier is what rollbacks lead to, the latest last, as far as that is certain.
	earlier []modelRelease
	// rejected is the quality of a change that is stored and does not serve.
	rejected string
	// checked is set once the function has a check of its own.
	checked bool
	// asSpecs is set while it is just what the specs say.
	asSpecs bool

	// password is the value of the Secret "db", which the app reads, or "" if there is none.
	password string
	// key is Bob's in the Secret "keys", or "" if there is none. Ann's never changes.
	key, formerKey string

	routed, limited, tool bool
	// admin is set if a protected route lies below the app's, and mayHaveAdmin if it is free to have inherited one.
	admin, mayHaveAdmin bool
	// These say what a caller without a key gets at the app's route, at /fission-function/ and at /mcp.
	front, direct, mcp verdict
}

// modelRelease is a version that has served.
type modelRelease struct {
	version int
	// beforeDeploy is set if a deploy has replaced it, and not an update of the function alone.
	beforeDeploy bool
}

// verdict is what a door must do with a caller.
type verdict int

const (
	// mayAdmit is for where no promise decides.
	mayAdmit verdict = iota
	mustAdmit
	mustRefuse
)

// The stage "main" stands for a deploy without --stage.
var modelStages = []string{"main", "staging", "pr-1"}

func newModel(name, namespace string, shared bool) *model {
	m := &model{name: name, namespace: namespace, shared: shared, stages: map[string]*modelStage{}}
	for _, stage := range modelStages {
		m.resetStage(stage)
	}
	return m
}

func (m *model) resetStage(name string) {
	s := &modelStage{name: name, namespace: m.name + "-" + name, host: fmt.Sprintf("%s.%s.localhost", m.name, name)}
	if name == "main" {
		s.namespace, s.host = m.namespace, m.name+".localhost"
	}
	m.stages[name] = s
}

func (m *model) next() int {
	m.numbers++
	return m.numbers
}

// serves is false before the first deploy, and while the app lacks its Secret.
func (s *modelStage) serves() bool { return s.version != 0 && s.password != "" }

// stageServes is a "when" for the actions whose first argument is a stage.
func stageServes(m *model, args []string) bool { return m.stages[args[0]].serves() }

// flag chooses the stage, for the commands that deploy.
func (s *modelStage) flag() string {
	if s.name == "main" {
		return ""
	}
	return " --stage " + s.name
}

// in chooses the stage, for all other commands.
func (s *modelStage) in() string {
	if s.name == "main" {
		return ""
	}
	return " -n " + s.namespace
}
