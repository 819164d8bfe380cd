package dump

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"fission.local/fission/internal/limits"
	"fission.local/fission/pkg/cli/internal/backup/legacy"
	"fission.local/fission/pkg/cli/internal/backup/snapshot"
	"fission.local/fission/pkg/cli/internal/backup/source"
	"fission.local/fission/pkg/cli/internal/cmdutil"
	"fission.local/fission/pkg/cli/internal/term"
	"fission.local/fission/pkg/server/api"
)

// common is what all these commands have: a file, and archives on their way to or from it.
type common struct {
	*cmdutil.Factory
	file string
	// namespace is "" unless the command line itself names one. A default from a variable
	// or the config file must not quietly shrink a backup.
	namespace    string
	serverGiven  bool
	allowMissing bool
	spool        snapshot.Spool
}

// newCommon makes a command take a file, by position or with --file.
func newCommon(f *cmdutil.Factory, cmd *cobra.Command, defaultFile, usage string) *common {
	c := &common{Factory: f, spool: snapshot.Spool{Limit: limits.Default().ArchiveBytes}}
	cmd.Flags().StringVarP(&c.file, "file", "f", defaultFile, usage)
	cmd.Use += " [FILE]"
	cmd.Args = c.takeFile
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error { // Before the settings are loaded.
		c.namespace, c.serverGiven = f.ChosenNamespace(), cmd.Flags().Changed("server")
		if c.spool.Limit < 1 || c.spool.Limit > 1<<50 {
			return cmdutil.Usagef("--max-archive-bytes must be a number of bytes, such as %d", limits.Default().ArchiveBytes)
		}
		return nil
	}
	return c
}

func (c *common) addArchiveFlags(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&c.allowMissing, "allow-missing-archives", false,
		"Go on although an archive that a function uses cannot be fetched")
	cmd.Flags().Int64Var(&c.spool.Limit, "max-archive-bytes", c.spool.Limit, "Largest archive to read or fetch")
}

func (c *common) readForeign(
	ctx context.Context, foreign source.Foreign,
) (*legacy.Document, *snapshot.Snapshot, error) {
	document, err := foreign.Document(ctx, c.namespace)
	if err != nil {
		return nil, nil, err
	}
	s, err := legacy.Convert(document, &c.spool)
	return document, s, err
}

// fetch gets the archives that s has only the URLs of.
func (c *common) fetch(
	ctx context.Context, s *snapshot.Snapshot, storage source.Storage,
) (fetcher *source.Fetcher, missing source.Missing, err error) {
	fetcher = &source.Fetcher{Spool: &c.spool, Storage: storage}
	gather := func(progress snapshot.Progress) (err error) {
		fetcher.Progress = progress
		missing, err = fetcher.Gather(ctx, s)
		return err
	}
	if s.LacksContent() {
		err = c.IO.DetailedStep("Fetching archives", gather)
	} else {
		err = gather(nil)
	}
	return fetcher, missing, err
}

// gather is fetch for a command that must stop, unless told otherwise, if a function would lack its code.
// It prints the snapshot's warnings.
func (c *common) gather(
	ctx context.Context, s *snapshot.Snapshot, storage source.Storage,
) (*source.Fetcher, source.Missing, error) {
	fetcher, missing, err := c.fetch(ctx, s, storage)
	if err != nil {
		return nil, nil, err
	}
	var fatal []string
	for _, archive := range missing {
		if len(archive.Users) > 0 && !c.allowMissing {
			fatal = append(fatal, archive.String())
		} else {
			s.Warn("%s", archive)
		}
	}
	for _, warning := range s.Warnings {
		c.IO.Warnf("%s", warning)
	}
	if len(fatal) > 0 {
		return nil, missing, fmt.Errorf(
			"%s\nNothing was written. To go on without what is missing, add --allow-missing-archives", strings.Join(fatal, "\n"))
	}
	return fetcher, missing, nil
}

// done prints a dump's last line, but never into the dump.
func (c *common) done(format string, args ...any) {
	if c.isStream() {
		c.IO.Notef(format, args...)
	} else {
		c.IO.Linef(format, args...)
	}
}

func summary(s *snapshot.Snapshot) string {
	var parts []string
	for _, kind := range api.Kinds() {
		if count := s.Count(kind); count > 0 {
			parts = append(parts, counted(count, kind.Noun()))
		}
	}
	if ids := s.ContentIDs(s.Entries); len(ids) > 0 {
		var size int64
		for _, id := range ids {
			size += s.Archives[id].Size
		}
		parts = append(parts, fmt.Sprintf("%s (%s)", counted(len(ids), "archive"), term.Size(size)))
	}
	parts = append(parts, workSummary(s)...)
	parts = append(parts, dataSummary(s)...)
	parts = append(parts, stateSummary(s)...)
	if len(parts) == 0 {
		return "no objects"
	}
	return strings.Join(parts, ", ")
}

func workSummary(s *snapshot.Snapshot) (parts []string) {
	if count := s.Calls.Count(); count > 0 {
		parts = append(parts, counted(count, "call"))
	}
	if count := s.Runs.Count(); count > 0 {
		parts = append(parts, counted(count, "workflow run"))
	}
	if count := s.Queues.Count(); count > 0 {
		parts = append(parts, counted(count, "queue record"))
	}
	return parts
}

func counted(count int, noun string) string {
	if count != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", count, noun)
}
