package cmdflags

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/wait"

	"fission.local/fission/pkg/cli/internal/cmdutil"
	"fission.local/fission/pkg/cli/internal/session"
	"fission.local/fission/pkg/server/api"
)

// AccessFlags say who may call a route.
type AccessFlags struct {
	flags  *pflag.FlagSet
	given  api.Access
	claims []string
}

// flagOfAccess maps the fields of api.Access to their flags.
var flagOfAccess = map[string]string{
	"apiKeys": "api-keys", "rateLimit": "rate-limit", "oidcIssuer": "oidc-issuer", "oidcAudience": "oidc-audience",
	"oidcSubjects": "oidc-subject", "oidcClaims": "oidc-claim", "public": "public",
}

// Add adds the flags to a command.
func (a *AccessFlags) Add(f *cmdutil.Factory, cmd *cobra.Command) {
	a.flags = cmd.Flags()
	a.flags.StringVar(&a.given.APIKeys, "api-keys", "",
		"Admit only callers with a key from this `secret`, in which each entry is CALLER=KEY")
	f.CompleteFlag(cmd, "api-keys", api.KindSecret)
	a.flags.StringVar(&a.given.OIDCIssuer, "oidc-issuer", "",
		"Admit only callers with a bearer token from the OpenID Connect provider at this `URL`")
	a.flags.StringVar(&a.given.OIDCAudience, "oidc-audience", "", "The `audience` that such a token must be for")
	a.flags.StringArrayVar(&a.given.OIDCSubjects, "oidc-subject", nil,
		"Admit only tokens of this `subject`, which may end in *; repeat for more")
	a.flags.StringArrayVar(&a.claims, "oidc-claim", nil,
		"Admit only tokens with this claim, as `NAME=VALUE`; repeat for more claims, or for more values of one")
	a.flags.StringVar(&a.given.RateLimit, "rate-limit", "",
		"Answer 429 past this `rate`, such as 10/s or 600/m: for each caller if they are identified, or else for all")
	a.flags.BoolVar(&a.given.Public, "public", false,
		"Let anybody call it or, beside --oidc-issuer, anybody who has a token of that issuer")
}

func (a *AccessFlags) changed() bool {
	return len(cmdutil.Changed(a.flags, slices.Collect(maps.Values(flagOfAccess))...)) > 0
}

// Apply changes what the flags name. Only "-" and --public take a check away: an empty value is more likely an
// unset variable.
func (a *AccessFlags) Apply(route *api.HTTPTrigger) error {
	if !a.changed() {
		return nil
	}
	access := route.Spec.Access
	if a.given.Public && a.given.OIDCIssuer == "" {
		access = api.Access{RateLimit: access.RateLimit}
	}
	if a.given.OIDCIssuer == "-" {
		access.OIDCAudience, access.OIDCSubjects, access.OIDCClaims = "", nil, nil
	}
	if err := cmp.Or(a.applyTexts(&access), a.applyLists(&access)); err != nil {
		return err
	}
	switch removing := a.given.APIKeys == "-" || a.given.OIDCIssuer == "-"; {
	case a.given.Public || removing && !access.NeedsCredential():
		access.Public = true
	case a.flags.Changed("public") && !access.NeedsCredential():
		return cmdutil.Usagef("to close a route, say who may call it, with --api-keys or --oidc-issuer")
	case a.flags.Changed("public") || access.NeedsCredential() && (a.given.APIKeys != "" || a.given.OIDCIssuer != ""):
		access.Public = false
	}
	access.Inherit = access.Inherit && !access.Public && !access.NeedsCredential()
	route.Spec.Access = access
	return checkAccess(access)
}

func (a *AccessFlags) applyTexts(access *api.Access) error {
	for name, value := range map[string]*string{
		"api-keys": &access.APIKeys, "rate-limit": &access.RateLimit,
		"oidc-issuer": &access.OIDCIssuer, "oidc-audience": &access.OIDCAudience,
	} {
		switch flag := a.flags.Lookup(name); {
		case !flag.Changed:
		case flag.Value.String() == "":
			return cmdutil.Usagef(`--%s is empty; to take the check away, give "-"`, name)
		case flag.Value.String() == "-":
			*value = ""
		default:
			*value = flag.Value.String()
		}
	}
	return nil
}

// applyLists replaces the subjects and the claims whole.
func (a *AccessFlags) applyLists(access *api.Access) error {
	cmdutil.Set(a.flags, "oidc-subject", &access.OIDCSubjects, a.given.OIDCSubjects)
	if slices.Equal(a.given.OIDCSubjects, []string{"-"}) {
		access.OIDCSubjects = nil
	}
	cmdutil.Set(a.flags, "oidc-claim", &access.OIDCClaims, nil)
	if len(a.claims) == 0 || slices.Equal(a.claims, []string{"-"}) {
		return nil
	}
	access.OIDCClaims = map[string][]string{}
	for _, pair := range a.claims {
		name, value, found := strings.Cut(pair, "=")
		if !found {
			return cmdutil.Usagef("--oidc-claim takes NAME=VALUE, as in hd=example.com")
		}
		access.OIDCClaims[name] = append(access.OIDCClaims[name], value)
	}
	return nil
}

func checkAccess(access api.Access) error {
	sample := &api.HTTPTrigger{Spec: api.HTTPTriggerSpec{Access: access}}
	if invalid, ok := errors.AsType[*api.InvalidError](api.Validate(sample)); ok {
		for _, problem := range invalid.Fields {
			if flag := flagOfAccess[strings.TrimPrefix(problem.Field, "spec.access.")]; flag != "" {
				return cmdutil.Usagef("--%s: %s", flag, problem.Detail)
			}
		}
	}
	if err := access.CheckIssuer(); err != nil {
		return cmdutil.Usagef("--oidc-issuer: %v", err)
	}
	return nil
}

// Warn tells why a route that has just been written refuses callers whom the flags should admit.
func (a *AccessFlags) Warn(ctx context.Context, s *session.Session, name string) {
	if a.given.APIKeys == "" && a.given.OIDCIssuer == "" {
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
