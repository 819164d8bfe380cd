package https

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/internal/notify"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/storage/statefile"
	"fission.local/fission/pkg/server/internal/storage/store"
)

// maxOrdered bounds the hosts whose certificates are ordered.
const maxOrdered = 1000

// Config configures a Manager.
type Config struct {
	Settings
	Store store.Store
	Cache *store.Cache
	Files statefile.Folder
	// OwnPort is any on which this process listens at 127.0.0.1.
	OwnPort int
}

// Manager decides which hosts have which certificates.
type Manager struct {
	config    Config
	vault     *vault
	authority *authority
	due       notify.Signal
	published notify.Signal

	// These are Run's alone.
	orders  map[string]*order
	own     map[string]ownCertificate
	running sync.WaitGroup

	mu      sync.Mutex
	listing *listing // Nil until the first pass.
	apiHost metav1.Condition
	routes  map[api.Key]verdict
}

// verdict is the condition of a route as it was seen.
type verdict struct {
	route     *api.HTTPTrigger
	condition metav1.Condition
}

// NewManager reads the certificates that earlier runs have kept.
func NewManager(config Config) (_ *Manager, err error) {
	m := &Manager{config: config, orders: map[string]*order{}}
	if !config.On {
		return m, nil
	}
	if err := config.Validate(); err != nil {
		return nil, err
	}
	if m.vault, err = openVault(config.Files); err != nil {
		return nil, fmt.Errorf("reading the certificates: %w", err)
	}
	m.authority = newAuthority(config.Settings, m.vault, config.OwnPort)
	return m, nil
}

// Run follows the routes until ctx ends. With HTTPS off, it only clears their conditions.
func (m *Manager) Run(ctx context.Context) {
	defer m.running.Wait()
	cache, queue := m.config.Cache, store.NewQueue()
	cache.OnChange(ctx, api.KindHTTPTrigger, func(old, latest api.Object) {
		if latest != nil && hasCondition(latest) {
			queue.Add(api.KeyOf(latest))
		}
		if old == nil || latest == nil || identify(old) != identify(latest) {
			m.due.Raise()
		}
	})
	cache.OnLaterChange(ctx, api.KindSecret, func(old, latest api.Object) {
		if len(cache.Referrers(api.KindHTTPTrigger, api.KeyOf(cmp.Or(latest, old)))) > 0 {
			m.due.Raise()
		}
	})
	m.running.Go(func() { queue.Run(ctx, 2, m.writeCondition) })
	for ctx.Err() == nil {
		due := m.due.Next()
		for key := range m.pass(ctx) {
			queue.Add(key)
		}
		select {
		case <-due:
		case <-time.After(10 * time.Minute): // Certificates expire.
		case <-ctx.Done():
		}
	}
}

func hasCondition(route api.Object) bool {
	return meta.FindStatusCondition(api.StatusOf(route).Conditions, api.ConditionCertificate) != nil
}

func identify(route api.Object) string { return fmt.Sprint(route.GetUID(), "@", route.GetGeneration()) }

func (m *Manager) wants(route *api.HTTPTrigger) bool {
	return m.config.On && route.Spec.WantsCertificate() && route.Spec.Host != m.config.APIHost &&
		api.Validate(route) == nil
}

// hosts lists those that want a certificate, and their routes. The oldest come first in both, and so keep their place.
func (m *Manager) hosts() (names []string, routes map[string][]*api.HTTPTrigger) {
	routes = map[string][]*api.HTTPTrigger{}
	if !m.config.On {
		return nil, routes
	}
	if m.config.APIHost != "" {
		names = append(names, m.config.APIHost)
	}
	all := store.All[*api.HTTPTrigger](m.config.Cache)
	slices.SortStableFunc(all, func(a, b *api.HTTPTrigger) int {
		return a.CreationTimestamp.Compare(b.CreationTimestamp.Time)
	})
	for _, route := range all {
		if host := route.Spec.Host; m.wants(route) {
			if routes[host] == nil {
				names = append(names, host)
			}
			routes[host] = append(routes[host], route)
		}
	}
	return names, routes
}

