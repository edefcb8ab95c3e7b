package plan

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/option"
)

func TestWhatIsKnownOfAFileBeforeItIsRead(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*fileFacts)
		want   finding
	}{
		"equal sizes and times prove nothing": {func(*fileFacts) {}, mustRead},
		"no copy":                             {func(f *fileFacts) { *f.copy = fsys.Info{} }, isAbsent},
		"a link":                              {func(f *fileFacts) { f.copy.Type = fsys.Symlink }, typeDiffers},
		"another size":                        {func(f *fileFacts) { f.copy.Size++ }, sizeDiffers},
		"another size, transformed":           {func(f *fileFacts) { f.copy.Size, f.isTransformed = 9, true }, mustRead},
		"a size that may be untrue":           {func(f *fileFacts) { f.source.Size = 0 }, mustRead},
		"recorded":                            {func(f *fileFacts) { f.isRecorded = true }, sameAsRecorded},
		"recorded, but bytes are asked for":   {func(f *fileFacts) { f.isRecorded, f.compare = true, option.CompareContent }, mustRead},
		"one file":                            {func(f *fileFacts) { f.copy.ID = f.source.ID }, sameFile},
		"one number, where they repeat":       {func(f *fileFacts) { f.copy.ID, f.volume.IDs = f.source.ID, fsys.IDsUnsure }, mustRead},
		"quick":                               {func(f *fileFacts) { f.compare = option.CompareQuick }, sameStamps},
		"quick, another time":                 {func(f *fileFacts) { f.compare, f.copy.Modified = option.CompareQuick, time.Unix(9, 9) }, mustRead},
		"quick, transformed":                  {func(f *fileFacts) { f.compare, f.isTransformed = option.CompareQuick, true }, mustRead},
	} {
		file := func(inode uint64) *fsys.Info {
			return &fsys.Info{Type: fsys.File, Size: 5, ID: fsys.ID{Inode: inode}, Modified: time.Unix(1, 1), Changed: time.Unix(2, 1)}
		}
		facts := fileFacts{source: file(1), copy: file(2), volume: &fsys.VolumeCaps{IDs: fsys.IDsStable}}
		c.change(&facts)
		assert.Equal(t, c.want, facts.judge(), name)
	}
}

func TestWhatAFindingCallsFor(t *testing.T) {
	for want, findings := range map[Op][]finding{
		Create:   {isAbsent},
		Update:   {typeDiffers, nameDiffers, sizeDiffers, bytesDiffer, linkDiffers},
		Metadata: {sameBytes.withMetadata(MetaDiff{Mode: true}), sameFile.withMetadata(MetaDiff{Owner: true}), isRight.withMetadata(MetaDiff{Time: true})},
		0:        {isRight, sameFile, sameAsRecorded, sameStamps, sameBytes.withMetadata(MetaDiff{})},
	} {
		for _, found := range findings {
			assert.Equal(t, want, found.op(), found.String())
		}
	}
}
