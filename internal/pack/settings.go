package pack

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/pathtree"
	"github.com/treesync/treesync/internal/record"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/spec"
)

// Settings is all that decides an archive's bytes, besides the wanted tree.
type Settings struct {
	// Format is never PackAuto.
	Format option.Pack
	// IsJar puts the manifest first.
	IsJar bool
	// Prefix is empty, or a clean path with a final slash.
	Prefix string
	// Date is that of every entry, in seconds since 1970. Under OwnDates, files have their own.
	Date     int64
	OwnDates bool
	// User and Group own every entry.
	User, Group uint32
	// DirPerm, unless zero, is chosen for the directories of the prefix.
	DirPerm fs.FileMode
	Chmod   option.ModeChanges
}

// defaultDate is 1980-02-01 UTC, as in Gradle's archives. No time zone moves it to before 1980.
const defaultDate = 318211200

// Configure checks a spec's options for an archive. It returns nil if the destination
// is a directory. chmod is Spec.Chmod, parsed. The error is a refusal.
func Configure(s *spec.Spec, chmod option.ModeChanges) (*Settings, error) {
	if s.Pack == "" {
		return nil, checkWithoutPack(s)
	}
	if err := checkWithPack(s); err != nil {
		return nil, err
	}
	settings := &Settings{Format: s.Pack, Date: defaultDate, OwnDates: s.SourceModTimes, DirPerm: s.DirMode, Chmod: chmod}
	if s.Pack == option.PackAuto {
		settings.Format = FormatOf(s.Into)
	}
	if settings.Format == "" {
		return nil, invalid(fmt.Sprintf("the name %s does not tell the archive's format", report.Quote(s.Into)),
			"end it in .zip, .jar, .war, .tar, .tar.gz, .tgz, .tar.zst or .tzst, or choose with "+
				strings.Replace(s.Terms.Set(option.PackAs, "zip"), "--pack ", "--pack=", 1)+", tar, tar.gz or tar.zst")
	}
	settings.IsJar = settings.Format == option.PackZip && isJarName(s.Into)
	if !s.ModTime.IsZero() {
		settings.Date = s.ModTime.Unix()
	}

	var err error
	if settings.Prefix, err = parsePrefix(s.Prefix); err != nil {
		return nil, invalid(fmt.Sprintf("bad %s %s: %v", s.Terms.Spell(option.Prefix), report.Quote(s.Prefix), err),
			"name a directory inside the archive")
	}
	if settings.User, settings.Group, err = parseOwner(s.Chown); err != nil {
		return nil, invalid(fmt.Sprintf("bad %s %q: an archive's owner is given by number, since names differ between machines", s.Terms.Spell(option.Chown), s.Chown),
			"give UID, UID:GID or :GID")
	}
	return settings, nil
}

func invalid(cause, advice string) error {
	return report.Refuse(report.ErrInvalidSpec, "", cause, advice)
}

func checkWithoutPack(s *spec.Spec) error {
	var needless string
	switch {
	case s.Prefix != "":
		needless = s.Terms.Spell(option.Prefix)
	case !s.ModTime.IsZero():
		needless = s.Terms.Spell(option.ModTime)
	case s.SourceModTimes:
		needless = s.Terms.Spell(option.SourceModTimes)
	default:
		return nil
	}
	return invalid(needless+" is only for an archive", "add "+s.Terms.Spell(option.PackAs)+", or leave it out")
}

// checkWithPack refuses the options that have no meaning for an archive.
func checkWithPack(s *spec.Spec) error {
	if strings.HasSuffix(filepath.ToSlash(s.Into), "/") {
		return invalid(fmt.Sprintf("the archive's name %s ends in a slash, as a directory's does", report.Quote(s.Into)), "name the file to write")
	}
	if s.SourceModTimes && !s.ModTime.IsZero() {
		return invalid(s.Terms.Spell(option.ModTime)+" does not go with "+s.Terms.Spell(option.SourceModTimes), "choose one")
	}
	const holdsOnlySources = "an archive holds only what the sources give"
	spell := s.Terms.Spell
	for _, meaningless := range []struct {
		isSet       bool
		option, why string
	}{
		{len(s.Preserve.Include) > 0, spell(option.Preserve), holdsOnlySources},
		{len(s.Preserve.Exclude) > 0, spell(option.PreserveExclude), holdsOnlySources},
		{s.KeepExcluded, spell(option.KeepExcluded), holdsOnlySources},
		{s.NoDelete, spell(option.NoDelete), holdsOnlySources},
		{s.Keep != nil, "Spec.Keep", holdsOnlySources},
		{s.Only != nil, "Spec.Only", "an archive is written whole"},
		{s.DeleteFirst, spell(option.DeleteFirst), "the old archive stays until the new one is whole"},
		{s.NoPerms, spell(option.NoPerms), "an archive's modes do not depend on the old one, or on the umask"},
		{s.NoTimes, spell(option.NoTimes), "an archive takes no times from the sources unless asked to"},
		{s.Compare == option.CompareQuick, s.Terms.Set(option.CompareBy, "quick"), "an archive's dates say nothing of its content"},
	} {
		if meaningless.isSet {
			return invalid(fmt.Sprintf("%s does not go with %s: %s", meaningless.option, spell(option.PackAs), meaningless.why), "leave it out")
		}
	}
	return nil
}

