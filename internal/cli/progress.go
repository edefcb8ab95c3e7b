package cli

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/treesync/treesync/pkg/treesync"
)

// This file draws the progress bar.

const (
	// progressDelay keeps the bar from flashing on a quick run.
	progressDelay = 500 * time.Millisecond
	// entryCost is how many bytes take about as long to copy as one entry to handle.
	entryCost = 32 << 10

	minGauge, maxGauge = 8, 40
	// figuresWidth is the room that is left for the figures beside the gauge.
	figuresWidth = 68
)

// progressBar draws the progress of one task on a terminal.
type progressBar struct {
	out *console
	// planning is how long the plan took, which says nothing about the rate.
	planning time.Duration
}

func (b *progressBar) update(p treesync.Progress) {
	if p.Planning {
		b.planning = p.Elapsed
	}
	if p.Done {
		b.planning = 0
		b.out.showBar("")
	} else if p.Elapsed >= progressDelay {
		b.out.showBar(renderProgress(p, p.Elapsed-b.planning, b.out.width()-1))
	}
}

// renderProgress returns at most width characters. working is the time since the plan was made.
func renderProgress(p treesync.Progress, working time.Duration, width int) string {
	text := "planning: " + humanize.Comma(p.Files) + " entries" // With no gauge, since the totals are not known.
	if !p.Planning {
		text = renderCopying(p, working, width)
	} else if p.Bytes > 0 {
		text += fmt.Sprintf(", %s compared, %s", humanize.Bytes(uint64(p.Bytes)), rate(p.Bytes, p.Elapsed))
	}
	return text[:min(len(text), width)]
}

// renderCopying fits the width by dropping the gauge, and then figures from the middle.
func renderCopying(p treesync.Progress, working time.Duration, width int) string {
	done := p.Bytes + p.Files*entryCost
	total := p.TotalBytes + p.TotalFiles*entryCost
	share := min(1, float64(done)/float64(max(1, total)))
	figures := []string{
		fmt.Sprintf("%3d%%", int(100*share)),
		fmt.Sprintf("%s/%s files", humanize.Comma(p.Files), humanize.Comma(p.TotalFiles)),
		humanize.Bytes(uint64(p.Bytes)) + "/" + humanize.Bytes(uint64(p.TotalBytes)),
		rate(p.Bytes, working),
		timeLeft(share, working) + " left",
	}
	text := strings.Join(figures, "  ")

	// The gauge's length depends on the width alone, so that it does not jitter.
	gauge := min(maxGauge, width-figuresWidth)
	if gauge >= minGauge && len(text)+gauge+len("[] ") <= width {
		filled := int(share * float64(gauge))
		return "[" + strings.Repeat("#", filled) + strings.Repeat("-", gauge-filled) + "] " + text
	}
	for len(text) > width && len(figures) > 2 {
		figures = slices.Delete(figures, len(figures)-2, len(figures)-1)
		text = strings.Join(figures, "  ")
	}
	return text
}

func rate(bytes int64, elapsed time.Duration) string {
	perSecond := float64(bytes) / max(elapsed.Seconds(), 0.001)
	return humanize.Bytes(uint64(perSecond)) + "/s"
}

func timeLeft(share float64, working time.Duration) string {
	if share == 0 {
		return "--"
	}
	left := float64(working) * (1 - share) / share
	return time.Duration(min(left, float64(1000*time.Hour))).Round(time.Second).String()
}
