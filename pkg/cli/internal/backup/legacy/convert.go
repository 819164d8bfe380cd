package legacy

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	"fission.local/fission/pkg/cli/internal/backup/snapshot"
	"fission.local/fission/pkg/server/api"
)

// Convert turns a document into today's objects, each of which keeps its meaning or says
// how it changed. Code that is too large to stay inline goes to spool.
func Convert(d *Document, spool *snapshot.Spool) (*snapshot.Snapshot, error) {
	s := snapshot.New(d.Origin())
	s.Warnings = append(s.Warnings, d.Warnings...)
	if d.V01 {
		s.Entries = convertV01(d)
	} else {
		for _, kind := range api.Kinds() {
			for _, raw := range d.Objects[kind] {
				s.Entries = append(s.Entries, convertObject(kind, raw))
			}
		}
	}
	for _, entry := range s.Entries {
		if trigger, ok := entry.Object.(*api.TimeTrigger); ok {
			d.convertCron(entry, &trigger.Spec)
		}
		for _, archive := range snapshot.ArchivesOf(entry.Object) {
			if err := d.store(s, archive, spool); err != nil {
				return nil, err
			}
		}
	}
	s.Sort()
	return s, nil
}

// stated is what an object said before it got today's defaults.
type stated struct {
	Kind string
	Spec struct {
		InvokeStrategy  any
		EnvironmentName string
		Method          string
		Methods         []string
	}
	Status struct{ BuildStatus api.BuildStatus }
}

func convertObject(kind api.Kind, raw json.RawMessage) *snapshot.Entry {
	entry := snapshot.Decode(kind, raw)
	var was stated
	_ = json.Unmarshal(raw, &was) // What does not fit here has failed in Decode, or was dropped there.
	if entry.Object != nil && was.Kind != "" && was.Kind != string(kind) {
		entry.Note("the kind %s is now %s", was.Kind, kind)
	}
	switch obj := entry.Object.(type) {
	case *api.Package:
		convertBuild(entry, obj, was.Status.BuildStatus)
	case *api.Function:
		if was.Spec.EnvironmentName != "" {
			entry.LeaveOut(raw,
				"it has the shape of the preview v0.2.0-20170901, with no package; create it again from its code")
		} else if was.Spec.InvokeStrategy == nil {
			entry.Note("given the executor type poolmgr and today's defaults")
		}
	case *api.HTTPTrigger:
		if was.Spec.Method == "" && len(was.Spec.Methods) == 0 {
			entry.Note("it named no method, and now takes GET")
		}
	}
	return entry
}

func convertBuild(entry *snapshot.Entry, pkg *api.Package, was api.BuildStatus) {
	if pkg.Spec.BuildCommand == "/builder" {
		pkg.Spec.BuildCommand = ""
		entry.Note(`dropped the build command "/builder", which the old CLI wrote when given none`)
	}
	hasSource, hasDeployment := !pkg.Spec.Source.Empty(), !pkg.Spec.Deployment.Empty()
	status := &pkg.Status.BuildStatus
	switch {
	case was.InProgress() && !hasSource && hasDeployment:
		*status = api.BuildNone
		entry.Note("its build was %s with no source; the deployment archive serves", was)
	case was == api.BuildRunning:
		entry.Note("its build was running, and starts again")
	case was != api.BuildPending && was != api.BuildFailed && hasSource && !hasDeployment:
		*status = api.BuildPending
		entry.Note("it has only a source, and will be built")
	}
}

// convertCron keeps the meaning of five fields, which up to v1.17 began with the second.
func (d *Document) convertCron(entry *snapshot.Entry, spec *api.TimeTriggerSpec) {
	if len(strings.Fields(spec.Cron)) != 5 {
		return
	}
	was := strings.TrimSpace(spec.Cron)
	if d.before(1, 18) {
		spec.Cron = was + " *"
		entry.Note("the cron line %q began with seconds, and is now %q", was, spec.Cron)
	} else if d.Release == "" {
		entry.Note("the cron line %q is read from the minute; if its Fission was v1.17 or older, change it to %q",
			was, was+" *")
	}
}

// store makes a stored archive of content that came with the document, or that no literal can hold.
func (d *Document) store(s *snapshot.Snapshot, archive *api.Archive, spool *snapshot.Spool) (err error) {
	fetched, ok := d.Fetched[archive.URL]
	switch {
	case len(archive.Literal) > api.MaxLiteralSize:
		if fetched.SHA256, fetched.Content, err = spool.Add(bytes.NewReader(archive.Literal)); err != nil {
			return fmt.Errorf("storing a function's code: %w", err)
		}
	case len(archive.Literal) > 0 || !ok || archive.SHA256() != "" && archive.SHA256() != fetched.SHA256:
		return nil
	}
	s.Archives[fetched.SHA256] = fetched.Content
	*archive = api.StoredArchive(fetched.SHA256)
	return nil
}
