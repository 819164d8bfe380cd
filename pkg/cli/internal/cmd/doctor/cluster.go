package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"fission.local/fission/internal/version"
	"fission.local/fission/pkg/cli/internal/view"
	"fission.local/fission/pkg/local"
	"fission.local/fission/pkg/server/api"
)

func (o *options) checkCluster(ctx context.Context) []local.Finding {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	o.AllowAnyProtocol()
	if o.Token != nil { // That server is not this machine's to repair.
		if _, err := o.Status(ctx); err != nil {
			return []local.Finding{local.Judge("controller", "", local.Failed, err)}
		}
	}
	client, err := o.Client(ctx)
	if err != nil {
		// No cluster yet, or one that was stopped, is no fault.
		if status, _ := o.Home.Status(ctx); !status.Running {
			return []local.Finding{local.Judge("cluster", "", local.Warning, err)}
		}
	}
	var info api.ServerInfo
	if err == nil {
		info, err = client.Info(ctx)
	}
	if err != nil {
		return []local.Finding{local.Judge("controller", "", local.Failed, fmt.Errorf("%w\n%s", err, restartAdvice))}
	}
	skew := api.CheckProtocol(info.Protocol)
	if own := version.Info(); skew == nil && own != info.Build {
		skew = fmt.Errorf("this program is %s %.7s, and the cluster runs %s %.7s\n"+
			"Upgrade the cluster with: fission up, or fission install",
			own.Version, own.GitCommit, info.Build.Version, info.Build.GitCommit)
	}
	var cautions []local.Finding
	if o.Token == nil { // Otherwise the kubeconfig is of another cluster.
		cautions = o.Home.CheckKubernetes(ctx)
	}
	return slices.Concat(
		[]local.Finding{
			local.Judge("controller", "controller is running fine", local.Failed, nil),
			local.Judge("version", "the cluster runs this program's version, "+info.Build.Version, local.Warning, skew),
		},
		checkConfinement(info.Confinement), cautions, checkPods(ctx, client), checkObjects(ctx, client))
}

const restartAdvice = "See where its logs are with: fission status. Repair it with: fission up, or fission install"

func checkPods(ctx context.Context, client *api.Client) []local.Finding {
	live, err := client.Live(ctx, "")
	if err != nil {
		return []local.Finding{local.Judge("executor", "", local.Failed, fmt.Errorf("%w\n%s", err, restartAdvice))}
	}
	// An embedded cluster's one server is its router too.
	if !slices.ContainsFunc(live.Pods, func(pod api.Pod) bool {
		return pod.Role == api.RoleControl && pod.State == api.PodRunning &&
			(pod.Component == "router" || pod.Component == "server")
	}) {
		err = fmt.Errorf("no router is ready\n%s", restartAdvice)
	}
	findings := []local.Finding{
		local.Judge("executor", "executor is running fine", local.Failed, nil),
		local.Judge("router", "router is running fine", local.Failed, err),
	}
	for _, pod := range live.Pods {
		if pod.State == api.PodFailing {
			findings = append(findings, local.Finding{
				Check: "pod", Verdict: local.Failed, Message: fmt.Sprintf("%s, for %s, is in %s: %s", pod.Name,
					view.PodPurpose(pod), view.PodState(pod), view.FirstLine(pod.Message)),
				Fix: "Correct what the message names, and watch it recover with: fission pods --watch -n " + pod.Namespace,
			})
		}
	}
	return findings
}

// checkObjects relies on the conditions, which name each missing object that another refers to.
func checkObjects(ctx context.Context, client *api.Client) (findings []local.Finding) {
	count := 0
	for _, kind := range api.Kinds() {
		if api.StatusOf(kind.New()) == nil || kind == api.KindFunctionRevision {
			continue
		}
		objects, err := client.Objects(kind).List(ctx, "")
		if err != nil {
			return append(findings, local.Judge("objects", "", local.Failed, err))
		}
		count += len(objects)
		for _, obj := range objects {
			problem := view.Problem(obj)
			if problem == nil || slices.Contains([]string{"Building", "Loading", "Waiting", "Pending"}, problem.Reason) {
				continue
			}
			if problem.Reason == api.ReasonPaused {
				findings = append(findings, local.Finding{
					Check: "objects", Verdict: local.Warning, Message: fmt.Sprintf("%s %q is paused", kind.Noun(), obj.GetName()),
					Fix: "Start it with: " + api.ResumeCommand(obj),
				})
				continue
			}
			fix := "Correct it, or delete it. For all that it says, run: fission %s get %s -n %s -o yaml"
			if strings.HasSuffix(problem.Reason, "Missing") {
				fix = "Create what is missing, or run: fission %s delete %s -n %s"
			}
			findings = append(findings, local.Finding{
				Check: "objects", Verdict: local.Failed,
				Message: fmt.Sprintf("%s %q: %s", kind.Noun(), obj.GetName(), view.FirstLine(problem.Message)),
				Fix:     fmt.Sprintf(fix, commandFor(kind), obj.GetName(), obj.GetNamespace()),
			})
		}
	}
	if len(findings) == 0 {
		findings = append(findings,
			local.Judge("objects", fmt.Sprintf("all %d are valid, and have what they refer to", count), local.Failed, nil))
	}
	return findings
}

func commandFor(kind api.Kind) string {
	return map[api.Kind]string{
		api.KindEnvironment: "env", api.KindPackage: "pkg", api.KindFunction: "fn",
		api.KindHTTPTrigger: "route", api.KindTimeTrigger: "timer", api.KindWorkflow: "workflow",
		api.KindMessageQueueTrigger: "mqt", api.KindKubernetesWatchTrigger: "watch", api.KindCanaryConfig: "canary",
	}[kind]
}
