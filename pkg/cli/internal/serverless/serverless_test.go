package serverless

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// read takes names and contents in turn, and describes the project line by line.
func read(t *testing.T, stage string, files ...string) string {
	dir := t.TempDir()
	for i := 0; i < len(files); i += 2 {
		name := filepath.Join(dir, files[i])
		// As an editor on Windows may save it.
		content := "\ufeff" + strings.ReplaceAll(files[i+1], "\n", "\r\n")
		if os.MkdirAll(filepath.Dir(name), 0o755) != nil || os.WriteFile(name, []byte(content), 0o644) != nil {
			t.Fatal("cannot write", name)
		}
	}
	p, err := Read(dir, stage)
	if p == nil || err != nil {
		return strings.ReplaceAll(fmt.Sprint(err), dir+"/", "")
	}
	var lines []string
	add := func(parts ...any) { lines = append(lines, strings.Join(strings.Fields(fmt.Sprintln(parts...)), " ")) }
	for _, fn := range p.Functions {
		add(fn.Name+":", fn.Dir, fn.Language, fn.Entrypoint, fn.Kind, fn.Timeout, fn.Variables)
		if fn.Site != nil {
			add("site", *fn.Site, fn.Exclude)
		}
		for _, r := range fn.Routes {
			add(r.Methods, r.Path, map[bool]string{true: "prefix"}[r.Prefix], r.Guard, r.Access.OIDCIssuer,
				r.Access.OIDCAudience, strings.Join(r.Access.OIDCClaims["scope"], ","))
			if r.CORS != nil {
				add("cors", r.CORS.AllowOrigins, r.CORS.MaxAge)
			}
		}
		for _, timer := range fn.Timers {
			add("timer", timer.Cron, timer.TimeZone, timer.Subpath)
		}
	}
	for _, skipped := range p.Skipped {
		place, _, _ := strings.Cut(skipped, " (")
		add("not", place)
	}
	return strings.Join(lines, "\n")
}

func want(t *testing.T, got, wanted string) {
	t.Helper()
	if diff := cmp.Diff(strings.Split(strings.TrimSpace(wanted), "\n"), strings.Split(got, "\n")); diff != "" {
		t.Error(diff)
	}
}

func TestAWSGIAppRunsWithoutItsPlugin(t *testing.T) {
	want(t, read(t, "", "serverless.yml", `
custom: {wsgi: {app: shop.app}}
provider: {name: aws, runtime: python3.12}
functions: {api: {handler: wsgi_handler.handler, events: [http: ANY /, http: "ANY {proxy+}"]}}
`), "api: . python shop.app app 0 map[AWS_DEFAULT_REGION:us-east-1 AWS_REGION:us-east-1]\n[ANY] /\n[ANY] prefix")
}

