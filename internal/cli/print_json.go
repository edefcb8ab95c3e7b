package cli

import (
	"encoding/json"
	"unicode/utf8"

	"github.com/treesync/treesync/pkg/tasks"
	"github.com/treesync/treesync/pkg/treesync"
)

// jsonPrinter writes one object a line, for programs. Its keys are a promise.
// It ignores the errors of writing, which Main reports.
type jsonPrinter struct {
	out     *console
	encoder *json.Encoder
	task    string
}

func newJSONPrinter(out *console, task string) jsonPrinter {
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	return jsonPrinter{out: out, encoder: encoder, task: task}
}

type jsonHead struct {
	Op   string `json:"op"`
	Task string `json:"task,omitempty"`
}

type jsonPath struct {
	Path       string `json:"path"`
	PathBase64 []byte `json:"pathBase64,omitempty"`
}

func newJSONPath(path string) jsonPath {
	if utf8.ValidString(path) {
		return jsonPath{Path: path}
	}
	return jsonPath{Path: path, PathBase64: []byte(path)}
}

func (p jsonPrinter) change(change treesync.Change) {
	_ = p.encoder.Encode(struct {
		jsonHead
		jsonPath
		Type treesync.EntryType `json:"type"`
	}{jsonHead{string(change.Op), p.task}, newJSONPath(change.Path), change.Type})
}

func (p jsonPrinter) summary(r treesync.Result) {
	_ = p.encoder.Encode(struct {
		jsonHead
		Created   int    `json:"created"`
		Updated   int    `json:"updated"`
		Metadata  int    `json:"metadata"`
		Deleted   int    `json:"deleted"`
		Unchanged int    `json:"unchanged"`
		Preserved int    `json:"preserved"`
		Bytes     int64  `json:"bytes"`
		Errors    int    `json:"errors"`
		Changed   bool   `json:"changed"`
		DryRun    bool   `json:"dryRun"`
		Backup    string `json:"backup,omitempty"`
	}{
		jsonHead{"summary", p.task}, r.Created, r.Updated, r.Metadata, r.Deleted,
		r.Unchanged, r.Preserved, r.Bytes, r.Errors, r.Changed(), r.DryRun, r.Backup,
	})
	_ = p.out.flush()
}

func (p jsonPrinter) explanation(e treesync.Explanation) {
	_ = p.encoder.Encode(struct {
		jsonHead
		jsonPath
		Verdict treesync.Verdict `json:"verdict"`
		From    string           `json:"from,omitempty"`
		Reasons []string         `json:"reasons"`
	}{jsonHead{"explain", p.task}, newJSONPath(e.Path), e.Verdict, e.From, e.Reasons})
}

func (p jsonPrinter) list(listed []tasks.Task) {
	for _, task := range listed {
		_ = p.encoder.Encode(struct {
			jsonHead
			From []string `json:"from"`
			Into string   `json:"into"`
		}{jsonHead{"task", task.Name}, sourcePaths(task), task.Spec.Into})
	}
}
