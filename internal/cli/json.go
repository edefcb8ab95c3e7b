package cli

import (
	"encoding/json"
	"errors"
	"unicode/utf8"

	"github.com/treesync/treesync/pkg/treesync"
)

// This file has the output of --json.

// jsonPrinter writes one object a line, for programs. Its keys are a promise.
type jsonPrinter struct {
	out  *console
	task string
}

func (p jsonPrinter) write(line any) {
	encoder := json.NewEncoder(p.out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(line) // Main reports an error of writing.
}

// jsonHead starts every line.
type jsonHead struct {
	Op   string `json:"op"`
	Task string `json:"task,omitempty"`
}

type jsonPath struct {
	Path       string `json:"path"`
	PathBase64 []byte `json:"pathBase64,omitempty"`
}

func newJSONPath(path string) jsonPath { return jsonPath{Path: path, PathBase64: unlessUTF8(path)} }

// unlessUTF8 returns the exact bytes of a text that a JSON string would damage.
func unlessUTF8(text string) []byte {
	if utf8.ValidString(text) {
		return nil
	}
	return []byte(text)
}

type jsonChange struct {
	jsonHead
	jsonPath
	Type       treesync.EntryType `json:"type"`
	OldMode    string             `json:"oldMode,omitempty"`
	NewMode    string             `json:"newMode,omitempty"`
	Diff       string             `json:"diff,omitempty"`
	DiffBase64 []byte             `json:"diffBase64,omitempty"`
}

func (p jsonPrinter) change(change treesync.Change) {
	line := jsonChange{
		jsonHead:   jsonHead{Op: string(change.Op), Task: p.task},
		jsonPath:   newJSONPath(change.Path),
		Type:       change.Type,
		Diff:       change.Diff,
		DiffBase64: unlessUTF8(change.Diff),
	}
	if change.OldMode != change.NewMode {
		line.OldMode = octal(change.OldMode)
		line.NewMode = octal(change.NewMode)
	}
	p.write(line)
}

type jsonSummary struct {
	jsonHead
	Created   int    `json:"created"`
	Updated   int    `json:"updated"`
	Metadata  int    `json:"metadata"`
	Deleted   int    `json:"deleted"`
	Moved     int    `json:"moved"`
	Unchanged int    `json:"unchanged"`
	Preserved int    `json:"preserved"`
	Bytes     int64  `json:"bytes"`
	Errors    int    `json:"errors"`
	Trashed   int    `json:"trashed"`
	Changed   bool   `json:"changed"`
	DryRun    bool   `json:"dryRun"`
	Run       string `json:"run,omitempty"`
	Backup    string `json:"backup,omitempty"`
}

func (p jsonPrinter) summary(r treesync.Result) {
	p.write(jsonSummary{
		jsonHead:  jsonHead{"summary", p.task},
		Created:   r.Created,
		Updated:   r.Updated,
		Metadata:  r.Metadata,
		Deleted:   r.Deleted,
		Moved:     r.Moved,
		Unchanged: r.Unchanged,
		Preserved: r.Preserved,
		Bytes:     r.Bytes,
		Errors:    r.Errors,
		Trashed:   r.Trashed,
		Changed:   r.Changed(),
		DryRun:    r.DryRun,
		Run:       r.Run,
		Backup:    r.Backup,
	})
	_ = p.out.flush() // Main reports the error.
}

// refusal is written besides the message on standard error.
func (p jsonPrinter) refusal(err error) {
	line := struct {
		jsonHead
		Message string           `json:"message"`
		Allow   treesync.Mistake `json:"allow,omitempty"`
	}{jsonHead: jsonHead{"refusal", p.task}, Message: err.Error()}
	if refusal, ok := errors.AsType[*treesync.RefusalError](err); ok {
		line.Allow = refusal.Allow
	}
	p.write(line)
}

func (p jsonPrinter) explanation(e treesync.Explanation) {
	p.write(struct {
		jsonHead
		jsonPath
		Verdict treesync.Verdict `json:"verdict"`
		From    string           `json:"from,omitempty"`
		Reasons []string         `json:"reasons"`
	}{jsonHead{"explain", p.task}, newJSONPath(e.Path), e.Verdict, e.From, e.Reasons})
}

func (p jsonPrinter) list(listed []treesync.Task) {
	for _, task := range listed {
		p.write(struct {
			jsonHead
			From []string `json:"from"`
			Into string   `json:"into"`
		}{jsonHead{"task", task.Name}, sourcePaths(task), task.Spec.Into})
	}
}
