package command

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/treesync/treesync/internal/record"
	"github.com/treesync/treesync/internal/report"
)

// destination is the notes of one destination, which jobs with any commands use in turn.
type destination struct {
	log       Note
	successes map[record.Hash]Note
}

const none, first, second = 0, 1, 2

func newDestination() *destination {
	return &destination{log: &memoryNote{}, successes: map[record.Hash]Note{}}
}

func (d *destination) history(command record.Hash) *History {
	if d.successes[command] == nil {
		d.successes[command] = &memoryNote{}
	}
	return NewHistory(Notes{Log: d.log, Success: d.successes[command]}, command)
}

// planOf reads words such as "+created", "-deleted", "=mode" and "+directory/".
func planOf(words string) Plan {
	ops := map[byte]report.Op{'+': report.OpCreate, '-': report.OpDelete, '=': report.OpMetadata}
	var changes []report.Change
	for word := range strings.FieldsSeq(words) {
		change := report.Change{Op: ops[word[0]], Type: report.TypeFile}
		path, isDir := strings.CutSuffix(word[1:], "/")
		change.Path = path
		if isDir {
			change.Type = report.TypeDir
		}
		changes = append(changes, change)
	}
	return Plan{Changed: len(changes) > 0, Changes: slices.Values(changes)}
}

func (d *destination) sync(command record.Hash, words string) *Pending {
	h, plan := d.history(command), planOf(words)
	h.Begin(plan)
	h.End(plan.Changes, Tally{})
	return h.Pending()
}

// describe takes the sources to give one file, "all".
func describe(p *Pending) string {
	if p.IsDone() {
		return "done"
	}
	if !p.IsComplete() {
		p.AssumeWritten([]string{"all"})
	}
	return fmt.Sprint(p.changed, p.deleted)
}

func TestWhatIsPending(t *testing.T) {
	// Each case starts after a success of the first command, and ends with a sync that changes nothing.
	for name, c := range map[string]struct {
		happens func(*destination)
		want    string
	}{
		"nothing":            {func(*destination) {}, "done"},
		"another command":    {func(d *destination) { d.sync(second, "").noteSuccess() }, "done"},
		"a failure":          {func(d *destination) { d.sync(first, "+b -a") }, "[b] [a]"},
		"a run without one":  {func(d *destination) { d.sync(none, "+d/ +d/b -old/") }, "[d/b] []"},
		"only a mode":        {func(d *destination) { d.sync(none, "=a") }, "[] []"},
		"another's success":  {func(d *destination) { d.sync(second, "+b").noteSuccess(); d.sync(second, "-a") }, "[b] [a]"},
		"the last op counts": {func(d *destination) { d.sync(first, "+b -a"); d.sync(first, "-b +a") }, "[a] [b]"},
		"a lost log":         {func(d *destination) { d.log.Remove() }, "[all] []"},
		"a lost success":     {func(d *destination) { d.successes[first].Remove() }, "[all] [old]"},
		"a killed run":       {func(d *destination) { d.history(none).Begin(planOf("+b -a -all")) }, "[all] [a]"},
		"an unlogged change": {func(d *destination) { d.history(none).Begin(Plan{FoundChanged: true}) }, "[all] []"},
		"a change while it runs": {func(d *destination) {
			running := d.sync(first, "+b")
			d.sync(none, "+c")
			running.noteSuccess()
		}, "[c] []"},
		"a start during another run": {func(d *destination) {
			other, plan := d.history(none), planOf("+b")
			other.Begin(plan)
			d.history(first).Pending().noteSuccess()
			other.End(plan.Changes, Tally{})
		}, "[b] []"},
		"a deletion that failed": {func(d *destination) {
			h := d.history(first)
			h.Begin(planOf("+b -a"))
			h.End(planOf("+b").Changes, Tally{})
		}, "[b] []"},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDestination()
			pending := d.sync(first, "+a -old")
			require.Equal(t, "[all] [old]", describe(pending))
			pending.noteSuccess()
			c.happens(d)
			require.Equal(t, c.want, describe(d.sync(first, "")))
		})
	}
}

func TestADeletionThatWasNotLogged(t *testing.T) {
	for name, c := range map[string]struct {
		later Tally
		want  string
	}{
		"none":                           {Tally{Given: 5, Preserved: 2}, "done"},
		"one entry":                      {Tally{Given: 4, Preserved: 2}, "[all] []"},
		"it left only the source":        {Tally{Given: 4, Preserved: 3}, "done"},
		"a preserved entry is not ours":  {Tally{Given: 5, Preserved: 1}, "done"},
		"a run that saw only some paths": {Tally{}, "done"},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDestination()
			findsNoChange := func(found Tally) *Pending {
				h, plan := d.history(first), planOf("")
				h.Begin(plan)
				h.End(plan.Changes, found)
				return h.Pending()
			}
			findsNoChange(Tally{Given: 5, Preserved: 2}).noteSuccess()
			require.Equal(t, c.want, describe(findsNoChange(c.later)))
		})
	}
}

func TestARunWithoutACommandStartsNoLog(t *testing.T) {
	d := newDestination()
	d.sync(none, "+a")
	require.Nil(t, d.log.ReadNote())
}

// readOnly is a note in a cache that cannot be written.
type readOnly struct{ Note }

func (readOnly) WriteNote([]byte) {}

func TestALogThatCannotBeWrittenVouchesForNothing(t *testing.T) {
	d := newDestination()
	d.sync(first, "+a").noteSuccess()
	d.log = readOnly{d.log}
	require.Equal(t, "[all] []", describe(d.sync(first, "+b")))
}

func TestTheLogHoldsOnlyWhatIsNeeded(t *testing.T) {
	var many strings.Builder
	for i := range maxPaths + 1 {
		fmt.Fprint(&many, " +", i)
	}
	d := newDestination()
	d.sync(second, "").noteSuccess()
	d.sync(first, "").noteSuccess()
	d.sync(first, many.String())
	pending := d.sync(first, "+a")
	require.Len(t, pending.changed, maxPaths+2, "a command that is in use loses nothing")
	pending.noteSuccess()
	d.sync(first, "+b")
	require.Len(t, decodeLog(d.log.ReadNote()).paths, 1)
	require.Equal(t, "[all] []", describe(d.sync(second, "")))
}

func TestADamagedNoteIsNoLog(t *testing.T) {
	d := newDestination()
	d.sync(first, "-deleted")
	note := d.log.ReadNote()
	require.NotNil(t, decodeLog(note))
	require.Nil(t, decodeLog(note[:len(note)-1]))
	require.Nil(t, decodeLog(append([]byte{format + 1}, note[1:]...)))
	require.Nil(t, decodeLog(nil))
}
