package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"
)

// modelRequest is a request to the router.
type modelRequest struct {
	method, path, body string
	headers            []string
}

func (q modelRequest) String() string {
	line := "curl -s --path-as-is -X " + q.method
	if q.method == http.MethodHead {
		line = "curl -sI"
	}
	for _, header := range q.headers {
		line += " -H '" + header + "'"
	}
	if q.body != "" {
		line += " -d '" + q.body + "'"
	}
	return line + ` "$ROUTER` + q.path + `"`
}

// A new connection for each request reaches every router, and none is left over from before a restart.
var modelClient = &http.Client{
	Timeout:       patience,
	Transport:     &http.Transport{DisableKeepAlives: true},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

type modelAnswer struct {
	status int
	header http.Header
	body   []byte
}

func (r *modelRun) send(q modelRequest) (modelAnswer, error) {
	request, err := http.NewRequest(q.method, r.cluster.routerURL+q.path, strings.NewReader(q.body))
	if err != nil {
		return modelAnswer{}, err
	}
	for _, header := range q.headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Set(name, strings.ReplaceAll(value, "'$TOKEN'", r.token))
	}
	request.Host = request.Header.Get("Host")
	response, err := modelClient.Do(request)
	if err != nil {
		return modelAnswer{}, fmt.Errorf("%s: %w", q, err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return modelAnswer{response.StatusCode, response.Header, body}, err
}

// loggedIn gives a request the token of the router's login, if that is on.
func (m *model) loggedIn(q modelRequest) modelRequest {
	if m.closedBy == "login" {
		q.headers = append(slices.Clone(q.headers), "Authorization: Bearer '$TOKEN'")
	}
	return q
}

// modelDoor is a way to a stage's app, as one caller tries it.
type modelDoor struct {
	modelRequest
	stage modelStage
	want  verdict
}

func (d modelDoor) with(header string) modelDoor {
	d.headers = append(slices.Clone(d.headers), header)
	return d
}

func (d modelDoor) wanting(want verdict) modelDoor {
	d.want = want
	return d
}

// appReport is the app's answer. Its version is 0 if the request did not reach it.
type appReport struct {
	Version int
	Secret  string
	Files   []string
}

func (a modelAnswer) report() (report appReport) {
	var tool struct {
		Result struct{ Content []struct{ Text string } }
	}
	body := a.body
	if json.Unmarshal(body, &tool) == nil && len(tool.Result.Content) > 0 {
		body = []byte(tool.Result.Content[0].Text)
	}
	if json.Unmarshal(body, &report) != nil {
		_, _ = fmt.Sscan(a.header.Get("X-Version"), &report.Version) // HEAD has no body.
	}
	return report
}

// try checks who gets in and what answers. During a change, that may be as the stage was or as it will be.
func (r *modelRun) try(door modelDoor, after modelStage) error {
	answer, err := r.send(door.modelRequest)
	if err != nil {
		return err
	}
	got, before := answer.report(), door.stage
	switch {
	case got.Version == 0 && door.want == mustAdmit && before.serves():
		return fmt.Errorf("%s\nmust get in, and got %d: %s", door, answer.status, answer.body)
	case got.Version == 0:
		return nil
	case door.want == mustRefuse:
		return fmt.Errorf("%s\nmust be refused, and got version %d", door, got.Version)
	case got.Version != before.version && got.Version != after.version:
		return fmt.Errorf("%s\nmust get version %d, and got %d", door, after.version, got.Version)
	case got.Secret != before.password && got.Secret != after.password:
		return fmt.Errorf("%s\nmust see the password %q, and saw %q", door, after.password, got.Secret)
	}
	return nil
}

// doorCheck tries doors. With the router's login on, each must also refuse a caller with no credential at all.
func doorCheck(doors func(*model) []modelDoor) func(*modelRun) error {
	return func(r *modelRun) error {
		for _, door := range doors(r.model) {
			hasKey := slices.ContainsFunc(door.headers, func(header string) bool {
				return strings.HasPrefix(header, "X-API-Key") || strings.HasPrefix(header, "Authorization")
			})
			if r.closedBy == "login" && !hasKey {
				if err := r.try(door.wanting(mustRefuse), door.stage); err != nil {
					return err
				}
			}
			if !strings.Contains(door.String(), "Authorization") {
				door.modelRequest = r.loggedIn(door.modelRequest)
			}
			if err := r.try(door, door.stage); err != nil {
				return err
			}
		}
		return nil
	}
}

// startTraffic keeps calling the stages that can be called both before and after a step. Each request has an id,
// by which the ledger shows one that ran twice.
func (r *modelRun) startTraffic(before []modelDoor) (stop func() error) {
	after := map[string]modelStage{}
	for _, door := range r.memberDoors() {
		after[door.stage.name] = door.stage
	}
	doors := slices.DeleteFunc(before, func(door modelDoor) bool { return after[door.stage.name].version == 0 })
	stopped, result := make(chan struct{}), make(chan error)
	go func() {
		var failure error
		for n := 0; ; n++ {
			select {
			case <-stopped:
				result <- failure
				return
			case <-time.After(20 * time.Millisecond):
			}
			if len(doors) > 0 {
				door := doors[n%len(doors)].with(fmt.Sprint("X-Once: ", time.Now().UnixNano()))
				failure = cmp.Or(failure, r.try(door, after[door.stage.name]))
			}
		}
	}()
	return func() error {
		close(stopped)
		if err := <-result; err != nil {
			return fmt.Errorf("while the last step ran, %w", err)
		}
		return nil
	}
}
