package controller

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/storage/store"
)

// A revision names the version of its env file, and holds no values. Those that a later version has replaced are
// kept in copies of the Secret, for as long as a revision names them and the Secret itself exists.

// earlierLabel marks such a copy.
const earlierLabel = "fission.io/earlier-env-file"

// envFileVersion reports whether an object, which may be nil, is the Secret of an env file.
func envFileVersion(obj api.Object) (version string, isEnvFile bool) {
	if secret, ok := obj.(*corev1.Secret); ok {
		version, isEnvFile = secret.Annotations[api.EnvFileVersionAnnotation]
	}
	return version, isEnvFile
}

// keepEnvFiles adds to a change what its writes of env files mean for their copies.
func (c *Controller) keepEnvFiles(ctx context.Context, ch *change) error {
	for _, w := range ch.writes {
		before, wasEnvFile := envFileVersion(w.old)
		after, isEnvFile := envFileVersion(w.Object)
		if !wasEnvFile && !isEnvFile {
			continue
		}
		copies, err := c.earlierEnvFiles(ctx, w.key)
		if err != nil {
			return err
		}
		wanted := map[string]*corev1.Secret{}
		switch old, _ := w.old.(*corev1.Secret); {
		case old == nil || w.Action == api.Delete || !isEnvFile:
		case !wasEnvFile: // Any copies are those of a Secret that was deleted.
			kept := earlierCopy(old, ch.versionOfReaders(w.key))
			wanted[kept.Name] = kept
		case before == after:
			for name, earlier := range copies {
				wanted[name] = withEdits(earlier, old, w.Object.(*corev1.Secret))
			}
		default:
			for _, revision := range store.Referrers[*api.FunctionRevision](c.Cache, w.key) {
				name := api.EarlierEnvFile(w.key.Name, revision.Spec.Function.EnvFileVersion)
				if copies[name] != nil {
					wanted[name] = copies[name]
				}
			}
			delete(wanted, api.EarlierEnvFile(w.key.Name, after))
			kept := earlierCopy(old, before)
			wanted[kept.Name] = kept
		}
		ch.replaceSecrets(copies, wanted)
	}
	return nil
}

// versionOfReaders is the version under which revisions know a Secret that no env file has written yet.
func (ch *change) versionOfReaders(secret api.Key) (version string) {
	for _, fn := range store.Referrers[*api.Function](ch.cache, secret) {
		version = max(version, fn.Spec.EnvFileVersion)
	}
	return version
}

func earlierCopy(secret *corev1.Secret, version string) *corev1.Secret {
	return &corev1.Secret{Data: secret.Data, ObjectMeta: metav1.ObjectMeta{
		Namespace: secret.Namespace, Name: api.EarlierEnvFile(secret.Name, version),
		Labels: map[string]string{earlierLabel: "true"},
	}}
}

// withEdits replaces in a copy the values that are being replaced by hand. They may have leaked, so no rollback
// must bring them back.
func withEdits(earlier, before, after *corev1.Secret) *corev1.Secret {
	edited := earlier.DeepCopy()
	for key, value := range earlier.Data {
		if was, existed := before.Data[key]; !existed || !bytes.Equal(was, value) {
			continue
		}
		if replacement, stays := after.Data[key]; stays {
			edited.Data[key] = replacement
		} else {
			delete(edited.Data, key)
		}
	}
	return edited
}

// replaceSecrets adds the writes that lead from one set of Secrets to another, unless the change has its own.
func (ch *change) replaceSecrets(stored, wanted map[string]*corev1.Secret) {
	for name, secret := range stored {
		if wanted[name] == nil && ch.byKey[api.KeyOf(secret)] == nil {
			ch.add(api.Delete, secret).old = secret
		}
	}
	for name, secret := range wanted {
		switch old := stored[name]; {
		case ch.byKey[api.KeyOf(secret)] != nil:
		case old == nil:
			ch.add(api.Create, secret)
		case !maps.EqualFunc(old.Data, secret.Data, bytes.Equal):
			ch.add(api.Update, secret).old = old
		}
	}
}

// originalOf names the Secret that a copy was made of.
func (c *Controller) originalOf(key api.Key) (original api.Key, isCopy bool) {
	at := strings.LastIndex(key.Name, "-earlier-")
	if at < 0 {
		return key, false
	}
	secret := c.Cache.Metadata(key)
	key.Name = key.Name[:at]
	return key, secret != nil && secret.GetLabels()[earlierLabel] != ""
}

// earlierEnvFiles returns the copies of a Secret by name.
func (c *Controller) earlierEnvFiles(ctx context.Context, secret api.Key) (map[string]*corev1.Secret, error) {
	copies := map[string]*corev1.Secret{}
	for _, key := range c.Cache.Keys(api.KindSecret) {
		if original, isCopy := c.originalOf(key); !isCopy || original != secret {
			continue
		}
		if stored, err := c.read(ctx, key); err == nil {
			copies[key.Name] = stored.(*corev1.Secret)
		} else if !apierrors.IsNotFound(err) {
			return nil, err
		}
	}
	return copies, nil
}

// RevokeEnvFiles deletes the copies of the Secrets that are not deleted through the API, until ctx ends.
func (c *Controller) RevokeEnvFiles(ctx context.Context) {
	queue := store.NewQueue()
	c.Cache.OnChange(ctx, api.KindSecret, func(old, latest api.Object) {
		if latest == nil {
			queue.Add(api.KeyOf(old))
		} else if original, isCopy := c.originalOf(api.KeyOf(latest)); isCopy {
			queue.AddAfter(original, time.Minute) // A restore may write the copy first.
		}
	})
	queue.Run(ctx, 1, c.revokeEnvFile)
}

func (c *Controller) revokeEnvFile(ctx context.Context, secret api.Key) error {
	copies, err := c.earlierEnvFiles(ctx, secret)
	if err != nil || len(copies) == 0 {
		return err
	}
	unlock, err := c.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	stored, err := c.read(ctx, secret)
	if _, isEnvFile := envFileVersion(stored); isEnvFile || err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	var failures []error
	for name := range copies {
		failures = append(failures, c.Store.Delete(ctx, api.KindSecret, secret.Namespace, name))
	}
	return errors.Join(slices.DeleteFunc(failures, apierrors.IsNotFound)...)
}
