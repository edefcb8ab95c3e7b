package treesync

import (
	"sync"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/plan"
	"github.com/treesync/treesync/internal/source"
)

// job is a compiled Spec. Sync runs it once, and Watch many times.
type job struct {
	spec    Spec
	disk    fsys.Writable
	sources source.Config
	keeping plan.KeepRules
	// concurrent says that every filesystem in use can take parallel work.
	concurrent bool
	lock       destLock
	// callbacks is held while the caller's code runs.
	callbacks sync.Mutex
}

// path returns one of the spec's paths as its filesystem takes it.
func (j *job) path(given string) string { return fsys.Join(j.spec.Dir, given) }

func (j *job) into() string { return j.path(j.spec.Into) }

// notify calls a callback, if there is one, while no other runs.
func notify[T any](j *job, callback func(T), value T) {
	if callback != nil {
		j.callbacks.Lock()
		defer j.callbacks.Unlock()
		callback(value)
	}
}

// connectHooks lets the engine's workers call the caller's hooks, one at a time.
func (j *job) connectHooks() {
	if keep := j.spec.Keep; keep != nil {
		j.keeping.Keep = func(path string, entryType fsys.Type) bool {
			j.callbacks.Lock()
			defer j.callbacks.Unlock()
			return keep(path, EntryType(entryType.String()))
		}
	}
	if eachFile := j.spec.EachFile; eachFile != nil {
		j.sources.EachFile = func(file *source.Placement) error {
			j.callbacks.Lock()
			defer j.callbacks.Unlock()
			public := File{Source: file.Source, SourcePath: file.SourcePath, Path: file.Path}
			err := eachFile(&public)
			file.Path, file.Skip, file.Mode, file.Transform = public.Path, public.Skip, public.Mode, public.Transform
			if transform := file.Transform; transform != nil {
				file.Transform = func(content []byte) ([]byte, error) {
					j.callbacks.Lock()
					defer j.callbacks.Unlock()
					return transform(content)
				}
			}
			return err
		}
	}
}
