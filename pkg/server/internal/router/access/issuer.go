package access

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/go-jose/go-jose/v4"
)

// go-oidc's own key set is not used. It fetches again for every bad token, and otherwise
// goes on trusting a key that the issuer has withdrawn.
const (
	refreshInterval = time.Minute
	retryInterval   = 5 * time.Second
	// minFetchGap keeps callers with made-up tokens from flooding the issuer.
	minFetchGap  = time.Second
	fetchTimeout = 10 * time.Second
	// keyLifetime is how long fetched keys stay in use while the issuer cannot be reached.
	keyLifetime      = 10 * time.Minute
	maxDocumentBytes = 1 << 20
)

// issuer keeps the signing keys of one OpenID Connect provider current.
type issuer struct {
	url    string
	config Config
	state  atomic.Pointer[issuerState]
	wanted chan struct{} // A token names a key that is not known.
	stop   context.CancelFunc
}

// issuerState is the result of one attempt to fetch the keys.
type issuerState struct {
	attempted bool
	problem   string
	keys      *keySet // Nil if no attempt has succeeded.
	began     time.Time
	replaced  chan struct{}
}

func startIssuer(ctx context.Context, url string, config Config) *issuer {
	i := &issuer{url: url, config: config, wanted: make(chan struct{}, 1)}
	i.state.Store(&issuerState{replaced: make(chan struct{})})
	ctx, i.stop = context.WithCancel(ctx)
	go i.run(ctx)
	return i
}

func (i *issuer) run(ctx context.Context) {
	for ctx.Err() == nil {
		pause := refreshInterval
		if i.refresh(ctx) != nil {
			pause = retryInterval
		}
		select {
		case <-time.After(minFetchGap):
		case <-ctx.Done():
		}
		select {
		case <-time.After(pause - minFetchGap):
		case <-i.wanted:
		case <-ctx.Done():
		}
	}
}

func (i *issuer) refresh(ctx context.Context) error {
	earlier := i.state.Load()
	state := &issuerState{attempted: true, keys: earlier.keys, began: time.Now(), replaced: make(chan struct{})}
	keys, err := i.fetchKeys(ctx)
	switch {
	case err == nil:
		state.keys = &keySet{keys: keys, expires: time.Now().Add(keyLifetime)}
	case state.keys.usable(time.Now()):
		state.problem = fmt.Sprintf("%v; its last keys stay in use until %s", err,
			state.keys.expires.UTC().Format(time.RFC3339))
	default:
		state.problem = err.Error() + "; its tokens are refused"
	}
	i.state.Store(state)
	close(earlier.replaced)
	if !earlier.attempted || earlier.problem != state.problem {
		i.config.IssuersChanged()
	}
	return err
}

func (i *issuer) fetchKeys(ctx context.Context) (keys []jose.JSONWebKey, _ error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	client := &http.Client{Transport: fetcher(i.config.Fetch)}
	provider, err := oidc.NewProvider(oidc.ClientContext(ctx, client), i.url)
	if err != nil {
		return nil, err
	}
	var discovered struct {
		KeysURL string `json:"jwks_uri"`
	}
	if provider.Claims(&discovered) != nil || discovered.KeysURL == "" {
		return nil, errors.New("its discovery document has no jwks_uri")
	}
	var set struct{ Keys []json.RawMessage }
	response, err := i.config.Fetch(ctx, discovered.KeysURL)
	if err == nil {
		defer response.Body.Close()
		err = json.NewDecoder(io.LimitReader(response.Body, maxDocumentBytes)).Decode(&set)
	}
	if err != nil {
		return nil, fmt.Errorf("reading its jwks_uri: %w", err)
	}
	for _, text := range set.Keys { // A key of a type that is not known leaves the others usable.
		var key jose.JSONWebKey
		if key.UnmarshalJSON(text) == nil && key.IsPublic() && key.Use != "enc" {
			keys = append(keys, key)
		}
	}
	if len(keys) == 0 {
		return nil, errors.New("its jwks_uri has no public signing key")
	}
	return keys, nil
}

// fetcher lets go-oidc use Config.Fetch.
type fetcher func(ctx context.Context, url string) (*http.Response, error)

func (fetch fetcher) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := fetch(r.Context(), r.URL.String())
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, maxDocumentBytes)
	}
	return response, err
}

// stateSince waits for an attempt to fetch the keys that began after a time. It returns the latest if ctx ends first.
func (i *issuer) stateSince(ctx context.Context, since time.Time) *issuerState {
	for {
		state := i.state.Load()
		if !state.began.Before(since) {
			return state
		}
		select {
		case i.wanted <- struct{}{}:
		default:
		}
		select {
		case <-state.replaced:
		case <-ctx.Done():
			return state
		}
	}
}
