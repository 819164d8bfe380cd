package apiserver

import (
	"context"
	"errors"
	"net/http"
	"time"

	"fission.local/fission/pkg/server/internal/web"
)

// guard passes on the requests that a rule admits.
func (t Tokens) guard(rule rule, next http.Handler) http.Handler {
	if deed := deedOf(rule); deed != "" {
		next = recording(deed, next)
	}
	return web.Handler(func(w http.ResponseWriter, r *http.Request) error {
		namespace := rule.scope.namespaceOf(r)
		from := t.authenticate(r, namespace)
		access := Access{Caller: from.credential, User: from.user, Verb: rule.verb, Namespace: namespace, team: t.Team}
		switch {
		case rule.credential == None:
		case from.credential != rule.credential:
			return web.Errorf(http.StatusUnauthorized, "this needs %s", rule.credential)
		case from.user.Expired(time.Now()):
			return web.Errorf(http.StatusUnauthorized, "the token of user %q expired at %s; an admin can give a new one",
				from.user.Name, from.user.Expires.Format(time.RFC3339))
		case from.credential == User:
			access.Author = authorOf(r, from.user)
			if err := access.authorize(rule.scope); err != nil {
				return err
			}
		}
		ctx := context.WithValue(r.Context(), accessKey{}, access)
		if from.present != nil && rule.credential != None {
			var release func()
			ctx, release = from.whileValid(ctx, w)
			defer release()
		}
		next.ServeHTTP(w, r.WithContext(ctx))
		return nil
	})
}

var errRevoked = errors.New("the user has been removed, or its token has expired")

// Revoked takes the context of a request, and fails if its user's token has stopped working since it began.
func Revoked(ctx context.Context) error {
	if valid, ok := ctx.Value(validKey{}).(context.Context); ok && valid.Err() != nil {
		return web.Errorf(http.StatusUnauthorized, "%v", errRevoked)
	}
	return nil
}

type validKey struct{}

// whileValid ends a request when its user is removed or expires. The context stops a handler that waits, and the
// deadlines one that is reading or writing, also on a connection that it has taken over.
func (c caller) whileValid(request context.Context, w http.ResponseWriter) (_ context.Context, release func()) {
	valid, stopTimer := c.present, func() {}
	if !c.user.Expires.IsZero() {
		valid, stopTimer = context.WithDeadline(valid, c.user.Expires)
	}
	ctx, cancel := context.WithCancelCause(context.WithValue(request, validKey{}, valid))
	cut := make(chan struct{})
	stopWatching := context.AfterFunc(valid, func() {
		defer close(cut)
		control := http.NewResponseController(w)
		_ = control.SetWriteDeadline(time.Now()) // First, so that no stream seems to have reached its end.
		_ = control.SetReadDeadline(time.Now())
		cancel(errRevoked)
	})
	return ctx, func() {
		if !stopWatching() {
			<-cut // The writer must not be touched once the handler has returned.
		}
		stopTimer()
		cancel(nil)
	}
}
