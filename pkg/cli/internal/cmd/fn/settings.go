package fn

import (
	"cmp"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"

	"fission.local/fission/pkg/cli/internal/cmdflags"
	"fission.local/fission/pkg/cli/internal/cmdutil"
	"fission.local/fission/pkg/cli/internal/processes"
	"fission.local/fission/pkg/cli/internal/project"
	"fission.local/fission/pkg/cli/internal/term"
	"fission.local/fission/pkg/cli/internal/variables"
	"fission.local/fission/pkg/server/api"
)

const (
	leastStartTimeout = 120
	// anyKind is how --kind says that a function has none.
	anyKind api.FunctionKind = "auto"
)

// settings are the flags that say how a function runs. Only those that are given are stored, so
// that what is unset keeps meaning whatever suits the runtime.
type settings struct {
	flags                          *pflag.FlagSet
	given                          api.FunctionSpec
	idleTimeout, targetCPU         int
	secrets, configMaps, variables []string
	sources                        variables.Flags
	processes                      processes.Set
	async                          cmdflags.AsyncFlags
	writes                         func() project.WritesFlags
	state                          func(*api.FunctionSpec) error
	streaming                      streamingFlags
	tool                           toolFlags
	resources                      cmdflags.ResourceFlags
	meta                           cmdflags.MetaFlags
}

// addCodeFlags adds the flags of a function that has a package.
func (s *settings) addCodeFlags(cmd *cobra.Command) {
	flags, strategy := cmd.Flags(), &s.given.InvokeStrategy.ExecutionStrategy
	flags.StringVar(&s.given.Package.FunctionName, "entrypoint", "", "What to call in the package, such as main.handler")
	cmdutil.Alias(flags, "entrypoint", "entry")
	flags.StringVar(&s.given.Command, "command", "",
		"A shell `command` that starts a server on $PORT, in place of an entrypoint")
	cmdutil.Choice(cmd, &s.given.Kind, "kind", "", "How to call the code",
		anyKind, api.PlainFunction, api.App, api.Lambda, api.LambdaV1, api.Worker)
	s.processes = cmdflags.ProcessFlags(flags)
	cmdutil.Choice(cmd, &strategy.ExecutorType, "executortype", "",
		"Whether instances come from a pool (the default) or are its own", api.PoolManager, api.NewDeploy)
	flags.IntVar(&s.given.Concurrency, "concurrency", 500, "poolmgr: the most instances")
	cmdutil.Alias(flags, "concurrency", "con")
	flags.IntVar(&s.given.RetainPods, "retainpods", 0, "poolmgr: instances to keep although they are idle")
	flags.BoolVar(&s.given.OnceOnly, "onceonly", false, "poolmgr: end each instance after one request")
	cmdutil.Alias(flags, "onceonly", "yolo")
	s.writes = cmdflags.WritesFlags(cmd)
	s.state = cmdflags.StateFlags(cmd)
}

