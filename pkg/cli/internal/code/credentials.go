package code

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"fission.local/fission/internal/pack"
)

// mostNamed bounds the files in one message.
const mostNamed = 10

// refuseCredentials fails if a folder or a glob has brought in a file that the user may not have meant to upload.
func refuseCredentials(files *pack.Files) error {
	found := slices.DeleteFunc(files.Credentials(), func(c pack.Credential) bool { return c.Named })
	if len(found) == 0 {
		return nil
	}
	text := "this would upload what looks like credentials: " + pathsOf(found) +
		"\nKeep the values in a secret, as packages and dumps can be read by others."
	ignoreFile := ""
	for _, credential := range found[:min(len(found), mostNamed)] {
		if credential.IgnoreFile != ignoreFile {
			ignoreFile = credential.IgnoreFile
			text += fmt.Sprintf("\nTo pack a file, add its line to %s; to leave it out, add that without the \"!\":", ignoreFile)
		}
		text += "\n  " + credential.Line
	}
	return errors.New(text)
}

// Warning names the credentials that were left out of an app, or packed since they were named. It may be "".
func Warning(found []pack.Credential) string {
	switch {
	case len(found) == 0:
		return ""
	case found[0].Named:
		return "packing what looks like credentials: " + pathsOf(found) +
			". Dumps will hold that too; keep the values in a secret instead"
	}
	return fmt.Sprintf("left out what looks like credentials: %s. Give the values with --env-file or a secret. "+
		"To pack a file, add a line such as %s to .fissionignore; without the \"!\", it is left out in silence",
		pathsOf(found), found[0].Line)
}

func pathsOf(credentials []pack.Credential) string {
	var paths []string
	for _, credential := range credentials[:min(len(credentials), mostNamed)] {
		paths = append(paths, credential.Path)
	}
	if more := len(credentials) - mostNamed; more > 0 {
		paths = append(paths, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(paths, ", ")
}
