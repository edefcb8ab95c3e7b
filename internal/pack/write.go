package pack

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"slices"
	"sync"

	"github.com/treesync/treesync/internal/fsys"
	"github.com/treesync/treesync/internal/option"
	"github.com/treesync/treesync/internal/plan"
	"github.com/treesync/treesync/internal/work"
)

// This file turns the entries into an archive's bytes. The workers read and encode
// batches of entries in memory, and whichever has finished the oldest batch writes
// out all that are ready. A large file is left until then, and streamed.

const (
	// maxSmallFile is the size up to which a file is read whole. A zip's bytes depend on it.
	maxSmallFile = 4 << 20
	// A batch ends when it has reached one of these.
	batchBytes   = 256 << 10
	batchEntries = 128
	// These bound the batches that have been begun and not yet written. A zip's workers
	// compress them, and need work for as long as a large file is streamed. A tar's only read.
	zipAheadPerWorker = 8 << 20
	maxZipAhead       = 32 << 20
	tarAhead          = 4 << 20
	maxBatchesAhead   = 256
	// attempts is how often a file that changes while it is read is tried.
	attempts = 4

	outputBuffer = 256 << 10
)

// formatWriter writes one format. But for encode, its methods are called one at a
// time, for the entries in their order.
type formatWriter interface {
	// encode appends to a buffer an entry that is no large file. It is called concurrently.
	encode(buffer []byte, e *entry, content []byte) ([]byte, error)
	// write adds an entry, given what encode made of it.
	write(e *entry, encoded []byte) error
	// writeLarge adds a large file, whose content copyContent writes out.
	writeLarge(e *entry, copyContent func(io.Writer) error) error
	// finish writes what follows the last entry.
	finish() error
	// wait returns when no goroutine of the writer is left, whether or not it has finished.
	wait()
}

// unreadFile is the error of reading a file of a source, as against that of writing the archive.
type unreadFile struct {
	entry *entry
	err   error
	// mayRetry says that the file changed after part of it was written out. Only
	// writing the whole archive again can help.
	mayRetry bool
}

func (u *unreadFile) Error() string { return u.err.Error() }
func (u *unreadFile) Unwrap() error { return u.err }

// batch is a run of entries that one worker encodes.
type batch struct {
	entries []*entry
	// start and end are where it would lie if the entries had their planned sizes, and did not shrink.
	start, end int64

	// encoded holds the entries one after another, and ends where each of them ends.
	// Nothing is encoded of a large file, or of one that has vanished.
	encoded []byte
	ends    []int
	isReady bool
}

// writer is one attempt to write the archive.
type writer struct {
	plan    *Plan
	format  formatWriter
	batches []batch
	buffers buffers
	// ahead bounds the bytes of the batches from the oldest on that may be begun.
	ahead int64
	// progress is nil if the attempt does not count.
	progress *plan.Progress

	mu sync.Mutex
	// moved is signalled when next or err has changed.
	moved sync.Cond
	// next is the index of the oldest batch that has not been written.
	next int
	// isWriting says that some worker is writing batches out.
	isWriting bool
	// err is the first error. Nothing is written after it.
	err error
	// unread lists the files that could not be read.
	unread []*unreadFile
}

// writeOnce writes the archive. If files could not be read, it returns them, and the error is one of theirs.
func (p *Plan) writeOnce(w *work.Worker, out io.Writer, progress *plan.Progress) ([]*unreadFile, error) {
	entries := inStoredOrder(p.entries, p.IsJar)
	buffered := bufio.NewWriterSize(out, outputBuffer)
	workers := cmp.Or(p.Jobs, work.DefaultJobs())
	wr := &writer{plan: p, progress: progress}
	wr.moved.L = &wr.mu
	if p.Format == option.PackZip {
		wr.batches = makeBatches(entries, zipOverhead)
		wr.ahead = min(int64(workers)*zipAheadPerWorker, maxZipAhead)
		wr.format = newZipWriter(buffered, p.Settings, workers, len(entries), newZipCarrier(w.Context(), p.old))
	} else {
		wr.batches = makeBatches(entries, tarOverhead)
		wr.ahead = tarAhead
		wr.format = newTarWriter(buffered, p.Settings, workers)
	}
	defer wr.format.wait()

	// Each skips the remaining batches when the context ends, so none may wait for them.
	stopWatching := context.AfterFunc(w.Context(), func() { wr.fail(w.Err()) })
	defer stopWatching()
	w.Each(len(wr.batches), wr.process)
	if err := cmp.Or(w.Err(), wr.failure()); err != nil {
		return wr.unread, err
	}
	if err := wr.format.finish(); err != nil {
		return nil, err
	}
	return nil, buffered.Flush()
}

