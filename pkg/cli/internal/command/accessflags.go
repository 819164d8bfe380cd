package command

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/wait"

	"fission.local/fission/pkg/cli/internal/session"
	"fission.local/fission/pkg/server/api"
)

// AccessFlags say who may call a route.
type AccessFlags struct {
	flags *pflag.FlagSet
	given api.Access
}

// Add adds the flags to a command.
func (a *AccessFlags) Add(f *Factory, cmd *cobra.Command) {
	a.flags = cmd.Flags()
	a.flags.StringVar(&a.given.APIKeys, "api-keys", "",
		"Admit only callers with a key from this `secret`, in which each entry is CALLER=KEY")
	f.CompleteFlag(cmd, "api-keys", api.KindSecret)
	a.flags.StringVar(&a.given.OIDCIssuer, "oidc-issuer", "",
		"Admit only callers with a bearer token from the OpenID Connect provider at this `URL`")
	a.flags.StringVar(&a.given.OIDCAudience, "oidc-audience", "", "The `audience` that such a token must be for")
	a.flags.StringVar(&a.given.RateLimit, "rate-limit", "",
		"Answer 429 past this `rate`, such as 10/s or 600/m: for each caller if they are identified, or else for all")
}

// Apply changes what the flags name. Only "-" takes a check away: an empty value is more likely an unset variable.
func (a *AccessFlags) Apply(route *api.HTTPTrigger) error {
	access := route.Spec.Access
	if a.given.OIDCIssuer == "-" {
		access.OIDCAudience = ""
	}
	fields := []struct {
		flag, path string
		value      *string
	}{
		{"api-keys", "apiKeys", &access.APIKeys}, {"rate-limit", "rateLimit", &access.RateLimit},
		{"oidc-issuer", "oidcIssuer", &access.OIDCIssuer}, {"oidc-audience", "oidcAudience", &access.OIDCAudience},
	}
	flagOf := map[string]string{}
	for _, field := range fields {
		flagOf["spec.access."+field.path] = field.flag
		switch flag := a.flags.Lookup(field.flag); {
		case !flag.Changed:
		case flag.Value.String() == "":
			return Usagef(`--%s is empty; to take the check away, give "-"`, field.flag)
		case flag.Value.String() == "-":
			*field.value = ""
		default:
			*field.value = flag.Value.String()
		}
	}
	if a.given == (api.Access{}) {
		return nil
	}
	route.SetAccess(access)
	sample := &api.HTTPTrigger{Spec: api.HTTPTriggerSpec{Access: access}}
	if invalid, ok := errors.AsType[*api.InvalidError](api.Validate(sample)); ok {
		for _, problem := range invalid.Fields {
			if flag := flagOf[problem.Field]; flag != "" {
				return Usagef("--%s: %s", flag, problem.Detail)
			}
		}
	}
	return nil
}

// Warn tells why a route that has just been written refuses callers whom the flags should admit.
func (a *AccessFlags) Warn(ctx context.Context, s *session.Session, name string) {
	if strings.HasPrefix(a.given.OIDCIssuer, "http://") {
		s.IO.Warnf("the issuer's keys come over plain HTTP, so whoever can change that traffic can forge tokens")
	}
	if a.given == (api.Access{}) {
		return
	}
	client, err := s.Client(ctx)
	if err != nil {
		return
	}
	// The write has succeeded, so a status that is slow to come is no failure.
	_ = wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, 15*time.Second, true,
		func(ctx context.Context) (bool, error) {
			route, err := api.Of[*api.HTTPTrigger](client).Get(ctx, s.Namespace(), name)
			if err != nil {
				return false, err
			}
			ready := meta.FindStatusCondition(route.Status.Conditions, api.ConditionReady)
			if ready == nil || ready.ObservedGeneration != route.Generation || ready.Reason == "IssuerPending" {
				return false, nil
			}
			if ready.Reason == "IssuerUnreachable" || ready.Reason == "KeysUnusable" {
				s.IO.Warnf("%s", ready.Message)
			}
			return true, nil
		})
}
