package boltstore_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.etcd.io/bbolt"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/storage/store/boltstore"
	"fission.local/fission/pkg/server/internal/storage/store/storetest"
)

func TestContract(t *testing.T) {
	s, _ := storetest.New(t)
	storetest.Run(t, s)
}

func filled(t *testing.T, count, size int) (path string, s *boltstore.Store) {
	path = filepath.Join(t.TempDir(), "state.db")
	s, err := boltstore.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close() })
	for i := range count {
		_, err := s.Create(t.Context(), &corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: fmt.Sprint("c", i)},
			Data:       map[string]string{"key": strings.Repeat("x", size)},
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	return path, s
}

func TestObjectsAndVersionsSurviveReopening(t *testing.T) {
	path, s := filled(t, 3, 1)
	s.Close()
	s, err := boltstore.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	objects, version, err := s.List(t.Context(), api.KindConfigMap, "")
	if err != nil || len(objects) != 3 || version != "3" {
		t.Errorf("got %d objects at version %q, %v", len(objects), version, err)
	}
}

func TestAWatchFromTooLongAgoExpires(t *testing.T) {
	_, s := filled(t, 6, 1<<20)
	if _, err := s.Watch(t.Context(), api.KindConfigMap, "", "0"); !apierrors.IsResourceExpired(err) {
		t.Errorf("got %v", err)
	}
}

func TestADamagedFileIsNamedAndLeftAlone(t *testing.T) {
	for name, damage := range map[string]func([]byte) []byte{
		"not bbolt":     func(content []byte) []byte { return bytes.Repeat([]byte("text"), len(content)/4) },
		"cut short":     func(content []byte) []byte { return content[:3*os.Getpagesize()] },
		"pages wiped":   func(content []byte) []byte { clear(content[2*os.Getpagesize():]); return content },
		"object broken": func(content []byte) []byte { return bytes.ReplaceAll(content, []byte(`"key"`), []byte(`"key'`)) },
	} {
		t.Run(name, func(t *testing.T) {
			path, s := filled(t, 20, 1000)
			s.Close()
			content, _ := os.ReadFile(path)
			content = damage(content)
			path += ".copy"
			if err := os.WriteFile(path, content, 0o600); err != nil {
				t.Fatal(err)
			}
			if _, err := boltstore.Open(path); err == nil || !strings.Contains(err.Error(), path+" is damaged") {
				t.Errorf("got %v", err)
			}
			if after, _ := os.ReadFile(path); !bytes.Equal(after, content) {
				t.Error("the file was changed")
			}
		})
	}
}

// The null device cannot be synced, as some network disks cannot be locked or mapped.
func TestAFailureOfTheSystemIsNotCalledDamage(t *testing.T) {
	if _, err := boltstore.Open(os.DevNull); err == nil || strings.Contains(err.Error(), "damaged") ||
		!strings.Contains(err.Error(), os.DevNull) {
		t.Errorf("got %v", err)
	}
}

func TestANewerFormatIsRefused(t *testing.T) {
	path, s := filled(t, 1, 1)
	s.Close()
	db, err := bbolt.Open(path, 0o600, nil)
	if err != nil {
		t.Fatal(err)
	}
	if err := db.Update(func(tx *bbolt.Tx) error {
		return tx.Bucket([]byte("meta")).Put([]byte("format"), []byte("2"))
	}); err != nil {
		t.Fatal(err)
	}
	db.Close()
	if _, err := boltstore.Open(path); err == nil || !strings.Contains(err.Error(), "use a newer fission") {
		t.Errorf("got %v", err)
	}
}
