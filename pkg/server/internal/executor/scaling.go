package executor

import (
	"slices"
	"time"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/driver"
)

// firstStarts is how many instances a function may start at once. Beyond it the count can only
// double, so that a burst of quick requests is served before it has emptied the pool many times.
const firstStarts = 4

func startsAtOnce(want, ready, allowed int) int {
	return min(want-ready, allowed, max(firstStarts, ready))
}

// usesPool reports whether the executor starts each instance by itself, where otherwise the driver keeps replicas.
func usesPool(load *driver.Load) bool {
	return load.Function.Spec.Executor() == api.PoolManager || keepsData(load)
}

// requestsOfEach is how many requests an instance of the serving version takes at once. Where the function
// states no kind, only a loaded instance knows whether its code is a Lambda handler.
func requestsOfEach(f *function) int {
	for _, i := range f.instances {
		if f.isCurrent(i) && i.Requests > 0 {
			return min(i.Requests, f.serving.load.RequestsPerInstance)
		}
	}
	return f.serving.load.RequestsPerInstance
}

func instancesFor(f *function, requests int) int {
	if requests == 0 {
		return 0
	}
	return min((requests-1)/requestsOfEach(f)+1, f.serving.load.Function.Spec.MaxInstances())
}

// instancesToKeep is how many instances a function should have, given how many it has recently needed.
func instancesToKeep(load *driver.Load, needed int) int {
	spec := &load.Function.Spec
	least := spec.InvokeStrategy.ExecutionStrategy.MinScale
	if usesPool(load) {
		least = spec.RetainPods
	}
	if load.Autoscaled && max(needed, least) > 0 {
		return spec.MaxInstances() // How many there are is the autoscaler's choice.
	}
	return min(max(needed, least), spec.MaxInstances())
}

// sortBusiestFirst leaves equally busy instances in order of age, as the older one has warmed up.
func sortBusiestFirst(instances []*instance, use usage) {
	slices.SortStableFunc(instances, func(a, b *instance) int { return use.inFlight[b.ID] - use.inFlight[a.ID] })
}

// keepServing has keep of these serving or surplus instances serve, and withdraws the others.
func keepServing(instances []*instance, keep int, use usage) {
	sortBusiestFirst(instances, use)
	slices.SortStableFunc(instances, func(a, b *instance) int { return int(a.state - b.state) }) // Serving ones first.
	for n, i := range instances {
		if n < keep {
			i.state, i.withdrawnIn = serving, 0
		} else {
			i.state, i.why = surplus, "it was idle"
		}
	}
}

// assignToRouters gives each router as many instances of a onceOnly function as it has requests for it.
func assignToRouters(instances []*instance, use usage, now time.Time) {
	unmet := use.demandByRouter
	sortBusiestFirst(instances, use)
	for _, i := range instances {
		if i.router == "" {
			continue
		}
		unmet[i.router]--
		if unmet[i.router] < 0 {
			i.retire(now, "the request that it was for has gone")
		}
	}
	for _, i := range instances {
		for router, count := range unmet {
			if i.router == "" && count > 0 {
				i.router, unmet[router] = router, count-1
			}
		}
	}
}
