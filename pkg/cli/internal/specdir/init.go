package specdir

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/uuid"
)

const readme = `This folder states what the project deploys to Fission.

  fission spec diff       show what would change
  fission spec apply      make the cluster match these files
  fission dev             apply on each save, and show requests and logs
  fission spec destroy    delete it all again

To add to it, write YAML files here, or give --spec to a create command:

  fission fn create hello --code hello.js --url /hello --spec
`

const deploymentComment = `# The uid marks all that this folder deploys. Keep it as it is: with another,
# those objects would be taken for someone else's.
`

// Init makes a spec directory with nothing in it but its deployment, which gets a uid if it has none.
func Init(path string, deployment Deployment) error {
	deployment.UID = cmp.Or(deployment.UID, uuid.NewString())
	text, err := Marshal(deployment)
	if err := cmp.Or(err, os.MkdirAll(path, 0o755)); err != nil {
		return err
	}
	file := filepath.Join(path, deploymentFile)
	if err := writeNew(file, deploymentComment+string(text)); errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s is a spec directory already: %s exists", path, file)
	} else if err != nil {
		return err
	}
	if err := writeNew(filepath.Join(path, "README"), readme); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

func writeNew(path, text string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	return errors.Join(err, file.Close())
}
