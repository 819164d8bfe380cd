package keyed

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"fission.local/fission/internal/brokers/nats"
	"fission.local/fission/internal/brokers/nats/natstest"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/background/durable"
)

const testLimit = 64 << 20

var carts = api.Reference{Namespace: "shop", Name: "carts"}

func tempFile(tb testing.TB) durable.Place {
	return durable.File(filepath.Join(tb.TempDir(), "keyed.db"))
}

func open(tb testing.TB, place durable.Place, limit int64) *Store {
	s := NewStore(place, limit)
	tb.Cleanup(s.Close)
	return s
}

func writeOf(keyspace api.Reference, key, value string) write {
	always := func() error { return nil }
	return write{keyspace: keyspace, key: key, value: []byte(value), maxKeys: 1 << 20, allowed: always}
}

// codeOf is "" for a success.
func codeOf(err error) string {
	if why, ok := errors.AsType[*refusal](err); ok {
		return why.Code
	} else if err != nil {
		return err.Error()
	}
	return ""
}

func wantCode(t *testing.T, err error, want string) {
	t.Helper()
	if codeOf(err) != want {
		t.Fatalf("got %v, want the code %q", err, want)
	}
}

// TestContract holds for both places.
func TestContract(t *testing.T) {
	cluster, _ := natstest.Start(t)
	streams := 0
	for name, newPlace := range map[string]func(testing.TB) durable.Place{
		"file": tempFile,
		"NATS": func(testing.TB) durable.Place {
			streams++
			return durable.Stream(cluster, fmt.Sprint("keyed", streams), testLimit)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Run("behaves as a map through restarts", func(t *testing.T) { testAgainstMap(t, newPlace(t)) })
			t.Run("is linearizable", func(t *testing.T) { testLinearizable(t, newPlace(t)) })
			t.Run("keeps the later of two rows", func(t *testing.T) { testInterruptedWrite(t, newPlace(t)) })
		})
	}
	t.Run("NATS takes a copy of a file", func(t *testing.T) { testCopy(t, cluster) })
}

func testAgainstMap(t *testing.T, place durable.Place) {
	random, now := rand.New(rand.NewPCG(1, 2)), time.Now().UTC()
	var s *Store
	restart := func() {
		s = open(t, place, testLimit)
		s.now = func() time.Time { return now }
	}
	restart()
	model := map[string]api.StateEntry{}
	for step := range 300 {
		maps.DeleteFunc(model, func(_ string, e api.StateEntry) bool { return !e.Expires.IsZero() && !e.Expires.After(now) })
		key := []string{"a", "a.b", "a/*", "b", "é >", "z"}[random.IntN(6)]
		size := []int{0, 1, inlineBytes, inlineBytes + 1, 5000}[random.IntN(5)]
		if step%100 == 50 {
			size = 3 << 20 // More than one message of NATS.
		}
		w := writeOf(carts, key, strings.Repeat(string(rune('a'+step%26)), size))
		w.ttl, w.maxKeys = time.Duration(random.IntN(3))*time.Minute, 4
		old, exists := model[key]
		want := ""
		if random.IntN(3) == 0 {
			w.ifVersion = new(old.Version + int64(random.IntN(2)))
			if *w.ifVersion != old.Version {
				want = "version_conflict"
			}
		}
		switch action := random.IntN(20); {
		case action == 0:
			s.Close()
			restart()
		case action < 3:
			now = now.Add(30 * time.Second)
			continue
		case action < 6:
			wantCode(t, s.delete(w), want)
			if want == "" {
				delete(model, key)
			}
		default:
			if want == "" && !exists && len(model) == 4 {
				want = "quota_keys"
			}
			wantCode(t, s.set(w), want)
			saved := api.StateEntry{Key: key, Value: w.value, Version: old.Version + 1}
			if w.ttl > 0 {
				saved.Expires = now.Add(w.ttl)
			}
			if want == "" {
				model[key] = saved
			}
		}
		compare(t, s, model)
	}
}

func compare(t *testing.T, s *Store, model map[string]api.StateEntry) {
	t.Helper()
	keys, _, err := s.list(carts, "", "", 100)
	if err != nil || !slices.Equal(keys, slices.Sorted(maps.Keys(model))) {
		t.Fatalf("listed %q (%v), want %q", keys, err, slices.Sorted(maps.Keys(model)))
	}
	found, err := s.get(carts, keys...)
	wantCode(t, err, "")
	var size int64
	for i, key := range keys {
		got, want := found[i], model[key]
		if !bytes.Equal(got.Value, want.Value) || got.Version != want.Version || !got.Expires.Equal(want.Expires) {
			t.Fatalf("%s is %.20q at version %d until %v, want %.20q at %d until %v",
				key, got.Value, got.Version, got.Expires, want.Value, want.Version, want.Expires)
		}
		size += costOf(key, len(want.Value))
	}
	if s.bytes != size {
		t.Fatalf("%d bytes are counted, want %d", s.bytes, size)
	}
}

// register is one key. Version 0 means that it does not exist.
type register struct {
	value   string
	version int64
}

type operation struct {
	kind string
	write
}

type outcome struct {
	register
	code string
}

func stepRegister(state, input, output any) (bool, any) {
	r, op, got := state.(register), input.(operation), output.(outcome)
	switch {
	case op.kind == "get":
		return got == outcome{register: r}, r
	case op.ifVersion != nil && *op.ifVersion != r.version:
		return got.code == "version_conflict", r
	case op.kind == "delete":
		return got.code == "", register{}
	}
	return got.code == "", register{string(op.value), r.version + 1}
}