func TestServerlessYAML(t *testing.T) {
	t.Setenv("FROM_SHELL", "shell")
	want(t, read(t, "prod", "more.yml", "prod: {limit: 9}", "serverless.yml", `
service: shop
plugins: [serverless-offline]
params: {default: {tier: low}, prod: {tier: high}}
custom: {table: "${self:service}-${sls:stage}", loop: "${self:custom.loop}", shared: &shared {timeout: 12}}
provider:
  name: aws
  region: eu-west-1
  memorySize: 512
  httpApi:
    cors: {allowedOrigins: ["https://a.example"], maxAge: 60}
    authorizers:
      tokens: {type: jwt, issuerUrl: "https://id.example", audience: [shop]}
  environment:
    TABLE: ${self:custom.table}
    LIMIT: ${file(./more.yml):${opt:stage, 'dev'}.limit}
    MIX: ${env:UNSET_HERE, "a,b"}-${env:FROM_SHELL}-${param:tier}
    VERSION: 1.10
    KEY: ${ssm:/key, 'development'}
    ARN: !GetAtt Table.Arn
    LOOP: ${self:custom.loop}
functions:
  items:
    <<: *shared
    handler: src/items.handler
    events:
      - httpApi: "GET /items/{id}"
      - httpApi: "* /items/{key}"
      - httpApi: {path: "/files/{proxy+}", method: put, authorizer: {name: tokens, scopes: [write]}}
      - httpApi: "*"
      - sqs: arn:queue
  report:
    runtime: python3.12
    handler: report.main
    environment: {TABLE: other, LIMIT: null, MIX: "", VERSION: 2}
    events:
      - http: {path: report/, method: get, cors: true}
      - schedule: rate(2 hours)
      - schedule: {rate: ["cron(0/15 8 ? * 2-6 *)"], input: {days: 3, to: ann}}
      - schedule: {rate: rate(1 day), enabled: false}
      - schedule: cron(0 8 L * ? *)
  native: {runtime: java21, handler: a.B}
resources: {Resources: {Table: {Type: "AWS::DynamoDB::Table"}}}
`), `
items: . node src/items.handler lambda 12 map[AWS_DEFAULT_REGION:eu-west-1 AWS_REGION:eu-west-1 LIMIT:9 `+
		`MIX:a,b-shell-high TABLE:shop-prod VERSION:1.10]
[GET] /items/{id}
cors [https://a.example] 60s
[HEAD POST PUT PATCH DELETE OPTIONS] /items/{key}
cors [https://a.example] 60s
[PUT] /files/{proxy:.+} https://id.example shop write
cors [https://a.example] 60s
[ANY] prefix
cors [https://a.example] 60s
report: . python report.main lambda-v1 0 map[AWS_DEFAULT_REGION:eu-west-1 AWS_REGION:eu-west-1 MIX: `+
		`TABLE:other VERSION:2]
[GET] /report
cors [*]
timer @every 120m /.fission/schedule
timer 0/15 8 * * mon-fri /.fission/schedule?input=%7B%22days%22%3A3%2C%22to%22%3A%22ann%22%7D
not functions.items.events[4].sqs
not functions.native
not functions.report.events[3].schedule
not functions.report.events[4].schedule
not plugins
not provider.environment.ARN
not provider.environment.KEY
not provider.environment.LOOP
not provider.memorySize
not resources`)
}

func TestSAMTemplate(t *testing.T) {
	want(t, read(t, "", "hello/app.py", "", "template.yaml", `
Transform: AWS::Serverless-2016-10-31
Parameters: {Tier: {Type: String, Default: low}, Password: {Type: String, Default: change-me, NoEcho: true}}
Globals:
  Function: {Timeout: 3, Runtime: python3.12, Environment: {Variables: {TIER: !Sub "${Tier}-1", TABLE: !Ref Table}}}
  Api: {Cors: "'https://a.example'"}
Resources:
  Hello:
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: hello/
      Handler: app.lambda_handler
      Architectures: [x86_64]
      Environment: {Variables: {PASSWORD: !Ref Password}}
      Events:
        Get: {Type: Api, Properties: {Path: /hello, Method: get}}
        Night:
          Type: ScheduleV2
          Properties: {ScheduleExpression: "cron(0 1 ? * 1 *)", ScheduleExpressionTimezone: UTC}
        Upload: {Type: S3}
  Own:
    Type: AWS::Serverless::Function
    Properties: {Handler: own.handler, FunctionUrlConfig: {AuthType: NONE}}
  Remote: {Type: "AWS::Serverless::Function", Properties: {CodeUri: "s3://a/b", Handler: a.b}}
  Table: {Type: "AWS::DynamoDB::Table"}
`), `
Hello: hello python app.lambda_handler lambda-v1 3 map[TIER:low-1]
[GET] /hello
cors [https://a.example]
timer 0 1 * * sun UTC /.fission/schedule
Own: . python own.handler lambda 3 map[TIER:low-1]
[ANY] /Own prefix
not Globals.Function.Environment.Variables.TABLE
not Resources.Hello.Properties.Architectures
not Resources.Hello.Properties.Environment.Variables.PASSWORD
not Resources.Hello.Properties.Events.Upload
not Resources.Remote
not Resources.Table`)
}

