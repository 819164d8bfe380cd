package variables

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"fission.local/fission/pkg/server/api"
)

func TestResolve(t *testing.T) {
	secret := func(key, value string) api.Object { return &corev1.Secret{Data: map[string][]byte{key: []byte(value)}} }
	objects := map[string]api.Object{
		"Secret/ns/db":      &corev1.Secret{Data: map[string][]byte{"USER": []byte("ann"), "PASS": []byte("s3cret")}},
		"ConfigMap/ns/conf": &corev1.ConfigMap{Data: map[string]string{"USER": "bob", "EMPTY": ""}},
		"Secret/other/far":  secret("A", "s3cret"),
		"Secret/ns/binary":  secret("A", "s3cret\xff"),
		"Secret/ns/nul":     secret("A", "s3cret\x00"),
		"Secret/ns/large":   secret("A", strings.Repeat("s3cret", 30000)),
		"Secret/ns/digit":   secret("1st", "s3cret"),
	}
	const db, conf = `{secretRef: {name: db}}`, `{configMapRef: {name: conf}}`
	user := func(selector string) string { return `env: [{name: USER, valueFrom: {` + selector + `}}]` }
	for spec, want := range map[string]string{
		`env: [{name: B, value: "1"}, {name: A}]`:           "B=1 A=",
		`envFrom: [` + db + `]`:                             "PASS=s3cret USER=ann",
		`envFrom: [` + db + `, ` + conf + `]`:               "EMPTY= PASS=s3cret USER=bob",
		`envFrom: [{prefix: DB_, secretRef: {name: db}}]`:   "DB_PASS=s3cret DB_USER=ann",
		`{envFrom: [` + db + `], env: [{name: PASS}]}`:      "USER=ann PASS=",
		`envFrom: [{secretRef: {name: x, optional: true}}]`: "",
		`envFrom: [{secretRef: {name: far}}]`:               "SecretMissing",
		`envFrom: [{configMapRef: {name: db}}]`:             "ConfigMapMissing",
		`envFrom: [{secretRef: {name: binary}}]`:            "VariableInvalid",
		`envFrom: [{secretRef: {name: nul}}]`:               "VariableInvalid",
		`envFrom: [{secretRef: {name: large}}]`:             "VariableInvalid",
		`envFrom: [{secretRef: {name: digit}}]`:             "VariableInvalid",
		user(`secretKeyRef: {name: db, key: PASS}`):         "USER=s3cret",
		user(`configMapKeyRef: {name: conf, key: EMPTY}`):   "USER=",
		user(`secretKeyRef: {name: db, key: x}`):            "KeyMissing",

		`envFrom: [` + conf + "]\n" + user(`secretKeyRef: {name: db, key: x, optional: true}`): "EMPTY= USER=bob",
	} {
		fn := &api.Function{}
		fn.Namespace = "ns"
		if yaml.UnmarshalStrict([]byte(spec), &fn.Spec) != nil {
			t.Fatalf("%s is not a spec", spec)
		}
		all, err := Resolve(func(key api.Key) api.Object { return objects[key.Path()] }, fn)
		var got []string
		for _, variable := range all {
			got = append(got, variable.Name+"="+variable.Value)
			if variable.Value == "s3cret" && variable.ValueFrom == nil {
				t.Errorf("%s: a pod template would hold the value of %s", spec, variable.Name)
			}
		}
		if err != nil {
			got = []string{err.Reason}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %q, want %q", spec, got, want)
		}
		if after, _ := yaml.Marshal([]any{fn, err}); strings.Contains(string(after), "s3cret") {
			t.Errorf("%s: the function or the error holds a secret: %s", spec, after)
		}
	}
}
