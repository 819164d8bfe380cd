package session

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"fission.local/fission/internal/atomicfile"
)

// Login is the server that "fission login" has chosen for a home.
type Login struct {
	Version int    `json:"version"`
	Server  string `json:"server"`
	Token   string `json:"token"`
}

const loginVersion = 1

// LoginFile is where the session's home keeps its Login.
func (s *Session) LoginFile() string { return filepath.Join(s.Home.Dir, "login.json") }

// ReadLogin returns the zero Login if there is none.
func (s *Session) ReadLogin() (login Login, _ error) {
	text, err := os.ReadFile(s.LoginFile())
	if errors.Is(err, fs.ErrNotExist) {
		return Login{}, nil
	} else if err != nil {
		return Login{}, err
	}
	if json.Unmarshal(text, &login) != nil || login.Version != loginVersion || login.Server == "" {
		return Login{}, fmt.Errorf("%s is damaged, or of a later release\nReplace it with: fission login URL, "+
			"or remove it with: fission logout", s.LoginFile())
	}
	return login, nil
}

// SaveLogin writes a file that only its owner can read.
func (s *Session) SaveLogin(server, token string) error {
	text, _ := json.Marshal(Login{loginVersion, server, token}) // It has only plain fields.
	if err := os.MkdirAll(s.Home.Dir, 0o700); err != nil {
		return err
	}
	return atomicfile.WriteBytes(s.LoginFile(), append(text, '\n'))
}

// UseLogin sends commands to the server of the home's login, unless a flag or a variable has chosen another.
// The token goes to no other server.
func (s *Session) UseLogin() {
	if s.Token != nil && *s.Token != "" || s.Token == nil && s.Home.KubeContext != "" {
		return
	}
	login, err := s.ReadLogin()
	switch {
	case s.Token != nil && s.Server != login.Server:
	case err != nil: // The command must not go to another cluster instead.
		s.Token, s.badLogin = new(""), err
	case login.Server != "":
		s.Server, s.Token, s.loggedIn = login.Server, &login.Token, true
	}
}
