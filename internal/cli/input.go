package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/textfile"
)

const (
	// standardInput is the name that --files-from has for it.
	standardInput = "-"
	// maxFileList bounds one list, in bytes. It is room for about a million paths.
	maxFileList = 64 << 20
)

// readFileLists returns the paths that the lists hold. The result is never nil,
// because nil would select everything.
func readFileLists(ctx context.Context, names []string) ([]string, error) {
	paths := []string{}
	for _, name := range names {
		text, err := untilCancelled(ctx, func() (string, error) { return readFileList(name) })
		if err != nil {
			return nil, fmt.Errorf("cannot read the list %s of --files-from: %w", report.Quote(name), report.Cause(err))
		}
		paths = append(paths, splitFileList(text)...)
	}
	return paths, nil
}

func readFileList(name string) (string, error) {
	if name == standardInput {
		return decodeFileList(os.Stdin)
	}
	file, err := os.Open(name)
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }()
	return decodeFileList(file)
}

func decodeFileList(list io.Reader) (string, error) {
	text, err := textfile.Decode(list, maxFileList)
	if errors.Is(err, textfile.ErrTooLarge) {
		err = fmt.Errorf("it is %w; list directories instead of their files", err)
	}
	return string(text), err
}

// splitFileList splits at NULs if there is one, since no path holds a NUL, and
// otherwise into lines, of which it drops the blank ones.
func splitFileList(text string) []string {
	if strings.ContainsRune(text, 0) {
		return strings.FieldsFunc(text, func(char rune) bool { return char == 0 })
	}
	lines := strings.Split(strings.ReplaceAll(text, "\r\n", "\n"), "\n")
	return slices.DeleteFunc(lines, func(line string) bool { return strings.TrimSpace(line) == "" })
}

// untilCancelled stops waiting for a read when the context ends. A terminal or a
// pipe may never answer, and the read cannot be interrupted.
func untilCancelled(ctx context.Context, read func() (string, error)) (string, error) {
	var text string
	done := make(chan error, 1)
	go func() {
		var err error
		text, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return text, err
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

// maxAnswer bounds a line of input, in bytes. A longer one is no answer.
const maxAnswer = 1024

// readLine reads byte by byte, so that what follows the line is left for the next
// question, or for the shell. At the end of the input it returns what it has, and io.EOF.
func readLine(input io.Reader) (string, error) {
	var line []byte
	for len(line) < maxAnswer {
		var char [1]byte
		if _, err := io.ReadFull(input, char[:]); err != nil {
			return string(line), err
		}
		if char[0] == '\n' {
			return string(line), nil
		}
		line = append(line, char[0])
	}
	return "", errors.New("the line is too long")
}
