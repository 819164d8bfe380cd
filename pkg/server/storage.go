package server

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"fission.local/fission/internal/brokers/nats"
	"fission.local/fission/internal/kube"
	"fission.local/fission/pkg/server/internal/background/async"
	"fission.local/fission/pkg/server/internal/background/durable"
	"fission.local/fission/pkg/server/internal/background/workflow"
	"fission.local/fission/pkg/server/internal/builder"
	"fission.local/fission/pkg/server/internal/cluster/incluster"
	"fission.local/fission/pkg/server/internal/observe/logs"
	"fission.local/fission/pkg/server/internal/observe/requests"
	"fission.local/fission/pkg/server/internal/storage/archive"
	"fission.local/fission/pkg/server/internal/storage/bucket"
	"fission.local/fission/pkg/server/internal/storage/oci"
	"fission.local/fission/pkg/server/internal/storage/statefile"
	"fission.local/fission/pkg/server/internal/storage/store"
)

// The parts of the controller's state, by their names on a volume and in a bucket.
const (
	archivesFolder = "archives"
	buildsFolder   = "builds"
	logsFolder     = "logs"
	requestsFolder = "requests"
	topicsFolder   = "topics"
	callsFile      = "calls-v1.db"
	runsFile       = "runs-v1.db"
	journalFile    = "undo-v1.json"
	watchesFile    = "watches-v1.json"
)

// shared is SharedStorage, opened. Both are nil for an installation with a volume.
type shared struct {
	bucket  *bucket.Bucket
	cluster *nats.Cluster
}

// openShared reads the credentials, and makes no request to the storage.
func (s SharedStorage) openShared(ctx context.Context, client *kube.Client) (opened shared, err error) {
	read := func(name string) map[string][]byte {
		if name == "" || err != nil {
			return nil
		}
		secret, getErr := client.Secrets().Get(ctx, kube.Namespace, name)
		if err = getErr; err != nil {
			err = fmt.Errorf("in namespace %s: %w", kube.Namespace, err)
			return nil
		}
		return secret.Data
	}
	owner, err := installationID(ctx, client)
	config := bucket.Config{
		URL: s.Archives, Endpoint: s.S3Endpoint, Region: s.S3Region, Secret: read(s.S3Secret), Owner: owner,
	}
	opened.cluster = (&nats.Cluster{URL: s.NATS, Secret: read(s.NATSSecret)})
	if err == nil {
		opened.bucket, err = bucket.Open(config)
	}
	return opened, err
}

// storage is the state that the controller keeps beside the store. With shared storage, dir is only a cache.
type storage struct {
	shared
	dir      string
	files    statefile.Folder
	archives *archive.Store
	logs     *logs.Store
	records  *requests.Store
	calls    *async.Calls
	runs     *workflow.Engine
	// mirrors copy the logs and the records to the bucket.
	mirrors []func(context.Context)
}

func (in installation) openStorage(
	ctx context.Context, dir string, shared shared, cache *store.Cache, guard archive.Guard,
) (s storage, err error) {
	s = storage{shared: shared, dir: dir, files: statefile.Local(dir)}
	s.archives, err = archive.New(archive.Config{
		Dir: filepath.Join(dir, archivesFolder), MaxBytes: in.Limits.ArchiveBytes, Guard: guard,
		Bucket: shared.bucket.Folder(archivesFolder),
	})
	s.archives.Images = &oci.Images{Dir: filepath.Join(dir, "images", "v1"), Cache: cache, Guard: guard, Limits: in.Limits}
	s.logs = logs.New(ctx, filepath.Join(dir, logsFolder), in.Limits.LogBytes, cache)
	s.logs.Export = in.telemetry.LogExporter()
	s.records = requests.NewStore(ctx, filepath.Join(dir, requestsFolder), in.Limits.LogBytes, cache, s.logs)
	if shared.bucket == nil {
		s.calls = async.New(filepath.Join(dir, callsFile), in.Limits)
		s.runs = workflow.New(filepath.Join(dir, runsFile), in.Limits, cache)
		return s, err
	}
	s.files = statefile.InBucket(shared.bucket, in.controller.Token)
	s.calls = async.NewInCluster(*shared.cluster, in.Limits)
	s.runs = workflow.NewInCluster(*shared.cluster, in.Limits, cache)
	s.mirrors = append(s.records.Mirror(shared.bucket.Folder(requestsFolder)),
		s.logs.Mirror(shared.bucket.Folder(logsFolder)))
	return s, err
}

// runStorageJob checks and claims shared storage, and copies the volume there if its pod has one.
func runStorageJob(ctx context.Context, configJSON string) error {
	var config StorageJob
	if err := errors.Join(json.Unmarshal([]byte(configJSON), &config), incluster.TrustPublicRoots()); err != nil {
		return err
	}
	client, err := kube.InCluster()
	if err != nil {
		return err
	}
	to, err := config.openShared(ctx, client)
	if err != nil {
		return err
	}
	if !config.NATSSingleServer {
		if err := to.cluster.CheckReplicated(); err != nil {
			return err
		}
	}
	calls := durable.Stream(*to.cluster, async.StreamName, 0)
	runs := durable.Stream(*to.cluster, workflow.StreamName, 0)
	if err := errors.Join(to.bucket.Check(), calls.Check(), runs.Check()); err != nil {
		return err
	}
	if err := config.apply(to.bucket); err != nil {
		return err
	}
	if _, err := os.Stat(filepath.Join(dataFolder, archivesFolder)); err != nil {
		return nil
	}
	tokens, err := client.EnsureTokens(ctx)
	if err != nil {
		return err
	}
	files := statefile.InBucket(to.bucket, string(tokens.Data[kube.InternalToken]))
	return errors.Join(to.copyFrom(ctx, dataFolder), copyCertificates(statefile.Local(dataFolder), files),
		copyTeam(statefile.Local(dataFolder), files))
}

// copyFrom can be repeated. No controller may run meanwhile.
func (s shared) copyFrom(ctx context.Context, dir string) error {
	var undo []json.RawMessage
	if err := (statefile.File{Folder: statefile.Local(dir), Name: journalFile}).Read(&undo); err != nil || undo != nil {
		return errors.Join(err, errors.New("the controller stopped in the middle of a change; try again"))
	}
	archives, err := archive.New(archive.Config{
		Dir: filepath.Join(dir, archivesFolder), Bucket: s.bucket.Folder(archivesFolder),
	})
	if err != nil {
		return err
	}
	topics := &nats.Builtin{Dir: filepath.Join(dir, topicsFolder), Limits: Limits{}.WithDefaults()}
	defer topics.Close()
	return errors.Join(
		archives.Upload(),
		builder.UploadLibraries(filepath.Join(dir, buildsFolder), s.bucket.Folder(buildsFolder)),
		logs.Upload(filepath.Join(dir, logsFolder), s.bucket.Folder(logsFolder)),
		requests.Upload(filepath.Join(dir, requestsFolder), s.bucket.Folder(requestsFolder)),
		durable.Copy(*s.cluster, async.StreamName, filepath.Join(dir, callsFile)),
		durable.Copy(*s.cluster, workflow.StreamName, filepath.Join(dir, runsFile)),
		durable.Copy(*s.cluster, keyedStream, filepath.Join(dir, keyedFile)),
		topics.CopyTo(ctx, *s.cluster),
	)
}
