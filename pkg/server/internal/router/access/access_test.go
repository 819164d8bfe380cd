package access

import (
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"

	"fission.local/fission/internal/download"
	"fission.local/fission/internal/testutil/oidctest"
	"fission.local/fission/pkg/server/internal/table"
)

func TestKeysFromFilesWorkAndAmbiguousOnesDoNot(t *testing.T) {
	keys, unusable := Keys(&corev1.Secret{Data: map[string][]byte{
		"plain": []byte("one"), "windows": []byte("\uFEFFtwo\r\n"), "empty": []byte("\n"), "lines": []byte("a\nb"),
		"twin-1": []byte("same"), "twin-2": []byte("same\n"),
	}})
	if want := map[string]string{table.Digest("one"): "plain", table.Digest("two"): "windows"}; !maps.Equal(keys, want) {
		t.Errorf("the keys are %v", keys)
	}
	if !slices.Equal(unusable, []string{"empty", "lines", "twin-1", "twin-2"}) {
		t.Errorf("the unusable ones are %v", unusable)
	}
}

func TestNoCallerGetsMoreThanItsRate(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		limit := table.Rate{Requests: rapid.IntRange(1, 5).Draw(t, "requests"), Per: time.Minute}
		l, start, passed := newLimiter(limit), time.Unix(1e9, 0), map[string]int{}
		var clock time.Duration
		for range 200 {
			clock += time.Duration(rapid.SampledFrom([]int{0, 0, 0, 0, 1, 70}).Draw(t, "step")) * time.Second
			// A request is counted some time after it started, so times do not arrive in order.
			late := time.Duration(rapid.IntRange(0, 5).Draw(t, "late")) * time.Second
			caller := rapid.SampledFrom([]string{"a", "b"}).Draw(t, "caller")
			if l.take(caller, start.Add(clock-late)) == nil {
				passed[caller]++
			}
			if most := float64(limit.Requests) * (1 + (clock + 5*time.Second).Minutes()); passed[caller] == 0 ||
				float64(passed[caller]) > most {
				t.Fatalf("%s has passed %d times in %s", caller, passed[caller], clock)
			}
		}
	})
}

func TestTheLimitersMemoryIsBounded(t *testing.T) {
	l, now := newLimiter(table.Rate{Requests: 1, Per: time.Second}), time.Now()
	for i := range maxCallers + 100 {
		l.take(strconv.Itoa(i), now)
	}
	if len(l.buckets) > maxCallers+1 || l.take("one more", now) == nil {
		t.Errorf("it holds %d callers, or lets those past the bound through", len(l.buckets))
	}
	if l.take("later", now.Add(2*time.Minute)) != nil || len(l.buckets) != 1 {
		t.Errorf("it still holds %d callers", len(l.buckets))
	}
}

func TestKeysOutlastOnlyAShortOutageOfTheIssuer(t *testing.T) {
	provider := oidctest.Start(t)
	token := provider.Sign(nil)
	i := &issuer{
		url: provider.Issuer, config: Config{Fetch: download.Guard{AllowLoopback: true}.Get, IssuersChanged: func() {}},
	}
	i.state.Store(&issuerState{replaced: make(chan struct{})})
	if err := i.refresh(t.Context()); err != nil {
		t.Fatal(err)
	}
	provider.SetDown(true)
	if i.refresh(t.Context()) == nil || !strings.Contains(i.state.Load().problem, "stay in use until") {
		t.Errorf("the problem is %q", i.state.Load().problem)
	}
	if who, refusal := i.verify(t.Context(), token, provider.Audience, time.Now()); who == nil || who.caller != "alice" {
		t.Errorf("early in the outage: %+v", refusal)
	}
	_, refusal := i.verify(t.Context(), token, provider.Audience, time.Now().Add(keyLifetime))
	if refusal == nil || refusal.Status != http.StatusUnauthorized {
		t.Errorf("late in the outage: %+v", refusal)
	}
}
