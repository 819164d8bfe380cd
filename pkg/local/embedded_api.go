package local

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"path/filepath"
)

// apiAccess is how the API is reached. It is kept, so that what has been given it works after a restart.
type apiAccess struct {
	Version int    `json:"version"`
	Address string `json:"address"`
	Token   string `json:"token"`
}

// openAPI listens where the last server did, and returns its token. The first server chooses both.
func (e embedded) openAPI() (_ net.Listener, token string, _ error) {
	file := filepath.Join(e.dir, "api.json")
	var kept apiAccess
	if err := readJSON(file, &kept); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, "", fmt.Errorf("%w\nRemove that file. The API then gets a new address and a new token", err)
	}
	if kept.Token != "" {
		listener, err := net.Listen("tcp", kept.Address)
		if err == nil {
			return listener, kept.Token, nil
		}
		// The routes matter more than this port, and commands on this machine find any.
		slog.Warn("the API has another address until the next start", "error", err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil || kept.Token != "" {
		return listener, kept.Token, err
	}
	kept = apiAccess{stateVersion, listener.Addr().String(), rand.Text()}
	if err := writeJSON(file, kept); err != nil {
		return nil, "", errors.Join(err, listener.Close())
	}
	return listener, kept.Token, nil
}
