package https

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/internal/retry"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/storage/store"
)

const (
	// The pause after a failure grows fourfold, which stays within Let's Encrypt's limit of five failures an hour.
	firstPause   = 5 * time.Second
	longestPause = time.Hour
	// askInterval is how often the authority is asked whether it wants a certificate renewed early.
	askInterval = 6 * time.Hour
)

// order keeps one host supplied with certificates, for as long as it has a route.
type order struct {
	host      string
	authority *authority
	vault     *vault
	changed   func()
	stop      context.CancelFunc
	// again cuts the pause after a failure short.
	again chan struct{}
	// routes identifies the host's routes and their specs. It is the Manager's alone.
	routes string

	mu      sync.Mutex
	failure string
}

func (o *order) run(ctx context.Context) {
	for pause := firstPause; ctx.Err() == nil; {
		if !o.awaitRenewal(ctx) {
			return
		}
		certificate, err := o.authority.issue(ctx, o.host)
		switch {
		case err == nil:
			slog.Info("got a certificate", "host", o.host, "until", certificate.NotAfter)
			o.keep(ctx, certificate)
		case ctx.Err() == nil:
			slog.Warn("cannot get a certificate", "host", o.host, "error", err)
			o.report(fmt.Sprintf("%v. The next try is at %s, or when the route changes", err, stamp(time.Now().Add(pause))))
		}
		// With a wrong clock even a new certificate is due, and then the orders must slow down as after a failure.
		if err == nil && time.Now().Before(o.authority.renewalTime(certificate)) {
			pause = firstPause
			continue
		}
		select {
		case <-time.After(pause):
		case <-o.again:
		case <-ctx.Done():
		}
		pause = min(4*pause, longestPause)
	}
}

// awaitRenewal returns once a certificate is needed, or with false when ctx ends.
func (o *order) awaitRenewal(ctx context.Context) bool {
	held := o.vault.certificate(o.host)
	for due := o.authority.renewalTime(held); time.Now().Before(due); {
		select {
		case <-time.After(min(time.Until(due), askInterval)):
		case <-ctx.Done():
			return false
		}
		if time.Now().Before(due) && o.authority.wantsRenewal(ctx, held) {
			break
		}
	}
	return true
}

// keep lets a certificate serve at once, and goes on trying to store it.
func (o *order) keep(ctx context.Context, certificate issued) {
	retry.Until(ctx, time.Minute, func() bool {
		err := o.vault.keep(o.host, certificate)
		if err != nil {
			o.report("the new certificate cannot be stored: " + err.Error())
		} else {
			o.report("")
		}
		return err == nil
	})
}

func (o *order) report(failure string) {
	o.mu.Lock()
	o.failure = failure
	o.mu.Unlock()
	o.changed()
}

// tryAgain forgets a failure, whose cause a user may just have removed.
func (o *order) tryAgain() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.failure == "" {
		return
	}
	o.failure = ""
	select {
	case o.again <- struct{}{}:
	default:
	}
}

func (o *order) state() (entry, metav1.Condition) {
	o.mu.Lock()
	defer o.mu.Unlock()
	held := o.vault.certificate(o.host)
	served := entry{pair: held.pair, Redirect: held.Chain != ""}
	switch valid := time.Now().Before(held.NotAfter); {
	case valid && o.failure == "":
		return served, condition(true, "Issued", "the certificate of %s is valid until %s", o.host, stamp(held.NotAfter))
	case valid:
		return served, condition(false, "RenewalFailed", "the certificate of %s ends at %s, and is not renewed: %s",
			o.host, stamp(held.NotAfter), o.failure)
	case o.failure == "":
		served.Ordering = true
		return served, condition(false, api.ReasonOrdering, "a certificate for %s is being ordered", o.host)
	}
	return served, condition(false, "OrderFailed", "%s has no valid certificate. Its name must lead to the routers, "+
		"and their port 80 must be open to the authority: %s", o.host, o.failure)
}

func condition(holds bool, reason, format string, args ...any) metav1.Condition {
	return store.Condition(api.ConditionCertificate, holds, reason, fmt.Sprintf(format, args...))
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }
