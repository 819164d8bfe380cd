package executor

import (
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/metrics"
)

func (e *Executor) register(registry *metrics.Registry) {
	perFunction := func(name, help string, value func(*function) int) {
		registry.Total(name, help, []string{metrics.Namespace, metrics.Function}, func(add metrics.Add) {
			e.do(func() {
				for _, f := range e.functions {
					if f.startsTried > 0 {
						add(float64(value(f)), f.key.Namespace, f.key.Name)
					}
				}
			})
		})
	}
	perFunction("fission_function_cold_starts_total", "Instances started.", func(f *function) int { return f.startsTried - f.startsFailed })
	perFunction("fission_function_cold_start_errors_total", "Instances that failed to start.", func(f *function) int { return f.startsFailed })

	registry.Gauge("fission_pods", "Pods or processes. Those with the role generic are the pools.", []string{"namespace", "environment", "role", "state"}, func(add metrics.Add) {
		live, _ := e.Live("")
		for _, pod := range live.Pods {
			if pod.Role != api.RoleControl {
				add(1, pod.Namespace, pod.Environment, string(pod.Role), string(pod.State))
			}
		}
	})
}
