package user

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"fission.local/fission/pkg/cli/internal/cmdutil"
	"fission.local/fission/pkg/server/api"
)

// Login is "fission login".
func Login(f *cmdutil.Factory) *cobra.Command {
	var plain bool
	cmd := &cobra.Command{
		Use:   "login URL",
		Short: "Send commands to a server, with a user's token",
		Long: `Send commands to a server, until "fission logout". The token comes from a prompt, or from standard input.
It is checked, and kept in a file that only you can read. FISSION_URL with FISSION_TOKEN, and --kube-context,
win over a login.`,
		Example: `echo "$TOKEN" | fission login "$URL"`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 { // A second may be the token, so it is not repeated.
				return errors.New("give the server's URL and nothing else; the token is asked for")
			}
			return nil
		},
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			server, err := serverOf(args[0], plain)
			if err != nil {
				return cmdutil.Usagef("%w", err)
			}
			return logIn(cmd.Context(), f, server)
		},
	}
	cmd.Flags().BoolVar(&plain, "insecure", false, "Send the token to another machine over plain HTTP")
	return cmd
}

// serverOf takes a URL without a scheme for HTTPS, unless it is this machine's.
func serverOf(text string, plain bool) (string, error) {
	hasScheme := strings.Contains(text, "://")
	if !hasScheme {
		text = "https://" + text
	}
	address, err := url.Parse(strings.TrimRight(text, "/"))
	if err != nil || address.Hostname() == "" || address.Scheme != "https" && address.Scheme != "http" ||
		address.User != nil || address.RawQuery != "" || address.Fragment != "" {
		return "", errors.New("a server's URL is such as https://fission.example.com, with no password or query")
	}
	ip, _ := netip.ParseAddr(address.Hostname())
	isLocal := ip.IsLoopback() || address.Hostname() == "localhost"
	if isLocal && !hasScheme {
		address.Scheme = "http"
	}
	if address.Scheme == "http" && !isLocal && !plain {
		return "", fmt.Errorf("anybody on the way to %s could read the token; use https://, or add --insecure", address)
	}
	return address.String(), nil
}

func logIn(ctx context.Context, f *cmdutil.Factory, server string) error {
	token, err := f.IO.ReadSecret(ctx, "Token: ")
	if err != nil {
		return err
	}
	if token == "" || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return errors.New("that is no token: give the one line that \"fission user add\" has printed")
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	client := &api.Client{URL: server, Token: token}
	info, err := client.Info(ctx)
	if err == nil {
		err = api.CheckProtocol(info.Protocol)
	}
	var user api.User
	if err == nil {
		user, err = client.OwnUser(ctx)
	}
	if err != nil {
		return fmt.Errorf("cannot log in to %s: %w", server, err)
	}
	if err := f.SaveLogin(server, token); err != nil {
		return err
	}
	f.IO.Linef("Logged in to %s as %s, %s", server, user.Name, user.Scope())
	if os.Getenv("FISSION_URL") != "" && os.Getenv("FISSION_TOKEN") != "" || f.Home.KubeContext != "" {
		f.IO.Warnf("commands go there only without FISSION_URL, FISSION_TOKEN and a kube-context setting")
	} else if f.Chosen == "" && !user.Allows("default") {
		f.IO.Notef("Choose a namespace with --namespace, --stage or FISSION_DEFAULT_NAMESPACE.")
	}
	return nil
}

// Logout is "fission logout".
func Logout(f *cmdutil.Factory) *cobra.Command {
	return &cobra.Command{
		Use:     "logout",
		Short:   "Forget the server and the token of the login",
		Long:    `Forget the server and the token of the login. The token itself works until "fission user remove".`,
		Example: "fission logout",
		RunE: func(*cobra.Command, []string) error {
			err := os.Remove(f.LoginFile())
			if errors.Is(err, fs.ErrNotExist) {
				f.IO.Linef("There is no login.")
				return nil
			} else if err == nil {
				f.IO.Linef("Logged out.")
			}
			return err
		},
	}
}
