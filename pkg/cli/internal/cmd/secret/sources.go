package secret

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"

	"fission.local/fission/internal/textfile"
	"fission.local/fission/pkg/cli/internal/cmdutil"
)

// sources say where values come from. No error of theirs shows a value.
type sources struct{ literals, files, envFiles []string }

func (s *sources) addFlags(flags *pflag.FlagSet) {
	flags.StringArrayVar(&s.literals, "from-literal", nil, "A `KEY=VALUE`; repeat for more")
	flags.StringArrayVar(&s.files, "from-file", nil,
		"A `file` under its own name, KEY=FILE, or each file of a folder; repeat for more")
	flags.StringArrayVar(&s.envFiles, "from-env-file", nil, "A `file` of KEY=VALUE lines; repeat for more")
}

// read lets a literal override a file, and a file an env file.
func (s *sources) read() (values, error) {
	data := values{}
	for _, path := range s.envFiles {
		variables, err := textfile.ReadEnv(path)
		if err != nil {
			return nil, err
		}
		for key, value := range variables {
			data[key] = []byte(value)
		}
	}
	for _, source := range s.files {
		if err := readFiles(source, data); err != nil {
			return nil, err
		}
	}
	for _, literal := range s.literals {
		key, value, found := strings.Cut(literal, "=")
		if !found || key == "" {
			return nil, cmdutil.Usagef("--from-literal takes KEY=VALUE")
		}
		data[key] = []byte(value)
	}
	return data, nil
}

// readFiles keeps each file's bytes as they are.
func readFiles(source string, data values) (err error) {
	key, path, keyed := strings.Cut(source, "=")
	if _, err := os.Stat(source); err == nil || !keyed {
		key, path = filepath.Base(source), source
	}
	if info, err := os.Stat(path); err != nil || !info.IsDir() || path != source {
		data[key], err = readValue(path)
		return err
	}
	entries, err := os.ReadDir(path)
	for _, entry := range entries {
		if file := filepath.Join(path, entry.Name()); err == nil && !entry.IsDir() {
			data[entry.Name()], err = readValue(file)
		}
	}
	return err
}

func readValue(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	value, err := io.ReadAll(io.LimitReader(file, corev1.MaxSecretSize+1))
	if len(value) > corev1.MaxSecretSize {
		return nil, fmt.Errorf("%s is larger than the limit of 1 MiB; put it in the function's package instead", path)
	}
	return value, err
}
