package e2e

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// longOr picks the full length of a long case if FISSION_TEST_FULL is set.
func longOr[T any](full, short T) T {
	if os.Getenv("FISSION_TEST_FULL") != "" {
		return full
	}
	return short
}

// post returns the body of a 200, and any other answer as an error. It uses POST, which
// http.Transport never sends twice.
func post(client *http.Client, url, body string) (string, error) {
	response, err := client.Post(url, "text/plain", strings.NewReader(body))
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", response.Status, answer)
	}
	return string(answer), err
}

var patientClient = &http.Client{Timeout: patience}

// call posts to a function, which must answer 200.
func (c *cluster) call(tb testing.TB, function, body string) string {
	tb.Helper()
	answer, err := post(patientClient, c.functionURL(function), body)
	if err != nil {
		tb.Fatal(err)
	}
	return answer
}

// callAfterTimeout wants an answer from a function whose last call has timed out. On kind it allows a second try,
// as the first call of a new pod on a busy machine may itself take longer than a short timeout.
func (c *cluster) callAfterTimeout(tb testing.TB, function, body string) {
	tb.Helper()
	_, err := post(patientClient, c.functionURL(function), body)
	if err != nil && c.kubeconfig != "" && strings.HasPrefix(err.Error(), "504") {
		tb.Log("trying again after", err)
		_, err = post(patientClient, c.functionURL(function), body)
	}
	if err != nil {
		tb.Fatal(err)
	}
}

// prober keeps requests flowing while a test changes things.
type prober struct {
	answered atomic.Int64
	stop     func()

	mu       sync.Mutex
	answers  map[string]int
	failures []error
}

// probe posts to a URL from four callers until finish or stop is called.
func probe(tb testing.TB, url string) *prober {
	ctx, cancel := context.WithCancel(context.Background())
	var callers sync.WaitGroup
	p := &prober{answers: map[string]int{}, stop: func() { cancel(); callers.Wait() }}
	tb.Cleanup(p.stop)
	for i := range 4 {
		// Half of the callers keep their connection, and half make one for each request.
		client := &http.Client{Timeout: patience, Transport: &http.Transport{DisableKeepAlives: i%2 == 0}}
		callers.Go(func() {
			defer client.CloseIdleConnections()
			for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
				p.record(post(client, url, ""))
			}
		})
	}
	p.flow(tb)
	return p
}

func (p *prober) record(answer string, err error) {
	defer p.answered.Add(1)
	p.mu.Lock()
	defer p.mu.Unlock()
	if err != nil {
		p.failures = append(p.failures, fmt.Errorf("%s %w", time.Now().Format(time.StampMilli), err))
	} else {
		p.answers[answer]++
	}
}

// flow waits for some more requests to finish.
func (p *prober) flow(tb testing.TB) {
	tb.Helper()
	enough := p.answered.Load() + 20
	eventually(tb, func() error {
		if p.answered.Load() < enough {
			return fmt.Errorf("requests have stopped flowing after %d", p.answered.Load())
		}
		return nil
	})
}

// finish fails the test if any request failed, and counts each distinct answer.
func (p *prober) finish(tb testing.TB) map[string]int {
	tb.Helper()
	p.flow(tb)
	p.stop()
	tb.Logf("%d requests, %d failed", p.answered.Load(), len(p.failures))
	if len(p.failures) > 0 {
		tb.Errorf("the first failures: %v", p.failures[:min(len(p.failures), 5)])
	}
	return p.answers
}