// makeBatches is told how many bytes the format usually adds to an entry.
func makeBatches(entries []*entry, overhead int64) []batch {
	var batches []batch
	var current batch
	first := 0
	for i, e := range entries {
		current.end += overhead + plainSize(e)
		isFull := current.end-current.start >= batchBytes || i+1-first == batchEntries
		if isFull || i == len(entries)-1 {
			current.entries = entries[first : i+1]
			batches = append(batches, current)
			current, first = batch{start: current.end, end: current.end}, i+1
		}
	}
	return batches
}

// plainSize returns the size of an entry's name, and of as much content as a batch holds of it.
func plainSize(e *entry) int64 {
	size := int64(e.nameLength() + len(e.linkText()))
	if e.needsReading() && e.size <= maxSmallFile {
		size += e.size
	}
	return size
}

// fail ends the writing. Files are still opened after one could not be read, so that all such are reported.
func (wr *writer) fail(err error) {
	wr.mu.Lock()
	defer wr.mu.Unlock()
	if unread, ok := errors.AsType[*unreadFile](err); ok {
		wr.unread = append(wr.unread, unread)
	}
	wr.err = cmp.Or(wr.err, err)
	wr.moved.Broadcast()
}

func (wr *writer) failure() error {
	wr.mu.Lock()
	defer wr.mu.Unlock()
	return wr.err
}

func (wr *writer) process(w *work.Worker, index int) {
	b := &wr.batches[index]
	err := wr.waitForRoom(index)
	if err == nil {
		wr.encode(w, b)
		wr.writeReady(w, b)
		return
	}
	if unread, ok := errors.AsType[*unreadFile](err); ok && !errors.Is(unread, fsys.ErrChanged) {
		wr.tryOpening(w, b)
	}
}

// waitForRoom returns when a batch is near enough to the oldest to be begun, or the writing has failed.
func (wr *writer) waitForRoom(index int) error {
	wr.mu.Lock()
	defer wr.mu.Unlock()
	isTooFar := func() bool {
		return index-wr.next >= maxBatchesAhead || wr.batches[index].start-wr.batches[wr.next].start >= wr.ahead
	}
	for wr.err == nil && isTooFar() {
		wr.moved.Wait()
	}
	return wr.err
}

func (wr *writer) tryOpening(w *work.Worker, b *batch) {
	for _, e := range b.entries {
		if !e.needsReading() {
			continue
		}
		if _, err := e.file().Try(w); err != nil && !hasVanished(err) {
			wr.fail(&unreadFile{entry: e, err: err})
		}
	}
}

func (wr *writer) encode(w *work.Worker, b *batch) {
	b.encoded, b.ends = wr.buffers.get(int(b.end-b.start)), make([]int, len(b.entries))
	for i, e := range b.entries {
		if err := wr.encodeEntry(w, b, e); err != nil {
			wr.fail(err)
		}
		b.ends[i] = len(b.encoded)
	}
}

func (wr *writer) encodeEntry(w *work.Worker, b *batch, e *entry) (err error) {
	var content []byte
	if e.needsReading() {
		content, err = wr.readSmall(w, e)
		if err := e.noteOutcome(err); content == nil {
			return err
		}
		defer wr.buffers.put(content)
	}
	b.encoded, err = wr.format.encode(b.encoded, e, content)
	return err
}

// noteOutcome takes the error of reading a file, and returns the one that stops the
// writing, if any. A file that has vanished is merely left out.
func (e *entry) noteOutcome(err error) error {
	e.hasVanished = hasVanished(err)
	if err == nil || e.hasVanished {
		return nil
	}
	return &unreadFile{entry: e, err: err}
}

func hasVanished(err error) bool { return errors.Is(err, fs.ErrNotExist) && !isRefusal(err) }

// readSmall returns one whole version of a file, in a buffer of the pool. It returns
// nil for a large file, and with an error.
func (wr *writer) readSmall(w *work.Worker, e *entry) (content []byte, err error) {
	for range attempts {
		content, err = wr.readSmallOnce(w, e)
		if !errors.Is(err, fsys.ErrChanged) {
			break
		}
	}
	return content, err
}

