package agent

import (
	"fmt"
	"testing"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/workload"
)

// Several routers may each send an instance a request, and one may leave before its handler has ended.
func TestALambdaHandlerRunsOneRequestAtATime(t *testing.T) {
	for builtin, code := range map[api.Builtin]api.Archive{
		api.Node: file("index.js", `let running = 0;
exports.handler = async (event, context) => {
  const found = running++;
  console.log('began', event.rawPath);
  await new Promise((resolve) => setTimeout(resolve, 300));
  running--;
  return String(found);
};`),
		api.Python: file("main.py", `import time
running = 0
def handler(event, context):
    global running
    found = running
    running += 1
    print("began", event["rawPath"], flush=True)
    time.sleep(0.3)
    running -= 1
    return str(found)
`),
	} {
		t.Run(string(builtin), func(t *testing.T) {
			r := newRig(t, builtin)
			function := r.mustLoad(t, code)
			leaver, err := dial(function.Instance)
			if err != nil {
				t.Fatal(err)
			}
			fmt.Fprintf(leaver, "GET /leaver HTTP/1.1\r\nHost: a\r\nX-Fission-Function-Uid: %s\r\n\r\n", testUID)
			r.awaitLog(t, "began /leaver")
			leaver.Close()
			function.call(t, "GET /next", nil).want(t, 200, "0")

			stated := r.mustLoad(t, code, func(load *workload.Load) { load.Function.Spec.RequestsPerPod = 64 })
			if function.Requests != 1 || stated.Requests != 64 {
				t.Errorf("it takes %d by default, and %d when told to take 64", function.Requests, stated.Requests)
			}
		})
	}
}
