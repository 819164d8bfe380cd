package executor

import (
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/observe/metrics"
)

func registerMetrics(e *Executor) {
	registry := e.config.Metrics
	perFunction := func(name, help string, value func(*function) int) {
		registry.Total(name, help, []string{metrics.Namespace, metrics.Function}, func(add metrics.Add) {
			_ = e.loop.do(func() {
				for _, f := range e.functions.byKey {
					if f.startsSucceeded+f.startsFailed > 0 {
						add(float64(value(f)), f.key.Namespace, f.key.Name)
					}
				}
			})
		})
	}
	perFunction("fission_function_cold_starts_total", "Instances started.",
		func(f *function) int { return f.startsSucceeded })
	perFunction("fission_function_cold_start_errors_total", "Instances that failed to start.",
		func(f *function) int { return f.startsFailed })

	const help = "Pods or processes. Those with the role generic are the pools."
	registry.Gauge("fission_pods", help, []string{"namespace", "environment", "role", "state"}, func(add metrics.Add) {
		live, _ := e.Live("")
		for _, pod := range live.Pods {
			if pod.Role != api.RoleControl {
				add(1, pod.Namespace, pod.Environment, string(pod.Role), string(pod.State))
			}
		}
	})
}
