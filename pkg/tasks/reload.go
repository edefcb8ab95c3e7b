package tasks

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/treesync/treesync/internal/textfile"
	"github.com/treesync/treesync/internal/work"
	"github.com/treesync/treesync/pkg/treesync"
)

// reloadInterval is how often the task file is looked at. It is read once two
// looks agree, since half a file could lack its preserve patterns.
const reloadInterval = 200 * time.Millisecond

// reloader waits for edits of the task file that are fit to run.
type reloader struct {
	calls *callbacks
	path  string
	vars  map[string]string
	// loaded is the version that was last read, and seen the one at the last look.
	loaded, seen fileVersion
	// retryAt is set while the text is valid, but the tasks are refused as things stand.
	retryAt time.Time
	// reported is the last error that was reported for the loaded version.
	reported string
}

// next returns the next such edit, or nil when the context ends.
func (r *reloader) next(ctx context.Context) (*File, *schedule) {
	for work.Pause(ctx, reloadInterval) == nil {
		if !r.isDue() {
			continue
		}
		file, s, err := r.load(ctx)
		isCurrent := versionOf(r.path) == r.loaded
		if ctx.Err() != nil || !isCurrent {
			r.retryAt = time.Now()
			continue
		}
		if err == nil {
			return file, s
		}
		if err.Error() != r.reported {
			r.reported = err.Error()
			r.calls.reloaded(err)
		}
	}
	return nil, nil
}

// isDue takes a look, and reports whether the file is to be read.
func (r *reloader) isDue() bool {
	before := r.seen
	r.seen = versionOf(r.path)
	isEdited := r.seen != r.loaded
	isRetry := !r.retryAt.IsZero() && time.Now().After(r.retryAt)
	return r.seen == before && (isEdited || isRetry)
}

func (r *reloader) load(ctx context.Context) (*File, *schedule, error) {
	if r.seen != r.loaded {
		r.loaded, r.reported = r.seen, ""
	}
	r.retryAt = time.Time{}
	file, err := Load(r.path, r.vars)
	if err != nil {
		return nil, nil, err
	}
	s, err := file.newCheckedSchedule(ctx, r.calls)
	if err == nil {
		err = s.rehearse(ctx)
	}
	if err != nil {
		r.retryAt = time.Now().Add(refusalRetry)
	}
	return file, s, err
}

// rehearse returns the refusal that the tasks' first passes would meet.
func (s *schedule) rehearse(ctx context.Context) error {
	earlier := unmade{}
	for _, t := range s.steps {
		_, t.member.Provisional = earlier.feed(t)
		spec := t.Spec
		spec.DryRun, spec.Diff = true, false
		spec.OnChange, spec.OnWarning, spec.OnProgress = nil, nil, nil
		_, err := treesync.Sync(ctx, spec)

		_, refused := errors.AsType[*treesync.RefusalError](err)
		_, isExcused := earlier.excuse(t, err)
		lacksSource := errors.Is(err, treesync.ErrSourceMissing) || errors.Is(err, treesync.ErrNothingSelected)
		isAwaited := s.calls.Wait && lacksSource
		if refused && !isExcused && !isAwaited {
			return &Error{Task: t.Name, Err: err}
		}
		earlier.add(t)
	}
	return nil
}

// fileVersion tells the versions of a small file apart. Its text is part of it,
// since an edit may keep the size and, on a coarse volume, the time.
type fileVersion struct {
	modified int64
	text     string
}

func versionOf(path string) fileVersion {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return fileVersion{}
	}
	version := fileVersion{modified: info.ModTime().UnixNano()}
	if info.Size() <= textfile.MaxSize {
		text, _ := os.ReadFile(path) // Load will say what is wrong.
		version.text = string(text)
	}
	return version
}
