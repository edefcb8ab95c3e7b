package cli

import (
	"errors"

	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/pkg/treesync"
)

// readable returns an error's text. The library's own errors have been through
// report.Readable already, and a second time could change a path.
func readable(err error) string {
	_, isRefusal := errors.AsType[*treesync.RefusalError](err)
	_, isExec := errors.AsType[*treesync.ExecError](err)
	if isRefusal || isExec {
		return err.Error()
	}
	return report.Readable(err.Error())
}
