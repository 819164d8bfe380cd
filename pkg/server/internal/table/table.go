// Package table is the protocol between the executor and the routers. Over one connection
// the executor sends changes to a table of routes, functions and instances, and a router
// answers with reports. Each report is the router's whole state, so a lost connection
// loses nothing.
package table

import (
	"encoding/json"
	"time"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/workload"
)

// ReportInterval is how often a router reports while it is in use.
const ReportInterval = 500 * time.Millisecond

// Key names a function or a route in the table.
type Key struct {
	Namespace string `json:"namespace"`
	// Name is an api.Target for a function.
	Name string `json:"name"`
}

func (k Key) String() string { return k.Namespace + "/" + k.Name }

// Update is a change to the table. An empty one is a heartbeat.
type Update struct {
	Seq uint64 `json:"seq"`
	// Full means that whatever the update does not list is gone.
	Full             bool        `json:"full,omitempty"`
	Functions        []*Function `json:"functions,omitempty"`
	Routes           []*Route    `json:"routes,omitempty"`
	RemovedFunctions []Key       `json:"removedFunctions,omitempty"`
	RemovedRoutes    []Key       `json:"removedRoutes,omitempty"`
	// Died maps each instance that has just died to the cause.
	Died map[string]string `json:"died,omitempty"`
	// Withdrawn names the instances in which a request timed out, once every router has dropped them.
	Withdrawn []string `json:"withdrawn,omitempty"`
	// ListRequests asks for every request to be reported, while somebody watches them.
	ListRequests bool `json:"listRequests,omitempty"`
	// Login is in every update while the router's login is on.
	Login *Login `json:"login,omitempty"`
	// Trials are sent once, and again in a whole table while they are undecided.
	Trials []Trial `json:"trials,omitempty"`
}

// Function is all that a router knows of a function. It is never changed once it is sent.
type Function struct {
	Key                 Key           `json:"key"`
	UID                 string        `json:"uid"`
	ResourceVersion     string        `json:"resourceVersion"`
	Revision            int           `json:"revision,omitempty"`
	Timeout             time.Duration `json:"timeout"`
	StartTimeout        time.Duration `json:"startTimeout"`
	RequestsPerInstance int           `json:"requestsPerInstance"`
	MaxInstances        int           `json:"maxInstances,omitempty"`
	OnceOnly            bool          `json:"onceOnly,omitempty"`
	// Foreign instances take their load call on the port that serves requests.
	Foreign bool `json:"foreign,omitempty"`
	// KeepsConnections is set for instances that never close an idle connection.
	KeepsConnections bool       `json:"keepsConnections,omitempty"`
	Instances        []Instance `json:"instances,omitempty"`
	// FinishesCalls keeps from an instance that a caller has left, so that the end of the call can be seen.
	FinishesCalls bool `json:"finishesCalls,omitempty"`
	// Single is set for a function whose next instance starts only once the last has stopped. Requests wait while
	// that drains, so its WebSockets and streams are ended.
	Single bool `json:"single,omitempty"`
	// Private functions are served only to callers with the installation's token.
	Private bool `json:"private,omitempty"`
	// Protected is set for a function that has, or has had, a route that needs a credential.
	Protected bool           `json:"protected,omitempty"`
	Streaming *api.Streaming `json:"streaming,omitempty"`
	Tool      *Tool          `json:"tool,omitempty"`
	Site      *Site          `json:"site,omitempty"`
	Sticky    api.Sticky     `json:"sticky,omitzero"`
	// Problem is why the function has no instance and will get none for now. Calls fail with it.
	Problem string `json:"problem,omitempty"`
	// Delay is why an instance is slow to come. Calls wait, and fail with it if they time out.
	Delay string `json:"delay,omitempty"`
}

// Tool describes a function to MCP clients.
type Tool struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Schema      json.RawMessage `json:"schema"`
	// Created is the function's Unix time of creation.
	Created int64 `json:"created"`
	Public  bool  `json:"public,omitempty"`
}

// Instance is somewhere to send a function's requests.
type Instance struct {
	ID  string `json:"id"`
	Pod string `json:"pod,omitempty"`
	// Address is "host:port", or the absolute path of a Unix socket.
	Address string `json:"address"`
	// Shape says what answers there.
	Shape workload.Shape `json:"shape,omitempty"`
	// Router is the only one that may use the instance of a onceOnly function.
	Router string `json:"router,omitempty"`
}

// Route is a valid HTTP trigger whose functions all exist. A protected one that cannot serve is
// listed too, and refuses everybody, so that its requests and its functions stay protected.
type Route struct {
	Key  Key    `json:"key"`
	Host string `json:"host,omitempty"`
	// Path is a template, or a prefix.
	Path       string               `json:"path"`
	Prefix     bool                 `json:"prefix,omitempty"`
	KeepPrefix bool                 `json:"keepPrefix,omitempty"`
	Methods    []string             `json:"methods"`
	Targets    []api.WeightedTarget `json:"targets"`
	CORS       *api.CORS            `json:"cors,omitempty"`
	Access     *Access              `json:"access,omitempty"`
	Async      bool                 `json:"async,omitempty"`
	// Yields is as api.YieldsAnnotation.
	Yields bool `json:"yields,omitempty"`
	// Inherit is as in api.Access.
	Inherit bool `json:"inherit,omitempty"`
}

// Report is a router's state at some time after it applied the update numbered Ack.
type Report struct {
	Ack uint64 `json:"ack"`
	// Uses leaves out the functions that have been idle since the last report.
	Uses []Use `json:"uses,omitempty"`
	// Calls, Timings and Requests cover the time since the last report.
	Calls    []api.Calls   `json:"calls,omitempty"`
	Timings  []Timing      `json:"timings,omitempty"`
	Requests []api.Request `json:"requests,omitempty"`
	// Issuers maps each issuer whose keys the router has tried to fetch to why that failed, or to "".
	Issuers map[string]string `json:"issuers,omitempty"`
	// Tried has the results of the trials that have ended since the last report.
	Tried []TrialResult `json:"tried,omitempty"`
}

// Use is what one router is doing with one function.
type Use struct {
	Function Key `json:"function"`
	// Demand counts the requests that wait or are in flight, and Peak is its highest
	// value since the last report.
	Demand int `json:"demand"`
	Peak   int `json:"peak"`
	// InFlight counts requests by instance, withdrawn ones included.
	InFlight map[string]int `json:"inFlight,omitempty"`
	// Unfit lists the instances that the router has stopped using.
	Unfit map[string]Fault `json:"unfit,omitempty"`
}

// Fault is why a router gave up on an instance.
type Fault string

// The values of Fault.
const (
	Unreachable Fault = "Unreachable"
	TimedOut    Fault = "TimedOut"
	// Spent is the instance of a onceOnly function that has had its request.
	Spent Fault = "Spent"
)
