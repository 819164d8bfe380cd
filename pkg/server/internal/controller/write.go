package controller

import (
	"cmp"
	"encoding/json"
	"net/http"
	"net/url"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/web"
)

func (c *Controller) newChange(r *http.Request, writes ...api.Write) (*change, error) {
	query := r.URL.Query()
	ch := c.emptyChange()
	ch.dryRun, ch.force = query.Get(string(api.DryRun)) == "true", query.Get(string(api.Force)) == "true"
	if text := query.Get(api.AssumedParameter); text != "" {
		if !ch.dryRun || json.Unmarshal([]byte(text), &ch.assumed) != nil {
			return nil, web.Errorf(http.StatusBadRequest,
				"%s is for a dry run, and takes an environment's spec as JSON", api.AssumedParameter)
		}
	}
	for _, w := range writes {
		w.Object.SetNamespace(cmp.Or(w.Object.GetNamespace(), query.Get("namespace")))
		if w.Action == api.Create {
			w.Object.SetResourceVersion("")
			w.Object.SetUID("")
		}
		if err := c.checkNamespaces(r, ch.add(w.Action, shown(w.Object)).key); err != nil {
			return nil, err
		}
	}
	return ch, nil
}

// serveChange answers with an outcome for each write, inside the status of the first refusal if there is one.
func (c *Controller) serveChange(w http.ResponseWriter, r *http.Request) error {
	var body api.ChangeSet
	// The objects hold their small archives, so a change may be as large as an archive.
	if err := web.Decode(w, r, max(c.Limits.ArchiveBytes, 64<<20), &body); err != nil {
		return namingLimit(err, "--max-archive-size")
	}
	ch, err := c.newChange(r, body.Writes...)
	if err != nil {
		return err
	}
	if err := body.Rollout.Validate(); err != nil {
		return web.Errorf(http.StatusBadRequest, "%v", err)
	}
	if err := c.checkNamespaces(r, functionKeys(body.Rollout)...); err != nil {
		return err
	}
	ch.setRollout(body.Rollout)
	for _, write := range ch.writes {
		if text, _ := json.Marshal(write.Object); int64(len(text)) > c.Limits.ObjectBytes {
			write.refuse(web.Errorf(http.StatusRequestEntityTooLarge,
				"%s %q is larger than the limit of %d bytes (--max-object-size)",
				write.key.Kind.Noun(), write.key.Name, c.Limits.ObjectBytes))
		}
	}
	var stream *web.Stream
	if r.URL.Query().Get("follow") == "true" {
		ch.follow = func(progress api.BuildProgress) {
			if stream == nil {
				stream = new(web.NewStream(w))
			}
			stream.Send(map[string]any{"build": progress})
			stream.Flush()
		}
	}
	answer := struct {
		metav1.Status
		api.Result
	}{metav1.Status{Status: metav1.StatusSuccess, Code: http.StatusOK}, api.Result{Outcomes: []api.Outcome{}}}
	if err := c.apply(r.Context(), ch); err != nil {
		answer.Status = web.StatusOf(err)
	}
	for _, write := range ch.writes[:len(body.Writes)] {
		answer.Outcomes = append(answer.Outcomes, write.Outcome)
	}
	answer.Digests, answer.Failures = ch.digests, ch.failures
	if stream != nil {
		stream.Send(answer)
		return nil
	}
	return web.JSON(w, int(answer.Code), answer)
}

// namingLimit adds the flag that raises the limit to the refusal of a request that is too large.
func namingLimit(err error, flag string) error {
	if web.StatusOf(err).Code != http.StatusRequestEntityTooLarge {
		return err
	}
	return web.Errorf(http.StatusRequestEntityTooLarge, "%v (%s)", err, flag)
}

func (o objects) create(w http.ResponseWriter, r *http.Request) error {
	obj := o.kind.New()
	if err := web.Decode(w, r, o.Limits.ObjectBytes, obj); err != nil {
		return namingLimit(err, "--max-object-size")
	}
	return o.serveWrite(w, r, api.Write{Action: api.Create, Object: obj})
}

func (o objects) update(w http.ResponseWriter, r *http.Request) error {
	obj := o.kind.New()
	switch err := web.Decode(w, r, o.Limits.ObjectBytes, obj); {
	case err != nil:
		return namingLimit(err, "--max-object-size")
	case obj.GetName() != r.PathValue("name"):
		return web.Errorf(http.StatusBadRequest, "the path names %q, and the object %q", r.PathValue("name"), obj.GetName())
	case o.kind == api.KindFunctionRevision:
		return web.Errorf(http.StatusMethodNotAllowed, "a revision cannot be changed")
	}
	key := keyIn(r, o.kind)
	key.Namespace = cmp.Or(obj.GetNamespace(), key.Namespace)
	if err := o.checkNamespaces(r, key); err != nil {
		return err
	}
	if _, err := o.read(r.Context(), key); err != nil {
		return err
	}
	return o.serveWrite(w, r, api.Write{Action: api.Update, Object: obj})
}

func (o objects) delete(w http.ResponseWriter, r *http.Request) error {
	obj, err := o.read(r.Context(), keyIn(r, o.kind))
	if err != nil {
		return err
	}
	return o.serveWrite(w, r, api.Write{Action: api.Delete, Object: obj})
}

func (c *Controller) serveWrite(w http.ResponseWriter, r *http.Request, only api.Write) error {
	ch, err := c.newChange(r, only)
	if err == nil {
		err = c.apply(r.Context(), ch)
	}
	if err != nil {
		return err
	}
	for _, warning := range ch.writes[0].Warnings {
		w.Header().Add(api.WarningHeader, url.QueryEscape(warning))
	}
	switch only.Action {
	case api.Delete:
		return nil
	case api.Create:
		return web.JSON(w, http.StatusCreated, shown(ch.writes[0].Object))
	}
	return web.JSON(w, http.StatusOK, shown(ch.writes[0].Object))
}
