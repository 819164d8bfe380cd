package route

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"fission.local/fission/pkg/cli/internal/cmdutil"
)

type tokenOptions struct {
	*cmdutil.Factory
	username, password string
	routerURL, path    string
}

// Token is "fission token".
func Token(f *cmdutil.Factory) *cobra.Command {
	o := &tokenOptions{Factory: f}
	cmd := &cobra.Command{
		Use: "create", Short: "Log in to a router that was started with --router-login, and print a bearer token",
		Example: "fission token create --username admin --password sesame",
		RunE:    func(cmd *cobra.Command, _ []string) error { return o.run(cmd.Context()) },
	}
	flags := cmd.Flags()
	flags.StringVar(&o.username, "username", "", "The username in the login's secret")
	flags.StringVar(&o.password, "password", "", "The password in the login's secret")
	cmdutil.Require(cmd, "username", "password")
	flags.StringVar(&o.path, "authuri", "/auth/login", "The login's `path`")
	cmdutil.Setting(flags, "authuri", "FISSION_AUTH_URI")
	flags.StringVar(&o.routerURL, "router-url", "", "The router's `URL` (default: the one that \"fission status\" shows)")
	cmdutil.Setting(flags, "router-url", "FISSION_ROUTER_URL")
	return cmdutil.Group("token", "Get tokens for the router's login", cmd)
}

func (o *tokenOptions) run(ctx context.Context) error {
	if o.routerURL == "" {
		if _, err := o.Client(ctx); err != nil { // Its error says how to start a cluster.
			return err
		}
		status, err := o.Status(ctx)
		if err != nil || status.RouterURL == "" {
			return cmp.Or(err, errors.New("the router's address is not known: give --router-url"))
		}
		if status.Server != "" { // That address is inferred, and has no HTTPS.
			return errors.New("name the router that is to get the password: give --router-url")
		}
		o.routerURL = status.RouterURL
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	address := strings.TrimSuffix(o.routerURL, "/") + "/" + strings.TrimPrefix(o.path, "/")
	body, _ := json.Marshal(map[string]string{"username": o.username, "password": o.password})
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultTransport.RoundTrip(request) // A redirect must not take the password elsewhere.
	if err != nil {
		return fmt.Errorf("cannot reach the router at %s: %w", o.routerURL, err)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(io.LimitReader(response.Body, 16<<10))
	var answer struct{ AccessToken string }
	switch {
	case err != nil:
		return err
	case response.StatusCode == http.StatusUnauthorized || response.StatusCode == http.StatusTooManyRequests:
		return fmt.Errorf("the router refused the login: %.200s", bytes.TrimSpace(text))
	case response.StatusCode != http.StatusCreated || json.Unmarshal(text, &answer) != nil || answer.AccessToken == "":
		return fmt.Errorf("%s answered %s, and gave no token\nTurn the login on with: fission up --router-login SECRET",
			address, response.Status)
	}
	o.IO.Linef("%s", answer.AccessToken)
	return nil
}
