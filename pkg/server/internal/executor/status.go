package executor

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"reflect"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"fission.local/fission/internal/notify"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/controller/revision"
	"fission.local/fission/pkg/server/internal/storage/store"
)

// status is all that the executor stores about a function.
type status struct {
	uid        types.UID
	generation int64
	// conditions is nil, and the stored status stays, while an attempt may be over in a moment.
	conditions []metav1.Condition
	rollout    api.RolloutStatus
	// The record goes on the revision numbered marked, and failure on the one numbered latest.
	record         *record
	copies         []api.Object
	marked, latest int
	failure        string
	takenBack      takenBack
}

// statuses writes functions' statuses in the background, so that no request waits for the store.
type statuses struct {
	store store.Store
	cache *store.Cache
	queue store.Queue
	saved notify.Signal
	// copying keeps a copy from being deleted as unused while a function starts to use it.
	copying sync.Mutex

	mu      sync.Mutex
	wanted  map[api.Key]*status
	unsaved map[api.Key]bool
}

func newStatuses(s store.Store, cache *store.Cache) *statuses {
	return &statuses{
		store: s, cache: cache, queue: store.NewQueue(), wanted: map[api.Key]*status{}, unsaved: map[api.Key]bool{},
	}
}

func (s *statuses) set(key api.Key, wanted *status) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !reflect.DeepEqual(s.wanted[key], wanted) {
		s.wanted[key], s.unsaved[key] = wanted, true
		s.queue.Add(key)
	}
}

// await returns once the statuses of some functions are stored, or have failed to be.
func (s *statuses) await(ctx context.Context, keys []api.Key) {
	for ctx.Err() == nil {
		saved := s.saved.Next()
		s.mu.Lock()
		keys = slices.DeleteFunc(keys, func(key api.Key) bool { return !s.unsaved[key] })
		s.mu.Unlock()
		if len(keys) == 0 {
			return
		}
		select {
		case <-saved:
		case <-ctx.Done():
		}
	}
}

func (s *statuses) run(ctx context.Context) {
	// Following the functions corrects a status that is out of date after any write.
	s.queue.Follow(ctx, s.cache, api.KindFunction)
	s.cache.OnChange(ctx, api.KindFunctionRevision, func(old, _ api.Object) {
		if old != nil && old.GetAnnotations()[api.ServingAnnotation] != "" {
			for _, key := range store.References(old) {
				s.queue.Add(key)
			}
		}
	})
	for _, key := range slices.Concat(s.cache.Keys(api.KindSecret), s.cache.Keys(api.KindConfigMap)) {
		s.queue.Add(key)
	}
	s.queue.Run(ctx, 4, func(ctx context.Context, key api.Key) error {
		if key.Kind != api.KindFunction {
			return s.deleteUnusedCopy(ctx, key)
		}
		s.mu.Lock()
		wanted := s.wanted[key]
		s.mu.Unlock()
		if wanted == nil {
			return nil
		}
		fn, _ := s.cache.Lookup(key).(*api.Function)
		err := s.save(ctx, key, fn, wanted)
		s.mu.Lock()
		defer s.saved.Raise()
		defer s.mu.Unlock()
		if s.wanted[key] == wanted {
			delete(s.unsaved, key)
			if fn == nil && err == nil {
				delete(s.wanted, key)
			}
		}
		return err
	})
}

func (s *statuses) save(ctx context.Context, key api.Key, fn *api.Function, wanted *status) (err error) {
	if fn == nil || fn.UID != wanted.uid {
		wanted = &status{} // Revisions can outlive their function, and must not serve for a namesake.
	}
	for _, rev := range revision.Of(s.cache, key) {
		if marked := withMarks(rev, wanted); marked != nil {
			err = errors.Join(err, s.written(ctx)(s.store.Update(ctx, marked)))
		}
	}
	for _, c := range wanted.copies {
		s.copying.Lock()
		if s.cache.Lookup(api.KeyOf(c)) == nil && len(s.cache.AllReferrers(api.KeyOf(c))) > 0 {
			c = c.DeepCopyObject().(api.Object)
			c.SetResourceVersion("")
			c.SetUID("")
			err = errors.Join(err, s.written(ctx)(s.store.Create(ctx, c)))
		}
		s.copying.Unlock()
	}
	if wanted.conditions == nil || !setStatus(&api.Status{
		Conditions: slices.Clone(fn.Status.Conditions), Rollout: fn.Status.Rollout,
	}, wanted) {
		return err
	}
	return errors.Join(err, store.ChangeStatus(ctx, s.store, fn, func(latest *api.Function) bool {
		return setStatus(&latest.Status, wanted)
	}))
}