func testLinearizable(t *testing.T, place durable.Place) {
	s, began := open(t, place, testLimit), time.Now()
	var mu sync.Mutex
	histories, codes := map[string][]porcupine.Operation{}, map[string]int{}
	run := func(op operation) (got outcome) {
		call := time.Since(began)
		switch op.kind {
		case "get":
			found, err := s.get(carts, op.key)
			got.code = codeOf(err)
			if len(found) > 0 {
				got.register = register{string(found[0].Value), found[0].Version}
			}
		case "delete":
			got.code = codeOf(s.delete(op.write))
		default:
			got.code = codeOf(s.set(op.write))
		}
		done := porcupine.Operation{Input: op, Output: got, Call: int64(call), Return: int64(time.Since(began))}
		mu.Lock()
		defer mu.Unlock()
		histories[op.key] = append(histories[op.key], done)
		codes[op.kind+" "+got.code]++
		return got
	}
	var clients sync.WaitGroup
	for client := range 8 {
		clients.Go(func() {
			random := rand.New(rand.NewPCG(3, uint64(client)))
			for i := range 100 {
				value := fmt.Sprint(client, "/", i, strings.Repeat(" ", random.IntN(2)*inlineBytes))
				w := writeOf(carts, fmt.Sprint(random.IntN(2)), value)
				seen := run(operation{"get", w})
				kind := []string{"cas", "cas", "cas", "cas", "set", "delete"}[random.IntN(6)]
				if kind != "set" {
					w.ifVersion = &seen.version
				}
				run(operation{kind, w})
			}
		})
	}
	clients.Wait()
	s.Close()
	s = open(t, place, testLimit) // What is stored must be the end of the same history.
	model := porcupine.Model{Init: func() any { return register{} }, Step: stepRegister}
	for _, key := range []string{"0", "1"} {
		run(operation{"get", writeOf(carts, key, "")})
		if result := porcupine.CheckOperationsTimeout(model, histories[key], 2*time.Minute); result != porcupine.Ok {
			t.Errorf("the history of key %s is %s", key, result)
		}
	}
	if codes["cas "] == 0 || codes["cas version_conflict"] == 0 {
		t.Errorf("the clients did not contend: %v", codes)
	}
}

// testInterruptedWrite also fixes format v1.
func testInterruptedWrite(t *testing.T, place durable.Place) {
	table, err := durable.OpenTable(place, nil)
	wantCode(t, err, "")
	const head = `{"keyspace":{"namespace":"shop","name":"carts"},"key":"k",`
	large := bytes.Repeat([]byte("x"), 600)
	wantCode(t, errors.Join(table.Apply([]durable.Row{
		{Number: 8, Record: []byte(head + `"version":2,"expires":"2200-01-01T00:00:00Z","bytes":600}`), Payload: large},
		{Number: 7, Record: []byte(head + `"version":1,"bytes":3,"value":"b2xk"}`)},
	}, nil), table.Close()), "")
	s := open(t, place, testLimit)
	expires := time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC)
	compare(t, s, map[string]api.StateEntry{"k": {Value: large, Version: 2, Expires: expires}})
	wantCode(t, s.delete(writeOf(carts, "k", "")), "")
	s.Close()
	compare(t, open(t, place, testLimit), nil)
}

func testCopy(t *testing.T, cluster nats.Cluster) {
	path := filepath.Join(t.TempDir(), "keyed.db")
	source, large := open(t, durable.File(path), testLimit), strings.Repeat("x", 600)
	wantCode(t, errors.Join(source.set(writeOf(carts, "a", "small")), source.set(writeOf(carts, "b", large))), "")
	source.Close()
	wantCode(t, durable.Copy(cluster, "copied", path), "")
	place := durable.Stream(cluster, "copied", testLimit)
	compare(t, open(t, place, testLimit), map[string]api.StateEntry{
		"a": {Value: []byte("small"), Version: 1}, "b": {Value: []byte(large), Version: 1},
	})
}

func TestAFullStoreRefusesGrowthAndNothingElse(t *testing.T) {
	s, value := open(t, tempFile(t), 4*costOf("k", 100)), strings.Repeat("x", 100)
	in := func(name string) api.Reference { return api.Reference{Namespace: "shop", Name: name} }
	wantCode(t, s.set(writeOf(in("a"), "k", value+"x")), "quota_bytes")
	for _, name := range []string{"a", "b", "c", "d"} {
		wantCode(t, s.set(writeOf(in(name), "k", value)), "")
	}
	wantCode(t, s.set(writeOf(in("e"), "k", "")), "quota_bytes")
	_, err := s.replace(in("e"), []api.StateEntry{{Key: "k", Version: 1}}, true)
	wantCode(t, err, "quota_bytes")
	wantCode(t, s.set(writeOf(in("a"), "k", value)), "")
	wantCode(t, s.delete(writeOf(in("a"), "k", "")), "")
	wantCode(t, s.set(writeOf(in("e"), "k", value)), "")
}

func TestAWriteThatFailsIsNeitherAcknowledgedNorSeen(t *testing.T) {
	s := open(t, tempFile(t), testLimit)
	wantCode(t, s.set(writeOf(carts, "k", "one")), "")
	wantCode(t, s.table.Close(), "")
	wantCode(t, s.set(writeOf(carts, "k", "two")), "capability_unavailable")
	compare(t, s, map[string]api.StateEntry{"k": {Value: []byte("one"), Version: 1}})
}

func BenchmarkSet(b *testing.B) {
	s := open(b, tempFile(b), testLimit)
	b.SetParallelism(25)
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			if err := s.set(writeOf(carts, fmt.Sprint(rand.IntN(10_000)), "value")); err != nil {
				b.Error(err)
			}
		}
	})
}
