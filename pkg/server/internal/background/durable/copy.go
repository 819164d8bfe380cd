package durable

import (
	"errors"
	"io/fs"
	"os"

	"fission.local/fission/internal/brokers/nats"
)

// Copy gives a stream the items of a file, if that exists, and can be repeated. Nothing else may use either meanwhile.
func Copy(cluster nats.Cluster, name, path string) error {
	file, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	source, err := openBolt(path)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := openNATS(cluster, name, file.Size())
	if err != nil {
		return err
	}
	defer target.Close()
	var writes []write
	var size int
	for _, part := range []bucket{payloads, results, journals, records} {
		err := source.each(part, func(k key, value []byte) error {
			writes = append(writes, write{k, append([]byte{}, value...)})
			size += len(value)
			if len(writes) < batchItems && size < batchBytes {
				return nil
			}
			full := writes
			writes, size = nil, 0
			return target.apply(full)
		})
		if err != nil {
			return err
		}
	}
	return target.apply(writes)
}
