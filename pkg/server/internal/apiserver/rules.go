package apiserver

import "fission.local/fission/pkg/server/api"

// rule says who may use a route, and what they then do where.
type rule struct {
	// pattern is an http.ServeMux's. One without a method is a prefix, beneath which paths pass as they are.
	pattern    string
	credential Credential
	verb       Verb
	scope      scope
}

// rules lists every route of the controller.
func rules() []rule {
	all := []rule{
		{"GET /healthz", None, Read, whole},
		{"GET /v2/info", User, Read, whole},
		{"POST /v2/changes", User, Write, inContent},
		{"POST /v2/rollouts", User, Write, inContent},
		{"/v2/invoke/", User, Invoke, afterPrefix},
		{"/proxy/workflows-apiserver/", User, Write, whole},

		{"GET /v2/functions/{name}/logs", User, Read, queryOrDefault},
		{"GET /v2/functions/{name}/run", User, Write, queryOrDefault},
		{"GET /v2/logs", User, Read, filtered},
		{"GET /v2/live", User, Read, filtered},
		{"GET /v2/traffic", User, Read, filtered},
		{"GET /v2/requests", User, Read, filtered},
		{"GET /v2/requests/{id}", User, Read, inContent},
		{"DELETE /v2/pods/{name}", User, Write, queryOrAll},

		{"GET /v2/data", User, Read, filtered},
		{"DELETE /v2/data/{name}", User, Write, queryOrDefault},
		{"GET /v2/data/{name}/copy", User, ReadSecrets, queryOrDefault},
		{"PUT /v2/data/{name}/copy", User, Write, queryOrDefault},

		// Keys and values are secrets, as either may be a session's token.
		{"GET /v2/functions/{name}/state", User, ReadSecrets, queryOrDefault},
		{"GET /v2/functions/{name}/state/value", User, ReadSecrets, queryOrDefault},
		{"PUT /v2/functions/{name}/state/value", User, Write, queryOrDefault},
		{"DELETE /v2/functions/{name}/state/value", User, Write, queryOrDefault},
		{"GET /v2/keyspaces", User, Read, filtered},
		{"DELETE /v2/keyspaces/{name}", User, Write, queryOrDefault},
		{"GET /v2/keyspaces/{name}/copy", User, ReadSecrets, queryOrDefault},
		{"PUT /v2/keyspaces/{name}/copy", User, Write, queryOrDefault},
		// Fission's interface has a token and refusals of its own, which its handler sees to.
		{"/v1/state", None, Write, inContent},

		{"GET /v2/archives", User, Read, inContent},
		{"POST /v2/archives", User, Write, inContent},
		{"GET /v2/archives/{id}", User, Read, inContent},
		{"DELETE /v2/archives/{id}", User, Write, inContent},
		{"POST /v2/archives/{id}/keep", User, Read, inContent},
		{"POST /v2/archives/{id}/link", User, Share, inContent},

		{"GET /v2/topics", User, Read, filtered},
		{"GET /v2/topics/{topic}", User, Read, queryOrDefault},
		{"POST /v2/topics/{topic}", User, Write, queryOrDefault},
		{"DELETE /v2/topics/{topic}", User, Write, queryOrDefault},
		{"POST /v2/topics/{topic}/replay", User, Write, queryOrDefault},
		{"GET /v2/topics/-/records", User, Read, filtered},
		{"POST /v2/topics/-/records", User, Write, inContent},

		{"GET /v2/calls", User, Read, filtered},
		{"GET /v2/calls/counts", User, Read, filtered},
		{"GET /v2/calls/{id}", User, Read, inContent},
		{"POST /v2/calls/{action}", User, Write, filtered},
		{"GET /v2/calls/export", User, Read, inContent},
		{"POST /v2/calls/import", User, Write, inContent},

		{"GET /v2/runs", User, Read, filtered},
		{"POST /v2/runs", User, Invoke, queryOrDefault},
		{"GET /v2/runs/{name}", User, Read, queryOrDefault},
		{"DELETE /v2/runs/{name}", User, Write, queryOrDefault},
		{"GET /v2/runs/{name}/history", User, Read, queryOrDefault},
		{"POST /v2/runs/{name}/cancel", User, Write, queryOrDefault},
		{"POST /v2/runs/{name}/retry", User, Write, queryOrDefault},
		{"POST /v2/runs/{name}/events/{event}", User, Invoke, queryOrDefault},
		{"GET /v2/runs/-/counts", User, Read, filtered},
		{"POST /v2/runs/-/resume", User, Write, queryOrDefault},
		{"POST /v2/runs/-/discard", User, Write, queryOrDefault},
		{"GET /v2/runs/-/records", User, Read, filtered},
		{"POST /v2/runs/-/records", User, Write, inContent},

		{"GET /v2/user", User, Read, whole},
		{"GET /v2/users", User, Administer, whole},
		{"POST /v2/users", User, Administer, whole},
		{"DELETE /v2/users/{name}", User, Administer, whole},
		{"GET /v2/users/-/records", User, Administer, whole},
		{"POST /v2/users/-/records", User, Administer, whole},
		{"GET /v2/history", User, Read, filtered},
		{"POST /v2/history", User, Administer, whole},

		{"POST /publish/{namespace}/{topic}", Function, Write, inPath},
		{"POST /workflows/{namespace}/{workflow}", Workflow, Invoke, inPath},
		{"POST /workflows/{namespace}/runs/{run}/events/{event}", Workflow, Invoke, inPath},
		{"POST /internal/runs", Component, Invoke, inContent},
		{"GET /internal/runs/{namespace}/{run}", Component, Read, inContent},
		{"GET /internal/archive", Link, Read, whole},
		{"POST /internal/site", Component, Read, inContent},
		{"GET /internal/certificates", Component, ReadSecrets, whole},
		{"GET /internal/challenge", Component, Read, whole},
		{"GET /v2/certificate", User, Read, whole},
		{"POST /internal/logs", Component, Write, inContent},
		{"POST /internal/requests", Component, Write, inContent},
		{"POST /calls/", Component, Invoke, inContent},
		{"GET /calls/{id}", Component, Read, inContent},
	}
	for _, kind := range api.Kinds() {
		get := Read
		if kind == api.KindSecret {
			get = ReadSecrets // A list leaves the values out.
		}
		all = append(all,
			rule{"GET " + kind.Path(), User, Read, filtered},
			rule{"POST " + kind.Path(), User, Write, inContent},
			rule{"GET " + kind.Path() + "/{name}", User, get, queryOrDefault},
			rule{"PUT " + kind.Path() + "/{name}", User, Write, inContent},
			rule{"DELETE " + kind.Path() + "/{name}", User, Write, queryOrDefault},
		)
	}
	return all
}

