package boltstore

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"reflect"
	"strconv"

	"go.etcd.io/bbolt"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apimachinery/pkg/watch"

	"fission.local/fission/pkg/server/api"
)

// keyPrefix ends with a byte below any in a name, so keys sort by namespace first.
func keyPrefix(namespace string) string { return namespace + " " }

func decode(kind api.Kind, encoded []byte) (api.Object, error) {
	obj := kind.New()
	return obj, json.Unmarshal(encoded, obj)
}

func read(tx *bbolt.Tx, key api.Key) (api.Object, error) {
	encoded := tx.Bucket([]byte(key.Kind)).Get([]byte(keyPrefix(key.Namespace) + key.Name))
	if encoded == nil {
		return nil, apierrors.NewNotFound(key.Kind.Resource().GroupResource(), key.Name)
	}
	return decode(key.Kind, encoded)
}

// Get implements store.Store.
func (s *Store) Get(_ context.Context, kind api.Kind, namespace, name string) (obj api.Object, err error) {
	err = s.db.View(func(tx *bbolt.Tx) error {
		obj, err = read(tx, api.Key{Kind: kind, Namespace: namespace, Name: name})
		return err
	})
	return obj, err
}

// List implements store.Store.
func (s *Store) List(
	_ context.Context, kind api.Kind, namespace string,
) (objects []api.Object, version string, err error) {
	var prefix []byte
	if namespace != "" {
		prefix = []byte(keyPrefix(namespace))
	}
	err = s.db.View(func(tx *bbolt.Tx) error {
		version = strconv.FormatUint(tx.Bucket(metaBucket).Sequence(), 10)
		cursor := tx.Bucket([]byte(kind)).Cursor()
		for key, encoded := cursor.Seek(prefix); key != nil && bytes.HasPrefix(key, prefix); key, encoded = cursor.Next() {
			obj, err := decode(kind, encoded)
			if err != nil {
				return err
			}
			objects = append(objects, obj)
		}
		return nil
	})
	return objects, version, err
}

// Create implements store.Store.
func (s *Store) Create(_ context.Context, obj api.Object) (api.Object, error) {
	key := api.KeyOf(obj)
	return s.write(watch.Added, key, func(stored api.Object) (api.Object, error) {
		if stored != nil {
			return nil, apierrors.NewAlreadyExists(key.Kind.Resource().GroupResource(), key.Name)
		}
		created := withStatusOf(key.Kind.New(), obj)
		created.SetUID(uuid.NewUUID())
		created.SetCreationTimestamp(metav1.Now())
		created.SetGeneration(1)
		return created, nil
	})
}

// Update implements store.Store.
func (s *Store) Update(_ context.Context, obj api.Object) (api.Object, error) {
	return s.modify(obj, func(stored api.Object) api.Object {
		updated := withStatusOf(stored, obj)
		updated.SetUID(stored.GetUID())
		updated.SetCreationTimestamp(stored.GetCreationTimestamp())
		updated.SetGeneration(stored.GetGeneration())
		spec := part(updated, "Spec")
		if spec.IsValid() && !equality.Semantic.DeepEqual(spec.Interface(), part(stored, "Spec").Interface()) {
			updated.SetGeneration(stored.GetGeneration() + 1)
		}
		return updated
	})
}

// UpdateStatus implements store.Store.
func (s *Store) UpdateStatus(_ context.Context, obj api.Object) (api.Object, error) {
	return s.modify(obj, func(stored api.Object) api.Object {
		updated := stored.DeepCopyObject().(api.Object)
		part(updated, "Status").Set(part(obj, "Status"))
		return updated
	})
}

// Delete implements store.Store.
func (s *Store) Delete(_ context.Context, kind api.Kind, namespace, name string) error {
	key := api.Key{Kind: kind, Namespace: namespace, Name: name}
	_, err := s.write(watch.Deleted, key, func(stored api.Object) (api.Object, error) { return stored, nil })
	return err
}

// part is a field that every fission.io kind has, and a Secret or ConfigMap does not.
func part(obj api.Object, name string) reflect.Value {
	return reflect.ValueOf(obj).Elem().FieldByName(name)
}

// withStatusOf copies obj, and gives it the status of source unless it is a Package.
func withStatusOf(source, obj api.Object) api.Object {
	copied := obj.DeepCopyObject().(api.Object)
	copied.GetObjectKind().SetGroupVersionKind(api.KindOf(obj).GroupVersionKind())
	if status := part(copied, "Status"); status.IsValid() && api.KindOf(obj) != api.KindPackage {
		status.Set(part(source, "Status"))
	}
	return copied
}

func (s *Store) modify(obj api.Object, change func(stored api.Object) api.Object) (api.Object, error) {
	key := api.KeyOf(obj)
	return s.write(watch.Modified, key, func(stored api.Object) (api.Object, error) {
		if stored.GetResourceVersion() != obj.GetResourceVersion() {
			return nil, apierrors.NewConflict(key.Kind.Resource().GroupResource(),
				key.Name, errors.New("it has changed since it was read"))
		}
		return change(stored), nil
	})
}