func (wr *writer) readSmallOnce(w *work.Worker, e *entry) ([]byte, error) {
	file, err := wr.plan.open(w, e)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if e.size > maxSmallFile {
		return nil, nil
	}
	content, err := readUpTo(file.Reader, wr.buffers.get(int(e.size)+1), maxSmallFile+1)
	if err == nil {
		err = file.Verify()
	}
	if err == nil && int64(len(content)) != e.size {
		e.correctSize(int64(len(content)))
	}
	if err != nil || e.size > maxSmallFile {
		wr.buffers.put(content)
		return nil, err
	}
	return content, nil
}

// readUpTo appends to a buffer until the input ends, or the buffer has so many bytes or more.
func readUpTo(input io.Reader, buffer []byte, limit int) ([]byte, error) {
	for len(buffer) < limit {
		buffer = slices.Grow(buffer, 1)
		n, err := input.Read(buffer[len(buffer):cap(buffer)])
		buffer = buffer[:len(buffer)+n]
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return buffer, err
		}
	}
	return buffer, nil
}

// writeReady marks a batch as ready. Then, unless another worker is at it, it writes
// out the oldest batches for as long as they are ready.
func (wr *writer) writeReady(w *work.Worker, finished *batch) {
	for b := wr.takeOldest(finished); b != nil; b = wr.takeNext() {
		if err := wr.writeBatch(w, b); err != nil {
			wr.fail(err)
		}
	}
}

func (wr *writer) takeOldest(finished *batch) *batch {
	wr.mu.Lock()
	defer wr.mu.Unlock()
	finished.isReady = true
	if wr.isWriting {
		return nil
	}
	return wr.claimOldest()
}

// takeNext is called when the oldest batch has been written.
func (wr *writer) takeNext() *batch {
	wr.mu.Lock()
	defer wr.mu.Unlock()
	wr.next++
	wr.moved.Broadcast()
	return wr.claimOldest()
}

// claimOldest returns the batch to write now, or nil if there is none. The lock is held.
func (wr *writer) claimOldest() *batch {
	wr.isWriting = wr.err == nil && wr.next < len(wr.batches) && wr.batches[wr.next].isReady
	if !wr.isWriting {
		return nil
	}
	return &wr.batches[wr.next]
}

func (wr *writer) writeBatch(w *work.Worker, b *batch) error {
	start := 0
	for i, e := range b.entries {
		var err error
		switch {
		case e.hasVanished:
		case e.needsReading() && e.size > maxSmallFile:
			err = wr.writeLarge(w, e)
		default:
			err = wr.format.write(e, b.encoded[start:b.ends[i]])
			wr.countBytes(e, e.size)
		}
		if err != nil {
			return err
		}
		wr.countEntry(e)
		start = b.ends[i]
	}
	wr.buffers.put(b.encoded)
	b.encoded, b.ends = nil, nil
	return nil
}

// writeLarge streams a file. If that changes meanwhile, part of it is in the output already.
func (wr *writer) writeLarge(w *work.Worker, e *entry) error {
	file, err := wr.plan.open(w, e)
	if err != nil {
		return e.noteOutcome(err)
	}
	defer file.Close()
	if e.size <= maxSmallFile {
		return &unreadFile{entry: e, err: fsys.ErrChanged, mayRetry: true}
	}
	return wr.format.writeLarge(e, func(out io.Writer) error {
		size, err := wr.copyContent(out, e, work.Stoppable(w.Context(), file.Reader))
		if err != nil {
			return err
		}
		err = file.Verify()
		if err == nil && size != e.size {
			e.correctSize(size)
			err = fsys.ErrChanged
		}
		if err != nil {
			return &unreadFile{entry: e, err: err, mayRetry: errors.Is(err, fsys.ErrChanged)}
		}
		return nil
	})
}

// copyContent is io.Copy, but tells the errors of the two sides apart, and counts the progress.
func (wr *writer) copyContent(out io.Writer, e *entry, content io.Reader) (size int64, err error) {
	buffer := wr.buffers.get(outputBuffer)
	defer wr.buffers.put(buffer)
	for {
		n, readErr := content.Read(buffer[:cap(buffer)])
		if _, err := out.Write(buffer[:n]); err != nil {
			return size, err
		}
		size += int64(n)
		wr.countBytes(e, int64(n))
		if errors.Is(readErr, io.EOF) {
			return size, nil
		}
		if readErr != nil {
			return size, &unreadFile{entry: e, err: readErr}
		}
	}
}

// countBytes and countEntry count as progress what a result counts.
func (wr *writer) countBytes(e *entry, bytes int64) {
	if wr.progress != nil && e.isWritten() {
		wr.progress.Bytes.Add(bytes)
	}
}

func (wr *writer) countEntry(e *entry) {
	if wr.progress != nil && e.change != unchanged {
		wr.progress.Entries.Add(1)
	}
}
