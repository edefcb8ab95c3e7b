package trash

import (
	"bufio"
	"errors"
	"io"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/treesync/treesync/internal/fsys"
)

// The trash's own files are lines of fields: words, numbers, and texts that are quoted
// as in Go. They are only ever appended to, so a kill can tear at most the last line.

// line is a line that is being written.
type line []byte

func (l line) word(word string) line { return append(append(l, word...), ' ') }

func (l line) text(text string) line { return append(strconv.AppendQuote(l, text), ' ') }

func (l line) number(n int64) line { return append(strconv.AppendInt(l, n, 10), ' ') }

func (l line) time(t time.Time) line {
	return l.number(t.Unix()).number(int64(t.Nanosecond()))
}

// The special bits as chmod numbers them.
const sticky, setgid = 0o1000, 0o2000

func (l line) perm(perm fs.FileMode) line {
	bits := uint64(perm.Perm())
	if perm&fs.ModeSticky != 0 {
		bits |= sticky
	}
	if perm&fs.ModeSetgid != 0 {
		bits |= setgid
	}
	return append(strconv.AppendUint(l, bits, 8), ' ')
}

func (l line) owner(owner fsys.Owner) line {
	user, group := owner.Numbers()
	return l.number(int64(user)).number(int64(group))
}

func (l line) access(access fsys.Access) line {
	if access.Setgid {
		access.Perm |= fs.ModeSetgid
	}
	return l.perm(access.Perm).owner(access.Owner).text(string(access.ACL))
}

// end finishes the line. More lines can be appended to the result.
func (l line) end() line {
	l[len(l)-1] = '\n'
	return l
}

// fields is a line that is being read. Each method takes the next field.
type fields struct {
	rest string
	// isDamaged says that a field was missing or malformed, and a zero was returned for it.
	isDamaged bool
}

func (f *fields) word() (word string) {
	word, f.rest, _ = strings.Cut(f.rest, " ")
	f.isDamaged = f.isDamaged || word == ""
	return word
}

func (f *fields) text() string {
	quoted, _ := strconv.QuotedPrefix(f.rest)
	f.rest = strings.TrimPrefix(f.rest[len(quoted):], " ")
	text, err := strconv.Unquote(quoted)
	f.isDamaged = f.isDamaged || err != nil
	return text
}

func (f *fields) numberIn(base int) int64 {
	n, err := strconv.ParseInt(f.word(), base, 64)
	f.isDamaged = f.isDamaged || err != nil
	return n
}

func (f *fields) number() int64 { return f.numberIn(10) }

func (f *fields) time() time.Time {
	seconds := f.number()
	return time.Unix(seconds, f.number())
}

func (f *fields) perm() fs.FileMode {
	bits := f.numberIn(8)
	perm := fs.FileMode(bits).Perm()
	if bits&sticky != 0 {
		perm |= fs.ModeSticky
	}
	if bits&setgid != 0 {
		perm |= fs.ModeSetgid
	}
	return perm
}

func (f *fields) owner() fsys.Owner {
	user := f.number()
	group := f.number()
	return fsys.Owner{User: uint32(max(user, 0)), HasUser: user >= 0, Group: uint32(max(group, 0)), HasGroup: group >= 0}
}

func (f *fields) access() (access fsys.Access) {
	perm := f.perm()
	access.Perm, access.Setgid = perm&^fs.ModeSetgid, perm&fs.ModeSetgid != 0
	access.Owner = f.owner()
	access.ACL = fsys.ACL(f.text())
	return access
}

// readLines calls use with the first word and the other fields of each complete line of a file.
func readLines(path string, use func(keyword string, rest *fields)) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer fsys.CloseQuietly(file)
	for reader := bufio.NewReader(file); ; {
		text, err := reader.ReadString('\n')
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		rest := fields{rest: strings.TrimSuffix(text, "\n")}
		use(rest.word(), &rest)
	}
}

func openToAppend(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
}

// appendLines adds to a file, and makes it if need be. With flush, the lines are then on the device.
func appendLines(path string, lines line, flush bool) error {
	file, err := openToAppend(path)
	if err != nil {
		return err
	}
	_, err = file.Write(lines)
	if err == nil && flush {
		err = file.Sync()
	}
	if err != nil {
		fsys.CloseQuietly(file)
		return err
	}
	return file.Close()
}
