package engine

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/treesync/treesync/internal/report"
)

func TestWhichObjectionStopsARun(t *testing.T) {
	refusal, mistake, noRoom, strict := &report.Refusal{}, &report.Refusal{}, &report.Refusal{}, &report.Refusal{}
	for name, c := range map[string]struct {
		objections
		readOnly, asks bool
		now, deferred  *report.Refusal
	}{
		"none":                              {},
		"a refusal outranks all":            {objections: objections{refusal, mistake, noRoom, strict}, now: refusal},
		"and stops a dry run":               {objections: objections{refusal: refusal}, readOnly: true, now: refusal},
		"and is never asked about":          {objections: objections{refusal: refusal}, asks: true, now: refusal},
		"a mistake outranks the trash":      {objections: objections{nil, mistake, noRoom, strict}, now: mistake},
		"a dry run lists a mistake first":   {objections: objections{nil, mistake, noRoom, strict}, readOnly: true, deferred: mistake},
		"a dry run lists without room":      {objections: objections{noRoom: noRoom}, readOnly: true, deferred: noRoom},
		"a mistake can be asked about":      {objections: objections{mistake: mistake}, asks: true},
		"a yes makes no room":               {objections: objections{mistake: mistake, noRoom: noRoom}, asks: true, now: noRoom},
		"a yes lifts no strictness":         {objections: objections{mistake: mistake, strict: strict}, asks: true, now: strict},
		"strictness also stops the dry run": {objections: objections{strict: strict}, readOnly: true, now: strict},
	} {
		now, deferred := c.decide(c.readOnly, c.asks)
		assert.True(t, now == c.now && deferred == c.deferred, name)
	}
}
