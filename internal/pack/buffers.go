package pack

import (
	"math/bits"
	"sync"
)

// buffers keeps byte slices for use again, by the power of two that is their capacity.
// With one pool for all, every slice would in time be as large as the largest file.
type buffers [bits.UintSize]sync.Pool

// get returns an empty slice with room for at least so many bytes.
func (b *buffers) get(size int) []byte {
	class := bits.Len(uint(max(size, 1) - 1))
	if kept, ok := b[class].Get().(*[]byte); ok {
		return *kept
	}
	return make([]byte, 0, 1<<class)
}

// put takes back a slice that get returned, even one that has been grown since.
func (b *buffers) put(buffer []byte) {
	buffer = buffer[:0]
	b[bits.Len(uint(cap(buffer)))-1].Put(&buffer)
}
