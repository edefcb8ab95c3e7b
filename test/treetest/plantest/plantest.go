// Package plantest makes plans without the engine, for the tests of plan and apply.
package plantest

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/internal/apply"
	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/fsys/virtual"
	"github.com/treesync/treesync/internal/glob"
	"github.com/treesync/treesync/internal/plan"
	"github.com/treesync/treesync/internal/record"
	"github.com/treesync/treesync/internal/report"
	"github.com/treesync/treesync/internal/source"
	"github.com/treesync/treesync/internal/work"
	"github.com/treesync/treesync/test/treetest"
)

// Options returns those of a plain sync.
func Options() plan.Options {
	none := glob.NewSet(nil)
	keep := plan.KeepRules{Preserve: none, PreserveExclude: none}
	return plan.Options{Into: "dst", Keep: keep, Record: NoRecord(), Progress: &plan.Progress{}}
}

// NoRecord returns the session of a first run.
func NoRecord() *record.Session { return new(record.Record).Begin(fsys.VolumeCaps{}, record.Most) }

// Make plans a sync of the sandbox's src into its dst.
func Make(t *testing.T, box *treetest.Sandbox, options plan.Options) (*plan.Plan, *report.Log) {
	on := virtual.FromAfero(box.Engine, 0)
	dest, err := fsys.Locate(on, box.Path("dst"))
	require.NoError(t, err)
	none, log := glob.NewSet(nil), &report.Log{}
	from := &source.Source{FS: on, Path: box.Path("src"), Label: "src", Include: none, Exclude: none}
	sources, err := source.Open(t.Context(), &source.Config{Sources: []*source.Source{from}}, source.Inputs{Dest: dest, Log: log})
	require.NoError(t, err)
	t.Cleanup(sources.Close)
	var made *plan.Plan
	work.Run(t.Context(), 1, func(w *work.Worker) { made = plan.Make(w, sources, options) })
	made.Seal()
	return made, log
}

// Steps lists a plan's ops in path order, as "create a/b".
func Steps(p *plan.Plan) []string { return steps(p, func(*plan.Node) bool { return true }) }

// Done is Steps for the ops that have been carried out.
func Done(p *plan.Plan, outcomes *apply.Outcomes) []string {
	return steps(p, func(node *plan.Node) bool { return outcomes.Of(node).Op != 0 })
}

func steps(p *plan.Plan, counts func(*plan.Node) bool) (lines []string) {
	verbs := map[plan.Op]string{plan.Create: "create", plan.Update: "update", plan.Metadata: "metadata", plan.Delete: "delete", plan.Sweep: "sweep"}
	for dir, node := range p.All() {
		if node.Op != 0 && counts(node) {
			lines = append(lines, verbs[node.Op]+" "+dir.Ref.PathOf(node.Name))
		}
	}
	return lines
}
