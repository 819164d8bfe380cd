package server

import (
	"errors"
	"strings"
	"testing"

	"fission.local/fission/pkg/server/internal/storage/bucket"
	"fission.local/fission/pkg/server/internal/storage/store"
)

func testPrefixOwner(t *testing.T, config bucket.Config, cache *store.Cache) {
	open := func(prefix, owner string) *bucket.Bucket {
		config.URL, config.Owner = "s3://tests/"+prefix, owner
		return must(bucket.Open(config))(t)
	}
	refused := func(claim PrefixClaim, b *bucket.Bucket) {
		t.Helper()
		err := claim.apply(b)
		if !errors.Is(err, bucket.ErrForeign) || !strings.Contains(err.Error(), "--take-over-archives") {
			t.Errorf("the claim %+v gave %v", claim, err)
		}
	}
	const log = "logs/v1/default/theirs.log.gz"

	production, staging := open("owned", "production"), open("owned/", "staging")
	must(0, PrefixClaim{}.apply(production))(t)
	refused(PrefixClaim{}, staging)
	refused(PrefixClaim{InUse: true}, staging)
	must(0, production.Put(log, nil))(t)
	must(0, PrefixClaim{}.apply(production))(t)
	must(0, PrefixClaim{}.apply(open("owned/staging", "staging")))(t)

	// A leader removes the logs of functions that it does not know. This one has lost the prefix, and must not.
	must(0, PrefixClaim{TakeOver: true}.apply(staging))(t)
	lead := func(b *bucket.Bucket) {
		alone := startController(t, t.TempDir(), shared{}, cache)
		defer alone.stop()
		alone.logs.Mirror(b.Folder(logsFolder))
	}
	lead(production)
	must(0, production.Stat(log))(t)
	lead(staging)
	if staging.Stat(log) == nil {
		t.Error("the owner has kept the log of a function that is gone")
	}

	// An earlier release has left data, and no marker.
	upgraded, newcomer := open("unmarked", "upgraded"), open("unmarked", "newcomer")
	must(0, upgraded.Put("archives/v1/code", nil))(t)
	refused(PrefixClaim{}, newcomer)
	if err := newcomer.Remove("archives/v1/code"); !errors.Is(err, bucket.ErrNoOwner) {
		t.Errorf("deleting from a prefix that nobody has claimed gave %v", err)
	}
	must(0, PrefixClaim{InUse: true}.apply(upgraded))(t)
	refused(PrefixClaim{InUse: true}, newcomer)
}
