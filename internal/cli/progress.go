package cli

import (
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/treesync/treesync/pkg/treesync"
)

const (
	// progressDelay keeps the bar from flashing on a quick run.
	progressDelay = 500 * time.Millisecond
	// entryCost is how many bytes take about as long to copy as one entry to handle.
	entryCost = 32 << 10

	minGauge, maxGauge = 8, 40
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

// renderProgress fits the width by dropping the gauge, and then figures from the middle.
func renderProgress(p treesync.Progress, working time.Duration, width int) string {
	if p.Planning {
		text := "planning: " + humanize.Comma(p.Files) + " entries"
		return text[:min(len(text), width)]
	}
	share := min(1, float64(p.Bytes+p.Files*entryCost)/float64(max(1, p.TotalBytes+p.TotalFiles*entryCost)))
	left := "--"
	if share > 0 {
		left = time.Duration(min(float64(working)*(1-share)/share, float64(1000*time.Hour))).Round(time.Second).String()
	}
	figures := []string{
		fmt.Sprintf("%3d%%", int(100*share)),
		fmt.Sprintf("%s/%s files", humanize.Comma(p.Files), humanize.Comma(p.TotalFiles)),
		humanize.Bytes(uint64(p.Bytes)) + "/" + humanize.Bytes(uint64(p.TotalBytes)),
		humanize.Bytes(uint64(float64(p.Bytes)/max(working.Seconds(), 0.001))) + "/s",
		left + " left",
	}
	text := strings.Join(figures, "  ")
	// The gauge's length depends on the width alone, so that it does not jitter.
	if gauge := min(maxGauge, width-68); gauge >= minGauge && len(text)+gauge+3 <= width {
		filled := int(share * float64(gauge))
		return "[" + strings.Repeat("#", filled) + strings.Repeat("-", gauge-filled) + "] " + text
	}
	for len(text) > width && len(figures) > 2 {
		figures = append(figures[:len(figures)-2], figures[len(figures)-1])
		text = strings.Join(figures, "  ")
	}
	return text[:min(len(text), width)]
}