// addCommonFlags adds the flags of any function.
func (s *settings) addCommonFlags(f *cmdutil.Factory, cmd *cobra.Command) {
	flags, strategy := cmd.Flags(), &s.given.InvokeStrategy.ExecutionStrategy
	s.flags = flags
	flags.StringArrayVar(&s.variables, "env-var", nil,
		"An environment variable, as `KEY=VALUE`, or KEY- to remove it; repeat for more")
	s.sources.Add(flags)
	flags.StringArrayVar(&s.secrets, "secret", nil, "The `name` of a secret that it may read; repeat for more")
	f.CompleteFlag(cmd, "secret", api.KindSecret)
	flags.StringArrayVar(&s.configMaps, "configmap", nil, "The `name` of a configmap that it may read; repeat for more")
	f.CompleteFlag(cmd, "configmap", api.KindConfigMap)
	flags.IntVar(&s.given.FunctionTimeout, "fntimeout", 60, "Most `seconds` for a request")
	cmdutil.Alias(flags, "fntimeout", "ft")
	flags.IntVar(&s.idleTimeout, "idletimeout", 120, "The `seconds` after which an unused instance goes")
	flags.IntVar(&strategy.SpecializationTimeout, "specializationtimeout", leastStartTimeout,
		"Most `seconds` for an instance to start")
	cmdutil.Alias(flags, "specializationtimeout", "st")
	flags.IntVar(&s.given.RequestsPerPod, "requestsperpod", 0,
		"Most requests at a time for one instance (default: what suits the runtime)")
	cmdutil.Alias(flags, "requestsperpod", "rpp")
	flags.IntVar(&strategy.MinScale, "minscale", 1, "Not poolmgr: the fewest instances; 0 starts one on demand")
	flags.IntVar(&strategy.MaxScale, "maxscale", 0, "Not poolmgr: the most instances (default --minscale)")
	flags.IntVar(&s.targetCPU, "targetcpu", 0,
		"Not poolmgr: scale to this CPU use, in `percent`, and not by requests in flight")
	s.async.Add(f, cmd)
	s.streaming.add(cmd)
	s.tool.add(flags)
	s.resources.Add(flags)
	s.meta.Add(flags)
}

func (s *settings) check() error {
	switch given := &s.given; {
	case given.FunctionTimeout < 1:
		return cmdutil.Usagef("--fntimeout must be at least 1")
	case given.InvokeStrategy.ExecutionStrategy.SpecializationTimeout < leastStartTimeout:
		return cmdutil.Usagef("--specializationtimeout must be at least %d", leastStartTimeout)
	case s.flags.Changed("concurrency") && given.Concurrency < 1:
		return cmdutil.Usagef("--concurrency must be at least 1")
	case s.flags.Changed("maxscale") && given.InvokeStrategy.ExecutionStrategy.MaxScale < 1:
		return cmdutil.Usagef("--maxscale must be at least 1")
	case s.targetCPU < 0 || s.targetCPU > 100:
		return cmdutil.Usagef("--targetcpu must be from 1 to 100, or 0 to scale by requests")
	}
	return nil
}

// apply changes what the flags name.
func (s *settings) apply(fn *api.Function) (err error) {
	flags, spec, given := s.flags, &fn.Spec, &s.given
	spec.Debug = api.Debug{}
	s.applyStart(spec)
	s.processes.Apply(spec)
	cmdutil.Set(flags, "secret", &spec.Secrets, references(s.secrets))
	cmdutil.Set(flags, "configmap", &spec.ConfigMaps, references(s.configMaps))
	cmdutil.Set(flags, "fntimeout", &spec.FunctionTimeout, given.FunctionTimeout)
	cmdutil.Set(flags, "idletimeout", &spec.IdleTimeout, &s.idleTimeout)
	cmdutil.Set(flags, "concurrency", &spec.Concurrency, given.Concurrency)
	cmdutil.Set(flags, "requestsperpod", &spec.RequestsPerPod, given.RequestsPerPod)
	cmdutil.Set(flags, "retainpods", &spec.RetainPods, given.RetainPods)
	cmdutil.Set(flags, "onceonly", &spec.OnceOnly, given.OnceOnly)
	s.resources.Apply(&spec.Resources)
	if s.writes != nil {
		s.writes().ApplyTo(fn)
	}
	if s.state != nil {
		if err := s.state(spec); err != nil {
			return err
		}
	}
	if err := s.sources.Apply(spec); err != nil {
		return err
	}
	spec.Env, err = cmdflags.Variables("env-var", s.variables, spec.Env,
		func(variable api.EnvVar) string { return variable.Name },
		func(name, value string) api.EnvVar { return api.EnvVar{Name: name, Value: value} })
	return cmp.Or(s.check(), err, s.async.Apply(&spec.Async), s.streaming.apply(flags, spec), s.tool.apply(flags, spec),
		s.applyScaling(&spec.InvokeStrategy.ExecutionStrategy), s.meta.Apply(fn))
}

