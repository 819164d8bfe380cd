package source

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"strings"

	"fission.local/fission/pkg/cli/internal/backup/legacy"
	"fission.local/fission/pkg/server/api"
)

func (c *Controller) readV01(ctx context.Context, d *legacy.Document) error {
	d.V01, d.Old = true, true
	var pins []legacy.Metadata
	for _, kind := range legacy.Kinds()[1:] { // All but packages.
		var objects []json.RawMessage
		if err := c.get(ctx, strings.Replace(kind.Path(), "/v2/", "/v1/", 1), &objects); err != nil {
			return err
		}
		d.Objects[kind] = objects
		for _, raw := range objects {
			var trigger struct{ Function legacy.Metadata }
			if json.Unmarshal(raw, &trigger) == nil && trigger.Function.UID != "" {
				pins = append(pins, trigger.Function)
			}
		}
	}
	return c.readVersions(ctx, d, pins)
}

// readVersions replaces the listed functions, which lack their code, by the current
// version of each and the versions that triggers pin.
func (c *Controller) readVersions(ctx context.Context, d *legacy.Document, pins []legacy.Metadata) error {
	var wanted []legacy.Metadata
	for _, raw := range d.Objects[api.KindFunction] {
		var function struct{ Metadata legacy.Metadata }
		if err := json.Unmarshal(raw, &function); err != nil {
			return fmt.Errorf("reading the list of functions: %w", err)
		}
		wanted = append(wanted, legacy.Metadata{Name: function.Metadata.Name})
	}
	d.Objects[api.KindFunction] = nil
	read := map[legacy.Metadata]bool{}
	for _, version := range append(wanted, pins...) {
		if read[version] {
			continue
		}
		read[version] = true
		raw, got, err := c.readVersion(ctx, version)
		if isNotFound(err) && version.UID != "" {
			continue // The conversion tells of each trigger whose pin is gone.
		} else if err != nil {
			return fmt.Errorf("reading the code of function %q: %w", version.Name, err)
		}
		read[got] = true
		d.Objects[api.KindFunction] = append(d.Objects[api.KindFunction], raw)
	}
	return nil
}

// readVersion reads the current version if it is given no UID, and marks it as the newest.
func (c *Controller) readVersion(
	ctx context.Context, version legacy.Metadata,
) (raw json.RawMessage, got legacy.Metadata, err error) {
	path := "/v1/functions/" + url.PathEscape(version.Name)
	if version.UID != "" {
		err = c.get(ctx, path+"?uid="+url.QueryEscape(version.UID), &raw)
		return raw, version, err
	}
	function := map[string]json.RawMessage{}
	if err := c.get(ctx, path, &function); err != nil {
		return nil, got, err
	}
	if err := json.Unmarshal(function["metadata"], &got); err != nil {
		return nil, got, err
	}
	function["newest"] = json.RawMessage("true")
	raw, err = json.Marshal(function)
	return raw, got, err
}
