package api

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strconv"
)

// DataPath is the collection of apps' data in the controller's REST API.
const DataPath = "/v2/data"

// CopyOutcomeTrailer follows a copy of an app's data. It is CopyComplete, or else a query-escaped error.
const (
	CopyOutcomeTrailer = "X-Fission-Outcome"
	CopyComplete       = "complete"
)

// Data is the lasting folder of a function that keeps its writes, or that once did.
type Data struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// InUse is false once the function has been deleted, or no longer keeps its writes.
	InUse bool `json:"inUse"`
	// Bytes is the size of its files, with those of the release. It is absent if it was not asked for, or if Problem
	// says why it is unknown.
	Bytes   *int64 `json:"bytes,omitempty"`
	Problem string `json:"problem,omitempty"`
	// Claim names its PersistentVolumeClaim on Kubernetes, which Volume describes.
	Claim  string     `json:"claim,omitempty"`
	Volume DataVolume `json:"volume,omitzero"`
}

// Reference names the function.
func (d Data) Reference() Reference { return Reference{d.Namespace, d.Name} }

func dataPath(app Reference) string { return DataPath + "/" + url.PathEscape(app.Name) }

// ListData lists a namespace's data, or with "" that of all. On Kubernetes, measuring starts a pod for each.
func (c *Client) ListData(ctx context.Context, namespace string, measure bool) (list []Data, err error) {
	query := url.Values{"namespace": {namespace}, "measure": {strconv.FormatBool(measure)}}
	err = c.call(ctx, http.MethodGet, DataPath, query, nil, &list)
	return list, err
}

// DeleteData deletes data for good. It is a conflict while a function uses it.
func (c *Client) DeleteData(ctx context.Context, app Reference) error {
	return c.call(ctx, http.MethodDelete, dataPath(app), inNamespace(app.Namespace), nil, nil)
}

// ExportData streams a consistent copy of what an app has written, which goes on serving meanwhile.
func (c *Client) ExportData(ctx context.Context, app Reference, to io.Writer) error {
	request, err := c.newRequest(ctx, http.MethodGet, dataPath(app)+"/copy", inNamespace(app.Namespace), nil)
	if err != nil {
		return err
	}
	request.Header.Set("TE", "trailers")
	response, err := c.roundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return responseError(response)
	}
	if _, err := io.Copy(to, response.Body); err != nil {
		return err
	}
	if outcome, _ := url.QueryUnescape(response.Trailer.Get(CopyOutcomeTrailer)); outcome != CopyComplete {
		return errors.New(cmp.Or(outcome, "the copy was cut short"))
	}
	return nil
}

// ImportData stores what ExportData wrote, all of it or nothing. Volume is for a claim that does not exist yet.
// Without overwrite, it fails as "already exists" if the app has data. With it, the app is restarted.
func (c *Client) ImportData(
	ctx context.Context, app Reference, volume DataVolume, overwrite bool, from io.Reader,
) error {
	query := url.Values{
		"namespace": {app.Namespace}, "size": {volume.Size}, "storageClass": {volume.StorageClass},
		"overwrite": {strconv.FormatBool(overwrite)},
	}
	body, err := c.open(ctx, http.MethodPut, dataPath(app)+"/copy", query, from)
	if err != nil {
		return err
	}
	return body.Close()
}
