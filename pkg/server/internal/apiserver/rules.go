package apiserver

import "fission.local/fission/pkg/server/api"

// rule says who may use a route, and what they then do where.
type rule struct {
	// pattern is an http.ServeMux's. One without a method is a prefix, beneath which paths pass as they are.
	pattern    string
	credential Credential
	verb       Verb
	namespace  namespaceOf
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
		{"GET /v2/logs", User, Read, queryOrAll},
		{"GET /v2/live", User, Read, queryOrAll},
		{"GET /v2/traffic", User, Read, queryOrAll},
		{"GET /v2/requests", User, Read, queryOrAll},
		{"GET /v2/requests/{id}", User, Read, inContent},
		{"DELETE /v2/pods/{name}", User, Write, queryOrAll},

		{"GET /v2/data", User, Read, queryOrAll},
		{"DELETE /v2/data/{name}", User, Write, queryOrDefault},
		{"GET /v2/data/{name}/copy", User, ReadSecrets, queryOrDefault},
		{"PUT /v2/data/{name}/copy", User, Write, queryOrDefault},

		{"GET /v2/archives", User, Read, whole},
		{"POST /v2/archives", User, Write, whole},
		{"GET /v2/archives/{id}", User, Read, whole},
		{"DELETE /v2/archives/{id}", User, Write, whole},
		{"POST /v2/archives/{id}/keep", User, Write, whole},
		{"POST /v2/archives/{id}/link", User, Read, whole},

		{"GET /v2/topics", User, Read, queryOrAll},
		{"GET /v2/topics/{topic}", User, Read, queryOrDefault},
		{"POST /v2/topics/{topic}", User, Write, queryOrDefault},
		{"DELETE /v2/topics/{topic}", User, Write, queryOrDefault},
		{"POST /v2/topics/{topic}/replay", User, Write, queryOrDefault},
		{"GET /v2/topics/-/records", User, Read, queryOrAll},
		{"POST /v2/topics/-/records", User, Write, inContent},

		{"GET /v2/calls", User, Read, queryOrAll},
		{"GET /v2/calls/counts", User, Read, queryOrAll},
		{"GET /v2/calls/{id}", User, Read, inContent},
		{"POST /v2/calls/{action}", User, Write, queryOrAll},
		{"GET /v2/calls/export", User, ReadSecrets, inContent},
		{"POST /v2/calls/import", User, Write, inContent},

		{"POST /publish/{namespace}/{topic}", Function, Write, inPath},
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
			rule{"GET " + kind.Path(), User, Read, queryOrAll},
			rule{"POST " + kind.Path(), User, Write, inContent},
			rule{"GET " + kind.Path() + "/{name}", User, get, queryOrDefault},
			rule{"PUT " + kind.Path() + "/{name}", User, Write, inContent},
			rule{"DELETE " + kind.Path() + "/{name}", User, Write, queryOrDefault},
		)
	}
	return all
}