func TestNoProtectedRouteComesOutOpen(t *testing.T) {
	service := func(provider, function, rest string) []string {
		return []string{"serverless.yml", fmt.Sprintf(
			"provider: {name: aws, %s}\nfunctions: {a: {handler: a.b, %s}}\n%s", provider, function, rest)}
	}
	sam := func(event, rest string) []string {
		return []string{"template.yaml", fmt.Sprintf("Resources:\n  A: {Type: 'AWS::Serverless::Function', "+
			"Properties: {Runtime: nodejs22.x, Handler: a.b, %s}}\n%s", event, rest)}
	}
	rest := func(more string) string { return "events: [{http: {path: /a, method: get, " + more + "}}]" }
	httpAPI := func(more string) string { return "events: [{httpApi: {path: /a, method: get, " + more + "}}]" }
	event := func(kind, more string) string {
		return "Events: {E: {Type: " + kind + ", Properties: {Path: /a, Method: get, " + more + "}}}"
	}
	gateway := func(properties string) string {
		return "  G: {Type: 'AWS::Serverless::Api', Properties: {" + properties + "}}"
	}
	isOpen := func(files []string) bool {
		lines := strings.Split(read(t, "", files...), "\n")
		if len(lines) < 2 || lines[1][0] != '[' {
			t.Fatalf("%s gave no route: %s", files[1], lines)
		}
		return lines[1] == "[GET] /a" || lines[1] == "[ANY] prefix"
	}
	for _, files := range [][]string{
		service("", rest("authorizer: aws_iam"), ""), service("", rest("authorizer: {arn: x}"), ""),
		service("", rest("private: true"), ""), service("", rest("private: '${ssm:/p}'"), ""),
		service("", rest("authorizer: '${self:custom.missing}'"), ""), service("endpointType: private", rest(""), ""),
		service("apiGateway: {resourcePolicy: [{}]}", rest(""), ""), service("apiGateway: '${file(a.js)}'", rest(""), ""),
		service("", httpAPI("authorizer: {type: aws_iam}"), ""), service("", httpAPI("authorizer: {name: gone}"), ""),
		service("httpApi: {authorizers: {x: {type: request}}}", httpAPI("authorizer: x"), ""),
		service("httpApi: {authorizers: {x: {issuerUrl: !Sub '${Pool}', audience: a}}}", httpAPI("authorizer: x"), ""),
		service("", "url: {authorizer: aws_iam}", ""), service("", "url: '${ssm:/url}'", ""),
		service("", rest(""), "resources: {extensions: {M: {Properties: {AuthorizationType: AWS_IAM}}}}"),
		sam(event("Api", "Auth: {Authorizer: AWS_IAM}"), ""), sam(event("Api", "Auth: {ApiKeyRequired: true}"), ""),
		sam(event("Api", "Auth: !If [C, a, b]"), ""), sam(event("Api", "Auth: {ResourcePolicy: {}}"), ""),
		sam(event("Api", ""), "Globals: {Api: {Auth: {DefaultAuthorizer: X}}}"),
		sam(event("HttpApi", ""), "Globals: {HttpApi: {Auth: {DefaultAuthorizer: X}}}"),
		sam(event("Api", ""), "Globals: {Api: {EndpointConfiguration: PRIVATE}}"),
		sam(event("Api", "RestApiId: !Ref G"), gateway("Auth: {ApiKeyRequired: true}")),
		sam(event("Api", "RestApiId: G"), gateway("EndpointConfiguration: {Type: PRIVATE}")),
		sam(event("Api", "RestApiId: !Ref G"), gateway("DefinitionUri: api.yaml")),
		sam(event("Api", "RestApiId: !ImportValue Other"), ""), sam("FunctionUrlConfig: {AuthType: AWS_IAM}", ""),
		{"a.js", "", "wrangler.toml", "main = 'a.js'\nworkers_dev = false"},
	} {
		if isOpen(files) {
			t.Errorf("this is open:\n%s", files[len(files)-1])
		}
	}
	for _, files := range [][]string{
		service("endpointType: REGIONAL", rest("private: false"), ""), service("", "url: true", ""),
		sam(event("Api", "RestApiId: !Ref G, Auth: {Authorizer: NONE}"), gateway("Auth: {DefaultAuthorizer: X}")),
	} {
		if !isOpen(files) {
			t.Errorf("this is closed:\n%s", files[1])
		}
	}
}

