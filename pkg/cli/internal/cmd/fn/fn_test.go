package fn

import (
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"fission.local/fission/pkg/cli/internal/cmdutil"
	"fission.local/fission/pkg/server/api"
)

func TestFlagsChangeOnlyWhatTheyName(t *testing.T) {
	const deployed = `{InvokeStrategy: {ExecutionStrategy: {ExecutorType: newdeploy, MinScale: 2, MaxScale: 5}}`
	const pooled = `{InvokeStrategy: {ExecutionStrategy: {ExecutorType: poolmgr}}`
	for _, c := range []struct{ before, flags, after string }{
		{`{}`, "", pooled + `}`},
		{`{}`, "--rpp 3 --con 2 --yolo=false --idletimeout 0",
			pooled + `, requestsPerPod: 3, concurrency: 2, idletimeout: 0}`},
		{`{}`, "--executortype NewDeploy",
			`{InvokeStrategy: {ExecutionStrategy: {ExecutorType: newdeploy, MinScale: 1, MaxScale: 1}}}`},
		{`{}`, "--executortype newdeploy --minscale 0",
			`{InvokeStrategy: {ExecutionStrategy: {ExecutorType: newdeploy, MaxScale: 1}}}`},
		{`{}`, "--executortype newdeploy --minscale 2 --maxscale 5", deployed + `}`},
		{deployed + `}`, "--ft 5", deployed + `, functionTimeout: 5}`},
		{deployed + `}`, "--executortype poolmgr", pooled + `}`},
		{deployed + `}`, "--targetcpu 50",
			`{InvokeStrategy: {ExecutionStrategy: {ExecutorType: newdeploy, MinScale: 2, MaxScale: 5,
			hpaMetrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}}]}}}`},
		{deployed + `, resources: {limits: {cpu: "1"}}}`, "--mincpu 100 --minmemory 64",
			deployed + `, resources: {requests: {cpu: 100m, memory: 64Mi}, limits: {cpu: "1", memory: 64Mi}}}`},
		{`{env: [{name: A, value: a}, {name: B}, {name: C}]}`, "--env-var B=x,z --env-var C- --env-var D=-",
			pooled + `, env: [{name: A, value: a}, {name: B, value: "x,z"}, {name: D, value: "-"}]}`},
		{`{}`, "--streaming", pooled + `, streaming: {}}`},
		{`{streaming: {protocol: sse}}`, "--streamingmaxduration 9",
			pooled + `, streaming: {protocol: sse, maxDurationSeconds: 9}}`},
		{`{streaming: {}, tool: {description: a}}`, "--streaming=false --expose-as-mcp=false", pooled + `}`},
		{`{tool: {description: a, inputSchema: {}}}`, "--tool-name b --tool-input-schema=",
			pooled + `, tool: {description: a, toolName: b}}`},
		{`{secrets: [{name: a}], configmaps: [{name: b}]}`, "--secret=", pooled + `, configmaps: [{name: b}]}`},
	} {
		cmd, s := &cobra.Command{}, &settings{}
		s.addCodeFlags(cmd)
		s.addCommonFlags(cmdutil.NewFactory(nil), cmd)
		var got, want api.Function
		for _, err := range []error{
			yaml.UnmarshalStrict([]byte(c.before), &got.Spec), yaml.UnmarshalStrict([]byte(c.after), &want.Spec),
			cmd.ParseFlags(strings.Fields(c.flags)), s.apply(&got),
		} {
			if err != nil {
				t.Fatalf("%s: %v", c.flags, err)
			}
		}
		gotText, _ := yaml.Marshal(got.Spec)
		if wantText, _ := yaml.Marshal(want.Spec); string(gotText) != string(wantText) {
			t.Errorf("%s: got\n%swant\n%s", c.flags, gotText, wantText)
		}
	}
}
