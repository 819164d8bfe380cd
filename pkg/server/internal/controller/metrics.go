package controller

import (
	"strconv"

	"k8s.io/apimachinery/pkg/api/meta"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/observe/metrics"
	"fission.local/fission/pkg/server/internal/storage/store"
)

// Register adds gauges of what the installation stores.
func (c *Controller) Register(registry *metrics.Registry) {
	registry.Gauge("fission_packages", "Packages by the state of their build.", []string{"status"}, func(add metrics.Add) {
		for _, pkg := range store.All[*api.Package](c.Cache) {
			add(1, string(pkg.Status.BuildStatus))
		}
	})
	registry.Gauge("fission_triggers",
		"Triggers by kind, and by whether they are ready.", []string{"kind", "ready"}, func(add metrics.Add) {
			for _, kind := range api.Kinds() {
				if api.FunctionReferenceOf(kind.New()) == nil {
					continue
				}
				for _, key := range c.Cache.Keys(kind) {
					if trigger := c.Cache.Lookup(key); trigger != nil {
						add(1, string(kind),
							strconv.FormatBool(meta.IsStatusConditionTrue(api.StatusOf(trigger).Conditions, api.ConditionReady)))
					}
				}
			}
		})
	archives := func(name, help string, value func(api.ArchiveInfo) float64) {
		registry.Gauge(name, help, nil, func(add metrics.Add) {
			add(0)
			infos, _ := c.Archives.List()
			for _, info := range infos {
				add(value(info))
			}
		})
	}
	archives("fission_archives", "Stored archives.", func(api.ArchiveInfo) float64 { return 1 })
	archives("fission_archive_memory_bytes", "The size of the stored archives.", func(info api.ArchiveInfo) float64 {
		return float64(info.Size)
	})
}
