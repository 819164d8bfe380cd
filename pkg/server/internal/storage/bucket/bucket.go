// Package bucket keeps files in S3-compatible storage, for an installation that has no volume.
package bucket

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"golang.org/x/net/http/httpproxy"

	"fission.local/fission/internal/brokers/broker"
	"fission.local/fission/pkg/server/internal/web"
)

// Config says where a bucket is.
type Config struct {
	// URL is s3://BUCKET/PREFIX. The Endpoint is a URL too, and by default Amazon's.
	URL, Endpoint, Region string
	// Secret has the keys. Without any, the pod's own identity is used.
	Secret map[string][]byte
	// Owner identifies the installation.
	Owner string
}

// Bucket is a folder of a bucket. Its methods take no context: they fail by themselves if the server falls silent.
type Bucket struct {
	client       *minio.Client
	name, prefix string
	// topPrefix is the one that was opened, which owner must have claimed.
	topPrefix, owner string
}

// Open makes no request.
func Open(config Config) (*Bucket, error) {
	endpoint, err := url.Parse(cmp.Or(config.Endpoint, "https://s3.amazonaws.com"))
	if err != nil {
		return nil, err
	}
	settings := broker.NewSettings(nil, config.Secret)
	var trust *tls.Config
	if trust, err = settings.TLS(); err != nil {
		return nil, err
	}
	keys := credentials.NewIAM("")
	if id, key := settings.Get("AWS_ACCESS_KEY_ID"), settings.Get("AWS_SECRET_ACCESS_KEY"); id != "" && key != "" {
		keys = credentials.NewStaticV4(id, key, settings.Get("AWS_SESSION_TOKEN"))
	} else if config.Secret != nil && (id+key != "" || trust.RootCAs == nil) {
		return nil, fmt.Errorf("the secret for %s needs the keys AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY", config.URL)
	}
	proxy := httpproxy.FromEnvironment().ProxyFunc()
	client, err := minio.New(endpoint.Host, &minio.Options{
		Creds: keys, Secure: endpoint.Scheme == "https", Region: config.Region, MaxRetries: 5,
		Transport: &http.Transport{
			Proxy:       func(r *http.Request) (*url.URL, error) { return proxy(r.URL) },
			DialContext: web.DialFar, TLSClientConfig: trust, TLSHandshakeTimeout: 10 * time.Second, DisableCompression: true,
			ResponseHeaderTimeout: time.Minute, MaxIdleConnsPerHost: 16, IdleConnTimeout: time.Minute,
		},
	})
	name, prefix, _ := strings.Cut(strings.TrimPrefix(config.URL, "s3://"), "/")
	opened := (&Bucket{client: client, name: name, owner: config.Owner}).Folder(prefix)
	opened.topPrefix = opened.prefix
	return opened, err
}

// Folder is the part of a bucket under a path. That of a nil Bucket is nil.
func (b *Bucket) Folder(name string) *Bucket {
	if b == nil {
		return nil
	}
	folder := *b
	folder.prefix = strings.TrimPrefix(path.Join("/", b.prefix, name), "/")
	return &folder
}

func (b *Bucket) key(name string) string { return path.Join(b.prefix, name) }

// explain names the object in an error. That of a missing one is fs.ErrNotExist.
func (b *Bucket) explain(action, name string, err error) error {
	if err == nil {
		return nil
	}
	if minio.ToErrorResponse(err).Code == minio.NoSuchKey {
		err = fs.ErrNotExist
	}
	return fmt.Errorf("%s s3://%s/%s: %w", action, b.name, b.key(name), err)
}

// Put returns once an object is stored.
func (b *Bucket) Put(name string, content []byte) error {
	return b.put(name, bytes.NewReader(content), int64(len(content)))
}

// PutFile is Put for a local file, which it streams.
func (b *Bucket) PutFile(name, file string) error {
	content, err := os.Open(file)
	if err != nil {
		return err
	}
	defer content.Close()
	info, err := content.Stat()
	if err != nil {
		return err
	}
	return b.put(name, content, info.Size())
}

func (b *Bucket) put(name string, content io.Reader, size int64) error {
	_, err := b.client.PutObject(context.Background(), b.name, b.key(name), content, size, minio.PutObjectOptions{})
	return b.explain("writing", name, err)
}

// Get streams an object.
func (b *Bucket) Get(name string) (io.ReadCloser, error) {
	content, _, _, err := minio.Core{Client: b.client}.GetObject(
		context.Background(), b.name, b.key(name), minio.GetObjectOptions{})
	return content, b.explain("reading", name, err)
}

// Read returns a whole object.
func (b *Bucket) Read(name string) ([]byte, error) {
	content, err := b.Get(name)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	return io.ReadAll(content)
}

// Stat fails unless an object exists.
func (b *Bucket) Stat(name string) error {
	_, err := b.client.StatObject(context.Background(), b.name, b.key(name), minio.StatObjectOptions{})
	return b.explain("looking for", name, err)
}

// Remove deletes an object, if there is one. It checks the owner each time, as the prefix may have been taken over.
func (b *Bucket) Remove(name string) error {
	if err := b.CheckOwner(); err != nil {
		return fmt.Errorf("not deleting %s: %w", b.key(name), err)
	}
	return b.remove(name)
}

func (b *Bucket) remove(name string) error {
	err := b.client.RemoveObject(context.Background(), b.name, b.key(name), minio.RemoveObjectOptions{})
	return b.explain("deleting", name, err)
}

// Object describes one that is stored.
type Object struct {
	Name     string
	Size     int64
	Modified time.Time
}

// List describes the objects at any depth.
func (b *Bucket) List() (objects []Object, _ error) {
	prefix := strings.TrimPrefix(b.prefix+"/", "/")
	options := minio.ListObjectsOptions{Prefix: prefix, Recursive: true}
	for found := range b.client.ListObjectsIter(context.Background(), b.name, options) {
		if found.Err != nil {
			return nil, b.explain("listing", "", found.Err)
		}
		objects = append(objects, Object{strings.TrimPrefix(found.Key, prefix), found.Size, found.LastModified})
	}
	return objects, nil
}

// Check does once all that an installation will do with the bucket.
func (b *Bucket) Check() error {
	folder, name := b.Folder("check"), rand.Text()
	if err := folder.Put(name, []byte(name)); err != nil {
		return err
	}
	_, readErr := folder.Read(name)
	_, listErr := folder.List()
	return cmp.Or(readErr, listErr, folder.remove(name))
}
