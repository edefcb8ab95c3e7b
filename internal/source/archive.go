package source

import (
	"errors"
	"fmt"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/report"
)

func (t *Tree) openArchive(source *Source, at *fsys.Location) (*fsys.Location, error) {
	refuse := func(err error) error {
		return report.Refuse(report.ErrBadSource, source.Path,
			fmt.Sprintf("cannot unzip %q: %v", source.Path, report.Cause(err)), "give a sound zip or jar file")
	}
	if at.Info.Type != fsys.File {
		return nil, refuse(errors.New("it is not a file"))
	}
	entries, closer, err := fsys.OpenZip(at, source.Duplicates)
	if err != nil {
		return nil, refuse(err)
	}
	t.archives = append(t.archives, closer)
	return fsys.Locate(entries, ".")
}
