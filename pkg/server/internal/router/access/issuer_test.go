package access

import (
	"context"
	"errors"
	"net/http"
	"testing"
	"testing/synctest"
)

func TestAnIssuerThatWaitsToFetchAgainStopsAtOnce(t *testing.T) {
	// The bubble's clock stops when this function returns, and a goroutine that still waits for it fails the test.
	synctest.Test(t, func(t *testing.T) {
		fetches := 0
		i := startIssuer(t.Context(), "https://issuer.example", Config{
			IssuersChanged: func() {},
			Fetch: func(context.Context, string) (*http.Response, error) {
				fetches++
				return nil, errors.New("it is down")
			},
		})
		i.wanted <- struct{}{}
		synctest.Wait()
		i.stop()
		if fetches != 1 {
			t.Errorf("fetched %d times without a pause, want once", fetches)
		}
	})
}
