package watch

import (
	"context"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/record"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/watch/notify"
)

// This file looks at the sources and the destination between passes.

func (s *jobSyncer) track(ctx context.Context) (tracker, error) {
	tree, err := s.job.OpenSources(ctx)
	if err != nil {
		return nil, nil // The pass will say why.
	}
	started, err := notify.Start(ctx, tree, s.system, s.logs)
	if err != nil {
		return nil, err
	}
	return started, nil
}

// rootsFingerprint covers the sources' roots, and the files with rules for them.
func (s *jobSyncer) rootsFingerprint() (h record.Hash) {
	add := func(on fsys.Filesystem, path string, ofVersion bool) {
		h = h.Number(uint64(notify.Fingerprint(on, path, ofVersion)))
	}
	config := &s.job.Sources
	for _, from := range config.Sources {
		add(from.FS, from.Path, from.Unpack)
		for _, name := range config.IgnoreFiles {
			add(from.FS, fsys.Join(from.Path, name), true)
		}
		if config.Git && from.FS.Caps().Disk {
			h = h.Number(uint64(notify.RepositoryFingerprint(from.FS, from.Path)))
		}
	}
	for _, name := range config.IgnoreFiles {
		add(s.job.FS, s.job.Path(name), true)
	}
	return h
}

func (s *jobSyncer) destFingerprint() (_ record.Hash, isMissing bool) {
	if s.job.DryRun || !s.job.FS.Caps().Disk {
		return 0, false
	}
	into := s.job.Path(s.job.Into)
	h := notify.Fingerprint(s.job.FS, into, false)
	return h.Number(birthTime(into)), h == 0
}

func (s *jobSyncer) warnOfPolling(cause error) {
	s.warn(report.Warning{Kind: report.Polling, Message: s.system.Explain(cause) + "; polling instead"})
}
