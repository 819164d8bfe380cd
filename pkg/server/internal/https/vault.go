package https

import (
	"context"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/caddyserver/certmagic"

	"fission.local/fission/pkg/server/internal/storage/statefile"
)

// FileName is that of the file with the keys, among the controller's state.
const FileName = "certificates-v1.json"

// keepExpired is how long a certificate stays after its end. Until then it outlasts its route, since an
// authority limits how often it issues for the same host.
const keepExpired = 30 * 24 * time.Hour

// issued is a certificate that an authority has given.
type issued struct {
	pair
	Directory string    `json:"directory"`
	NotBefore time.Time `json:"notBefore"`
	NotAfter  time.Time `json:"notAfter"`
}

// vault keeps the certificates, and is the certmagic.Storage of the accounts. A chain and its key are written in one
// step, so no crash can leave one without the other.
type vault struct {
	file statefile.File
	// registering is the one lock that an issuer takes, to make its account only once.
	registering chan struct{}

	mu      sync.Mutex
	content struct {
		Accounts     map[string][]byte `json:"accounts"`
		Certificates map[string]issued `json:"certificates"`
	}
}

func openVault(folder statefile.Folder) (*vault, error) {
	v := &vault{file: statefile.File{Folder: folder, Name: FileName}, registering: make(chan struct{}, 1)}
	v.content.Accounts = map[string][]byte{}
	v.content.Certificates = map[string]issued{}
	return v, v.file.Read(&v.content)
}

func (v *vault) certificate(host string) issued {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.content.Certificates[host]
}

// keep holds the certificate in memory even if it cannot be written.
func (v *vault) keep(host string, certificate issued) error {
	return v.change(func() {
		maps.DeleteFunc(v.content.Certificates, func(_ string, old issued) bool {
			return time.Since(old.NotAfter) > keepExpired
		})
		v.content.Certificates[host] = certificate
	})
}

func (v *vault) change(apply func()) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	apply()
	return v.file.Write(v.content)
}

func (v *vault) Store(_ context.Context, key string, value []byte) error {
	return v.change(func() { v.content.Accounts[key] = value })
}

func (v *vault) Load(_ context.Context, key string) ([]byte, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	value, found := v.content.Accounts[key]
	if !found {
		return nil, fs.ErrNotExist
	}
	return value, nil
}

func (v *vault) Delete(_ context.Context, key string) error {
	return v.change(func() {
		maps.DeleteFunc(v.content.Accounts, func(name string, _ []byte) bool {
			return strings.HasPrefix(name+"/", key+"/")
		})
	})
}

func (v *vault) Exists(ctx context.Context, key string) bool {
	_, err := v.Stat(ctx, key)
	return err == nil
}

func (v *vault) Stat(ctx context.Context, key string) (certmagic.KeyInfo, error) {
	if value, err := v.Load(ctx, key); err == nil {
		return certmagic.KeyInfo{Key: key, Size: int64(len(value)), IsTerminal: true}, nil
	}
	_, err := v.List(ctx, key, false)
	return certmagic.KeyInfo{Key: key}, err
}

func (v *vault) List(_ context.Context, folder string, recursive bool) (keys []string, _ error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for key := range v.content.Accounts {
		below, inside := strings.CutPrefix(key, folder+"/")
		if !recursive {
			below, _, _ = strings.Cut(below, "/")
		}
		if inside {
			keys = append(keys, path.Join(folder, below))
		}
	}
	if keys == nil {
		return nil, fs.ErrNotExist
	}
	slices.Sort(keys)
	return slices.Compact(keys), nil
}

func (v *vault) Lock(ctx context.Context, _ string) error {
	select {
	case v.registering <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (v *vault) Unlock(context.Context, string) error {
	<-v.registering
	return nil
}