// applyStart lets a new command take the place of the function's entrypoint and kind, and the other way round.
func (s *settings) applyStart(spec *api.FunctionSpec) {
	given := &s.given
	if given.Command != "" {
		spec.Package.FunctionName, spec.Kind = "", ""
	} else if given.Package.FunctionName != "" && spec.Command != "" {
		spec.Command, spec.Kind = "", ""
	}
	cmdutil.Set(s.flags, "entrypoint", &spec.Package.FunctionName, given.Package.FunctionName)
	cmdutil.Set(s.flags, "command", &spec.Command, given.Command)
	cmdutil.Set(s.flags, "kind", &spec.Kind, given.Kind)
	if spec.Kind == anyKind {
		spec.Kind = ""
	}
}

func (s *settings) applyScaling(strategy *api.ExecutionStrategy) error {
	given := &s.given.InvokeStrategy.ExecutionStrategy
	cmdutil.Set(s.flags, "specializationtimeout", &strategy.SpecializationTimeout, given.SpecializationTimeout)
	before := cmp.Or(strategy.ExecutorType, api.PoolManager)
	strategy.ExecutorType = cmp.Or(given.ExecutorType, before)
	if strategy.ExecutorType == api.PoolManager {
		if scaling := cmdutil.Changed(s.flags, "minscale", "maxscale", "targetcpu"); len(scaling) > 0 {
			return cmdutil.Usagef("--%s needs --executortype newdeploy; a poolmgr function takes --concurrency and --retainpods",
				scaling[0])
		}
		if before != api.PoolManager {
			*strategy = api.ExecutionStrategy{
				ExecutorType: api.PoolManager, SpecializationTimeout: strategy.SpecializationTimeout,
			}
		}
		return nil
	}
	if before == api.PoolManager {
		strategy.MinScale, strategy.MaxScale = given.MinScale, max(given.MinScale, 1)
	}
	cmdutil.Set(s.flags, "minscale", &strategy.MinScale, given.MinScale)
	cmdutil.Set(s.flags, "maxscale", &strategy.MaxScale, given.MaxScale)
	if strategy.MaxScale > 0 && strategy.MinScale > strategy.MaxScale {
		return cmdutil.Usagef("--minscale is %d, so --maxscale cannot be %d", strategy.MinScale, strategy.MaxScale)
	}
	if s.flags.Changed("targetcpu") {
		setCPUTarget(strategy, int32(s.targetCPU))
	}
	return nil
}

func setCPUTarget(strategy *api.ExecutionStrategy, percent int32) {
	strategy.TargetCPUPercent = 0
	strategy.Metrics = slices.DeleteFunc(strategy.Metrics, func(metric autoscalingv2.MetricSpec) bool {
		return metric.Resource != nil && metric.Resource.Name == corev1.ResourceCPU
	})
	if percent > 0 {
		strategy.Metrics = append(strategy.Metrics, autoscalingv2.MetricSpec{
			Type: autoscalingv2.ResourceMetricSourceType,
			Resource: &autoscalingv2.ResourceMetricSource{
				Name:   corev1.ResourceCPU,
				Target: autoscalingv2.MetricTarget{Type: autoscalingv2.UtilizationMetricType, AverageUtilization: &percent},
			},
		})
	}
}

// warn names the flags that a function's executor type has no use for.
func (s *settings) warn(streams *term.Streams, fn *api.Function) {
	if fn.Spec.Executor() == api.PoolManager {
		if s.resources.Given() {
			streams.Warnf("a poolmgr function has its environment's CPU and memory: set them there, " +
				"or add --executortype newdeploy")
		}
		return
	}
	for _, name := range cmdutil.Changed(s.flags, "concurrency", "retainpods") {
		streams.Warnf("--%s has no effect on a %s function, which takes --minscale and --maxscale", name, fn.Spec.Executor())
	}
}

// references leaves out "", so that --secret "" gives a function none.
func references(names []string) (list []api.Reference) {
	for _, name := range names {
		if reference := (api.Reference{Name: name}); name != "" && !slices.Contains(list, reference) {
			list = append(list, reference)
		}
	}
	return list
}