// parsePrefix takes a backslash for a separator on every system, so that all give equal bytes.
func parsePrefix(text string) (string, error) {
	names := pathtree.Split(strings.ReplaceAll(text, `\`, "/"))
	switch {
	case len(names) == 0:
		return "", nil
	case slices.Contains(names, ".."):
		return "", errors.New(`it has a ".."`)
	case strings.Contains(text, "\x00"):
		return "", errors.New("it has a NUL")
	case len(names) > fsys.MaxDepth:
		return "", fmt.Errorf("it is deeper than the limit of %d directories", fsys.MaxDepth)
	}
	return strings.Join(names, "/") + "/", nil
}

// parseOwner reads UID, UID:GID or :GID. A number that is left out is 0.
func parseOwner(text string) (user, group uint32, err error) {
	userText, groupText, hasGroup := strings.Cut(text, ":")
	var userID, groupID uint64
	var userErr, groupErr error
	if userText != "" {
		userID, userErr = strconv.ParseUint(userText, 10, 32)
	}
	if hasGroup {
		groupID, groupErr = strconv.ParseUint(groupText, 10, 32)
	}
	return uint32(userID), uint32(groupID), errors.Join(userErr, groupErr)
}

// storedPerm returns the mode of an entry, given its source's or the one that was chosen
// for it. Write permission for group and others mostly comes from a machine's umask.
func (s *Settings) storedPerm(perm fs.FileMode, kind fsys.Type, isChosen bool) unixPerm {
	if kind == fsys.Symlink {
		return toUnix(fs.ModePerm)
	}
	if !isChosen {
		perm &^= 0o022
	}
	return toUnix(s.Chmod.Apply(perm.Perm(), kind == fsys.Directory) | perm&fs.ModeSticky)
}

// storedDate returns the date of an entry. A directory or a link has no time of its own, as in a sync.
func (s *Settings) storedDate(kind fsys.Type, source *fsys.Info) int64 {
	date := s.Date
	if s.OwnDates && kind == fsys.File && !source.Modified.IsZero() {
		date = source.Modified.Unix()
	}
	if s.Format != option.PackZip {
		return date
	}
	if date > math.MaxUint32 {
		date &^= 1 // Only the DOS time reaches so far.
	}
	return min(max(date, firstZipDate), lastZipDate)
}

// whyUnstorable returns why the format cannot hold an entry's name, or "" if it can. Its directory has been asked about before.
func (s *Settings) whyUnstorable(e *entry) string {
	switch {
	case s.Format != option.PackZip:
		return ""
	case !utf8.ValidString(e.base):
		return "it is not UTF-8"
	case e.nameLength() > math.MaxUint16:
		return fmt.Sprintf("it is longer than %d bytes", math.MaxUint16)
	case e.dir.path == "" && e.base[1:] == ":/":
		return "it would be read as a drive letter"
	}
	return ""
}

// layoutVersion is raised whenever this package comes to write other bytes for the
// same entries, so that nothing is carried over from an earlier version's archive.
const layoutVersion = 1

// layout stands in the record for the way in which entries become bytes.
func (s *Settings) layout() record.Hash {
	h := record.Hash(0).Text("archive layout").Number(layoutVersion).Text(compressorVersion())
	return h.Text(string(s.Format)).Text(strconv.FormatBool(s.IsJar)).Number(uint64(s.User)).Number(uint64(s.Group))
}

// compressorVersion tells the builds of a program apart that embeds the library, and upgrades the compressors.
func compressorVersion() string {
	build, ok := debug.ReadBuildInfo()
	if !ok {
		return ""
	}
	for _, module := range build.Deps {
		if module.Path == "github.com/klauspost/compress" {
			return module.Version
		}
	}
	return ""
}
