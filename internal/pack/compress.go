package pack

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"io"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/zstd"
)

// This file compresses one stream on several cores. The stream is cut into blocks at
// fixed offsets, so the result depends on neither the workers nor the sizes of the writes.
//
// The compressors are klauspost's, since the standard library's give other bytes in
// other versions of Go.

// codec is a way to compress blocks so that their results can simply be joined.
type codec struct {
	blockSize int
	// history is how many bytes from before a block its encoder is shown.
	history int
	// maxWorkers keeps the blocks and encoders in use within about 130 MB.
	maxWorkers int
	newEncoder func() encoder
}

// encoder compresses a block into its output. One goroutine at a time may call it.
type encoder func(*block)

var (
	deflateCodec = codec{blockSize: 1 << 20, history: 32 << 10, maxWorkers: 32, newEncoder: newDeflateEncoder}
	zstdCodec    = codec{blockSize: 4 << 20, maxWorkers: 8, newEncoder: newZstdEncoder}
)

// deflateLevel is the highest of the library's fast levels. The next takes half as
// long again, to save one byte in seventy.
const deflateLevel = 6

func newDeflater() *flate.Writer {
	deflater, _ := flate.NewWriter(nil, deflateLevel) // Only a bad level is an error.
	return deflater
}

// newDeflateEncoder makes blocks that continue one Deflate stream.
func newDeflateEncoder() encoder {
	deflater := newDeflater()
	return func(b *block) {
		// Writing to memory cannot fail.
		output := bytes.NewBuffer(b.output[:0])
		deflater.ResetDict(output, b.input[:b.start])
		_, _ = deflater.Write(b.input[b.start:])
		if b.isLast {
			_ = deflater.Close()
		} else {
			_ = deflater.Flush() // That ends on a whole byte, where the next block can start.
		}
		b.output = output.Bytes()
	}
}

// newZstdEncoder makes a frame of each block, as pzstd does.
func newZstdEncoder() encoder {
	// The options are constant, so they cannot be wrong at run time.
	compressor, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(4<<20), zstd.WithLowerEncoderMem(true))
	return func(b *block) { b.output = compressor.EncodeAll(b.input, b.output[:0]) }
}

// block is a part of a stream.
type block struct {
	// input holds the history, and from start on the block's own bytes.
	input  []byte
	start  int
	isLast bool
	output []byte
	// encode stays with the block's buffers when they are used again.
	encode encoder
	// done is closed when output is complete.
	done chan struct{}
}

func (b *block) isDone() bool {
	select {
	case <-b.done:
		return true
	default:
		return false
	}
}

// blockWriter compresses what is written to it. Only the caller's goroutine writes to out.
type blockWriter struct {
	codec codec
	out   io.Writer
	// maxRunning is how many blocks may be running while the next is filled.
	maxRunning int

	filling *block
	// running holds the blocks that have been started and not yet written, the oldest first.
	running []*block
	spare   []*block
}

func newBlockWriter(out io.Writer, c codec, workers int) *blockWriter {
	w := &blockWriter{codec: c, out: out, filling: &block{}}
	if workers > 1 {
		w.maxRunning = min(workers, c.maxWorkers)
	}
	return w
}

func (w *blockWriter) Write(data []byte) (written int, err error) {
	for written < len(data) {
		// A full block waits for more data, since the last one is compressed in another way.
		if w.room() == 0 {
			if err := w.startNextBlock(); err != nil {
				return written, err
			}
		}
		part := data[written:min(len(data), written+w.room())]
		w.reserve(len(part))
		w.filling.input = append(w.filling.input, part...)
		written += len(part)
	}
	return written, nil
}

// room returns how many more bytes the block that is being filled takes.
func (w *blockWriter) room() int {
	return w.filling.start + w.codec.blockSize - len(w.filling.input)
}

// reserve gives a block its whole buffer in one step, once the stream is known not to be tiny.
func (w *blockWriter) reserve(more int) {
	const tiny = 64 << 10
	b, full := w.filling, w.codec.history+w.codec.blockSize
	if len(b.input)+more > tiny && cap(b.input) < full {
		b.input = append(make([]byte, 0, full), b.input...)
		b.output = make([]byte, 0, full+full/256)
	}
}

func (w *blockWriter) startNextBlock() error {
	full := w.filling
	w.start(full)
	if err := w.writeFinished(w.maxRunning); err != nil {
		return err
	}
	history := full.input[len(full.input)-w.codec.history:]
	w.filling = w.newBlock(history)
	return nil
}

func (w *blockWriter) newBlock(history []byte) *block {
	b := &block{}
	if last := len(w.spare) - 1; last >= 0 {
		b, w.spare = w.spare[last], w.spare[:last]
	}
	b.input = append(b.input[:0], history...)
	b.start, b.isLast = len(history), false
	return b
}

func (w *blockWriter) start(b *block) {
	b.done = make(chan struct{})
	w.running = append(w.running, b)
	go func() {
		if b.encode == nil {
			b.encode = w.codec.newEncoder()
		}
		b.encode(b)
		close(b.done)
	}()
}

// writeFinished writes out the blocks that are done, in order. It waits for
// those that keep more than so many running.
func (w *blockWriter) writeFinished(maxRunning int) error {
	for len(w.running) > 0 {
		oldest := w.running[0]
		if len(w.running) <= maxRunning && !oldest.isDone() {
			return nil
		}
		<-oldest.done
		w.running = w.running[1:]
		w.spare = append(w.spare, oldest)
		if _, err := w.out.Write(oldest.output); err != nil {
			return err
		}
	}
	return nil
}

// Close ends the stream. What is written afterwards starts another.
func (w *blockWriter) Close() error {
	w.filling.isLast = true
	w.start(w.filling)
	err := w.writeFinished(0)
	w.filling = w.newBlock(nil)
	return err
}

// wait returns when no goroutine of the writer is left. It is for a stream that is given up.
func (w *blockWriter) wait() {
	for _, b := range w.running {
		<-b.done
	}
}

// checksumWriter passes a stream on, and keeps its CRC-32 and its size.
type checksumWriter struct {
	out  io.Writer
	crc  uint32
	size int64
}

func (w *checksumWriter) Write(data []byte) (int, error) {
	w.crc = crc32.Update(w.crc, crc32.IEEETable, data)
	w.size += int64(len(data))
	return w.out.Write(data)
}

// gzipHeader says Deflate, and gives no name, time or system.
const gzipHeader = "\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\xff"

// gzipTrailer returns what ends a gzip file, given its content's checksum.
func gzipTrailer(content *checksumWriter) []byte {
	trailer := binary.LittleEndian.AppendUint32(nil, content.crc)
	return binary.LittleEndian.AppendUint32(trailer, uint32(content.size))
}