// written waits until the cache has the result of a write.
func (s *statuses) written(ctx context.Context) func(api.Object, error) error {
	return func(obj api.Object, err error) error {
		if err != nil {
			return err
		}
		return s.cache.Await(ctx, store.Wrote(obj))
	}
}

func (s *statuses) deleteUnusedCopy(ctx context.Context, key api.Key) error {
	s.copying.Lock()
	defer s.copying.Unlock()
	obj := s.cache.Metadata(key)
	if key.Kind == api.KindEnvironment || !isCopy(obj) || len(s.cache.AllReferrers(key)) > 0 {
		return nil
	}
	if err := s.store.Delete(ctx, key.Kind, key.Namespace, key.Name); err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	return s.cache.Await(ctx, store.Deleted(obj))
}

func setStatus(stored *api.Status, wanted *status) bool {
	changed := stored.Rollout != wanted.rollout
	stored.Rollout = wanted.rollout
	for _, condition := range wanted.conditions {
		condition.ObservedGeneration = wanted.generation
		changed = meta.SetStatusCondition(&stored.Conditions, condition) || changed
	}
	return changed
}

// withMarks returns a revision with the annotations that it should have, or nil if it has them.
func withMarks(rev *api.FunctionRevision, wanted *status) *api.FunctionRevision {
	annotations := map[string]string{}
	maps.Copy(annotations, rev.Annotations)
	delete(annotations, api.ServingAnnotation)
	if wanted.record != nil && rev.Spec.Revision == wanted.marked {
		text, _ := json.Marshal(wanted.record)
		annotations[api.ServingAnnotation] = string(text)
	}
	switch number := rev.Spec.Revision; {
	case wanted.failure != "" && number == wanted.latest:
		// A verdict still holds once an object that is missing meanwhile is back.
		if isVerdict(wanted.failure) || !isVerdict(annotations[api.FailedAnnotation]) {
			annotations[api.FailedAnnotation] = wanted.failure
		}
	case number == wanted.takenBack.revision:
		annotations[api.FailedAnnotation] = wanted.takenBack.reason
	case number == wanted.rollout.ServingRevision && wanted.rollout.ServingVersion != "":
		delete(annotations, api.FailedAnnotation)
	}
	if maps.Equal(annotations, rev.Annotations) {
		return nil
	}
	rev = rev.DeepCopy()
	rev.Annotations = annotations
	return rev
}

// statusOf is what should be stored about a function. Brief says that its attempt has only just begun.
func statusOf(f *function, brief bool) *status {
	state := &f.rollout
	s := &status{uid: f.object.UID, generation: f.object.Generation, latest: f.latest.revision, takenBack: f.takenBack}
	s.marked = cmp.Or(f.serving.revision, f.latest.revision)
	if state.HasFallback() {
		s.rollout.ServingRevision = f.serving.revision
	}
	if state.Loaded() {
		s.rollout.ServingVersion = state.Serving
	}
	if why := latestFailure(f); why != nil && (!state.UpToDate() || !state.Loaded()) {
		s.rollout.FailedVersion = state.Latest.ID
		// A rollback passes over a revision that has a failure. One that is only suspended is still good.
		if s.latest != f.serving.revision || !state.Loaded() && !f.suspended {
			s.failure = why.Reason
		}
		if f.latest.load == nil && f.latest.spec != nil && f.bar != (bar{}) {
			s.failure = f.bar.cause.Reason // A restart finds the bar by this mark.
		}
	}
	s.record, s.copies = recordOf(f)
	if !brief {
		s.conditions = []metav1.Condition{readiness(f), currency(f)}
	} else if s.record != nil && state.Verdicts[state.Latest.ID].Reason == "" && !f.suspended &&
		reflect.DeepEqual(*s.record, record{Serving: true}) {
		s.record = nil // The stored status says as much.
	}
	return s
}

// showsTrouble reports whether a function's stored status says anything but that its latest version has loaded.
func showsTrouble(fn api.Object) bool {
	isFalse := func(c metav1.Condition) bool { return c.Status != metav1.ConditionTrue }
	return fn != nil &&
		(api.StatusOf(fn).Rollout.ServingVersion == "" || slices.ContainsFunc(api.StatusOf(fn).Conditions, isFalse))
}
