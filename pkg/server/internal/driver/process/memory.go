package process

import (
	"maps"
	"slices"
	"time"

	"fission.local/fission/internal/procgroup"
	"fission.local/fission/internal/runtimes"
	"fission.local/fission/pkg/server/internal/driver"
)

// interpreterStart is about what a spare saves, unless its runtime forks.
const interpreterStart = 50 * time.Millisecond

// Memory implements driver.Driver.
func (d *Driver) Memory(instances []string) driver.Memory {
	memory := driver.Memory{
		Free: procgroup.FreeMemory(), Warm: d.host.Warm(),
		Instances: map[string]int64{}, Spares: map[driver.Key]driver.Spare{},
	}
	ofInstances, ofSpares := d.leaders(instances)
	leaders := slices.AppendSeq(slices.Collect(maps.Values(ofInstances)), maps.Values(ofSpares))
	for _, warm := range memory.Warm {
		leaders = append(leaders, warm.PIDs...)
	}
	bytes := procgroup.GroupMemory(leaders)
	for id, pid := range ofInstances {
		memory.Instances[id] = bytes[pid]
	}
	for key, pid := range ofSpares {
		if bytes[pid] > 0 {
			memory.Spares[key] = driver.Spare{Bytes: bytes[pid], Saves: interpreterStart}
		}
	}
	for n, warm := range memory.Warm {
		for _, pid := range warm.PIDs {
			memory.Warm[n].Bytes += bytes[pid]
		}
	}
	return memory
}

// leaders finds the processes of some instances, and of one spare of each pool that more spares would speed up.
func (d *Driver) leaders(instances []string) (ofInstances map[string]int, ofSpares map[driver.Key]int) {
	ofInstances, ofSpares = map[string]int{}, map[driver.Key]int{}
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, id := range instances {
		if i := d.instances[id]; i != nil {
			ofInstances[id] = i.process.PID
		}
	}
	for key, pool := range d.pools {
		spares := pool.agent.Spares()
		if len(spares) > 0 && spares[0].Ready() && !runtimes.Get(d.Builtin(pool.environment)).Interpreter.Forks {
			ofSpares[key] = spares[0].PID
		}
	}
	return ofInstances, ofSpares
}

// DropWarm implements driver.Driver.
func (d *Driver) DropWarm(id string) { d.host.DropWarm(id) }