// deeds has the history's words for the routes that write. See deedOf.
func deeds() map[string]string {
	all := map[string]string{
		"DELETE /v2/pods/{name}":         "deleted pod {name}",
		"DELETE /v2/archives/{id}":       "deleted archive {id}",
		"DELETE /v2/data/{name}":         "deleted the data of {name}",
		"PUT /v2/data/{name}/copy":       "restored the data of {name}",
		"GET /v2/functions/{name}/run":   "ran a command in {name}",
		"DELETE /v2/topics/{topic}":      "deleted topic {topic}",
		"POST /v2/topics/{topic}/replay": "replayed topic {topic}",
		"DELETE /v2/runs/{name}":         "deleted workflow run {name}",
		"POST /v2/runs/{name}/cancel":    "cancelled workflow run {name}",
		"POST /v2/runs/{name}/retry":     "retried workflow run {name}",

		"PUT /v2/functions/{name}/state/value":    "set a key in the state of {name}",
		"DELETE /v2/functions/{name}/state/value": "deleted a key in the state of {name}",
		"DELETE /v2/keyspaces/{name}":             "purged keyspace {name}",
		"PUT /v2/keyspaces/{name}/copy":           "restored keyspace {name}",

		// These are traffic, or change nothing that serves.
		"POST /v2/rollouts": "", "POST /v2/archives": "", "POST /v2/topics/{topic}": "", "/proxy/workflows-apiserver/": "",
		// The handlers of these know more, and call Access.Record.
		"POST /v2/changes": "", "POST /v2/topics/-/records": "", "POST /v2/calls/{action}": "", "POST /v2/calls/import": "",
		"POST /v2/runs/-/resume": "", "POST /v2/runs/-/discard": "", "POST /v2/runs/-/records": "",
	}
	for _, kind := range api.Kinds() {
		all["POST "+kind.Path()], all["PUT "+kind.Path()+"/{name}"], all["DELETE "+kind.Path()+"/{name}"] = "", "", ""
	}
	return all
}
