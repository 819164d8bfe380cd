package cmdflags

import (
	"errors"
	"strings"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"

	"fission.local/fission/internal/textfile"
	"fission.local/fission/pkg/cli/internal/cmdutil"
	"fission.local/fission/pkg/server"
)

// httpsFlags returns what turns off the remembered settings that were given as false or "".
func httpsFlags(flags *pflag.FlagSet, given *server.HTTPS) (turnOff func(*server.HTTPS)) {
	flags.BoolVar(&given.On, "https", false,
		"Get certificates for the routes' hosts, and serve them over HTTPS. This accepts the authority's terms")
	flags.StringVar(&given.Email, "acme-email", "", "With --https, the `address` of your account with the authority")
	flags.StringVar(&given.Directory, "acme-directory", "", "The authority's `URL` (default: Let's Encrypt's)")
	flags.Func("acme-root", "A PEM `file` with the root by which a private authority's URL is trusted",
		func(path string) error {
			if path == "" {
				return nil
			}
			text, err := textfile.ReadUTF8(path)
			if strings.Contains(string(text), "PRIVATE KEY") {
				return errors.New("the file holds a private key; give one with the certificate alone")
			} else if err == nil && len(text) == 0 {
				return errors.New("the file is empty")
			}
			given.Root = string(text)
			return err
		})
	flags.Func("api-host", "With --https, serve the API at this `host`, for \"fission login\"", func(text string) error {
		given.APIHost = strings.ToLower(text)
		if text != "" && len(validation.IsDNS1123Subdomain(given.APIHost)) > 0 {
			return errors.New("write a host name without a scheme or a port, such as fission.example.com")
		}
		return nil
	})
	AsSettings(flags, "https", "acme-email", "acme-directory", "acme-root", "api-host")
	return func(remembered *server.HTTPS) {
		cmdutil.Set(flags, "https", &remembered.On, given.On)
		cmdutil.Set(flags, "acme-email", &remembered.Email, given.Email)
		cmdutil.Set(flags, "acme-directory", &remembered.Directory, given.Directory)
		cmdutil.Set(flags, "acme-root", &remembered.Root, given.Root)
		cmdutil.Set(flags, "api-host", &remembered.APIHost, given.APIHost)
	}
}