// pass starts and stops orders, and publishes what the routers are to serve.
func (m *Manager) pass(ctx context.Context) map[api.Key]verdict {
	next := &listing{Hosts: map[string]entry{}}
	verdicts := map[api.Key]verdict{}
	orders := map[string]*order{}
	own := map[string]ownCertificate{}
	var apiHost metav1.Condition
	names, routes := m.hosts()
	for _, host := range names {
		var state metav1.Condition
		secret := secretOf(routes[host])
		switch {
		case secret.Name != "":
			own[host] = m.own[host].read(store.Get[*corev1.Secret](m.config.Cache, secret.Namespace, secret.Name), host)
			next.Hosts[host], state = own[host].state(secret.Name, host)
		case len(orders) < maxOrdered:
			orders[host] = m.orderFor(ctx, host, routes[host])
			next.Hosts[host], state = orders[host].state()
		default:
			state = condition(false, "TooManyHosts", "certificates are ordered for %d hosts, which is the limit", maxOrdered)
		}
		if host == m.config.APIHost {
			apiHost = state
		}
		for _, route := range routes[host] {
			verdicts[api.KeyOf(route)] = judge(route, secret, state)
		}
	}
	for host, old := range m.orders {
		if orders[host] == nil {
			old.stop()
		}
	}
	m.orders, m.own = orders, own
	text, _ := json.Marshal(next.Hosts) // Strings and booleans cannot fail to encode.
	next.Version = fmt.Sprintf("%x", sha256.Sum256(text))

	m.mu.Lock()
	defer m.mu.Unlock()
	m.listing, m.apiHost, m.routes = next, apiHost, verdicts
	m.published.Raise()
	return maps.Clone(verdicts)
}

// secretOf is the Secret of the first route that names one.
func secretOf(routes []*api.HTTPTrigger) api.Reference {
	for _, route := range routes {
		if route.Spec.TLSSecret != "" {
			return api.Reference{Namespace: route.Namespace, Name: route.Spec.TLSSecret}
		}
	}
	return api.Reference{}
}

func judge(route *api.HTTPTrigger, serving api.Reference, state metav1.Condition) verdict {
	named := api.Reference{Namespace: route.Namespace, Name: route.Spec.TLSSecret}
	if named.Name != "" && named != serving {
		state = condition(false, "Conflict", "secret %q is not used, as an older route of %s names another",
			named.Name, route.Spec.Host)
	}
	return verdict{route, state}
}

func (m *Manager) orderFor(ctx context.Context, host string, routes []*api.HTTPTrigger) *order {
	var seen string
	for _, route := range routes {
		seen += identify(route)
	}
	o := m.orders[host]
	if o == nil {
		o = &order{host: host, authority: m.authority, vault: m.vault, changed: m.due.Raise, again: make(chan struct{}, 1)}
		ctx, o.stop = context.WithCancel(ctx)
		m.running.Go(func() { o.run(ctx) })
	} else if o.routes != seen {
		o.tryAgain()
	}
	o.routes = seen
	return o
}

func (m *Manager) writeCondition(ctx context.Context, key api.Key) error {
	route := store.Get[*api.HTTPTrigger](m.config.Cache, key.Namespace, key.Name)
	m.mu.Lock()
	latest := m.routes[key]
	m.mu.Unlock()
	switch {
	case route == nil:
	case latest.route != nil && identify(latest.route) == identify(route):
		return store.SetCondition(ctx, m.config.Store, route, latest.condition)
	case !m.wants(route) && hasCondition(route):
		return store.ChangeStatus(ctx, m.config.Store, route, func(stored *api.HTTPTrigger) bool {
			return meta.RemoveStatusCondition(&stored.Status.Conditions, api.ConditionCertificate)
		})
	}
	return nil // The next pass queues it again.
}