func TestWranglerFiles(t *testing.T) {
	const worker = `
: . node src/a.ts app 0 map[FISSION_WORKER:{"json":["LIMITS"],"assets":{"directory":"public","binding":"ASSETS",` +
		`"workerFirst":["/*"]}} LIMITS:{"a":1} URL:https://a.example/,]]
[ANY] prefix
timer */5 * * * sun,sat /.fission/schedule?cron=%2A%2F5+%2A+%2A+%2A+1%2C7
not env
not kv_namespaces`
	const asTOML = `
main = "./src/a.ts"
kv_namespaces = [{binding = "KV"}]
assets = {directory = "./public/", binding = "ASSETS", run_worker_first = true}
triggers.crons = ["*/5 * * * 1,7"]
vars = {URL = "https://a.example/,]", LIMITS = {a = 1}}
env.staging.vars.ONLY = "here"
`
	want(t, read(t, "", "src/a.ts", "", "wrangler.toml", asTOML), worker)
	want(t, read(t, "", "src/a.ts", "", "wrangler.jsonc", `/* A "note". */ {
  "main": "src/a.ts", // The entry.
  "kv_namespaces": [{"binding": "KV"},],
  "assets": {"directory": "public", "binding": "ASSETS", "run_worker_first": true},
  "triggers": {"crons": ["*/5 * * * 1,7"]}, "env": {"staging": {}},
  "vars": {"URL": "https://a.example/,]", "LIMITS": {"a": 1}, /* last */ },
}`), worker)
	if got := read(t, "staging", "src/a.ts", "", "wrangler.toml", asTOML); !strings.Contains(got, "} ONLY:here]") {
		t.Error("the stage has other variables:", got)
	}
	want(t, read(t, "", "web/.assetsignore", "*.md\n/drafts/\n", "wrangler.toml",
		"assets = {directory = 'web', not_found_handling = 'single-page-application'}"), `
: . 0 map[]
site {web index.html} [*.md ./web/drafts]
[ANY] prefix`)
}

func TestFilesThatAreBrokenOrForSomethingElse(t *testing.T) {
	bomb := "a: &a [x,x,x,x,x,x,x,x,x,x]\n"
	for c := 'b'; c < 'k'; c++ {
		bomb += fmt.Sprintf("%c: &%[1]c [%s]\n", c, strings.Repeat(fmt.Sprintf("*%c,", c-1), 10))
	}
	for _, test := range [][3]string{
		{"template.yaml", "{{ a template }}: [", "<nil>"},
		{"serverless.yml", "provider: {name: google}\nfunctions: {a: {}}", "<nil>"},
		{"wrangler.toml", "main = '.output/worker.js'", "<nil>"},
		{"serverless.yml", "a: 1\n b: 2", "serverless.yml: line 2"},
		{"serverless.yml", bomb, "expands to more than"},
		{"serverless.yml", "a: ['${self:a}', '${self:a}']", "expands to more than"},
		{"wrangler.toml", "\nmain = ", "wrangler.toml: line 2"},
		{"serverless.yml", "provider: {name: aws, runtime: go1.x}\nfunctions: {a: {handler: a}}", `its runtime is "go1.x"`},
	} {
		if got := read(t, "", test[0], test[1]); !strings.Contains(got, test[2]) {
			t.Errorf("%s: got %s", test[1], got)
		}
	}
}
